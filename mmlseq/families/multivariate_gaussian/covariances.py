"""Symmetric matrices stored as their upper triangles, and Gaussian rows of which some values are missing."""

import functools
import math
from collections.abc import Iterator

import numpy as np


@functools.cache
def triangle(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows and columns of the stored entries, and the place at which each entry of the matrix is stored."""
    rows, columns = np.triu_indices(size)
    places = np.empty((size, size), np.int64)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return rows, columns, places


def packed(matrices: np.ndarray) -> np.ndarray:
    rows, columns, _ = triangle(matrices.shape[-1])
    return matrices[..., rows, columns]


def unpacked(entries: np.ndarray) -> np.ndarray:
    return entries[..., triangle(math.isqrt(2 * entries.shape[-1]))[2]]


def outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., :, None] * vectors[..., None, :]


def diagonal(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def whitening(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """W such that W'W is the inverse, and the log of the density at the mean. Columns may differ widely in scale."""
    sd = np.sqrt(diagonal(covariance))
    root = np.linalg.cholesky(covariance / outer(sd))
    log_peak = -np.log(diagonal(root) * sd * math.sqrt(2 * math.pi)).sum(-1)
    return np.linalg.inv(root) / sd[..., None, :], log_peak


def patterns(values: np.ndarray) -> Iterator[tuple[np.ndarray | slice, np.ndarray]]:
    """The rows that have each set of columns, and the numbers of those columns."""
    present = ~np.isnan(values)
    if present.all():
        yield slice(None), np.arange(values.shape[1])
        return
    keys = np.packbits(present, axis=1)
    order = np.lexsort(keys.T)
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order], axis=0).any(1)) + 1):
        yield rows, np.flatnonzero(present[rows[0]])


def completion(covariance: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For (classes, D, D) covariances: the regression of all columns on those seen, and what stays unknown.

    That is (classes, D, seen) weights, and the covariance and the entropy of the residuals.
    """
    size = covariance.shape[-1]
    order = np.r_[seen, np.delete(np.arange(size), seen)]
    sd = np.sqrt(diagonal(covariance))[:, order]
    n_seen = len(seen)
    root = np.linalg.cholesky(covariance[:, order][:, :, order] / outer(sd))
    weights = root[..., :n_seen] @ np.linalg.inv(root[:, :n_seen, :n_seen]) * (sd[..., None] / sd[:, None, :n_seen])
    weights[:, :n_seen] = np.eye(n_seen)
    entropy = np.log((diagonal(root) * sd)[:, n_seen:] * math.sqrt(2 * math.pi * math.e)).sum(-1)
    back = np.argsort(order)
    rest = (root[..., n_seen:] * sd[..., None])[:, back]
    return weights[:, back], rest @ rest.mT, entropy
