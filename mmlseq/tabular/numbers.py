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
    for row, name in zip(values, names, strict=True):
        row[:] = _floats(tables.column_of(frame, name), name)
    return values


def _floats(column: pd.Series, name: Hashable) -> np.ndarray:
    converted = _converted(column)
    if converted.dtype.kind == "c":
        raise InputError(f"column {name!r} holds complex numbers")
    values = converted.to_numpy(float, na_value=np.nan)
    is_good = (np.abs(values) <= _LARGEST) | column.isna().to_numpy()
    if not is_good.all():
        bad = int(is_good.argmin())
        problem = "is too large; leave it empty if missing" if np.isfinite(values[bad]) else "is not a finite number"
        raise CellError(f"{str(column.iloc[bad])!r} {problem}", name, column.index[bad])
    return values
