"""A column's values as whole numbers, called ticks, and the probability that each class gives to a run of them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, pdtr

from experiments.audit.channel import Channel
from experiments.audit.joint import gaussians_of
from mmlseq import (
    BivariateVonMises,
    Categorical,
    Family,
    Gaussian,
    MultivariateGaussian,
    NegativeBinomial,
    Poisson,
    VonMises,
)
from mmlseq.families.angles import RADIANS_PER
from mmlseq.families.bivariate_von_mises.integrals import log_marginal, log_over_other
from mmlseq.families.positive import Positive

# The claim takes angles modulo a turn, so the file must say in which of these spans of turns they were written.
_WINDOWS = ((-0.5, 0.5), (0.0, 1.0), (-2.0, 2.0))
_MOST_TICKS = 2**42  # for long tails


class Scale(ABC):
    """Tick k, from ``first`` up to but not including ``stop``, is the value ``origin + k * step``."""

    first, stop, origin, step = 0, 0, 0.0, 1.0

    @abstractmethod
    def masses(self, edges: np.ndarray, earlier: list[int | None]) -> np.ndarray:
        """(runs, classes), for the ticks from each edge to the next. ``earlier`` is the attribute's ticks so far."""

    def ticks(self, column: pd.Series) -> np.ndarray:
        return np.round((column.to_numpy(float) - self.origin) / self.step).astype(np.int64)

    def values(self, ticks: np.ndarray) -> Any:
        return np.round(self.origin + ticks * self.step, 3 - math.floor(math.log10(self.step)))


class Cumulative(Scale):
    """From the (edges, classes) probabilities of the ticks below each edge."""

    def __init__(
        self, below: Callable[[np.ndarray], np.ndarray], first: int, stop: int, origin: float = 0, step: float = 1
    ) -> None:
        self.below, self.first, self.stop, self.origin, self.step = below, first, stop, origin, step

    def masses(self, edges: np.ndarray, earlier: list[int | None]) -> np.ndarray:
        below = self.below(edges)
        return np.maximum(below[1:] - below[:-1], 0)


class Normal(Scale):
    """One column of a joint normal distribution, given those before it that are present. Arrays are in ticks."""

    def __init__(self, column: Gaussian, mean: np.ndarray, covariance: np.ndarray) -> None:
        self.mean, self.covariance, self.origin, self.step = mean, covariance, column.low, column.accuracy
        # The claim does not cut a class off at the ends of the range, and so neither does the file.
        self.stop = 8 * round(column.range / column.accuracy)
        self.first = -self.stop

    def masses(self, edges: np.ndarray, earlier: list[int | None]) -> np.ndarray:
        here, seen = len(earlier), [i for i, tick in enumerate(earlier) if tick is not None]
        mean, variance = self.mean[:, here], self.covariance[:, here, here]
        if seen:
            cross = self.covariance[:, seen, here]
            of_ticks = self.covariance[:, seen][:, :, seen] + np.eye(len(seen)) / 12  # a tick is a rounded value
            weights = np.linalg.solve(of_ticks, cross[..., None])[..., 0]
            mean = mean + np.vecdot(weights, np.array([earlier[i] for i in seen]) - self.mean[:, seen])
            variance = variance - np.vecdot(weights, cross)
        return np.maximum(np.diff(ndtr((edges[:, None] - 0.5 - mean) / np.sqrt(variance)), axis=0), 0)


class Symbols(Cumulative):
    def __init__(self, levels: tuple[Any, ...], probabilities: np.ndarray) -> None:
        super().__init__(_running_sums(probabilities.T).__getitem__, 0, probabilities.shape[1])
        self.levels = pd.Index(levels)

    def ticks(self, column: pd.Series) -> np.ndarray:
        return self.levels.get_indexer(column)

    def values(self, ticks: np.ndarray) -> Any:
        return self.levels[ticks].to_numpy()


class Angles(Cumulative):
    """From a log density, of (ticks, 1) radians, that need not be normalised."""

    def __init__(
        self,
        channel: Channel,
        unit: str,
        accuracy: float,
        column: pd.Series | None,
        log_density: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self.step, self.radians_per_tick = accuracy, accuracy * RADIANS_PER[unit]
        spans = np.array(_WINDOWS) * (2 * math.pi / self.radians_per_tick)
        window = None
        if column is not None:
            ticks = self.ticks(column.dropna())[:, None]
            window = int(((ticks > spans[:, 0] - 0.5) & (ticks < spans[:, 1] + 0.5)).all(0).argmax())
        self.span = low, high = spans[channel.uniform(len(spans), window)]
        self.first, self.stop = math.floor(low + 0.5), math.ceil(high + 0.5)
        ticks = np.arange(self.first, self.stop)[:, None]
        widths = np.minimum(ticks + 0.5, high) - np.maximum(ticks - 0.5, low)  # the end ticks share a step
        # Gauss and Legendre's three points integrate over each step.
        nodes, weights = np.polynomial.legendre.leggauss(3)
        logs = np.array([log_density((ticks + node / 2) * self.radians_per_tick) for node in nodes])
        masses = np.tensordot(weights, np.exp(logs - logs.max((0, 1))), 1) * widths
        sums = _running_sums(masses / masses.sum(0))
        self.below = lambda edges: sums[edges - self.first]


class SecondAngles(Angles):
    """Given the first angle of a sine model, the second is von Mises. Without the first, it has its marginal."""

    def __init__(
        self,
        channel: Channel,
        unit: str,
        accuracy: float,
        column: pd.Series | None,
        first: Angles,
        parameters: np.ndarray,
    ) -> None:
        self.first_angles, self.means = first, parameters[:, :2].T * RADIANS_PER[unit]
        other_kappa, self.kappa, self.coupling = parameters[:, 2:].T
        super().__init__(
            channel,
            unit,
            accuracy,
            column,
            lambda angle: log_marginal(angle - self.means[1], self.kappa, other_kappa, self.coupling),
        )
        self.points_per_tick = 3 * self.radians_per_tick * math.sqrt(np.hypot(self.kappa, self.coupling).max())

    def masses(self, edges: np.ndarray, earlier: list[int | None]) -> np.ndarray:
        if earlier[0] is None:
            return super().masses(edges, earlier)
        pull = self.coupling * np.sin(earlier[0] * self.first_angles.radians_per_tick - self.means[0])
        natural = (self.kappa + 1j * pull) * np.exp(1j * self.means[1])
        # The midpoint rule, with at least three points for the narrowest class's standard deviation.
        bounds = np.clip(edges - 0.5, *self.span) * self.radians_per_tick
        n_points, widths = math.ceil((edges[1] - edges[0]) * self.points_per_tick), np.diff(bounds)[:, None]
        angles = (bounds[:-1, None] + widths * ((np.arange(n_points) + 0.5) / n_points)).reshape(-1, 1)
        logs = (
            np.cos(angles) * natural.real
            + np.sin(angles) * natural.imag
            - self.kappa
            - log_over_other(pull, self.kappa)
        )
        return np.exp(logs).reshape(len(widths), n_points, -1).mean(1) * widths


def _running_sums(masses: np.ndarray) -> np.ndarray:
    return np.vstack([np.zeros(masses.shape[1]), np.cumsum(masses, axis=0)])


@singledispatch
def scales_of(family: Family, parameters: np.ndarray, channel: Channel, columns: list[Any]) -> list[Scale]:
    """A scale for each of the attribute's columns, which are None at the receiver."""
    raise NotImplementedError(f"the audit has no code for {type(family).__name__}")


@scales_of.register
def _gaussian(family: Gaussian, parameters: np.ndarray, channel: Channel, columns: list[Any]) -> list[Scale]:
    mean, sd = (parameters[:, 0] - family.low) / family.accuracy, parameters[:, 1] / family.accuracy
    return [Normal(family, mean[:, None], sd[:, None, None] ** 2)]


@scales_of.register
def _joint(family: MultivariateGaussian, parameters: np.ndarray, channel: Channel, columns: list[Any]) -> list[Scale]:
    named, steps = family.named(parameters), np.array(family.accuracy)
    mean, covariance = (named["mean"] - family.low) / steps, named["covariance"] / np.outer(steps, steps)
    return [Normal(column, mean, covariance) for column in gaussians_of(family)]


@scales_of.register
def _positive(family: Positive, parameters: np.ndarray, channel: Channel, columns: list[Any]) -> list[Scale]:
    (marginal,) = family.marginals(parameters)

    def below(edges: np.ndarray) -> np.ndarray:
        """Tick 0 has just the mass at zero, so tick 1 takes all the positive values up to its own."""
        return marginal.cdf(np.where(edges == 1, 0, edges - 0.5)[:, None] * family.accuracy)

    return [Cumulative(below, 0, _MOST_TICKS, 0, family.accuracy)]


@scales_of.register
def _negative_binomial(
    family: NegativeBinomial, parameters: np.ndarray, channel: Channel, columns: list[Any]
) -> list[Scale]:
    (marginal,) = family.marginals(parameters)
    return [Cumulative(lambda edges: marginal.cdf(edges[:, None] - 1), 0, _MOST_TICKS)]


@scales_of.register
def _poisson(family: Poisson, parameters: np.ndarray, channel: Channel, columns: list[Any]) -> list[Scale]:
    def below(edges: np.ndarray) -> np.ndarray:
        return pdtr(np.maximum(edges[:, None] - 1, 0), parameters[:, 0]) * (edges[:, None] > 0)

    return [Cumulative(below, 0, 2**32)]


@scales_of.register
def _categorical(family: Categorical, parameters: np.ndarray, channel: Channel, columns: list[Any]) -> list[Scale]:
    return [Symbols(family.alphabet, parameters)]


@scales_of.register
def _von_mises(family: VonMises, parameters: np.ndarray, channel: Channel, columns: list[Any]) -> list[Scale]:
    mean, kappa = parameters[:, 0] * RADIANS_PER[family.unit], parameters[:, 1]
    return [Angles(channel, family.unit, family.accuracy, columns[0], lambda angle: kappa * np.cos(angle - mean))]


@scales_of.register
def _bivariate(family: BivariateVonMises, parameters: np.ndarray, channel: Channel, columns: list[Any]) -> list[Scale]:
    mean, accuracies = parameters[:, 0] * RADIANS_PER[family.unit], np.broadcast_to(family.accuracy, 2)
    first = Angles(
        channel, family.unit, accuracies[0], columns[0], lambda angle: log_marginal(angle - mean, *parameters[:, 2:].T)
    )
    return [first, SecondAngles(channel, family.unit, accuracies[1], columns[1], first, parameters)]
