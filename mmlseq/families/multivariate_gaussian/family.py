"""A group of real columns with a joint normal distribution.

Complete rows near the middle of the data go through the kernel, as products of their columns. Those products would
cancel far from it, so far rows are irregular, as are partly missing ones, and are summed about each class's own mean.
The statistics are therefore in two parts:

    near   the count, and the sums of the gaps from ``centre`` and of their products
    far    the same about the class's mean, then the sum of the values, and the entropy of what was missing
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.coding import TINY
from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_GROUP_COLUMNS, refuse_above
from mmlseq.families.columns import Survey, numbers
from mmlseq.families.family import Family, Features, check_names, side_by_side
from mmlseq.families.gaussian import Gaussian
from mmlseq.families.multivariate_gaussian import covariances as matrices
from mmlseq.families.multivariate_gaussian.correlations import (
    correlation_cost,
    log_correlation_determinant,
    shrunk_correlations,
)
from mmlseq.families.multivariate_gaussian.covariances import diagonal, outer, packed, unpacked
from mmlseq.families.multivariate_gaussian.moments import Moments, moments_of, pooled

_NEAR_STEPS = 5e5  # within this many steps of the centre, products keep even the tightest class to four digits
_FARTHEST_MEAN = 1e120  # extrapolation can leave a sum with no count, and the mean's square must not overflow
_MOST_KERNEL_COLUMNS = 16  # past this, the products take more memory than they save time


@dataclass(frozen=True)
class MultivariateGaussian(Family):
    """A tuple of real columns, with a ``mean`` (classes, columns) and a ``covariance`` (classes, columns, columns).

    A partly missing row is coded by the marginal distribution of the values that it has. It counts as a whole row in
    the cost of a covariance, which overcharges slightly. Such rows, and all those of a group of over 16 columns, are
    several times slower. Exactly collinear columns get the spread of their accuracies, down to about 3 × 10⁻⁷ of their
    sd; with a finer accuracy than that, drop one of them.

    Parameters
    ----------
    accuracy : float or sequence of float, optional
        The step in which values were recorded, for all columns or for each. By default it is read off the data.
    """

    accuracy: Any = None
    size: int = field(default=0, kw_only=True, repr=False)
    low: Any = field(default=None, kw_only=True, repr=False)
    high: Any = field(default=None, kw_only=True, repr=False)
    centre: Any = field(default=None, kw_only=True, repr=False)

    parameter_names = ("mean", "covariance")
    closed_form = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("accuracy", "low", "high", "centre"):
            if np.ndim(value := getattr(self, name)):
                object.__setattr__(self, name, tuple(map(float, value)))

    @property
    def n_parameters(self) -> int:
        return self.size * (self.size + 3) // 2

    @property
    def n_slots(self) -> int:
        return 2 * (1 + self.n_parameters) + self.size + 1

    @cached_property
    def _steps(self) -> np.ndarray:
        return np.broadcast_to(self.accuracy or 0.0, self.size)

    @cached_property
    def _rounding(self) -> np.ndarray:
        return np.diag(self._steps**2 / 12)

    @cached_property
    def _centre(self) -> np.ndarray:
        return np.broadcast_to(self.centre or 0.0, self.size)

    @cached_property
    def _each_column(self) -> Gaussian:
        return Gaussian(self._steps, low=np.array(self.low), high=np.array(self.high))

    def check_columns(self, columns: tuple[Hashable, ...]) -> None:
        if len(columns) < 2:
            raise InputError('MultivariateGaussian describes a group of columns, as in {("x", "y"): ...}')
        refuse_above(MAX_GROUP_COLUMNS, len(columns), "columns in a group")
        if np.ndim(self.accuracy) and len(self.accuracy) != len(columns):
            raise InputError(f"accuracy must be one number, or one for each of {columns!r}")

    def survey(self, columns: list[pd.Series]) -> list[Survey]:
        return [Survey.of_numbers(numbers(column), distinct=True) for column in columns]

    def adapt(self, surveys: list[Survey]) -> Self:
        steps = np.broadcast_to(self.accuracy or [survey.typical_step for survey in surveys], len(surveys))
        low, high = zip(*[survey.bounds for survey in surveys], strict=True)
        centre = [survey.distinct[len(survey.distinct) // 2] if survey.count else 0.0 for survey in surveys]
        return replace(self, accuracy=steps, size=len(surveys), low=low, high=high, centre=centre)

    def read(self, columns: list[pd.Series]) -> np.ndarray:
        return side_by_side(*map(numbers, columns))

    def features(self, values: np.ndarray) -> Features:
        some = ~np.isnan(values).all(1)
        if self.centre is None or self.size > _MOST_KERNEL_COLUMNS:
            return Features(np.zeros(len(values), bool), irregular=some)
        gaps = (values - self._centre).T.copy()
        near = (np.abs(gaps) <= _NEAR_STEPS * self._steps[:, None]).all(0)
        gaps[:, ~near] = 0
        products = [gaps[i] * gaps[j] for i, j in zip(*matrices.triangle(self.size)[:2], strict=True)]
        return Features(near, linear=(*gaps, *products), irregular=some & ~near)

    def log_constant(self, values: np.ndarray, averaged: bool) -> np.ndarray | float:
        return (~np.isnan(values) * np.log(self._steps)).sum(1) if averaged else 0.0

    def _split(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return parameters[..., : self.size], unpacked(parameters[..., self.size :])

    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        mean, covariance = self._split(parameters)
        white, log_peak = matrices.whitening(covariance)
        precision = white.mT @ white
        offset = white @ (mean - self._centre)[..., None]
        constant = log_peak - 0.5 * ((offset**2).sum((-2, -1)) + averaged * (precision * self._rounding).sum((-2, -1)))
        coefficients = np.zeros((*parameters.shape[:-1], self.n_slots))
        near = [constant[..., None], (white.mT @ offset)[..., 0], packed(precision * (np.eye(self.size) / 2 - 1))]
        coefficients[..., : 1 + self.n_parameters] = np.concatenate(near, -1)
        return coefficients

    def irregular_log_densities(self, values: np.ndarray, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        (mean, covariance) = self._split(parameters)
        densities = np.empty((len(values), len(parameters)))
        for rows, seen in matrices.patterns(values):
            white, log_peak = matrices.whitening(covariance[:, seen][:, :, seen])
            log_peak -= 0.5 * averaged * (white**2 * diagonal(self._rounding)[seen]).sum((1, 2))
            z = white @ (values[rows].T[seen] - mean[:, seen, None])
            densities[rows] = log_peak - 0.5 * np.einsum("kcr,kcr->rk", z, z)
        return densities

    def irregular_statistics(self, values: np.ndarray, parameters: np.ndarray, memberships: np.ndarray) -> np.ndarray:
        """Missing values count as what each class expects of them, with the spread that remains."""
        (mean, covariance) = self._split(parameters)
        n = memberships.sum(0)
        sums = np.zeros(mean.shape)
        products = np.zeros(covariance.shape)
        entropy = np.zeros(len(n))
        for rows, seen in matrices.patterns(values):
            weights, unknown, missing_entropy = matrices.completion(covariance, seen)
            gaps = values[rows].T[seen] - mean[:, seen, None]
            members = memberships[rows].T
            shares = gaps * members[:, None]
            count = members.sum(1)[:, None, None]
            sums += (weights @ shares.sum(2, keepdims=True))[..., 0]
            products += weights @ (shares @ gaps.mT + count * self._rounding[seen][:, seen]) @ weights.mT
            products += count * unknown
            entropy += count[:, 0, 0] * missing_entropy
        return self._as_far(n, sums, products, n[:, None] * mean + sums, entropy)

    def _as_far(
        self, n: np.ndarray, gaps: np.ndarray, products: np.ndarray, totals: np.ndarray, entropy: np.ndarray
    ) -> np.ndarray:
        near = np.zeros((*n.shape, 1 + self.n_parameters))
        return np.concatenate([near, n[..., None], gaps, packed(products), totals, entropy[..., None]], -1)

    def _moments(self, statistics: np.ndarray) -> Moments:
        """Both parts together. The scatter includes that of values within their steps."""
        width = 1 + self.n_parameters
        n, offset, scatter = moments_of(statistics[..., :width], self.size)
        far_n, _, far_scatter = moments_of(statistics[..., width : 2 * width], self.size)
        near = n, self._centre + offset, scatter + n[..., None, None] * self._rounding
        far_mean = statistics[..., 2 * width : -1] / (far_n[..., None] + TINY)
        return pooled(near, (far_n, far_mean.clip(-_FARTHEST_MEAN, _FARTHEST_MEAN), far_scatter))

    def pool(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        n, mean, scatter = pooled(self._moments(first), self._moments(second))
        return self._as_far(n, 0 * mean, scatter, n[..., None] * mean, first[..., -1] + second[..., -1])

    def overshoots(self, ahead: np.ndarray, now: np.ndarray) -> np.ndarray:
        scatter = self._moments(now)[2]
        margin = (self._moments(ahead)[2] - scatter / 2) / outer(np.sqrt(np.abs(diagonal(scatter))) + 1e-100)
        return np.linalg.eigvalsh(margin)[..., 0] < 0

    def misfit(self, parameters: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        """With missing values, EM's bound on it, which is tight at the parameters that the statistics came from."""
        (n, average, scatter) = self._moments(statistics)
        (mean, covariance) = self._split(parameters)
        white, log_peak = matrices.whitening(covariance)
        distance = ((white @ (average - mean)[..., None]) ** 2).sum((-2, -1))
        return n * (distance / 2 - log_peak) + (white @ scatter * white).sum((-2, -1)) / 2 - statistics[..., -1]

    def _by_column(self, moments: Moments) -> np.ndarray:
        """The statistics of each column as a Gaussian of its own."""
        n, mean, scatter = moments
        spread = np.maximum(diagonal(scatter) - n[..., None] * diagonal(self._rounding), 0)
        return side_by_side(np.broadcast_to(n[..., None], mean.shape), mean, spread)

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        n, average, scatter = self._moments(statistics)
        average = np.where(n[..., None] > 1e-50, average, self._centre)
        return self._joined(self._each_column.estimate(self._by_column((n, average, scatter))), n, scatter)

    def _joined(self, columns: np.ndarray, n: np.ndarray, scatter: np.ndarray) -> np.ndarray:
        """Parameters from each column's mean and sd, and the scatter's correlations as the message shrinks them."""
        mean = columns[..., 0]
        sd = columns[..., 1]
        scale = np.sqrt(np.maximum(diagonal(scatter), n[..., None] * diagonal(self._rounding)) + TINY)
        sample = np.where(np.eye(self.size), 1, np.clip(scatter / outer(scale), -1, 1))
        correlations = shrunk_correlations(sample, n, diagonal(self._rounding) / sd**2)
        return np.concatenate([mean, packed(correlations * outer(sd))], -1)

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        moments = self._moments(statistics)
        (mean, covariance) = self._split(parameters)
        sd = np.minimum(np.sqrt(diagonal(covariance)), self._each_column.range)
        columns = self._each_column.cost(side_by_side(mean, sd), self._by_column(moments), certainty[..., None])
        return columns.sum(-1) + correlation_cost(covariance, moments[0] * certainty, self.size + 2)

    def estimate_given(
        self, statistics: np.ndarray, fixed: np.ndarray, certainty: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A class's mean, or its covariance, may be frozen as a whole."""
        free = np.isnan(fixed)
        (fixed_mean, fixed_covariance) = self._split(fixed)
        parts = free[..., : self.size], free[..., self.size :]
        if any(np.any(part.any(-1) != part.all(-1)) for part in parts):
            raise InputError("freeze the whole of a class's mean or covariance, or none of it")
        (free_mean, free_covariance) = (p[..., 0] for p in parts)
        (n, average, scatter) = self._moments(statistics)
        given = side_by_side(fixed_mean, np.sqrt(diagonal(fixed_covariance)))
        columns, costs = self._each_column.estimate_given(
            self._by_column((n, average, scatter)), given, certainty[..., None]
        )
        scatter = scatter + n[..., None, None] * outer(average - columns[..., 0])
        parameters = np.where(free, self._joined(columns, n, scatter), fixed)
        covariance = self._split(parameters)[1]
        rest = -0.5 * log_correlation_determinant(covariance) * free_mean
        rest += correlation_cost(covariance, n * certainty, self.size + 1) * free_covariance
        return parameters, np.where(free.all(-1), self.cost(parameters, statistics, certainty), costs.sum(-1) + rest)

    def marginals(self, parameters: np.ndarray) -> list[Any]:
        mean, covariance = self._split(parameters)
        columns = side_by_side(mean, np.sqrt(diagonal(covariance)))
        return [Gaussian().marginals(columns[:, i])[0] for i in range(self.size)]

    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        (mean, covariance) = self._split(parameters)
        values = random.standard_normal((len(classes), self.size))
        for k, root in enumerate(np.linalg.cholesky(covariance)):
            values[classes == k] = mean[k] + values[classes == k] @ root.T
        return list(values.T)

    def conditional_means(self, values: np.ndarray, parameters: np.ndarray, column: int) -> np.ndarray:
        (mean, covariance) = self._split(parameters)
        means = np.empty((len(values), len(parameters)))
        for rows, seen in matrices.patterns(values):
            weights = matrices.completion(covariance, seen)[0][:, column]
            means[rows] = mean[:, column] + np.einsum("kc,kcr->rk", weights, values[rows].T[seen] - mean[:, seen, None])
        return means

    def named(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.parameter_names, self._split(parameters), strict=True))

    def describe(self, parameters: np.ndarray, columns: tuple[Hashable, ...]) -> dict[str, Any]:
        mean, covariance = self._split(parameters)
        table: dict[str, Any] = {}
        sd = np.sqrt(diagonal(covariance))
        for i, column in enumerate(columns):
            table |= {f"{column} mean": mean[:, i], f"{column} sd": sd[:, i]}
        for i, j in combinations(range(self.size if self.size <= 4 else 0), 2):  # more pairs would swamp the table
            table[f"{columns[i]}, {columns[j]} correlation"] = covariance[:, i, j] / (sd[:, i] * sd[:, j])
        return table

    def stated(self, named: Mapping[str, ArrayLike], columns: tuple[Hashable, ...]) -> tuple[Self, np.ndarray]:
        check_names(self, named)
        (mean, covariance) = (np.asarray(named[name], float) for name in self.parameter_names)
        size = len(columns)
        if mean.shape[1:] != (size,) or covariance.shape not in ((size, size), (len(mean), size, size)):
            raise InputError(f"mean must be classes by {size}, and covariance classes by {size} by {size}")
        covariance = np.broadcast_to(covariance, (len(mean), size, size))
        if not (np.isfinite(mean).all() and np.isfinite(covariance).all() and np.all(diagonal(covariance) > 0)):
            raise InputError("means must be finite, and variances finite and positive")
        correlations = covariance / outer(np.sqrt(diagonal(covariance)))
        if not np.allclose(correlations, correlations.mT) or np.linalg.eigvalsh(correlations).min() < 1e-14:
            raise InputError("each covariance must be symmetric and positive definite")
        return replace(self, size=size), np.concatenate([mean, packed(covariance)], -1)
