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

_MOST_IN_FULL = 6  # more states than these are drawn in outline
_MOST_WHOLE = 48
_MOST_DRAWN = 16  # of a graph that is too large to draw whole
_LEAST = 0.05
_LEAST_IN_OUTLINE = 0.3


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


def _outline(diagram: Diagram) -> Diagram:
    """The likeliest way into each state, and the other likely arrows. A note takes the place of arrows to the end."""
    names, arrows, final, _ = diagram
    going_on = np.flatnonzero(~final)
    endings = arrows[going_on][:, final].sum(1)
    arrows = arrows[[*going_on, -1]][:, going_on]
    shown = arrows >= _LEAST_IN_OUTLINE
    shown[likeliest_paths(arrows)[1][:-1], np.arange(len(going_on))] = True
    notes = [f"ends {ending:.2g}" if ending >= _LEAST else "" for ending in endings]
    return Diagram([names[k] for k in going_on], arrows * shown, final[going_on], notes)


def write_dot(model: Model, path: PathLike, *, states: Collection[Hashable] | None = None, least: float = 0.01) -> None:
    """Write the graph for Graphviz, by default with every state. The arguments are those of `plot_state_graph`."""
    write_diagram(_diagram(model, states, least, model.n_classes), path)


def plot_state_graph(
    model: Model, ax: Axes | None = None, *, states: Collection[Hashable] | None = None, least: float | None = None
) -> Axes:
    """Draw the states from left to right, with the probability of each start and transition.

    Parameters
    ----------
    model : Model
    ax : Axes, optional
        By default, those of a new figure that suits the graph.
    states : list of names, optional
        The part of the graph to draw. By default all of up to 48 states, or else the 16 with the likeliest paths.
    least : float, optional
        Arrows with a lower probability are left out: by default 0.05. But without it, more than six states are drawn
        in outline: the likeliest way into each, other arrows of 0.3 or more, and a note of each one's chance of ending.

    Returns
    -------
    Axes
    """
    most = _MOST_WHOLE if model.n_classes <= _MOST_WHOLE else _MOST_DRAWN
    diagram = _diagram(model, states, 0, most)
    part = f"{len(diagram.names)} of {model.n_classes} states; " * (len(diagram.names) < model.n_classes)
    if least is None and np.count_nonzero(~diagram.final) > _MOST_IN_FULL:
        diagram = _outline(diagram)
        arrows = f"the likeliest way into each state, and other arrows of probability {_LEAST_IN_OUTLINE:g} or more"
    else:
        least = _LEAST if least is None else least
        diagram = _diagram(model, states, least, most)
        arrows = f"arrows of probability {least:g} or more"
    ax = draw_diagram(diagram, ax)
    ax.set_title(part + arrows, fontsize=8, color="0.35", loc="left", wrap=True)
    return ax
