"""The figures for a structural alphabet."""

from mmlseq.plots.ramachandran import plot_ramachandran

__all__ = ["plot_ramachandran"]
