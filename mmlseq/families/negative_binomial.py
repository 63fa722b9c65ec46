"""Overdispersed counts with a negative binomial distribution.

It is not exponential in its size, so a class's statistics are a histogram. A small count has a cell of its own, and the
kernel looks its probability up. A large one is an irregular row: its probability is exact, and it is shared between
nearby cells by the weights of polynomial interpolation.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import betaln

from mmlseq.base.coding import TINY, block_cost
from mmlseq.families.columns import Survey, counts, draw_counts
from mmlseq.families.dependent import Dependent
from mmlseq.families.family import Features, side_by_side
from mmlseq.families.grids import minimiser
from mmlseq.families.poisson import LEAST_RATE, prior_mean_of, rate_cost

_OWN_CELLS = 128
_CELL_GROWTH = 1.1
_SHARED_BETWEEN = 8
_LOG_SIZES = np.arange(-7, 13.1, 0.25)
_SIZES = np.exp(_LOG_SIZES)
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(16)


@dataclass(frozen=True, repr=False)
class NegativeBinomial(Dependent):
    """A count, with a ``mean`` and a ``size`` in each class. Its variance is mean + mean² / size.

    A size lies between 0.001 and 440,000. Counts from 128 up bypass the compiled kernel, and are several times slower.
    """

    prior_mean: Any = field(default=None, kw_only=True, repr=False)
    high: Any = field(default=_OWN_CELLS - 1, kw_only=True, repr=False)

    parameter_names = ("mean", "size")
    positive_parameters = ("mean", "size")
    may_be_zero = ("mean",)
    stacked_fields = ("prior_mean", "high")
    discrete = True

    @cached_property
    def cells(self) -> np.ndarray:
        """The count that each cell of the histogram stands for."""
        # Their number is rounded up, so that many attributes have the same cells and can share their calls.
        high = np.max(self.high)
        if high < _OWN_CELLS:
            return np.arange(max(1 << int(high).bit_length(), _SHARED_BETWEEN), dtype=float)
        n_wide = (math.ceil(math.log(high / _OWN_CELLS, _CELL_GROWTH) / _SHARED_BETWEEN) + 1) * _SHARED_BETWEEN
        return np.r_[np.arange(_OWN_CELLS), _OWN_CELLS * _CELL_GROWTH ** np.arange(n_wide)]

    @cached_property
    def _choices(self) -> np.ndarray:
        return _log_choices(self.cells[:, None], _SIZES)

    @property
    def n_slots(self) -> int:
        return 1 + len(self.cells)

    def stacking_key(self) -> Hashable:
        return type(self), len(self.cells), self.prior_mean is None

    def adapt(self, surveys: list[Survey]) -> Self:
        return replace(self, prior_mean=prior_mean_of(surveys[0]), high=max(surveys[0].bounds[1], 0))

    def read(self, columns: list[pd.Series]) -> np.ndarray:
        return counts(columns[0])

    def features(self, values: np.ndarray) -> Features:
        limit = min(len(self.cells), _OWN_CELLS)
        small = values < limit
        return Features(small, symbols=np.where(small, values, 0).astype(np.int32), irregular=values >= limit)

    def coordinates(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.log1p(values)[:, None]

    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        coefficients = np.zeros((*parameters.shape[:-1], self.n_slots))
        coefficients[..., 1:] = _log_probability(self.cells, parameters[..., :1], parameters[..., 1:])
        return coefficients

    def irregular_log_densities(self, values: np.ndarray, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        distinct, rows, _ = _grouped(self, values.tobytes())
        return _log_probability(distinct[:, None], parameters[:, 0], parameters[:, 1])[rows]

    def irregular_statistics(self, values: np.ndarray, parameters: np.ndarray, memberships: np.ndarray) -> np.ndarray:
        distinct, rows, into_slots = _grouped(self, values.tobytes())
        n = len(parameters)
        tallies = np.bincount((rows[:, None] * n + np.arange(n)).ravel(), memberships.ravel())
        return (into_slots @ tallies.reshape(len(distinct), n)).T

    def _shares(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells near each value and their Lagrange weights, both (cells, values)."""
        first = np.searchsorted(self.cells, values) - _SHARED_BETWEEN // 2
        first = np.clip(first, _OWN_CELLS * (self.high >= _OWN_CELLS), len(self.cells) - _SHARED_BETWEEN)
        places = first + np.arange(_SHARED_BETWEEN)[:, None]
        nodes = self.cells[places]
        weights = np.ones(places.shape)
        for i, node in enumerate(nodes):
            others = np.arange(_SHARED_BETWEEN) != i
            weights[others] *= (values - node) / (nodes[others] - node)
        return places, weights

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        return self._estimate(statistics, np.full(2, np.nan))

    def _estimate(self, statistics: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        n = np.maximum(statistics[..., :1], 0)
        total = np.maximum((statistics[..., 1:] * self.cells).sum(-1, keepdims=True), 0)
        prior_mean = np.expand_dims(self.prior_mean, -1)
        mean = np.where(np.isnan(fixed[..., :1]), (total + 0.5) / (n + 1 / prior_mean), fixed[..., :1])
        lengths = n * _SIZES * np.log1p(mean / _SIZES) + total * np.log1p(_SIZES / np.maximum(mean, LEAST_RATE))
        lengths -= np.einsum("...c,cs->...s", statistics[..., 1:], self._choices)
        lengths += _mean_cost(prior_mean, mean, _SIZES, n) + _size_cost(mean, _SIZES, n, roughly=True)
        size = np.where(np.isnan(fixed[..., 1]), np.exp(minimiser(_LOG_SIZES, lengths)), fixed[..., 1])
        return side_by_side(mean[..., 0], size)

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        return self._costs(parameters, statistics, certainty).sum(-1)

    def estimate_given(
        self, statistics: np.ndarray, fixed: np.ndarray, certainty: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        parameters = self._estimate(statistics, fixed)
        return parameters, (self._costs(parameters, statistics, certainty) * np.isnan(fixed)).sum(-1)

    def _costs(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        """Each parameter is a block of its own, or a size that the data cannot resolve would hide the mean's cost."""
        mean = parameters[..., 0]
        size = parameters[..., 1]
        n = np.maximum(statistics[..., 0], 0) * certainty
        return side_by_side(_mean_cost(self.prior_mean, mean, size, n), _size_cost(mean, size, n))

    def forbidding(self, parameters: np.ndarray) -> np.ndarray:
        return parameters == 0

    def moments(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        mean, size = parameters.T
        return {"mean": mean, "sd": np.sqrt(mean + mean**2 / size)}

    def marginals(self, parameters: np.ndarray) -> list[Any]:
        from scipy.stats import nbinom

        return [nbinom(parameters[..., 1], parameters[..., 1] / parameters.sum(-1))]

    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        mean, size = parameters[classes].T
        return [draw_counts(random.gamma(size, mean / size), random)]


@lru_cache(maxsize=64)
def _grouped(family: NegativeBinomial, values: bytes) -> tuple[np.ndarray, np.ndarray, Any]:
    """Distinct counts, each row's among them, and what each adds to the statistics. Every pass brings the same rows."""
    from scipy.sparse import csr_array

    rows, distinct = pd.factorize(np.frombuffer(values))
    places, weights = family._shares(distinct)
    slots = np.vstack([0 * places[0], places + 1])
    shares = np.vstack([np.ones(len(distinct)), weights])
    columns = np.tile(np.arange(len(distinct)), len(slots))
    return distinct, rows, csr_array((shares.ravel(), (slots.ravel(), columns)), (family.n_slots, len(distinct)))


def _log_choices(x: np.ndarray, size: np.ndarray) -> np.ndarray:
    return -betaln(size, x + 1) - np.log(x + size)


def _log_probability(x: np.ndarray, mean: np.ndarray, size: np.ndarray) -> np.ndarray:
    logs = _log_choices(x, size) - size * np.log1p(mean / size) - x * np.log1p(size / (mean + (mean == 0)))
    return logs if np.all(mean) else np.where((mean == 0) & (x > 0), -np.inf, logs)


def _mean_cost(prior_mean: Any, mean: np.ndarray, size: np.ndarray, n: np.ndarray) -> np.ndarray:
    """That of a Poisson rate, from as many rows as would carry the same information."""
    return rate_cost(prior_mean, mean, n / (1 + mean / size))


def _size_cost(mean: np.ndarray, size: np.ndarray, n: np.ndarray, roughly: bool = False) -> np.ndarray:
    """Sizes too large to tell from Poisson cost what the first of them does."""
    size = 1 / (1 / size + 1 / (1 + mean * np.sqrt(n)))
    return block_cost(log_size_prior(size), np.log(np.abs(n * size_information(mean, size, roughly)) + TINY), 1)


def log_size_prior(size: np.ndarray) -> np.ndarray:
    """The density of ln size, where 1 / sqrt(size) is half-Cauchy."""
    return np.log(np.sqrt(size) / (1 + size) / math.pi)


def size_information(mean: np.ndarray, size: np.ndarray, roughly: bool = False) -> np.ndarray:
    """What one row says of ln size."""
    excess = mean / (mean + size)
    if roughly:  # the first term of Fisher's series, which has the right slope
        return 0.5 * excess**2 * size / (size + 1)
    u = -np.expm1(np.log((_POINTS + 1) / 2) / size[..., None])  # the whole series, as an integral
    z = np.minimum(excess[..., None] * u, 1 - 1e-16)
    return size * ((-np.log1p(-z) - z) / u * _WEIGHTS).sum(-1) / 2
