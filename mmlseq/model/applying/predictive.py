"""A column's distribution when its class is uncertain: a mixture of the classes' distributions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.engine.layout import Attribute
from mmlseq.families import Family
from mmlseq.families.angles import wrapped
from mmlseq.families.broad import with_outliers
from mmlseq.families.columns import numbers
from mmlseq.families.recording import steps_at
from mmlseq.model.applying.rounding import before_rounding
from mmlseq.model.state import State

_MOST_BISECTIONS = 100
_CIRCLE_POINTS = 4096
_CELLS_AT_ONCE = 2**22


class Predictive(ABC):
    """``weights`` are (rows, components). A component is a hidden state, or one with particular inputs."""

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
    def __init__(self, marginal: Any, step: float, wide_steps: Any = None) -> None:
        self.marginal = marginal
        self._step = step
        self._wide_steps = wide_steps

    def half_steps(self, x: np.ndarray) -> Any:
        return steps_at(x, self._step, self._wide_steps) / 2

    def guess(self, weights: np.ndarray) -> np.ndarray:
        return self.guess_from(weights, self.marginal.mean())

    def guess_from(self, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
        return (weights * means).sum(1)

    def cdf(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        return (weights * self.marginal.cdf(x[:, None])).sum(1)

    def quantile(self, weights: np.ndarray, share: float) -> np.ndarray:
        ends = self._bounds(share)
        low = np.full(len(weights), ends.min(-1))
        high = np.full(len(weights), ends.max(-1))
        return np.where(self.cdf(weights, low) >= share, low, self._bisect(weights, share, low, high))

    def _bounds(self, share: float) -> np.ndarray:
        """A mixture's quantile lies among those of its classes."""
        return getattr(self.marginal, "bounds", self.marginal.ppf)(np.full((1, 1), share))

    def _bisect(self, weights: np.ndarray, share: Any, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        for _ in range(_MOST_BISECTIONS):
            if np.all(high - low <= 1e-12 * np.abs(high)):
                break
            middle = (low + high) / 2
            below = self.cdf(weights, middle) < share
            low = np.where(below, middle, low)
            high = np.where(below, high, middle)
        return high

    def describe(self, weights: np.ndarray, level: float) -> dict[str, Any]:
        low, high = (self.quantile(weights, share) for share in tails(level))
        return {"mean": self.guess(weights), "low": low, "high": high}

    def bracket(self, weights: np.ndarray, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        x = numbers(column)
        half = self.half_steps(x)
        return self.cdf(weights, np.nextafter(x - half, -np.inf)), self.cdf(weights, x + half)


class Counts(Numbers):
    def _bounds(self, share: float) -> np.ndarray:
        """SciPy gives no quantile for a huge Poisson rate, so there Markov's inequality bounds it."""
        ends = super()._bounds(share)
        return np.append(0, self.marginal.mean() / (1 - share)) if np.isnan(ends).any() else ends

    def quantile(self, weights: np.ndarray, share: float) -> np.ndarray:
        return np.round(super().quantile(weights, share))


class Angles(Numbers):
    """The circle is cut opposite each row's mean direction. An interval runs upwards from ``low``, and may wrap."""

    def __init__(self, marginal: Any, step: float, wide_steps: Any, turn: float) -> None:
        super().__init__(marginal, step, wide_steps)
        self.turn = turn

    def guess(self, weights: np.ndarray) -> np.ndarray:
        if hasattr(self.marginal, "resultant"):
            return self.guess_from(weights, self.marginal.resultant())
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
        x = numbers(column)
        start = self.cdf(weights, self.guess(weights) - self.turn / 2)
        half = self.half_steps(x)
        return self.cdf(weights, x - half) - start, self.cdf(weights, x + half) - start


class Symbols(Predictive):
    """``probabilities`` are (components, levels), or (rows, components, levels)."""

    def __init__(self, family: Any, probabilities: np.ndarray) -> None:
        self.family = family
        self.probabilities = probabilities

    def _likeliest(self, weights: np.ndarray) -> np.ndarray:
        known = self.probabilities[..., : max(len(self.family.levels), 1)]
        if known.ndim == 3:
            return np.einsum("rc,rcl->rl", weights, known).argmax(1)
        parts = np.array_split(weights, 1 + len(weights) * known.shape[1] // _CELLS_AT_ONCE)
        return np.concatenate([(part @ known).argmax(1) for part in parts])

    @staticmethod
    def _mixed(weights: np.ndarray, by_level: np.ndarray, codes: np.ndarray) -> np.ndarray:
        own = by_level.T[codes] if by_level.ndim == 2 else by_level[np.arange(len(codes)), :, codes]
        return (weights * own).sum(1)

    def guess(self, weights: np.ndarray) -> Any:
        return pd.Index(self.family.levels or [None]).array.take(self._likeliest(weights))

    def describe(self, weights: np.ndarray, level: float) -> dict[str, Any]:
        chances = self._mixed(weights, self.probabilities, self._likeliest(weights))
        return {"likeliest": self.guess(weights), "probability": chances}

    def bracket(self, weights: np.ndarray, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        codes = np.minimum(self.family.read([column]), self.probabilities.shape[-1] - 1)
        upper = np.where(codes < 0, np.nan, self._mixed(weights, self.probabilities.cumsum(-1), codes))
        return upper - self._mixed(weights, self.probabilities, codes), upper


def predictives(
    state: State, parameters: np.ndarray, inputs: Mapping[Hashable, np.ndarray]
) -> Iterator[tuple[Attribute, Hashable, Predictive]]:
    """One for each column, in the user's order, apart from those whose family has no ``marginals``."""
    for name in state.layout.families:
        attribute = state.layout.by_name[name]
        for column, predictive in attribute_predictives(state, attribute, parameters, inputs.get(name)):
            yield attribute, column, predictive


def attribute_predictives(
    state: State, attribute: Attribute, parameters: np.ndarray, inputs: np.ndarray | None, unrounded: bool = False
) -> Iterator[tuple[Hashable, Predictive]]:
    """``parameters`` and ``inputs`` have a last axis of their own, after (components,) or (rows, components).

    With ``unrounded`` they serve only for ``bracket``, and describe values as they were before they were recorded.
    """
    family = attribute.family
    scale = attribute.scale
    own = parameters[..., attribute.parameters]
    given = [] if inputs is None else [inputs]
    rates = state.hypothesis.outlier_rates
    rate = 0.0 if rates is None else float(rates[0])
    if hasattr(family, "alphabet"):
        probabilities = family.probabilities(own, *given) if given else own
        yield attribute.name, Symbols(family, (1 - rate) * probabilities + rate / probabilities.shape[-1])
        return
    wide_steps = getattr(family, "wide_steps", None)
    marginals = family.marginals(own, *given) if type(family).marginals is not Family.marginals else []
    for at, (marginal, step) in enumerate(zip(marginals, scale.steps(len(attribute.columns)), strict=False)):
        if unrounded and state.fitting and step and not scale.discrete:
            marginal = before_rounding(marginal, step, scale.unit)
        marginal = with_outliers(marginal, family, at, rate) if rate else marginal
        if scale.circular:
            yield attribute.columns[at], Angles(marginal, step, wide_steps, scale.turn)
        else:
            yield attribute.columns[at], (Counts if scale.discrete else Numbers)(marginal, step, wide_steps)


def tails(level: float) -> tuple[float, float]:
    """The shares at which a central interval begins and ends."""
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    return (1 - level) / 2, (1 + level) / 2
