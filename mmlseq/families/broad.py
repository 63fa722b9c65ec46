"""The distribution of an outlier, which has no parameters and is the same in every class.

It is even over the values that a column could have: its range, the circle, or its alphabet. Positive values are even
on the log scale. A twentieth of it lies beyond a range, so that later data may be outliers too.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmlseq.families.inputs import own_values
from mmlseq.families.marginals import WithExceptions
from mmlseq.families.recording import steps_at
from mmlseq.families.scale import Scale

_BEYOND = 0.05
_FARTHEST = 100  # half-ranges from the middle, for a value that is drawn


class _Even(NamedTuple):
    """Even from ``low`` to ``high``, and beyond them falling as the inverse square of the distance."""

    low: float
    high: float

    def places(self, values: np.ndarray) -> np.ndarray:
        return (2 * values - self.low - self.high) / (self.high - self.low)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        distance = np.abs(self.places(values))
        beyond = math.log(_BEYOND) - 2 * np.log(np.maximum(distance, 1))
        return np.where(distance <= 1, math.log1p(-_BEYOND), beyond) - math.log(self.high - self.low)

    def cdf(self, values: np.ndarray) -> np.ndarray:
        places = self.places(values)
        distance = np.abs(places)
        within = np.where(distance <= 1, (1 - _BEYOND) * distance, 1 - _BEYOND / np.maximum(distance, 1))
        return 0.5 + np.sign(places) * within / 2

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        places = random.uniform(-1, 1, count)
        places = np.where(random.random(count) < _BEYOND, np.clip(1 / places, -_FARTHEST, _FARTHEST), places)
        return (self.low + self.high + places * (self.high - self.low)) / 2


class _Broad:
    """For one numeric column, in the user's unit. A count is a value within a half of it, and is folded at zero."""

    def __init__(self, family: Any, column: int) -> None:
        self.scale = Scale.of(family)
        self.on_logs = hasattr(family, "zeros")
        self.zero = 0.5 if getattr(family, "zeros", False) else 0.0
        if self.scale.circular:
            self.even = _Even(-self.scale.turn / 2, self.scale.turn / 2)
        elif self.scale.discrete:
            self.even = _Even(-family.high - 1.0, family.high + 1.0)
        else:
            ends = np.array([np.ravel(family.low)[column], np.ravel(family.high)[column]])
            step = self.scale.steps(np.size(family.low))[column]
            halves = steps_at(ends, step, getattr(family, "wide_steps", None)) * np.array([-0.5, 0.5])
            self.even = _Even(*(np.log(np.maximum(ends + halves, ends / 4)) if self.on_logs else ends + halves))

    def cdf(self, x: np.ndarray) -> np.ndarray:
        if self.scale.circular:
            return 0.5 + self.even.places(x) / 2
        if self.scale.discrete:
            return np.maximum(2 * self.even.cdf(np.floor(x) + 1) - 1, 0)
        if self.on_logs:
            return self.zero * (x >= 0) + (1 - self.zero) * (x > 0) * self.even.cdf(np.log(np.maximum(x, 1e-300)))
        return self.even.cdf(x)

    def log_density(self, x: np.ndarray) -> np.ndarray:
        """Of an angle in radians, a count, a positive value's log, or a real."""
        if self.scale.circular:
            return 0 * x - math.log(2 * math.pi)
        if self.scale.discrete:
            end = self.even.high
            return np.where(x < end, math.log((1 - _BEYOND) / end), np.log(_BEYOND * end / (np.fmax(x, 1) * (x + 1))))
        if self.on_logs:
            logs = self.even.log_density(np.log(np.where(x > 0, x, 1))) + math.log1p(-self.zero)
            return np.where(x == 0, math.log(0.5), logs + 0 * x)
        return self.even.log_density(x)

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        if self.scale.circular:
            return random.uniform(*self.even, count)
        values = self.even.draw(count, random)
        if self.on_logs:
            return np.exp(np.clip(values, -200, 200)) * (random.random(count) >= self.zero)
        return np.floor(np.abs(values)) if self.scale.discrete else values


def has_broad(family: Any) -> bool:
    """Whether the family says enough about its column for an outlier's distribution to follow."""
    scale = Scale.of(family)
    has_range = getattr(family, "high", None) is not None and (scale.discrete or scale.accuracy is not None)
    return hasattr(family, "alphabet") or scale.circular or has_range


def log_broad(family: Any, values: Any) -> np.ndarray:
    """Each row's log density as the kernel counts it, which is without ``log_constant``. A missing value's is 0."""
    own = own_values(values)
    if hasattr(family, "log_broad"):
        return family.log_broad(own)
    if hasattr(family, "alphabet"):
        return -math.log(len(family.alphabet)) * (own >= 0)
    columns = own.reshape(len(own), -1).T
    logs = np.nansum([_Broad(family, at).log_density(column) for at, column in enumerate(columns)], axis=0)
    return logs - family.log_constant(values, True) if Scale.of(family).discrete else logs


def draw_broad(family: Any, n_columns: int, count: int, random: np.random.Generator) -> list[Any]:
    if hasattr(family, "alphabet"):
        return [pd.Index(family.alphabet).array.take(random.integers(len(family.alphabet), size=count))]
    return [_Broad(family, at).draw(count, random) for at in range(n_columns)]


def with_outliers(marginal: Any, family: Any, column: int, rate: Any) -> WithExceptions:
    broad = _Broad(family, column)
    low, high = np.exp(broad.even) if broad.on_logs else broad.even
    return WithExceptions(marginal, rate, broad.cdf, max(low, 0) if broad.scale.discrete else low, high)
