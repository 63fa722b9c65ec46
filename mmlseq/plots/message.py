"""The message's length: its parts, and how the search shortened it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mmlseq.model.model import Model
from mmlseq.plots.style import axes_or_new, literal

_ORDERS: dict[int, dict[str, Any]] = {
    0: {"label": "Independent rows (order 0)", "color": "#e69f00", "marker": "s"},
    1: {"label": "Markov (order 1)", "color": "#0072b2", "marker": "o"},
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


def plot_lengths(model: Model, ax: Axes | None = None) -> Axes:
    """Draw the shortest message that the search saw at each class count, as its excess over the shortest of all."""
    history = model.history
    ax = axes_or_new(ax)
    shortest = min(history["length"].min(), model.message_length.total)
    for order, moves in history[history["shortest"]].sort_values("n_classes").groupby("order"):
        ax.plot(moves["n_classes"], moves["length"] - shortest, markersize=4, linewidth=1, **_ORDERS[order])
    chosen = model.message_length.total - shortest
    ax.plot(model.n_classes, chosen, "o", color="black", fillstyle="none", markersize=11, label="This model")
    _finish(ax, "Number of classes", history["length"].max() - shortest)
    return ax


def plot_search(model: Model, ax: Axes | None = None) -> Axes:
    """Draw each move of the search in turn, with the shortest message so far."""
    history = model.history
    ax = axes_or_new(ax)
    excess = history["length"] - min(history["length"].min(), model.message_length.total)
    ax.step(history.index, np.minimum.accumulate(excess), where="post", color="0.4", linewidth=1)
    accepted = history["accepted"].to_numpy(bool)
    if not accepted.all():
        ax.plot(excess[~accepted], "x", color="0.65", markersize=4, label="Rejected")
    for order, moves in history[accepted].groupby("order"):
        ax.plot(excess[moves.index], linestyle="none", markersize=4, **_ORDERS[order])
    _finish(ax, "Move", excess.max())
    return ax


def _finish(ax: Axes, xlabel: str, highest: float) -> None:
    ax.set_yscale("symlog", linthresh=_LINEAR_NITS)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel=xlabel, ylabel="Nits above the shortest message", ylim=(-1.5, max(1.5 * highest, _LINEAR_NITS)))
    ax.grid(axis="y", color="0.92")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize=8, ncols=3, loc="lower left", bbox_to_anchor=(-0.02, 1), columnspacing=1)
