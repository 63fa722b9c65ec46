"""Products with a sparse matrix. SciPy's have a set-up that outweighs the work of a small fit."""

import numpy as np
from scipy.sparse import csr_array

from mmlseq.kernels.compiling import kernel


def by_sequence(matrix: csr_array, by_cell: np.ndarray) -> np.ndarray:
    """``matrix @ by_cell``."""
    product = np.zeros((matrix.shape[0], by_cell.shape[1]))
    _gather(matrix.indptr, matrix.indices, matrix.data, np.array(by_cell, order="C"), product)
    return product


def by_cell(matrix: csr_array, by_sequence: np.ndarray) -> np.ndarray:
    """``matrix.T @ by_sequence``."""
    product = np.zeros((matrix.shape[1], by_sequence.shape[1]))
    _scatter(matrix.indptr, matrix.indices, matrix.data, np.ascontiguousarray(by_sequence), product)
    return product


@kernel
def _gather(ends: np.ndarray, cells: np.ndarray, counts: np.ndarray, given: np.ndarray, product: np.ndarray) -> None:
    # Two columns at a time, so that the sums stay in registers.
    for row in range(len(product)):
        for first in range(0, product.shape[1], 2):
            second, one, other = min(first + 1, product.shape[1] - 1), 0.0, 0.0
            for at in range(np.uint64(ends[row]), np.uint64(ends[row + 1])):
                one += counts[at] * given[np.uint32(cells[at]), np.uint32(first)]
                other += counts[at] * given[np.uint32(cells[at]), np.uint32(second)]
            product[row, first], product[row, second] = one, other


@kernel
def _scatter(ends: np.ndarray, cells: np.ndarray, counts: np.ndarray, given: np.ndarray, product: np.ndarray) -> None:
    for row in range(len(given)):
        for k in range(given.shape[1]):
            weight = given[row, k]
            if weight > 1e-20 or weight < 0:  # most sequences have no part in most classes
                for at in range(np.uint64(ends[row]), np.uint64(ends[row + 1])):
                    product[np.uint32(cells[at]), np.uint32(k)] += counts[at] * weight
