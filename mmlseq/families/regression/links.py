"""How each family's parameters stand to a regression's: levels on the scale of its predictor, and a dispersion.

A *shape* is whatever else the density has: the inverse of Student's degrees of freedom, or the log of a count's
dispersion. Arrays have a last axis of parameters, or of levels.
"""

import math
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln, i0e, softmax

from mmlseq.base import regression as kinds
from mmlseq.base.coding import TINY
from mmlseq.families.angles import RADIANS_PER, shrinkage, wrapped
from mmlseq.families.categorical import Categorical
from mmlseq.families.family import side_by_side
from mmlseq.families.gamma import Gamma, shape_for
from mmlseq.families.gaussian import Gaussian
from mmlseq.families.log_normal import LogNormal
from mmlseq.families.negative_binomial import NegativeBinomial, size_information
from mmlseq.families.poisson import Poisson
from mmlseq.families.positive import averaged_log
from mmlseq.families.recording import steps_at
from mmlseq.families.student_t import LEAST_DF, MOST_DF, StudentT, tail_information
from mmlseq.families.von_mises import VonMises, estimate_kappa

Arrays = tuple[np.ndarray, ...]


class Normal:
    kind = kinds.NORMAL
    n_predictors = 1
    scaled = True  # whether a deviance is in units of the dispersion
    exact = True  # whether one step of least squares finds the best slopes, given the weights
    usual_shape = 0.0

    def __init__(self, base: Any) -> None:
        self.base = base

    @property
    def extent(self) -> Any:
        """A Gaussian whose range and accuracy are those of the levels."""
        return self.base

    @property
    def range(self) -> Any:
        return self.extent.range

    def columns(self, values: np.ndarray) -> tuple[Any, Any, Any]:
        """The response, what averaging over its step adds to it, and its rounding."""
        return values, None, steps_at(values, self.base.accuracy or 0.0, self.base.wide_steps) ** 2 / 12 + 0 * values

    def log_constant(self, values: np.ndarray) -> Any:
        """What the kernel leaves out of a log density, beyond what it does for the plain family."""
        return 0.0

    def parts(self, parameters: np.ndarray) -> Arrays:
        """The levels, the dispersion and the shape."""
        return parameters[..., :1], parameters[..., 1] ** 2, np.zeros(parameters.shape[:-1])

    def joined(self, levels: np.ndarray, dispersion: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """The inverse."""
        return side_by_side(levels[..., 0], np.sqrt(dispersion))

    def estimate(self, levels: np.ndarray, deviance: np.ndarray, n: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """``deviance`` is a row's, allowing for the parameters that were fitted."""
        extent = self.extent
        return self.joined(self.bounded(levels), np.clip(deviance, extent.accuracy**2 / 12, extent.range**2), shape)

    def bounded(self, levels: np.ndarray) -> np.ndarray:
        return np.clip(levels[..., 0], self.extent.low, self.extent.high)[..., None]

    def overall(self, levels: np.ndarray, dispersion: np.ndarray, shape: np.ndarray, added: np.ndarray) -> np.ndarray:
        """A class's values without regard to their inputs, which add this variance to the predictor."""
        return self.joined(levels, dispersion + added, shape)

    def log_normaliser(self, dispersion: np.ndarray) -> Any:
        return -0.5 * np.log(dispersion)

    def level_step(self, weight: np.ndarray, score: np.ndarray, deviance: np.ndarray) -> Arrays:
        """The best change of a level; the deviance after it; and the factors for the weights and the other scores."""
        step = score / weight
        return step, deviance - score * step, np.ones_like(step), np.ones_like(step)

    def shape_step(self, parameters: np.ndarray, score: np.ndarray, n: np.ndarray) -> np.ndarray:
        return np.zeros_like(n)

    def shape_information(self, parameters: np.ndarray) -> Any:
        return 0.0

    def freedom(self, shape: np.ndarray) -> Any:
        """The shape as the kernel takes it."""
        return 0.0

    def gaps(self, gaps: np.ndarray) -> np.ndarray:
        """Differences between levels."""
        return gaps


class Student(Normal):
    kind = kinds.STUDENT
    usual_shape = 0.2

    def parts(self, parameters: np.ndarray) -> Arrays:
        return parameters[..., :1], parameters[..., 1] ** 2, 1 / parameters[..., 2]

    def joined(self, levels: np.ndarray, dispersion: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return side_by_side(levels[..., 0], np.sqrt(dispersion), 1 / np.maximum(shape, 1e-12))

    def estimate(self, levels: np.ndarray, deviance: np.ndarray, n: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return super().estimate(levels, deviance, n, np.clip(shape, 1 / MOST_DF, 1 / LEAST_DF))

    def shape_step(self, parameters: np.ndarray, score: np.ndarray, n: np.ndarray) -> np.ndarray:
        df = np.minimum(parameters[..., 2], MOST_DF)
        of_df = 0.5 * (score + n * (digamma(df / 2 + 0.5) - digamma(df / 2) - np.log1p(1 / df)))
        return np.clip(-(df**2) * of_df / (n * tail_information(df) + 2), -0.15, 0.15)

    def shape_information(self, parameters: np.ndarray) -> Any:
        return tail_information(parameters[..., 2])

    def freedom(self, shape: np.ndarray) -> Any:
        return 1 / shape


class NormalLogs(Normal):
    @property
    def extent(self) -> Any:
        return self.base.on_log_scale

    def columns(self, values: np.ndarray) -> tuple[Any, Any, Any]:
        shift, square = averaged_log(values, self.base.steps_of(values))
        return np.log(values), shift, square - shift**2


class GammaLogs(NormalLogs):
    kind = kinds.GAMMA
    exact = False

    def columns(self, values: np.ndarray) -> tuple[Any, Any, Any]:
        steps = self.base.steps_of(values)
        shift = averaged_log(values, steps)[0]
        return np.log(values), shift, np.log(np.maximum(values, steps / 2) / values) - shift

    def parts(self, parameters: np.ndarray) -> Arrays:
        return np.log(parameters[..., :1]), 1 / parameters[..., 1], np.zeros(parameters.shape[:-1])

    def joined(self, levels: np.ndarray, dispersion: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return side_by_side(np.exp(np.clip(levels[..., 0], -300, 300)), 1 / dispersion)

    def estimate(self, levels: np.ndarray, deviance: np.ndarray, n: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return self.joined(self.bounded(levels), 1 / shape_for(deviance / 2, self.extent), shape)

    def overall(self, levels: np.ndarray, dispersion: np.ndarray, shape: np.ndarray, added: np.ndarray) -> np.ndarray:
        added = np.minimum(added, 4)
        return self.joined(levels + added[..., None] / 2, (1 + dispersion) * np.exp(added) - 1, shape)

    def log_normaliser(self, dispersion: np.ndarray) -> Any:
        shape = 1 / dispersion
        return shape * (np.log(shape) - 1) - gammaln(shape)

    def level_step(self, weight: np.ndarray, score: np.ndarray, deviance: np.ndarray) -> Arrays:
        ratio = np.maximum(1 + score / weight, 1e-12)
        step = np.log(ratio)
        return step, deviance - 2 * weight * (ratio - 1 - step), np.ones_like(step), 1 / ratio


class Circle(Normal):
    kind = kinds.VON_MISES
    exact = False
    range = 2 * math.pi

    def columns(self, values: np.ndarray) -> tuple[Any, Any, Any]:
        return values, None, 1 - shrinkage(self.base.steps_of(values)) + 0 * values if self.base.accuracy else None

    def parts(self, parameters: np.ndarray) -> Arrays:
        levels = parameters[..., :1] * RADIANS_PER[self.base.unit]
        return levels, 1 / np.maximum(parameters[..., 1], 1e-9), np.zeros(parameters.shape[:-1])

    def joined(self, levels: np.ndarray, dispersion: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return side_by_side(wrapped(levels[..., 0]) / RADIANS_PER[self.base.unit], 1 / dispersion)

    def estimate(self, levels: np.ndarray, deviance: np.ndarray, n: np.ndarray, shape: np.ndarray) -> np.ndarray:
        resultant = np.clip(1 - deviance / 2 * np.maximum(n - 1, 1) / np.maximum(n, 1), 0, shrinkage(self.base.step))
        return self.joined(levels, 1 / estimate_kappa(n + 1e-9, resultant), shape)

    def log_normaliser(self, dispersion: np.ndarray) -> Any:
        return -np.log(i0e(1 / dispersion))

    def level_step(self, weight: np.ndarray, score: np.ndarray, deviance: np.ndarray) -> Arrays:
        cosines = weight - deviance / 2
        length = np.hypot(cosines, score)
        return np.arctan2(score, cosines), 2 * (weight - length), np.maximum(length / weight, 0.05), np.ones_like(score)

    def gaps(self, gaps: np.ndarray) -> np.ndarray:
        return wrapped(gaps)


class Count(Normal):
    kind = kinds.COUNT
    scaled = exact = False

    @property
    def range(self) -> Any:
        return np.log(2 * self.base.high + 2)

    def columns(self, values: np.ndarray) -> tuple[Any, Any, Any]:
        return values, None, None

    def parts(self, parameters: np.ndarray) -> Arrays:
        nothing = np.zeros(parameters.shape[:-1])
        return np.log(parameters[..., :1] + TINY), nothing, nothing

    def joined(self, levels: np.ndarray, dispersion: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(levels, -300, 40))

    def estimate(self, levels: np.ndarray, deviance: np.ndarray, n: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return self.joined(self.bounded(levels), np.exp(np.clip(shape, -13, 7)), shape)

    def bounded(self, levels: np.ndarray) -> np.ndarray:
        return np.clip(levels[..., 0], -20, np.log(self.base.high + 1))[..., None]

    def overall(self, levels: np.ndarray, dispersion: np.ndarray, shape: np.ndarray, added: np.ndarray) -> np.ndarray:
        # Rows are weighted by their means until overdispersion evens that out, so the level lies off the mean's log.
        excess = dispersion * np.exp(levels[..., 0])
        added = np.minimum(added, 4)
        return self.joined(levels + (added * (excess / (1 + excess) - 0.5))[..., None], dispersion + added, shape)

    def log_normaliser(self, dispersion: np.ndarray) -> Any:
        return 0.0

    def level_step(self, weight: np.ndarray, score: np.ndarray, deviance: np.ndarray) -> Arrays:
        """Half an event is added, as MML does for a rate."""
        ratio = np.clip((weight + score + 0.5) / weight, 0.02, 50)
        return np.log(ratio), np.zeros_like(ratio), ratio, np.ones_like(ratio)


class SpreadCount(Count):
    usual_shape = -1.0

    def log_constant(self, values: np.ndarray) -> Any:
        return -gammaln(np.fmax(values, 0) + 1)

    def parts(self, parameters: np.ndarray) -> Arrays:
        return np.log(parameters[..., :1] + TINY), 1 / parameters[..., 1], -np.log(parameters[..., 1])

    def joined(self, levels: np.ndarray, dispersion: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return side_by_side(np.exp(np.clip(levels[..., 0], -300, 40)), 1 / dispersion)

    def shape_step(self, parameters: np.ndarray, score: np.ndarray, n: np.ndarray) -> np.ndarray:
        return np.clip(score / (1.5 * n * self.shape_information(parameters) + np.abs(score) / 2 + 0.3), -1, 1)

    def shape_information(self, parameters: np.ndarray) -> Any:
        return size_information(parameters[..., 0], parameters[..., 1], roughly=True)


class Softmax(Count):
    kind = kinds.SYMBOL
    range = 6.0

    def __init__(self, base: Any) -> None:
        super().__init__(base)
        self.n_predictors = base.n_parameters

    def columns(self, values: np.ndarray) -> tuple[Any, Any, Any]:
        return np.where(values < 0, np.nan, np.minimum(values, self.n_predictors - 1)), None, None

    def parts(self, parameters: np.ndarray) -> Arrays:
        nothing = np.zeros(parameters.shape[:-1])
        return np.log(parameters + 1e-100), nothing, nothing

    def joined(self, levels: np.ndarray, dispersion: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return softmax(levels, axis=-1)

    def bounded(self, levels: np.ndarray) -> np.ndarray:
        return np.maximum(levels, levels.max(-1, keepdims=True) - 30)

    def overall(self, levels: np.ndarray, dispersion: np.ndarray, shape: np.ndarray, added: np.ndarray) -> np.ndarray:
        return softmax(levels, axis=-1)


_LINKS: dict[type, type[Normal]] = {
    Gaussian: Normal,
    StudentT: Student,
    LogNormal: NormalLogs,
    Gamma: GammaLogs,
    VonMises: Circle,
    Poisson: Count,
    NegativeBinomial: SpreadCount,
    Categorical: Softmax,
}


def has_link(family: Any) -> bool:
    """A subclass may have another density, which the kernel would not know."""
    return type(family) in _LINKS


def link_of(base: Any) -> Normal:
    return _LINKS[type(base)](base)
