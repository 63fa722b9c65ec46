"""Helix, strand or coil, read off the bundled alphabet's classes at each residue and its neighbours."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.sequences import Sequences
from mmlseq.proteins.backbones import neighbours, rough_memberships
from mmlseq.proteins.bundled import alphabet, alphabet_classes

STRUCTURES = {"H": "helix", "E": "strand", "C": "coil"}
_OFFSETS = range(-2, 3)
_VOTES = [f"{structure}{offset:+}" for offset in _OFFSETS for structure in STRUCTURES]


def secondary_structure(angles: pd.DataFrame, runs: Sequences) -> np.ndarray:
    """H, E or C for each residue. ``angles`` are in degrees, with each segment's rows together."""
    memberships = rough_memberships(alphabet(), angles, runs)
    cast = np.hsplit(memberships @ alphabet_classes()[_VOTES].to_numpy(), len(_OFFSETS))
    received = np.sum([neighbours(votes, runs, offset, 0) for votes, offset in zip(cast, _OFFSETS, strict=True)], 0)
    return np.array(list(STRUCTURES))[received.argmax(axis=1)]


def learn_votes(memberships: np.ndarray, runs: Sequences, structures: ArrayLike) -> pd.DataFrame:
    """By least squares, what each class says for each structure of a residue, when it lies at each offset from it."""
    windows = np.hstack([neighbours(memberships, runs, offset, 0) for offset in _OFFSETS])
    targets = np.asarray(structures)[:, None] == list(STRUCTURES)
    votes = np.linalg.solve(windows.T @ windows + np.eye(windows.shape[1]), windows.T @ targets)
    return pd.DataFrame(np.hstack(np.vsplit(votes, len(_OFFSETS))), columns=_VOTES)
