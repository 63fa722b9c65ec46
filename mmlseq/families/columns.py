"""Checking a column's values, and what can be read off them before any fit."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import CellError, InputError
from mmlseq.base.limits import MAX_DRAWN_COUNT

_MOST_DISTINCT = 4096
_PIECE = 2**16
_WORTH_COPYING = 2_000_000
_LARGEST_VALUE = 1e100  # its square, times a precision, still fits in a double
FINEST_STEP = 1e-100
MOST_STEPS = 1e130  # from zero to a value; sums of their squares still fit in a double


def refuse_where(bad: np.ndarray, column: pd.Series, problem: str) -> None:
    """Raise for the first bad row. ``problem`` is what to say after its value."""
    if bad.any():
        row = int(bad.argmax())
        value = column.iloc[row]
        shown = repr(value) if isinstance(value, str) else value
        raise CellError(f"{shown} {problem}", column.name, column.index[row])


def numbers(column: pd.Series) -> np.ndarray:
    """The column as doubles, with NaN for a missing value."""
    values = column.values
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "fiub":
        values = _converted(column).to_numpy(float, na_value=np.nan)
    values = doubles(values)
    if not in_range(values):
        refuse_where(np.abs(values) > _LARGEST_VALUE, column, "is infinite or too large; leave it empty if missing")
    return values


def doubles(values: np.ndarray) -> np.ndarray:
    """Later scans are quicker without a stride, but a long column's copy would hold too much memory."""
    return np.asarray(values, float, "C" if len(values) < _WORTH_COPYING else None)


def in_range(values: np.ndarray) -> bool:
    return not (len(values) and max(np.fmax.reduce(values), -np.fmin.reduce(values)) > _LARGEST_VALUE)


def _converted(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "fiub":
        return column
    converted = pd.to_numeric(column.astype(object), errors="coerce")
    refuse_where((converted.isna() & column.notna()).to_numpy(), column, "is not a number")
    if converted.dtype.kind == "c":
        refuse_where(np.imag(converted) != 0, column, "is complex; give its parts as two columns")
        return pd.Series(np.real(converted))
    return converted


def where_present(values: np.ndarray, constant: float) -> np.ndarray | float:
    """The constant for each value, and 0 for each that is missing."""
    missing = np.isnan(values)
    return np.where(missing, 0, constant) if np.count_nonzero(missing) else constant


def counts(column: pd.Series) -> np.ndarray:
    values = numbers(column)
    refuse_where((values < 0) | (values > np.floor(values)), column, "is not a count (0, 1, 2, ...)")
    return values


def draw_counts(rates: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if not np.all(rates <= MAX_DRAWN_COUNT):
        raise InputError(f"counts of about {rates.max():.2g} cannot be drawn; the limit is {MAX_DRAWN_COUNT:.0e}")
    return random.poisson(rates)


@dataclass(frozen=True, eq=False)
class Survey:
    """A summary of a column that does not depend on how its rows are ordered or divided.

    ``distinct`` holds every level of a categorical column. For numbers it holds the distinct values or, if there are
    many, those with the smallest hashes.
    """

    count: int = 0
    low: float = math.inf
    high: float = -math.inf
    total: float = 0.0
    distinct: Any = None

    @classmethod
    def of_numbers(cls, values: np.ndarray, distinct: bool) -> "Survey":
        total = values.sum()
        if math.isnan(total):
            values = values[~np.isnan(values)]
            total = values.sum()
        low, high = float(values.min(initial=math.inf)), float(values.max(initial=-math.inf))
        return cls(len(values), low, high, float(total), _thin(values) if distinct else None)

    def __add__(self, other: "Survey") -> "Survey":
        distinct = self.distinct
        if isinstance(distinct, np.ndarray):
            distinct = _thin(np.concatenate([distinct, other.distinct]))
        elif distinct is not None:
            distinct = distinct | other.distinct
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Survey(self.count + other.count, low, high, self.total + other.total, distinct)

    @property
    def bounds(self) -> tuple[float, float]:
        return (self.low, self.high) if self.count else (0.0, 0.0)

    @property
    def mean(self) -> float:
        return self.total / max(self.count, 1)

    @property
    def n_distinct(self) -> float:
        """How many different numbers there are. Past a few thousand it is estimated, to about 2%, from their hashes."""
        if len(self.distinct) < _MOST_DISTINCT:
            return len(self.distinct)
        return _MOST_DISTINCT * 2.0**64 / float(pd.util.hash_array(self.distinct).max())

    @property
    def largest(self) -> float:
        """The greatest distance from zero."""
        return max(map(abs, self.bounds))

    @property
    def step(self) -> float:
        """The step in which the values seem to have been recorded, if arithmetic on them allows one so fine."""
        return max(self._recorded_step(), _power_of_ten_below(10 * self.largest / MOST_STEPS))

    def _recorded_step(self) -> float:
        values = self.distinct
        decimal = _decimal_step(values)
        if len(values) < 3:
            return decimal or _power_of_ten_below(np.abs(values).max()) * 1e-6
        gaps = np.diff(values)
        has_ties = len(values) < min(self.count, _MOST_DISTINCT)
        if has_ties and (grid := _grid_step(gaps, decimal)):
            return grid
        # A grid that was converted to another unit and rounded again is uneven, but its many ties give it away.
        if 8 <= len(values) < min(self.count / 3, _MOST_DISTINCT) and gaps.min() > 1.5 * decimal > 0:
            return float(f"{gaps[gaps < 1.6 * gaps.min()].mean():.3g}")
        # Logs, ratios and means show digits that were never measured. Taking those at face value would make a class of
        # every repeated value, so the gaps between values set the scale.
        close = float(np.quantile(gaps, 0.05, method="lower"))
        return decimal if decimal * (30 if has_ties else 1e4) >= close else _power_of_ten_below(close)


def _thin(values: np.ndarray) -> np.ndarray:
    """The distinct values with the smallest hashes. A piece at a time, since a table of them all would be large."""
    distinct, bound = values[:0], np.iinfo(np.uint64).max
    for start in range(0, len(values), _PIECE):
        piece = values[start : start + _PIECE] + 0.0  # adding zero turns -0.0 into 0.0
        if len(distinct) == _MOST_DISTINCT:
            piece = piece[pd.util.hash_array(piece) < bound]
        distinct = pd.unique(np.concatenate([distinct, piece]))
        if len(distinct) > _MOST_DISTINCT:
            hashes = pd.util.hash_array(distinct)
            kept = np.argpartition(hashes, _MOST_DISTINCT)[:_MOST_DISTINCT]
            distinct, bound = distinct[kept], hashes[kept].max()
    return np.sort(distinct)


def _power_of_ten_below(value: float) -> float:
    return float(f"1e{math.floor(math.log10(max(value, FINEST_STEP)) + 1e-6)}")


def _decimal_step(values: np.ndarray) -> float:
    """The largest power of ten, up to 1, of which every value is a multiple; or 0."""
    with np.errstate(over="ignore"):
        tolerance = 2e-7 if np.array_equal(values, values.astype(np.float32)) else 1e-15
    for decimals in range(40):
        scaled = values * 10.0**decimals
        if np.all(np.abs(scaled - np.round(scaled)) <= tolerance * np.abs(scaled)):
            return float(f"1e-{decimals}")
    return 0.0


def _grid_step(gaps: np.ndarray, decimal: float) -> float:
    """A step coarser than the last decimal, such as 5 or 1/60, of which every gap is a multiple; or 0."""
    step = float(gaps[gaps < 1.5 * gaps.min()].mean())
    if step < max(1.5 * decimal, FINEST_STEP):
        return 0.0
    multiples = gaps / step
    if np.abs(multiples - np.round(multiples)).max() > 0.01:
        return 0.0
    return float(f"{step:.6g}")
