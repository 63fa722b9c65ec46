"""The figures of a covariate's effect: transitions, long-run shares and means against it, with bands."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmlseq.base.errors import InputError
from mmlseq.plots.style import axes_or_new, class_colours, label_ticks, literal

__all__ = ["effect_figure", "plot_effect"]

_PANEL = 3.3, 2.7  # inches
_MOST_COLUMNS = 3
_MOST_PANELS = 24
_MOST_IN_LEGEND = 12


def plot_effect(curves: pd.DataFrame, quantity: str, covariate: Hashable | None = None, ax: Axes | None = None) -> Axes:
    """One quantity of `Model.effect_curves` against a covariate, with a line and a band for each class.

    For "to 1", each line is the chance of a step from its class into class 1.
    """
    moved = curves[curves["quantity"] == quantity]
    own = moved if covariate is None else moved[moved["covariate"] == covariate]
    if not len(own):
        listed = ", ".join(f"{name!r} by {by!r}" for by, name in _panels(curves))
        raise InputError(f"there is no curve of {quantity!r}; there are {listed}")
    if own["covariate"].nunique() > 1:
        raise InputError(f"several covariates move {quantity!r}; say which with covariate=")
    ax = axes_or_new(ax, (4.8, 3.6))
    _draw(ax, own, _colours(curves))
    ax.set_ylabel(literal(quantity))
    if own["class"].nunique() <= _MOST_IN_LEGEND:
        ax.legend(frameon=False)
    return ax


def effect_figure(curves: pd.DataFrame) -> Figure:
    """A panel for each step, share and mean that a covariate moves, up to 24. ``curves`` are `Model.effect_curves`."""
    colours = _colours(curves)
    panels = []
    for (_, quantity), own in curves.groupby(["covariate", "quantity"], sort=False):
        target = _target(curves, quantity)
        if target is None:
            panels.append((literal(quantity), own))
        else:
            panels.append((f"chance of going to {_class_name(target)}", own[own["class"] != target]))
    panels = [panel for panel in panels if len(panel[1])][:_MOST_PANELS]
    n_columns = 2 if len(panels) == 4 else min(len(panels), _MOST_COLUMNS)
    n_rows = math.ceil(len(panels) / n_columns)
    figure = Figure(figsize=(_PANEL[0] * n_columns, _PANEL[1] * n_rows + 0.4), layout="constrained")
    handles: dict[str, Any] = {}
    for at, (title, own) in enumerate(panels):
        ax = figure.add_subplot(n_rows, n_columns, at + 1)
        _draw(ax, own, colours)
        ax.set_ylabel(title)
        handles |= {name: handle for handle, name in zip(*ax.get_legend_handles_labels(), strict=True)}
    names = [name for name in map(_legend_name, colours) if name in handles]
    if len(names) <= _MOST_IN_LEGEND:
        where: dict[str, Any] = {"loc": "outside upper center", "ncols": 2 * n_columns, "frameon": False}
        figure.legend([handles[name] for name in names], names, **where)
    return figure


def _draw(ax: Axes, curves: pd.DataFrame, colours: dict[Any, np.ndarray]) -> None:
    """Numbers get lines with bands, and symbols get points with bars."""
    symbols = not all(isinstance(value, float) for value in curves["value"])
    for at, (name, own) in enumerate(curves.groupby("class", sort=False)):
        style: dict[str, Any] = {"color": colours[name]}
        if symbols:
            x = np.arange(len(own)) + 0.4 * ((at + 0.5) / curves["class"].nunique() - 0.5)
            ax.vlines(x, own["low"], own["high"], **style)
            ax.plot(x, own["estimate"], "o", label=_legend_name(name), **style)
            label_ticks(ax.xaxis, own["value"])
        else:
            x = own["value"].to_numpy(float)
            ax.fill_between(x, own["low"], own["high"], alpha=0.22, linewidth=0, **style)
            ax.plot(x, own["estimate"], label=_legend_name(name), **style)
    ax.set_xlabel(literal(curves["covariate"].iloc[0]))
    ax.spines[["top", "right"]].set_visible(False)
    if not str(curves["quantity"].iloc[0]).endswith(" mean"):
        ax.set_ylim(0, min(ax.get_ylim()[1], 1))


def _legend_name(name: Hashable) -> str:
    return f"in {_class_name(name)}"


def _class_name(name: Hashable) -> str:
    return literal(name, 14) if isinstance(name, str) else f"class {name}"


def _colours(curves: pd.DataFrame) -> dict[Any, np.ndarray]:
    classes = curves["class"].unique()
    return dict(zip(classes, class_colours(len(classes)), strict=True))


def _panels(curves: pd.DataFrame) -> list[tuple[Any, Any]]:
    return list(curves[["covariate", "quantity"]].drop_duplicates().itertuples(index=False, name=None))


def _target(curves: pd.DataFrame, quantity: Any) -> Any:
    """The class that a step leads into, if the quantity is a step."""
    return next((name for name in curves["class"].unique() if quantity == f"to {name}"), None)
