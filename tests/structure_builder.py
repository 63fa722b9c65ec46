"""Small protein structures with known angles, built from ideal geometry."""

import gzip
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

HELIX = (-60.0, -45.0)
STRAND = (-120.0, 130.0)


@dataclass(frozen=True)
class Atom:
    name: str
    resname: str
    resnum: int
    position: np.ndarray
    chain: str = "A"
    icode: str = ""
    altloc: str = ""
    occupancy: float = 1.0
    b_factor: float = 20.0
    segment_id: str = ""


def place(a, b, c, length, angle, torsion):
    """The point bonded to c with this bond length, angle at c, and torsion about b-c."""
    angle, torsion = np.radians([angle, torsion])
    along = (c - b) / np.linalg.norm(c - b)
    normal = np.cross(b - a, along)
    normal /= np.linalg.norm(normal)
    across = np.cos(torsion) * np.cross(normal, along) + np.sin(torsion) * normal
    return c + length * (np.sin(angle) * across - np.cos(angle) * along)


def peptide(angles, *, names=None, numbers=None, side_chain=(), **fields):
    """The atoms of a chain with a (phi, psi) or (phi, psi, omega) for each residue.

    ``numbers`` holds integers or (number, insertion code); ``side_chain`` holds (atom name, chi), the same for every
    residue; ``fields`` are set on every atom.
    """
    atoms = []
    n, ca, c = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [2.5, 0.2, 0.0]])
    previous_psi = 0.0
    for index, (phi, psi, *omega) in enumerate(angles):
        n = place(n, ca, c, 1.329, 116.2, previous_psi)
        ca = place(ca, c, n, 1.458, 121.7, omega[0] if omega else 180.0)
        c = place(c, n, ca, 1.525, 111.2, phi)
        previous_psi = psi
        positions = {"N": n, "CA": ca, "C": c, "O": place(n, ca, c, 1.231, 120.5, psi + 180)}
        path = [n, ca, place(c, n, ca, 1.53, 110.5, -122.5)]
        positions["CB"] = path[-1]
        for name, chi in side_chain:
            path.append(place(*path[-3:], 1.52, 113.0, chi))
            positions[name] = path[-1]
        number = numbers[index] if numbers else index + 1
        resnum, icode = number if isinstance(number, tuple) else (number, "")
        resname = names[index] if names else "ALA"
        atoms += [Atom(name, resname, resnum, xyz, icode=icode, **fields) for name, xyz in positions.items()]
    return atoms


def changed(atoms, resnums, **fields):
    """A copy with ``fields`` set on the atoms of these residues."""
    return [replace(atom, **fields) if atom.resnum in resnums else atom for atom in atoms]


def pdb_text(*models):
    lines = []
    for number, atoms in enumerate(models, 1):
        lines.append(f"MODEL     {number:4d}")
        for serial, atom in enumerate(atoms, 1):
            x, y, z = atom.position
            lines.append(
                f"ATOM  {serial:5d}  {atom.name:<3}{atom.altloc:1}{atom.resname:>3} {atom.chain:1}{atom.resnum:4d}"
                f"{atom.icode:1}   {x:8.3f}{y:8.3f}{z:8.3f}{atom.occupancy:6.2f}{atom.b_factor:6.2f}"
                f"      {atom.segment_id:4}{atom.name[0]:>2}"
            )
        lines.append("ENDMDL")
    return "\n".join([*lines, "END", ""])


def mmcif_text(*models):
    tags = (
        "group_PDB id type_symbol label_atom_id label_alt_id label_comp_id label_asym_id label_seq_id "
        "pdbx_PDB_ins_code Cartn_x Cartn_y Cartn_z occupancy B_iso_or_equiv auth_seq_id auth_asym_id pdbx_PDB_model_num"
    )
    lines = ["data_built", "loop_", *(f"_atom_site.{tag}" for tag in tags.split())]
    for number, atoms in enumerate(models, 1):
        for atom in atoms:
            x, y, z = atom.position
            lines.append(
                f"ATOM {len(lines)} {atom.name[0]} {atom.name} {atom.altloc or '.'} {atom.resname} {atom.chain} "
                f"{atom.resnum} {atom.icode or '?'} {x:.3f} {y:.3f} {z:.3f} {atom.occupancy} {atom.b_factor} "
                f"{atom.resnum} {atom.chain} {number}"
            )
    return "\n".join([*lines, ""])


def write_structure(path, *models):
    """Write lists of atoms, one for each model, in the format that the name asks for. Returns the path."""
    path = Path(path)
    contents = (mmcif_text if ".cif" in path.suffixes else pdb_text)(*models).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(contents) if path.suffix == ".gz" else contents)
    return path
