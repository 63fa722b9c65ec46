"""Whether a polynomial is smaller on held-out rows than on the reference, when rows may be autocorrelated."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

STRETCHES = 8
MAX_BATCHES = 2048
MIN_ROWS = 8


class _Variance(NamedTuple):
    """The number of rows times the variance of their mean."""

    estimate: float
    freedom: float


def held_out(n_rows: int) -> np.ndarray:
    """Half of the rows, in stretches: long, so that the halves share little, and several, so that both span a drift."""
    return np.arange(n_rows) * STRETCHES // n_rows % 2 == 1


def p_value(observed: np.ndarray, expected: np.ndarray) -> float:
    """One-sided test that the values ``observed`` lie nearer to zero than those ``expected``; both are in row order."""
    if min(len(observed), len(expected)) < MIN_ROWS:
        return 1.0
    # Squares of polynomials are too skewed for a t test; squashed, they lie in [0, 1].
    typical = max(np.quantile(np.abs(expected[:: 1 + len(expected) // 10_000]), 0.8), 1e-3)
    observed = observed / np.hypot(observed, typical)
    expected = expected / np.hypot(expected, typical)
    scores = observed**2
    reference_scores = expected**2
    of_data = _long_run_variance(scores)
    of_reference = _long_run_variance(reference_scores)
    # Attributes that wander slowly can keep f small for long by chance, which the scores' own spread does not show.
    drift = _long_run_variance(observed)
    if_wandering = _Variance(reference_scores.var() * drift.estimate / (observed.var() + 1e-9), drift.freedom)
    # Each estimate of the data's variance has its blind spot, so the most cautious one decides.
    estimates = (of_data, of_reference, if_wandering)
    return max(_welch_test(scores, variance, reference_scores, of_reference) for variance in estimates)


def _welch_test(first: np.ndarray, of_first: _Variance, second: np.ndarray, of_second: _Variance) -> float:
    """The p-value of the first mean being so far below the second."""
    first_part = of_first.estimate / len(first) + 1e-12
    second_part = of_second.estimate / len(second)
    variance = first_part + second_part
    freedom = variance**2 / (first_part**2 / of_first.freedom + second_part**2 / of_second.freedom)
    t = (first.mean() - second.mean()) / np.sqrt(variance)
    return float(stdtr(min(freedom, of_first.freedom), t))


def _long_run_variance(scores: np.ndarray) -> _Variance:
    """By Geyer's initial positive sequence."""
    batch_size = -(-len(scores) // MAX_BATCHES)
    n = len(scores) // batch_size
    shifted = scores[: n * batch_size] - scores[0]  # a constant leaves no rounding error
    batches = shifted.reshape(n, batch_size).mean(axis=1)
    spectrum = np.abs(np.fft.rfft(batches - batches.mean(), 2 * n)) ** 2
    covariances = np.fft.irfft(spectrum)[:n] / n
    pairs = covariances[: n // 4 * 2].reshape(-1, 2).sum(axis=1)
    n_positive = max(1, int(np.cumprod(pairs > 0).sum()))
    variance = max(2 * pairs[:n_positive].sum() - covariances[0], covariances[0])
    # Subtracting the mean takes about window / n of the variance with it.
    window = 4 * n_positive - 1
    return _Variance(batch_size * variance / (1 - window / n), n / window)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust for the number of tests, so that the chance of any false discovery is at most the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
