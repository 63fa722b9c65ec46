"""How classes follow one another: in the model, and along the data."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.model.applying.reading import source_of
from mmlseq.model.model import Model
from mmlseq.plots.style import axes_or_new, class_colours, label_ticks

_MOST_WRITTEN_COLUMNS = 12
_MOST_WRITTEN_ROWS = 16


def plot_transitions(model: Model, ax: Axes | None = None) -> Axes:
    """Draw the transition matrix. The colour scale is a square root, so that rare transitions show.

    Parameters
    ----------
    model : Model
    ax : Axes, optional
        By default, those of a new figure.
    """
    ax = axes_or_new(ax, (6.4, 5.4))
    draw_probabilities(ax, model.transitions)
    label_ticks(ax.xaxis, model.classes)
    label_ticks(ax.yaxis, model.classes)
    ax.set(xlabel="To class", ylabel="From class")
    return ax


def plot_memberships(
    model: Model,
    table: Any,
    ax: Axes | None = None,
    *,
    start: int = 0,
    n_rows: int = 300,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> Axes:
    """Draw a strip with a lane for each class, coloured as deeply as each row belongs to it.

    Parameters
    ----------
    model : Model
    table : DataFrame or array
    ax : Axes, optional
    start, n_rows : int
        The stretch to draw, once each sequence's rows are together. Lines divide the sequences.
    sequence, lengths : optional
        As for `Model.memberships`.
    """
    source = source_of(model.state, table, sequence, lengths)
    runs = source.sequences
    if not 0 <= start < runs.n_rows or n_rows < 1:
        raise InputError(f"start must be from 0 to {runs.n_rows - 1:,}, and n_rows at least 1")
    stop = min(start + n_rows, runs.n_rows)
    # Only the sequences in view are needed, but each of them whole.
    offsets = runs.offsets[np.searchsorted(runs.offsets, start, "right") - 1 : np.searchsorted(runs.offsets, stop) + 1]
    rows = source.table.iloc[runs.group(np.arange(runs.n_rows))[offsets[0] : offsets[-1]]]
    shares = model.memberships(rows, lengths=np.diff(offsets)).to_numpy()[start - offsets[0] : stop - offsets[0]]
    image = 1 - shares.T[:, :, None].clip(0, 1) * (1 - class_colours(model.n_classes)[:, None, :])
    ax = axes_or_new(ax, (9, min(1.5 + 0.15 * model.n_classes, 10)))
    ax.imshow(image, aspect="auto", interpolation="none", extent=(start, stop, model.n_classes - 0.5, -0.5))
    ax.vlines(offsets[1:-1], -0.5, model.n_classes - 0.5, color="0.2", linewidth=min(0.8, 20 / len(offsets)))
    ax.hlines(np.arange(1, model.n_classes) - 0.5, start, stop, color="0.88", linewidth=0.4)
    label_ticks(ax.yaxis, model.classes)
    ax.set(xlabel="Row", ylabel="Class", xlim=(start, stop), ylim=(model.n_classes - 0.5, -0.5))
    return ax


def draw_probabilities(ax: Axes, probabilities: np.ndarray) -> None:
    """A heat map with its scale, and with the numbers themselves where there is room."""
    scale = PowerNorm(0.5, 0, 1)
    image = ax.imshow(probabilities, cmap="Blues", norm=scale, aspect="auto", interpolation="none")
    ax.figure.colorbar(image, ax=ax, label="Probability", ticks=[0, 0.01, 0.1, 0.25, 0.5, 1], format="%g", aspect=30)
    if probabilities.shape[0] <= _MOST_WRITTEN_ROWS and probabilities.shape[1] <= _MOST_WRITTEN_COLUMNS:
        for (row, column), p in np.ndenumerate(probabilities):
            text = "0" if p == 0 else "<.01" if p < 0.005 else ">.99" if 0.995 <= p < 1 else f"{p:.2f}".lstrip("0")
            ax.text(column, row, text, ha="center", va="center", size=8, color="white" if p > 0.35 else "black")
