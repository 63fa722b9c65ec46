"""The AUC with its step replaced by a polynomial, so that it takes time linear in the rows and has a gradient.

Scores are first squashed into [-1, 1], which changes no rank. Power sums are taken in Chebyshev's basis, where a high
degree loses no precision.
"""

from collections.abc import Sequence
from functools import cache
from math import isqrt

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import ndtr

BLOCK_ROWS = 4096


def polynomial_auc(scores: Sequence[np.ndarray], degree: int) -> tuple[float, list[np.ndarray]]:
    """The smoothed AUC of the events' and the other rows' scores, and its derivative by each score."""
    events, others = scores
    event_means = _mean_powers(events, degree)
    other_means = _mean_powers(others, degree)
    # Each is the Chebyshev series of what one row adds to the AUC, as a function of its score.
    for_an_event = _smoothed_step(degree) @ other_means
    for_another = event_means @ _smoothed_step(degree)
    slopes = [_slopes(events, for_an_event) / len(events), _slopes(others, for_another) / len(others)]
    return float(event_means @ for_an_event), slopes


@cache
def _smoothed_step(degree: int) -> np.ndarray:
    """The matrix C for which the sum of C[j, k] T_j(u) T_k(v) is a smoothed step in u - v, for u and v in [-1, 1]."""
    nodes = chebyshev.chebpts1(degree + 1)
    inverse = np.linalg.inv(chebyshev.chebvander(nodes, degree))
    return inverse @ ndtr((nodes[:, None] - nodes) * degree / 4) @ inverse.T


def _blocks(scores: np.ndarray) -> list[np.ndarray]:
    return np.array_split(scores, 1 + len(scores) // BLOCK_ROWS)


def _mean_powers(scores: np.ndarray, degree: int) -> np.ndarray:
    """The mean of T_j over the squashed scores, for each j up to the degree."""
    sums = []
    for block in _blocks(scores):
        coarse, fine = _powers(block, isqrt(degree) + 1)
        sums.append((coarse @ fine.T).real.ravel()[: degree + 1])
    return np.sum(sums, axis=0) / len(scores)


def _slopes(scores: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The derivative of a Chebyshev series of the squashed score, at each score."""
    side = isqrt(len(series) - 1) + 1
    weights = np.zeros((side, side))
    weights.flat[: len(series)] = np.arange(len(series)) * series
    slopes = []
    for block in _blocks(scores):
        coarse, fine = _powers(block, side)
        weighted = (weights @ fine.view(float)).view(complex)
        by_angle = (coarse * weighted).sum(axis=0).imag
        slopes.append(by_angle * np.hypot(1, block) ** -2)
    return np.concatenate(slopes)


def _powers(scores: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Factors for which T_j(u), at j = a * side + b, is the real part of ``coarse[a] * fine[b]``.

    T_j(cos t) is the real part of exp(ijt), so side² power sums take 2 side powers and one matrix product.
    """
    base = (scores + 1j) / np.hypot(1, scores)
    fine, coarse = np.ones((2, side, len(scores)), complex)
    for powers in (fine, coarse):
        for k in range(1, side):
            np.multiply(powers[k - 1], base, out=powers[k])
        base = powers[-1] * base
    return coarse, fine
