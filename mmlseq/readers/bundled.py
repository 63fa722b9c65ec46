"""The real data that come with the package. ``data/README.md`` gives their sources."""

from pathlib import Path

import pandas as pd

DATA_FOLDER = Path(__file__).parent.parent / "data"


def example_economy() -> pd.DataFrame:
    """The economy of the United States, in each quarter from 1959 to 2009.

    Returns
    -------
    DataFrame
        Indexed by date, with the changes since the quarter before. ``output`` and consumers' ``spending`` grew by so
        many per cent in real terms, and the ``jobless`` rate by so many percentage points.
    """
    return pd.read_csv(DATA_FOLDER / "economy.csv", index_col="date", parse_dates=True)


def example_proteins() -> pd.DataFrame:
    """The backbone angles of 30 unrelated protein chains from the Protein Data Bank.

    Returns
    -------
    DataFrame
        A row per residue: chain, segment, resnum, aa, phi, psi. Angles are in degrees, to 0.1.
        Each unbroken run of residues has its own segment number.
    """
    return pd.read_csv(DATA_FOLDER / "proteins.csv.gz", dtype={"chain": str})


def example_simulation() -> Path:
    """The folder of a short simulation of alanine dipeptide: ``alanine.xtc``, and its topology ``alanine.pdb``."""
    return DATA_FOLDER / "simulation"


def example_structures() -> Path:
    """The folder of a few small entries of the Protein Data Bank, to give to `read_dihedrals`."""
    return DATA_FOLDER / "structures"
