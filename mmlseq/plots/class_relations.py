"""How many classes are related: by what follows what, and by how alike their angles are."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from scipy.cluster.hierarchy import dendrogram, linkage
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist, squareform

from mmlseq.base.errors import InputError
from mmlseq.families.angles import wrapped
from mmlseq.model.model import Model
from mmlseq.plots.palette import add_key, palette_of
from mmlseq.plots.style import axes_or_new, ink_on, literal
from mmlseq.proteins.tables import divergences
from mmlseq.proteins.torus import Torus

_INK = "#3d4859"
_LAYOUT_ROUNDS = 200


def plot_transition_graph(model: Model, ax: Axes | None = None, *, least: float = 0.15) -> Axes:
    """Draw the classes as discs, close to those that they lead to or follow. The more abundant, the larger the disc.

    Parameters
    ----------
    model : Model
    ax : Axes, optional
    least : float
        Arrows of lower probability are left out, apart from each class's likeliest ways in and out. A ring around a
        disc is the chance of staying.
    """
    if not 0 <= least <= 1:
        raise InputError(f"least must be a probability, not {least!r}")
    n = model.n_classes
    stay = model.transitions.diagonal()
    moves = model.transitions - np.diag(stay)
    flows = moves * model.abundances[:, None]
    shown = moves >= least
    shown[np.arange(n), moves.argmax(1)] = shown[flows.argmax(0), np.arange(n)] = True
    arrows = moves * shown
    side = float(np.clip(1.05 * n**0.5, 4, 14))
    ax = axes_or_new(ax, (side, side))
    places = _places(arrows)
    points = min(ax.bbox.size) * 72 / ax.figure.dpi / (np.ptp(places, axis=0).max() + 1)  # to a unit of distance
    diameters = min(0.62 * points, 36) * (0.7 + 0.5 * np.sqrt(model.abundances / model.abundances.max()))
    for source, target in np.argwhere(arrows):
        p = arrows[source, target]
        clear = diameters[[source, target]] / 2 + 1.5
        arrow = FancyArrowPatch(places[source], places[target], shrinkA=clear[0], shrinkB=clear[1], color=_INK)
        arrow.set(arrowstyle="-|>", connectionstyle="arc3,rad=0.12", mutation_scale=7 + 3 * p)
        ax.add_patch(arrow).set(linewidth=0.3 + 2.5 * p, alpha=min(0.25 + 1.2 * p, 0.9), gid=f"{source}-{target}")
    palette = palette_of(model)
    colours = palette.colours
    (xs, ys) = places.T
    ax.scatter(xs, ys, s=diameters**2, c=colours, edgecolors=_INK, linewidths=3.5 * stay * (stay >= least), zorder=2)
    for name, x, y, colour, diameter in zip(palette.names, xs, ys, colours, diameters, strict=True):
        ax.text(x, y, literal(name, 12), ha="center", va="center_baseline", size=diameter * 0.42, color=ink_on(colour))
    low = places.min(0) - 0.5
    high = places.max(0) + 0.5
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.set_title("Wider arrows are likelier; a ring is the chance of staying", size=8, color="0.35")
    ax.set_axis_off()
    add_key(ax, palette)
    return ax


def _places(arrows: np.ndarray) -> np.ndarray:
    """Stress majorisation from classical scaling: distances on the page follow those along the arrows."""
    n = len(arrows)
    strengths = np.maximum(arrows, arrows.T)
    wanted = shortest_path(np.where(strengths > 0, 1.9 - 0.9 * np.sqrt(strengths), 0))
    if n < 3:
        return np.c_[np.arange(n), np.zeros(n)]
    wanted = np.where(np.isfinite(wanted), wanted, wanted[np.isfinite(wanted)].max() + 2)
    centred = (np.eye(n) - 1 / n) @ (-(wanted**2) / 2) @ (np.eye(n) - 1 / n)
    sizes, axes = np.linalg.eigh(centred)
    places = axes[:, -2:] * np.sqrt(np.abs(sizes[-2:])) + np.random.default_rng(0).normal(0, 0.05, (n, 2))
    weights = (1 - np.eye(n)) / np.maximum(wanted, 1) ** 2
    solver = np.linalg.pinv(np.diag(weights.sum(1)) - weights)
    for _ in range(_LAYOUT_ROUNDS):
        pulls = weights * wanted / np.maximum(cdist(places, places), 1e-9)
        places = solver @ (pulls.sum(1)[:, None] * places - pulls @ places)
    for _ in range(_LAYOUT_ROUNDS):  # discs that are closer than a unit push each other apart
        gaps = np.maximum(cdist(places, places), 1e-9) + np.eye(n)
        pushes = 0.3 * np.maximum(1 - gaps, 0) / gaps
        places += pushes.sum(1)[:, None] * places - pushes @ places
    return places


def class_tree(model: Model, angles: Sequence[Hashable] | None = None) -> np.ndarray:
    """SciPy's average linkage on the divergences, taken both ways and averaged."""
    one_way = divergences(model, angles).to_numpy()
    return linkage(squareform((one_way + one_way.T) / 2, checks=False), "average", optimal_ordering=True)


def plot_class_tree(model: Model, ax: Axes | None = None, *, angles: Sequence[Hashable] | None = None) -> Axes:
    """Draw a tree that joins the classes whose angles are most alike. Each leaf gives its mean angles and abundance.

    Parameters
    ----------
    model : Model
        With two classes or more.
    ax : Axes, optional
    angles : pair of column names, optional
        By default phi and psi, or else the model's first two angles.
    """
    if model.n_classes < 2:
        raise InputError("a tree needs at least two classes")
    tree = dendrogram(class_tree(model, angles), no_plot=True)
    torus = Torus.of(model, angles)
    palette = palette_of(model)
    ax = axes_or_new(ax, (6.4, min(1.2 + 0.135 * model.n_classes, 40)))
    leaves = tree["leaves"]
    for across, along in zip(tree["dcoord"], tree["icoord"], strict=True):
        ax.plot(across, (np.array(along) - 5) / 10, color=_INK, linewidth=0.8)
    ax.scatter(np.zeros(len(leaves)), range(len(leaves)), 30, palette.colours[leaves], zorder=3, clip_on=False)
    means = np.degrees(wrapped(torus.mean))
    names = [
        f"{literal(palette.names[k], 12):>4} {means[k, 0]:z5.0f}° {means[k, 1]:z4.0f}° {model.abundances[k]:6.1%}"
        for k in leaves
    ]
    ax.set_xscale("symlog", linthresh=1, linscale=0.5)
    ax.set(xlabel="Divergence (nits)", xlim=(1.3 * max(np.max(tree["dcoord"]), 1), 0), ylim=(len(leaves) - 0.3, -0.7))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.yaxis.tick_right()
    ax.set_yticks(range(len(leaves)), names, size=7, family="monospace")
    ax.tick_params(axis="y", length=0, pad=6)
    heading = f"Class, mean {' and '.join(map(literal, torus.columns))}, abundance"
    ax.set_title(heading, loc="right", x=1.25, size=8, color="0.35")
    ax.spines[["left", "top", "right"]].set_visible(False)
    add_key(ax, palette)
    return ax
