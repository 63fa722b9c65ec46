"""A result in the table's own partitions, which Dask joins to the table row for row, whatever its index."""

import hashlib
from collections.abc import Hashable
from typing import Any

import pandas as pd
from dask.delayed import Delayed

from mmlseq.base.errors import InputError
from mmlseq.distributed.arrangement import ROWS_CHANGED


def deal_out(whole: Delayed, meta: Any, table: Any, columns: list[Hashable]) -> Any:
    """None if two partitions hold the same. Each is known by its content, since Dask renumbers those it selects."""
    found = table.map_partitions(_describe, columns, meta={"digest": object, "rows": int}).compute()
    filled = found.assign(first=found["rows"].cumsum() - found["rows"])[found["rows"] > 0]
    firsts = dict(zip(filled["digest"], filled["first"], strict=True))
    if len(firsts) < len(filled):
        return None
    return table.map_partitions(_own_rows, whole, columns, firsts, meta=meta, enforce_metadata=False)


def _digest(frame: pd.DataFrame, columns: list[Hashable]) -> str:
    return hashlib.sha256(pd.util.hash_pandas_object(frame[columns]).to_numpy().tobytes()).hexdigest()


def _describe(frame: pd.DataFrame, columns: list[Hashable]) -> pd.DataFrame:
    return pd.DataFrame({"digest": [_digest(frame, columns)], "rows": [len(frame)]})


def _own_rows(frame: pd.DataFrame, whole: Any, columns: list[Hashable], firsts: dict[str, int]) -> Any:
    own = whole.iloc[firsts.get(_digest(frame, columns), len(whole)) :].iloc[: len(frame)]
    if not own.index.equals(frame.index):
        raise InputError(ROWS_CHANGED)
    return own
