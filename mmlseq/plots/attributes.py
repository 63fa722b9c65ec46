"""How well the classes describe one attribute."""

import math
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from mmlseq.base.coding import TINY
from mmlseq.base.errors import InputError
from mmlseq.engine.inputs import columns_of
from mmlseq.engine.tables import TableSource
from mmlseq.families import Categorical, Gamma, LogNormal
from mmlseq.families.columns import numbers
from mmlseq.families.scale import Scale
from mmlseq.model.model import Model
from mmlseq.plots.classes import draw_probabilities, label_classes
from mmlseq.plots.grouping import MOST_UNGROUPED, classes_of
from mmlseq.plots.palette import Palette, palette_of
from mmlseq.plots.style import axes_or_new, label_ticks, legend_above, literal, literals
from mmlseq.regimes.regimes import Regimes

_TAIL = 0.002
_LONG_TAIL = 15  # positive values that reach this many times their median get a log axis
_MOST_BINS = 90
_MOST_LEVELS = 30
_DRAWN_LENGTHS = [250] * 20  # of the sequences that stand in for a table


class _Rows(NamedTuple):
    """The rows that have a value in one column."""

    cells: pd.Series
    memberships: np.ndarray


def plot_attribute(
    model: Model | Regimes,
    column: Hashable,
    table: Any = None,
    ax: Axes | None = None,
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> Axes:
    """Draw each class's distribution of one column, weighted by its abundance, over a histogram of the data.

    A gamma or log-normal attribute with a long tail gets a log axis. Symbols get a heat map of the classes by the
    commonest levels instead. A value that depends on earlier rows or other columns has no one distribution, so its
    histogram is divided among the classes. Likewise for regimes.

    Parameters
    ----------
    model : Model or Regimes
    column : column name
        An attribute, or one column of a group.
    table : DataFrame or array, optional
        Without it, only the model is drawn.
    ax : Axes, optional
        By default, those of a new figure.
    sequence, lengths : optional
        As for `Model.memberships`.
    """
    shown = model
    model = classes_of(shown)
    name = next((name for name in model.attributes if column in columns_of(name)), None)
    if name is None:
        raise InputError(f"the model has no column {column!r}")
    if not can_draw(shown, name, table is not None):
        raise InputError(f"column {column!r} cannot be drawn without a table")
    family = model.attributes[name]
    at = columns_of(name).index(column)
    palette = palette_of(shown, table)
    ax = axes_or_new(ax)
    rows = None if _has_one_distribution(shown, name) else _rows(shown, column, table, sequence, lengths)
    cells = rows.cells if rows else None if table is None else TableSource.of(table).column(column).dropna()
    note = "" if rows is None or table is not None else ", in rows drawn from the model"
    if isinstance(family, Categorical):
        _draw_symbols(ax, palette, family, _symbol_shares(model, name, cells, rows))
    else:
        step = Scale.of(family).steps(len(columns_of(name)))[at]
        values = np.empty(0) if cells is None else numbers(cells)
        if rows is None:
            marginal = model.state.layout.by_name[name].family.marginals(model.state.parameters_of(name))[at]
            note += _draw_numbers(ax, model, palette, family, marginal, values, step)
        else:
            note += _draw_divided(ax, palette, family, values, rows.memberships, step)
    ax.set_xlabel(literal(column) + note)
    return ax


def can_draw(model: Model | Regimes, name: Hashable, has_table: bool) -> bool:
    """Whether `plot_attribute` can draw this attribute. Without a table, it may have to make up some rows."""
    can_sample = isinstance(model, Model) and not model.state.layout.covariates
    return has_table or can_sample or _has_one_distribution(model, name)


def _has_one_distribution(model: Model | Regimes, name: Hashable) -> bool:
    if not isinstance(model, Model):
        return False
    attribute = model.state.layout.by_name[name]
    if attribute.inputs or not getattr(model.attributes[name], "is_plain", True):
        return False
    return not attribute.scale.numeric or bool(attribute.family.marginals(model.state.parameters_of(name)))


def _rows(model: Any, column: Hashable, table: Any, sequence: Hashable | None, lengths: ArrayLike | None) -> _Rows:
    if table is None:
        table = model.sample(seed=0, lengths=_DRAWN_LENGTHS)
        sequence = None
        lengths = _DRAWN_LENGTHS
    cells = TableSource.of(table).column(column)
    present = cells.notna().to_numpy()
    return _Rows(cells[present], model.memberships(table, sequence=sequence, lengths=lengths).to_numpy()[present])


def _symbol_shares(model: Model, name: Hashable, cells: pd.Series | None, rows: _Rows | None) -> dict[str, np.ndarray]:
    """(classes, levels) for "classes", and (levels,) for the "model" and the "data" where there are such."""
    family: Any = model.attributes[name]
    n_levels = len(family.alphabet)
    shares = {}
    if rows is None:
        shares["classes"] = model.state.parameters_of(name)
        shares["model"] = model.abundances @ shares["classes"]
    if cells is not None and (rows or len(cells)):
        codes = np.minimum(family.read([cells]), n_levels - 1)
        shares["data"] = np.bincount(codes, minlength=n_levels) / max(len(codes), 1)
    if rows:
        counts = np.array([np.bincount(codes, weights, n_levels) for weights in rows.memberships.T])
        shares["classes"] = counts / (counts.sum(1, keepdims=True) + TINY)
    return shares


def _draw_symbols(ax: Axes, palette: Palette, family: Categorical, shares: dict[str, np.ndarray]) -> None:
    totals = {name: row for name, row in shares.items() if name != "classes"}
    overall = next(iter(totals.values()))
    shown = np.sort(np.argsort(-overall, kind="stable")[:_MOST_LEVELS])
    draw_probabilities(ax, np.vstack([shares["classes"][palette.order], *totals.values()])[:, shown])
    ax.axhline(len(palette.order) - 0.5, color="black", linewidth=0.8)
    label_ticks(ax.xaxis, [family.alphabet[level] for level in shown])
    label_classes(ax, "y", palette, list(totals))
    ax.set_ylabel(palette.lane.capitalize())
    if len(shown) < len(overall):
        ax.set_title(f"The {len(shown)} commonest of {len(overall):,} levels", size=9)


class _Bars(NamedTuple):
    """A histogram's layout. ``values`` are as it shows them, and ``note`` is for the axis's label."""

    values: np.ndarray
    edges: np.ndarray
    in_logs: bool
    note: str

    @property
    def widths(self) -> np.ndarray:
        return np.diff(np.log10(self.edges) if self.in_logs else self.edges)


def _lay_out(
    ax: Axes, family: Any, values: np.ndarray, step: float, n_classes: int, span: tuple[float, float, float]
) -> _Bars:
    """Choose the bars and set the axes. ``span`` has the least, median and greatest value to show."""
    scale = Scale.of(family)
    n_bins = _n_bins(len(values), n_classes)
    low, median, high = span
    if scale.circular:
        half = scale.turn / 2
        ax.set_xticks(np.linspace(-half, half, 5), ["−π", "−π/2", "0", "π/2", "π"] if scale.unit == "radians" else None)
        edges = _round_edges(np.linspace(-half, half, n_bins + 1), step)
        bars = _Bars((values + half) % scale.turn - half, edges, False, f" ({scale.unit})")
    elif isinstance(family, Gamma | LogNormal) and high > _LONG_TAIL * max(median, step):
        low = max(low or high / 1e4, step)  # a model's own range starts at its mass at zero
        bars = _Bars(values, _round_edges(np.geomspace(low, high + step, n_bins + 1), step), True, "")
        ax.set_xscale("log")
    else:
        bars = _Bars(values, _edges(low, high, step, _MOST_BINS if scale.discrete else n_bins), False, "")
    if scale.discrete:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlim((-scale.turn / 2, scale.turn / 2) if scale.circular else (bars.edges[0], bars.edges[-1]))
    ax.set_ylabel("Probability" if scale.discrete else "Density per decade" if bars.in_logs else "Density")
    ax.spines[["top", "right"]].set_visible(False)
    return bars


def _draw_numbers(
    ax: Axes, model: Model, palette: Palette, family: Any, marginal: Any, values: np.ndarray, step: float
) -> str:
    """Returns what the axis label should add to the column's name."""
    scale = Scale.of(family)
    note = ""
    n_values = len(values)
    weights = model.abundances
    if hasattr(marginal, "zero"):
        note = f" (zeros not drawn: {weights @ marginal.zero:.1%} in the model"
        note += f", {np.mean(values == 0):.1%} in the data)" if n_values else ")"
        values = values[values != 0]
    span = (0.0, 0.0, 0.0) if scale.circular else _span(values) or _model_span(marginal, weights)
    bars = _lay_out(ax, family, values, step, model.n_classes, span)
    edges = bars.edges
    density = np.histogram(bars.values, edges)[0] / max(n_values, 1) / bars.widths
    if len(values):
        ax.stairs(density, edges, fill=True, color="0.85", label="Data")
    if scale.discrete:
        x = (edges[1:] + edges[:-1]) / 2
        curves = np.diff(marginal.cdf(edges[:, None]), axis=0) / np.diff(edges)[:, None] * weights
    elif bars.in_logs:
        x = np.geomspace(edges[0], edges[-1], 401)
        curves = marginal.pdf(x[:, None]) * weights * x[:, None] * math.log(10)
    else:
        x = np.linspace(*(ax.get_xlim() if scale.circular else span[::2]), 401)
        curves = marginal.pdf(x[:, None]) * weights
    style: dict[str, Any] = {"marker": "o", "markersize": 3} if scale.discrete and len(x) <= 40 else {}
    for label, colour, curve in _by_group(palette, curves.T):
        ax.plot(x, curve, color=colour, linewidth=1.5, label=label, **style)
    ax.plot(x, curves.sum(axis=1), color="black", linewidth=1.1, linestyle="--", label="Model")
    # A class that is narrower than a bar would flatten everything else.
    ax.set_ylim(0, min(ax.get_ylim()[1], 2 * density.max()) if density.any() else None)
    legend_above(ax)
    return bars.note + note


def _draw_divided(
    ax: Axes, palette: Palette, family: Any, values: np.ndarray, memberships: np.ndarray, step: float
) -> str:
    """A histogram whose bars are divided among the classes. Returns a note for the axis label."""
    n_values = max(len(values), 1)
    drawn = (values != 0) | (not getattr(family, "zeros", False))
    note = "" if drawn.all() else f" (zeros not drawn: {1 - drawn.mean():.1%})"
    middle = float(values[0]) if len(values) else 0.0
    bars = _lay_out(ax, family, values[drawn], step, 1, _span(values[drawn]) or (middle, middle, middle + 1))
    counts = np.array([np.histogram(bars.values, bars.edges, weights=weights)[0] for weights in memberships[drawn].T])
    floor = np.zeros(len(bars.widths))
    for label, colour, density in _by_group(palette, counts / n_values / bars.widths):
        ax.stairs(floor + density, bars.edges, baseline=floor, fill=True, color=colour, linewidth=0, label=label)
        floor = floor + density
    legend_above(ax)
    return bars.note + note


def _by_group(palette: Palette, by_class: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The label, colour and summed rows of each class or, where there are many, of each group."""
    labels = palette.group_labels if len(palette.group_names) <= MOST_UNGROUPED else palette.group_names
    for group, label in enumerate(literals(labels, 36)):
        yield label, palette.group_colours[group], by_class[palette.groups == group].sum(0)


def _span(values: np.ndarray) -> tuple[float, float, float] | None:
    """The median, between ends that leave out the far tails. None if the values show no range."""
    if not len(values):
        return None
    low, median, high = np.quantile(values, [_TAIL, 0.5, 1 - _TAIL])
    return (low, median, high) if high > low else None


def _model_span(marginal: Any, weights: np.ndarray) -> tuple[float, float, float]:
    tails = np.minimum(_TAIL / np.maximum(weights, _TAIL), 0.25)
    return marginal.ppf(tails).min(), weights @ marginal.ppf(np.full(len(weights), 0.5)), marginal.ppf(1 - tails).max()


def _n_bins(n_values: int, n_classes: int) -> int:
    """Many classes need narrow bars, or their peaks would seem to stand above the data."""
    usual = min(max(1.5 * math.sqrt(n_values), 12), _MOST_BINS)
    return int(max(usual, min(5 * n_classes, n_values / 10, 2 * _MOST_BINS)))


def _round_edges(edges: np.ndarray, step: float) -> np.ndarray:
    """Each edge moves to halfway between two recordable values."""
    return (np.unique(np.round(edges / step)) - 0.5) * step if step else edges


def _edges(low: float, high: float, step: float, n_bins: int) -> np.ndarray:
    """Bars that hold whole recording steps, so that rounded values make no false peaks."""
    width = (high - low) / n_bins or 1.0
    if step:
        width = max(math.ceil(width / step), 1) * step
        low = (math.floor(low / step) - 0.5) * step
    return low + width * np.arange(math.ceil((high - low) / width) + 1)
