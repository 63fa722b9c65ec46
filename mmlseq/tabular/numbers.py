"""The numeric columns of a table, as floats."""

from collections.abc import Hashable, Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import CellError, InputError, notify
from mmlseq.engine import tables

Table: TypeAlias = pd.DataFrame | ArrayLike
_LARGEST = 1e300  # sums and differences of a few such values still fit in a double


def as_frame(table: Table) -> pd.DataFrame:
    frame = tables.as_frame(table)
    if frame.empty:
        raise InputError("the table is empty")
    if frame.columns.has_duplicates:
        raise InputError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}; rename one")
    return frame


def numeric_names(frame: pd.DataFrame) -> list[Hashable]:
    names = [name for name, dtype in frame.infer_objects().dtypes.items() if pd.api.types.is_numeric_dtype(dtype)]
    if others := [repr(name) for name in frame if name not in names]:
        notify(f"columns that are not numeric are left out: {', '.join(others)}")
    return names


def _converted(column: pd.Series) -> pd.Series:
    """Dates and durations are in seconds, whichever unit pandas chose for this table."""
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return column.dt.total_seconds() if column.dtype.kind == "m" else pd.to_numeric(column, errors="coerce")


def numbers(frame: pd.DataFrame, names: Iterable[Hashable]) -> np.ndarray:
    """The named columns as a new array of shape (columns, rows), with NaN for a missing value."""
    names = list(names)
    values = np.empty((len(names), len(frame)))
    for column, name in zip(values, names, strict=True):
        if name not in frame:
            raise InputError(f"the table has no column {name!r}")
        converted, missing = _converted(frame[name]), frame[name].isna().to_numpy()
        if converted.dtype.kind == "c":
            raise InputError(f"column {name!r} holds complex numbers")
        column[:] = converted.to_numpy(float, na_value=np.nan)
        bad = np.flatnonzero(~((np.abs(column) <= _LARGEST) | missing))
        if bad.size:
            problem = (
                "is too large; leave it empty if missing" if np.isfinite(column[bad[0]]) else "is not a finite number"
            )
            raise CellError(f"{str(frame[name].iloc[bad[0]])!r} {problem}", name, frame.index[bad[0]])
    return values
