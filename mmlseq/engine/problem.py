"""The maximisation step and the first part of the message, for given data, attributes and prior knowledge."""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np
from scipy.special import gammaln

from mmlseq.engine.dynamics import Dynamics, estimate_dynamics
from mmlseq.engine.hypothesis import Hypotheses, Rules, Sums
from mmlseq.engine.layout import Layout
from mmlseq.engine.likeness import share_priors
from mmlseq.engine.shard import EXACT, Shard
from mmlseq.engine.significance import choose_flags, flag_cost

_EMPTY = 1e-6
_POPULATION_ROUNDS = 100


class Data(Protocol):
    """Rows that can be passed over: one shard in memory, or many on a cluster."""

    layout: Layout
    n_rows: int

    @property
    def n_sequences(self) -> int: ...

    def sweep(self, hypotheses: Hypotheses, tolerance: float = EXACT) -> Sums: ...

    def sample(self, n_rows: int, random: np.random.Generator) -> Shard: ...


class Problem:
    """``family_cost`` is what it costs to say which family each attribute has, where the user has not."""

    def __init__(self, data: Data, rules: Rules | None = None, family_cost: float = 0.0) -> None:
        self.data, self.layout, self.rules, self.family_cost = data, data.layout, rules, family_cost
        self.population, self.population_costs = self._fit_population()

    def _fit_population(self) -> tuple[np.ndarray, np.ndarray]:
        """The parameters of all the rows as one class, and their cost for each attribute."""
        layout = self.layout
        parameters, log_likelihood = layout.estimate(np.zeros((1, 1, layout.n_slots))), -math.inf
        for _ in range(_POPULATION_ROUNDS):
            sums = self.data.sweep(lone_class(layout, parameters))
            parameters = layout.estimate(sums.statistics)
            if layout.closed_form or abs(sums.log_likelihood[0] - log_likelihood) < 1e-6:
                break
            log_likelihood = sums.log_likelihood[0]
        return parameters, layout.costs(parameters, sums.statistics, np.ones((1, 1)))[0, 0]

    def first_hypothesis(self, order: int) -> Hypotheses:
        """One class for each role, all like the population except in what the rules fix."""
        if self.rules is None:
            alone = lone_class(self.layout, self.population)
            return replace(alone, transitions=np.ones((1, 1, 1)), tied=np.ones(1, bool)) if order else alone
        n = len(self.rules.initial)
        statistics = np.repeat(self.data.sweep(lone_class(self.layout, self.population)).statistics, n, axis=1)
        return self.estimate(Sums(statistics, np.ones((1, n, n)) if order else None, np.zeros(1)), np.arange(n)[None])[
            0
        ]

    def estimate(self, sums: Sums, roles: np.ndarray) -> tuple[Hypotheses, np.ndarray]:
        """The hypotheses that these sums call for, and the length of each one's first part."""
        layout, statistics, shares = self.layout, sums.statistics, sums.shares
        own = layout.estimate(statistics)
        costs = layout.costs(own, statistics, shares)
        bound = self.apply_rules(own, costs, sums, roles)
        shared, misfits = layout.misfits(self.population, statistics), layout.misfits(own, statistics)
        gains = shared - misfits - costs
        if bound is None:
            significant = choose_flags(gains, self.population_costs)
        else:
            significant = choose_flags(np.where(bound, 1e9, gains), self.population_costs) | bound
        # A class with no members may be marked significant to save flags, but its estimates mean nothing.
        usable = np.abs(shared) > _EMPTY
        usable = significant & (usable if bound is None else usable | bound)
        saved = share_priors(
            layout, own, costs, significant if bound is None else significant & ~bound, statistics, shares, misfits
        )
        parameters = own if usable.all() else np.where(usable[..., layout.owners], own, self.population)
        dynamics = estimate_dynamics(sums, shares, roles, self.rules)
        hypotheses = Hypotheses(parameters, significant, dynamics.initial, dynamics.transitions, dynamics.tied, roles)
        return hypotheses, sum(
            self._itemise(hypotheses, sums.masses, shares, costs, saved, dynamics, bound).values(), np.zeros(len(roles))
        )

    def price(self, hypotheses: Hypotheses, sums: Sums) -> dict[str, np.ndarray]:
        """Each part of the message, given the sums from a pass with these very hypotheses."""
        shares = sums.shares
        costs = self.layout.costs(hypotheses.parameters, sums.statistics, shares)
        bound = self.apply_rules(hypotheses.parameters.copy(), costs, sums, hypotheses.roles)
        members = hypotheses.significant if bound is None else hypotheses.significant & ~bound
        saved = share_priors(self.layout, hypotheses.parameters, costs, members, sums.statistics, shares)
        dynamics = estimate_dynamics(sums, shares, hypotheses.roles, self.rules, hypotheses)
        return {
            **self._itemise(hypotheses, sums.masses, shares, costs, saved, dynamics, bound),
            "data": -sums.log_likelihood,
        }

    def apply_rules(self, own: np.ndarray, costs: np.ndarray, sums: Sums, roles: np.ndarray) -> np.ndarray | None:
        """Overwrite the estimates and costs that rules bind. Returns where they do, by class and attribute."""
        if self.rules is None:
            return None
        bound = np.zeros(costs.shape, bool)
        for attribute in self.layout.attributes:
            fixed = self.rules.parameters[:, attribute.parameters]
            if (where := ~np.isnan(fixed).all(-1)[roles]).any():
                bound[..., attribute.index] = where
                own[where, attribute.parameters], costs[where, attribute.index] = attribute.family.estimate_given(
                    sums.statistics[where, attribute.slots], fixed[roles[where]], sums.shares[where]
                )
        return bound

    def _itemise(
        self,
        hypotheses: Hypotheses,
        masses: np.ndarray,
        shares: np.ndarray,
        costs: np.ndarray,
        saved: np.ndarray,
        dynamics: Dynamics,
        bound: np.ndarray | None,
    ) -> dict[str, np.ndarray]:
        significant, n = hypotheses.significant, hypotheses.n_classes
        parameters = ((costs * significant).sum(1) + self.population_costs * ~significant.all(1) - saved).sum(1)
        count, orderings = self._count_classes(hypotheses, masses > 0.5, shares)
        # An attribute that rules bind in every class has no flags to state.
        flags = significant if bound is None else significant[..., ~bound.all((0, 1))]
        return {
            # Any order of the classes would do, which shortens the message; but only if they can be told apart.
            "classes": count - np.minimum(orderings, parameters),
            "structure": np.full(len(costs), self.family_cost + (math.log(2) if n > 1 else 0)),
            "transitions": dynamics.transition_cost,
            "starts" if hypotheses.order else "abundances": dynamics.initial_cost,
            "significance": flag_cost(flags),
            "parameters": parameters,
        }

    def _count_classes(
        self, hypotheses: Hypotheses, occupied: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray | float, np.ndarray]:
        """Nits for the number of classes, and the log of the number of orders that the occupied ones could come in."""
        own = occupied & hypotheses.significant.any(2)
        # Exchanging copies changes nothing. Each of k copies has a share of 1 / k, and gives back a kth of ln k!.
        copies = np.minimum(1 / shares, hypotheses.n_classes)
        n_occupied = occupied.sum(1)
        alike = gammaln(n_occupied - own.sum(1) + 1) + (gammaln(copies + 1) / copies * own).sum(1)
        if self.rules is None:
            return hypotheses.n_classes * math.log(2), np.maximum(gammaln(n_occupied + 1) - alike, 0)
        members = hypotheses.roles[..., None] == np.arange(len(self.rules.initial))
        sizes, filled = members.sum(1), (members & occupied[..., None]).sum(1)
        bits = (sizes * self.rules.divisible + self.rules.optional).sum(1)
        return bits * math.log(2), np.maximum(gammaln(filled + 1).sum(1) - alike, 0)


def lone_class(layout: Layout, parameters: np.ndarray) -> Hypotheses:
    significant = np.zeros((1, 1, len(layout.attributes)), bool)
    return Hypotheses(parameters, significant, np.ones((1, 1)), None, np.zeros(1, bool), np.zeros((1, 1), np.int64))
