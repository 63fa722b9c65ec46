"""A fitted class's distribution, less the variance that rounding put into it.

That variance is there twice: recorded values have it, and the fit spreads each of them over its step again.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mmlseq.families.angles import RADIANS_PER, wrapped
from mmlseq.families.marginals import WithExceptions, WithZeros

NARROWEST = 0.1  # an sd, in steps, that rounding hides


def before_rounding(marginal: Any, step: float, unit: str | None) -> Any:
    """``unit`` is that of an angle."""
    if isinstance(marginal, WithExceptions):
        return replace(marginal, ordinary=before_rounding(marginal.ordinary, step, unit))
    if isinstance(marginal, WithZeros):
        return WithZeros(_Narrowed(marginal.positive, step, None), marginal.zero)
    return _Narrowed(marginal, step, None if unit is None else 2 * math.pi / RADIANS_PER[unit])


class _Narrowed:
    """Drawn in towards its mean. Only a narrow class changes, so its sd is judged as a normal one's would be."""

    def __init__(self, marginal: Any, step: float, turn: float | None) -> None:
        self._marginal = marginal
        self._turn = turn
        self.mean = marginal.mean
        self.pdf = marginal.pdf
        if hasattr(marginal, "resultant"):
            self.resultant = marginal.resultant
        steps_per_sd = step * math.sqrt(2 * math.pi) * marginal.pdf(marginal.mean()[None])[0]
        self._stretch = np.maximum(1 - steps_per_sd**2 / 6, np.minimum(NARROWEST * steps_per_sd, 1) ** 2) ** -0.5

    def cdf(self, x: np.ndarray) -> np.ndarray:
        if self._turn is None:
            return self._marginal.cdf(x + (x - self.mean()) * (self._stretch - 1))
        gap = wrapped(x - self.mean(), self._turn)
        moved = x - gap + np.clip(gap * self._stretch, -self._turn / 2, self._turn / 2)
        within = wrapped(moved, self._turn)
        return self._marginal.cdf(within) + np.round((moved - within) / self._turn)
