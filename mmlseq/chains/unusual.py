"""How unusual a sequence is for its length."""

import numpy as np

from mmlseq.base.coding import TINY
from mmlseq.chains.state import ChainState

_LEAST_VARIANCE = 0.05  # nits squared a step, so that a chain with no choices does not magnify trifles
_FIRST, _LATER, _END = range(3)  # the kinds of step


def surprise(
    state: ChainState, lengths: np.ndarray, classes: np.ndarray, nits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The nits that each sequence's class expects to spend on one of its length, and the z-score of ``nits``."""
    cutoffs = state.chains.population.cutoffs
    n_steps = np.empty((len(lengths), 3))
    n_steps[:, _FIRST] = lengths > 0
    n_steps[:, _LATER] = np.maximum(lengths - 1, 0)
    n_steps[:, _END] = ~cutoffs.includes(lengths)

    moments = np.array([_step_moments(state, k) for k in range(len(state.chains))])
    mean = (moments[classes, 0] * n_steps).sum(1) - np.log(state.chains.abundances)[classes]
    variance = ((moments[classes, 1] + _LEAST_VARIANCE) * n_steps).sum(1)
    length_nits = -cutoffs.log_probabilities(lengths)
    return mean + length_nits, _skewed_z_score(nits - length_nits, mean, variance)


def _skewed_z_score(nits: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """A short sequence's nits are like a gamma variable, whose cube root is nearly normal (Wilson and Hilferty)."""
    shift = np.maximum(np.sqrt(variance) - mean, 0)
    root = np.cbrt((nits + shift) / (mean + shift))
    root_variance = variance / (9 * (mean + shift) ** 2)
    return (root - 1 + root_variance) / np.sqrt(root_variance)


def _step_moments(state: ChainState, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of a member's nits for each kind of step."""
    population = state.chains.population
    kinds = np.where(population.sources == population.start, _FIRST, _LATER)
    kinds[population.targets == population.end] = _END
    uses = state.uses(k)
    nits = -np.log(state.chains.probabilities_in(k))
    total = np.bincount(kinds, uses, 3) + TINY
    mean = np.bincount(kinds, uses * nits, 3) / total
    mean_square = np.bincount(kinds, uses * nits**2, 3) / total
    return mean, np.maximum(mean_square - mean**2, 0)
