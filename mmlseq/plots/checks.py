"""Plots that show where a model fails its data."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtri

from mmlseq.base.coding import TINY
from mmlseq.base.errors import InputError
from mmlseq.base.sequences import Sequences
from mmlseq.engine.tables import as_frame
from mmlseq.model.judging.checks import visits
from mmlseq.model.model import Model
from mmlseq.plots.palette import palette_of
from mmlseq.plots.style import axes_or_new, class_colours, legend_above, literal, new_figure

__all__ = ["check_figure", "plot_autocorrelation", "plot_dwell_times", "plot_qq"]

_MOST_POINTS = 400
_MOST_LINES = 10
_MOST_CLASSES = 6
_COLUMN_COLOURS = np.roll(class_colours(_MOST_LINES), -_MOST_CLASSES, axis=0)  # so as not to pass for classes
_LONGEST_LAG = 20
_LEGEND_WIDTH = 58  # characters
_BAND: dict[str, Any] = {"color": "0.88", "linewidth": 0, "zorder": 0, "label": "95% band of the model"}


def plot_qq(
    model: Model,
    table: Any,
    column: Hashable | None = None,
    ax: Axes | None = None,
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> Axes:
    """Pseudo-residuals against normal quantiles, for one column or the first ten. A bend suggests a wrong family."""
    residuals = _residuals(model, table, column, sequence, lengths)
    return _draw_qq(axes_or_new(ax, (4.8, 4.4)), residuals)


def _draw_qq(ax: Axes, residuals: pd.DataFrame) -> Axes:
    for (name, values), colour in zip(residuals.items(), _COLUMN_COLOURS, strict=False):
        ranks, n = _ranks(values.count())
        ordered = np.sort(values.to_numpy())[ranks - 1]
        ax.plot(ndtri((ranks - 0.5) / n), ordered, ".", markersize=4, color=colour, label=f" {literal(name)}")
    ranks, n = _ranks(residuals.count().min())
    low, high = (ndtri(betaincinv(ranks, n + 1 - ranks, share)) for share in (0.025, 0.975))
    ax.fill_between(ndtri((ranks - 0.5) / n), low, high, **_BAND)
    ax.axline((0, 0), slope=1, color="0.4", linewidth=0.8, zorder=1)
    ax.set(xlabel="Residual expected (normal quantile)", ylabel="Residual seen")
    legend_above(ax, _LEGEND_WIDTH)
    return ax


def _ranks(n: int) -> tuple[np.ndarray, int]:
    """All the ranks from 1, or enough of them to draw the curve and its tails."""
    lower = np.unique(np.geomspace(1, (n + 1) / 2, _MOST_POINTS // 2).round().astype(int))
    return np.arange(1, n + 1) if n <= _MOST_POINTS else np.union1d(lower, n + 1 - lower), n


def plot_autocorrelation(
    model: Model,
    table: Any,
    column: Hashable | None = None,
    ax: Axes | None = None,
    *,
    max_lag: int = _LONGEST_LAG,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> Axes:
    """The pseudo-residuals' autocorrelation within sequences: memory that the classes do not explain."""
    residuals = _residuals(model, table, column, sequence, lengths)
    return _draw_autocorrelation(axes_or_new(ax), residuals, _sequences(model, table, sequence, lengths), max_lag)


def _draw_autocorrelation(ax: Axes, residuals: pd.DataFrame, sequences: Sequences, max_lag: int) -> Axes:
    ids = np.repeat(np.arange(len(sequences)), sequences.lengths)
    lags = np.arange(1, min(max_lag + 1, sequences.lengths.max()))
    fewest = np.full(len(lags), np.inf)
    for (name, values), colour in zip(residuals.items(), _COLUMN_COLOURS, strict=False):
        z = sequences.group(((values - values.mean()) / values.std(ddof=0)).to_numpy())
        products = (pd.Series((z[lag:] * z[:-lag])[ids[lag:] == ids[:-lag]]) for lag in lags)
        means, counts = np.reshape([(each.mean(), each.count()) for each in products], (-1, 2)).T
        ax.plot(lags, means, "o-", markersize=3.5, linewidth=0.8, color=colour, label=f" {literal(name)}")
        fewest = np.minimum(fewest, counts)
    reach = ndtri(0.975) / np.sqrt(np.maximum(fewest, 4))
    ax.fill_between(lags, -reach, reach, **_BAND)
    ax.axhline(0, color="0.4", linewidth=0.8, zorder=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Lag (rows)", ylabel="Autocorrelation of the residuals")
    legend_above(ax, _LEGEND_WIDTH)
    return ax


def plot_dwell_times(
    model: Model,
    table: Any,
    which: Hashable | None = None,
    ax: Axes | None = None,
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> Axes:
    """The share of visits that last a given time, for one class or the first six, beside the model's line.

    Visits are those of a path drawn from the posterior, since the most probable path smooths short ones away. The
    curve is Kaplan and Meier's, which allows for visits that the end of a sequence cuts short.
    """
    wanted = None if which is None else [model.state.class_number(which)]
    sequences = _sequences(model, table, sequence, lengths)
    ax = axes_or_new(ax)
    path = model.classes.get_indexer(model.sample_paths(table, seed=0, sequence=sequence, lengths=lengths)[0])
    classes, durations, ended = visits(sequences.group(path), sequences)
    palette = palette_of(model, table)
    shown = wanted or np.unique(classes)[:_MOST_CLASSES]
    # The shades of one group could not be told apart here.
    colours = class_colours(len(shown)) if palette.is_grouped else palette.colours[shown]
    for k, colour in zip(shown, colours, strict=True):
        chosen = classes == k
        times, places = np.unique(np.r_[1, durations[chosen]], return_inverse=True)
        ends, cut = (np.bincount(places[1:], flags[chosen], len(times)) for flags in (ended, ~ended))
        at_risk = np.cumsum((ends + cut)[::-1])[::-1] - cut
        lasting = np.r_[1, np.cumprod(1 - ends / np.maximum(at_risk, 1))[:-1]]
        ax.plot(times, lasting, ".", color=colour, label=f"class {literal(palette.names[k], 16)}")
        ax.plot(times, _lasting(model, k, times), color=colour, linewidth=1)
    ax.plot([], [], color="0.4", linewidth=1, label="model")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Duration (rows)", ylabel="Share of visits at least this long", yscale="log")
    ax.set_ylim(max(ax.get_ylim()[0], 0.1 / len(classes)), 1.3)
    legend_above(ax, _LEGEND_WIDTH)
    return ax


def _lasting(model: Model, k: int, times: np.ndarray) -> np.ndarray:
    """The model's share of visits that last each of these rising times. A class may be several hidden states."""
    initial, transitions = model.state.hidden_chain
    owners = np.arange(len(initial)) // (len(initial) // model.n_classes)
    own = owners == k
    arrivals = (model.abundances[owners] * ~own) @ transitions[:, own] + TINY
    present = arrivals / arrivals.sum()
    shares = []
    for steps in np.diff(times, prepend=1):
        present = present @ np.linalg.matrix_power(transitions[np.ix_(own, own)], steps)
        shares.append(present.sum())
    return np.array(shares)


def check_figure(
    model: Model,
    table: Any,
    *,
    figure: Figure | None = None,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> Figure:
    """The three checks side by side, on an empty ``figure`` if one is given. One class has no visits to check."""
    figure = figure or new_figure((12, 4))
    left, middle, *right = figure.subplots(1, 2 + (model.n_classes > 1))
    residuals = _residuals(model, table, None, sequence, lengths)
    _draw_qq(left, residuals)
    _draw_autocorrelation(middle, residuals, _sequences(model, table, sequence, lengths), _LONGEST_LAG)
    for ax in right:
        plot_dwell_times(model, table, ax=ax, sequence=sequence, lengths=lengths)
    return figure


def _residuals(
    model: Model, table: Any, column: Hashable | None, sequence: Hashable | None, lengths: ArrayLike | None
) -> pd.DataFrame:
    residuals = model.residuals(table, sequence=sequence, lengths=lengths).dropna(axis=1, how="all")
    if residuals.empty or (column is not None and column not in residuals):
        raise InputError(f"there are no residuals{'' if column is None else f' for column {column!r}'}")
    return residuals.iloc[:, :_MOST_LINES] if column is None else residuals[[column]]


def _sequences(model: Model, table: Any, sequence: Hashable | None, lengths: ArrayLike | None) -> Sequences:
    return Sequences.of(as_frame(table), model.state.sequence_column(sequence, lengths), lengths)
