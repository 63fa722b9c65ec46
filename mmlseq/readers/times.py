"""Noticing rows that are not in the order of their own dates."""

import re
import warnings
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from mmlseq.readers.layout import Grid

_ROWS = 2000  # so that the check costs a large file nothing
_MOST_COLUMNS = 4
_DATE = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?|[A-Za-z]{3})\2\d\d")


def note_disorder(grid: Grid, ids: list[pa.Array]) -> None:
    """Add a notice if the first rows have dates that vary, and no column of them rises within each sequence."""
    dated = [at for at, column in enumerate(grid.columns) if len(column) and _is_date(column)]
    keys, falls = [column[:_ROWS].to_pandas() for column in ids] if dated else [], []
    for at in dated[:_MOST_COLUMNS]:
        cells = grid.columns[at][:_ROWS].cast(pa.large_string()).to_pandas()
        readings = [_steps(times, keys) for times in _readings(cells)]
        rows = [steps.index[steps < pd.Timedelta(0)] for steps in readings]
        if any(not len(each) and (steps > pd.Timedelta(0)).any() for each, steps in zip(rows, readings, strict=True)):
            return
        if rows and all(map(len, rows)):
            falls.append((at, min(rows, key=len)[0]))
    if falls:
        at, row = falls[0]
        remedy = "sort them" if ids else "sort them, or name the column of sequence ids"
        grid.notices.append(
            f"column {grid.names[at]!r} goes back in time at line {grid.lines[row]}; "
            f"rows are taken in the file's order, so {remedy}"
        )


def _steps(times: pd.Series, keys: list[pd.Series]) -> pd.Series:
    """From each row's predecessor in its sequence, except where clocks may have gone back at the end of summer."""
    steps = (times.groupby(keys) if keys else times).diff()
    small_hours = times.dt.hour.isin([1, 2]) & times.dt.month.isin([4, 10, 11])
    return steps[~(small_hours & steps.between(pd.Timedelta(hours=-1), pd.Timedelta(0)))]


def _is_date(column: pa.Array) -> bool:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return column[0].is_valid
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    return is_text and _DATE.match(column[0].as_py() or "") is not None


def _readings(cells: pd.Series) -> Iterator[pd.Series]:
    """The cells as times, with the month first and with the day first, where all can be so read."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the first cell allows only one of the two
        forms = {guess_datetime_format(cells[0], dayfirst=first) for first in (False, True)}
    for form in ["ISO8601"] if re.match(r"\d{4}", cells[0]) else sorted(filter(None, forms)):
        times = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
        if times.count() == (cells.fillna("").str.len() > 4).sum():  # the shorter are marks such as NA
            yield times.dropna()
