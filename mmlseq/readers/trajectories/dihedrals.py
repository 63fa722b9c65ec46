"""Which dihedral angles a simulated molecule has: their names and their atoms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mmlseq.base.errors import InputError
from mmlseq.readers.structures.amino_acids import one_letter_codes
from mmlseq.readers.structures.geometry import (
    LONGEST_PEPTIDE_BOND,
    N_CHI,
    Floats,
    folded,
    half_turn_starts,
    side_chain_paths,
    torsions,
)
from mmlseq.readers.structures.residues import Indices
from mmlseq.readers.trajectories.files import whole_paths

KINDS = ("phi", "psi", *(f"chi{number + 1}" for number in range(N_CHI)))


@dataclass(frozen=True, eq=False)
class Dihedrals:
    names: list[str]
    atoms: Indices  # (angles, 4)
    half_turn_starts: Floats  # NaN unless the angle is symmetric

    @classmethod
    def of(cls, frame: Any, chains: frozenset[str] | None, chi: bool) -> "Dihedrals":
        """All the phi angles, then all the psi angles, and so on, of the peptides in one of mdtraj's frames."""
        peptides = Peptides(frame)
        nitrogen = peptides.find("N")
        carbon = peptides.find("C")
        carbon_before = np.where(peptides.before >= 0, carbon[peptides.before], -1)
        nitrogen_after = np.where(peptides.after >= 0, nitrogen[peptides.after], -1)
        backbone = np.column_stack([carbon_before, nitrogen, peptides.find("CA"), carbon, nitrogen_after])
        letters = one_letter_codes(np.array([residue.name.encode() for residue in peptides.residues]))
        paths = [backbone, side_chain_paths(peptides.find, letters)] if chi else [backbone]
        atoms = np.hstack([sliding_window_view(path, 4, axis=1) for path in paths])
        starts = np.pad(half_turn_starts(letters), [(0, 0), (2, 0)], constant_values=np.nan)

        is_amino_acid = peptides.is_bonded & (backbone[:, 1:4] >= 0).all(axis=1)
        if not is_amino_acid.any():
            raise InputError("it has no two amino acids with atoms N, CA and C that are joined by a peptide bond")
        labels = np.empty(len(atoms), object)
        labels[is_amino_acid] = _labels(peptides, is_amino_acid)
        wanted = _in_chains(peptides.chains, is_amino_acid, chains)
        kinds, residues = np.nonzero((atoms >= 0).all(axis=2).T & wanted)
        names = [f"{KINDS[kind]}_{label}" for kind, label in zip(kinds, labels[residues], strict=True)]
        return cls(names, atoms[residues, kinds], starts[residues, kinds])

    def measure(self, piece: Any) -> Floats:
        """(frames, angles) in degrees."""
        return folded(torsions(whole_paths(piece, self.atoms))[..., 0], self.half_turn_starts)


class Peptides:
    """The residues that have a backbone's N or C, caps included, and the peptide bonds between them in one frame."""

    def __init__(self, frame: Any) -> None:
        self.residues = [each for each in frame.topology.residues if any(a.name in ("N", "C") for a in each.atoms)]
        if not self.residues:
            raise InputError("it has no amino acids")
        self._atoms = [{atom.name: atom.index for atom in residue.atoms} for residue in self.residues]
        self.chains = np.array([(each.chain.chain_id or "").strip() for each in self.residues])
        # The residue that is bonded to each one's C, and to its N; -1 for none.
        self.after = self._successors(frame)
        self.before = np.full(len(self.residues), -1)
        self.before[self.after[self.after >= 0]] = np.flatnonzero(self.after >= 0)
        self.is_bonded = (self.before >= 0) | (self.after >= 0)

    def find(self, name: str) -> Indices:
        return np.array([atoms.get(name, -1) for atoms in self._atoms])

    def _successors(self, frame: Any) -> Indices:
        """The next in the file or, at the end of a cyclic peptide, the first of its run."""
        following = np.roll(np.arange(len(self.residues)), -1)
        goes_on = self._are_bonded(frame, following)
        goes_on[-1] = False
        run_starts = np.maximum.accumulate(np.where(np.roll(goes_on, 1), 0, np.arange(len(following))))
        closes_ring = self._are_bonded(frame, run_starts)
        return np.select([goes_on, closes_ring], [following, run_starts], -1)

    def _are_bonded(self, frame: Any, partners: Indices) -> NDArray[np.bool_]:
        pairs = np.column_stack([self.find("C"), self.find("N")[partners]])
        lengths = np.linalg.norm(np.diff(whole_paths(frame, pairs)[0], axis=1), axis=-1)[:, 0]
        return (pairs >= 0).all(axis=1) & (partners != np.arange(len(partners))) & (lengths < LONGEST_PEPTIDE_BOND)


def _labels(peptides: Peptides, chosen: NDArray[np.bool_]) -> list[str]:
    """Residue numbers, after the chain's name if they repeat. Any that still repeat are told apart by #2, #3, ..."""
    labels = pd.Series([str(residue.resSeq) for residue in peptides.residues])[chosen]
    chains = peptides.chains[chosen]
    if not labels.is_unique and len(set(chains)) > 1:
        labels = pd.Series(chains, labels.index) + "_" + labels
    repeats = labels.groupby(labels).cumcount()
    return [f"{label}#{repeat + 1}" if repeat else label for label, repeat in zip(labels, repeats, strict=True)]


def _in_chains(chains: NDArray[np.str_], among: NDArray[np.bool_], wanted: frozenset[str] | None) -> NDArray[np.bool_]:
    if wanted is None:
        return among
    present = np.unique(chains[among]).tolist()
    if absent := sorted(wanted.difference(present)):
        raise InputError(f"no chain {', '.join(absent)}; its chains are {', '.join(map(repr, present))}")
    return among & np.isin(chains, list(wanted))
