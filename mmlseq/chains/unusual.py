"""How unusual a sequence is for its length."""

import numpy as np

from mmlseq.base.coding import TINY
from mmlseq.chains.state import ChainState

_LEAST_VARIANCE = 0.05  # nits squared a step, so that a chain with no choices does not magnify trifles


def surprise(
    state: ChainState, lengths: np.ndarray, classes: np.ndarray, nits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The nits that each sequence's class expects to spend on one of its length, and the z-score of ``nits``."""
    cutoffs = state.population.cutoffs
    of_length = -cutoffs.log_probabilities(lengths)
    nits = nits - of_length
    steps = np.c_[lengths > 0, np.maximum(lengths - 1, 0), ~cutoffs.stop(lengths)]
    moments = np.array([_step_moments(state, k) for k in range(len(state.logs))])
    mean = (moments[classes, 0] * steps).sum(1) - np.log(state.abundances)[classes]
    variance = ((moments[classes, 1] + _LEAST_VARIANCE) * steps).sum(1)
    # A short sequence's nits are skewed like a gamma variable, whose cube root is nearly normal (Wilson and Hilferty).
    shift = np.maximum(np.sqrt(variance) - mean, 0)
    spread = variance / (9 * (mean + shift) ** 2)
    return mean + of_length, (np.cbrt((nits + shift) / (mean + shift)) - 1 + spread) / np.sqrt(spread)


def _step_moments(state: ChainState, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of a member's nits for its first symbol, for each later one, and for its end."""
    population, probabilities = state.population, state.seen(k)
    kinds = np.where(population.targets == population.edge, 2, population.sources != population.edge)
    uses, nits = state.visits_of(k)[population.sources] * probabilities, -np.log(probabilities)
    total, first, second = (np.bincount(kinds, uses * nits**power, 3) for power in range(3))
    mean = first / (total + TINY)
    return mean, np.maximum(second / (total + TINY) - mean**2, 0)
