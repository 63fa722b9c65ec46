"""Distributions of one column that SciPy does not have in the form needed, with the methods of its frozen ones."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmlseq.base.coding import TINY
from mmlseq.families.angles import wrapped

_BISECTIONS = 45


class VonMisesMarginal:
    """Angles in any unit. The circle is cut half a turn from zero, where ``cdf`` starts; other angles are wrapped."""

    def __init__(self, mean: np.ndarray, kappa: np.ndarray, radians_per_unit: float) -> None:
        from scipy.stats import vonmises

        self._mean, self._scale, self._radians = mean, radians_per_unit, vonmises(kappa, mean * radians_per_unit)
        self._start = self._radians.cdf(-math.pi)  # SciPy's goes on rising by 1 with each turn

    def mean(self) -> np.ndarray:
        """The mean direction."""
        return self._mean

    def pdf(self, x: ArrayLike) -> np.ndarray:
        return self._radians.pdf(np.multiply(x, self._scale)) * self._scale

    def cdf(self, x: ArrayLike) -> np.ndarray:
        angle = np.multiply(x, self._scale)
        angle = np.where(np.abs(angle) > math.pi, wrapped(angle), angle)
        return np.clip(self._radians.cdf(angle) - self._start, 0, 1)

    def ppf(self, q: ArrayLike) -> np.ndarray:
        x, stride = np.multiply(q, 0 * self._mean), math.pi / self._scale
        for _ in range(_BISECTIONS):
            stride /= 2
            x = x + np.where(self.cdf(x) < q, stride, -stride)
        return x


class WithZeros:
    """A positive distribution with a mass ``zero`` at 0. ``pdf`` is the density of the rest, which it leaves out."""

    def __init__(self, positive: Any, zero: np.ndarray) -> None:
        self.positive, self.zero = positive, zero

    def mean(self) -> np.ndarray:
        return (1 - self.zero) * self.positive.mean()

    def pdf(self, x: ArrayLike) -> np.ndarray:
        return (1 - self.zero) * self.positive.pdf(np.where(np.equal(x, 0), -1.0, x))

    def cdf(self, x: ArrayLike) -> np.ndarray:
        return self.zero * np.greater_equal(x, 0) + (1 - self.zero) * self.positive.cdf(x)

    def ppf(self, q: ArrayLike) -> np.ndarray:
        return self.positive.ppf(np.maximum(q - self.zero, 0) / (1 - self.zero + TINY))
