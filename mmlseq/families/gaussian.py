"""Real values with a normal distribution."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from mmlseq.base.coding import ROUNDING_COST, TINY, block_cost
from mmlseq.families.columns import Survey, where_present
from mmlseq.families.dependent import Dependent
from mmlseq.families.family import Features, side_by_side
from mmlseq.families.recording import steps_at

# ln(sd / range) has a Cauchy prior of unit scale, cut off at 0. It favours usual spreads, and rules out none.
USUAL_LOG_SPREAD = math.log(0.1)
_LOG_PRIOR_MASS = math.log(math.pi / 2 - math.atan(USUAL_LOG_SPREAD))
# Where the classes' spreads are alike, ln sd is normal about a stated centre, with this sd.
ALIKE_SD = 0.2


@dataclass(frozen=True, repr=False)
class Gaussian(Dependent):
    """A real attribute, with a ``mean`` and an ``sd`` in each class.

    Parameters
    ----------
    accuracy : float, optional
        The step in which values were recorded. By default it is read off the data.
    """

    accuracy: Any = None
    wide_steps: Any = field(default=None, kw_only=True, repr=False)
    low: Any = field(default=None, kw_only=True, repr=False)
    high: Any = field(default=None, kw_only=True, repr=False)

    parameter_names: ClassVar[tuple[str, ...]] = ("mean", "sd")
    positive_parameters: ClassVar[tuple[str, ...]] = ("sd",)
    has_centred = True
    can_be_alike = True
    stacked_fields = ("accuracy", "low", "high")

    @property
    def n_slots(self) -> int:
        """Wide steps add one, for the variance that they add."""
        return 3 if self.wide_steps is None else 4

    @cached_property
    def range(self) -> Any:
        return self.high - self.low + self.accuracy

    @cached_property
    def _rounding(self) -> Any:
        """The variance that recording a value adds."""
        return self.accuracy**2 / 12

    def adapt(self, surveys: list[Survey]) -> Self:
        low, high = surveys[0].bounds
        return replace(self, **surveys[0].recording(self.accuracy), low=low, high=high)

    def features(self, values: np.ndarray) -> Features:
        if self.wide_steps is None:
            return Features(~np.isnan(values), centred=values)
        added = steps_at(values, self.accuracy, self.wide_steps) ** 2 / 12 - self._rounding
        return Features(~np.isnan(values), centred=values, linear=(added,))

    def _scatter(self, statistics: np.ndarray) -> np.ndarray:
        return statistics[..., 2] if self.wide_steps is None else statistics[..., 2] + np.abs(statistics[..., 3])

    def log_constant(self, values: np.ndarray, averaged: bool) -> np.ndarray | float:
        return where_present(values, np.log(steps_at(values, self.accuracy, self.wide_steps))) if averaged else 0.0

    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        curvature = -0.5 / parameters[..., 1] ** 2
        constant = 0.5 * np.log(curvature / -math.pi)
        if averaged:
            constant += curvature * self._rounding
        return side_by_side(constant, parameters[..., 0], curvature, curvature * averaged)[..., : self.n_slots]

    def misfit(self, parameters: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        """The general form in half the calls, which is what counts on small data."""
        variance = parameters[..., 1] ** 2
        gap = statistics[..., 1] - parameters[..., 0]
        each = np.log(2 * math.pi * variance) + (gap * gap + self._rounding) / variance
        return 0.5 * (statistics[..., 0] * each + self._scatter(statistics) / variance)

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        mean = np.minimum(np.maximum(statistics[..., 1], self.low), self.high)
        return side_by_side(mean, self._sd(statistics[..., 0], self._scatter(statistics), 1))

    def _sd(self, n: np.ndarray, scatter: np.ndarray, n_estimated: Any) -> np.ndarray:
        variance = (scatter + n * self._rounding) / np.maximum(n - n_estimated, 1)
        return np.minimum(np.sqrt(np.maximum(variance, self._rounding)), self.range)

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        log_spread = np.log(parameters[..., 1] / self.range)
        log_n = np.log(statistics[..., 0] * certainty + TINY)
        # In the coordinates mean / range and ln sd, the mean's prior is 1.
        return block_cost(log_spread_prior(log_spread), 2 * (log_n - log_spread) + math.log(2), 2)

    def estimate_alike(self, parameters: np.ndarray, statistics: np.ndarray, members: np.ndarray) -> np.ndarray:
        variance = parameters[..., 1] ** 2
        freedom = np.maximum(statistics[..., 0] - 1, 0)
        strength = 0.5 / ALIKE_SD**2
        weights = members * freedom / (freedom + strength) + 1e-12
        usual = (weights * variance).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
        return side_by_side(parameters[..., 0], np.sqrt((freedom * variance + strength * usual) / (freedom + strength)))

    def cost_alike(
        self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray, members: np.ndarray
    ) -> np.ndarray:
        log_spread = np.log(parameters[..., 1] / self.range)
        n = statistics[..., 0] * certainty + TINY
        centre = (log_spread * members).sum(1) / np.maximum(members.sum(1), 1)
        sharpness = 2 * n * ALIKE_SD**2  # what a class's rows say of its ln sd, relative to what the prior says
        resolved = sharpness / (1 + sharpness)
        spreads = (
            0.5 * (((log_spread - centre[:, None]) / ALIKE_SD) ** 2 + np.log1p(sharpness)) + ROUNDING_COST * resolved
        )
        each = spreads + block_cost(0, np.log(n) - 2 * log_spread, 1)
        log_fisher = np.log((resolved * members).sum(1) / ALIKE_SD**2 + TINY)
        return (each * members).sum(1) + block_cost(log_spread_prior(centre), log_fisher, 1)

    def estimate_given(
        self, statistics: np.ndarray, fixed: np.ndarray, certainty: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        free = np.isnan(fixed)
        n = statistics[..., 0]
        mean = np.where(free[..., 0], self.estimate(statistics)[..., 0], fixed[..., 0])
        scatter = self._scatter(statistics) + n * (statistics[..., 1] - mean) ** 2
        sd = np.where(free[..., 1], self._sd(n, scatter, free[..., 0]), fixed[..., 1])
        parameters = side_by_side(mean, sd)
        log_spread = np.log(sd / self.range)
        log_n = np.log(n * certainty + TINY)
        one_free = free[..., 0] * block_cost(0, log_n - 2 * log_spread, 1)
        one_free += free[..., 1] * block_cost(log_spread_prior(log_spread), log_n + math.log(2), 1)
        return parameters, np.where(free.all(-1), self.cost(parameters, statistics, certainty), one_free)

    def marginals(self, parameters: np.ndarray) -> list[Any]:
        from scipy.stats import norm

        return [norm(parameters[..., 0], parameters[..., 1])]

    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        return [parameters[:, 0][classes] + parameters[:, 1][classes] * random.standard_normal(len(classes))]


def log_spread_prior(log_spread: np.ndarray) -> np.ndarray:
    return -np.log1p((log_spread - USUAL_LOG_SPREAD) ** 2) - _LOG_PRIOR_MASS
