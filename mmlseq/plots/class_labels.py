"""Classes against a column of labels, such as amino acids or secondary structure."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from mmlseq.model.model import Model
from mmlseq.plots.palette import Palette, add_key, palette_of
from mmlseq.plots.style import axes_or_new, label_ticks, literal
from mmlseq.proteins.tables import cross_table, enrichment

# Aliphatic, aromatic, polar, charged, and then the two with a backbone of their own.
_AMINO_ACIDS = list("AVILMCFYWHSTNQDEKRGP")


def plot_enrichment(
    model: Model,
    table: pd.DataFrame,
    column: Hashable = "aa",
    ax: Axes | None = None,
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> Axes:
    """Draw how much more often, or less, each class has each label than chance would give.

    Parameters
    ----------
    model : Model
    table : DataFrame
    column : column name
        By default the amino acids, which are put in order of their chemistry.
    ax : Axes, optional
    sequence, lengths : optional
        As for `Model.memberships`.
    """
    cells = enrichment(model, table, column, sequence=sequence, lengths=lengths)
    if column == "aa":
        cells = cells[[*(aa for aa in _AMINO_ACIDS if aa in cells), *(aa for aa in cells if aa not in _AMINO_ACIDS)]]
    palette = palette_of(model, table)
    ax, image = _heat_map(cells, palette, palette.order, ax, cmap="RdBu_r", vmin=-3, vmax=3)
    bar = ax.figure.colorbar(image, ax=ax, label="Seen / expected", extend="both", pad=0.015)
    bar.set_ticks(range(-3, 4), labels=["1/8", "1/4", "1/2", "1", "2", "4", "8"])
    return ax


def plot_cross_table(
    model: Model,
    table: pd.DataFrame,
    column: Hashable,
    ax: Axes | None = None,
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> Axes:
    """Draw the share of each class that has each label. Classes are grouped by their commonest label.

    The parameters are those of `plot_enrichment`.
    """
    counts = cross_table(model, table, column, sequence=sequence, lengths=lengths)
    shares = counts.div(counts.sum(axis=1), axis=0).fillna(0)
    order = np.lexsort((-shares.to_numpy().max(1), shares.to_numpy().argmax(1)))
    ax, image = _heat_map(shares, palette_of(model, table), order, ax, cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Share of the class", pad=0.015)
    return ax


def _heat_map(
    cells: pd.DataFrame, palette: Palette, order: np.ndarray, ax: Axes | None, **colouring: Any
) -> tuple[Axes, Any]:
    n_classes, n_labels = cells.shape
    ax = axes_or_new(
        ax, (np.clip(2.2 + 0.13 * n_classes, 5, 28), np.clip(1.2 + 0.17 * n_labels, 2.4, 12) + 0.7 * palette.is_grouped)
    )
    image = ax.imshow(cells.to_numpy()[order].T, aspect="auto", interpolation="none", **colouring)
    # The classes may be out of order, so none of their labels can be skipped.
    ax.set_xticks(
        range(n_classes), [literal(palette.names[k], 16) for k in order], size=7, rotation=90 * (n_classes > 12)
    )
    for name, k in zip(ax.get_xticklabels(), order if palette.is_grouped else (), strict=False):
        name.set(color=0.85 * palette.group_colours[palette.groups[k]], weight="bold")
    label_ticks(ax.yaxis, cells.columns)
    ax.set(xlabel="Class", ylabel="Amino acid" if cells.columns.name == "aa" else literal(cells.columns.name))
    add_key(ax, palette)
    return ax, image
