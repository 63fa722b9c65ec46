"""The analyst's loop, run automatically: surprising prefixes propose states, and the message length decides."""

import copy
import itertools
import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.coding import TINY
from mmlseq.base.errors import Interrupted, notify
from mmlseq.criticism.prefix_search import DEFAULT_MAX_LENGTH, Predictor, surprises
from mmlseq.criticism.prefixes import check_epsilon
from mmlseq.model.model import Model
from mmlseq.readers.state_graphs import StateGraph
from mmlseq.search.record import OutOfTime, Record, Settings
from mmlseq.state_graphs.edits import merge, mergeable, proposals
from mmlseq.state_graphs.estimation import Estimate, Estimator
from mmlseq.state_graphs.visits import Visits, as_graph
from mmlseq.state_graphs.weighted import WeightedGraph
from mmlseq.tabular.symbol_sequences import SymbolSequences

_LEAST_ERRORS = 2.5  # a prefix that is off by fewer sampling errors proposes nothing
_LEAST_INTEREST = 1e-3
_PATIENCE = 10  # prefixes in a row whose proposals are all rejected


@dataclass(frozen=True, eq=False)
class Growth:
    """What `grow_state_graph` found.

    Attributes
    ----------
    model, graph
        The final model and its graph.
    shortest : Model
        The model that message length alone chose, before any target was pursued.
    smallest, smallest_graph
        The model and graph with the fewest states found that meet the target. Its message is usually longer, but it is
        easier to read. With no target, or if none was found that meets it, they are the final ones.
    steps : DataFrame
        Each accepted proposal: its ``prefix``, that prefix's ``interest``, the new ``states``, the ``nits`` by which
        the message changed, and whether it was ``forced`` by the target.
    """

    model: Model
    graph: StateGraph
    shortest: Model
    steps: pd.DataFrame
    smallest: Model
    smallest_graph: StateGraph

    @property
    def target_cost(self) -> float:
        """Nits by which reaching the target lengthened the message."""
        return self.model.message_length.total - self.shortest.message_length.total

    def __repr__(self) -> str:
        size = f"{self.model.n_classes} states, {self.model.message_length!r}"
        return f"<Growth: {size}; target {self.target_cost:+,.1f}>"


class _Offer(NamedTuple):
    """A surprising prefix, and the larger graphs that it proposes."""

    prefix: tuple[Any, ...]
    interest: float
    graphs: list[WeightedGraph]


class _Step(NamedTuple):
    prefix: tuple[Any, ...]
    interest: float
    states: tuple[str, ...]
    nits: float
    forced: bool


class _Grower:
    def __init__(self, visits: Visits, graph: StateGraph, settings: Settings) -> None:
        self._estimator = Estimator(visits)
        self._record = Record(settings)
        self._max_states = settings.most
        self._sequences = SymbolSequences.of_column(visits.column, visits.source.sequences)
        self._codes = {symbol: code for code, symbol in enumerate(visits.symbols)}
        # A bit ends the list of edits.
        self.current = self._estimator.from_scratch(graph, settings.seed).costing(math.log(2))
        self._record.note("start", self.current.fit, accepted=True)
        self._start = self.current
        self.steps: list[_Step] = []
        self.stopped = "converged"
        self.was_capped = False

    def run(self, stage: Callable[..., None], *arguments: Any) -> None:
        """Take a stage as far as time and the user allow."""
        try:
            stage(*arguments)
        except OutOfTime:
            self.stopped = "time limit"
        except KeyboardInterrupt:
            self.stopped = "interrupted"

    def surprises(self, epsilon: float, graph: WeightedGraph | None = None) -> pd.DataFrame:
        graph = graph or self.current.graph
        predictor = Predictor.hidden_markov(graph.symbols, graph.initial, graph.transitions, graph.emissions)
        return surprises(predictor, self._sequences, epsilon, DEFAULT_MAX_LENGTH)

    def shorten(self) -> None:
        """Accept proposals while they shorten the message."""
        rejected: set[tuple[Any, ...]] = set()
        while self._shorten_once(rejected):
            pass

    def _shorten_once(self, rejected: set[tuple[Any, ...]]) -> bool:
        table = self.surprises(max(_LEAST_INTEREST, 3 / len(self._sequences)))
        table["errors"] = table["interest"] / table["error"]
        table = table[table["errors"] >= _LEAST_ERRORS].sort_values("errors", ascending=False, kind="stable")
        untried = table.loc[[prefix not in rejected for prefix in table["prefix"]]]
        for offer in itertools.islice(self._offers(untried), _PATIENCE):
            if self._consider(offer, forced=False):
                return True
            rejected.add(offer.prefix)
        return False

    def reach(self, target: float) -> None:
        """Give the worst prefix a path of its own, whatever that costs, until none is off by the target."""
        while offer := next(self._offers(self.surprises(target)), None):
            self._consider(offer, forced=True)

    def start_again(self) -> "_Grower":
        """A grower at the starting graph, on the same clock."""
        again = copy.copy(self)
        again.current = self._start.costing(math.log(2))  # a bit ends the list of merges
        again.steps = []
        again._record = Record(self._record.settings, started=self._record.started)
        again._record.note("start", again.current.fit, accepted=True)
        return again

    def reach_with_few_states(self, target: float) -> None:
        """Grow only for the target, and then merge the added states for as long as it is still met."""
        self.reach(target)
        tried: set[tuple[str, str]] = set()
        while merged := next(self._merges(target, tried), None):
            self._record.note("merge", merged.fit, accepted=True)
            self.current = merged

    def _merges(self, target: float, tried: set[tuple[str, str]]) -> Iterator[Estimate]:
        graph = self.current.graph
        uses = self.current.fit.sums.masses[0] + TINY
        for kept, gone in mergeable(graph, uses):
            pair = graph.states[kept], graph.states[gone]
            if pair in tried or gone < len(self._start.graph.states):
                continue
            tried.add(pair)
            self._record.check_time()
            merged = merge(graph, kept, gone, uses)
            if self.surprises(target, merged).empty:
                estimate = self._estimator.reestimate(merged, max_iter=5, tol=0.05)
                if self.surprises(target, estimate.graph).empty:
                    yield estimate

    def _offers(self, table: pd.DataFrame) -> Iterator[_Offer]:
        for prefix, interest in zip(table["prefix"], table["interest"], strict=True):
            graphs = list(proposals(self.current.graph, [self._codes[symbol] for symbol in prefix]))
            allowed = [graph for graph in graphs if len(graph.states) <= self._max_states]
            self.was_capped |= len(allowed) < len(graphs)
            if allowed:
                yield _Offer(prefix, interest, allowed)

    def _consider(self, offer: _Offer, forced: bool) -> bool:
        """Accept the best graph if it shortens the message, and otherwise the last if one is ``forced``."""
        estimates = []
        for graph in offer.graphs:
            self._record.check_time()
            estimates.append(self._estimator.reestimate(graph, max_iter=30, tol=0.05))
        best = min(estimates, key=lambda estimate: estimate.length)
        is_shorter = best.length < self.current.length
        if forced and not is_shorter:
            best = estimates[-1]
        is_accepted = is_shorter or forced
        self._record.note("split", best.fit, is_accepted)
        if is_accepted:
            new_states = best.graph.states[len(self.current.graph.states) :]
            change = best.length - self.current.length
            self.steps.append(_Step(offer.prefix, offer.interest, new_states, change, forced=not is_shorter))
            self.current = best
        return is_accepted

    def model(self) -> Model:
        return self._estimator.model(self.current, self._record.moves, self.stopped)


def grow_state_graph(
    visits: Any,
    graph: StateGraph | str | None = None,
    *,
    target: float | None = None,
    symbol: Hashable = "symbol",
    sequence: Hashable | None = "session",
    lengths: ArrayLike | None = None,
    max_classes: int | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    time_limit: float | None = None,
) -> Growth:
    """Add the states that surprising prefixes call for, while they shorten the message. Each is paid for.

    Parameters
    ----------
    visits, graph, symbol, sequence, lengths, seed, threads
        As for `fit_state_graph`. The graph is where growth begins.
    target : float, optional
        Then go on until no prefix is off by this much, even if the message grows. The smallest graph that meets it
        is sought too.
    max_classes : int, optional
        A cap on the states (200 by default).
    time_limit : float, optional
        Seconds after which the graph so far is returned.

    Returns
    -------
    Growth

    Notes
    -----
    Growth ends when ten prefixes in a row fail, or when none is off by 2.5 sampling errors and 0.001. A target below
    the sampling error fits chance, and on a few hundred sequences it may be out of reach; a notice then says so.
    """
    if target is not None:
        check_epsilon(target)
    settings = Settings(max_classes=max_classes, seed=seed, time_limit=time_limit)
    graph = as_graph(graph)
    grower = _Grower(Visits.of(visits, graph, symbol, sequence, lengths, threads), graph, settings)
    grower.run(grower.shorten)
    shortest = grower.model()
    if target is not None and grower.stopped != "interrupted":
        grower.run(grower.reach, target)
    small = grower if target is None or grower.stopped != "converged" else _smaller_of(grower, target)
    steps = pd.DataFrame(grower.steps, columns=_Step._fields)
    graphs = [each.current.graph.unweighted() for each in (grower, small)]
    growth = Growth(grower.model(), graphs[0], shortest, steps, small.model(), graphs[1])
    if grower.stopped == "interrupted":
        raise Interrupted(growth)
    _tell_of_limits(grower, target)
    return growth


def _smaller_of(grower: _Grower, target: float) -> _Grower:
    """``grower``, or one that meets the target with fewer states."""
    rival = grower.start_again()
    rival.run(rival.reach_with_few_states, target)
    if rival.stopped != "converged":
        grower.stopped = rival.stopped
    meeting = [each for each in (grower, rival) if each.surprises(target).empty]
    return min(meeting, key=lambda each: len(each.current.graph.states), default=grower)


def _tell_of_limits(grower: _Grower, target: float | None) -> None:
    limit = None
    if grower.stopped == "time limit":
        limit = "time ran out"
    elif grower.was_capped:
        limit = "max_classes was reached"
    interests = [] if target is None else grower.surprises(target)["interest"].tolist()
    if interests:
        notify(f"a prefix is still off by {interests[0]:.3g}: {limit or 'the sequences are too few'}")
    elif limit:
        notify(f"{limit}; this is the best graph so far")
