"""Rows of probabilities under a mixture of Dirichlet priors. Every iteration needs these, so they are compiled."""

import math
from typing import NamedTuple

import numpy as np

from mmlseq.base.coding import ROUNDING_COST
from mmlseq.kernels.arithmetic import exp, larger, log, log_gamma
from mmlseq.kernels.compiling import kernel, routine
from mmlseq.kernels.vectors import LANES, fill, load, store, total

_LEAST_NEARNESS = 0.05  # for all the cells of a row together, so that no move is impossible


class Mixture(NamedTuple):
    """Each prior has one pseudocount in every cell, times a stickiness on the diagonal."""

    pseudocounts: np.ndarray  # (options,)
    stickinesses: np.ndarray  # (1, LANES)
    log_weights: np.ndarray  # (options, 1, LANES)

    @classmethod
    def of(cls, pseudocounts: dict[float, float], stickinesses: dict[float, float]) -> "Mixture":
        """From the weight of each pseudocount and of each stickiness."""
        log_weights = np.full((len(pseudocounts), 1, LANES), -np.inf)
        log_weights[:, 0, : len(stickinesses)] = np.log(
            np.outer(list(pseudocounts.values()), list(stickinesses.values()))
        )
        return cls(
            np.array(list(pseudocounts), float), np.resize(np.array(list(stickinesses), float), (1, LANES)), log_weights
        )


@kernel
def estimate_rows(
    counts: np.ndarray,
    certainties: np.ndarray,
    free: np.ndarray,
    prior: Mixture,
    probabilities: np.ndarray,
    pseudocounts: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Write each model's probabilities among the ``free`` cells of its counts, their prior, and their cost.

    The cost is the Dirichlet-multinomial code's length, less the data's part of it, plus that of rounding each cell in
    use. For that, counts are discounted by the certainties of the classes entered and, if there are several rows, left.
    """
    n_rows, n = counts.shape[1:]
    informative = np.empty((n_rows, n))
    log_joint = np.empty((len(prior.pseudocounts), 1, LANES))
    moves = np.empty((1, n_rows * n + LANES))
    for model in range(len(counts)):
        for i in range(n_rows):
            events = certain = 1e-300
            for j in range(n):
                informative[i, j] = count = max(counts[model, i, j], 0.0) * free[model, i, j]
                events = events + count
                certain = certain + count * certainties[model, j]
            for j in range(n):
                informative[i, j] *= certain / events * (certainties[model, i] if n_rows > 1 else 1.0)
        _weigh_priors(informative, free[model], prior, moves, log_joint)
        log_evidence, off, on = _average_prior(prior, log_joint)
        cost = -log_evidence
        nearness = _nearness(counts[model]) if n_rows > 2 else np.ones((n_rows, n))
        for i in range(n_rows):
            mass = 1e-300
            events = 0.0
            for j in range(n):
                pseudocounts[model, i, j] = (on if i == j else off) * free[model, i, j]
                # MML's half count, kept above 0. Between classes that are far apart the count speaks for itself.
                posterior = (
                    max(counts[model, i, j], 0.0) * free[model, i, j] + pseudocounts[model, i, j] * nearness[i, j]
                )
                probabilities[model, i, j] = posterior * posterior / (posterior + 0.5 * nearness[i, j])
                mass += probabilities[model, i, j]
            for j in range(n):
                probabilities[model, i, j] /= mass
                count = informative[i, j]
                cost += count * math.log(probabilities[model, i, j] + 1e-300) + ROUNDING_COST * count / (count + 1)
                events += count
            cost -= ROUNDING_COST * events / (events + 1)
        costs[model] = max(cost, 0.0)


@kernel
def _nearness(counts: np.ndarray) -> np.ndarray:
    """How readily the moves that were seen link each pair of classes in one or two steps, as a share of what is even.

    Scaled by this, the pseudocounts of many empty cells cannot add up to a way between sets that seldom meet.
    """
    n = len(counts)
    moves = np.zeros((n, n))
    nearness = np.zeros((n, n))
    for i in range(n):
        n_moves = 1e-9
        for j in range(n):
            moves[i, j] = (max(counts[i, j], 0.0) + max(counts[j, i], 0.0)) * (i != j)
            n_moves += moves[i, j]
        for j in range(n):
            moves[i, j] = (moves[i, j] + 1e-9 / n) / n_moves
    for i in range(n):
        for k in range(n):
            for j in range(n):
                nearness[i, j] += moves[i, k] * moves[k, j]
        for j in range(n):
            nearness[i, j] = min(max(n * (nearness[i, j] + moves[i, j]), _LEAST_NEARNESS / n), 1.0)
        nearness[i, i] = 1.0
    return nearness


@routine
def _weigh_priors(
    counts: np.ndarray, free: np.ndarray, prior: Mixture, moves: np.ndarray, log_joint: np.ndarray
) -> None:
    """Each prior's log weight plus its log evidence. Cells off the diagonal serve every stickiness at once."""
    n_rows, n = counts.shape
    for cell in range(moves.shape[1]):
        moves[0, cell] = 0.0
    for i in range(n_rows):
        for j in range(n):
            moves[0, i * n + j] = counts[i, j] * (i != j)
    for option in range(len(log_joint)):
        pseudocount = fill(prior.pseudocounts[option])
        empty = log_gamma(pseudocount)
        cells = fill(0.0)
        for cell in range(0, n_rows * n, LANES):
            cells += log_gamma(load(moves, 0, cell) + pseudocount) - empty
        diagonal = pseudocount * load(prior.stickinesses, 0, 0)
        sums = load(prior.log_weights, option, 0) + fill(total(cells)) - fill(n_rows) * log_gamma(diagonal)
        for i in range(n_rows):
            events = 0.0
            others = -free[i, i]
            for j in range(n):
                events = events + counts[i, j]
                others = others + free[i, j]
            weight = pseudocount * fill(others) + diagonal * fill(free[i, i]) + fill(1e-100)
            sums += log_gamma(diagonal + fill(counts[i, i])) + log_gamma(weight) - log_gamma(weight + fill(events))
        store(log_joint, option, 0, sums)


@routine
def _average_prior(prior: Mixture, log_joint: np.ndarray) -> tuple[float, float, float]:
    """The mixture's log evidence, and the posterior's geometric mean pseudocount off the diagonal and on it."""
    best = -math.inf
    for option in range(len(log_joint)):
        for lane in range(LANES):
            best = max(best, log_joint[option, 0, lane])
    mass = off = sticky = 0.0
    for option in range(len(log_joint)):
        weights = exp(larger(load(log_joint, option, 0) - fill(best), fill(-100.0)))
        mass += total(weights)
        off += total(weights) * math.log(prior.pseudocounts[option])
        sticky += total(weights * log(load(prior.stickinesses, 0, 0)))
    return best + math.log(mass), math.exp(off / mass), math.exp((off + sticky) / mass)
