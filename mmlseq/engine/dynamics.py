"""Estimates of how classes start and follow each other, and what they cost to state."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from mmlseq.base.coding import ROUNDING_COST, TINY, adaptive_length, cells_in_use
from mmlseq.engine.hypothesis import Rules, Sums
from mmlseq.kernels.stationary import stationary

# The prior on a transition matrix is a mixture of Dirichlet priors, each of which serves all the rows.
# One has a pseudocount in every cell, and multiplies it by a stickiness on the diagonal.
PSEUDOCOUNTS = 3.0 ** np.arange(-5, 4)
PSEUDOCOUNT_WEIGHTS = np.array([1, 1, 2, 4, 8, 8, 4, 2, 2]) / 32
STICKINESSES = np.array([1 / 16, 1, 4, 16, 64, 256])
STICKINESS_WEIGHTS = np.array([1, 6, 3, 3, 2, 1]) / 16
# The prior on a start distribution or on abundances is a mixture of symmetric ones: the weight of each pseudocount.
# It includes nearly even ones, or a chain whose prior has them would beat independent rows for no better reason.
SHARE_PRIOR = {1 / 8: 3 / 16, 1.0: 8 / 16, 8.0: 3 / 16, 64.0: 1 / 16, 512.0: 1 / 16}

_LOG_WEIGHTS = np.log(np.outer(PSEUDOCOUNT_WEIGHTS, STICKINESS_WEIGHTS))
_SHARE_PSEUDOCOUNTS, _SHARE_LOG_WEIGHTS = np.c_[list(SHARE_PRIOR)], np.log(np.c_[list(SHARE_PRIOR.values())])
_DIAGONALS = np.outer(PSEUDOCOUNTS, STICKINESSES)


class Dynamics(NamedTuple):
    initial: np.ndarray
    transitions: np.ndarray | None
    tied: np.ndarray
    initial_cost: np.ndarray
    transition_cost: np.ndarray


def estimate_dynamics(sums: Sums, roles: np.ndarray, rules: Rules | None, tied: np.ndarray | None = None) -> Dynamics:
    """``tied`` says whether each model starts from its stationary distribution. By default the shorter wins."""
    shares, never = sums.shares, np.zeros(len(roles), bool)
    fixed_initial = None if rules is None else rules.initial[roles]
    if sums.counts is None:
        abundances, cost = _distribution(sums.masses, shares, fixed_initial)
        return Dynamics(abundances, None, never, cost, np.zeros(len(roles)))
    fixed = None if rules is None else rules.transitions[roles[:, :, None], roles[:, None, :]]
    transitions, transition_cost = _transitions(sums.counts, shares, fixed)
    starts = np.maximum(sums.starts, 0)
    may_tie = rules is None or (np.isnan(rules.initial).all() and np.isnan(rules.transitions).all())
    if may_tie and starts[0].sum() < 1.5 and (tied is None or tied.all()):
        # One sequence cannot repay a start distribution of its own, so the choice need not be stated.
        return Dynamics(stationary(transitions), transitions, ~never, np.zeros(len(roles)), transition_cost)
    separate, cost = _distribution(starts, shares, fixed_initial)
    if not may_tie:
        return Dynamics(separate, transitions, never, cost, transition_cost)
    long_run = stationary(transitions)
    if tied is None:
        tied = (starts * np.log(separate / long_run)).sum(1) <= cost
    initial = np.where(tied[:, None], long_run, separate)
    return Dynamics(initial, transitions, tied, cost * ~tied + math.log(2), transition_cost)


def _smoothed(counts: np.ndarray, pseudocounts: np.ndarray, fixed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities among the free cells, and among all. Under a uniform prior each count gains MML's usual half."""
    smoothed = counts + np.maximum(pseudocounts - 0.5, pseudocounts / 2)
    among_free = smoothed / (smoothed.sum(-1, keepdims=True) + TINY)
    if fixed is None:
        return among_free, among_free
    left = np.maximum(1 - np.nansum(fixed, -1, keepdims=True), 0)
    return among_free, np.where(np.isnan(fixed), among_free * left, fixed)


def _distribution(
    counts: np.ndarray, shares: np.ndarray, fixed: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    free = np.ones(counts.shape) if fixed is None else np.isnan(fixed) * 1.0
    counts = counts * free
    informative = counts * ((counts * shares).sum(1) / (counts.sum(1) + TINY))[:, None]
    log_joint = _SHARE_LOG_WEIGHTS - adaptive_length(informative, _SHARE_PSEUDOCOUNTS[..., None] * free)
    log_evidence = np.logaddexp.reduce(log_joint)
    pseudocount = np.exp((np.exp(log_joint - log_evidence) * np.log(_SHARE_PSEUDOCOUNTS)).sum(0))
    among_free, probabilities = _smoothed(counts, pseudocount[:, None] * free, fixed)
    rest = xlogy(informative, among_free).sum(1) + ROUNDING_COST * cells_in_use(informative)
    return probabilities, np.maximum(rest - log_evidence, 0)


def _transitions(counts: np.ndarray, shares: np.ndarray, fixed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    n_models, n = shares.shape
    free = np.ones((1, n, n)) if fixed is None else np.isnan(fixed) * 1.0
    counts = counts * free
    # A transition is uncertain at both ends.
    arriving = (counts * shares[:, None, :]).sum(2) / (counts.sum(2) + TINY)
    informative = counts * (shares * arriving)[..., None]
    log_joint = _log_evidence(informative, free) + _LOG_WEIGHTS
    best = log_joint.max((1, 2), keepdims=True)
    weights = np.exp(log_joint - best)
    mass = weights.sum((1, 2))
    off, on = (np.exp((weights * np.log(grid)).sum((1, 2)) / mass) for grid in (PSEUDOCOUNTS[:, None], _DIAGONALS))
    prior = (off[:, None, None] + (on - off)[:, None, None] * np.eye(n)) * free
    among_free, transitions = _smoothed(counts, prior, fixed)
    rest = xlogy(informative, among_free).sum((1, 2)) + ROUNDING_COST * cells_in_use(informative).sum(1)
    return transitions, np.maximum(rest - best.reshape(n_models) - np.log(mass), 0)


def _log_evidence(counts: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Minus ``adaptive_length`` of all the rows, for each (model, pseudocount, stickiness).

    Only the diagonal depends on the stickiness, so the other cells are summed once for each pseudocount.
    """
    n_models, n = counts.shape[:2]
    stays, free_stays = np.diagonal(counts, 0, 1, 2), np.diagonal(free, 0, 1, 2)
    moves = (counts * (1 - np.eye(n))).reshape(n_models, 1, -1)
    evidence = gammaln(moves + PSEUDOCOUNTS[:, None]).sum(2) - n * n * gammaln(PSEUDOCOUNTS)
    diagonals = _DIAGONALS[..., None]
    weight = PSEUDOCOUNTS[:, None, None] * (free.sum(2) - free_stays)[:, None, None]
    weight = weight + diagonals * free_stays[:, None, None] + TINY
    rows = gammaln(stays[:, None, None] + diagonals) - gammaln(diagonals)
    rows += gammaln(weight) - gammaln(weight + counts.sum(2)[:, None, None])
    return evidence[..., None] + rows.sum(3)
