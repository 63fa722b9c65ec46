"""Named nodes and the arrows between them, drawn or written for Graphviz."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from scipy.sparse.csgraph import shortest_path

from mmlseq.base.files import PathLike, write_text
from mmlseq.plots.style import axes_or_new, literal

# inches
_COLUMN = 1.45
_ROW = 1.0
_INK = "#33475b"
_FILL = "#dcebf7"
_FINAL_FILL = "#eeeeee"
_BACKING = {"boxstyle": "round,pad=0.1", "facecolor": "white", "edgecolor": "none", "alpha": 0.9}


class Diagram(NamedTuple):
    names: list[str]
    arrows: np.ndarray  # (states + 1, states), with the start last; 0 where none is shown
    final: np.ndarray  # (states,): whether it only ends sequences
    notes: Sequence[str] = ()  # drawn under each state's name


def write_diagram(diagram: Diagram, path: PathLike) -> None:
    names, arrows, final, _ = diagram
    lines = ["digraph states {", "  rankdir=LR;", '  start [shape=point, label=""];']
    for k, name in enumerate(names):
        lines.append(f'  s{k} [label="{_dot_text(name)}"{", peripheries=2" * int(final[k])}];')
    for source, target in np.argwhere(arrows):
        probability = arrows[source, target]
        tail = "start" if source == len(names) else f"s{source}"
        lines.append(f'  {tail} -> s{target} [label="{probability:.3g}", penwidth={0.5 + 2 * probability:.2f}];')
    write_text(path, "\n".join([*lines, "}", ""]))


def _dot_text(name: str) -> str:
    """Graphviz reads backslash escapes and HTML entities even between quotes."""
    printable = "".join(c if c.isprintable() else " " for c in name[:200])
    return printable.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def draw_diagram(diagram: Diagram, ax: Axes | None) -> Axes:
    names, arrows, final, notes = diagram
    places = _places(arrows, final)
    low = places.min(0) - [0.4, 0.75]
    high = places.max(0) + [0.7, 0.75]
    ax = axes_or_new(ax, (max(high[0] - low[0], 4), high[1] - low[1] + 0.3))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.set_axis_off()
    boxes = []
    for name, place, is_final in zip([*names, "start"], places, [*final, True], strict=True):
        style = {"boxstyle": "round,pad=0.45", "facecolor": _FINAL_FILL if is_final else _FILL, "edgecolor": _INK}
        text = ax.text(
            place[0], place[1], literal(name, 16), ha="center", va="center", fontsize=8, bbox=style, zorder=3
        )
        boxes.append(text)
    for note, (x, y) in zip(notes, places, strict=False):
        ax.text(x, y - 0.17, note, ha="center", va="top", fontsize=7, color="#a23b1e", bbox=_BACKING, zorder=2)
    noted = {k for k, note in enumerate(notes) if note}
    taken = list(places)
    pairs = sorted(np.argwhere(arrows).tolist(), key=lambda pair: -arrows[tuple(pair)])
    curves = np.array([_curve(places, source, target, arrows) for source, target in pairs])
    for number, ((source, target), curve) in enumerate(zip(pairs, curves, strict=True)):
        probability = arrows[source, target]
        outside = [~_inside(curve, places[k], len(boxes[k].get_text())) for k in (source, target)]
        outside += [~_inside(curve, places[k] - [0, 0.22], 9, 0.1) for k in (source, target) if k in noted]
        visible = curve[np.all(outside, axis=0)]
        look: dict[str, Any] = {
            "arrowstyle": "-|>",
            "mutation_scale": 9,
            "linewidth": 0.5 + 1.5 * probability,
            "color": _INK,
        }
        ax.add_patch(FancyArrowPatch(path=Path(visible), alpha=0.45 + 0.55 * probability, **look))
        # Of the places along the arrow, the label takes the one that is clearest of other labels and arrows.
        offers = visible[(len(visible) * np.array([0.5, 0.4, 0.6, 0.3, 0.7, 0.2])).astype(int)]
        room = np.abs((offers[:, None] - np.array(taken)) / [0.4, 0.2]).max(2).min(1)
        rivals = np.delete(curves, number, axis=0).reshape(-1, 2)
        crossed = np.array([_inside(rivals, offer, 2, 0.08).any() for offer in offers])
        taken.append(offers[(np.minimum(room, 1) - 0.2 * crossed).argmax()])
        x, y = taken[-1]
        ax.text(x, y, f"{probability:.2g}", ha="center", va="center", fontsize=7, bbox=_BACKING, zorder=2)
    return ax


def _places(arrows: np.ndarray, final: np.ndarray) -> np.ndarray:
    """(states + 1, 2) in inches. A state stands one column after the state before it on its likeliest path."""
    n = len(final)
    distances, parents = likeliest_paths(arrows)
    columns = np.zeros(n + 1, int)
    heights = np.zeros(n + 1)
    for state in np.argsort(distances)[1:]:
        columns[state] = columns[parents[state]] + 1
    if not final.all():
        columns[:n][final] = columns[:n][~final].max() + 1
    for column in range(1, columns.max() + 1):
        members = np.flatnonzero(columns == column)
        members = members[np.argsort(heights[parents[members]], kind="stable")]
        wanted = np.where(final[members], heights[columns < column].mean(), heights[parents[members]])
        spaced = np.maximum.accumulate(wanted - np.arange(len(members))) + np.arange(len(members))
        heights[members] = spaced - (spaced - wanted).mean()
    return np.c_[columns * _COLUMN, heights * _ROW]


def _curve(places: np.ndarray, source: int, target: int, arrows: np.ndarray) -> np.ndarray:
    """Points along an arrow: a loop, or the least bent arc that keeps clear of the other states."""
    t = np.linspace(0, 1, 120)[:, None]
    tail = places[source]
    head = places[target]
    if source == target:
        return tail + 3 * (1 - t) ** 2 * t * [-0.5, 0.62] + 3 * (1 - t) * t**2 * [0.5, 0.62]
    across = (head - tail)[::-1] * [1, -1] / np.hypot(*(head - tail))
    two_way = source < len(places) - 1 and arrows[target, source] > 0
    bends = [0.15, 0.35, 0.5, 0.65] if two_way else [0, 0.2, -0.2, 0.4, -0.4, 0.55, -0.55, 0.68, -0.68]
    curves = [tail + t * (head - tail) + 4 * t * (1 - t) * bend * across for bend in bends]
    others = np.delete(places, [source, target], axis=0)
    return min(curves, key=lambda curve: sum(_inside(curve, place, 14, 0.24).sum() for place in others))


def _inside(points: np.ndarray, place: np.ndarray, n_characters: int, height: float = 0.13) -> np.ndarray:
    return (np.abs(points - place) < [0.08 + 0.031 * n_characters, height]).all(1)


def likeliest_paths(arrows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nits for the likeliest path from the start to each state, and the state before it on that path."""
    n = arrows.shape[1]
    square = np.pad(arrows, [(0, 0), (0, 1)])
    costs = np.where(square > 0, 1e-3 - np.log(square + 1e-300), 0)
    costs[n, :n] = np.where(costs[n, :n] > 0, costs[n, :n], 1e3)  # a fragment may not be reached from the start
    return shortest_path(costs, indices=n, return_predecessors=True)
