"""The best model at each class count."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mmlseq.base.display import counted
from mmlseq.base.errors import InputError
from mmlseq.engine.tables import Source, data_fingerprints
from mmlseq.model.finding.starting import search_wider
from mmlseq.model.judging.refitting import Refitter
from mmlseq.model.labels import with_labels, without_labels
from mmlseq.model.state import State
from mmlseq.search.record import Move, Record, Settings
from mmlseq.search.search import Outcome, search


def with_rivals(state: State, source: Source, outcome: Outcome) -> State:
    """The state with a record of its data, and the shortest fit of its order that the search saw at other counts."""
    best = outcome.fit
    fingerprints = data_fingerprints(source, outcome.problem.layout)
    rivals = {}
    for fit in sorted(outcome.record.shortest.values(), key=outcome.record.rank, reverse=True):
        comparable = fit.order == best.order or 1 in (fit.n_classes, best.n_classes)
        if comparable and fit.n_classes != best.n_classes and math.isfinite(fit.length):
            rivals[fit.n_classes] = fit
    states = []
    for fit in rivals.values():
        history = [Move("search", fit.order, fit.n_classes, fit.length, False)]
        rival = replace(State.fitted(fit, history, "iteration limit", state.sequence), array_width=state.array_width)
        states.append(without_labels(rival, fit.problem).of_data(fingerprints))
    return replace(state.of_data(fingerprints), rivals=tuple(states))


def seen_by_count(state: State) -> dict[int, State]:
    seen = {rival.n_classes: rival.in_canonical_order().named_as(state) for rival in state.rivals}
    return seen | {state.n_classes: state}


def held_by_count(state: State, wanted: list[int] | None) -> dict[int, State]:
    """What the search saw in passing."""
    seen = seen_by_count(state)
    if wanted is None and not state.rivals and state.n_classes > 1:
        raise InputError("only a model fresh from fit holds its rivals; give the table to search for them")
    if absent := [n for n in wanted or () if n not in seen]:
        raise InputError(f"the model holds no rival with n_classes={absent[0]}; give the table to search for one")
    return {n: seen[n] for n in (sorted(seen) if wanted is None else wanted)}


def search_each(
    refitter: Refitter, state: State, wanted: list[int] | None, seed: int | None
) -> Iterator[tuple[int, State]]:
    """Work outwards from the model's own count, starting each search from the nearest model known."""
    own = refitter.start()
    problem = refitter.problem
    constraints = problem.constraints
    if wanted is None:
        fewest = max(1, int(np.count_nonzero(~constraints.optional)))
        wanted = list(range(fewest, own.n_classes + 1 + 2 * bool(constraints.divisible.any())))
    labelled = constraints.labels in problem.layout.families
    starts = {
        n: (with_labels(seen) if labelled else seen).laid_out_as(problem.layout).hypothesis
        for n, seen in seen_by_count(state).items()
        if _same_kind(seen, state)
    }
    for n in sorted(wanted, key=lambda n: abs(n - own.n_classes)):
        settings = Settings(own.order if own.n_classes > 1 else None, n, None, seed)
        nearest = starts[min(starts, key=lambda known: (abs(known - n), -known))]
        outcome = search_wider(problem, Record(settings), nearest)
        if outcome.fit.n_classes != n and outcome.stopped == "converged":  # the start lacked a class that may split
            outcome = search(problem, Record(settings))
        if outcome.stopped == "interrupted":
            raise KeyboardInterrupt
        if outcome.fit.n_classes != n:
            raise InputError(f"what is known beforehand allows no model with {counted(n, 'class')}")
        starts[n] = outcome.fit.hypothesis
        found = refitter.state_of(outcome.fit, outcome.record.moves, outcome.stopped)
        yield n, found.in_canonical_order().named_as(state)


def _same_kind(one: State, other: State) -> bool:
    same_layout = (one.layout.families, one.layout.outlying_rows) == (other.layout.families, other.layout.outlying_rows)
    same_layout &= one.layout.drivers == other.layout.drivers
    return same_layout and one.hypothesis.n_stages == other.hypothesis.n_stages
