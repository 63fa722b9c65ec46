"""Where the rows of a fit come from."""

import os
from collections.abc import Hashable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.engine.tables import Source, TableSource


def is_partitioned(table: Any) -> bool:
    """Whether this is a Dask collection or a folder, which is taken to hold Parquet files."""
    if type(table) in (np.ndarray, pd.DataFrame):
        return False
    return hasattr(type(table), "to_delayed") or (isinstance(table, str | os.PathLike) and Path(table).is_dir())


def require_dask() -> None:
    if not (find_spec("dask") and find_spec("distributed")):
        raise InputError("folders of Parquet files and clusters need Dask: in mmlseq's checkout, pip install '.[dask]'")


def open_source(table: Any, sequence: Hashable | None, lengths: ArrayLike | None, threads: int | None) -> Source:
    if not is_partitioned(table):
        return TableSource.of(table, sequence, lengths, threads)
    require_dask()
    from mmlseq.distributed.source import PartitionedSource

    return PartitionedSource(table, sequence, lengths, threads)
