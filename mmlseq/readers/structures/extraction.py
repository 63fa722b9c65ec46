"""From one parsed structure to the columns of its table."""

import re
from dataclasses import dataclass

import gemmi
import numpy as np
from numpy.typing import NDArray

from mmlseq.base.errors import InputError, notify
from mmlseq.readers.structures.amino_acids import one_letter_codes
from mmlseq.readers.structures.geometry import backbone_angles, bonded_to_previous, chain_order, chi_angles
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
    _keep_models(structure, selection.models)
    atoms = Atoms.of(structure)
    residues = Residues(atoms)
    backbone = np.column_stack([residues.find(name) for name in BACKBONE])
    if repeated := len(residues.named(b"CA")) - np.count_nonzero(backbone[:, 1] >= 0):
        notify(f"{file}: {repeated} residues repeat an earlier chain and number and were left out; name the chains")

    letters = one_letter_codes(atoms.residue_name[residues.naming_atom], structure)
    rows = _amino_acids(residues, backbone, letters, _in_chains(residues, selection.chains, file))
    stand_in = backbone[rows].max(axis=1, keepdims=True)
    rows = rows[_passes_filters(atoms.b_factor[np.where(backbone[rows] < 0, stand_in, backbone[rows])], selection)]
    if selection.min_plddt is not None and _is_experimental(structure):
        notify(f"{file} is an experimental structure, whose B-factors are not pLDDT; filter it by B-factor instead")
    rows = rows[chain_order(atoms, backbone[rows])]
    bonded = bonded_to_previous(atoms, backbone[rows])
    in_peptide = bonded | np.roll(bonded, -1)
    if not in_peptide.any():
        raise NoAnglesError("no two of the selected residues are joined by a peptide bond")
    rows, bonded = rows[in_peptide], bonded[in_peptide]

    naming, letters = residues.naming_atom[rows], letters[rows]
    icodes = atoms.icode[naming].view(np.uint8)
    return {
        "file": np.full(len(rows), np.array(file, dtype=object)),
        "model": atoms.model[naming].astype(np.int64),
        "chain": _text(atoms.chain[naming]),
        "resnum": atoms.resnum[naming].astype(np.int64),
        "icode": np.where(icodes == ord(" "), 0, icodes).astype(np.uint32).view("U1"),
        "aa": letters,
        "segment": np.cumsum(~bonded),
        **backbone_angles(atoms.positions(backbone[rows]), bonded),
        **(chi_angles(residues, rows, letters) if selection.chi else {}),
    }


def _is_experimental(structure: gemmi.Structure) -> bool:
    method = dict(structure.info).get("_exptl.method", "")  # an NMR entry has no resolution
    return structure.resolution > 0 or bool(re.search("NMR|DIFFRACTION|MICROSCOPY", method))


def _text(names: NDArray[np.bytes_]) -> NDArray[np.str_]:
    return names.view(np.uint8).astype(np.uint32).view(f"U{names.itemsize}")


def _keep_models(structure: gemmi.Structure, wanted: str | frozenset[int]) -> None:
    present = [model.num for model in structure if len(model)]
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
    chain = _text(residues.atoms.chain[residues.naming_atom])
    present, wanted = np.unique(chain).tolist(), np.isin(chain, list(chains))
    if absent := sorted(chains.difference(present)):
        problem = f"no chain {', '.join(absent)}; its chains are {', '.join(map(repr, present))}"
        if not wanted.any():
            raise InputError(problem)
        notify(f"{file}: {problem}")
    return wanted


def _amino_acids(residues: Residues, backbone: Indices, letters: NDArray[np.str_], wanted: NDArray) -> Indices:
    """The wanted residues that have N, CA and C, or some of them and the name of an amino acid."""
    found = backbone >= 0
    named = (letters != "X") | (residues.atoms.residue_name[residues.naming_atom] == b"UNK")
    rows = np.flatnonzero(wanted & (found.all(axis=1) | (named & found.any(axis=1))))
    if not len(rows):
        raise NoAnglesError("it has no amino acids" + ("" if wanted.all() else " in the selected chains"))
    if found[rows, 1].any() and not found[rows].all(axis=1).any():
        raise NoAnglesError("it has C-alpha atoms only, and dihedral angles need N and C too")
    return rows


def _passes_filters(b_factors: NDArray[np.float32], selection: Selection) -> NDArray[np.bool_]:
    passes = np.ones(len(b_factors), dtype=bool)
    if selection.max_b_factor is not None:
        passes &= b_factors.max(axis=1) <= np.float32(selection.max_b_factor)
    if selection.min_plddt is not None:
        scale = 100 if b_factors.max() <= 1 else 1  # ESMFold and RoseTTAFold write fractions
        passes &= b_factors[:, 1] >= np.float32(selection.min_plddt / scale)
    if not passes.any():
        raise NoAnglesError("no residue passes the B-factor or pLDDT filter")
    return passes
