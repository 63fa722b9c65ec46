"""A class's count, mean and scatter: from sums, and for two classes together."""

import numpy as np

from mmlseq.families.multivariate_gaussian.covariances import diagonal, outer, unpacked

Moments = tuple[np.ndarray, np.ndarray, np.ndarray]  # counts, means and scatters


def moments_of(sums: np.ndarray, size: int) -> Moments:
    """From a count, the sums of ``size`` gaps from a point, and those of their products. Means are from that point."""
    n = np.maximum(sums[..., 0], 1e-100)
    gaps = sums[..., 1 : 1 + size]
    products = unpacked(sums[..., 1 + size :])
    reach = np.sqrt(np.abs(diagonal(products)) / n[..., None])  # extrapolated sums need not be those of any rows
    offset = np.clip(gaps / n[..., None], -reach, reach)
    return n, offset, products * (1 + 1e-15 * np.eye(size)) - n[..., None, None] * outer(offset)


def pooled(first: Moments, second: Moments) -> Moments:
    n = first[0] + second[0]
    gap = second[1] - first[1]
    weights = (first[0] / n)[..., None], (second[0] / n)[..., None]
    mean = np.where(weights[1] < 0.5, first[1] + weights[1] * gap, second[1] - weights[0] * gap)
    return n, mean, first[2] + second[2] + (first[0] * second[0] / n)[..., None, None] * outer(gap)
