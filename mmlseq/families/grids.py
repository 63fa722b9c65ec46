"""Minimising a smooth function of one parameter, for many classes in a few array calls."""

import numpy as np

_STENCIL = np.arange(-2, 3)
_DERIVATIVES = np.array([[1, -8, 0, 8, -1], [-1, 16, -30, 16, -1], [-6, 12, 0, -12, 6]]) / 12


def minimiser(grid: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where ``values``, taken on an even grid along their last axis, are least: by a cubic about the lowest point."""
    lowest = values.argmin(-1)
    middle = np.clip(lowest, 2, len(grid) - 3)
    near = np.take_along_axis(values, middle[..., None] + _STENCIL, -1)
    slope, bend, twist = np.einsum("...j,ij->i...", near - near[..., 2:3], _DERIVATIVES)
    offset = np.zeros(slope.shape)
    for _ in range(3):
        offset = np.clip(-slope / np.maximum(bend + twist * offset / 2, 1e-100), -1, 1)
    return grid[lowest] + (lowest == middle) * offset * (grid[1] - grid[0])
