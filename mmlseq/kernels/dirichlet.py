"""The evidence for each of a grid of Dirichlet priors on a transition matrix, which every iteration needs."""

import math

import numpy as np

from mmlseq.kernels.arithmetic import log
from mmlseq.kernels.compiling import kernel, routine
from mmlseq.kernels.vectors import LANES, Vector, fill, load, multiply_add, store, total

_STIRLING = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


@routine
def log_gamma(x: Vector) -> Vector:
    """Stirling's series at x + 8, stepped back down. Good to about 1e-12 for x from 1e-200 to 1e30."""
    product = x
    for _ in range(7):
        x += fill(1.0)
        product *= x
    x += fill(1.0)
    inverse, series = fill(1.0) / x, fill(0.0)
    for coefficient in _STIRLING:
        series = multiply_add(series, inverse * inverse, fill(coefficient))
    return (x - fill(0.5)) * log(x) - x + fill(_HALF_LOG_TWO_PI) + series * inverse - log(product)


@kernel
def log_evidence(
    counts: np.ndarray, free: np.ndarray, pseudocounts: np.ndarray, stickinesses: np.ndarray, evidence: np.ndarray
) -> None:
    """Write the log Dirichlet-multinomial probability of all the rows to ``evidence[model, pseudocount, stickiness]``.

    ``counts`` and ``free`` are (models, n, n), and ``stickinesses`` is (1, LANES). Only the diagonal depends on the
    stickiness, so the other cells are summed once for each pseudocount.
    """
    n = counts.shape[1]
    size = n * n + -(n * n) % LANES
    moves, rows = np.empty((1, size)), np.empty((2, n))
    for model in range(len(counts)):
        for cell in range(n * n, size):
            moves[0, cell] = 0.0
        for i in range(n):
            rows[0, i] = rows[1, i] = 0.0
            for j in range(n):
                moves[0, i * n + j] = counts[model, i, j] * (i != j)
                rows[0, i] += counts[model, i, j]
                rows[1, i] += free[model, i, j] * (i != j)
        for option in range(len(pseudocounts)):
            pseudocount = fill(pseudocounts[option])
            empty, cells = log_gamma(pseudocount), fill(0.0)
            for cell in range(0, size, LANES):
                cells += log_gamma(load(moves, 0, cell) + pseudocount) - empty
            diagonal = pseudocount * load(stickinesses, 0, 0)
            sums = fill(total(cells)) - fill(n) * log_gamma(diagonal)
            for i in range(n):
                weight = pseudocount * fill(rows[1, i]) + diagonal * fill(free[model, i, i]) + fill(1e-100)
                sums += log_gamma(diagonal + fill(counts[model, i, i]))
                sums += log_gamma(weight) - log_gamma(weight + fill(rows[0, i]))
            store(evidence, model, option, sums)
