"""The data over time, coloured by class or by regime."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError, require_count
from mmlseq.base.looking.dates import holds_dates, rising_dates
from mmlseq.engine.tables import TableSource
from mmlseq.families.angles import wrapped
from mmlseq.families.columns import numbers
from mmlseq.model.applying.reading import source_of
from mmlseq.model.model import Model
from mmlseq.plots.grouping import classes_of
from mmlseq.plots.palette import palette_of
from mmlseq.plots.style import label_dates, label_ticks, literal

_MOST_PANELS = 6
_BINS = 1500  # about one for each pixel
_MOST_JOINED = 12_000  # rows; more than these are drawn as the range of values in each bin
_STRIP_HEIGHT = 24  # cells
_MOST_DIVIDERS = 100


def plot_timeline(
    model: Any,
    table: Any,
    columns: Sequence[Hashable] | None = None,
    *,
    time: Hashable | None = None,
    n_groups: int | None = None,
    start: int = 0,
    n_rows: int | None = None,
    figure: Figure | None = None,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> Figure:
    """Draw each column over time, coloured by the class or regime of each row, under a strip of the same colours.

    Parameters
    ----------
    model : Model or Regimes
    table : DataFrame or array
    columns : list of column names, optional
        By default the six modelled columns that differ most between the colours.
    time : column name, optional
        Dates or numbers that never fall. By default the index or the first column that holds such dates, or else the
        row's number.
    n_groups : int, optional
        Colour a model's classes by this many groups of its `class_tree`. By default there are at most eight colours.
    start, n_rows : int, optional
        The stretch to draw, once each sequence's rows are together. By default all of it, however long.
    figure : Figure, optional
        An empty figure to draw on.
    sequence, lengths : optional
        As for `Model.memberships`.
    """
    state = classes_of(model).state
    source = source_of(state, table, sequence, lengths)
    if not 0 <= start < source.n_rows:
        raise InputError(f"start must be from 0 to {source.n_rows - 1:,}")
    require_count(source.n_rows if n_rows is None else n_rows, "n_rows")
    view = slice(start, start + (n_rows or source.n_rows))
    rows = source.sequences.group(np.arange(source.n_rows))[view]
    codes, names, colours = colouring(model, source.table, n_groups, sequence, lengths)
    codes = codes[rows]
    x, axis_name, dated = time_axis(source, time, rows, start)
    if columns is None:
        columns = _most_telling({name: source.column(name).iloc[rows] for name in state.layout.columns}, codes)

    figure = _figure_or_new(figure, len(columns))
    strip, *panels = figure.subplots(
        len(columns) + 1, sharex=True, squeeze=False, height_ratios=[0.25] + [1] * len(columns)
    )[:, 0]
    edges = np.linspace(x[0], x[-1] + ((x[-1] - x[0]) / max(len(x) - 1, 1) or 1), _BINS + 1)
    firsts = source.sequences.first_rows()[view]
    turns = {column: a.scale.turn for a in state.layout.attributes if a.scale.circular for column in a.columns}
    _draw_strip(strip, x, edges, codes, colours)
    for ax, name in zip(panels, columns, strict=True):
        column = source.column(name).iloc[rows]
        if name in turns and (np.abs(numbers(column)) > turns[name] / 2).any():
            column = pd.Series(wrapped(numbers(column), turns[name]), name=name)
        _draw_column(ax, column, x, edges, codes, colours, firsts | (name in turns))
    for ax in figure.axes if firsts.sum() <= _MOST_DIVIDERS else ():
        for place in x[1:][firsts[1:]]:
            ax.axvline(place, color="0.3", linewidth=0.6)
    figure.axes[-1].set(xlabel=axis_name, xlim=(edges[0], edges[-1]))
    if dated:
        label_dates(figure.axes[-1].xaxis)
    _add_legend(figure, names, colours, np.unique(codes))
    figure.align_ylabels()
    return figure


def _figure_or_new(figure: Figure | None, n_panels: int) -> Figure:
    if figure is not None:
        return figure
    from matplotlib import pyplot

    return pyplot.figure(figsize=(10, 1.4 + 1.1 * n_panels), layout="constrained")


def colouring(
    model: Any, table: pd.DataFrame, n_groups: int | None, sequence: Hashable | None, lengths: ArrayLike | None
) -> tuple[np.ndarray, pd.Index, np.ndarray]:
    """The number of each row's colour, what the colours stand for, and the colours."""
    path = model.decode(table, sequence=sequence, lengths=lengths)
    palette = palette_of(model, table, n_groups)
    codes = model.classes.get_indexer(path) if isinstance(model, Model) else path.to_numpy()
    return palette.groups[codes], palette.group_titles, palette.group_colours


def time_axis(source: TableSource, time: Hashable | None, rows: np.ndarray, start: int) -> tuple[np.ndarray, str, bool]:
    """Each row's place on the axis, the axis's name, and whether the places are dates."""
    table = source.table
    columns = [table.index.to_series(), *(column for _, column in table.items())]
    for offered in filter(holds_dates, columns) if time is None else [source.column(time)]:
        column = offered.iloc[rows]
        name = "" if column.name is None else literal(column.name)
        if (times := rising_dates(column)) is not None:
            return dates.date2num(times.dt.tz_localize(None).cummax().to_numpy()), name, True
        if column.dtype.kind in "fiu" and column.is_monotonic_increasing:
            return column.to_numpy(float), name, False
    if time is not None:
        raise InputError(f"column {time!r} cannot be the time: it must hold dates or numbers that never fall")
    return start + np.arange(len(rows), dtype=float), "Row", False


def _as_numbers(column: pd.Series) -> tuple[np.ndarray, pd.Index | None]:
    """A column's heights and, if it holds symbols, the one at each height."""
    if column.dtype.kind in "fiu":
        return column.to_numpy(float, na_value=np.nan), None
    codes, levels = pd.factorize(column.astype("string"), sort=True)
    return np.where(codes < 0, np.nan, codes), levels


def _most_telling(columns: dict[Hashable, pd.Series], codes: np.ndarray) -> list[Hashable]:
    """Those whose variance is most reduced by knowing the colour, in their own order."""

    def unexplained(name: Hashable) -> float:
        values = pd.Series(_as_numbers(columns[name])[0])
        rest = values - values.groupby(codes).transform("mean")
        return rest.var() / values.var() if values.var() > 0 else np.inf

    chosen = set(sorted(columns, key=unexplained)[:_MOST_PANELS])
    return [name for name in columns if name in chosen]


def _bins(x: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.minimum(np.searchsorted(edges, x, "right") - 1, _BINS - 1)


def _draw_strip(ax: Axes, x: np.ndarray, edges: np.ndarray, codes: np.ndarray, colours: np.ndarray) -> None:
    """Each bin is divided among the colours of its rows. An empty one continues the row before, unless in a gap."""
    counts = np.zeros((_BINS, len(colours)))
    np.add.at(counts, (_bins(x, edges), codes), 1)
    latest = np.searchsorted(x, edges[:-1], "right") - 1
    continued = ~counts.any(1) & ~_before_gaps(x)[latest]
    counts[continued, codes[latest[continued]]] = 1
    levels = (np.arange(_STRIP_HEIGHT)[:, None] + 0.5) / _STRIP_HEIGHT * counts.sum(1)
    cells = (levels[..., None] >= counts.cumsum(1)).sum(2)
    image = np.vstack([colours, np.ones(3)])[cells]
    ax.imshow(image, aspect="auto", interpolation="nearest", extent=(edges[0], edges[-1], 0, 1))
    ax.set_yticks([])
    ax.tick_params(bottom=False)


def _before_gaps(x: np.ndarray) -> np.ndarray:
    steps = np.diff(x, append=x[-1])
    return steps > max(10 * np.median(steps), (x[-1] - x[0]) / 100)


def _draw_column(
    ax: Axes,
    column: pd.Series,
    x: np.ndarray,
    edges: np.ndarray,
    codes: np.ndarray,
    colours: np.ndarray,
    unjoined: np.ndarray,
) -> None:
    """``unjoined`` marks the rows to which no line runs from the row before."""
    y, levels = _as_numbers(column)
    joined = ~unjoined[1:] & ~_before_gaps(x)[:-1] & np.isfinite(np.diff(y)) & (levels is None)
    if len(x) <= _MOST_JOINED:
        points = np.c_[x, y]
        ends = np.r_[np.flatnonzero(joined), np.flatnonzero(joined) + 1]
        middles = np.tile(((points[:-1] + points[1:]) / 2)[joined], (2, 1))
        halves = np.stack([points[ends], middles], axis=1)  # so that a peak has its own colour on both sides
        ax.add_collection(
            LineCollection(list(halves), colors=colours[codes[ends]], linewidths=0.9, rasterized=len(x) > 1000)
        )
        dots = ~(np.r_[False, joined] | np.r_[joined, False]) | (len(x) < 300)
        ax.scatter(x[dots], y[dots], 6 if len(x) < 3000 else 2, colours[codes[dots]], linewidths=0)
    elif joined.any():
        ranges = pd.Series(y).groupby([codes, _bins(x, edges)]).agg(["min", "max", "count"])
        ranges = ranges.sort_values("count", ascending=False)  # so that a brief visit is drawn on top
        owners, bins = map(ranges.index.get_level_values, (0, 1))
        ax.vlines(edges[bins], ranges["min"], ranges["max"], colours[owners], linewidths=0.7, capstyle="projecting")
    else:
        heights = np.round(y / (np.nanmax(y, initial=0) - np.nanmin(y, initial=0) or 1) * 100)
        dots = ~pd.DataFrame({"bin": _bins(x, edges), "height": heights, "code": codes}).duplicated().to_numpy()
        ax.scatter(x[dots], y[dots], 1.5, colours[codes[dots]], linewidths=0, rasterized=True)
    if levels is not None and 0 < len(levels) <= 8:
        label_ticks(ax.yaxis, levels)
    ax.autoscale_view()
    ax.set_ylabel(literal(column.name, 16), size=9)
    ax.tick_params(labelsize=8)
    ax.spines[["top", "right"]].set_visible(False)


def _add_legend(figure: Figure, names: pd.Index, colours: np.ndarray, seen: np.ndarray) -> None:
    patches = [Patch(color=colours[code]) for code in seen]
    labels = [literal(names[code], 36) for code in seen]
    title = str(names.name).capitalize()
    columns = min(len(seen), min(125 // (max(map(len, labels)) + 7), 12))
    figure.legend(patches, labels, loc="outside upper center", ncols=columns, title=title, frameon=False, fontsize=9)
