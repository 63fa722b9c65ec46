"""Real values with Student's t distribution, whose tails are heavier than a normal one's."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import zeta

from mmlseq.base.coding import TINY, block_cost
from mmlseq.families.family import side_by_side
from mmlseq.families.gaussian import Gaussian

# 1 / df has a uniform prior between the inverses of these.
LEAST_DF = 1.25
MOST_DF = 200.0
_LOG_PRIOR = -math.log(1 / LEAST_DF - 1 / MOST_DF)


@dataclass(frozen=True, repr=False)
class StudentT(Gaussian):
    """A real attribute, with a ``mean``, a ``scale`` and degrees of freedom ``df`` in each class.

    Its sd is scale × √(df / (df - 2)). Its density is no product of features, so `Regression` always computes it.

    Parameters
    ----------
    accuracy : float, optional
        The step in which values were recorded. By default it is read off the data.
    """

    parameter_names = ("mean", "scale", "df")
    positive_parameters = ("scale", "df")

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        as_normal = super().cost(parameters, statistics, certainty * _efficiency(parameters[..., 2]))
        return as_normal + _df_cost(parameters[..., 2], statistics[..., 0] * certainty)

    def estimate_alike(self, parameters: np.ndarray, statistics: np.ndarray, members: np.ndarray) -> np.ndarray:
        alike = super().estimate_alike(parameters, statistics, members)
        return side_by_side(alike[..., 0], alike[..., 1], parameters[..., 2])

    def cost_alike(
        self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray, members: np.ndarray
    ) -> np.ndarray:
        as_normal = super().cost_alike(parameters, statistics, certainty * _efficiency(parameters[..., 2]), members)
        return as_normal + (_df_cost(parameters[..., 2], statistics[..., 0] * certainty) * members).sum(1)

    def marginals(self, parameters: np.ndarray) -> list[Any]:
        from scipy.stats import t

        return [t(parameters[..., 2], parameters[..., 0], parameters[..., 1])]

    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        mean, scale, df = parameters[classes].T
        return [mean + scale * random.standard_t(df)]


def tail_information(df: np.ndarray) -> np.ndarray:
    """What one row says of 1 / df, if the scale is known."""
    df = np.minimum(df, MOST_DF)
    return df**4 * ((zeta(2, df / 2) - zeta(2, df / 2 + 0.5)) / 4 - (df + 5) / (2 * df * (df + 1) * (df + 3)))


def _efficiency(df: np.ndarray) -> np.ndarray:
    """What one row says of the mean and the scale, as a share of what a normal one would."""
    return np.sqrt(df * (df + 1)) / (df + 3)


def _df_cost(df: np.ndarray, n: np.ndarray) -> np.ndarray:
    df = np.minimum(df, MOST_DF)
    information = tail_information(df) - 2 * df**3 / ((df + 1) ** 2 * (df + 3))  # less what the scale takes
    return block_cost(_LOG_PRIOR, np.log(np.abs(n * information) + TINY), 1)
