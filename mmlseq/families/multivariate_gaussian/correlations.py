"""Correlation matrices under a uniform prior: their estimate, and the cost of stating one."""

import functools
import math

import numpy as np
from scipy.special import betaln

from mmlseq.base.coding import TINY, block_cost
from mmlseq.families.multivariate_gaussian.covariances import diagonal, outer

_LEAST_EIGENVALUE = 5e-14  # of a correlation matrix, for each column, so that doubles can factorise it


def shrunk_correlations(sample: np.ndarray, n: np.ndarray, rounding: np.ndarray) -> np.ndarray:
    """The estimate from ``n`` rows. ``rounding`` is the share of each column's variance that its step accounts for."""
    size = sample.shape[-1]
    spreads, axes = np.linalg.eigh(sample)
    # The message is shortest where (n - D - 2) C + (D + 1) C² = (n - 1) times the sample's correlations.
    n = np.maximum(n, 2)[..., None]
    spreads = np.maximum(spreads, 0)
    linear = n - size - 2
    square = size + 1
    root = np.sqrt(linear**2 + 4 * square * (n - 1) * spreads) + np.abs(linear) + TINY
    spreads = np.where(linear > 0, 2 * (n - 1) * spreads / root, root / (2 * square))
    least = (axes**2 * rounding[..., None]).sum(-2).clip(size * _LEAST_EIGENVALUE)
    return (axes * np.maximum(spreads, least)[..., None, :]) @ axes.mT


def correlation_cost(covariance: np.ndarray, n: np.ndarray, power: int) -> np.ndarray:
    """Nits to state the correlations, whose Fisher information falls as this power of their determinant."""
    size = covariance.shape[-1]
    n_pairs = size * (size - 1) // 2
    # Most correlation matrices of many columns lie near the identity, which sharpens the optimum as `size` rows would.
    log_fisher = n_pairs * np.log(n + size) - power * log_correlation_determinant(covariance)
    return block_cost(-log_correlation_volume(size), log_fisher, n_pairs)


def log_correlation_determinant(covariance: np.ndarray) -> np.ndarray:
    return np.linalg.slogdet(covariance / outer(np.sqrt(diagonal(covariance))))[1]


@functools.cache
def log_correlation_volume(size: int) -> float:
    """Of the set of all correlation matrices (Lewandowski, Kurowicka and Joe's normalising constant at 1)."""
    return float(sum(k * (k * math.log(2) + betaln((k + 1) / 2, (k + 1) / 2)) for k in range(1, size)))
