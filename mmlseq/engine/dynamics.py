"""Estimates of how classes start and follow each other, and what they cost to state."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from mmlseq.base.coding import ROUNDING_COST, TINY, adaptive_length, cells_in_use
from mmlseq.engine.hypothesis import Rules, Sums
from mmlseq.kernels.dirichlet import log_evidence
from mmlseq.kernels.stationary import stationary
from mmlseq.kernels.vectors import LANES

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
_STICKINESS_LANES = np.resize(STICKINESSES, (1, LANES))
_LOG_PSEUDOCOUNTS = np.log([np.outer(PSEUDOCOUNTS, factors).ravel() for factors in (STICKINESSES**0, STICKINESSES)])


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
    """Probabilities among the free cells, and among all. Each cell loses MML's usual half count, but stays above 0."""
    posterior = counts + pseudocounts
    smoothed = posterior**2 / (posterior + 0.5)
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
    log_total = np.logaddexp.reduce(log_joint)
    pseudocount = np.exp((np.exp(log_joint - log_total) * np.log(_SHARE_PSEUDOCOUNTS)).sum(0))
    among_free, probabilities = _smoothed(counts, pseudocount[:, None] * free, fixed)
    rest = xlogy(informative, among_free).sum(1) + ROUNDING_COST * cells_in_use(informative)
    return probabilities, np.maximum(rest - log_total, 0)


def _transitions(counts: np.ndarray, shares: np.ndarray, fixed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    n_models, n = shares.shape
    free = np.ones(counts.shape) if fixed is None else np.isnan(fixed) * 1.0
    counts = counts * free
    # A transition is uncertain at both ends.
    arriving = np.einsum("mij,mj->mi", counts, shares) / (counts.sum(2) + TINY)
    informative = np.multiply(counts, (shares * arriving)[..., None], order="C")
    evidence = np.empty((n_models, len(PSEUDOCOUNTS), LANES))
    log_evidence(informative, np.ascontiguousarray(free), PSEUDOCOUNTS, _STICKINESS_LANES, evidence)
    log_joint = (evidence[..., : len(STICKINESSES)] + _LOG_WEIGHTS).reshape(n_models, -1)
    best = log_joint.max(1)
    weights = np.exp(log_joint - best[:, None])
    mass = weights.sum(1)
    off, on = np.exp(np.einsum("mk,ck->cm", weights, _LOG_PSEUDOCOUNTS) / mass)[..., None, None]
    among_free, transitions = _smoothed(counts, (off + (on - off) * np.eye(n)) * free, fixed)
    rest = (informative * np.log(among_free + TINY)).sum(2) + ROUNDING_COST * cells_in_use(informative)
    return transitions, np.maximum(rest.sum(1) - best - np.log(mass), 0)
