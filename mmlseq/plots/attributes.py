"""How well the classes describe one attribute."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mmlseq.base.errors import InputError
from mmlseq.engine.inputs import columns_of
from mmlseq.engine.tables import TableSource
from mmlseq.families import Categorical, Gamma, LogNormal
from mmlseq.families.angles import RADIANS_PER
from mmlseq.families.columns import numbers
from mmlseq.families.scale import Scale
from mmlseq.model.model import Model
from mmlseq.plots.classes import draw_probabilities
from mmlseq.plots.style import axes_or_new, class_colours, label_ticks, literal, literals

_TAIL = 0.002
_LONG_TAIL = 15  # positive values that reach this many times their median get a log axis
_MOST_BINS = 90
_MOST_LEVELS = 30
_MOST_IN_LEGEND = 8


def plot_attribute(model: Model, column: Hashable, table: Any = None, ax: Axes | None = None) -> Axes:
    """Draw each class's distribution of one column, weighted by its abundance, over a histogram of the data.

    A gamma or log-normal attribute with a long tail gets a log axis. Symbols get a heat map of the classes by the
    commonest levels instead.

    Parameters
    ----------
    model : Model
    column : column name
        An attribute, or one column of a group.
    table : DataFrame or array, optional
        Without it, only the model is drawn.
    ax : Axes, optional
        By default, those of a new figure.
    """
    name = next((name for name in model.attributes if column in columns_of(name)), None)
    if name is None:
        raise InputError(f"the model has no column {column!r}")
    family = model.attributes[name]
    state = model.state
    ax = axes_or_new(ax)
    parameters = state.hypothesis.parameters[0, :, state.layout.by_name[name].parameters]
    data = None if table is None else TableSource.of(table).columns(column)[0]
    if isinstance(family, Categorical):
        _draw_symbols(ax, model, family, parameters, data)
        ax.set_xlabel(literal(column))
    elif marginals := state.layout.by_name[name].family.marginals(parameters):
        at = columns_of(name).index(column)
        step = np.broadcast_to(getattr(family, "accuracy", None) or float(Scale.of(family).discrete), len(marginals))[
            at
        ]
        values = np.empty(0) if data is None else numbers(data.dropna())
        note = _draw_numbers(ax, model, family, marginals[at], values, step)
        ax.set_xlabel(literal(column) + note)
    else:
        raise InputError(f"{type(family).__name__} has no marginals to draw")
    return ax


def _draw_symbols(
    ax: Axes, model: Model, family: Categorical, probabilities: np.ndarray, data: pd.Series | None
) -> None:
    overall = model.abundances @ probabilities
    rows = [*probabilities, overall]
    labels = [*model.classes, "model"]
    if data is not None and data.count():
        codes = np.minimum(family.read([data.dropna()]), len(overall) - 1)
        rows = [*rows, np.bincount(codes, minlength=len(overall)) / len(codes)]
        labels = [*labels, "data"]
    shown = np.sort(np.argsort(-overall, kind="stable")[:_MOST_LEVELS])
    draw_probabilities(ax, np.array([row[shown] for row in rows]))
    ax.axhline(model.n_classes - 0.5, color="black", linewidth=0.8)
    label_ticks(ax.xaxis, [family.alphabet[level] for level in shown])
    label_ticks(ax.yaxis, labels)
    ax.set_ylabel("Class")
    if len(shown) < len(overall):
        ax.set_title(f"The {len(shown)} commonest of {len(overall):,} levels", size=9)


def _draw_numbers(ax: Axes, model: Model, family: Any, marginal: Any, values: np.ndarray, step: float) -> str:
    """Returns what the axis label should add to the column's name."""
    note = ""
    n_values = len(values)
    weights = model.abundances
    in_logs = False
    if Scale.of(family).circular:
        high = math.pi / RADIANS_PER[family.unit]
        low = -high
        values = (values + high) % (2 * high) - high
        note = f" ({family.unit})"
        ax.set_xticks(np.linspace(low, high, 5), ["−π", "−π/2", "0", "π/2", "π"] if family.unit == "radians" else None)
        edges = _round_edges(np.linspace(low, high, _n_bins(n_values, model.n_classes) + 1), step)
    else:
        if hasattr(marginal, "zero"):
            note = f" (zeros not drawn: {weights @ marginal.zero:.1%} in the model"
            note += f", {np.mean(values == 0):.1%} in the data)" if n_values else ")"
            values = values[values != 0]
        low, high = _range(marginal, weights, values)
        if isinstance(family, Gamma | LogNormal):
            median = np.median(values) if len(values) else weights @ marginal.ppf(np.full(len(weights), 0.5))
            in_logs = high > _LONG_TAIL * max(median, step)
        if in_logs:
            low = max(low or high / 1e4, step)  # a model's own range starts at its mass at zero
            edges = _round_edges(np.geomspace(low, high + step, _n_bins(len(values), model.n_classes) + 1), step)
            ax.set_xscale("log")
        else:
            edges = _edges(
                low, high, step, _MOST_BINS if Scale.of(family).discrete else _n_bins(len(values), model.n_classes)
            )
    if len(values):
        density = np.histogram(values, edges)[0] / n_values / np.diff(np.log10(edges) if in_logs else edges)
        ax.stairs(density, edges, fill=True, color="0.85", label="Data")
    if Scale.of(family).discrete:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        x = (edges[1:] + edges[:-1]) / 2
        curves = np.diff(marginal.cdf(edges[:, None]), axis=0) / np.diff(edges)[:, None] * weights
    elif in_logs:
        x = np.geomspace(edges[0], edges[-1], 401)
        curves = marginal.pdf(x[:, None]) * weights * x[:, None] * math.log(10)
    else:
        x = np.linspace(low, high, 401)
        curves = marginal.pdf(x[:, None]) * weights
    total = curves.sum(axis=1)
    few = model.n_classes <= _MOST_IN_LEGEND
    style: dict[str, Any] = {"marker": "o", "markersize": 3} if Scale.of(family).discrete and len(x) <= 40 else {}
    names = literals(model.classes, 14)
    for name, curve, colour in zip(names, curves.T, class_colours(model.n_classes), strict=True):
        label = f"Class {name}" if few else None
        ax.plot(x, curve, color=colour, linewidth=1.5 if few else 0.8, label=label, **style)
    ax.plot(x, total, color="black", linewidth=1.1, linestyle="--", label="Model")
    # A class that is narrower than a bar would flatten everything else.
    top = min(ax.get_ylim()[1], 2 * density.max()) if len(values) and density.any() else None
    ax.set(
        ylabel="Probability" if Scale.of(family).discrete else "Density per decade" if in_logs else "Density",
        ylim=(0, top),
    )
    ax.set_xlim((low, high) if Scale.of(family).circular else (edges[0], edges[-1]))
    ax.spines[["top", "right"]].set_visible(False)
    longest = max(map(len, names))
    n_columns = 6 if longest <= 2 else 4 if longest <= 7 else 3
    ax.legend(frameon=False, fontsize=8, ncols=n_columns, loc="lower left", bbox_to_anchor=(-0.02, 1), columnspacing=1)
    return note


def _range(marginal: Any, weights: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """All but the far tails of the data, or else of the model."""
    if len(values) and np.ptp(ends := np.quantile(values, [_TAIL, 1 - _TAIL])) > 0:
        return ends[0], ends[1]
    tails = np.minimum(_TAIL / np.maximum(weights, _TAIL), 0.25)
    return marginal.ppf(tails).min(), marginal.ppf(1 - tails).max()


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
