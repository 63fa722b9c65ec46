"""A class's rows, shrunk towards the population's: which are worth stating, and what they cost.

A row of its own has a Dirichlet prior whose mean is the population's row. One concentration serves all of a class's
rows. A class's parameters are the log probability of each cell, the concentration's level, and the number of own rows.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from mmlseq.base.coding import ROUNDING_COST
from mmlseq.kernels.arithmetic import larger, log_gamma
from mmlseq.kernels.compiling import kernel, routine
from mmlseq.kernels.vectors import LANES, Vector, fill, load, multiply_add, store

CONCENTRATIONS = 2.0 ** np.arange(-4, 15)
LEVEL, N_OWN = -2, -1
_N_LEVELS, _USUAL_LEVEL = len(CONCENTRATIONS), 3
_UNVISITED = 1e-3  # a row with a smaller count stays the population's
_CELLS_TO_CHOOSE_BY = 1500


class Prior(NamedTuple):
    offsets: np.ndarray  # (rows + 1,): where each row's cells begin
    means: np.ndarray  # (cells,)
    logs: np.ndarray  # (cells,): of the means
    levels: np.ndarray  # (3, levels): each concentration, its log, and its log gamma
    log_gammas: np.ndarray  # (cells, levels): of each cell's pseudocount
    flag_costs: np.ndarray  # (rows + 1,): nits to say which rows are a class's own, by their number

    @classmethod
    def of(cls, offsets: np.ndarray, means: np.ndarray) -> "Prior":
        n_rows, own = len(offsets) - 1, np.arange(len(offsets))
        flag_costs = gammaln(n_rows + 2) - gammaln(own + 1) - gammaln(n_rows - own + 1)
        levels = np.array([CONCENTRATIONS, np.log(CONCENTRATIONS), gammaln(CONCENTRATIONS)])
        return cls(offsets, means, np.log(means), levels, gammaln(means[:, None] * CONCENTRATIONS), flag_costs)


@routine
def _gains(prior: Prior, counts: np.ndarray, row: int, first: int) -> Vector:
    """Nits that a row of its own saves a class, after paying to state it, at the levels from ``first`` on."""
    concentration, log_concentration = load(prior.levels, 0, first), load(prior.levels, 1, first)
    evidence, in_use, total, plain, parts = fill(0.0), fill(0.0), 0.0, 0.0, 0.0
    for cell in range(prior.offsets[row], prior.offsets[row + 1]):
        count = counts[cell]
        if count > 0:
            posterior = multiply_add(concentration, fill(prior.means[cell]), fill(count))
            in_use += fill(count) / (posterior + fill(1.0))
            total += count
            if count > 1:
                evidence += log_gamma(posterior) - load(prior.log_gammas, cell, first)
                plain += count * prior.logs[cell]
            else:  # a part of one event costs that part of its nits
                parts += count
    if total > 1:
        evidence += load(prior.levels, 2, first) - log_gamma(concentration + fill(total))
    else:
        parts -= total
    in_use = larger(in_use - fill(total) / (concentration + fill(total + 1)), fill(0.0))
    return evidence + fill(parts) * log_concentration - fill(plain) - fill(ROUNDING_COST) * in_use


@routine
def _weigh(
    prior: Prior, counts: np.ndarray, rows: np.ndarray, first: int, gains: np.ndarray, worths: np.ndarray
) -> None:
    """Write the rows' gains, and what they save: if all are own, and with the better of that and a few at two nits."""
    every = few = fill(0.0)
    for row in rows:
        gain = _gains(prior, counts, row, first)
        store(gains, row, first, gain)
        every, few = every + gain, few + larger(gain - fill(2.0), fill(0.0))
    store(worths, 0, first, every)
    store(worths, 1, first, larger(every, few) + fill(1e-6) * every)


@routine
def _best_level(prior: Prior, counts: np.ndarray, rows: np.ndarray, gains: np.ndarray, worths: np.ndarray) -> int:
    """The usual levels are weighed first, and the others only if the trend points to them."""
    low, high = _USUAL_LEVEL, _USUAL_LEVEL + LANES
    _weigh(prior, counts, rows, low, gains, worths)
    if worths[0, high - 1] > worths[0, high - 2] or worths[1, high - 1] > worths[1, high - 2]:
        high = _N_LEVELS
        _weigh(prior, counts, rows, high - LANES, gains, worths)
    if worths[1, low] > worths[1, low + 1]:
        low = 0
        _weigh(prior, counts, rows, low, gains, worths)
    best = low
    for level in range(low, high):
        best = level if worths[1, level] > worths[1, best] else best
    return best


@routine
def _least_own_gain(prior: Prior, ascending: np.ndarray) -> float:
    """The best rows are own, as many as repay their flags."""
    least, saved, most = math.inf, 0.0, -prior.flag_costs[0]
    for n_own in range(1, len(ascending) + 1):
        saved += ascending[-n_own]
        if saved - prior.flag_costs[n_own] > most:
            least, most = ascending[-n_own], saved - prior.flag_costs[n_own]
    return least


@routine
def _shrink(prior: Prior, counts: np.ndarray, row: int, total: float, level: int, logs: np.ndarray) -> None:
    """Write the log posterior means of a row's cells."""
    concentration = CONCENTRATIONS[level]
    scale = 1 / (total + concentration)
    log_weight = math.log(concentration * scale)
    for cell in range(prior.offsets[row], prior.offsets[row + 1]):
        pseudocount = concentration * prior.means[cell]
        seen = counts[cell] > 1e-12 * pseudocount
        logs[cell] = math.log((counts[cell] + pseudocount) * scale) if seen else prior.logs[cell] + log_weight


@kernel
def estimate(prior: Prior, statistics: np.ndarray, parameters: np.ndarray) -> None:
    """Choose each class's level and its own rows. Elsewhere it has the population's log probabilities."""
    n_rows = len(prior.offsets) - 1
    totals, visited, ascending = np.empty(n_rows), np.empty(n_rows, np.int64), np.empty(n_rows)
    gains, worths = np.empty((n_rows, _N_LEVELS)), np.empty((2, _N_LEVELS))
    for k in range(len(statistics)):
        counts, logs = statistics[k, 1:], parameters[k]
        n_visited = n_cells = 0
        for row in range(n_rows):
            total = 0.0
            for cell in range(prior.offsets[row], prior.offsets[row + 1]):
                total, logs[cell] = total + max(counts[cell], 0.0), prior.logs[cell]
            totals[row] = total
            if total > _UNVISITED:
                visited[n_visited] = row
                n_visited += 1
                n_cells += prior.offsets[row + 1] - prior.offsets[row]
        stride = 1 + min(n_cells // _CELLS_TO_CHOOSE_BY, n_visited // 32)
        level = _best_level(prior, counts, visited[:n_visited:stride], gains, worths)
        if stride > 1:  # a computed step gives the slice the type of the one above, which saves compiling twice
            _weigh(prior, counts, visited[: n_visited : min(stride, 1)], min(level, _N_LEVELS - LANES), gains, worths)
        for row in range(n_rows):
            ascending[row] = gains[row, level] = gains[row, level] if totals[row] > _UNVISITED else 0.0
        ascending.sort()
        least, n_own = _least_own_gain(prior, ascending), 0
        for row in range(n_rows):
            n_own += gains[row, level] >= least
            if gains[row, level] >= least and totals[row] > _UNVISITED:
                _shrink(prior, counts, row, totals[row], level, logs)
        logs[LEVEL], logs[N_OWN] = level * (n_own > 0), n_own


@kernel
def price(prior: Prior, statistics: np.ndarray, parameters: np.ndarray, costs: np.ndarray) -> None:
    """The flags, the level, and the cost of each row that differs: what it saves on the data, less its gain."""
    gains = np.empty((1, LANES))
    for k in range(len(statistics)):
        counts, level, n_own = statistics[k, 1:], int(parameters[k, LEVEL]), int(parameters[k, N_OWN])
        costs[k], first = prior.flag_costs[n_own] + math.log(_N_LEVELS) * (n_own > 0), min(level, _N_LEVELS - LANES)
        for row in range(len(prior.offsets) - 1):
            saved, differs = 0.0, False
            for cell in range(prior.offsets[row], prior.offsets[row + 1]):
                saved += max(counts[cell], 0.0) * (parameters[k, cell] - prior.logs[cell])
                differs |= parameters[k, cell] != prior.logs[cell]
            if differs:
                store(gains, 0, 0, _gains(prior, counts, row, first))
                costs[k] += max(saved - gains[0, level - first], 0.0)
