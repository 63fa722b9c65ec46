"""Giving roles to classes that were found without any."""

import itertools

import numpy as np

from mmlseq.engine.hypothesis import Rules, Sums
from mmlseq.engine.problem import Problem

_BREACH = 10.0  # nits charged for each event that a role forbids
_RESTARTS = 8
_MOST_TO_SWAP = 16


def cast(problem: Problem, rules: Rules, sums: Sums, random: np.random.Generator) -> np.ndarray:
    """(casts, classes) roles, the best few first. Every role that must have a class gets one."""
    costs, n = _emission_costs(problem, rules, sums), sums.masses.shape[1]
    spare = np.where(rules.divisible, costs, np.inf) if rules.divisible.any() else np.zeros_like(costs)
    roles, required = spare.argmin(1), np.flatnonzero(~rules.optional)
    # Among equals, a name goes to the larger class.
    regrets = costs[:, required] - spare.min(1, keepdims=True) - 1e-9 * sums.masses[0, :, None]
    from scipy.optimize import linear_sum_assignment  # slow to import, and few fits need it

    classes, chosen = linear_sum_assignment(regrets)
    roles[classes] = required[chosen]
    fixed = np.vstack([rules.transitions, rules.initial])
    if sums.counts is None or np.isnan(fixed).all() or n > _MOST_TO_SWAP:
        return roles[None]
    counts = np.vstack([sums.counts[0], sums.starts[0]])
    seen = (counts + 1e-9) / (counts + 1e-9).sum(1, keepdims=True)

    def cost(roles: np.ndarray) -> float:
        given = fixed[np.append(roles, -1)][:, roles]
        gaps = np.nan_to_num(np.abs(given - seen))
        return float(costs[np.arange(n), roles].sum() + _BREACH * (gaps * counts.sum(1, keepdims=True)).sum())

    found = {}
    for restart in range(_RESTARTS):
        best = random.permutation(roles) if restart else roles
        while True:
            swaps = np.tile(best, (n * (n - 1) // 2 + 1, 1))
            for swap, (i, j) in zip(swaps[1:], itertools.combinations(range(n), 2), strict=True):
                swap[[i, j]] = swap[[j, i]]
            if not (winner := int(np.argmin(list(map(cost, swaps))))):
                break
            best = swaps[winner]
        found[tuple(best)] = cost(best)
    return np.array(sorted(found, key=found.__getitem__)[:4])


def _emission_costs(problem: Problem, rules: Rules, sums: Sums) -> np.ndarray:
    """(classes, roles) nits for each class's rows, if it had each role."""
    layout, statistics = problem.layout, sums.statistics
    own, costs = layout.estimate(statistics), []
    for role in range(len(rules.initial)):
        parameters, unused = own.copy(), np.zeros((*own.shape[:2], len(layout.attributes)))
        problem.apply_rules(parameters, unused, sums, np.full(own.shape[:2], role))
        breaches = (np.isneginf(layout.coefficients(parameters, coded=True)) * statistics).sum(2)
        costs.append((layout.misfits(parameters, statistics).sum(2) + _BREACH * breaches)[0])
    return np.transpose(costs)
