"""Angles with a von Mises distribution."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import i0e

from mmlseq.base.coding import TINY, block_cost
from mmlseq.families.angles import (
    RADIANS_PER,
    angle_cost,
    angles_of,
    check_unit,
    is_signed,
    log_kappa_prior,
    mean_resultant,
    radians,
    scaled_angle_costs,
    shrinkage,
)
from mmlseq.families.columns import Survey, where_present
from mmlseq.families.dependent import Dependent
from mmlseq.families.family import Features, side_by_side
from mmlseq.families.grids import minimiser
from mmlseq.families.marginals import VonMisesMarginal
from mmlseq.families.recording import steps_at

_LEAST_KAPPA = 1e-9
_LOG_KAPPAS = np.arange(-12, 22, 0.25)


@dataclass(frozen=True, repr=False)
class VonMises(Dependent):
    """An angle, with a ``mean`` and a concentration ``kappa`` in each class.

    Parameters
    ----------
    unit : {"degrees", "radians"}
        The unit of the values, the accuracy and the mean.
    accuracy : float, optional
        The step in which values were recorded. By default it is read off the data.
    """

    unit: str
    accuracy: Any = None
    wide_steps: Any = field(default=None, kw_only=True, repr=False)
    signed: bool = field(default=False, kw_only=True, repr=False, compare=False)  # see ``angles_of``

    parameter_names = ("mean", "kappa")
    positive_parameters = ("kappa",)
    may_be_zero = ("kappa",)
    can_be_alike = True
    stacked_fields = ("accuracy",)

    @property
    def n_slots(self) -> int:
        """Wide steps add one, for the most that they can take from a cosine."""
        return 3 if self.wide_steps is None else 4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_unit(self.unit)

    @property
    def step(self) -> Any:
        return np.minimum(self.accuracy * RADIANS_PER[self.unit], 2 * math.pi)

    def steps_of(self, values: np.ndarray) -> Any:
        scale = RADIANS_PER[self.unit]
        return np.minimum(steps_at(values / scale, self.accuracy, self.wide_steps) * scale, 2 * math.pi)

    def _lost(self, statistics: np.ndarray) -> Any:
        return 0 if self.wide_steps is None else np.abs(statistics[..., 3])

    def survey(self, columns: list[pd.Series]) -> list[Survey]:
        return [Survey.of_numbers(angles_of(columns[0], self.unit, self.signed), self.accuracy is None)]

    def adapt(self, surveys: list[Survey]) -> Self:
        return replace(self, **surveys[0].recording(self.accuracy), signed=is_signed(surveys[0]))

    def read(self, columns: list[pd.Series]) -> np.ndarray:
        return radians(columns[0], self.unit, self.signed)

    def features(self, values: np.ndarray) -> Features:
        if self.wide_steps is None:
            return Features(~np.isnan(values), angles=(values,))
        lost = shrinkage(self.step) - shrinkage(self.steps_of(values))
        return Features(~np.isnan(values), angles=(values,), linear=(lost,))

    def log_constant(self, values: np.ndarray, averaged: bool) -> np.ndarray | float:
        return where_present(values, np.log(self.steps_of(values))) if averaged else 0.0

    def coordinates(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return side_by_side(np.cos(values), np.sin(values))

    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        mean = parameters[..., 0] * RADIANS_PER[self.unit]
        kappa = parameters[..., 1]
        length = kappa * shrinkage(self.step) if averaged else kappa
        constant = -np.log(2 * math.pi * i0e(kappa)) - kappa
        return side_by_side(constant, length * np.cos(mean), length * np.sin(mean), -kappa * averaged)[
            ..., : self.n_slots
        ]

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        n = np.maximum(statistics[..., 0], 0) + 1e-9
        cosines = statistics[..., 1]
        sines = statistics[..., 2]
        resultant = np.minimum(np.hypot(cosines, sines) / n, 1) * shrinkage(self.step)
        resultant = np.maximum(resultant - self._lost(statistics) / n, 0)
        return side_by_side(np.arctan2(sines, cosines) / RADIANS_PER[self.unit], estimate_kappa(n, resultant))

    def overshoots(self, ahead: np.ndarray, now: np.ndarray) -> np.ndarray:
        spread_ahead, spread = (s[..., 0] - np.hypot(s[..., 1], s[..., 2]) for s in (ahead, now))
        return spread_ahead < spread / 3

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        return angle_cost(*_information(parameters, statistics, certainty))

    def cost_alike(
        self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray, members: np.ndarray
    ) -> np.ndarray:
        kappa, log_fisher = _information(parameters, statistics, certainty)
        return scaled_angle_costs(kappa[..., None], log_fisher[..., None], members)

    def estimate_given(
        self, statistics: np.ndarray, fixed: np.ndarray, certainty: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        free = np.isnan(fixed)
        own = self.estimate(statistics)
        n = np.maximum(statistics[..., 0], 0)
        mean = np.where(free[..., 0], own[..., 0], fixed[..., 0])
        direction = mean * RADIANS_PER[self.unit]
        along = np.minimum(statistics[..., 1] * np.cos(direction) + statistics[..., 2] * np.sin(direction), n)
        grid = np.exp(_LOG_KAPPAS)
        deficit = n - along * shrinkage(self.step) + self._lost(statistics)
        lengths = n[..., None] * np.log(i0e(grid)) + deficit[..., None] * grid
        lengths += 0.5 * np.log(mean_resultant(grid)[1]) - log_kappa_prior(grid)
        kappa = np.where(free[..., 0], own[..., 1], np.exp(minimiser(_LOG_KAPPAS, lengths)))
        kappa = np.where(free[..., 1], kappa, fixed[..., 1])
        parameters = side_by_side(mean, kappa)
        n = n * certainty
        kappa = np.maximum(kappa, _LEAST_KAPPA)  # it may be frozen at 0
        ratio, slope = mean_resultant(kappa)
        one_free = free[..., 0] * block_cost(-math.log(2 * math.pi), np.log(n * kappa * ratio + TINY), 1)
        one_free += free[..., 1] * block_cost(log_kappa_prior(kappa), np.log(n * slope + TINY), 1)
        return parameters, np.where(free.all(-1), self.cost(parameters, statistics, certainty), one_free)

    def marginals(self, parameters: np.ndarray) -> list[Any]:
        return [VonMisesMarginal(parameters[..., 0], np.maximum(parameters[..., 1], TINY), RADIANS_PER[self.unit])]

    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        scale = RADIANS_PER[self.unit]
        return [random.vonmises(parameters[:, 0][classes] * scale, parameters[:, 1][classes]) / scale]


def _information(
    parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Kappa, and the log of the Fisher determinant."""
    kappa = np.maximum(parameters[..., 1], _LEAST_KAPPA)  # the cost has a limit at 0, but its terms do not
    ratio, slope = mean_resultant(kappa)
    return kappa, np.log((statistics[..., 0] * certainty) ** 2 * kappa * ratio * slope + TINY)


def _tabulate() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two slowly varying functions of 1 - A, with their limits at each end."""
    kappa = np.geomspace(300, 1e-3, 8000)
    a, slope = mean_resultant(kappa)
    bend = a / kappa**2 - slope / kappa - 2 * a * slope
    penalty_slope = 3 * kappa / (1 + kappa**2) + 0.5 * (slope / a + bend / slope - 1 / kappa)
    return np.r_[0, 1 - a, 1], np.r_[3, penalty_slope / (a * (1 - a)), 5], np.r_[0.5, kappa * (1 - a) / a, 2]


_VARIANCES, _PENALTIES, _KAPPA_FACTORS = _tabulate()


def estimate_kappa(n: np.ndarray, resultant: np.ndarray) -> np.ndarray:
    """The kappa that gives the shortest message for n angles with this mean resultant length.

    With v = 1 - A(kappa), the message's slope is n (1 - v - resultant) + H v (1 - v), where H comes from the prior and
    the Fisher information. H changes slowly, so solving the quadratic in v a few times converges.
    """
    variance = 1 - resultant
    deficit = 4 * n * (1 - resultant)
    for _ in range(5):
        penalty = np.interp(variance, _VARIANCES, _PENALTIES)
        variance = (np.sqrt((n - penalty) ** 2 + penalty * deficit) - (n - penalty)) / (2 * penalty)
        variance = np.maximum(variance, 1 - resultant)
    return np.maximum(np.interp(variance, _VARIANCES, _KAPPA_FACTORS) * (1 - variance) / variance, _LEAST_KAPPA)
