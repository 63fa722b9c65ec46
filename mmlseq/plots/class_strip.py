"""The classes along one chain."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.model.model import Model
from mmlseq.plots.palette import add_key, palette_of
from mmlseq.plots.style import axes_or_new, ink_on, literal
from mmlseq.proteins.places import chain_names, residue_names, runs_of
from mmlseq.proteins.residues import classify_residues

_PER_LINE = 60
_MOST_LINES = 40
_LINE_HEIGHT = 2.6  # a line holds a bar of up to 1, the strip, and the amino acids
_STRIP = 0.55


def plot_class_strip(
    model: Model,
    table: pd.DataFrame,
    chain: str | None = None,
    ax: Axes | None = None,
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> Axes:
    """Draw each residue's letter, with its class's probability above and its amino acid below. Red lines are breaks.

    Parameters
    ----------
    model : Model
    table : DataFrame
    chain : str, optional
        Such as ``"A"`` or, with several files, ``"4cup_A"``. By default the table's first.
    ax : Axes, optional
    sequence, lengths : optional
        As for `Model.memberships`.
    """
    runs = runs_of(model, table, sequence, lengths)
    names = runs.group(chain_names(table, runs))
    name = _chosen(names, chain)
    rows = runs.group(np.arange(len(table)))[names == name]
    starts = runs.first_rows()[names == name]
    starts[0] = True
    n = len(rows)
    residues = classify_residues(model, table.iloc[rows], lengths=np.diff(np.r_[np.flatnonzero(starts), n]))

    per_line = max(min(_PER_LINE, n), -(-n // _MOST_LINES))
    line, x = np.divmod(np.arange(n), per_line)
    y = -_LINE_HEIGHT * line
    palette = palette_of(model)
    classes = model.classes.get_indexer(residues["class"])
    colours = palette.colours[classes]
    labels = residues["class"] if palette.shapes is None else palette.shapes["letter"].iloc[classes]
    ax = axes_or_new(
        ax, (1 + 0.15 * np.clip(per_line, 20, _PER_LINE), 0.7 + 0.9 * palette.is_grouped + 0.75 * (line[-1] + 1))
    )
    ax.bar(x, residues["probability"], 0.8, y + 0.06, color="#b4bdcb")
    ax.bar(x, _STRIP, 1, y - _STRIP, color=colours)
    starts[0] = False
    ax.vlines(x[starts] - 0.5, y[starts] - 1, y[starts] + 1.06, color="#c1121f", linewidth=1.5)
    if per_line <= _PER_LINE:
        letters = residues["aa"].astype("string").fillna("") if "aa" in residues else [""] * n
        for i, (label, letter) in enumerate(zip(labels, letters, strict=True)):
            ink = ink_on(colours[i])
            ax.text(x[i], y[i] - _STRIP / 2, literal(label, 3), ha="center", va="center_baseline", size=6, color=ink)
            ax.text(x[i], y[i] - _STRIP - 0.08, literal(letter, 1), ha="center", va="top", size=7)
    numbered = np.flatnonzero((x % (10 * -(-per_line // _PER_LINE)) == 0) | (starts & (per_line <= _PER_LINE)))
    numbered = numbered[np.diff(numbered, append=n + 1) > 1]  # neighbours' numbers would run together
    for i, number in zip(numbered.tolist(), residue_names(table, runs, rows[numbered]), strict=True):
        ax.text(x[i], y[i] - _STRIP - 0.5, literal(number, 8), ha="center", va="top", size=6, color="0.4")
    floors = np.unique(y) + 0.06
    ax.set_yticks(np.r_[floors, floors + 1], ["0"] * len(floors) + ["1"] * len(floors), size=6)
    ax.set(xlim=(-0.7, per_line - 0.3), ylim=(y[-1] - 1.5, 1.2), xticks=[], xlabel="Residue", ylabel="Probability")
    ax.set_title(literal(name), loc="left", size=9)
    ax.spines[:].set_visible(False)
    add_key(ax, palette)
    return ax


def _chosen(names: np.ndarray, chain: str | None) -> str:
    known = list(pd.unique(names))
    if chain is None or str(chain) in known:
        return known[0] if chain is None else str(chain)
    matches = [name for name in known if name.endswith(f"_{chain}")]
    if len(matches) != 1:
        raise InputError(f"{chain!r} does not name one chain; try one of {', '.join((matches or known)[:8])}")
    return matches[0]
