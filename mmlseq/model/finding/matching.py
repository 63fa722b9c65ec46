"""Matching the rules of some constraints to classes that were found without them."""

import itertools

import numpy as np

from mmlseq.engine.constraints import Constraints
from mmlseq.engine.problem import Problem
from mmlseq.engine.sums import Sums

_BREACH = 10.0  # nits charged for each event that a rule forbids
_RESTARTS = 8
_MOST_TO_SWAP = 16


def match_rules(problem: Problem, constraints: Constraints, sums: Sums, random: np.random.Generator) -> np.ndarray:
    """(matches, classes) rule numbers, the best few first. Every rule that must have a class gets one."""
    costs = _emission_costs(problem, constraints, sums)
    n = sums.masses.shape[1]
    spare = np.where(constraints.divisible, costs, np.inf) if constraints.divisible.any() else np.zeros_like(costs)
    rule_numbers = spare.argmin(1)
    required = np.flatnonzero(~constraints.optional)
    # Among equals, a name goes to the larger class.
    regrets = costs[:, required] - spare.min(1, keepdims=True) - 1e-9 * sums.masses[0, :, None]
    from scipy.optimize import linear_sum_assignment  # slow to import, and few fits need it

    classes, chosen = linear_sum_assignment(regrets)
    rule_numbers[classes] = required[chosen]
    fixed = np.vstack([constraints.transitions, constraints.initial])
    if sums.counts is None or np.isnan(fixed).all() or n > _MOST_TO_SWAP:
        return rule_numbers[None]
    counts = np.vstack([sums.counts[0], sums.starts[0]])
    seen = (counts + 1e-9) / (counts + 1e-9).sum(1, keepdims=True)

    def cost(rule_numbers: np.ndarray) -> float:
        given = fixed[np.append(rule_numbers, -1)][:, rule_numbers]
        gaps = np.nan_to_num(np.abs(given - seen))
        return float(costs[np.arange(n), rule_numbers].sum() + _BREACH * (gaps * counts.sum(1, keepdims=True)).sum())

    found = {}
    for restart in range(_RESTARTS):
        best = random.permutation(rule_numbers) if restart else rule_numbers
        while True:
            swaps = np.tile(best, (n * (n - 1) // 2 + 1, 1))
            for swap, (i, j) in zip(swaps[1:], itertools.combinations(range(n), 2), strict=True):
                swap[[i, j]] = swap[[j, i]]
            if not (winner := int(np.argmin(list(map(cost, swaps))))):
                break
            best = swaps[winner]
        found[tuple(best)] = cost(best)
    return np.array(sorted(found, key=found.__getitem__)[:4])


def _emission_costs(problem: Problem, constraints: Constraints, sums: Sums) -> np.ndarray:
    """(classes, rules) nits for each class's rows, if it had each rule."""
    layout = problem.layout
    statistics = sums.statistics
    own = layout.estimate(statistics)
    costs = []
    for rule in range(len(constraints.initial)):
        parameters = own.copy()
        unused = np.zeros((*own.shape[:2], len(layout.attributes)))
        problem.apply_constraints(parameters, unused, sums, np.full(own.shape[:2], rule))
        breaches = (np.isneginf(layout.coefficients(parameters, averaged=True)) * statistics).sum(2)
        costs.append((layout.misfits(parameters, statistics).sum(2) + _BREACH * breaches)[0])
    return np.transpose(costs)
