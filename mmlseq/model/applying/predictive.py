"""A column's distribution when its class is uncertain: a mixture of the classes' distributions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.engine.layout import Attribute
from mmlseq.families import Categorical, Family
from mmlseq.families.angles import RADIANS_PER, wrapped
from mmlseq.families.columns import numbers
from mmlseq.model.applying.rounding import before_rounding
from mmlseq.model.state import State

_MOST_BISECTIONS = 100
_CIRCLE_POINTS = 4096
_CELLS_AT_ONCE = 2**22


class Predictive(ABC):
    """``weights`` are class probabilities, of shape (rows, classes)."""

    @abstractmethod
    def guess(self, weights: np.ndarray) -> Any:
        """The mean, the mean direction or the likeliest symbol."""

    @abstractmethod
    def describe(self, weights: np.ndarray, level: float) -> dict[str, Any]:
        """The guess, and how sure it is."""

    @abstractmethod
    def bracket(self, weights: np.ndarray, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The probability below each recorded value, without it and with it. NaN where it is missing."""


class Numbers(Predictive):
    def __init__(self, marginal: Any, step: float) -> None:
        self.marginal, self.step = marginal, step

    def guess(self, weights: np.ndarray) -> np.ndarray:
        return self.guess_from(weights, self.marginal.mean())

    def guess_from(self, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
        return (weights * means).sum(1)

    def cdf(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        return (weights * self.marginal.cdf(x[:, None])).sum(1)

    def quantile(self, weights: np.ndarray, share: float) -> np.ndarray:
        ends = self._bounds(share)
        low, high = np.full(len(weights), ends.min()), np.full(len(weights), ends.max())
        return np.where(self.cdf(weights, low) >= share, low, self._bisect(weights, share, low, high))

    def _bounds(self, share: float) -> np.ndarray:
        """A mixture's quantile lies among those of its classes."""
        return self.marginal.ppf(np.full((1, 1), share))

    def _bisect(self, weights: np.ndarray, share: Any, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        for _ in range(_MOST_BISECTIONS):
            if np.all(high - low <= 1e-12 * np.abs(high)):
                break
            middle = (low + high) / 2
            below = self.cdf(weights, middle) < share
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return high

    def describe(self, weights: np.ndarray, level: float) -> dict[str, Any]:
        low, high = (self.quantile(weights, share) for share in tails(level))
        return {"mean": self.guess(weights), "low": low, "high": high}

    def bracket(self, weights: np.ndarray, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        x = numbers(column)
        return self.cdf(weights, np.nextafter(x - self.step / 2, -np.inf)), self.cdf(weights, x + self.step / 2)


class Counts(Numbers):
    def _bounds(self, share: float) -> np.ndarray:
        """SciPy gives no quantile for a huge Poisson rate, so there Markov's inequality bounds it."""
        ends = super()._bounds(share)
        return np.r_[0, self.marginal.mean() / (1 - share)] if np.isnan(ends).any() else ends

    def quantile(self, weights: np.ndarray, share: float) -> np.ndarray:
        return np.round(super().quantile(weights, share))


class Angles(Numbers):
    """The circle is cut opposite each row's mean direction. An interval runs upwards from ``low``, and may wrap."""

    def __init__(self, marginal: Any, step: float, unit: str) -> None:
        super().__init__(marginal, step)
        self.turn = 2 * math.pi / RADIANS_PER[unit]

    def guess(self, weights: np.ndarray) -> np.ndarray:
        # The trapezium rule converges geometrically on a circle.
        grid = self.marginal.mean() + np.arange(_CIRCLE_POINTS)[:, None] * (self.turn / _CIRCLE_POINTS)
        density = self.marginal.pdf(wrapped(grid, self.turn))
        return self.guess_from(weights, (density * np.exp(2j * math.pi * grid / self.turn)).sum(0) / density.sum(0))

    def guess_from(self, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
        """``means`` are those of the points on the unit circle, as complex numbers."""
        return np.angle((weights * means).sum(1)) * (self.turn / (2 * math.pi))

    def cdf(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        """It rises by 1 with each turn."""
        within = wrapped(x, self.turn)
        return super().cdf(weights, np.nan_to_num(within)) + np.round((x - within) / self.turn)

    def quantile(self, weights: np.ndarray, share: float) -> np.ndarray:
        cut = self.guess(weights) - self.turn / 2
        return wrapped(self._bisect(weights, self.cdf(weights, cut) + share, cut, cut + self.turn), self.turn)

    def bracket(self, weights: np.ndarray, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        x, start = numbers(column), self.cdf(weights, self.guess(weights) - self.turn / 2)
        return self.cdf(weights, x - self.step / 2) - start, self.cdf(weights, x + self.step / 2) - start


class Symbols(Predictive):
    def __init__(self, family: Categorical, probabilities: np.ndarray) -> None:
        self.family, self.probabilities = family, probabilities

    def _likeliest(self, weights: np.ndarray) -> np.ndarray:
        known = self.probabilities[:, : max(len(self.family.levels), 1)]
        parts = np.array_split(weights, 1 + len(weights) * known.shape[1] // _CELLS_AT_ONCE)
        return np.concatenate([(part @ known).argmax(1) for part in parts])

    def guess(self, weights: np.ndarray) -> Any:
        return pd.Index(self.family.levels or [None]).array.take(self._likeliest(weights))

    def describe(self, weights: np.ndarray, level: float) -> dict[str, Any]:
        chances = (weights * self.probabilities.T[self._likeliest(weights)]).sum(1)
        return {"likeliest": self.guess(weights), "probability": chances}

    def bracket(self, weights: np.ndarray, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        codes = np.minimum(self.family.read([column]), self.family.n_parameters - 1)
        upper = np.where(codes < 0, np.nan, (weights * self.probabilities.cumsum(1).T[codes]).sum(1))
        return upper - (weights * self.probabilities.T[codes]).sum(1), upper


def predictives(state: State, unrounded: bool = False) -> Iterator[tuple[Attribute, Hashable, Predictive]]:
    """One for each column, in the user's order, apart from those whose family has no ``marginals``.

    With ``unrounded`` they serve only for ``bracket``, and describe values as they were before they were recorded.
    """
    for attribute in map(state.layout.by_name.__getitem__, state.layout.families):
        family, parameters = attribute.family, state.hypothesis.parameters[0, :, attribute.parameters]
        if isinstance(family, Categorical):
            yield attribute, attribute.name, Symbols(family, parameters)
        steps = accuracies(family, len(attribute.columns))
        for column, marginal, step in zip(attribute.columns, family.marginals(parameters), steps, strict=False):
            if unrounded and state.fitting and step and not family.discrete:
                marginal = before_rounding(marginal, step, getattr(family, "unit", None))
            if family.circular:
                yield attribute, column, Angles(marginal, step, family.unit)  # type: ignore[attr-defined]
            else:
                yield attribute, column, (Counts if family.discrete else Numbers)(marginal, step)


def accuracies(family: Family, n_columns: int) -> list[float]:
    """The step in which each column was recorded: 1 for counts, and 0 if there is none or it is not known."""
    accuracy = 1 if family.discrete else getattr(family, "accuracy", None)
    return np.broadcast_to(np.asarray(0 if accuracy is None else accuracy, float), n_columns).tolist()


def tails(level: float) -> tuple[float, float]:
    """The shares at which a central interval begins and ends."""
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    return (1 - level) / 2, (1 + level) / 2
