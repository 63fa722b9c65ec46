"""Protein structure files: dihedral angles out of them, and a value per residue back into them."""

from mmlseq.readers.structures.b_factors import write_b_factors
from mmlseq.readers.structures.dihedrals import iter_dihedrals, read_dihedrals
from mmlseq.readers.structures.sources import is_structure

__all__ = ["is_structure", "iter_dihedrals", "read_dihedrals", "write_b_factors"]
