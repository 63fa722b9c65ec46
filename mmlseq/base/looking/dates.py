"""Dates and times of day, whether a table holds them as such or as text."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME_OF_DAY = r"([01]?\d|2[0-4]):[0-5]\d|\d\d?:\d\d:\d\d"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?, \d\d\d\d"
)
_DATE_OR_TIME = re.compile(rf"({_DATE}|{_TIME_OF_DAY})([ T.].*)?")
_CELLS_TO_TELL = 25
_HOUR = 3600
_DAY = 86400


def holds_dates(column: pd.Series) -> bool:
    """Whether it holds dates, durations or times of day."""
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if column.dtype.kind in "fiubc":
        return False
    cells = column.iloc[:2000].dropna().iloc[:_CELLS_TO_TELL].tolist()
    return 2 * sum(bool(_DATE_OR_TIME.fullmatch(str(cell))) for cell in cells) > len(cells)


def seconds_between(column: pd.Series) -> list[np.ndarray]:
    """From each row to the next, by each way of reading the dates. Clocks that are put back make no step backwards."""
    if column.dtype.kind == "m":
        return [column.diff().dt.total_seconds().to_numpy(float, na_value=np.nan)[1:]]
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        return [_steps(pd.to_datetime(column))]
    texts = column.astype(str).where(column.notna())
    first = next((text for text in texts.dropna() if _DATE_OR_TIME.fullmatch(text)), "")
    if not re.match(_DATE, first):
        steps = _steps(pd.to_datetime("2000-01-01 " + texts, format="mixed", errors="coerce", utc=True))
        return [np.where(steps < -_DAY / 2, steps + _DAY, steps)]  # past midnight
    readings = [pd.to_datetime(texts, format=form, errors="coerce", utc=True) for form in _formats(first)]
    return [_steps(times) for times in readings if times.count() == max(each.count() for each in readings)]


def _formats(date: str) -> list[str]:
    if re.match(r"\d{4}", date):
        return ["ISO8601"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that this date allows only one of the two
        return sorted({form for day_first in (False, True) if (form := guess_datetime_format(date, day_first))})


def _steps(times: pd.Series) -> np.ndarray:
    steps = times.diff().dt.total_seconds().to_numpy(float, True, np.nan)
    back = np.flatnonzero((steps < 0) & (steps >= -_HOUR))
    when = times.iloc[back].dt
    end_of_summer = when.hour.isin([1, 2]) & when.month.isin([4, 10, 11])
    steps[back[end_of_summer.to_numpy(bool)]] = 0
    return steps[1:]


def rising_dates(column: pd.Series) -> pd.Series | None:
    """The column as dates, if it holds a date in every row and some way of reading them never goes back."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        readings = [pd.to_datetime(column)]
    elif holds_dates(column) and re.match(_DATE, first := str(column.iloc[0])):
        texts = column.astype(str)
        readings = [pd.to_datetime(texts, format=form, errors="coerce", utc=True) for form in _formats(first)]
    else:
        return None
    return next((times for times in readings if not times.hasnans and (_steps(times) >= 0).all()), None)
