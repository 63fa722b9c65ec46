"""How a joint normal distribution is stated: partial correlations, then spreads, then means.

These are far from independent, so each is chosen to make up for the rounding of those before it.
"""

import math
from functools import reduce

import numpy as np

from experiments.audit.channel import Description
from experiments.audit.grids import MESH, on_mesh
from experiments.audit.parameters import Estimate, describe_log_spread, describe_mean, describe_parameters
from mmlseq import Gaussian, MultivariateGaussian
from mmlseq.families.multivariate_gaussian.covariances import outer, packed

_ARCTANHS = np.linspace(-16, 16, MESH)
_NUDGE = 1e-5


class _Targets:
    """The best value for each parameter in turn, given the covariance of their estimates. The receiver has none."""

    def __init__(self, values: np.ndarray | None = None, covariance: np.ndarray | None = None) -> None:
        self._values, self._root = values, None if covariance is None else np.linalg.cholesky(covariance)
        self.stated: list[float] = []

    @property
    def next(self) -> float | None:
        return None if self._values is None else float(self._values[len(self.stated)])

    def state(self, value: float) -> None:
        if self._values is not None and self._root is not None:
            i = len(self.stated)
            self._values = self._values + self._root[:, i] / self._root[i, i] * (value - self._values[i])
        self.stated.append(value)


def gaussians_of(family: MultivariateGaussian) -> list[Gaussian]:
    """Each column's accuracy and range."""
    settings = zip(family.accuracy, family.low, family.high, strict=True)
    return [Gaussian(accuracy, low=low, high=high) for accuracy, low, high in settings]


@describe_parameters.register
def _joint(family: MultivariateGaussian, n: float, estimate: Estimate | None) -> Description:
    size, columns = family.size, gaussians_of(family)
    ranges = np.array([column.range for column in columns])
    wanted = None if estimate is None else family.named(estimate.parameters[None])
    shape = _Targets() if wanted is None else _shape_targets(wanted["covariance"][0] / outer(ranges), n)
    correlations = np.ones((1, 1))
    while len(correlations) < size:
        correlations = yield from _describe_correlations(correlations, n, shape)
    of_spreads = _of_log_spreads(correlations)
    for column, information in zip(columns, _information_in_turn(of_spreads), strict=True):
        shape.state((yield from describe_log_spread(column, n * information, shape.next)))
    covariance = _covariance(np.array(shape.stated), size) * outer(ranges)
    means = _Targets() if wanted is None else _Targets(wanted["mean"][0], covariance)
    for column, information in zip(columns, _information_in_turn(covariance), strict=True):
        means.state((yield from describe_mean(column, n * information, means.next)))
    return np.r_[means.stated, packed(covariance)]


def _information_in_turn(covariance: np.ndarray) -> np.ndarray:
    """About each estimate, given those before it."""
    return np.linalg.cholesky(covariance).diagonal() ** -2.0


def _of_log_spreads(correlations: np.ndarray) -> np.ndarray:
    """The covariance, for one row, of the estimates of ln sd once the correlations are known."""
    return np.linalg.inv(np.eye(len(correlations)) + correlations * np.linalg.inv(correlations))


def _describe_correlations(later: np.ndarray, n: float, targets: _Targets) -> Description:
    """Put a column before those whose correlations, given it, are ``later``."""
    # Under a uniform prior on the matrix, these are independent betas (Lewandowski, Kurowicka and Joe).
    log_prior = -(len(later) + 1) * np.log(np.cosh(_ARCTANHS))
    # sinh(arctanh r) is a standardised slope u, and the slopes' estimates have the covariance later + u u' * scaling.
    scaling, slopes, possible = _of_log_spreads(later) + 0.5, np.zeros(0), np.sinh(_ARCTANHS)
    for i in range(len(later)):
        cross = later[i, :i, None] + np.outer(slopes * scaling[i, :i], possible)
        explained = cross * np.linalg.solve(later[:i, :i] + outer(slopes) * scaling[:i, :i], cross)
        variance = 1 + possible**2 * scaling[i, i] - explained.sum(0)
        information = (n + len(later) + 1) * (1 + possible**2) / variance  # the prior's curvature counts as rows
        targets.state((yield from on_mesh(_ARCTANHS, log_prior, information, targets.next)))
        slopes = np.append(slopes, math.sinh(targets.stated[-1]))
    return _widened(later, np.arcsinh(slopes))


def _widened(later: np.ndarray, arctanhs: np.ndarray) -> np.ndarray:
    correlations = outer(np.r_[1, np.tanh(arctanhs)])
    correlations[1:, 1:] += later / outer(np.cosh(arctanhs))
    return correlations


def _covariance(shape: np.ndarray, size: int) -> np.ndarray:
    """From the arctanhs of the partial correlations, the last column but one's first, and then each column's ln sd."""
    levels = np.split(shape[:-size], np.cumsum(range(1, size - 1), dtype=int))
    return reduce(_widened, levels, np.ones((1, 1))) * outer(np.exp(shape[-size:]))


def _shape_targets(covariance: np.ndarray, n: float) -> _Targets:
    """The inverse of ``_covariance``, with the inverse of the message's curvature in ``n`` rows."""
    root, size = np.linalg.cholesky(covariance), len(covariance)
    pairs = [(i, j) for i in reversed(range(size)) for j in range(i + 1, size)]
    arctanhs = [math.asinh(root[j, i] / np.linalg.norm(root[j, i + 1 :])) for i, j in pairs]
    shape = np.r_[arctanhs, np.log(covariance.diagonal()) / 2]
    changes = [
        _covariance(shape + step, size) - _covariance(shape - step, size) for step in _NUDGE * np.eye(len(shape))
    ]
    white = np.linalg.inv(root)
    slopes = (white @ np.array(changes) @ white.T).reshape(len(shape), -1) / (2 * _NUDGE)
    of_prior = np.r_[[size - i for i, _ in pairs] / np.cosh(arctanhs) ** 2, np.zeros(size)]
    return _Targets(shape, np.linalg.inv(n * slopes @ slopes.T / 2 + np.diag(of_prior)))
