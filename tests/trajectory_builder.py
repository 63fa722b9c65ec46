"""Small simulations with known angles, as files of many models."""

from tests.structure_builder import peptide, write_structure

NAMES = ["PHE", "LEU", "ALA", "ALA"]
SIDE_CHAIN = [("CG", -60), ("CD1", 100)]


def simulation(path, angles):
    """Write a model of four residues for each frame of ``angles``, which has the shape (frames, 4, 2)."""
    return write_structure(path, *(peptide(frame, names=NAMES, side_chain=SIDE_CHAIN) for frame in angles))
