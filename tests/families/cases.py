"""The families that test_every_family.py runs over. To test another, add it to CASES."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

import mmlseq
from mmlseq.engine.inputs import columns_of

TRANSITIONS, INITIAL = np.array([[0.9, 0.1], [0.2, 0.8]]), np.array([0.3, 0.7])


@dataclass(frozen=True)
class Case:
    """``log_density(row, **one class's parameters)`` is an independent oracle. A row may be partly missing.

    ``grid`` holds all the values, or all the likely ones, that a column could be recorded as.
    """

    label: str
    family: mmlseq.Family
    parameters: dict  # of two classes
    log_density: Callable
    grid: np.ndarray
    name: Hashable = "x"
    # Expected statistics add the entropy of what is missing to the misfit. It cancels in every comparison.
    misfit_has_entropy: bool = False

    @property
    def columns(self):
        return list(columns_of(self.name))

    def model(self):
        return mmlseq.Model.from_parameters(
            {self.name: self.family}, {self.name: self.parameters}, TRANSITIONS, INITIAL
        )

    def table(self, n_rows, seed=0, missing=0.0):
        table = self.model().sample(n_rows, seed=seed)
        table[self.columns] = table[self.columns].mask(
            np.random.default_rng(seed + 1).random((n_rows, len(self.columns))) < missing
        )
        return table

    def log_densities(self, table):
        classes = [{name: values[k] for name, values in self.parameters.items()} for k in range(2)]
        rows = table[self.columns].to_numpy()
        return np.array(
            [[0 if pd.isna(row).all() else self.log_density(row, **one) for one in classes] for row in rows], float
        )


def log_normal(row, log_mean, log_sd, zero=0):
    return np.log(1 - zero) + stats.lognorm.logpdf(row[0], log_sd, scale=np.exp(log_mean)) if row[0] else np.log(zero)


def gamma(row, mean, shape, zero=0):
    return np.log(1 - zero) + stats.gamma.logpdf(row[0], shape, scale=mean / shape) if row[0] else np.log(zero)


def negative_binomial(row, mean, size):
    return stats.nbinom.logpmf(row[0], size, size / (size + mean))


def multivariate(row, mean, covariance):
    seen = ~np.isnan(row)
    return stats.multivariate_normal.logpdf(row[seen], np.array(mean)[seen], np.array(covariance)[np.ix_(seen, seen)])


def sine_model(row, mean, kappa, coupling):
    """By brute force over a grid, for the normaliser and for a missing angle."""

    def integral(a, b):
        return np.exp(kappa[0] * np.cos(a) + kappa[1] * np.cos(b) + coupling * np.sin(a) * np.sin(b)).mean()

    circle = np.arange(64) * (2 * np.pi / 64)
    a, b = (circle if np.isnan(offset) else offset for offset in np.radians(row - mean))
    return np.log(integral(a, b) / integral(circle, circle[:, None]) / (2 * np.pi) ** np.sum(~np.isnan(row)))


STEPS = np.arange(1, 8000) * 0.02
CASES = [
    Case(
        "gaussian",
        mmlseq.Gaussian(0.02),
        {"mean": [-1, 4], "sd": [1, 2]},
        lambda row, mean, sd: stats.norm.logpdf(row[0], mean, sd),
        STEPS - 80,
    ),
    Case(
        "poisson",
        mmlseq.Poisson(),
        {"rate": [2, 11]},
        lambda row, rate: stats.poisson.logpmf(row[0], rate),
        np.arange(80),
    ),
    Case(
        "von mises",
        mmlseq.VonMises("degrees", 1),
        {"mean": [-60, 120], "kappa": [9, 3]},
        lambda row, mean, kappa: stats.vonmises.logpdf(np.radians(row[0]), kappa, np.radians(mean)),
        np.arange(-180, 180),
    ),
    Case(
        "categorical",
        mmlseq.Categorical(["a", "b", "c"]),
        {"probabilities": [[0.8, 0.1, 0.1], [0.1, 0.2, 0.7]]},
        lambda row, probabilities: np.log(probabilities["abc".index(row[0])]),
        np.array(["a", "b", "c"]),
    ),
    Case("log-normal", mmlseq.LogNormal(0.02), {"log_mean": [0.5, 2.5], "log_sd": [0.7, 0.4]}, log_normal, STEPS),
    Case(
        "log-normal with zeros",
        mmlseq.LogNormal(0.02),
        {"log_mean": [0.5, 2.5], "log_sd": [0.7, 0.4], "zero": [0.3, 0.1]},
        log_normal,
        np.r_[0, STEPS],
    ),
    Case("gamma", mmlseq.Gamma(0.02), {"mean": [2, 15], "shape": [2, 8]}, gamma, STEPS),
    Case(
        "gamma with zeros",
        mmlseq.Gamma(0.02),
        {"mean": [2, 15], "shape": [2, 8], "zero": [0.3, 0.1]},
        gamma,
        np.r_[0, STEPS],
    ),
    Case(
        "small counts",
        mmlseq.NegativeBinomial(),
        {"mean": [2, 25], "size": [1.5, 9]},
        negative_binomial,
        np.arange(300),
    ),
    Case(
        "large counts",
        mmlseq.NegativeBinomial(),
        {"mean": [90, 1500], "size": [1.5, 40]},
        negative_binomial,
        np.arange(4000),
    ),
    Case(
        "full covariance",
        mmlseq.MultivariateGaussian(0.1),
        {"mean": [[1, -1], [3, 2]], "covariance": [[[1, 0.8], [0.8, 1]], [[1, -0.6], [-0.6, 2]]]},
        multivariate,
        np.arange(-70, 90) * 0.1,
        ("x", "y"),
    ),
    Case(
        "sine model",
        mmlseq.BivariateVonMises("degrees", 2),
        {"mean": [[-60, -45], [-120, 170]], "kappa": [[12, 9], [4, 6]], "coupling": [-7, 3]},
        sine_model,
        np.arange(-180, 180, 2),
        ("x", "y"),
        misfit_has_entropy=True,
    ),
]
