"""Fitting the probabilities of a state graph."""

import copy
import difflib
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError, notify
from mmlseq.base.symbols import END
from mmlseq.criticism.prefixes import are_lists, flattened
from mmlseq.engine.hypothesis import Hypotheses, Sums
from mmlseq.engine.problem import Problem
from mmlseq.engine.tables import TableSource, adapted, data_fingerprints
from mmlseq.families import Categorical
from mmlseq.families.columns import refuse_where
from mmlseq.model.finding.guided import require_possible
from mmlseq.model.known import rules_of_zeros
from mmlseq.model.model import Model
from mmlseq.model.state import State
from mmlseq.readers.state_graphs import ANY, REST, StateGraph
from mmlseq.search.climb import Climb
from mmlseq.search.descent import Fit, reestimate
from mmlseq.search.record import Move, Record, Settings

_STARTS = 6


@dataclass(frozen=True, eq=False)
class Machine:
    """A state graph with probabilities, in which 0 is forbidden."""

    names: tuple[str, ...]
    emissions: np.ndarray  # (states, symbols + 1); the last column is for symbols not yet seen
    arrows: np.ndarray  # (states + 1, states); the last row is the start
    cost: float = 0.0  # nits for whatever of the graph the receiver does not know

    @property
    def hypothesis(self) -> Hypotheses:
        n = len(self.names)
        dynamics = self.arrows[None, -1], self.arrows[None, :-1], np.zeros(1, bool)
        return Hypotheses(self.emissions[None], np.ones((1, n, 1), bool), *dynamics, np.arange(n)[None])

    @property
    def is_deterministic(self) -> bool:
        """Whether the symbols give away the states, so that one pass finds the estimates."""
        return bool(((self.arrows > 0) * 1.0 @ (self.emissions > 0)).max() <= 1)

    def estimated(self, hypothesis: Hypotheses) -> "Machine":
        assert hypothesis.transitions is not None
        arrows = np.vstack([hypothesis.transitions[0], hypothesis.initial])
        return replace(self, emissions=hypothesis.parameters[0], arrows=arrows)


class Fitter:
    """One table of symbols, to which many graphs can be fitted."""

    def __init__(
        self,
        visits: Any,
        graph: StateGraph | str | None,
        symbol: Hashable,
        sequence: Hashable | None,
        lengths: ArrayLike | None,
        threads: int | None,
    ) -> None:
        if isinstance(graph, str) and ":" in graph:
            graph = StateGraph.parse(graph)
        if not isinstance(graph, StateGraph | None):
            raise InputError("expected a StateGraph or its text; read a file with mmlseq.read_state_graph")
        self.graph, self.sequence = graph or StateGraph.starting(), sequence if lengths is None else None
        if are_lists(visits):
            values, runs = flattened(visits, any(END in symbols for symbols in self.graph.emits.values()))
            visits, self.sequence, lengths = values.to_frame(symbol), None, runs.lengths
        self.source = TableSource.of(visits, self.sequence, lengths, threads)
        self.column = self.source.columns(symbol)[0]
        self.symbols, self.is_complete = self._alphabet(symbol), not self.column.hasnans
        self.problem = Problem(self.source.load(adapted(self.source, {symbol: Categorical(self.symbols, open=True)})))

    def _alphabet(self, symbol: Hashable) -> tuple[Any, ...]:
        family: Any = adapted(self.source, {symbol: Categorical()}).families[symbol]
        texts = dict.fromkeys(map(str, family.levels))
        listed = dict.fromkeys(each for symbols in self.graph.emits.values() for each in symbols)
        absent = [each for each in listed if each not in (ANY, REST) and each not in texts]
        if END in absent:
            raise InputError(f"no sequence ends with the symbol {END!r}; add it to each, or take it out of the graph")
        if absent:
            close = difflib.get_close_matches(absent[0], texts, 1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            notify(f"the graph lists symbols that are not in the data: {', '.join(map(repr, absent[:5]))}{hint}")
        if END in texts:
            sequences = self.source.sequences
            is_end = sequences.group((self.column == END).to_numpy(bool, na_value=False))
            late = np.roll(is_end, 1) & ~sequences.first_rows()
            refuse_where(sequences.ungroup(late), self.column, "comes after the end of its sequence")
        return (*family.levels, *absent)

    def first(self, seed: int | None) -> tuple[Machine, Fit]:
        """The analyst's graph, fitted from several random starts unless it is deterministic."""
        record, random = Record(Settings(seed=seed)), np.random.default_rng(seed)
        emits, arrows = self._allowed()
        machines = [
            Machine(tuple(self.graph.emits), _random_rows(emits, random), _random_rows(arrows, random))
            for _ in range(_STARTS)
        ]
        machine, problem = machines[0], self._problem(machines[0])
        require_possible(self.source, problem, machine.hypothesis, "in this state graph")
        if not machine.is_deterministic:
            rivals = Hypotheses.join([each.hypothesis for each in machines])
            machine = machine.estimated(Climb(problem, record, random).race(rivals, np.inf, 100).hypothesis)
        return self.fit(machine, 300, 1e-3)

    def _allowed(self) -> tuple[np.ndarray, np.ndarray]:
        graph, columns = self.graph, {str(symbol): i for i, symbol in enumerate(self.symbols)}
        states = {state: k for k, state in enumerate(graph.emits)}
        emits, arrows = np.zeros((len(states), len(columns) + 1), bool), np.zeros((len(states) + 1, len(states)), bool)
        for row, symbols in zip(emits, graph.emits.values(), strict=True):
            row[[columns[symbol] for symbol in symbols if symbol not in (ANY, REST)]] = True
        anything = np.arange(len(columns) + 1) != columns.get(END, -1)
        rest = anything & ~emits.any(0)
        for row, symbols in zip(emits, graph.emits.values(), strict=True):
            row |= anything & (ANY in symbols) | rest & (REST in symbols)
        # A final state is given itself as its only successor, which costs nothing and is never used.
        targets = [graph.follows.get(state) or (state,) for state in states]
        for row, names in zip(arrows, [*targets, graph.starts], strict=True):
            row[[states[name] for name in names]] = True
        return emits, arrows

    def _problem(self, machine: Machine) -> Problem:
        problem = copy.copy(self.problem)
        problem.rules = rules_of_zeros(problem.layout, machine.hypothesis, machine.names)
        problem.family_cost = machine.cost
        return problem

    def fit(self, machine: Machine, max_iter: int, tol: float) -> tuple[Machine, Fit]:
        problem, hypothesis = self._problem(machine), machine.hypothesis
        sums = problem.data.sweep(hypothesis)
        hypothesis = problem.estimate(sums, hypothesis.roles)[0]
        if machine.is_deterministic and self.is_complete:
            fit = Fit.of(problem, hypothesis, _rescored(problem, hypothesis, sums))
        else:
            fit = reestimate(problem, hypothesis, max_iter, tol)[0]
        return machine.estimated(fit.hypothesis), fit

    def model(self, machine: Machine, fit: Fit, moves: list[Move], stopped: str = "converged") -> Model:
        state = State.fitted(self._problem(machine), fit, moves, stopped, self.sequence)
        return Model(state.of_data(data_fingerprints(self.source, state.layout)))

    def graph_of(self, machine: Machine) -> StateGraph:
        texts, names = np.array(list(map(str, self.symbols)), object), np.array(machine.names, object)
        allowed, is_open = machine.emissions[:, :-1] > 0, machine.emissions[:, -1] > 0
        # The open states share what none of the others lists, and list whatever else they emit.
        rest = allowed[is_open].all(0) & ~allowed[~is_open].any(0) & (texts != END)
        emits = {
            name: (*texts[row & ~(rest & unlisted)], *[REST] * bool(unlisted))
            for name, row, unlisted in zip(machine.names, allowed, is_open, strict=True)
        }
        *targets, starts = (tuple(names[row > 0]) for row in machine.arrows)
        follows = {name: () if emits[name] == (END,) else row for name, row in zip(emits, targets, strict=True)}
        return StateGraph(emits, follows, starts)


def _rescored(problem: Problem, hypothesis: Hypotheses, sums: Sums) -> Sums:
    """Where the states are certain, another pass would find the same counts, so they give the new likelihood."""
    nits = problem.layout.misfits(hypothesis.parameters, sums.statistics).sum()
    for counts, probabilities in ((sums.counts, hypothesis.transitions), (sums.starts, hypothesis.initial)):
        assert counts is not None and probabilities is not None
        nits -= counts[probabilities > 0] @ np.log(probabilities[probabilities > 0])
    return replace(sums, log_likelihood=np.array([-nits]))


def _random_rows(allowed: np.ndarray, random: np.random.Generator) -> np.ndarray:
    weights = allowed * random.gamma(2, size=allowed.shape)
    return weights / weights.sum(1, keepdims=True)


def fit_state_graph(
    visits: Any,
    graph: StateGraph | str | None = None,
    *,
    symbol: Hashable = "symbol",
    sequence: Hashable | None = "session",
    lengths: ArrayLike | None = None,
    seed: int | None = 0,
    threads: int | None = None,
) -> Model:
    """Estimate the probabilities of a state graph. The graph is taken as known, and costs nothing.

    Parameters
    ----------
    visits : table, or list of lists of symbols
        A row for each symbol, as `read_sessions` gives.
    graph : StateGraph or its text, optional
        By default `StateGraph.starting`.
    symbol, sequence : column names
    lengths, seed, threads
        As for `fit`.

    Returns
    -------
    Model
        With a named class for each state.
    """
    fitter = Fitter(visits, graph, symbol, sequence, lengths, threads)
    machine, fit = fitter.first(seed)
    return fitter.model(machine, fit, [Move("re-estimate", 1, fit.n_classes, fit.length, True)])
