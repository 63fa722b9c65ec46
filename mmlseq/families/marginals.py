"""Distributions of one column that SciPy does not have in the form needed, with the methods of its frozen ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import i0e, i1e

from mmlseq.base.coding import TINY
from mmlseq.families.angles import wrapped

_BISECTIONS = 45


class VonMisesMarginal:
    """Angles in any unit. The circle is cut half a turn from zero, where ``cdf`` starts; other angles are wrapped."""

    def __init__(self, mean: np.ndarray, kappa: np.ndarray, radians_per_unit: float) -> None:
        from scipy.stats import vonmises

        self._mean = mean
        self._scale = radians_per_unit
        self._radians = vonmises(kappa, mean * radians_per_unit)
        self._kappa = kappa
        self._start = self._radians.cdf(-math.pi)  # SciPy's goes on rising by 1 with each turn

    def mean(self) -> np.ndarray:
        """The mean direction."""
        return self._mean

    def resultant(self) -> np.ndarray:
        """The mean of the angle's point on the unit circle, as a complex number."""
        return i1e(self._kappa) / i0e(self._kappa) * np.exp(1j * self._mean * self._scale)

    def pdf(self, x: ArrayLike) -> np.ndarray:
        return self._radians.pdf(np.multiply(x, self._scale)) * self._scale

    def cdf(self, x: ArrayLike) -> np.ndarray:
        angle = np.multiply(x, self._scale)
        angle = np.where(np.abs(angle) > math.pi, wrapped(angle), angle)
        return np.clip(self._radians.cdf(angle) - self._start, 0, 1)

    def ppf(self, q: ArrayLike) -> np.ndarray:
        x = np.multiply(q, 0 * self._mean)
        stride = math.pi / self._scale
        for _ in range(_BISECTIONS):
            stride /= 2
            x = x + np.where(self.cdf(x) < q, stride, -stride)
        return x


class WithZeros:
    """A positive distribution with a mass ``zero`` at 0. ``pdf`` is the density of the rest, which it leaves out."""

    def __init__(self, positive: Any, zero: np.ndarray) -> None:
        self.positive = positive
        self.zero = zero

    def mean(self) -> np.ndarray:
        return (1 - self.zero) * self.positive.mean()

    def pdf(self, x: ArrayLike) -> np.ndarray:
        return (1 - self.zero) * self.positive.pdf(np.where(np.equal(x, 0), -1.0, x))

    def cdf(self, x: ArrayLike) -> np.ndarray:
        return self.zero * np.greater_equal(x, 0) + (1 - self.zero) * self.positive.cdf(x)

    def ppf(self, q: ArrayLike) -> np.ndarray:
        return self.positive.ppf(np.maximum(q - self.zero, 0) / (1 - self.zero + TINY))


@dataclass(frozen=True, eq=False)
class WithExceptions:
    """An ``ordinary`` distribution, except at some ``rate``. Its density is that of ordinary values.

    The exceptions have the distribution function ``other``, and nearly all lie between ``low`` and ``high``. They count
    towards the mean only if they are a ``held`` value, since one far outlier could move it anywhere.
    """

    ordinary: Any
    rate: Any
    other: Callable[[np.ndarray], np.ndarray]
    low: Any
    high: Any
    held: Any = None
    turn: float = 0.0

    def __getattr__(self, name: str) -> Any:
        if name in ("pdf", "pmf", "ppf", "positive"):
            return getattr(self.ordinary, name)
        raise AttributeError(name)

    def mean(self) -> np.ndarray:
        ordinary = self.ordinary.mean()
        return ordinary if self.held is None else ordinary + self.rate * (self.held - ordinary)

    def resultant(self) -> np.ndarray:
        ordinary = self.ordinary.resultant()
        if self.held is None:
            return ordinary
        return ordinary + self.rate * (np.exp(2j * math.pi * self.held / self.turn) - ordinary)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return (1 - self.rate) * self.ordinary.cdf(x) + self.rate * self.other(x)

    def bounds(self, share: np.ndarray) -> np.ndarray:
        """Values among which a quantile lies."""
        rate = float(np.max(self.rate))
        inner = getattr(self.ordinary, "bounds", self.ordinary.ppf)
        shares = (share - rate) / (1 - rate), share / (1 - rate)
        ends = [np.ravel(inner(np.clip(each, 1e-9, 1 - 1e-9))) for each in shares]
        if shares[0].min() <= 0 or shares[1].max() >= 1:
            ends += [np.ravel(self.low), np.ravel(self.high)]
        return np.concatenate(ends)
