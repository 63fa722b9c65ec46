"""Estimating the probabilities of state graphs. Nothing else in this folder knows the engine."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmlseq.engine.dynamics import Markov
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.problem import Problem
from mmlseq.engine.sums import Sums
from mmlseq.engine.tables import adapted, data_fingerprints
from mmlseq.families import Categorical
from mmlseq.model.finding.guided import require_possible
from mmlseq.model.known import constraints_of_zeros
from mmlseq.model.model import Model
from mmlseq.model.state import State
from mmlseq.readers.state_graphs import StateGraph
from mmlseq.search.descent import Fit, reestimate
from mmlseq.search.racing import Racing
from mmlseq.search.record import Move, Record, Settings
from mmlseq.state_graphs.visits import Visits
from mmlseq.state_graphs.weighted import WeightedGraph

_RANDOM_STARTS = 6


class Estimate(NamedTuple):
    graph: WeightedGraph
    fit: Fit

    @property
    def length(self) -> float:
        return self.fit.length

    def costing(self, nits: float) -> "Estimate":
        """With these further nits to state the graph."""
        parts = self.fit.parts | {"structure": self.fit.parts["structure"] + nits}
        return Estimate(replace(self.graph, cost=self.graph.cost + nits), replace(self.fit, parts=parts))


class Estimator:
    """One table of symbols, to which many graphs can be fitted."""

    def __init__(self, visits: Visits) -> None:
        self._symbols = visits.symbols
        self._sequence = visits.sequence
        self._is_complete = not visits.column.hasnans
        self._source = visits.source
        layout = adapted(self._source, {visits.symbol: Categorical(visits.symbols, open=True)})
        self._unruled = Problem(self._source.load(layout))

    def from_scratch(self, graph: StateGraph, seed: int | None) -> Estimate:
        """From several random starts, unless the graph is deterministic."""
        record = Record(Settings(seed=seed))
        random = np.random.default_rng(seed)
        starts = [WeightedGraph.at_random(graph, self._symbols, random) for _ in range(_RANDOM_STARTS)]
        start = starts[0]
        problem = self._problem(start)
        require_possible(self._source, problem, _hypothesis(start), "in this state graph")
        if not start.is_deterministic:
            rivals = Hypotheses.join([_hypothesis(each) for each in starts])
            winner = Racing(record, random).race(problem, rivals, np.inf, 100)
            start = _reweighted(start, winner.hypothesis)
        return self.reestimate(start, max_iter=300, tol=1e-3)

    def reestimate(self, graph: WeightedGraph, max_iter: int, tol: float) -> Estimate:
        problem = self._problem(graph)
        start = _hypothesis(graph)
        sums = problem.data.sweep(start)
        hypothesis, _ = problem.estimate(sums, start.rule_numbers)
        if graph.is_deterministic and self._is_complete:
            fit = Fit.of(problem, hypothesis, _rescored(problem, hypothesis, sums))
        else:
            fit, _ = reestimate(problem, hypothesis, max_iter, tol)
        return Estimate(_reweighted(graph, fit.hypothesis), fit)

    def model(self, estimate: Estimate, moves: list[Move], stopped: str = "converged") -> Model:
        state = State.fitted(
            replace(estimate.fit, problem=self._problem(estimate.graph)), moves, stopped, self._sequence
        )
        return Model(state.of_data(data_fingerprints(self._source, state.layout)))

    def _problem(self, graph: WeightedGraph) -> Problem:
        problem = self._unruled.under(constraints_of_zeros(self._unruled.layout, _hypothesis(graph), graph.states))
        problem.structure_cost = graph.cost
        return problem


def _hypothesis(graph: WeightedGraph) -> Hypotheses:
    n_states = len(graph.states)
    return Hypotheses(
        parameters=graph.emissions[None],
        significant=np.ones((1, n_states, 1), bool),
        dynamics=Markov(graph.initial[None], graph.transitions[None], np.zeros(1, bool)),
        rule_numbers=np.arange(n_states)[None],
    )


def _reweighted(graph: WeightedGraph, hypothesis: Hypotheses) -> WeightedGraph:
    arrows = np.vstack([hypothesis.dynamics.matrix()[0], hypothesis.dynamics.initial])
    return replace(graph, emissions=hypothesis.parameters[0], arrows=arrows)


def _rescored(problem: Problem, hypothesis: Hypotheses, sums: Sums) -> Sums:
    """Where the states are certain, another pass would find the same counts, so they give the new likelihood."""
    nits = problem.layout.misfits(hypothesis.parameters, sums.statistics).sum()
    for counts, probabilities in (
        (sums.counts, hypothesis.dynamics.matrix()),
        (sums.starts, hypothesis.dynamics.initial),
    ):
        assert counts is not None
        allowed = probabilities > 0
        nits -= counts[allowed] @ np.log(probabilities[allowed])
    return replace(sums, log_likelihood=np.array([-nits]))
