"""Pairs of correlated angles, by the sine model of Singh, Hnizdo and Demchuk."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.coding import TINY, block_cost
from mmlseq.base.errors import InputError
from mmlseq.families.angles import (
    RADIANS_PER,
    angle_cost,
    angles_of,
    check_unit,
    is_signed,
    radians,
    scaled_angle_costs,
    shrinkage,
    wrapped,
)
from mmlseq.families.bivariate_von_mises.estimate import estimate_sine_model, shape_jacobian
from mmlseq.families.bivariate_von_mises.integrals import draw, log_normaliser, log_over_other, mean_of_other, moments
from mmlseq.families.bivariate_von_mises.marginal import SineMarginal
from mmlseq.families.columns import Survey
from mmlseq.families.family import Family, Features, check_names, side_by_side

_NEGLIGIBLE_MEMBERSHIP = 1e-12
_LEAST_KAPPA = 1e-30  # stands for 0, by which the integrals would divide


@dataclass(frozen=True)
class BivariateVonMises(Family):
    """Two angles that may be correlated within a class. Name the attribute by both columns: ``("phi", "psi")``.

    With a and b the angles less their means, the density is proportional to
    exp(κ1 cos a + κ2 cos b + λ sin a sin b). ``mean`` and ``kappa`` have shape (classes, 2), and ``coupling`` is λ.
    It lies within ±√(κ1 κ2), so that a class has one mode; in a tight class, λ / √(κ1 κ2) is the correlation.
    A row with only one of the angles is coded by that angle's marginal distribution.

    Parameters
    ----------
    unit : {"degrees", "radians"}
        The unit of the values, the accuracy and the means.
    accuracy : float or pair of floats, optional
        The step in which values were recorded. By default it is read off the data.
    """

    unit: str
    accuracy: Any = None
    signed: bool = field(default=False, kw_only=True, repr=False, compare=False)  # see ``angles_of``

    parameter_names = ("mean", "kappa", "coupling")
    positive_parameters = may_be_zero = ("kappa",)
    can_be_alike = True
    closed_form = False
    n_parameters = 5
    n_slots = 9  # the count; then the cosine and sine of each angle, of their sum and of their difference

    def __post_init__(self) -> None:
        super().__post_init__()
        check_unit(self.unit)
        if np.ndim(self.accuracy):
            if np.shape(self.accuracy) != (2,):
                raise InputError(f"accuracy must be one number, or one for each angle, not {self.accuracy!r}")
            first, second = map(float, self.accuracy)
            object.__setattr__(self, "accuracy", first if first == second else (first, second))

    @property
    def steps(self) -> np.ndarray:
        return np.minimum(np.full(2, RADIANS_PER[self.unit]) * self.accuracy, 2 * math.pi)

    @cached_property
    def _rounding(self) -> np.ndarray:
        return shrinkage(self.steps)

    def _shrinkages(self, averaged: bool) -> np.ndarray:
        return self._rounding if averaged else np.ones(2)

    def check_columns(self, columns: tuple[Hashable, ...]) -> None:
        if len(columns) != 2:
            raise InputError(f'BivariateVonMises describes a pair of columns, such as ("phi", "psi"), not {columns!r}')

    def survey(self, columns: list[pd.Series]) -> list[Survey]:
        return [Survey.of_numbers(angles_of(c, self.unit, self.signed), self.accuracy is None) for c in columns]

    def adapt(self, surveys: list[Survey]) -> Self:
        accuracy = self.accuracy or [survey.typical_step for survey in surveys]
        return replace(self, accuracy=accuracy, signed=all(map(is_signed, surveys)))

    def read(self, columns: list[pd.Series]) -> np.ndarray:
        return side_by_side(*[radians(column, self.unit, self.signed) for column in columns])

    def features(self, values: np.ndarray) -> Features:
        first, second = values.T
        angles = first, second, first + second, first - second
        return Features(~np.isnan(angles[2]), angles=angles, irregular=np.isnan(first) != np.isnan(second))

    def log_constant(self, values: np.ndarray, averaged: bool) -> np.ndarray | float:
        return ~np.isnan(values) @ np.log(self.steps) if averaged else 0.0

    def coordinates(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.hstack([np.cos(values), np.sin(values)])

    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        mean, kappa, coupling = self._unpack(parameters)
        shrinkages = self._shrinkages(averaged)
        turn = np.exp(1j * mean)
        waves = np.empty((*coupling.shape, 4), complex)
        waves[..., :2] = kappa * shrinkages * turn
        # 2 sin a sin b = cos(a - b) - cos(a + b)
        half = coupling * (shrinkages.prod() / 2) * turn[..., 0]
        waves[..., 2] = -half * turn[..., 1]
        waves[..., 3] = half * turn[..., 1].conj()
        constant = -log_normaliser(kappa[..., 0], kappa[..., 1], coupling) - kappa.sum(-1)
        return np.concatenate([constant[..., None], waves.view(float)], axis=-1)

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        parameters = estimate_sine_model(statistics.reshape(-1, self.n_slots), self._rounding)
        parameters[:, :2] /= RADIANS_PER[self.unit]
        return parameters.reshape(*statistics.shape[:-1], self.n_parameters)

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        kappa, log_fisher, of_coupling = self._information(parameters, statistics, certainty)
        return angle_cost(kappa, log_fisher).sum(-1) + of_coupling

    def cost_alike(
        self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray, members: np.ndarray
    ) -> np.ndarray:
        kappa, log_fisher, of_coupling = self._information(parameters, statistics, certainty)
        return scaled_angle_costs(kappa, log_fisher, members) + (of_coupling * members).sum(1)

    def _information(
        self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each angle's κ and log Fisher determinant, and the cost of the coupling.

        The determinant is factored into ρ, then each angle's mean and κ given what went before. Each factor is kept
        from going negative by itself. As one block, a flat angle would make the other one free.
        """
        _, kappa, coupling = self._unpack(parameters)
        model = moments(kappa[..., 0], kappa[..., 1], coupling)
        jacobian = shape_jacobian(kappa, coupling)
        of_shape = jacobian.swapaxes(-1, -2) @ model.covariance @ jacobian
        of_means = kappa * model.mean[..., :2] + (coupling * model.mean[..., 2])[..., None]
        of_means[..., 1] -= (coupling * model.cosine_product) ** 2 / (np.abs(of_means[..., 0]) + TINY)
        for i in range(2):  # Gaussian elimination leaves the factors on the diagonal
            ratios = of_shape[..., i + 1 :, i, None] / (of_shape[..., i, i, None, None] + TINY)
            of_shape[..., i + 1 :, :] -= ratios * of_shape[..., i, None, :]
        log_n = np.log(np.abs(statistics[..., 0] * certainty) + TINY)
        log_shape = np.log(np.abs(of_shape.diagonal(0, -2, -1)) + TINY) + log_n[..., None]
        log_angles = log_shape[..., :2] + np.log(np.abs(of_means) + TINY) + log_n[..., None]
        return kappa, log_angles - 2 * np.log(kappa), block_cost(-math.log(2), log_shape[..., 2], 1)

    def irregular_log_densities(self, values: np.ndarray, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        mean, kappa, coupling = self._unpack(parameters)
        seen, _, offsets = self._lone_angles(values, mean, averaged)
        over_other = log_over_other(coupling * offsets.imag, kappa.T[1 - seen])
        return kappa.T[seen] * (offsets.real - 1) + over_other - log_normaliser(kappa[:, 0], kappa[:, 1], coupling)

    def irregular_statistics(self, values: np.ndarray, parameters: np.ndarray, memberships: np.ndarray) -> np.ndarray:
        """The missing angle is replaced by its expected cosine and sine, given the other."""
        mean, kappa, coupling = self._unpack(parameters)
        seen, turns, offsets = self._lone_angles(values, mean, averaged=True)
        members = memberships > _NEGLIGIBLE_MEMBERSHIP
        expected = np.zeros(memberships.shape, complex)
        expected[members] = mean_of_other((coupling * offsets.imag)[members], kappa.T[1 - seen][members])
        # The estimate will shrink the missing angle as if it had been rounded, which it was not.
        expected *= memberships * (np.exp(1j * mean) / self._rounding).T[1 - seen]
        first = turns * (1 - seen)
        second = turns * seen
        waves = np.empty((len(parameters), 4), complex)
        waves[:, 0] = first @ memberships + seen @ expected
        waves[:, 1] = second @ memberships + (1 - seen) @ expected
        waves[:, 2] = turns @ expected
        waves[:, 3] = (first.conj() @ expected).conj() + second.conj() @ expected
        return np.concatenate([memberships.sum(0)[:, None], waves.view(float)], axis=1)

    def _lone_angles(
        self, values: np.ndarray, mean: np.ndarray, averaged: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which angle θ each row has; exp(iθ); and exp(i(θ - μ)) for each class, averaged over the step."""
        seen = np.isnan(values[:, 0]).astype(int)
        turns = np.exp(1j * np.fmax(values[:, 0], values[:, 1]))
        return seen, turns, turns[:, None] * (self._shrinkages(averaged) * np.exp(-1j * mean)).T[seen]

    def _unpack(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        kappa = np.maximum(parameters[..., 2:4], _LEAST_KAPPA)
        return parameters[..., :2] * RADIANS_PER[self.unit], kappa, parameters[..., 4]

    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        mean, kappa, coupling = self._unpack(parameters[classes])
        angles = mean.T + draw(kappa[:, 0], kappa[:, 1], coupling, random)
        return list(wrapped(angles) / RADIANS_PER[self.unit])

    def marginals(self, parameters: np.ndarray) -> list[Any]:
        (_, kappa, coupling) = self._unpack(parameters)
        scale = RADIANS_PER[self.unit]
        return [SineMarginal(parameters[:, i], kappa[:, i], kappa[:, 1 - i], coupling, scale) for i in range(2)]

    def conditional_means(self, values: np.ndarray, parameters: np.ndarray, column: int) -> np.ndarray:
        mean, kappa, coupling = self._unpack(parameters)
        pull = coupling * np.sin(values[:, 1 - column, None] - mean[:, 1 - column])
        return mean_of_other(pull, kappa[:, column]) * np.exp(1j * mean[:, column])

    def named(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        return {"mean": parameters[:, :2], "kappa": parameters[:, 2:4], "coupling": parameters[:, 4]}

    def describe(self, parameters: np.ndarray, columns: tuple[Hashable, ...]) -> dict[str, Any]:
        named = self.named(parameters)
        each = {f"{column} {name}": named[name][:, i] for i, column in enumerate(columns) for name in ("mean", "kappa")}
        return each | {f"{columns[0]},{columns[1]} coupling": named["coupling"]}

    def stated(self, named: Mapping[str, ArrayLike], columns: tuple[Hashable, ...]) -> tuple[Self, np.ndarray]:
        check_names(self, named)
        mean, kappa, coupling = (np.asarray(named[name], float) for name in self.parameter_names)
        if coupling.ndim != 1 or not mean.shape == kappa.shape == (len(coupling), 2):
            raise InputError("mean and kappa must have a pair of numbers for each class, and coupling one number")
        parameters = np.column_stack([mean, kappa, coupling])
        if not np.isfinite(parameters).all() or np.any(kappa < 0):
            raise InputError("every parameter must be finite, and kappa cannot be negative")
        if np.any(coupling**2 > kappa.prod(1) * (1 + 1e-12)):
            raise InputError("coupling must lie within ±√(κ1 κ2); for two modes, state two classes")
        return self, parameters
