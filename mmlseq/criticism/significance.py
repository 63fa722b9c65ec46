"""Whether a polynomial is smaller on held-out rows than on the reference, when rows may be autocorrelated."""

import numpy as np
from scipy.special import stdtr

STRETCHES = 8
MAX_BATCHES = 2048
MIN_ROWS = 8


def held_out(n_rows: int) -> np.ndarray:
    """Half of the rows, in stretches: long, so that the halves share little, and several, so that both span a drift."""
    return np.arange(n_rows) * STRETCHES // n_rows % 2 == 1


def p_value(observed: np.ndarray, expected: np.ndarray) -> float:
    """One-sided test that the values ``observed`` lie nearer to zero than those ``expected``; both are in row order."""
    if min(len(observed), len(expected)) < MIN_ROWS:
        return 1.0
    # Squares of polynomials are too skewed for a t test; squashed, they lie in [0, 1].
    typical = max(np.quantile(np.abs(expected[:: 1 + len(expected) // 10_000]), 0.8), 1e-3)
    observed, expected = observed / np.hypot(observed, typical), expected / np.hypot(expected, typical)
    scores, known_scores = observed**2, expected**2
    own, known = _long_run_variance(scores), _long_run_variance(known_scores)
    # Attributes that wander slowly can keep f small for long by chance, which the scores' own spread does not show.
    drift, drift_freedom = _long_run_variance(observed)
    wandering = known_scores.var() * drift / (observed.var() + 1e-9), drift_freedom
    # Each estimate of the data's variance has its blind spot, so the most cautious one decides.
    p_values = []
    for variance, freedom in (own, known, wandering):
        first, second = variance / len(scores) + 1e-12, known[0] / len(known_scores)
        welch = (first + second) ** 2 / (first**2 / freedom + second**2 / known[1])
        p_values.append(stdtr(min(welch, freedom), (scores.mean() - known_scores.mean()) / np.sqrt(first + second)))
    return float(max(p_values))


def _long_run_variance(scores: np.ndarray) -> tuple[float, float]:
    """Rows times the variance of their mean, and its degrees of freedom, by Geyer's initial positive sequence."""
    size = -(-len(scores) // MAX_BATCHES)
    n = len(scores) // size
    batches = (scores[: n * size] - scores[0]).reshape(n, size).mean(axis=1)  # a constant leaves no rounding error
    covariances = np.fft.irfft(np.abs(np.fft.rfft(batches - batches.mean(), 2 * n)) ** 2)[:n] / n
    pairs = covariances[: n // 4 * 2].reshape(-1, 2).sum(axis=1)
    n_pairs = max(1, int(np.cumprod(pairs > 0).sum()))
    window = 4 * n_pairs - 1
    variance = max(2 * pairs[:n_pairs].sum() - covariances[0], covariances[0])
    # Subtracting the mean takes about window / n of the variance with it.
    return size * variance / (1 - window / n), n / window


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust for the number of tests, so that the chance of any false discovery is at most the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
