"""Estimates of how classes start and follow each other, and what they cost to state."""

import math
from typing import NamedTuple

import numpy as np

from mmlseq.base.coding import TINY
from mmlseq.engine.hypothesis import Hypotheses, Rules, Sums
from mmlseq.kernels.dirichlet import Mixture, estimate_rows
from mmlseq.kernels.stationary import stationary

# The prior on a transition matrix is a mixture of Dirichlet priors, each of which serves all the rows. These are the
# weights of the pseudocount in every cell, and of the stickiness that multiplies it on the diagonal.
PSEUDOCOUNT_PRIOR = {3.0**power: weight / 32 for power, weight in enumerate([1, 1, 2, 4, 8, 8, 4, 2, 2], -5)}
STICKINESS_PRIOR = {1 / 16: 1 / 16, 1: 6 / 16, 4: 3 / 16, 16: 3 / 16, 64: 2 / 16, 256: 1 / 16}
# The same for a start distribution or abundances. Without nearly even priors here, a chain would beat independent rows
# merely by having them.
SHARE_PRIOR = {1 / 8: 3 / 16, 1: 8 / 16, 8: 3 / 16, 64: 1 / 16, 512: 1 / 16}

_FOR_TRANSITIONS, _FOR_SHARES = Mixture.of(PSEUDOCOUNT_PRIOR, STICKINESS_PRIOR), Mixture.of(SHARE_PRIOR, {1: 1})


class Dynamics(NamedTuple):
    initial: np.ndarray
    transitions: np.ndarray | None
    tied: np.ndarray
    initial_cost: np.ndarray
    transition_cost: np.ndarray


def estimate_dynamics(
    sums: Sums, shares: np.ndarray, roles: np.ndarray, rules: Rules | None, stated: Hypotheses | None = None
) -> Dynamics:
    """The best estimates and their costs; or, given ``stated`` hypotheses, the costs of those."""
    tied, initial, chain = (None,) * 3 if stated is None else (stated.tied, stated.initial[:, None], stated.transitions)
    never, nothing = np.zeros(len(roles), bool), np.zeros(len(roles))
    fixed_initial = None if rules is None else rules.initial[roles[:, None]]
    if sums.counts is None:
        abundances, cost = _estimate(sums.masses[:, None], shares, _FOR_SHARES, fixed_initial, initial)
        return Dynamics(abundances[:, 0], None, never, cost, nothing)
    fixed = None if rules is None else rules.transitions[roles[:, :, None], roles[:, None, :]]
    transitions, transition_cost = _estimate(sums.counts, shares, _FOR_TRANSITIONS, fixed, chain)
    may_tie = rules is None or (np.isnan(rules.initial).all() and np.isnan(rules.transitions).all())
    if may_tie and sum(sums.starts[0].tolist()) < 1.5 and (tied is None or tied.all()):
        # One sequence cannot repay a start distribution of its own, so the choice need not be stated.
        return Dynamics(stationary(transitions), transitions, ~never, nothing, transition_cost)
    separate, cost = _estimate(sums.starts[:, None], shares, _FOR_SHARES, fixed_initial, initial)
    if not may_tie:
        return Dynamics(separate[:, 0], transitions, never, cost, transition_cost)
    long_run = stationary(transitions)
    if tied is None:
        tied = (sums.starts * np.log(separate[:, 0] / long_run)).sum(1) <= cost
    start = np.where(tied[:, None], long_run, separate[:, 0])
    return Dynamics(start, transitions, tied, cost * ~tied + math.log(2), transition_cost)


def _estimate(
    counts: np.ndarray, shares: np.ndarray, prior: Mixture, fixed: np.ndarray | None, stated: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """(models, rows, classes) probabilities, and their cost. Free cells share what the ``fixed`` ones leave."""
    free = np.ones(counts.shape) if fixed is None else np.isnan(fixed).astype(float, order="C")
    probabilities, pseudocounts, costs = np.empty(counts.shape), np.empty(counts.shape), np.empty(len(counts))
    estimate_rows(counts.copy(), np.ascontiguousarray(shares), free, prior, probabilities, pseudocounts, costs)
    if stated is not None:  # other probabilities than the estimates also pay for being less likely under the prior
        among_free = stated * free / ((stated * free).sum(-1, keepdims=True) + TINY)
        ratios = np.maximum(among_free / (probabilities + TINY), 1e-3)
        costs += np.maximum(-(pseudocounts * np.log(ratios)).sum((1, 2)), 0)
    if fixed is None:
        return probabilities, costs
    left = np.maximum(1 - np.nansum(fixed, -1, keepdims=True), 0)
    return np.where(free, probabilities * left, fixed), costs
