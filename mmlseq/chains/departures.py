"""Products with the sequences' counts of cells."""

import math

import numpy as np

from mmlseq.base.sparse import SparseRows
from mmlseq.kernels.compiling import kernel, routine
from mmlseq.kernels.sparse import add_row, row_product
from mmlseq.kernels.vectors import HALF, fill_half, load_half, multiply_add, store

_POWER_STEPS = 8


def by_sequence(counts: SparseRows, by_cell: np.ndarray) -> np.ndarray:
    """``counts @ by_cell``."""
    width = by_cell.shape[1]
    table, product = (np.zeros((size, width + -width % HALF)) for size in (len(by_cell), len(counts.spans)))
    table[:, :width] = by_cell
    _multiply(counts, table, product)
    return product[:, :width]


@kernel
def _multiply(counts: SparseRows, table: np.ndarray, product: np.ndarray) -> None:
    for row in range(len(product)):
        for first in range(0, product.shape[1], HALF):
            store(product, row, first, row_product(counts, row, table, first))


def main_departures(counts: SparseRows, offsets: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each sequence's scores on the main ways in which they depart from their common chain, strongest first."""
    scores = random.standard_normal((len(counts.spans), HALF))
    strengths, axes = np.linalg.eigh(_iterate(counts, offsets, scores))
    return np.einsum("ij,jk->ik", scores, axes / np.sqrt(np.abs(strengths) + 1e-12))[:, ::-1]


@kernel
def _iterate(counts: SparseRows, offsets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Power iteration on the scores. Returns their products with each other."""
    n_cells, weights, products = offsets[-1], np.empty(len(scores)), np.empty((HALF, HALF))
    totals, shares, loadings = np.zeros(n_cells), np.empty(n_cells), np.empty((n_cells, HALF))
    # Rare cells and long sequences would otherwise each claim a direction.
    for row in range(len(scores)):
        length = 1.0
        for at in range(np.uint64(counts.spans[row, 0]), np.uint64(counts.spans[row, 1])):
            totals[counts.columns[at]] += counts.counts[at]
            length += counts.counts[at]
        weights[row] = 1 / math.sqrt(length)
    usual, n_used = 0.0, 1e-9
    for source in range(len(offsets) - 1):
        steps = 1e-300
        for cell in range(offsets[source], offsets[source + 1]):
            steps, n_used = steps + totals[cell], n_used + (totals[cell] > 0)
        for cell in range(offsets[source], offsets[source + 1]):
            shares[cell] = totals[cell] / steps
        usual += steps
    for cell in range(n_cells):
        totals[cell] += 1 + usual / n_used / 4
    for step in range(_POWER_STEPS):
        if step:
            _orthonormalise(scores, products)
        for cell in range(n_cells):
            store(loadings, cell, 0, fill_half(0.0))
        for row in range(len(scores)):
            add_row(counts, row, load_half(scores, row, 0) * fill_half(weights[row]), loadings, 0)
        for source in range(len(offsets) - 1):
            _keep_departures(loadings, shares, totals, offsets[source], offsets[source + 1])
        for k in range(HALF):
            store(products, k, 0, fill_half(0.0))
        for row in range(len(scores)):
            own = row_product(counts, row, loadings, 0) * fill_half(weights[row])
            store(scores, row, 0, own)
            for k in range(HALF):
                store(products, k, 0, multiply_add(fill_half(scores[row, k]), own, load_half(products, k, 0)))
    return products


@routine
def _keep_departures(loadings: np.ndarray, shares: np.ndarray, spreads: np.ndarray, first: int, end: int) -> None:
    """Take from one source's loadings what any sequence of the common chain would give, and scale the rest."""
    whole = mean = fill_half(0.0)
    for cell in range(first, end):
        whole += load_half(loadings, cell, 0)
    for cell in range(first, end):
        departure = (load_half(loadings, cell, 0) - whole * fill_half(shares[cell])) * fill_half(1 / spreads[cell])
        store(loadings, cell, 0, departure)
        mean = multiply_add(departure, fill_half(shares[cell]), mean)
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
    for row in range(len(scores)):
        for j in range(HALF):
            score = scores[row, j]
            for i in range(j):
                score -= scores[row, i] * products[i, j]
            scores[row, j] = score * products[j, j]
