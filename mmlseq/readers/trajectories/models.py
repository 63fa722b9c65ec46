"""The models of a PDB or mmCIF file, as the frames of a trajectory."""

import re
from pathlib import Path
from typing import Any

import gemmi
import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.readers.structures.parsing import parse_structure
from mmlseq.readers.structures.residues import Atoms, Residues
from mmlseq.readers.text import naming, read_text

ANGSTROMS_PER_NANOMETRE = 10
_BOX = re.compile(r"^CRYST1.*", re.MULTILINE)


def load_models(file: str, mdtraj: Any) -> Any:
    """mdtraj's trajectory of the atoms that every model has: those of an ensemble may differ in their waters."""
    with naming(file):
        structure = parse_structure(Path(file))
        atoms = Atoms.of(structure)
        residues = Residues(atoms)
        indices = _in_each_model(atoms, residues.kept)
    topology = mdtraj.Topology()
    chain = None
    for own in np.split(indices[0], np.flatnonzero(np.diff(residues.residue_of_atom[indices[0]])) + 1):
        name = atoms.chain[own[0]].decode()
        if chain is None or chain.chain_id != name:  # mdtraj needs a chain's atoms together, so a name may recur
            chain = topology.add_chain(name)
        residue = topology.add_residue(atoms.residue_name[own[0]].decode(), chain, int(atoms.resnum[own[0]]))
        for atom_name in np.strings.decode(atoms.name[own].view("S8")).tolist():
            topology.add_atom(atom_name, _element(atom_name, mdtraj), residue)
    frames = mdtraj.Trajectory(atoms.position[indices] / ANGSTROMS_PER_NANOMETRE, topology)
    cells = _cells(file, structure, len(frames))
    if all(cell.is_crystal() for cell in cells):
        frames.unitcell_vectors = np.array([cell.orth.mat.transpose().tolist() for cell in cells])
        frames.unitcell_lengths /= ANGSTROMS_PER_NANOMETRE
    return frames


def _in_each_model(atoms: Atoms, kept: np.ndarray) -> np.ndarray:
    """(models, atoms): the index of each atom that all the models have, in the order of the first."""
    names = pd.DataFrame({name: getattr(atoms, name) for name in ("chain", "resnum", "icode", "name")})[kept]
    places = pd.DataFrame({"model": atoms.model[kept], "atom": names.groupby(list(names), sort=False).ngroup()})
    places["repeat"] = places.groupby(["model", "atom"]).cumcount()
    indices = places.reset_index().pivot(index=["atom", "repeat"], columns="model", values="index").dropna()
    if indices.empty:
        raise InputError("its models have no atom in common")
    return indices.sort_values(indices.columns[0]).to_numpy(int).T


def _element(atom_name: str, mdtraj: Any) -> Any:
    """By its first letter, which is right within a peptide."""
    letter = atom_name.lstrip("0123456789")[:1]
    return mdtraj.element.get_by_symbol(letter) if letter in list("CHNOPS") else mdtraj.element.virtual


def _cells(file: str, structure: gemmi.Structure, n_models: int) -> list[gemmi.UnitCell]:
    """A simulation at constant pressure has a box for each model, of which gemmi keeps only one."""
    records = _BOX.findall(read_text(file)) if n_models > 1 else []
    if len(records) != n_models:
        return [structure.cell] * n_models
    return [gemmi.read_pdb_string(record + "\n").cell for record in records]
