"""Integrals of the sine model, exp(κ1 cos a + κ2 cos b + λ sin a sin b), for λ² ≤ κ1 κ2. Angles are in radians.

Given a, the angle b is von Mises, so every integral is over a alone. That marginal is smooth, even and has one mode,
so the midpoint rule over the range in which it matters converges geometrically.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import i0e, i1e

from mmlseq.families.angles import mean_resultant
from mmlseq.families.family import side_by_side

_NODES = (np.arange(16) + 0.5) / 16
_NEGLIGIBLE = 24.0  # nits below the mode


class Moments(NamedTuple):
    """Of t = (cos a, cos b, sin a sin b)."""

    log_normaliser: np.ndarray  # less κ1 + κ2
    mean: np.ndarray  # (..., 3)
    covariance: np.ndarray  # (..., 3, 3)
    cosine_product: np.ndarray  # the mean of cos a cos b


def reach(first: np.ndarray, second: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """The a at which the greatest density over b has become negligible, or π. It is a quadratic in 1 - cos a."""
    lead = first**2 + coupling**2
    half = first * (second - _NEGLIGIBLE) - coupling**2
    root = np.sqrt(np.abs(half**2 + lead * _NEGLIGIBLE * (2 * second - _NEGLIGIBLE)))
    versine = np.where(2 * first > _NEGLIGIBLE, (root - half) / lead, 2)
    return 2 * np.arcsin(np.sqrt(np.minimum(versine / 2, 1)))


def log_marginal(a: np.ndarray, first: np.ndarray, second: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """The log of the integral over b, less κ1 + κ2."""
    return log_over_other(coupling * np.sin(a), second) - 2 * first * np.sin(a / 2) ** 2


def log_over_other(pull: np.ndarray, kappa: np.ndarray) -> np.ndarray:
    """The log of the integral over b of exp(κ (cos b - 1) + pull sin b)."""
    length = np.sqrt(kappa**2 + pull**2)
    return pull**2 / (length + kappa) + np.log(2 * math.pi * i0e(length))


def mean_of_other(pull: np.ndarray, kappa: np.ndarray) -> np.ndarray:
    """The mean of exp(ib) given a, where ``pull`` is λ sin a."""
    length = np.sqrt(kappa**2 + pull**2)
    return i1e(length) / (i0e(length) * length) * (kappa + 1j * pull)


def _quadrature(first: np.ndarray, second: np.ndarray, coupling: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes, and weights that add up to the normaliser. The arguments have a last axis of one."""
    width = reach(first, second, coupling)
    nodes = width * _NODES
    return nodes, np.exp(log_marginal(nodes, first, second, coupling)) * (width * (2 / len(_NODES)))


def log_normaliser(first: np.ndarray, second: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """The log of the integral over the torus, less κ1 + κ2."""
    return np.log(_quadrature(first[..., None], second[..., None], coupling[..., None])[1].sum(-1))


def moments(first: np.ndarray, second: np.ndarray, coupling: np.ndarray) -> Moments:
    first = first[..., None]
    second = second[..., None]
    coupling = coupling[..., None]
    nodes, weights = _quadrature(first, second, coupling)
    total = weights.sum(-1, keepdims=True)
    weights /= total
    cosine = np.cos(nodes)
    sine = np.sin(nodes)
    pull = coupling * sine
    length = np.sqrt(second**2 + pull**2)
    along = second / length
    across = pull / length
    resultant, radial_variance = mean_resultant(length)
    given = side_by_side(cosine, resultant * along, resultant * across * sine)
    mean = weights[..., None, :] @ given
    # The variance of the means given a, plus the mean of the variances given a, which lie along and across b's mode.
    centred = given - mean
    covariance = (centred * weights[..., None]).swapaxes(-1, -2) @ centred
    radial = weights * radial_variance
    tangential = weights * resultant / length
    covariance[..., 1, 1] += np.vecdot(radial, along**2) + np.vecdot(tangential, across**2)
    covariance[..., 2, 2] += np.vecdot(radial * across**2 + tangential * along**2, sine**2)
    covariance[..., 1, 2] += np.vecdot(radial - tangential, along * across * sine)
    covariance[..., 2, 1] = covariance[..., 1, 2]
    return Moments(np.log(total[..., 0]), mean[..., 0, :], covariance, np.vecdot(weights, cosine * given[..., 1]))


def draw(
    first: np.ndarray, second: np.ndarray, coupling: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One (a, b) for each set of parameters: a by rejection under its mode, and then b given a."""
    a = np.zeros(len(first))
    waiting = np.arange(len(first))
    width = reach(first, second, coupling)
    peak = log_over_other(a, second)
    while len(waiting):
        a[waiting] = width[waiting] * random.uniform(-1, 1, len(waiting))
        fall = peak[waiting] - log_marginal(a[waiting], first[waiting], second[waiting], coupling[waiting])
        waiting = waiting[fall > random.exponential(size=len(waiting))]
    return a, draw_other(coupling * np.sin(a), second, random)


def draw_other(pull: np.ndarray, kappa: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A b given a, where ``pull`` is λ sin a."""
    return random.vonmises(np.arctan2(pull, kappa), np.hypot(pull, kappa))
