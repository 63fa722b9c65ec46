"""The figures for a structural alphabet."""

from mmlseq.plots.class_labels import plot_cross_table, plot_enrichment
from mmlseq.plots.class_relations import plot_class_tree, plot_transition_graph
from mmlseq.plots.class_strip import plot_class_strip
from mmlseq.plots.ramachandran import plot_ramachandran

__all__ = [
    "plot_class_strip",
    "plot_class_tree",
    "plot_cross_table",
    "plot_enrichment",
    "plot_ramachandran",
    "plot_transition_graph",
]
