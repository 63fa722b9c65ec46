"""Positive values whose logs have a normal distribution."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlseq.families.family import Features, side_by_side
from mmlseq.families.positive import Positive, averaged_log


@dataclass(frozen=True, repr=False)
class LogNormal(Positive):
    """A positive attribute, with the mean ``log_mean`` and the sd ``log_sd`` of its natural log in each class.

    Parameters
    ----------
    accuracy : float, optional
        The step in which values, not their logs, were recorded. By default it is read off the data.
    zeros : bool, optional
        Whether each class also has a probability ``zero`` of exactly 0. By default, if the fitted data hold a zero.
    """

    own_names = ("log_mean", "log_sd")
    positive_parameters = ("log_sd",)
    has_centred = True
    n_own_slots = 5
    spread_power = 1

    def own_features(self, values: np.ndarray) -> Features:
        """The linear features are what averaging over the step adds to ln x, and to its square."""
        logs = np.log(values)
        shift, square = averaged_log(values, self.steps_of(values))
        return Features(~np.isnan(values), centred=logs, linear=(shift, square + 2 * shift * logs))

    def own_coefficients(self, location: np.ndarray, spread: np.ndarray, averaged: bool) -> list[np.ndarray]:
        curvature = -0.5 / spread**2
        averaging = curvature * averaged
        return [0.5 * np.log(curvature / -math.pi), location, curvature, -2 * location * averaging, averaging]

    def own_estimate(self, statistics: np.ndarray, fixed: np.ndarray | None = None) -> np.ndarray:
        gaussian = self.on_log_scale
        of_logs = self._of_logs(statistics)
        if fixed is None:
            return gaussian.estimate(of_logs)
        return gaussian.estimate_given(of_logs, fixed, np.ones(fixed.shape[:-1]))[0]

    def as_gaussian(self, parameters: np.ndarray, statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return parameters[..., :2], self._of_logs(statistics)

    def _of_logs(self, statistics: np.ndarray) -> np.ndarray:
        """The averaged logs' count, mean and scatter, less the rounding that the Gaussian will add by itself."""
        n = np.maximum(statistics[..., 0], 0)
        mean = statistics[..., 1]
        shifts = statistics[..., 3]
        shift = shifts / (n + 1e-12)
        added = statistics[..., 4] - shifts * (2 * mean + shift) - n * self.on_log_scale.accuracy**2 / 12
        return side_by_side(n, mean + shift, statistics[..., 2] + np.maximum(added, -statistics[..., 2] / 2))

    def moments(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """Of the values above zero."""
        variance = np.minimum(parameters[:, 1] ** 2, 200)
        mean = np.exp(parameters[:, 0] + variance / 2)
        return {"mean": mean, "sd": mean * np.sqrt(np.expm1(variance))}

    def own_marginal(self, location: np.ndarray, spread: np.ndarray) -> Any:
        from scipy.stats import lognorm

        return lognorm(spread, scale=np.exp(location))

    def own_sample(self, location: np.ndarray, spread: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return random.lognormal(location, spread)
