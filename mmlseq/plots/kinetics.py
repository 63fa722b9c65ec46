"""The checks that simulators make of a kinetic model. Each takes the table that `Kinetics` gives."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, NullLocator

from mmlseq.plots.style import axes_or_new, class_colours

__all__ = ["kinetics_figure", "plot_chapman_kolmogorov", "plot_passage_times", "plot_timescales"]


def plot_timescales(timescales: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw `Kinetics.timescales` against the lag. A process in the grey region is too quick for that lag to show."""
    ax = axes_or_new(ax, (5, 3.8))
    by_process = _finite(timescales).sort_index().groupby("process")
    for colour, (process, rows) in zip(class_colours(len(by_process)), by_process, strict=True):
        lags = rows.index.get_level_values("lag")
        ax.plot(lags, rows["timescale"], "o-", color=colour, markersize=3, label=str(process))
        ax.fill_between(lags, rows["low"], rows["high"], color=colour, alpha=0.15, linewidth=0)
    lags = np.sort(timescales.index.unique("lag"))
    ax.plot(lags, lags, color="0.6", linewidth=0.8)
    ax.set(xscale="log", yscale="log", xlabel="Lag (rows)", ylabel="Implied timescale (rows)")
    bottom = ax.get_ylim()[0]
    ax.fill_between(lags, bottom, lags, color="0.9", zorder=0)
    ax.set_ylim(bottom=bottom)
    ax.set_xticks(lags, map(str, lags))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.legend(title="Process", frameon=False, fontsize=8, ncols=1 + len(by_process) // 5, loc="lower right")
    return ax


def plot_passage_times(passage_times: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw `Kinetics.passage_times`: for each regime, the mean time to reach it from each of the others."""
    ax = axes_or_new(ax, (5, 3.8))
    by_source = _finite(passage_times).groupby("from")
    n = len(by_source)
    for colour, (source, rows) in zip(class_colours(n), by_source, strict=True):
        places = rows.index.get_level_values("to") + 0.6 * ((source + 0.5) / n - 0.5)
        ax.vlines(places, rows["low"], rows["high"], color=colour, linewidth=1)
        ax.plot(places, rows["time"], "o", color=colour, markersize=4, label=str(source))
    ax.set(xticks=range(n), xlabel="To regime", ylabel="Mean first-passage time (rows)")
    if by_source["time"].count().any():
        ax.set_yscale("log")
        ax.yaxis.set_minor_formatter(LogFormatter())
        ax.legend(title="From", frameon=False, fontsize=8, ncols=1 + n // 9, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_chapman_kolmogorov(test: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw `Kinetics.chapman_kolmogorov` for staying in each regime. Each line should keep within its band."""
    ax = axes_or_new(ax, (5, 3.8))
    by_regime = test[test.index.get_level_values("from") == test.index.get_level_values("to")].groupby("from")
    for colour, (regime, rows) in zip(class_colours(len(by_regime)), by_regime, strict=True):
        lags = rows.index.get_level_values("lag")
        ax.plot(lags, rows["predicted"], color=colour, label=str(regime))
        ax.plot(lags, rows["counted"], "o", color=colour, markersize=3)
        ax.fill_between(lags, rows["low"], rows["high"], color=colour, alpha=0.15, linewidth=0)
    ax.set(xlabel="Rows later (lines predicted, dots counted)", ylabel="Probability of the same regime")
    ax.locator_params(axis="x", integer=True)
    ax.legend(title="Regime", frameon=False, fontsize=8, ncols=1 + len(by_regime) // 6, loc="lower left")
    return ax


def kinetics_figure(timescales: pd.DataFrame, passage_times: pd.DataFrame, chapman_kolmogorov: pd.DataFrame) -> Figure:
    """The three plots side by side."""
    figure = Figure(figsize=(13, 3.8), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    plot_timescales(timescales, left)
    plot_passage_times(passage_times, middle)
    plot_chapman_kolmogorov(chapman_kolmogorov, right)
    return figure


def _finite(table: pd.DataFrame) -> pd.DataFrame:
    """What a log axis can show."""
    return table.where((table > 0) & (table < np.inf))
