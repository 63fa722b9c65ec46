"""Where each row lies: its segment, its chain and its residue, from whichever of those columns a table has."""

from collections.abc import Hashable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.sequences import Sequences
from mmlseq.model.applying.reading import source_of
from mmlseq.model.model import Model
from mmlseq.proteins.checks import check_residues
from mmlseq.readers.structures.parsing import structure_name


def runs_of(model: Model, table: pd.DataFrame, sequence: Hashable | None, lengths: ArrayLike | None) -> Sequences:
    check_residues(model, table, sequence, lengths)
    return source_of(model.state, table, sequence, lengths).sequences


def chain_names(table: pd.DataFrame, runs: Sequences) -> np.ndarray:
    """For each row, a name such as ``4cup_A``. Without a column of chains, each sequence counts as one."""
    if "chain" not in table:
        names = _text(runs.names.to_series()).to_numpy()
        parts = [pd.Series(runs.ungroup(np.repeat(names, runs.lengths)), table.index)]
    else:
        parts = [_text(table["chain"])]
    if "model" in table and table["model"].nunique() > 1:
        parts.insert(0, "model" + _text(table["model"]))
    if "file" in table:
        files = _text(table["file"])
        parts.insert(0, files.map(_short_names(list(files.unique()))))
    return np.array(list(map("_".join, zip(*[part.tolist() for part in parts], strict=True))), object)


def residue_names(table: pd.DataFrame, runs: Sequences, rows: np.ndarray) -> list[str]:
    """Such as ``52A``, for the rows at these positions. Without numbers, a residue is its place in its sequence."""
    if "resnum" not in table:
        places = runs.ungroup(np.arange(runs.n_rows) - np.repeat(runs.offsets[:-1], runs.lengths))
        return list(map(str, places[rows] + 1))
    chosen = table.iloc[rows]
    numbers = _text(chosen["resnum"].convert_dtypes())  # a missing number turns the rest to floats
    return (numbers + (_text(chosen["icode"]) if "icode" in table else "")).tolist()


def _text(column: pd.Series) -> pd.Series:
    return column.astype("string").fillna("")


def _short_names(files: list[str]) -> pd.Series:
    """Each file's stem or, where that is shared, its name or else its whole path."""
    paths = pd.Series(files, files)
    names = paths.map(lambda file: Path(file).name)
    stems = paths.map(lambda file: match["stem"] if (match := structure_name(Path(file))) else Path(file).stem)
    return stems.mask(stems.duplicated(keep=False), names.mask(names.duplicated(keep=False), paths))
