"""What the families of positive values share: a prior on the log scale, and an optional mass at zero."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import xlogy

from mmlseq.base.coding import TINY, multistate_cost
from mmlseq.base.errors import InputError
from mmlseq.families.columns import Survey, numbers, refuse_where
from mmlseq.families.dependent import Dependent
from mmlseq.families.family import Features, side_by_side
from mmlseq.families.gaussian import Gaussian
from mmlseq.families.marginals import WithZeros
from mmlseq.families.optional import check_sign
from mmlseq.families.recording import steps_at

_FINEST_LOG_STEP = 1e-13  # what a double can resolve in a log


@dataclass(frozen=True, repr=False)
class Positive(Dependent):
    """A subclass describes the positive values, with two parameters. Zeros add a last parameter and a last slot."""

    accuracy: Any = None
    zeros: bool | None = None
    wide_steps: Any = field(default=None, kw_only=True, repr=False)
    low: Any = field(default=None, kw_only=True, repr=False)
    high: Any = field(default=None, kw_only=True, repr=False)
    # Whether some class has only zeros, or none. The kernel cannot multiply by ln 0, so such rows are forbidden apart.
    certain: bool = field(default=False, kw_only=True, repr=False)

    own_names: ClassVar[tuple[str, str]]
    n_own_slots: ClassVar[int]
    spread_power: ClassVar[float]  # the second parameter is this power of the Gaussian's sd
    can_be_alike = True
    stacked_fields = ("accuracy", "low", "high")

    @property
    def parameter_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.own_names, "zero") if self.zeros else self.own_names

    @property
    def n_slots(self) -> int:
        return self.n_own_slots + bool(self.zeros)

    @cached_property
    def on_log_scale(self) -> Gaussian:
        """Its prior serves for location and spread, so that no family is favoured by its prior."""
        low, high = (np.log(x) + averaged_log(x, self.accuracy)[0] for x in (self.low, self.high))
        return Gaussian(np.clip(self.accuracy / self.high, _FINEST_LOG_STEP, 2), low=low, high=high)

    def steps_of(self, values: np.ndarray) -> Any:
        return steps_at(values, self.accuracy or 0.0, self.wide_steps)

    def survey(self, columns: list[pd.Series]) -> list[Survey]:
        """Of all the values, and of the positive ones."""
        values = self._checked(columns[0], self.zeros is not False)
        return [Survey.of_numbers(values, self.accuracy is None), Survey.of_numbers(values[values > 0], False)]

    def adapt(self, surveys: list[Survey]) -> Self:
        whole, positive = surveys
        recording = whole.recording(self.accuracy)
        accuracy = recording["accuracy"]
        low, high = positive.bounds if positive.count else (accuracy, accuracy)
        zeros = whole.count > positive.count if self.zeros is None else self.zeros
        return replace(self, **recording, zeros=zeros, low=low, high=high)

    def read(self, columns: list[pd.Series]) -> np.ndarray:
        return self._checked(columns[0], bool(self.zeros))

    def _checked(self, column: pd.Series, zeros: bool) -> np.ndarray:
        values = numbers(column)
        name = type(self).__name__
        refuse_where(values < 0, column, f"is negative, which {name} does not allow; fit this column as Gaussian()")
        if not zeros:
            refuse_where(values == 0, column, f"is not positive; fit this column as {name}(zeros=True)")
        return values

    def features(self, values: np.ndarray) -> Features:
        features = self.own_features(np.where(values > 0, values, np.nan))
        if not self.zeros:
            return features
        irregular = ~np.isnan(values) if self.certain else None
        return features._replace(linear=(*features.linear, (values == 0) * 1.0), irregular=irregular)

    def irregular_log_densities(self, values: np.ndarray, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        return np.where(parameters[:, 2] == (values > 0)[:, None], -np.inf, 0.0)

    def irregular_statistics(self, values: np.ndarray, parameters: np.ndarray, memberships: np.ndarray) -> np.ndarray:
        return np.zeros((len(parameters), self.n_slots))  # the kernel has counted them

    def log_constant(self, values: np.ndarray, averaged: bool) -> np.ndarray:
        """Subclasses give the density of ln x. This turns it into that of x."""
        x = np.where(values > 0, values, 1)
        steps = self.steps_of(x)
        constant = np.log(steps) - averaged_log(x, steps)[0] if averaged else 0.0
        return (constant - np.log(x)) * (values > 0)

    def coordinates(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.log(np.maximum(values, max(self.low / 2, TINY)))[:, None]

    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        constant, *others = self.own_coefficients(parameters[..., 0], parameters[..., 1], averaged)
        if not self.zeros:
            return side_by_side(constant, *others)
        zero = parameters[..., 2]
        return side_by_side(constant + np.log(1 - zero + TINY), *others, np.log(zero + TINY))

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        return self._with_zero(self.own_estimate(statistics), statistics)

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        own = self.on_log_scale.cost(*self.as_gaussian(parameters, statistics), certainty)
        return own + self._zero_cost(statistics, certainty) if self.zeros else own

    def estimate_given(
        self, statistics: np.ndarray, fixed: np.ndarray, certainty: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        free = np.isnan(fixed)
        parameters = np.where(free, self._with_zero(self.own_estimate(statistics, fixed[..., :2]), statistics), fixed)
        like, counted = self.as_gaussian(parameters, statistics)
        cost = self.on_log_scale.estimate_given(counted, np.where(free[..., :2], np.nan, like), certainty)[1]
        return parameters, cost + (self._zero_cost(statistics, certainty) * free[..., 2] if self.zeros else 0)

    def estimate_alike(self, parameters: np.ndarray, statistics: np.ndarray, members: np.ndarray) -> np.ndarray:
        alike = self.on_log_scale.estimate_alike(*self.as_gaussian(parameters, statistics), members)
        drawn = parameters.copy()
        drawn[..., 1] = alike[..., 1] ** self.spread_power
        return drawn

    def cost_alike(
        self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray, members: np.ndarray
    ) -> np.ndarray:
        own = self.on_log_scale.cost_alike(*self.as_gaussian(parameters, statistics), certainty, members)
        return own + (self._zero_cost(statistics, certainty) * members).sum(1) if self.zeros else own

    def _with_zero(self, own: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        return side_by_side(own[..., 0], own[..., 1], _zero_and_rest(statistics)[1][..., 0]) if self.zeros else own

    def _zero_cost(self, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        counts, probabilities = _zero_and_rest(statistics)
        return multistate_cost(counts, np.ones(2), probabilities, certainty)

    def marginals(self, parameters: np.ndarray) -> list[Any]:
        positive = self.own_marginal(parameters[..., 0], parameters[..., 1])
        return [WithZeros(positive, parameters[..., 2]) if self.zeros else positive]

    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        values = np.maximum(self.own_sample(parameters[:, 0][classes], parameters[:, 1][classes], random), TINY)
        return [values * (random.random(len(classes)) >= parameters[:, 2][classes]) if self.zeros else values]

    def stated(self, named: Mapping[str, ArrayLike], columns: tuple[Hashable, ...]) -> tuple[Self, np.ndarray]:
        family = replace(self, zeros="zero" in named) if self.zeros is None else self
        return Dependent.stated(family, named, columns)

    def allowing(self, name: str, values: np.ndarray) -> Self:
        if name != "zero":
            check_sign(self, name, values)
            return self
        if np.any((values < 0) | (values > 1)):
            raise InputError("zero must be a probability")
        return replace(self, certain=self.certain or bool(np.isin(values, (0, 1)).any()))

    def forbidding(self, parameters: np.ndarray) -> np.ndarray:
        return np.isin(parameters, (0, 1)) & (np.arange(self.n_parameters) == 2)

    @abstractmethod
    def own_features(self, values: np.ndarray) -> Features: ...

    @abstractmethod
    def own_coefficients(self, location: np.ndarray, spread: np.ndarray, averaged: bool) -> list[np.ndarray]: ...

    @abstractmethod
    def own_estimate(self, statistics: np.ndarray, fixed: np.ndarray | None = None) -> np.ndarray: ...

    @abstractmethod
    def as_gaussian(self, parameters: np.ndarray, statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Parameters and statistics for ``on_log_scale`` that have the same prior and Fisher information."""

    @abstractmethod
    def own_marginal(self, location: np.ndarray, spread: np.ndarray) -> Any: ...

    @abstractmethod
    def own_sample(self, location: np.ndarray, spread: np.ndarray, random: np.random.Generator) -> np.ndarray: ...


def _zero_and_rest(statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their counts, and their estimated probabilities."""
    counts = np.maximum(statistics[..., [-1, 0]], 0)
    return counts, (counts + 0.5) / (counts.sum(-1, keepdims=True) + 1)


def averaged_log(x: Any, accuracy: Any) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the mean square of ln(t / x), for t uniform on the step around x, or on the first above zero."""
    middle = np.maximum(x, accuracy / 2)
    half = accuracy / 2 / middle
    squared = half * half
    # The closed forms cancel for a narrow step, where the series are exact to rounding.
    mean = np.array(-squared * (1 / 6 + squared * (1 / 20 + squared / 42)))
    square = np.array(squared * (1 / 3 + squared * (11 / 60 + squared * 137 / 1260)))
    if np.any(wide := half > 0.02):
        h = np.asarray(half)[wide]
        up, down = (xlogy(1 + side, 1 + side) for side in (h, -h))
        mean[wide] = (up - down) / (2 * h) - 1
        square[wide] = (up * np.log1p(h) - xlogy(down, 1 - h)) / (2 * h) - 2 * mean[wide]
    moved = np.log(middle) - np.log(x)
    return mean + moved, square + moved * (2 * mean + moved)
