"""The local shapes after which letters are named."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.sequences import Sequences
from mmlseq.proteins.backbones import neighbours


class Motif(NamedTuple):
    """``pattern`` matches the regions of five residues, of which the middle one has the shape."""

    name: str
    pattern: str


UNKNOWN = "X"
# The letters are those of amino acids, which are all that some aligners read.
MOTIFS = {
    "E": Motif("strand", "..b.."),
    "P": Motif("polyproline", "..p.."),
    "H": Motif("helix", ".aaa.|..aaa"),
    "L": Motif("left-handed turn", "..l.."),
    "G": Motif("positive phi, extended or rare", "..e.."),
    "Q": Motif("gamma turn or zeta region", "..z.."),
    "K": Motif("kink or bulge", ".[^a]a[^a]."),
    "T": Motif("type I turn", ".[^a]aa[^a]"),
    "C": Motif("C-cap of a helix or turn", ".aa[^a]."),
    "W": Motif("C-cap before left-handed turn", "..a[le]."),
    "N": Motif("N-cap of a helix or turn", "..[bp]aa"),
    "Y": Motif("type II turn", "..p[le]."),
    "I": Motif("type I' turn, first residue", "..ll."),
    "F": Motif("type II' turn, or like it", "..ea."),
    "S": Motif("type I' turn, second residue", ".ll.."),
}


def regions(angles: pd.DataFrame) -> np.ndarray:
    """Each residue's part of the Ramachandran plot.

    With phi negative: ``a`` is helical, ``b`` extended, ``p`` polyproline, and ``z`` between helical and extended.
    With phi positive: ``l`` is left-handed helical, and ``e`` extended.
    """
    phi = angles["phi"]
    psi = angles["psi"]
    is_positive = phi.between(0, 150)
    tests = {
        "l": is_positive & psi.between(-60, 100),
        "e": is_positive,
        "a": psi.between(-100, 50),
        "z": psi.between(50, 95),
        "p": phi.between(-95, 0),
    }
    return np.select(list(tests.values()), list(tests), "b")


def motif_matches(angles: pd.DataFrame, runs: Sequences) -> pd.DataFrame:
    """Residues by letters: whether the residue has that letter's shape. It may have several, or none."""
    own = regions(angles)
    windows = np.column_stack([neighbours(own, runs, offset, "-") for offset in range(-2, 3)])
    codes, spellings = pd.factorize(windows.view("U5")[:, 0])
    matches = {letter: pd.Series(spellings).str.fullmatch(motif.pattern) for letter, motif in MOTIFS.items()}
    return pd.DataFrame(matches).iloc[codes].reset_index(drop=True)
