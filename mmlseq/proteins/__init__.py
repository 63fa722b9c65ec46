"""From protein structures to a structural alphabet, and from its classes back to residues."""

from mmlseq.proteins.fitting import alphabet, fit_structures
from mmlseq.proteins.generation import predict_angles, sample_angles
from mmlseq.proteins.residues import classify_residues, surprising_windows
from mmlseq.proteins.strings import class_letters, fasta
from mmlseq.proteins.tables import cross_table, divergences, enrichment
from mmlseq.readers.structures import write_b_factors

__all__ = [
    "alphabet",
    "class_letters",
    "classify_residues",
    "cross_table",
    "divergences",
    "enrichment",
    "fasta",
    "fit_structures",
    "predict_angles",
    "sample_angles",
    "surprising_windows",
    "write_b_factors",
]
