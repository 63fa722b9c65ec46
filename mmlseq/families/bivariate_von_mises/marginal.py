"""One angle of the sine model, whatever the other is."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mmlseq.families.bivariate_von_mises.integrals import log_marginal, log_normaliser, reach
from mmlseq.families.marginals import VonMisesMarginal

_CELLS = 4096  # across a class's reach; interpolation between them errs by about 1e-7


class SineMarginal(VonMisesMarginal):
    """It is symmetric about ``mean``, but has heavier shoulders than a von Mises distribution."""

    def __init__(
        self, mean: np.ndarray, kappa: np.ndarray, other: np.ndarray, coupling: np.ndarray, radians_per_unit: float
    ) -> None:
        self._mean = mean
        self._scale = radians_per_unit
        self._radians = _InRadians(mean * radians_per_unit, kappa, other, coupling)
        self._start = self._radians.cdf(-math.pi)

    def resultant(self) -> np.ndarray:
        return self._radians.mean_cosine * np.exp(1j * self._mean * self._scale)


class _InRadians:
    def __init__(self, mean: np.ndarray, *shape: np.ndarray) -> None:
        self._mean = mean
        self._shape = shape
        self._reach = reach(*shape)
        self._log_normaliser = log_normaliser(*shape)
        masses = self.pdf(mean + (np.arange(_CELLS)[:, None] + 0.5) / _CELLS * self._reach)
        self._masses = masses / (2 * masses.sum(0))
        offsets = (np.arange(_CELLS)[:, None] + 0.5) / _CELLS * self._reach
        self.mean_cosine = 2 * (self._masses * np.cos(offsets)).sum(0)
        self._below = self._masses.cumsum(0) - self._masses

    def pdf(self, x: ArrayLike) -> np.ndarray:
        return np.exp(log_marginal(np.subtract(x, self._mean), *self._shape) - self._log_normaliser)

    def cdf(self, x: ArrayLike) -> np.ndarray:
        """It rises by 1 with each turn."""
        offset = np.subtract(x, self._mean)
        turns = np.round(offset / (2 * math.pi))
        offset -= 2 * math.pi * turns
        place = np.minimum(np.abs(offset) / self._reach, 1) * _CELLS
        cell = np.fmin(place, _CELLS - 1).astype(int)
        classes = np.arange(len(self._mean))
        beyond_mean = self._below[cell, classes] + (place - cell) * self._masses[cell, classes]
        return turns + 0.5 + np.sign(offset) * beyond_mean
