"""How unusual a sequence is for its length."""

import numpy as np

from mmlseq.chains.state import ChainState
from mmlseq.chains.walks import Walks

_LEAST_VARIANCE = 0.05  # nits squared a step, so that a chain with no choices does not magnify trifles


def surprise(state: ChainState, walks: Walks, classes: np.ndarray, nits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nits that each sequence's class expects to spend on as many steps from the same sources, and a z-score."""
    sources, _, offsets = state.cells.steps(walks)
    step_classes = np.repeat(classes, np.diff(offsets))
    means, variances = np.array([_row_moments(state, k) for k in range(len(state.logs))]).transpose(1, 0, 2)
    mean = np.add.reduceat(means[step_classes, sources], offsets[:-1]) - np.log(state.abundances)[classes]
    variance = np.add.reduceat(variances[step_classes, sources] + _LEAST_VARIANCE, offsets[:-1])
    # A short sequence's nits are skewed like a gamma variable, whose cube root is nearly normal (Wilson and Hilferty).
    shift = np.maximum(np.sqrt(variance) - mean, 0)
    spread = variance / (9 * (mean + shift) ** 2)
    return mean, (np.cbrt((nits + shift) / (mean + shift)) - 1 + spread) / np.sqrt(spread)


def _row_moments(state: ChainState, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the nits for a step from each source, leaving out the spelling of new symbols."""
    population, seen = state.population, state.seen(k)
    weight, fallback = population.held_back, population.fallback
    # An unseen transition's probability is its source's weight times its target's fallback.
    terms = [fallback * np.log(fallback) ** power for power in range(3)]
    mass, first, second = (term.sum() - population.by_source(term[population.targets]) for term in terms)
    log = np.log(weight)
    mean = -population.by_source(seen * np.log(seen)) - weight * (first + log * mass)
    square = population.by_source(seen * np.log(seen) ** 2) + weight * (second + 2 * log * first + log**2 * mass)
    return mean, np.maximum(square - mean**2, 0)
