"""From one parsed structure to the columns of its table."""

import re
from dataclasses import dataclass

import gemmi
import numpy as np
from numpy.typing import NDArray

from mmlseq.base.errors import InputError, notify
from mmlseq.readers.structures.amino_acids import CAPS, one_letter_codes
from mmlseq.readers.structures.geometry import backbone_angles, bonded_to_previous, chain_order, chi_angles, count_torn
from mmlseq.readers.structures.residues import BACKBONE, Atoms, Indices, Residues

Columns = dict[str, NDArray]


class NoAnglesError(InputError):
    """A sound file in which there is nothing to measure."""


@dataclass(frozen=True)
class Selection:
    """The residues and angles that are wanted."""

    chains: frozenset[str] | None
    models: str | frozenset[int]
    max_b_factor: float | None
    min_plddt: float | None
    chi: bool


def extract_columns(structure: gemmi.Structure, selection: Selection, file: str) -> Columns:
    """One row for each selected residue that is bonded to another. Segments are numbered from 1."""
    _keep_models(structure, selection.models, file)
    atoms = Atoms.of(structure)
    residues = Residues(atoms)
    backbone = np.column_stack([residues.find(name) for name in BACKBONE])
    if repeated := len(residues.named(b"CA")) - np.count_nonzero(backbone[:, 1] >= 0):
        notify(f"{file}: {repeated} residues repeat an earlier chain and number and were left out; name the chains")

    names = atoms.residue_name[residues.naming_atom]
    letters = one_letter_codes(names, structure.mod_residues)
    wanted = _in_chains(residues, selection.chains, file)
    # Caps have no rows, but their atoms define the angles at a peptide's ends. An acetyl's methyl stands for CA.
    is_cap = np.isin(names, CAPS) & (backbone >= 0).any(axis=1)
    if is_cap.any():
        backbone[:, 1] = np.where(is_cap, residues.find(b"CH3"), backbone[:, 1])
    rows = np.flatnonzero(_are_amino_acids(backbone, names, letters, wanted) | (is_cap & wanted))
    rows = rows[_passes_filters(atoms, backbone[rows], selection)]
    if selection.min_plddt is not None and _is_experimental(structure):
        notify(f"{file} is an experimental structure, whose B-factors are not pLDDT; filter it by B-factor instead")
    rows = rows[chain_order(atoms, backbone[rows])]

    bonded = bonded_to_previous(atoms, backbone[rows])
    has_row = (bonded | np.roll(bonded, -1)) & ~is_cap[rows]
    if not has_row.any():
        raise NoAnglesError("no two of the selected residues are joined by a peptide bond")
    positions = atoms.positions(backbone[rows])
    if n_torn := count_torn(positions[has_row]):
        remedy = "if they were wrapped into a periodic box, make the molecules whole"
        notify(f"{file}: {n_torn:,} residues have atoms too far apart to be bonded, so angles are missing; {remedy}")
    angles = {name: values[has_row] for name, values in backbone_angles(positions, bonded).items()}
    _, segments = np.unique(np.cumsum(~bonded)[has_row], return_inverse=True)
    rows = rows[has_row]
    if selection.chi:
        angles |= chi_angles(residues, rows, letters[rows])
    places = _places(atoms, residues.naming_atom[rows], file)
    alpha_carbons = backbone[rows, 1]
    b_factors = np.where(alpha_carbons < 0, np.nan, atoms.b_factor[alpha_carbons].astype(float).round(4))
    return {**places, "aa": letters[rows], "segment": segments + 1, **angles, "b_factor": b_factors}


def _places(atoms: Atoms, naming_atoms: Indices, file: str) -> Columns:
    icodes = atoms.icode[naming_atoms].view("S1").astype(str)
    return {
        "file": np.full(len(naming_atoms), np.array(file, dtype=object)),
        "model": atoms.model[naming_atoms].astype(np.int64),
        "chain": atoms.chain[naming_atoms].astype(str),
        "resnum": atoms.resnum[naming_atoms].astype(np.int64),
        "icode": np.strings.strip(icodes),
    }


def _is_experimental(structure: gemmi.Structure) -> bool:
    method = dict(structure.info).get("_exptl.method", "")  # an NMR entry has no resolution
    return structure.resolution > 0 or bool(re.search("NMR|DIFFRACTION|MICROSCOPY", method))


def _keep_models(structure: gemmi.Structure, wanted: str | frozenset[int], file: str) -> None:
    present = [model.num for model in structure if len(model)]
    if wanted == "first" and len(present) > 1:
        notify(f"{file}: only the first of its {len(present):,} models is read; ask for all, or for models by number")
    if isinstance(wanted, str):
        wanted = frozenset(present if wanted == "all" else present[:1])
    if absent := wanted.difference(present):
        raise InputError(f"no model {min(absent)}; its models are numbered {min(present)} to {max(present)}")
    for index in reversed(range(len(structure))):
        if structure[index].num not in wanted:
            del structure[index]


def _in_chains(residues: Residues, chains: frozenset[str] | None, file: str) -> NDArray[np.bool_]:
    if chains is None:
        return np.ones(len(residues.naming_atom), dtype=bool)
    chain = residues.atoms.chain[residues.naming_atom].astype(str)
    present = np.unique(chain).tolist()
    wanted = np.isin(chain, list(chains))
    if absent := sorted(chains.difference(present)):
        problem = f"no chain {', '.join(absent)}; its chains are {', '.join(map(repr, present))}"
        if not wanted.any():
            raise InputError(problem)
        notify(f"{file}: {problem}")
    return wanted


def _are_amino_acids(backbone: Indices, names: NDArray, letters: NDArray, wanted: NDArray) -> NDArray[np.bool_]:
    """Which wanted residues have N, CA and C, or some of them and the name of an amino acid."""
    found = backbone >= 0
    is_whole = found.all(axis=1) & ~np.isin(names, CAPS)
    is_named = (letters != "X") | (names == b"UNK")
    chosen = wanted & (is_whole | (is_named & found.any(axis=1)))
    if not chosen.any():
        raise NoAnglesError("it has no amino acids" + ("" if wanted.all() else " in the selected chains"))
    if found[chosen, 1].any() and not is_whole[chosen].any():
        raise NoAnglesError("it has C-alpha atoms only, and dihedral angles need N and C too")
    return chosen


def _passes_filters(atoms: Atoms, backbone: Indices, selection: Selection) -> NDArray[np.bool_]:
    stand_in = backbone.max(axis=1, keepdims=True)  # for an atom that is missing
    b_factors = atoms.b_factor[np.where(backbone < 0, stand_in, backbone)]
    passes = np.ones(len(b_factors), dtype=bool)
    if selection.max_b_factor is not None:
        passes &= b_factors.max(axis=1) <= np.float32(selection.max_b_factor)
    if selection.min_plddt is not None:
        scale = 100 if b_factors.max() <= 1 else 1  # ESMFold and RoseTTAFold write fractions
        passes &= b_factors[:, 1] >= np.float32(selection.min_plddt / scale)
    if not passes.any():
        raise NoAnglesError("no residue passes the B-factor or pLDDT filter")
    return passes
