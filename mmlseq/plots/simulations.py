"""The angles of a simulated molecule, coloured by regime."""

import math

import numpy as np
from matplotlib.figure import Figure

from mmlseq.plots.style import class_colours, literal, new_figure
from mmlseq.proteins.simulations import Simulation

_PER_LINE = 4
_MOST_POINTS = 3000  # of a regime
_TICKS = [-120, 0, 120]


def plot_backbone(simulation: Simulation, most: int = _PER_LINE) -> Figure | None:
    """A Ramachandran plot for each of the ``most`` residues that best tell the regimes apart, with the typical frames.

    Returns None if no residue has both phi and psi.
    """
    frames = simulation.frames
    residues = [name[4:] for name in simulation.telling_angles().index if name.startswith(("phi_", "psi_"))]
    residues = [each for each in dict.fromkeys(residues) if f"phi_{each}" in frames and f"psi_{each}" in frames][:most]
    if not residues:
        return None
    residues.sort(key=lambda residue: frames.columns.get_loc(f"phi_{residue}"))
    figure, axes = _panels(len(residues), 3.0)
    colours = class_colours(simulation.regimes.n_regimes)
    typical = simulation.typical_frames()
    for ax, residue in zip(axes, residues, strict=True):
        names = [f"phi_{residue}", f"psi_{residue}"]
        for regime, own in frames[names].groupby(simulation.path):
            points = own.to_numpy()[:: len(own) // _MOST_POINTS + 1]
            ax.scatter(*points.T, s=3, color=colours[regime], linewidths=0, alpha=0.6, rasterized=True)
        for regime, point in typical[names].dropna().iterrows():
            disc = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": colours[regime], "linewidth": 1.5}
            ax.text(*point, str(regime), ha="center", va="center", size=8, bbox=disc)
        ax.set(xlim=(-180, 180), ylim=(-180, 180), xticks=_TICKS, yticks=_TICKS, aspect=1)
        ax.set(xlabel="φ (degrees)", ylabel="ψ (degrees)", title=f"Residue {literal(residue)}")
    return figure


def plot_telling_angles(simulation: Simulation, most: int = _PER_LINE) -> Figure:
    """Each regime's distribution of the ``most`` angles that best tell the regimes apart."""
    shares = simulation.telling_angles()[:most]
    figure, axes = _panels(len(shares), 2.4)
    colours = class_colours(simulation.regimes.n_regimes)
    edges = np.arange(-180, 181, 10)
    for ax, (name, share) in zip(axes, shares.items(), strict=True):
        for regime, own in simulation.frames[name].groupby(simulation.path):
            counts = np.histogram(own.dropna(), edges)[0]
            ax.stairs(counts / max(counts.sum(), 1), edges, color=colours[regime], linewidth=1.5)
        ax.set(xlim=(-180, 180), xticks=_TICKS, yticks=[], xlabel="degrees", title=f"{literal(name)}: {share:.0%}")
        ax.spines[["left", "top", "right"]].set_visible(False)
    return figure


def _panels(n: int, height: float) -> tuple[Figure, list]:
    n_columns = min(n, _PER_LINE)
    n_lines = math.ceil(n / n_columns)
    figure = new_figure((2.85 * n_columns + 0.3, height * n_lines))
    figure.set_layout_engine("constrained", wspace=0.08)
    return figure, [figure.add_subplot(n_lines, n_columns, place + 1) for place in range(n)]
