"""How classes follow one another: in the model, and along the data."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.model.applying.reading import source_of
from mmlseq.model.model import Model
from mmlseq.plots.grouping import classes_of
from mmlseq.plots.palette import Palette, add_key, palette_of
from mmlseq.plots.style import axes_or_new, label_dates, label_ticks
from mmlseq.plots.timeline import time_axis
from mmlseq.regimes.regimes import Regimes

_MOST_WRITTEN_COLUMNS = 12
_MOST_WRITTEN_ROWS = 16
_MOST_BINS = 1500  # about one for each pixel
_MOST_DIVIDERS = 100


def plot_transitions(model: Model | Regimes, ax: Axes | None = None) -> Axes:
    """Draw the transition matrix. The colour scale is a square root, so that rare transitions show.

    Many classes are put in the order of their `class_tree`, so that those which follow each other form blocks.

    Parameters
    ----------
    model : Model or Regimes
    ax : Axes, optional
        By default, those of a new figure.
    """
    palette = palette_of(model)
    ax = axes_or_new(ax, (6.4, 5.4))
    draw_probabilities(ax, model.transitions[np.ix_(palette.order, palette.order)])
    label_classes(ax, "x", palette)
    label_classes(ax, "y", palette)
    ax.set(xlabel=f"To {palette.lane}", ylabel=f"From {palette.lane}")
    add_key(ax, palette)
    return ax


def plot_memberships(
    model: Model | Regimes,
    table: Any,
    ax: Axes | None = None,
    *,
    start: int = 0,
    n_rows: int | None = None,
    time: Hashable | None = None,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> Axes:
    """Draw a strip with a lane for each class, coloured as deeply as each row belongs to it.

    Where there are more rows than can be seen, neighbouring rows are averaged.

    Parameters
    ----------
    model : Model or Regimes
    table : DataFrame or array
    ax : Axes, optional
    start, n_rows : int, optional
        The stretch to draw, once each sequence's rows are together. By default all of it. Lines divide the sequences.
    time : column name, optional
        As for `plot_timeline`.
    sequence, lengths : optional
        As for `Model.memberships`.
    """
    source = source_of(classes_of(model).state, table, sequence, lengths)
    runs = source.sequences
    if not 0 <= start < runs.n_rows or (n_rows is not None and n_rows < 1):
        raise InputError(f"start must be from 0 to {runs.n_rows - 1:,}, and n_rows at least 1")
    stop = min(start + (n_rows or runs.n_rows), runs.n_rows)
    # Only the sequences in view are needed, but each of them whole.
    offsets = runs.offsets[np.searchsorted(runs.offsets, start, "right") - 1 : np.searchsorted(runs.offsets, stop) + 1]
    rows = runs.group(np.arange(runs.n_rows))
    whole = model.memberships(source.table.iloc[rows[offsets[0] : offsets[-1]]], lengths=np.diff(offsets))
    x, axis_name, dated = time_axis(source, time, rows[start:stop], start)
    edges, shares = _binned(x, whole.to_numpy()[start - offsets[0] : stop - offsets[0]])
    palette = palette_of(model, source.table)
    if len(shares) < len(x):  # or a class that is visited briefly would fade away
        shares = np.sqrt(shares.clip(0))
    image = 1 - shares.T[:, :, None].clip(0, 1) * (1 - palette.group_colours[palette.groups][:, None, :])
    n_lanes = len(palette.order)
    ax = axes_or_new(ax, (9, min(1.5 + 0.15 * n_lanes, 10)))
    lanes = (n_lanes - 0.5, -0.5)
    ax.imshow(image[palette.order], aspect="auto", interpolation="none", extent=(edges[0], edges[-1], *lanes))
    if len(offsets) <= _MOST_DIVIDERS:
        ax.vlines(x[offsets[1:-1] - start], *lanes, color="0.2", linewidth=min(0.8, 20 / len(offsets)))
    ax.hlines(np.arange(1, n_lanes) - 0.5, edges[0], edges[-1], color="0.88", linewidth=0.4)
    label_classes(ax, "y", palette)
    ax.set(xlabel=axis_name, ylabel=palette.lane.capitalize(), xlim=(edges[0], edges[-1]), ylim=lanes)
    if dated:
        label_dates(ax.xaxis)
    return ax


def _binned(x: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges of even bins, and the mean of the rows in each. A bin in a gap between rows is blank."""
    step = (x[-1] - x[0]) / max(len(x) - 1, 1) or 1
    n_bins = min(len(x), _MOST_BINS)
    edges = np.linspace(x[0], x[-1] + step, n_bins + 1)
    firsts = np.searchsorted(x, edges - step / 2)
    counts = np.diff(firsts)
    means = np.zeros((n_bins, shares.shape[1]))
    means[counts > 0] = np.add.reduceat(shares, firsts[:-1][counts > 0]) / counts[counts > 0, None]
    return edges, means


def label_classes(ax: Axes, which: str, palette: Palette, others: Sequence[str] = ()) -> None:
    """Name the classes along the "x" or "y" axis in the palette's order, beside a bar of their colours."""
    upright = which == "y"
    axis = ax.yaxis if upright else ax.xaxis
    label_ticks(axis, [*palette.ordered_names, *others])
    axis.set_tick_params(length=0, pad=9)
    place = ax.get_yaxis_transform() if upright else ax.get_xaxis_transform()
    outside = ScaledTranslation(-4 / 72 * upright, -4 / 72 * (not upright), ax.figure.dpi_scale_trans)
    ends = np.arange(len(palette.order))[:, None] + [-0.5, 0.5]
    bars = np.stack([0 * ends, ends] if upright else [ends, 0 * ends], axis=2)
    look = {"colors": palette.colours[palette.order], "linewidths": 5, "capstyle": "butt", "clip_on": False}
    ax.add_collection(LineCollection(list(bars), transform=place + outside, **look), autolim=False)  # type: ignore[arg-type]
    for edge in palette.edges:
        (ax.axhline if upright else ax.axvline)(edge - 0.5, color="0.35", linewidth=0.5)


def draw_probabilities(ax: Axes, probabilities: np.ndarray) -> None:
    """A heat map with its scale, and with the numbers themselves where there is room."""
    scale = PowerNorm(0.5, 0, 1)
    image = ax.imshow(probabilities, cmap="Blues", norm=scale, aspect="auto", interpolation="none")
    ax.figure.colorbar(image, ax=ax, label="Probability", ticks=[0, 0.01, 0.1, 0.25, 0.5, 1], format="%g", aspect=30)
    if probabilities.shape[0] <= _MOST_WRITTEN_ROWS and probabilities.shape[1] <= _MOST_WRITTEN_COLUMNS:
        for (row, column), p in np.ndenumerate(probabilities):
            text = "0" if p == 0 else "<.01" if p < 0.005 else ">.99" if 0.995 <= p < 1 else f"{p:.2f}".lstrip("0")
            ax.text(column, row, text, ha="center", va="center", size=8, color="white" if p > 0.35 else "black")
