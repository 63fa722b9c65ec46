"""Grouping atoms into residues and choosing one conformer, on whole arrays."""

from dataclasses import dataclass

import gemmi
import numpy as np
from numpy.typing import NDArray

from mmlseq.base.errors import InputError

BACKBONE = (b"N", b"CA", b"C")
Indices = NDArray[np.intp]


def name_codes(names: object) -> NDArray[np.int64]:
    """Names of up to eight bytes as integers, which compare many times faster than strings."""
    return np.ascontiguousarray(names, dtype="S8").view(np.int64)


@dataclass(frozen=True)
class Atoms:
    """Every atom of a structure, in the file's order."""

    model: NDArray[np.int32]
    chain: NDArray[np.bytes_]
    resnum: NDArray[np.int32]
    icode: NDArray[np.int8]
    residue_name: NDArray[np.bytes_]
    name: NDArray[np.int64]
    conformer: NDArray[np.uint8]  # 0 for an atom that all conformers share
    occupancy: NDArray[np.float32]
    b_factor: NDArray[np.float32]
    position: NDArray[np.float64]

    @classmethod
    def of(cls, structure: gemmi.Structure) -> "Atoms":
        try:
            flat = gemmi.FlatStructure(structure)
        except (RuntimeError, UnicodeDecodeError) as error:
            raise InputError(f"a name in the file is too long ({error})") from None
        flat.strings_as_numbers = False
        return cls(
            model=np.array(flat.model_num),
            chain=np.array(flat.chain_ids),
            resnum=np.array(flat.resnums),
            icode=np.array(flat.icodes),
            residue_name=np.array(flat.residue_names),
            name=name_codes(flat.atom_names).copy(),
            conformer=np.array(flat.altlocs).view(np.uint8),
            occupancy=np.array(flat.occ),
            b_factor=np.array(flat.b_iso),
            position=np.array(flat.pos),
        )

    def positions(self, indices: Indices) -> NDArray[np.float64]:
        """The coordinates of these atoms; NaN where the index is -1, for an atom that is missing."""
        return np.where(indices[..., None] >= 0, self.position[indices], np.nan)


class Residues:
    """The positions along each chain, with the atoms of one conformer at each."""

    def __init__(self, atoms: Atoms) -> None:
        self.atoms = atoms
        starts_chain = _changes(atoms.model) | _changes(name_codes(atoms.chain))
        starts_residue = _residue_starts(atoms, starts_chain)
        self.residue_of_atom = np.cumsum(starts_residue) - 1
        # The atom that speaks for each residue. Where conformers differ in amino acid, it is one of the chosen.
        self.naming_atom = np.flatnonzero(starts_residue)
        self.kept = atoms.conformer == 0
        if not self.kept.all():
            chosen = _chosen_alternates(atoms, self.residue_of_atom, np.cumsum(starts_chain) - 1)
            self.kept[chosen] = True
            self.naming_atom[self.residue_of_atom[chosen]] = chosen

    def find(self, name: bytes) -> Indices:
        """For each residue the index of its first atom of this name, or -1."""
        matches = self.named(name)
        residues, first = np.unique(self.residue_of_atom[matches], return_index=True)
        found = np.full(len(self.naming_atom), -1)
        found[residues] = matches[first]
        return found

    def named(self, name: bytes) -> Indices:
        return np.flatnonzero(self.kept & (self.atoms.name == name_codes(name)))


def _changes(values: NDArray) -> NDArray[np.bool_]:
    changed = np.ones(len(values), dtype=bool)
    changed[1:] = values[1:] != values[:-1]
    return changed


def _residue_starts(atoms: Atoms, starts_chain: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Two amino acids under one number are one residue if they are conformers, and otherwise two."""
    renumbered = starts_chain | _changes(atoms.resnum) | _changes(atoms.icode)
    has_conformers = np.logical_or.reduceat(atoms.conformer != 0, np.flatnonzero(renumbered))
    renamed = _changes(name_codes(atoms.residue_name))
    return renumbered | (renamed & ~has_conformers[np.cumsum(renumbered) - 1])


def _chosen_alternates(atoms: Atoms, residue_of_atom: Indices, chain_of_atom: Indices) -> Indices:
    """The atoms of each chain's most occupied conformer; where a residue lacks that one, of the next best.

    Choosing atom by atom, or residue by residue, would join halves of peptides that never exist together.
    """
    alternates = np.flatnonzero(atoms.conformer)
    conformer = atoms.conformer[alternates]
    residue = residue_of_atom[alternates]
    occupancy = atoms.occupancy[alternates]
    in_backbone = np.isin(atoms.name[alternates], name_codes(BACKBONE))

    def total_within(group: Indices, weights: NDArray) -> NDArray:
        _, pair = np.unique(group * 256 + conformer, return_inverse=True)
        return np.bincount(pair, weights).round(3)[pair]

    chain = chain_of_atom[alternates]
    completeness = total_within(residue, in_backbone)
    backbone_occupancy = total_within(chain, occupancy * in_backbone)
    all_occupancy = total_within(chain, occupancy)
    ranked = np.lexsort((conformer, -all_occupancy, -backbone_occupancy, -completeness, residue))
    best = ranked[_changes(residue[ranked])]
    return alternates[conformer == conformer[best][np.searchsorted(residue[best], residue)]]
