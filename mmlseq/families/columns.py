"""Checking a column's values, and what can be read off them before any fit."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import CellError, InputError
from mmlseq.base.limits import MAX_DRAWN_COUNT
from mmlseq.families.recording import WideSteps, power_of_ten_below, recorded_step, steps_at, wide_steps

_MOST_DISTINCT = 2**15
_PIECE = 2**17
_LARGEST_VALUE = 1e100  # its square, times a precision, still fits in a double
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
    values = np.asarray(values, float)
    if not in_range(values):
        refuse_where(np.abs(values) > _LARGEST_VALUE, column, "is infinite or too large; leave it empty if missing")
    return values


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


def where_present(values: np.ndarray, constant: Any) -> np.ndarray | float:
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
    many, those with the smallest hashes; and ``repeats`` says how often each occurs.
    """

    count: int = 0
    low: float = math.inf
    high: float = -math.inf
    total: float = 0.0
    distinct: Any = None
    repeats: Any = None

    @classmethod
    def of_numbers(cls, values: np.ndarray, distinct: bool) -> "Survey":
        total = values.sum()
        if math.isnan(total):
            values = values[~np.isnan(values)]
            total = values.sum()
        low = float(values.min(initial=math.inf))
        high = float(values.max(initial=-math.inf))
        return cls(len(values), low, high, float(total), *(_tally(values) if distinct else ()))

    def __add__(self, other: "Survey") -> "Survey":
        distinct = self.distinct
        repeats = None
        if isinstance(distinct, np.ndarray):
            distinct, repeats = _thinned(np.append(distinct, other.distinct), np.append(self.repeats, other.repeats))
        elif distinct is not None:
            distinct = distinct | other.distinct
        low = min(self.low, other.low)
        high = max(self.high, other.high)
        return Survey(self.count + other.count, low, high, self.total + other.total, distinct, repeats)

    @property
    def bounds(self) -> tuple[float, float]:
        return (self.low, self.high) if self.count else (0.0, 0.0)

    @property
    def mean(self) -> float:
        return self.total / max(self.count, 1)

    @property
    def n_distinct(self) -> float:
        """How many different numbers there are. Past 30,000 or so it is estimated, to about 1%, from their hashes."""
        if len(self.distinct) < _MOST_DISTINCT:
            return len(self.distinct)
        return _MOST_DISTINCT * 2.0**64 / float(pd.util.hash_array(self.distinct).max())

    @property
    def largest(self) -> float:
        """The greatest distance from zero."""
        return max(map(abs, self.bounds))

    @cached_property
    def step(self) -> float:
        """The step in which the values seem to have been recorded, if arithmetic on them allows one so fine."""
        return max(recorded_step(self.distinct, self.repeats), power_of_ten_below(10 * self.largest / MOST_STEPS))

    @property
    def typical_step(self) -> float:
        """One step for every row, which adds as much variance as their own steps would."""
        if self.wide_steps is None:
            return self.step
        steps = steps_at(self.distinct, self.step, self.wide_steps)
        return float(f"{np.average(steps**2, weights=self.repeats) ** 0.5:.3g}")

    def recording(self, declared: Any) -> dict[str, Any]:
        """The settings of a family that say how values were recorded, unless it has a ``declared`` accuracy."""
        if declared is not None:
            return {"accuracy": float(declared)}
        return {"accuracy": self.step, "wide_steps": self.wide_steps}

    @cached_property
    def wide_steps(self) -> WideSteps | None:
        """The repeated values that were recorded more coarsely than that."""
        if not 0 < len(self.distinct) < _MOST_DISTINCT:
            return None
        return wide_steps(self.distinct, self.repeats, self.step)


def _tally(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct values and their counts. A piece at a time, since a table of them all would be large."""
    distinct = values[:0]
    repeats = np.zeros(0)
    for start in range(0, len(values), _PIECE):
        piece = values[start : start + _PIECE] + 0.0  # adding zero turns -0.0 into 0.0
        if len(distinct) == _MOST_DISTINCT:
            piece = piece[pd.util.hash_array(piece) <= pd.util.hash_array(distinct).max()]
        distinct, repeats = _thinned(np.append(distinct, piece), np.append(repeats, np.ones(len(piece))))
    return distinct, repeats


def _thinned(values: np.ndarray, repeats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values with the smallest hashes, in order, and their total repeats."""
    codes, distinct = pd.factorize(values)
    kept = np.arange(len(distinct))
    if len(distinct) > _MOST_DISTINCT:
        kept = np.argpartition(pd.util.hash_array(distinct), _MOST_DISTINCT)[:_MOST_DISTINCT]
    kept = kept[distinct[kept].argsort()]
    return distinct[kept], np.bincount(codes, repeats)[kept]
