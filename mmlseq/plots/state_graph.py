"""A model's states and the arrows between them, drawn or written for Graphviz."""

from collections.abc import Collection, Hashable

import numpy as np
from matplotlib.axes import Axes

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike
from mmlseq.base.symbols import END
from mmlseq.families import Categorical
from mmlseq.model.known import position
from mmlseq.model.model import Model
from mmlseq.plots.graphs import Diagram, draw_diagram, likeliest_paths, write_diagram

_MOST_DRAWN = 16


def _diagram(model: Model, states: Collection[Hashable] | None, least: float, most: int) -> Diagram:
    if not 0 <= least <= 1:
        raise InputError(f"least must be a probability, not {least!r}")
    final = np.zeros(model.n_classes, bool)
    for name, family in model.attributes.items():
        if isinstance(family, Categorical) and END in family.levels:
            final |= model.parameters[name]["probabilities"][:, family.levels.index(END)] == 1
    arrows = np.vstack([model.transitions * ~final[:, None], model.initial])
    if states is None:
        shown = np.sort(np.argsort(np.where(final, 0, likeliest_paths(arrows)[0][:-1]), kind="stable")[:most])
    else:
        shown = np.unique([position(state, list(model.classes), "state") for state in states]).astype(int)
    arrows = arrows[[*shown, -1]][:, shown]
    return Diagram([str(model.classes[k]) for k in shown], arrows * (arrows >= least), final[shown])


def write_dot(model: Model, path: PathLike, *, states: Collection[Hashable] | None = None, least: float = 0.01) -> None:
    """Write the graph for Graphviz, by default with every state. The arguments are those of `plot_state_graph`."""
    write_diagram(_diagram(model, states, least, model.n_classes), path)


def plot_state_graph(
    model: Model, ax: Axes | None = None, *, states: Collection[Hashable] | None = None, least: float = 0.05
) -> Axes:
    """Draw the states from left to right, with the probability of each start and transition.

    Parameters
    ----------
    model : Model
    ax : Axes, optional
        By default, those of a new figure that suits the graph.
    states : list of names, optional
        The part of the graph to draw. By default the 16 states with the likeliest paths from the start.
    least : float
        Arrows with a lower probability are left out.

    Returns
    -------
    Axes
    """
    diagram = _diagram(model, states, least, _MOST_DRAWN)
    ax = draw_diagram(diagram, ax)
    part = f"{len(diagram.names)} of {model.n_classes} states; " * (len(diagram.names) < model.n_classes)
    ax.set_title(f"{part}arrows of probability {least:g} or more", fontsize=8, color="0.35", loc="left")
    return ax
