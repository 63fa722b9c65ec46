"""What it costs, in nits, to state parameters to the precision that the data warrant."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, xlogy

_LATTICE_CONSTANTS = (1 / 12, 0.080188, 0.078543, 0.076603, 0.075625, 0.074244, 0.073116, 0.071682)
# What rounding one parameter to a grid costs over a code that never states it.
ROUNDING_COST = 0.5 * (1 + math.log(math.pi / 6))
TINY = 1e-300


def lattice_constant(dimension: int) -> float:
    """The mean squared error of the best known lattice quantiser. Past the table, its last entry is a safe bound."""
    return _LATTICE_CONSTANTS[min(dimension, len(_LATTICE_CONSTANTS)) - 1]


def block_cost(log_prior: np.ndarray | float, log_fisher: np.ndarray | float, dimension: int) -> np.ndarray:
    """Wallace and Freeman's cost of a block of parameters, in the form that stays positive when data are few."""
    log_cells = log_fisher - (2 * log_prior - dimension * math.log(lattice_constant(dimension)))
    return 0.5 * (np.logaddexp(0, log_cells) + dimension)


def multistate_cost(
    counts: np.ndarray, pseudocounts: np.ndarray, probabilities: np.ndarray, certainty: np.ndarray
) -> np.ndarray:
    """The cost of stating ``probabilities``, estimated from ``counts`` under a Dirichlet prior, along the last axis.

    The usual quadratic approximation fails for cells near zero. This is exact there: the Dirichlet-multinomial code's
    length, less the data's share of it, plus the cost of rounding each cell that is in use. Where each event
    carries only ``certainty`` of its information the cells can be coarser, but saying which are in use costs the same.
    """
    n = counts.sum(-1)
    coarser = np.log((counts + 1) / (counts * certainty[..., None] + 1)).sum(-1) - np.log((n + 1) / (n * certainty + 1))
    rest = xlogy(counts, probabilities).sum(-1) + ROUNDING_COST * cells_in_use(counts) - coarser / 2
    return np.maximum(adaptive_length(counts, pseudocounts) + rest, 0)


def adaptive_length(counts: np.ndarray, pseudocounts: np.ndarray) -> np.ndarray:
    """The Dirichlet-multinomial code's length for symbols with these counts. Cells with no pseudocount are ignored."""
    prior = np.maximum(pseudocounts, TINY)
    weight = prior.sum(-1)
    cells = (gammaln(prior) - gammaln(prior + counts * (pseudocounts > 0))).sum(-1)
    return cells + gammaln(weight + counts.sum(-1)) - gammaln(weight)


def cells_in_use(counts: np.ndarray) -> np.ndarray:
    """A smooth count of the free parameters that the data say something about."""
    n = counts.sum(-1)
    return (counts / (counts + 1)).sum(-1) - n / (n + 1)


def spelling_cost(n_bytes: ArrayLike) -> np.ndarray:
    """The cost of spelling out a symbol that is not in the alphabet, with a byte to end it."""
    return np.add(n_bytes, 1) * math.log(256)
