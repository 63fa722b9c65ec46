"""Counts with a Poisson distribution."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import gammaln

from mmlseq.base.coding import TINY, block_cost
from mmlseq.families.columns import Survey, counts, draw_counts, refuse_where
from mmlseq.families.dependent import Dependent
from mmlseq.families.family import Features, side_by_side
from mmlseq.families.optional import check_sign

LEAST_RATE = 1e-100  # stands for 0 in costs
_LARGEST_COUNT = 1e12  # x ln(rate) cancels with ln x!, leaving an error here of about 0.003 nits


@dataclass(frozen=True, repr=False)
class Poisson(Dependent):
    """A count, with a ``rate`` in each class. The rate's prior is exponential, with the column's mean.

    A count is at most 10¹², where rounding costs its log probability about 0.003 nits of precision.
    """

    prior_mean: Any = field(default=None, kw_only=True, repr=False)
    high: Any = field(default=None, kw_only=True, repr=False)
    # A rate of 0 needs a symbol for "above zero" to forbid, since the kernel cannot multiply a count of 0 by ln 0.
    zero_rates: bool = field(default=False, kw_only=True, repr=False)

    parameter_names = ("rate",)
    positive_parameters = ("rate",)
    may_be_zero = ("rate",)
    stacked_fields = ("prior_mean", "high")
    discrete = True

    @property
    def n_slots(self) -> int:
        return 4 if self.zero_rates else 2

    def adapt(self, surveys: list[Survey]) -> Self:
        return replace(self, prior_mean=prior_mean_of(surveys[0]), high=max(surveys[0].bounds[1], 0))

    def read(self, columns: list[pd.Series]) -> np.ndarray:
        values = counts(columns[0])
        advice = "fit this column as NegativeBinomial() or Gaussian()"
        refuse_where(values > _LARGEST_COUNT, columns[0], f"is past Poisson's limit of {_LARGEST_COUNT:.0e}; {advice}")
        return values

    def features(self, values: np.ndarray) -> Features:
        above_zero = (values > 0).astype(np.int32) if self.zero_rates else None
        return Features(~np.isnan(values), linear=(values,), symbols=above_zero)

    def log_constant(self, values: np.ndarray, averaged: bool) -> np.ndarray:
        return -gammaln(np.fmax(values, 0) + 1)

    def coordinates(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.sqrt(values)[:, None]

    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        rate = parameters[..., 0]
        if self.zero_rates:
            return side_by_side(-rate, np.log(rate + (rate == 0)), 0, np.where(rate == 0, -np.inf, 0))
        return side_by_side(-rate, np.log(rate))

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        return side_by_side((np.maximum(statistics[..., 1], 0) + 0.5) / (statistics[..., 0] + 1 / self.prior_mean))

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        return rate_cost(self.prior_mean, parameters[..., 0], statistics[..., 0] * certainty)

    def allowing(self, name: str, values: np.ndarray) -> Self:
        check_sign(self, name, values)
        return replace(self, zero_rates=self.zero_rates or not values.all())

    def forbidding(self, parameters: np.ndarray) -> np.ndarray:
        return parameters == 0

    def marginals(self, parameters: np.ndarray) -> list[Any]:
        from scipy.stats import poisson

        return [poisson(parameters[..., 0])]

    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        return [draw_counts(parameters[:, 0][classes], random)]


def prior_mean_of(survey: Survey) -> float:
    return max(survey.total, 0.5) / max(survey.count, 1)


def rate_cost(prior_mean: Any, rate: np.ndarray, n: np.ndarray) -> np.ndarray:
    rate = np.maximum(rate, LEAST_RATE)
    log_prior = -np.log(prior_mean) - rate / prior_mean
    # The prior falls steeply, so the guard against few data must not hide the cost of a far-off rate.
    return block_cost(log_prior, np.log((n + 1 / prior_mean) / rate + TINY), 1)
