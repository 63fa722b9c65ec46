"""Weighted least squares from moments. Variables lie along the last axes: the terms, and then the response."""

import functools
from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    weight: np.ndarray  # (...)
    means: np.ndarray  # (..., variables)
    scatter: np.ndarray  # (..., variables, variables)

    @classmethod
    def unpacked(cls, entries: np.ndarray) -> "Moments":
        """From a lower triangle whose first column has the weight and then the means."""
        matrix = symmetric(entries)
        return cls(np.maximum(matrix[..., 0, 0], 1e-100), matrix[..., 1:, 0], matrix[..., 1:, 1:])

    def packed(self) -> np.ndarray:
        size = self.means.shape[-1] + 1
        matrix = np.empty((*self.weight.shape, size, size))
        matrix[..., 0, 0] = self.weight
        matrix[..., 1:, 0] = self.means
        matrix[..., 1:, 1:] = self.scatter
        return matrix[(..., *np.tril_indices(size))]

    def pooled(self, other: "Moments", gaps: np.ndarray) -> "Moments":
        """``gaps`` lead from these means to the other's."""
        weight = self.weight + other.weight
        share = (other.weight / weight)[..., None]
        means = np.where(share < 0.5, self.means + share * gaps, other.means - (1 - share) * gaps)
        between = (self.weight * other.weight / weight)[..., None, None] * outer(gaps, gaps)
        return Moments(weight, means, self.scatter + other.scatter + between)

    def residual_scatter(self, slopes: np.ndarray) -> np.ndarray:
        """About the means, and so at the best level."""
        weights = np.concatenate([-slopes, np.ones((*slopes.shape[:-1], 1))], axis=-1)
        return np.vecdot(weights, times(self.scatter, weights))


def symmetric(entries: np.ndarray) -> np.ndarray:
    return entries[..., _places(entries.shape[-1])]


@functools.cache
def _places(n_entries: int) -> np.ndarray:
    size = int((2 * n_entries) ** 0.5)
    places = np.zeros((size, size), np.int64)
    places[np.tril_indices(size)] = np.arange(n_entries)
    return np.maximum(places, places.T)


def outer(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[..., :, None] * second[..., None, :]


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.vecdot(matrices, vectors[..., None, :])


def diagonal(matrices: np.ndarray) -> np.ndarray:
    return matrices.diagonal(0, -2, -1)


def solve_among(free: np.ndarray, matrices: np.ndarray, ridge: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Ridge regression for the ``free`` variables, with 0 for the others. ``right`` has a last axis of columns."""
    size = matrices.shape[-1]
    # Scaled to a unit diagonal, since a term may be a fill value's square or a copy of another.
    scales = free / np.sqrt(np.abs(diagonal(matrices)) + ridge + 1e-300)
    scaled = np.clip(matrices * outer(scales, scales), -1, 1)
    scaled[..., range(size), range(size)] = 1 + 1e-13
    return scales[..., None] * np.linalg.solve(scaled, scales[..., None] * right)


def slope_cost(free: np.ndarray, information: np.ndarray, slopes: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Nits for the ``free`` slopes, whose priors are Cauchy with these scales, in the form that is never negative."""
    widths = free * (np.pi * scales * (1 + (slopes / scales) ** 2) / 12**0.5)
    cells = information * outer(widths, widths) + np.eye(free.shape[-1])
    return 0.5 * (np.maximum(np.linalg.slogdet(cells)[1], 0) + free.sum(-1))
