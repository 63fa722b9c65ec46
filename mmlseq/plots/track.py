"""A track on its map, coloured by class or by regime."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.base.sequences import Sequences
from mmlseq.families.columns import numbers
from mmlseq.model.applying.reading import source_of
from mmlseq.plots.grouping import classes_of
from mmlseq.plots.style import axes_or_new, literal
from mmlseq.plots.timeline import colouring

_MOST_NAMED = 12  # sequences
_LABEL_ROOM = np.array([0.25, 0.04])  # across and up, as a share of the map
_MOST_AS_VECTORS = 3_000  # steps


def plot_track(
    model: Any,
    table: Any,
    x: Hashable,
    y: Hashable,
    ax: Axes | None = None,
    *,
    n_groups: int | None = None,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> Axes:
    """Draw each sequence's positions, with the step from each row to the next in the colour of the row's class.

    Parameters
    ----------
    model : Model or Regimes
    table : DataFrame or array
    x, y : column names
        Positions, in one unit. The line breaks where one is missing.
    ax : Axes, optional
        By default, those of a new figure.
    n_groups : int, optional
        As for `plot_timeline`.
    sequence, lengths : optional
        As for `Model.memberships`.
    """
    source = source_of(classes_of(model).state, table, sequence, lengths)
    runs = source.sequences
    places = runs.group(np.c_[numbers(source.column(x)), numbers(source.column(y))])
    known = np.isfinite(places).all(1)
    if not known.any():
        raise InputError(f"no row has both {x!r} and {y!r}")
    codes, names, colours = colouring(model, source.table, n_groups, sequence, lengths)
    codes = runs.group(codes)
    starts = np.flatnonzero(known[:-1] & known[1:] & ~runs.first_rows()[1:])
    steps = np.stack([places[starts], places[starts + 1]], axis=1)
    many = len(steps) > _MOST_AS_VECTORS
    ax = axes_or_new(ax, (7, 6))
    lines = LineCollection(list(steps), colors=colours[codes[starts]], linewidths=0.6 if many else 1.1, rasterized=many)
    ax.add_collection(lines)
    # An animal that rests takes steps too short to see, so each position has a dot, with the shortest steps' on top.
    reach = np.zeros(len(places))
    reach[starts] = np.hypot(*(steps[:, 1] - steps[:, 0]).T)
    rows = np.flatnonzero(known)[np.argsort(-reach[known], kind="stable")]
    ax.scatter(*places[rows].T, 2 if many else 7, colours[codes[rows]], linewidths=0, zorder=2, rasterized=many)  # type: ignore[misc]
    if len(runs) <= _MOST_NAMED:
        _mark_starts(ax, places, known, runs)
    ax.set(xlabel=literal(x), ylabel=literal(y))
    ax.set_aspect("equal", adjustable="datalim")
    ax.ticklabel_format(style="plain", useOffset=False)
    ax.locator_params(nbins=6)
    seen = np.unique(codes)
    handles = [Line2D([], [], color=colours[code], linewidth=3) for code in seen]
    labels = [literal(names[code], 36) for code in seen]
    title = str(names.name).capitalize()
    ax.legend(handles, labels, title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    return ax


def _mark_starts(ax: Axes, places: np.ndarray, known: np.ndarray, runs: Sequences) -> None:
    room = _LABEL_ROOM * np.ptp(places[known], axis=0).max()
    named = np.empty((0, 2))
    for name, first, last in zip(runs.names, runs.offsets[:-1], runs.offsets[1:], strict=True):
        for x, y in places[first:last][known[first:last]][:1]:
            ax.plot(x, y, "k^", markersize=6, markerfacecolor="white", zorder=3)
            if not (np.abs(named - [x, y]) < room).all(1).any():
                named = np.vstack([named, [x, y]])
                text = "start" if len(runs) == 1 else f"start of {literal(name, 16)}"
                backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 1}
                ax.annotate(text, (x, y), (6, 5), textcoords="offset points", size=8, bbox=backing)
