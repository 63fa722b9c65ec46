"""From protein structures to a structural alphabet, and from its classes back to residues."""

from mmlseq.proteins.backbones import is_alphabet
from mmlseq.proteins.bundled import alphabet
from mmlseq.proteins.fitting import fit_structures
from mmlseq.proteins.generation import predict_angles, sample_angles
from mmlseq.proteins.letters import describe_classes, matrix_text, substitution_matrix
from mmlseq.proteins.residues import classify_residues, surprising_windows
from mmlseq.proteins.simulations import Simulation, angle_attributes
from mmlseq.proteins.strings import class_letters, fasta
from mmlseq.proteins.tables import cross_table, divergences, enrichment
from mmlseq.readers.structures import write_b_factors

__all__ = [
    "Simulation",
    "alphabet",
    "angle_attributes",
    "class_letters",
    "classify_residues",
    "cross_table",
    "describe_classes",
    "divergences",
    "enrichment",
    "fasta",
    "fit_structures",
    "is_alphabet",
    "matrix_text",
    "predict_angles",
    "sample_angles",
    "substitution_matrix",
    "surprising_windows",
    "write_b_factors",
]
