"""The main ways in which sequences depart from their common chain, along which the search tries to split a class."""

import math

import numpy as np

from mmlseq.base.sparse import SparseRows
from mmlseq.kernels.compiling import kernel, routine
from mmlseq.kernels.sparse import add_row, row_product
from mmlseq.kernels.vectors import HALF, fill_half, load_half, multiply_add, store

_POWER_STEPS = 8


def main_departures(counts: SparseRows, offsets: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each sequence's scores, strongest first. ``offsets`` divide the cells into the chain's rows."""
    scores = random.standard_normal((len(counts.spans), HALF))
    strengths, axes = np.linalg.eigh(_power_iteration(counts, offsets, scores))
    whitening = axes / np.sqrt(np.abs(strengths) + 1e-12)
    return np.einsum("ij,jk->ik", scores, whitening)[:, ::-1]


@kernel
def _power_iteration(counts: SparseRows, offsets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Overwrite the scores, and return their products with each other."""
    n_cells = offsets[-1]
    weights = np.empty(len(scores))
    frequencies = np.empty(n_cells)
    variances = np.zeros(n_cells)
    loadings = np.empty((n_cells, HALF))
    products = np.empty((HALF, HALF))
    # Long sequences and rare cells are played down, since each would otherwise claim a direction.
    _tally(counts, variances, weights)
    usual_count = _within_rows(variances, offsets, frequencies)
    for cell in range(n_cells):
        variances[cell] += 1 + usual_count / 4
    for step in range(_POWER_STEPS):
        if step:
            _orthonormalise(scores, products)
        _sum_by_cell(counts, weights, scores, loadings)
        for row in range(len(offsets) - 1):
            _keep_departures(loadings, frequencies, variances, offsets[row], offsets[row + 1])
        _sum_by_sequence(counts, weights, loadings, scores, products)
    return products


@routine
def _tally(counts: SparseRows, totals: np.ndarray, weights: np.ndarray) -> None:
    """Add up each cell's total, and write each sequence's weight."""
    for sequence in range(len(weights)):
        length = 1.0
        for at in range(np.uint64(counts.spans[sequence, 0]), np.uint64(counts.spans[sequence, 1])):
            totals[counts.columns[at]] += counts.counts[at]
            length += counts.counts[at]
        weights[sequence] = 1 / math.sqrt(length)


@routine
def _within_rows(totals: np.ndarray, offsets: np.ndarray, frequencies: np.ndarray) -> float:
    """Write each cell's part of its row's total. Return the mean total of the cells in use."""
    n_steps = 0.0
    n_used = 1e-9
    for row in range(len(offsets) - 1):
        row_total = 1e-300
        for cell in range(offsets[row], offsets[row + 1]):
            row_total += totals[cell]
            n_used += totals[cell] > 0
        for cell in range(offsets[row], offsets[row + 1]):
            frequencies[cell] = totals[cell] / row_total
        n_steps += row_total
    return n_steps / n_used


@routine
def _sum_by_cell(counts: SparseRows, weights: np.ndarray, scores: np.ndarray, loadings: np.ndarray) -> None:
    for cell in range(len(loadings)):
        store(loadings, cell, 0, fill_half(0.0))
    for sequence in range(len(scores)):
        add_row(counts, sequence, load_half(scores, sequence, 0) * fill_half(weights[sequence]), loadings, 0)


@routine
def _sum_by_sequence(
    counts: SparseRows, weights: np.ndarray, loadings: np.ndarray, scores: np.ndarray, products: np.ndarray
) -> None:
    for k in range(HALF):
        store(products, k, 0, fill_half(0.0))
    for sequence in range(len(scores)):
        own = row_product(counts, sequence, loadings, 0) * fill_half(weights[sequence])
        store(scores, sequence, 0, own)
        for k in range(HALF):
            store(products, k, 0, multiply_add(fill_half(scores[sequence, k]), own, load_half(products, k, 0)))


@routine
def _keep_departures(
    loadings: np.ndarray, frequencies: np.ndarray, variances: np.ndarray, first: int, end: int
) -> None:
    """Take from one row's loadings what any sequence of the common chain would give, and scale the rest."""
    total = fill_half(0.0)
    for cell in range(first, end):
        total += load_half(loadings, cell, 0)
    mean = fill_half(0.0)
    for cell in range(first, end):
        frequency = fill_half(frequencies[cell])
        departure = (load_half(loadings, cell, 0) - total * frequency) * fill_half(1 / variances[cell])
        store(loadings, cell, 0, departure)
        mean = multiply_add(departure, frequency, mean)
    for cell in range(first, end):
        store(loadings, cell, 0, load_half(loadings, cell, 0) - mean)


@routine
def _orthonormalise(scores: np.ndarray, products: np.ndarray) -> None:
    """By Cholesky's factor of the scores' products, which it overwrites."""
    for j in range(HALF):
        products[j, j] = 1 / math.sqrt(max(products[j, j], 0.0) + 1e-12)
        for k in range(j + 1, HALF):
            products[j, k] *= products[j, j]
            for i in range(j + 1, k + 1):
                products[i, k] -= products[j, i] * products[j, k]
    for sequence in range(len(scores)):
        for j in range(HALF):
            score = scores[sequence, j]
            for i in range(j):
                score -= scores[sequence, i] * products[i, j]
            scores[sequence, j] = score * products[j, j]
