"""A class's rows, shrunk towards the population's: which are worth stating, and what they cost.

A row of its own has a Dirichlet prior whose mean is the population's row. One concentration serves all of a class's
rows. A class's parameters are the log probability of each cell, the concentration's level, and the number of own rows.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlseq.base.coding import ROUNDING_COST
from mmlseq.kernels.compiling import kernel, routine

CONCENTRATIONS = 2.0 ** np.arange(-4, 15)
LEVEL, N_OWN = -2, -1
_UNVISITED = 1e-3  # a row with a smaller count stays the population's
_CELLS_TO_CHOOSE_BY = 1500


class Prior(NamedTuple):
    offsets: np.ndarray  # (rows + 1,): where each row's cells begin
    means: np.ndarray  # (cells,)
    logs: np.ndarray  # (cells,): of the means
    log_gammas: np.ndarray  # (levels, cells): of each cell's pseudocount
    flag_costs: np.ndarray  # (rows + 1,): nits to say which rows are a class's own, by their number


@routine
def _gain(prior: Prior, counts: np.ndarray, row: int, level: int) -> float:
    """Nits that a row of its own saves a class, after paying to state it."""
    concentration = CONCENTRATIONS[level]
    log_concentration, evidence, total, in_use = math.log(concentration), 0.0, 0.0, 0.0
    for cell in range(prior.offsets[row], prior.offsets[row + 1]):
        count, pseudocount = max(counts[cell], 0.0), concentration * prior.means[cell]
        if count > 1:
            evidence += math.lgamma(pseudocount + count) - prior.log_gammas[level, cell] - count * prior.logs[cell]
        else:  # a part of one event costs that part of its nits
            evidence += count * log_concentration
        total += count
        in_use += count / (count + pseudocount + 1)
    if total > 1:
        evidence += math.lgamma(concentration) - math.lgamma(concentration + total)
    else:
        evidence -= total * log_concentration
    return evidence - ROUNDING_COST * max(in_use - total / (total + concentration + 1), 0.0)


@routine
def _worth(prior: Prior, counts: np.ndarray, rows: np.ndarray, level: int) -> float:
    """Roughly what a level saves on some rows: with all of them own, or with a few at two nits a flag."""
    every = few = 0.0
    for row in rows:
        gain = _gain(prior, counts, row, level)
        every += gain
        few += max(gain - 2, 0.0)
    return max(every, few) + 1e-6 * every


@routine
def _best_level(prior: Prior, counts: np.ndarray, rows: np.ndarray) -> int:
    best, most = 0, -math.inf
    for level in range(3, len(CONCENTRATIONS), 4):
        worth = _worth(prior, counts, rows, level)
        if worth > most:
            best, most = level, worth
    for step in (2, 1):
        for level in (best - step, best + step):
            worth = _worth(prior, counts, rows, level)
            if worth > most:
                best, most = level, worth
    return best


@kernel
def weigh_rows(prior: Prior, statistics: np.ndarray, totals: np.ndarray, gains: np.ndarray, levels: np.ndarray) -> None:
    """Choose each class's level, and write each row's count and gain."""
    visited = np.empty(totals.shape[1], np.int64)
    for k in range(len(statistics)):
        counts = statistics[k, 1:]
        n_visited = n_cells = 0
        for row in range(len(visited)):
            for cell in range(prior.offsets[row], prior.offsets[row + 1]):
                totals[k, row] += max(counts[cell], 0.0)
            if totals[k, row] > _UNVISITED:
                visited[n_visited] = row
                n_visited += 1
                n_cells += prior.offsets[row + 1] - prior.offsets[row]
        stride = 1 + min(n_cells // _CELLS_TO_CHOOSE_BY, n_visited // 32)
        levels[k] = _best_level(prior, counts, visited[:n_visited:stride])
        for row in visited[:n_visited]:
            gains[k, row] = _gain(prior, counts, row, levels[k])


@kernel
def shrink(prior: Prior, statistics: np.ndarray, totals: np.ndarray, own: np.ndarray, parameters: np.ndarray) -> None:
    """Write each class's log probabilities: the posterior means in its own rows, and elsewhere the population's."""
    for k in range(len(statistics)):
        counts = statistics[k, 1:]
        concentration = CONCENTRATIONS[int(parameters[k, LEVEL])]
        for row in range(own.shape[1]):
            differs, scale = own[k, row] and totals[k, row] > _UNVISITED, 1 / (totals[k, row] + concentration)
            log_weight = math.log(concentration * scale) if differs else 0.0
            for cell in range(prior.offsets[row], prior.offsets[row + 1]):
                pseudocount = concentration * prior.means[cell]
                if differs and counts[cell] > 1e-12 * pseudocount:
                    parameters[k, cell] = math.log((counts[cell] + pseudocount) * scale)
                else:
                    parameters[k, cell] = prior.logs[cell] + log_weight


@kernel
def price(prior: Prior, statistics: np.ndarray, parameters: np.ndarray, costs: np.ndarray) -> None:
    """Add the cost of each row that differs: what it saves on the data, less its gain."""
    for k in range(len(statistics)):
        counts = statistics[k, 1:]
        for row in range(len(prior.offsets) - 1):
            saved, differs = 0.0, False
            for cell in range(prior.offsets[row], prior.offsets[row + 1]):
                saved += max(counts[cell], 0.0) * (parameters[k, cell] - prior.logs[cell])
                differs |= parameters[k, cell] != prior.logs[cell]
            if differs:
                costs[k] += max(saved - _gain(prior, counts, row, int(parameters[k, LEVEL])), 0.0)
