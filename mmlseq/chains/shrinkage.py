"""A class's rows, shrunk towards the population's: which are worth stating, and what they cost.

A row of its own has a Dirichlet prior whose mean is the population's row. One concentration serves all of a class's
rows, and its *level* is its place among the CONCENTRATIONS. A class's parameters are the log probability of each cell,
the level, and the number of own rows.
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
LEVEL = -2
N_OWN = -1
_N_LEVELS = len(CONCENTRATIONS)
_FIRST_USUAL_LEVEL = 3
_UNVISITED = 1e-3  # a row with a smaller count stays the population's
_CELLS_TO_CHOOSE_BY = 1500
_FLAG_NITS = 2.0  # roughly, for each of a few own rows
_IF_ALL_OWN, _AT_BEST = range(2)  # the two estimates of what a level saves


class Prior(NamedTuple):
    offsets: np.ndarray  # (rows + 1,): where each row's cells begin
    means: np.ndarray  # (cells,)
    log_means: np.ndarray  # (cells,)
    levels: np.ndarray  # (3, levels): each concentration, its log, and its log gamma
    log_gammas: np.ndarray  # (cells, levels): of each cell's pseudocount
    flag_costs: np.ndarray  # (rows + 1,): nits to say which rows are a class's own, by their number

    @classmethod
    def of(cls, offsets: np.ndarray, means: np.ndarray) -> "Prior":
        n_rows = len(offsets) - 1
        n_own = np.arange(n_rows + 1)
        flag_costs = gammaln(n_rows + 2) - gammaln(n_own + 1) - gammaln(n_rows - n_own + 1)
        levels = np.array([CONCENTRATIONS, np.log(CONCENTRATIONS), gammaln(CONCENTRATIONS)])
        return cls(offsets, means, np.log(means), levels, gammaln(means[:, None] * CONCENTRATIONS), flag_costs)


@routine
def _row_gains(prior: Prior, counts: np.ndarray, row: int, first_level: int) -> Vector:
    """Nits that a row of its own saves a class, after paying to state it, at a vector's worth of levels."""
    concentration = load(prior.levels, 0, first_level)
    log_evidence = fill(0.0)
    cells_in_use = fill(0.0)
    log_in_population = 0.0
    total = 0.0
    fractions = 0.0  # a part of one event costs that part of its nits
    for cell in range(prior.offsets[row], prior.offsets[row + 1]):
        count = counts[cell]
        if count > 0:
            posterior = multiply_add(concentration, fill(prior.means[cell]), fill(count))
            cells_in_use += fill(count) / (posterior + fill(1.0))
            total += count
            if count > 1:
                log_evidence += log_gamma(posterior) - load(prior.log_gammas, cell, first_level)
                log_in_population += count * prior.log_means[cell]
            else:
                fractions += count
    if total > 1:
        log_evidence += load(prior.levels, 2, first_level) - log_gamma(concentration + fill(total))
    else:
        fractions -= total
    log_evidence += fill(fractions) * load(prior.levels, 1, first_level)
    n_free = larger(cells_in_use - fill(total) / (concentration + fill(total + 1)), fill(0.0))
    return log_evidence - fill(log_in_population) - fill(ROUNDING_COST) * n_free


@routine
def _weigh_levels(
    prior: Prior, counts: np.ndarray, rows: np.ndarray, first_level: int, gains: np.ndarray, savings: np.ndarray
) -> None:
    """Write each row's gains, and what the rows save together."""
    if_all_own = fill(0.0)
    if_few_own = fill(0.0)
    for row in rows:
        gain = _row_gains(prior, counts, row, first_level)
        store(gains, row, first_level, gain)
        if_all_own += gain
        if_few_own += larger(gain - fill(_FLAG_NITS), fill(0.0))
    tie_break = fill(1e-6) * if_all_own
    store(savings, _IF_ALL_OWN, first_level, if_all_own)
    store(savings, _AT_BEST, first_level, larger(if_all_own, if_few_own) + tie_break)


@routine
def _best_level(prior: Prior, counts: np.ndarray, rows: np.ndarray, gains: np.ndarray, savings: np.ndarray) -> int:
    """The usual levels are weighed first, and the others only if the trend points to them."""
    low = _FIRST_USUAL_LEVEL
    high = low + LANES
    _weigh_levels(prior, counts, rows, low, gains, savings)
    top = high - 1
    if savings[_IF_ALL_OWN, top] > savings[_IF_ALL_OWN, top - 1] or savings[_AT_BEST, top] > savings[_AT_BEST, top - 1]:
        high = _N_LEVELS
        _weigh_levels(prior, counts, rows, high - LANES, gains, savings)
    if savings[_AT_BEST, low] > savings[_AT_BEST, low + 1]:
        low = 0
        _weigh_levels(prior, counts, rows, low, gains, savings)
    best = low
    for level in range(low, high):
        if savings[_AT_BEST, level] > savings[_AT_BEST, best]:
            best = level
    return best


@routine
def _least_own_gain(prior: Prior, ascending: np.ndarray) -> float:
    """The best rows are own, as many as repay their flags."""
    least = math.inf
    saved = 0.0
    most_saved = -prior.flag_costs[0]
    for n_own in range(1, len(ascending) + 1):
        saved += ascending[-n_own]
        if saved - prior.flag_costs[n_own] > most_saved:
            least = ascending[-n_own]
            most_saved = saved - prior.flag_costs[n_own]
    return least


@routine
def _shrink(prior: Prior, counts: np.ndarray, row: int, total: float, level: int, parameters: np.ndarray) -> None:
    """Write the log posterior means of a row's cells."""
    concentration = CONCENTRATIONS[level]
    scale = 1 / (total + concentration)
    log_prior_weight = math.log(concentration * scale)
    for cell in range(prior.offsets[row], prior.offsets[row + 1]):
        pseudocount = concentration * prior.means[cell]
        if counts[cell] > 1e-12 * pseudocount:
            parameters[cell] = math.log((counts[cell] + pseudocount) * scale)
        else:
            parameters[cell] = prior.log_means[cell] + log_prior_weight


@routine
def _find_visited(prior: Prior, counts: np.ndarray, totals: np.ndarray, visited: np.ndarray) -> tuple[int, int]:
    """Write each row's total, and list the rows that are visited. Return their number, and that of their cells."""
    n_visited = 0
    n_cells = 0
    for row in range(len(totals)):
        total = 0.0
        for cell in range(prior.offsets[row], prior.offsets[row + 1]):
            total += max(counts[cell], 0.0)
        totals[row] = total
        if total > _UNVISITED:
            visited[n_visited] = row
            n_visited += 1
            n_cells += prior.offsets[row + 1] - prior.offsets[row]
    return n_visited, n_cells


@routine
def _state_own_rows(
    prior: Prior,
    counts: np.ndarray,
    totals: np.ndarray,
    gains: np.ndarray,
    least: float,
    level: int,
    parameters: np.ndarray,
) -> None:
    """Write a class's parameters. Rows that gain less than ``least`` are the population's."""
    for cell in range(len(prior.log_means)):
        parameters[cell] = prior.log_means[cell]
    n_own = 0
    for row in range(len(totals)):
        if gains[row, level] >= least:
            n_own += 1
            if totals[row] > _UNVISITED:
                _shrink(prior, counts, row, totals[row], level, parameters)
    parameters[LEVEL] = level if n_own else 0
    parameters[N_OWN] = n_own


@kernel
def estimate(prior: Prior, statistics: np.ndarray, parameters: np.ndarray) -> None:
    """Choose each class's level and its own rows."""
    n_rows = len(prior.offsets) - 1
    totals = np.empty(n_rows)
    visited = np.empty(n_rows, np.int64)
    gains = np.empty((n_rows, _N_LEVELS))
    savings = np.empty((2, _N_LEVELS))
    ascending = np.empty(n_rows)
    for k in range(len(statistics)):
        counts = statistics[k, 1:]
        n_visited, n_cells = _find_visited(prior, counts, totals, visited)
        # With many cells, some of the rows choose the level for all.
        stride = 1 + min(n_cells // _CELLS_TO_CHOOSE_BY, n_visited // 32)
        level = _best_level(prior, counts, visited[:n_visited:stride], gains, savings)
        if stride > 1:
            every_row = visited[: n_visited : min(stride, 1)]  # a computed step keeps the type, and so compiles once
            _weigh_levels(prior, counts, every_row, min(level, _N_LEVELS - LANES), gains, savings)
        for row in range(n_rows):
            if totals[row] <= _UNVISITED:
                gains[row, level] = 0.0
            ascending[row] = gains[row, level]
        ascending.sort()
        _state_own_rows(prior, counts, totals, gains, _least_own_gain(prior, ascending), level, parameters[k])


@kernel
def price(prior: Prior, statistics: np.ndarray, parameters: np.ndarray, costs: np.ndarray) -> None:
    """The flags, the level, and the cost of each row that differs: what it saves on the data, less its gain."""
    gains = np.empty((1, LANES))
    for k in range(len(statistics)):
        counts = statistics[k, 1:]
        level = int(parameters[k, LEVEL])
        first_level = min(level, _N_LEVELS - LANES)
        n_own = int(parameters[k, N_OWN])
        costs[k] = prior.flag_costs[n_own]
        if n_own:
            costs[k] += math.log(_N_LEVELS)
        for row in range(len(prior.offsets) - 1):
            saved = 0.0
            differs = False
            for cell in range(prior.offsets[row], prior.offsets[row + 1]):
                saved += max(counts[cell], 0.0) * (parameters[k, cell] - prior.log_means[cell])
                differs |= parameters[k, cell] != prior.log_means[cell]
            if differs:
                store(gains, 0, 0, _row_gains(prior, counts, row, first_level))
                costs[k] += max(saved - gains[0, level - first_level], 0.0)
