"""A result in the table's own partitions, which Dask joins to the table row for row, whatever its index."""

import hashlib
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from mmlseq.base.errors import InputError
from mmlseq.distributed.arrangement import ROWS_CHANGED
from mmlseq.distributed.partitions import task


def deal_out(parts: list[Delayed], frames: list[Delayed], meta: Any, table: Any, columns: list[Hashable]) -> Any:
    """None if two partitions hold the same. Each is known by its content, since Dask renumbers those it selects."""
    found = table.map_partitions(_describe, columns, meta={"digest": object, "rows": int}).compute()
    filled = found.assign(first=found["rows"].cumsum() - found["rows"])[found["rows"] > 0]
    firsts = dict(zip(filled["digest"], filled["first"], strict=True))
    if len(firsts) < len(filled):
        return None
    whole, hashes = task(pd.concat, parts), task(np.concatenate, [task(_hashes, f, columns=columns) for f in frames])
    return table.map_partitions(_own_rows, whole, hashes, columns, firsts, meta=meta, enforce_metadata=False)


def _hashes(frame: pd.DataFrame, columns: list[Hashable]) -> np.ndarray:
    return pd.util.hash_pandas_object(frame[columns]).to_numpy()


def _digest(hashes: np.ndarray) -> str:
    return hashlib.sha256(hashes.tobytes()).hexdigest()


def _describe(frame: pd.DataFrame, columns: list[Hashable]) -> pd.DataFrame:
    return pd.DataFrame({"digest": [_digest(_hashes(frame, columns))], "rows": [len(frame)]})


def _own_rows(
    frame: pd.DataFrame, whole: Any, hashes: np.ndarray, columns: list[Hashable], firsts: dict[str, int]
) -> Any:
    if not len(own := _hashes(frame, columns)):
        return whole.iloc[:0]
    if (first := firsts.get(_digest(own))) is not None:
        places = [first]
    else:  # Dask divides Parquet files differently according to how many columns are read
        starts = np.flatnonzero(hashes == own[0]).tolist()
        places = [at for at in starts if np.array_equal(hashes[at : at + len(own)], own)]
    results = [whole.iloc[at : at + len(own)] for at in places]
    if not results or not results[0].index.equals(frame.index):
        raise InputError(ROWS_CHANGED)
    if not all(map(results[0].equals, results[1:])):
        raise InputError("two partitions hold the same rows: number the rows before joining this result to the table")
    return results[0]
