"""The Ramachandran plot, with a contour for each class."""

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import contourpy
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patheffects import withStroke
from scipy.ndimage import gaussian_filter

from mmlseq.base.errors import InputError
from mmlseq.families.angles import RADIANS_PER, wrapped
from mmlseq.families.bivariate_von_mises.integrals import reach
from mmlseq.model.model import Model
from mmlseq.plots.palette import add_key, palette_of
from mmlseq.plots.style import axes_or_new, literal
from mmlseq.proteins.torus import Torus

_CELLS = 360
_SHADES = LinearSegmentedColormap.from_list("density", ["#f5f7fa", "#e6ebf2", "#d0d8e4", "#adb9cc", "#6f7d97"])
_GREEK: dict[Hashable, str] = {"phi": "φ", "psi": "ψ", "omega": "ω"}
_LABEL_POINTS = 7
_DOTS_ACROSS = 8_000  # rows get dots where they lie more thinly than this many would over the whole square


def plot_ramachandran(
    model: Model,
    table: Any = None,
    ax: Axes | None = None,
    *,
    angles: Sequence[Hashable] | None = None,
    mass: float = 0.5,
    labels: bool = True,
    colour_bar: bool = True,
) -> Axes:
    """Shade the density of two angles, and outline each class. Outlines wrap around the edges.

    Parameters
    ----------
    model : Model
        With two von Mises attributes or a bivariate one, in either unit.
    table : DataFrame, optional
        The rows whose density is shaded. By default it is the model's own density.
    ax : Axes, optional
    angles : pair of column names, optional
        By default phi and psi, or else the model's first two angles.
    mass : float
        The share of a class that its outline holds. The more abundant the class, the bolder the outline.
    labels : bool
        Name the classes where there is room, the most abundant first, and say what their colours mean.
    colour_bar : bool
    """
    if not 0 < mass < 1:
        raise InputError(f"mass must be between 0 and 1, not {mass!r}")
    torus = Torus.of(model, angles)
    ax = axes_or_new(ax, (7.2, 6.8))
    half_turns = np.array([math.pi / RADIANS_PER[unit] for unit in torus.units])
    rows = np.empty((0, 2)) if table is None else torus.read(table)
    density = _data_density(rows) if len(rows) else _model_density(torus, model.abundances)
    _shade(ax, density, rows, half_turns, colour_bar)
    _frame(ax, torus, half_turns)

    palette = palette_of(model)
    colours = palette.colours
    colours *= np.minimum(1, 0.55 / (colours @ [0.3, 0.59, 0.11]))[:, None]  # pale lines would vanish in the shading
    weights = np.sqrt(model.abundances / model.abundances.max())
    outlines = [_outline(torus, k, mass) for k in range(model.n_classes)]
    for k in np.argsort(model.abundances):
        lines, area = outlines[k]
        # Broad classes take in the strays. At full strength their long outlines would hide the rest.
        faint = 1 / (1 + area * model.n_classes / 120)
        style = {"linewidths": 0.6 + 1.1 * weights[k], "alpha": faint * (0.75 + 0.25 * weights[k])}
        copies = [line * half_turns / math.pi for line in lines]
        ax.add_collection(LineCollection(copies, colors=[colours[k]], gid=f"class-{k}", **style), autolim=False)
    if labels:
        _number(ax, model, palette.names, wrapped(torus.mean) * half_turns / math.pi, colours)
        add_key(ax, palette)
    return ax


def _shade(ax: Axes, density: np.ndarray, rows: np.ndarray, half_turns: np.ndarray, colour_bar: bool) -> None:
    """Bands of density, and a dot for each row where rows are few."""
    levels = np.outer(10.0 ** np.arange(-1, 12), [1, 3]).ravel()
    levels = levels[: max(np.searchsorted(levels, density.max()), 4) + 1]
    padded = np.pad(density, 1, mode="wrap")
    centres = (np.arange(-1, _CELLS + 1) + 0.5) * (2 / _CELLS) - 1
    shades = _SHADES(np.linspace(0, 1, len(levels) - 1))
    bands = ax.contourf(centres * half_turns[0], centres * half_turns[1], padded.T, levels, colors=shades)
    cells = np.minimum((rows / math.pi + 1) * (_CELLS / 2), _CELLS - 1).astype(int)
    strays = rows[density[cells[:, 0], cells[:, 1]] < _DOTS_ACROSS / max(len(rows), 1)] * half_turns / math.pi
    ax.scatter(strays[:, 0], strays[:, 1], 1.2, "#56627a", alpha=0.4, linewidths=0, rasterized=True)
    if colour_bar:
        bar = ax.figure.colorbar(bands, ax=ax, shrink=0.5, fraction=0.06, pad=0.025, format="%g")
        bar.set_label("density, relative to uniform")
        bar.ax.set_frame_on(False)


def _data_density(angles: np.ndarray) -> np.ndarray:
    """A kernel estimate whose kernels widen where rows are sparse."""
    counts = np.histogram2d(angles[:, 0], angles[:, 1], _CELLS, [(-math.pi, math.pi)] * 2)[0]
    density = np.zeros_like(counts)
    for width in (1.5, 3.0, 6.0):
        crowding = gaussian_filter(counts, width, mode="wrap") * 2 * math.pi * width**2
        placed = counts * np.minimum(crowding / 30, 1) ** 2
        density += gaussian_filter(placed, width, mode="wrap")
        counts -= placed
    density += gaussian_filter(counts, 8.0, mode="wrap")
    return density * (_CELLS**2 / len(angles))


def _model_density(torus: Torus, abundances: np.ndarray) -> np.ndarray:
    centres = (np.arange(_CELLS) + 0.5) * (2 * math.pi / _CELLS) - math.pi
    density = np.zeros((_CELLS, _CELLS))
    for k, (first, second) in enumerate(torus.mean):
        density += abundances[k] * np.exp(torus.log_density(k, centres[:, None] - first, centres - second))
    return density * (2 * math.pi) ** 2


def _outline(torus: Torus, k: int, mass: float) -> tuple[list[np.ndarray], float]:
    """The contour around a class's densest region, with the copies that wrap into view; and the region's area."""
    widths = reach(torus.kappa[k], torus.kappa[k, ::-1], torus.coupling[k])
    first, second = np.linspace(-widths, widths, 161).T
    heights = torus.log_density(k, first, second[:, None])
    ranked = np.sort(heights[1:, 1:], axis=None)[::-1]
    held = np.cumsum(np.exp(ranked))
    inside = int(np.searchsorted(held, mass * held[-1]))
    lines: Any = contourpy.contour_generator(first, second, heights).lines(ranked[inside])
    centres = wrapped(torus.mean[k]) + np.array(list(itertools.product((0, -2 * math.pi, 2 * math.pi), repeat=2)))
    copies = [line + centre for line in lines for centre in centres]
    return [line for line in copies if (np.abs(line) <= math.pi).all(1).any()], 4 * widths.prod() * inside / len(ranked)


def _frame(ax: Axes, torus: Torus, half_turns: np.ndarray) -> None:
    for axis, column, unit, half in zip((ax.xaxis, ax.yaxis), torus.columns, torus.units, half_turns, strict=True):
        names = ["−180", "−90", "0", "90", "180"] if unit == "degrees" else ["−π", "−π/2", "0", "π/2", "π"]
        axis.set_ticks(np.linspace(-half, half, 5), names)
        axis.set_label_text(f"{_GREEK.get(column) or literal(column)} ({unit})")
    ax.set(xlim=(-half_turns[0], half_turns[0]), ylim=(-half_turns[1], half_turns[1]), box_aspect=1)
    ax.spines[:].set(visible=True, color="#8a93a3", linewidth=0.8)
    ax.tick_params(color="#8a93a3")


def _number(ax: Axes, model: Model, names: list[str], centres: np.ndarray, colours: np.ndarray) -> None:
    """Put each class's label on its mean, unless a more abundant class's label is in the way."""
    to_axes = ax.transLimits.transform
    em = _LABEL_POINTS / (min(ax.bbox.size) * 72 / ax.figure.dpi)
    taken = np.empty((0, 3))
    for k in np.argsort(-model.abundances, kind="stable"):
        text = literal(names[k], 12)
        half = 0.36 * em * len(text)
        x, y = np.clip(to_axes(centres[k]), [half, 0.7 * em], [1 - half, 1 - 0.7 * em])
        if np.any((np.abs(taken[:, 0] - x) < taken[:, 2] + half + 0.3 * em) & (np.abs(taken[:, 1] - y) < 1.2 * em)):
            continue
        taken = np.vstack([taken, [x, y, half]])
        label = ax.text(x, y, text, transform=ax.transAxes, ha="center", va="center_baseline", color=colours[k] * 0.8)
        label.set(size=_LABEL_POINTS, weight="bold", path_effects=[withStroke(linewidth=1.8, foreground="white")])
