"""The maximisation step and the first part of the message, for given data, attributes and prior knowledge."""

import copy
import math
from dataclasses import replace
from typing import Protocol

import numpy as np
from scipy.special import gammaln

from mmlseq.engine.constraints import Constraints, FixedChain
from mmlseq.engine.dynamics import Dynamics, Independent, Markov
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout
from mmlseq.engine.likeness import share_parameters, share_priors
from mmlseq.engine.offsets import Offsets
from mmlseq.engine.population import fit_population, lone_class
from mmlseq.engine.shard import EXACT, Shard
from mmlseq.engine.significance import choose_flags, flag_cost
from mmlseq.engine.states import most_states
from mmlseq.engine.sums import Sums
from mmlseq.engine.tilts import ByCell, estimate_tilts, no_tilts
from mmlseq.families import optional
from mmlseq.families.rates import outlier_rate, outlier_rate_cost

_EMPTY = 1e-6
_INDEPENDENT = Independent()


class Data(Protocol):
    """Rows that can be passed over: one shard in memory, or many on a cluster."""

    layout: Layout
    n_rows: int

    @property
    def n_sequences(self) -> int: ...

    def sweep(self, hypotheses: Hypotheses, tolerance: float = EXACT) -> Sums: ...

    def sample(self, n_rows: int, random: np.random.Generator) -> Shard: ...


class Problem:
    """``chain`` is the kind of dynamics at order 1.

    ``structure_cost`` is what it costs to say whatever of the attributes and the chain the user has not. ``guess`` is
    a start for the population's parameters. ``offsets`` are those that the rows were loaded with, if they may change.
    """

    def __init__(
        self,
        data: Data,
        constraints: Constraints | None = None,
        structure_cost: float = 0.0,
        chain: Dynamics | None = None,
        guess: np.ndarray | None = None,
        offsets: Offsets | None = None,
    ) -> None:
        self.offsets = offsets
        self.data = data
        self.layout = data.layout
        self.constraints = constraints or Constraints.none(data.layout.n_parameters)
        self.structure_cost = structure_cost
        self.chain = chain if chain is not None and chain.order else Markov()
        self.population, self.population_costs, self.population_sums = fit_population(data.layout, data.sweep, guess)

    def on(self, data: Data) -> "Problem":
        """The same problem for other rows."""
        return Problem(data, self.constraints, self.structure_cost, self.chain, self.population)

    def under(self, constraints: Constraints | None) -> "Problem":
        """The same rows under other constraints."""
        problem = copy.copy(self)
        problem.constraints = constraints or Constraints.none(self.layout.n_parameters)
        return problem

    @property
    def most_classes(self) -> float:
        """Classes that are several hidden states each, or a matrix for each row, soon make a pass too slow."""
        layout = self.layout
        if self.chain.n_stages == 1 and not layout.class_lags and not layout.drivers.transitions:
            return math.inf
        return math.floor((most_states(layout) / self.chain.n_stages) ** (1 / (1 + layout.class_lags)) + 1e-9)

    def dynamics(self, order: int) -> Dynamics:
        return self.chain if order else _INDEPENDENT

    def first_hypothesis(self, order: int) -> Hypotheses:
        """One class for each rule, all like the population except in what the constraints fix."""
        n = self.constraints.n_rules
        sums = self.population_sums.with_classes(np.zeros(n, np.int64))
        sums = replace(sums, counts=np.ones((1, n, n)) if order else None)
        return self.estimate(sums, np.arange(n)[None])[0]

    def alone(self) -> Hypotheses:
        """The population as one class, whatever the constraints."""
        alone = lone_class(self.layout, self.population, self.population_sums)
        return replace(alone, tilts=no_tilts(self.layout.drivers, 1, 1)) if self.layout.drivers else alone

    def estimate(self, sums: Sums, rule_numbers: np.ndarray) -> tuple[Hypotheses, np.ndarray]:
        """The hypotheses that these sums call for, and the length of each one's first part."""
        layout = self.layout
        statistics = sums.statistics
        certainties = sums.certainties
        own = layout.estimate(statistics)
        costs = layout.costs(own, statistics, certainties)
        bound = self.apply_constraints(own, costs, sums, rule_numbers)
        as_population = layout.misfits(self.population, statistics)
        misfits = layout.misfits(own, statistics)
        gains = as_population - misfits - costs
        gains[bound] = 1e9
        significant = choose_flags(gains, self.population_costs) | bound
        members = significant & ~bound
        in_common = share_parameters(layout, own, members, statistics, certainties, estimating=True)
        saved = share_priors(layout, own, costs, members, statistics, certainties, misfits)
        # A class with no members may be marked significant to save flags, but its estimates mean nothing.
        usable = significant & ((np.abs(as_population) > _EMPTY) | bound)
        parameters = own if usable.all() else np.where(usable[..., layout.owners], own, self.population)
        dynamics, parts = self.dynamics(sums.order).estimated(sums, self._fixed_chain(rule_numbers))
        tilts = self._tilts(sums, dynamics, parts)
        rates = outlier_rate(sums.outlying.sum(1), sums.masses.sum(1)) if layout.outlying_rows else None
        hypotheses = Hypotheses(parameters, significant, dynamics, rule_numbers, rates, tilts)
        nits = in_common + self._attribute_nits(significant, costs, saved)
        return hypotheses, sum(self._itemise(hypotheses, sums, certainties, nits, parts, bound).values(), np.zeros(1))

    def price(self, hypotheses: Hypotheses, sums: Sums) -> dict[str, np.ndarray]:
        """Each part of the message, given the sums from a pass with these very hypotheses."""
        layout = self.layout
        parameters = hypotheses.parameters
        certainties = sums.certainties
        costs = layout.costs(parameters, sums.statistics, certainties)
        bound = self.apply_constraints(parameters.copy(), costs, sums, hypotheses.rule_numbers)
        members = hypotheses.significant & ~bound
        in_common = share_parameters(layout, parameters, members, sums.statistics, certainties, estimating=False)
        saved = share_priors(layout, parameters, costs, members, sums.statistics, certainties)
        parts = hypotheses.dynamics.estimated(sums, self._fixed_chain(hypotheses.rule_numbers), keep=True)[1]
        self._tilts(sums, hypotheses.dynamics, parts, hypotheses.tilts)
        nits = in_common + self._attribute_nits(hypotheses.significant, costs, saved)
        return self._itemise(hypotheses, sums, certainties, nits, parts, bound) | {"data": -sums.log_likelihood}

    def _fixed_chain(self, rule_numbers: np.ndarray) -> FixedChain:
        """A chain that covariates drive has no one stationary distribution, so its starts are always its own."""
        fixed = self.constraints.chain_for(rule_numbers)
        if self.layout.drivers and fixed.initial is None:
            return fixed._replace(initial=np.full(rule_numbers.shape, np.nan))
        return fixed

    def _tilts(
        self, sums: Sums, dynamics: Dynamics, parts: dict[str, np.ndarray], kept: ByCell | None = None
    ) -> ByCell | None:
        """The estimates, if covariates act on the dynamics. Their cost is added to ``parts``."""
        if not self.layout.drivers:
            return None
        fixed = np.append(self.constraints.transitions, self.constraints.initial)
        bound = type(dynamics) not in (Independent, Markov) or bool((fixed > 0).any())
        tilts, parts["effects"] = estimate_tilts(self.layout.drivers, sums.tilts, sums.certainties, bound, kept)
        return tilts

    def apply_constraints(self, own: np.ndarray, costs: np.ndarray, sums: Sums, rule_numbers: np.ndarray) -> np.ndarray:
        """Overwrite the estimates and costs that constraints bind. Returns where they do, by class and attribute."""
        bound = np.zeros(costs.shape, bool)
        if not self.constraints.fixes_parameters:
            return bound
        for attribute in self.layout.attributes:
            fixed = self.constraints.parameters[:, attribute.parameters]
            where = ~np.isnan(fixed).all(-1)[rule_numbers]
            if where.any():
                bound[..., attribute.index] = where
                statistics = sums.statistics[where, attribute.slots]
                own[where, attribute.parameters], costs[where, attribute.index] = optional.estimate_given(
                    attribute.family, statistics, fixed[rule_numbers[where]], sums.certainties[where]
                )
        return bound

    def _attribute_nits(self, significant: np.ndarray, costs: np.ndarray, saved: np.ndarray) -> np.ndarray:
        return ((costs * significant).sum(1) + self.population_costs * ~significant.all(1) - saved).sum(1)

    def _itemise(
        self,
        hypotheses: Hypotheses,
        sums: Sums,
        certainties: np.ndarray,
        parameters: np.ndarray,
        of_dynamics: dict[str, np.ndarray],
        bound: np.ndarray,
    ) -> dict[str, np.ndarray]:
        count, orderings = self._count_classes(hypotheses, sums.masses > 0.5, certainties)
        flags = hypotheses.significant
        if self.constraints.fixes_parameters:  # an attribute that they bind in every class has no flags to state
            flags = flags[..., ~bound.all((0, 1))]
        order_cost = math.log(2) if hypotheses.n_classes > 1 else 0
        parts = {
            # Any order of the classes would do, which shortens the message; but only if they can be told apart.
            "classes": count - np.minimum(orderings, parameters),
            "structure": np.full(len(parameters), self.structure_cost + order_cost),
            **of_dynamics,
            "significance": flag_cost(flags),
            "parameters": parameters,
        }
        if hypotheses.outlier_rates is not None:
            parts["outliers"] = outlier_rate_cost(hypotheses.outlier_rates, sums.masses.sum(1))
        return parts

    def _count_classes(
        self, hypotheses: Hypotheses, occupied: np.ndarray, certainties: np.ndarray
    ) -> tuple[np.ndarray | float, np.ndarray]:
        """Nits for the number of classes, and the log of the number of orders that the occupied ones could come in."""
        constraints = self.constraints
        own = occupied & hypotheses.significant.any(2)
        # Exchanging copies changes nothing. Each of k copies has a certainty of 1 / k, and gives back a kth of ln k!.
        copies = np.minimum(1 / certainties, hypotheses.n_classes)
        alike = gammaln(occupied.sum(1) - own.sum(1) + 1) + (gammaln(copies + 1) / copies * own).sum(1)
        members = hypotheses.rule_numbers[..., None] == np.arange(constraints.n_rules)
        orderings = gammaln((members & occupied[..., None]).sum(1) + 1).sum(1)
        bits = members.sum(1) @ constraints.divisible + np.count_nonzero(constraints.optional)
        return bits * math.log(2), np.maximum(orderings - alike, 0)
