"""The priors on transitions, starts and abundances, and the estimates and costs that follow from them."""

from typing import Any

import numpy as np

from mmlseq.base.coding import TINY
from mmlseq.kernels.dirichlet import Mixture, estimate_rows

# The prior on a transition matrix is a mixture of Dirichlet priors, each of which serves all the rows. These are the
# weights of the pseudocount in every cell, and of the stickiness that multiplies it on the diagonal.
PSEUDOCOUNT_PRIOR = {3.0**power: weight / 32 for power, weight in enumerate([1, 1, 2, 4, 8, 8, 4, 2, 2], -5)}
STICKINESS_PRIOR = {1 / 16: 1 / 16, 1: 6 / 16, 4: 3 / 16, 16: 3 / 16, 64: 2 / 16, 256: 1 / 16}
# The same for a start distribution or abundances. Without nearly even priors here, a chain would beat independent rows
# merely by having them.
SHARE_PRIOR = {1 / 8: 3 / 16, 1: 8 / 16, 8: 3 / 16, 64: 1 / 16, 512: 1 / 16}

_FOR_TRANSITIONS = Mixture.of(PSEUDOCOUNT_PRIOR, STICKINESS_PRIOR)
_FOR_SHARES = Mixture.of(SHARE_PRIOR, {1: 1})


def estimate_transitions(
    counts: Any, certainties: np.ndarray, fixed: np.ndarray | None, kept: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """(models, classes, classes) probabilities, and their cost or that of the ``kept`` ones."""
    return _estimate(counts, certainties, _FOR_TRANSITIONS, fixed, kept)


def estimate_shares(
    counts: np.ndarray, certainties: np.ndarray, fixed: np.ndarray | None, kept: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The same for (models, classes) abundances or starts."""
    fixed, kept = (None if each is None else each[:, None] for each in (fixed, kept))
    probabilities, costs = _estimate(counts[:, None], certainties, _FOR_SHARES, fixed, kept)
    return probabilities[:, 0], costs


def _estimate(
    counts: np.ndarray, certainties: np.ndarray, prior: Mixture, fixed: np.ndarray | None, kept: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Free cells share what the ``fixed`` ones leave."""
    free = np.ones(counts.shape) if fixed is None else np.isnan(fixed).astype(float, order="C")
    probabilities = np.empty(counts.shape)
    pseudocounts = np.empty(counts.shape)
    costs = np.empty(len(counts))
    estimate_rows(counts.copy(), np.ascontiguousarray(certainties), free, prior, probabilities, pseudocounts, costs)
    if kept is not None:  # other probabilities than the estimates also pay for being less likely under the prior
        among_free = kept * free / ((kept * free).sum(-1, keepdims=True) + TINY)
        ratios = np.maximum(among_free / (probabilities + TINY), 1e-3)
        costs += np.maximum(-(pseudocounts * np.log(ratios)).sum((1, 2)), 0)
    if fixed is None:
        return probabilities, costs
    left = np.maximum(1 - np.nansum(fixed, -1, keepdims=True), 0)
    return np.where(free, probabilities * left, fixed), costs
