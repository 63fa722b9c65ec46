"""The figures for a structural alphabet, and for a simulation."""

from mmlseq.plots.class_labels import plot_cross_table, plot_enrichment
from mmlseq.plots.class_relations import plot_class_tree, plot_transition_graph
from mmlseq.plots.class_strip import plot_class_strip
from mmlseq.plots.ramachandran import plot_ramachandran
from mmlseq.plots.simulations import plot_backbone, plot_telling_angles

__all__ = [
    "plot_backbone",
    "plot_class_strip",
    "plot_class_tree",
    "plot_cross_table",
    "plot_enrichment",
    "plot_ramachandran",
    "plot_telling_angles",
    "plot_transition_graph",
]
