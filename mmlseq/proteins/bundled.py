"""The models of proteins that come with the package. ``experiments/alphabet.py`` makes them."""

from functools import cache

import pandas as pd

from mmlseq.loading import load
from mmlseq.model.model import Model
from mmlseq.readers.bundled import DATA_FOLDER

ALPHABET_FILE = DATA_FOLDER / "alphabet.json"
CLASSES_FILE = DATA_FOLDER / "alphabet_classes.csv"
MATRIX_FILE = DATA_FOLDER / "alphabet_matrix.out"
RAMACHANDRAN_FILE = DATA_FOLDER / "ramachandran.json"


@cache
def alphabet() -> Model:
    """The model of phi and psi that comes with the package, fitted on chains from the Protein Data Bank."""
    return load(ALPHABET_FILE)


@cache
def alphabet_classes() -> pd.DataFrame:
    """A row for each of its classes: the letter, the usual structure, and the votes for nearby residues' structures."""
    return pd.read_csv(CLASSES_FILE, index_col="class")


@cache
def alphabet_matrix() -> pd.DataFrame:
    return pd.read_csv(MATRIX_FILE, sep=r"\s+", comment="#")
