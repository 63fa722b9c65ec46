"""The message's length: its parts, and how the search shortened it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mmlseq.model.model import Model
from mmlseq.plots.style import axes_or_new, legend_above, literal
from mmlseq.regimes.regimes import Regimes

_ORDERS: dict[int, dict[str, Any]] = {
    0: {"label": "independent rows", "color": "#e69f00", "marker": "s"},
    1: {"label": "Markov chain", "color": "#0072b2", "marker": "o"},
}
_MOST_PARTS = 16
_LINEAR_NITS = 10


def plot_message_parts(model: Model, ax: Axes | None = None) -> Axes:
    """Draw a bar for each part of the hypothesis. The data's length, which would dwarf them, is in the axis label."""
    length = model.message_length
    parts = sorted(((nits, name) for name, nits in length.parts.items() if name != "data"), reverse=True)
    if len(rest := parts[_MOST_PARTS - 1 :]) > 1:
        parts = [*parts[: _MOST_PARTS - 1], (sum(nits for nits, _ in rest), f"{len(rest)} others")]
    ax = axes_or_new(ax)
    bars = ax.barh(range(len(parts)), [nits for nits, _ in parts], color="#0072b2")
    ax.bar_label(bars, fmt="{:,.1f}", padding=3, size=9)
    ax.set_yticks(range(len(parts)), [literal(name, 28) for _, name in parts])
    ax.set(xlabel=f"Nits (the data take {length.data:,.1f} more)", ylim=(len(parts) - 0.4, -0.6))
    ax.margins(x=0.18)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_lengths(model: Model, ax: Axes | None = None, *, searched: Mapping[int, Model] | None = None) -> Axes:
    """Draw the message's length against the class count, in nits above this model's.

    A count that the search only passed through has an open mark, since a search of its own may do better. If the count
    was fixed or capped, those that passed by with a shorter message are left out: they show no minimum.

    Parameters
    ----------
    model : Model
    ax : Axes, optional
    searched : mapping of class count to Model, optional
        From `Model.best_by_count` with the table. These are joined by a line.
    """
    own = model.message_length.total
    lengths = {n: rival.message_length.total for n, rival in (searched or {}).items()} | {model.n_classes: own}
    counts = sorted(lengths)
    seen = model.history.query("shortest").sort_values("n_classes")
    bettered = (seen["length"] >= seen["n_classes"].map(lengths)) & (seen["order"] == model.order)
    passing = seen[(seen["length"] >= own) & ~bettered]
    ax = axes_or_new(ax)
    for order, moves in passing.groupby("order"):
        look: dict[str, Any] = _ORDERS[order] | {
            "label": f"Seen in passing, {_ORDERS[order]['label']}",
            "fillstyle": "none",
        }
        ax.plot(moves["n_classes"], moves["length"] - own, markersize=4, linestyle="none", **look)
    excess = np.array([lengths[n] for n in counts]) - own
    if len(counts) > 1:
        ax.plot(counts, excess, "o-", color="black", markersize=4, linewidth=1, label="Searched for")
    ax.plot(model.n_classes, 0, "*", color="#d55e00", markersize=13, label="This model")
    _finish(ax, "Number of classes", max(excess.max(), (passing["length"] - own).to_numpy().max(initial=0)))
    if (seen["length"] < own - 1).any():
        ax.set_xlabel("Number of classes (some not shown give a shorter message)")
    ax.set(ylabel="Nits above this model's message", ylim=(min(1.5 * excess.min(), 0) - 1.5, None))
    return ax


def plot_regime_lengths(regimes: Regimes, ax: Axes | None = None) -> Axes:
    """Draw the shortest message that the search saw for each number of regimes, in nits above the shortest of all."""
    excess = regimes.lengths - regimes.lengths.min()
    ax = axes_or_new(ax)
    ax.plot(excess, "o", color="#0072b2", fillstyle="none", markersize=4, label="Seen in the search")
    own = regimes.message_length.total - regimes.lengths.min()
    ax.plot(regimes.n_regimes, own, "*", color="#d55e00", markersize=13, label="These regimes")
    _finish(ax, "Number of regimes", excess.max())
    return ax


def plot_search(model: Model, ax: Axes | None = None) -> Axes:
    """Draw each move of the search in turn, with the shortest message so far."""
    history = model.history
    ax = axes_or_new(ax)
    excess = history["length"] - min(history["length"].min(), model.message_length.total)
    ax.step(history.index, np.minimum.accumulate(excess), where="post", color="0.4", linewidth=1)
    accepted = history["accepted"].to_numpy(bool)
    if not accepted.all():
        ax.plot(excess[~accepted], "x", color="0.65", markersize=4, label="rejected")
    for order, moves in history[accepted].groupby("order"):
        ax.plot(excess[moves.index], linestyle="none", markersize=4, **_ORDERS[order])
    _finish(ax, "Move of the search", excess.max())
    return ax


def _finish(ax: Axes, xlabel: str, highest: float) -> None:
    ax.set_yscale("symlog", linthresh=_LINEAR_NITS)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel=xlabel, ylabel="Nits above the shortest message", ylim=(-1.5, max(1.5 * highest, _LINEAR_NITS)))
    ax.grid(axis="y", color="0.92")
    ax.spines[["top", "right"]].set_visible(False)
    legend_above(ax)
