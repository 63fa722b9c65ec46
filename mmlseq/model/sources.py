"""Where the rows of a fit come from."""

import os
from collections.abc import Hashable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.display import counted
from mmlseq.base.errors import InputError, notify
from mmlseq.engine.tables import Source, TableSource

_WIDE = 20  # columns; fewer are too short to be likely sequences


def is_partitioned(table: Any) -> bool:
    """Whether this is a Dask collection or a folder, which is taken to hold Parquet files."""
    if type(table) in (np.ndarray, pd.DataFrame):
        return False
    return hasattr(type(table), "to_delayed") or (isinstance(table, str | os.PathLike) and Path(table).is_dir())


def require_dask() -> None:
    if not (find_spec("dask") and find_spec("distributed")):
        raise InputError("folders of Parquet files and clusters need Dask: in mmlseq's checkout, pip install '.[dask]'")


def check_rows(table: Any) -> None:
    """Other packages take a list of sequences, each of which would here be read as one row."""
    if not isinstance(table, list | tuple) or not table:
        return
    if not all(isinstance(row, list | tuple) or getattr(row, "ndim", 0) for row in table):
        return
    advice = "join them end to end, and give lengths="
    if getattr(table[0], "ndim", 1) > 1 or len(set(map(len, table))) > 1:
        raise InputError(f"expected a table, not a list of sequences; {advice}")
    if len(table[0]) > max(len(table), _WIDE):
        shape = f"{counted(len(table), 'row')} of {len(table[0]):,} columns"
        notify(f"the list is read as {shape}; if they are sequences, {advice}")


def array_width(table: Any) -> int | None:
    """The number of columns, if they are known only by their places."""
    if isinstance(table, pd.DataFrame):
        return table.shape[1] if isinstance(table.columns, pd.RangeIndex) else None
    if isinstance(table, np.ndarray | list | tuple) and len(table) and not isinstance(table[0], np.void | dict):
        return np.size(table[0])
    return None


def open_source(table: Any, sequence: Hashable | None, lengths: ArrayLike | None, threads: int | None) -> Source:
    if not is_partitioned(table):
        check_rows(table)
        return TableSource.of(table, sequence, lengths, threads)
    require_dask()
    from mmlseq.distributed.source import PartitionedSource

    return PartitionedSource(table, sequence, lengths, threads)
