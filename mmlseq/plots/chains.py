"""The graph of each class in a mixture of chains, drawn or written for Graphviz."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike
from mmlseq.base.symbols import END
from mmlseq.chains.mixture import ChainMixture
from mmlseq.plots.graphs import Diagram, draw_diagram, write_diagram

__all__ = ["plot_chain", "plot_chains", "write_chain_dot"]

_NAME_WIDTH = 16
_MOST_PANELS = 12
_RARE = 0.01  # as a share of the visits to the commonest symbol


def _diagram(model: ChainMixture, k: int, n_symbols: int, least: float) -> Diagram:
    """The symbols that the class visits most, and the end unless every sequence was cut off."""
    model.check_class(k)
    if not 0 <= least <= 1 or n_symbols < 1:
        raise InputError("least must be a probability, and n_symbols at least 1")
    state = model.state
    symbols = model.symbols
    edge = state.chains.population.end
    visits = state.arrivals(k)[:edge]
    nodes = [
        *[node for node in np.argsort(-visits, kind="stable")[:n_symbols] if visits[node] > _RARE * visits.max()],
        edge,
    ]
    arrows = np.insert([state.chains.probabilities_after(source)[k, nodes] for source in nodes], -1, 0, axis=0)
    # Every node keeps its busiest way in, so that none floats free.
    flows = arrows * np.r_[visits[nodes[:-1]], 0, 1][:, None] * (1 - np.eye(*arrows.shape))
    shown = (arrows >= least) | (flows == flows.max(0))
    shown[-1, arrows[-1].argmax()] = True
    arrows = arrows * shown
    if not state.chains.population.has_ends:
        nodes.pop()
        arrows = np.delete(arrows[:, :-1], -2, axis=0)
    names = [symbols[node] for node in nodes]
    return Diagram(names, arrows, np.array(names) == END)


def write_chain_dot(model: ChainMixture, k: int, path: PathLike, *, n_symbols: int = 50, least: float = 0.02) -> None:
    """Write class ``k``'s graph for Graphviz. The arguments are those of `plot_chain`."""
    write_diagram(_diagram(model, k, n_symbols, least), path)


def plot_chain(
    model: ChainMixture, k: int = 0, ax: Axes | None = None, *, n_symbols: int = 7, least: float = 0.15
) -> Axes:
    """Draw one class's chain from its start to its end.

    Parameters
    ----------
    model : ChainMixture
    k : int
        The class.
    ax : Axes, optional
        By default, those of a new figure that suits the graph.
    n_symbols : int
        How many of the class's commonest symbols to draw.
    least : float
        Arrows with a lower probability are left out, except the busiest into each symbol and the end.

    Returns
    -------
    Axes
    """
    diagram = _diagram(model, k, n_symbols, least)
    # Long paths and qualified names differ at their ends.
    names = [name if len(name) <= _NAME_WIDTH else "…" + name[1 - _NAME_WIDTH :] for name in diagram.names]
    ax = draw_diagram(diagram._replace(names=names), ax)
    cut = ", which may also stop at a fixed length" * (len(model.cutoffs) > 0)
    ax.set_title(f"Class {k}: {model.abundances[k]:.1%} of sequences{cut}", fontsize=9, loc="left")
    return ax


def plot_chains(model: ChainMixture, *, n_symbols: int = 7, least: float = 0.15) -> Figure:
    """A panel for each of the twelve most abundant classes. The arguments are those of `plot_chain`."""
    n = min(model.n_classes, _MOST_PANELS)
    n_columns = 1 if n <= 2 else 2
    n_rows = -(-n // n_columns)
    figure = Figure(layout="constrained")
    panels = [figure.add_subplot(n_rows, n_columns, k + 1) for k in range(n)]
    sizes = np.ones((n_rows * n_columns, 2))
    for k, ax in enumerate(panels):
        plot_chain(model, k, ax, n_symbols=n_symbols, least=least)
        sizes[k] = np.ptp(ax.get_xlim()), np.ptp(ax.get_ylim())
    # A graph is laid out in inches, so each panel gets at least the room that it asks for.
    widths = sizes[:, 0].reshape(n_rows, -1).max(0)
    heights = sizes[:, 1].reshape(n_rows, -1).max(1)
    grid = figure.add_gridspec(n_rows, n_columns, width_ratios=widths, height_ratios=heights)
    for k, ax in enumerate(panels):
        ax.set_subplotspec(grid[k])
        left = ax.get_xlim()[0]
        top = ax.get_ylim()[1]
        ax.set(xlim=(left, left + widths[k % n_columns]), ylim=(top - heights[k // n_columns], top))
    figure.set_size_inches(widths.sum() + 0.2, heights.sum() + 0.3 * n_rows)
    if n < model.n_classes:
        figure.suptitle(f"The {n} most abundant of {model.n_classes} classes", fontsize=9)
    return figure
