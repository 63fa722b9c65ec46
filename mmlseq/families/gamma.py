"""Positive values with a gamma distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln, zeta

from mmlseq.families.family import Features, side_by_side
from mmlseq.families.positive import Positive, averaged_log

_GREATEST_SHAPE = 1e8  # sums of x and of ln x cannot resolve an sd below about 1e-4 of the mean

# Two functions of the shape that vary slowly, and cancel if computed for a large one.
_SHAPES = np.geomspace(1e-4, 1e5, 4000)
_GAPS = np.log(_SHAPES) - digamma(_SHAPES)
_LOG_GAPS = np.log(_GAPS)[::-1].copy()
_SHAPE_TIMES_GAP = (_SHAPES * _GAPS)[::-1].copy()
_INFORMATION = np.sqrt(2 * _SHAPES * (_SHAPES * zeta(2, _SHAPES) - 1))  # of a row, relative to a Gaussian's


@dataclass(frozen=True, repr=False)
class Gamma(Positive):
    """A positive attribute, with a ``mean`` and a ``shape`` in each class. Its sd is mean / sqrt(shape).

    Parameters
    ----------
    accuracy : float, optional
        The step in which values were recorded. By default it is read off the data.
    zeros : bool, optional
        Whether each class also has a probability ``zero`` of exactly 0, which ``mean`` leaves out. By default, if the
        fitted data hold a zero.

    Notes
    -----
    The shape is at most 10⁸, so the sd is at least 10⁻⁴ of the mean.
    """

    own_names = ("mean", "shape")
    positive_parameters = ("mean", "shape")
    n_own_slots = 5
    spread_power = -2

    def own_features(self, values: np.ndarray) -> Features:
        """x and ln x, then what averaging over the step adds to each."""
        accuracy = self.steps_of(values)
        added = np.maximum(accuracy / 2 - values, 0), averaged_log(values, accuracy)[0]
        return Features(~np.isnan(values), linear=(values, np.log(values), *added))

    def own_coefficients(self, location: np.ndarray, spread: np.ndarray, averaged: bool) -> list[np.ndarray]:
        rate = spread / location
        return [spread * np.log(rate) - gammaln(spread), -rate, spread, -rate * averaged, spread * averaged]

    def own_estimate(self, statistics: np.ndarray, fixed: np.ndarray | None = None) -> np.ndarray:
        prior = self.on_log_scale
        n = np.maximum(statistics[..., 0], 1e-12)
        average, average_log = ((statistics[..., i] + statistics[..., i + 2]) / n for i in (1, 2))
        low, high = (np.maximum(bound, self.accuracy / 2) for bound in (self.low, self.high))
        mean = np.clip(average, low, high)
        n_estimated = np.ones(1)
        if fixed is not None:
            n_estimated = np.isnan(fixed[..., 0])
            mean = np.where(n_estimated, mean, fixed[..., 0])
        gap = (np.log(mean) - average_log + average / mean - 1) * n / np.maximum(n - n_estimated, 1)
        return side_by_side(mean, shape_for(gap, prior))

    def overshoots(self, ahead: np.ndarray, now: np.ndarray) -> np.ndarray:
        return self.own_estimate(ahead)[..., 1] > 2 * self.own_estimate(now)[..., 1]

    def as_gaussian(self, parameters: np.ndarray, statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_mean = np.log(parameters[..., 0])
        shape = parameters[..., 1]
        n = np.maximum(statistics[..., 0], 0) * np.interp(shape, _SHAPES, _INFORMATION)
        spread = np.minimum(shape**-0.5, self.on_log_scale.range)
        return side_by_side(log_mean, spread), side_by_side(n, log_mean, np.maximum(n - 1, 0) / shape)

    def moments(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """Of the values above zero."""
        return {"mean": parameters[:, 0], "sd": parameters[:, 0] / np.sqrt(parameters[:, 1])}

    def own_marginal(self, location: np.ndarray, spread: np.ndarray) -> Any:
        from scipy.stats import gamma

        return gamma(spread, scale=location / spread)

    def own_sample(self, location: np.ndarray, spread: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return random.gamma(spread, location / spread)


def shape_for(gap: np.ndarray, prior: Any) -> np.ndarray:
    """Where ln shape - digamma(shape) is this gap, which for a large shape is half a relative variance."""
    gap = np.maximum(gap, np.maximum(prior.accuracy**2 / 24, 0.5 / _GREATEST_SHAPE))
    shape = np.interp(np.log(gap), _LOG_GAPS, _SHAPE_TIMES_GAP) / gap
    return np.minimum(np.maximum(shape, prior.range**-2.0), _GREATEST_SHAPE)
