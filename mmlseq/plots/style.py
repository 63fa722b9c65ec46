"""What the plots share: class colours, axes, and text that stays text."""

import colorsys
import math
from collections import defaultdict
from collections.abc import Iterable
from os.path import commonprefix
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.colors import to_rgb
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from mmlseq.base.display import label

# The first ten can be told apart with the common kinds of colour blindness.
_FIRST = "#0072b2 #e69f00 #009e73 #cc79a7 #56b4e9 #d55e00 #332288 #b8b02c #882255 #777777"
_MOST_TICKS = 64
_GOLDEN = (5**0.5 - 1) / 2


def class_colours(n_classes: int) -> np.ndarray:
    """(count, 3) colours in RGB that are easy to tell apart. `palette_of` chooses those of a model's classes."""
    colours = [to_rgb(colour) for colour in _FIRST.split()]
    for i in range(n_classes - len(colours)):
        colours.append(colorsys.hls_to_rgb(i * _GOLDEN % 1, (0.7, 0.32, 0.52)[i % 3], (0.75, 0.5)[i % 2]))
    return np.array(colours[:n_classes])


def literal(text: Any, width: int = 40) -> str:
    """A user's name or symbol, shortened to ``width``, that Matplotlib will not read as mathematics."""
    plain = "".join(c if c.isprintable() else " " for c in label(text))
    return (plain if len(plain) <= width else plain[: width - 1] + "…").replace("$", r"\$")


def literals(names: Iterable[Any], width: int) -> list[str]:
    """As `literal`, but names that would be cut to the same text show where they differ."""
    texts = list(map(label, names))
    alike = defaultdict(list)
    for text in texts:
        alike[literal(text, width)].append(text)
    head = width // 3
    shared = {short: len(commonprefix(group)) for short, group in alike.items() if len(set(group)) > 1}
    for at, text in enumerate(texts):
        if len(text) > width and (common := shared.get(literal(text, width))):
            tail = min(max(common - 2, head), len(text) - (width - head - 1))
            texts[at] = f"{text[:head]}…{text[tail:]}"
    return [literal(text, width) for text in texts]


def new_figure(size: tuple[float, float]) -> Figure:
    """A figure that pyplot does not know of, so that it needs no display and no closing."""
    return Figure(figsize=size, layout="constrained")


def new_axes(size: tuple[float, float]) -> Axes:
    return new_figure(size).subplots()


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """The given axes, or those of a new figure of this size in inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    return ax


def label_ticks(axis: Axis, names: Iterable[Any]) -> None:
    """Name the positions 0, 1, ... in type as small as their number needs, skipping some if there are very many."""
    labels = literals(names, 16)
    stride = math.ceil(len(labels) / _MOST_TICKS)
    positions = range(0, len(labels), stride)
    labels = labels[::stride]
    longest = max(map(len, labels))
    upright = isinstance(axis, XAxis) and len(labels) * (longest + 1) > (70 if longest < 8 else 44)
    size = 10 if len(labels) <= 16 else 8 if len(labels) <= 36 else 7
    axis.set_ticks(positions, labels, size=size, rotation=90 if upright else 0)
    axis.set_tick_params(length=2)


def label_dates(axis: Axis) -> None:
    locator = AutoDateLocator()
    axis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def legend_above(ax: Axes, n_characters: int = 84) -> None:
    """A legend that cannot hide the data, in as many columns as fit a line of about this many characters."""
    longest = max(map(len, ax.get_legend_handles_labels()[1]), default=0)
    n_columns = max(n_characters // (longest + 7), 1)
    ax.legend(frameon=False, fontsize=8, ncols=n_columns, loc="lower left", bbox_to_anchor=(-0.02, 1), columnspacing=1)


def ink_on(colour: np.ndarray) -> str:
    """Black or white, whichever can be read on this RGB colour."""
    return "black" if colour @ [0.3, 0.59, 0.11] > 0.55 else "white"
