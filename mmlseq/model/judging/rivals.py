"""The best model at each class count."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mmlseq.base.display import counted
from mmlseq.base.errors import InputError, Interrupted
from mmlseq.engine.tables import Source, data_fingerprints
from mmlseq.model.finding.starting import search_wider
from mmlseq.model.judging.bench import Bench
from mmlseq.model.labels import with_labels, without_labels
from mmlseq.model.state import State
from mmlseq.search.record import Move, Record, Settings
from mmlseq.search.search import Outcome, search

if TYPE_CHECKING:
    from mmlseq.model.model import Model


def with_rivals(state: State, source: Source, outcome: Outcome) -> State:
    """The state with a record of its data, and the shortest fit of its order that the search saw at other counts."""
    problem, best, rivals = outcome.problem, outcome.fit, {}
    fingerprints = data_fingerprints(source, problem.layout)
    for fit in sorted(outcome.record.shortest.values(), key=outcome.record.rank, reverse=True):
        comparable = fit.order == best.order or 1 in (fit.n_classes, best.n_classes)
        if comparable and fit.n_classes != best.n_classes and math.isfinite(fit.length):
            rivals[fit.n_classes] = fit
    states = []
    for fit in rivals.values():
        history = [Move("search", fit.order, fit.n_classes, fit.length, False)]
        rival = State.fitted(problem, fit, history, "iteration limit", state.sequence)
        rival = replace(rival, array_width=state.array_width)
        states.append(without_labels(rival, problem).of_data(fingerprints))
    return replace(state.of_data(fingerprints), rivals=tuple(states))


def best_by_count(
    self: "Model",
    table: Any = None,
    counts: int | Iterable[int] | None = None,
    *,
    seed: int | None = 0,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> "dict[int, Model]":
    """The best model at each class count, of this model's order unless it has one class.

    Parameters
    ----------
    table : DataFrame or array, optional
        Without it, the result is what the search saw in passing, which may skip counts and is not saved with the model.
        With it, each count gets a search of its own.
    counts : iterable of int, optional
        By default those seen or, with a table, 1 to two more than the model has.
    """
    seen = {state.hypothesis.n_classes: state.in_canonical_order().named_as(self.state) for state in self.state.rivals}
    seen[self.n_classes] = self.state
    wanted = None if counts is None else sorted(set(counts)) if isinstance(counts, Iterable) else [counts]
    if table is not None:
        models = {}
        try:
            for n, state in _search_each(Bench(self, table, sequence, lengths), seen, wanted, seed):
                models[n] = type(self)(state.named_as(self.state))
        except KeyboardInterrupt:
            if not models:
                raise
            raise Interrupted(dict(sorted(models.items()))) from None
        return dict(sorted(models.items()))
    if wanted is None and not self.state.rivals and self.n_classes > 1:
        raise InputError("only a model fresh from fit holds its rivals; give the table to search for them")
    if absent := [n for n in wanted or () if n not in seen]:
        raise InputError(f"the model holds no rival with n_classes={absent[0]}; give the table to search for one")
    return {n: type(self)(seen[n]) for n in (sorted(seen) if wanted is None else wanted)}


def _search_each(
    bench: Bench, seen: dict[int, State], wanted: list[int] | None, seed: int | None
) -> Iterator[tuple[int, State]]:
    """Work outwards from the model's own count, starting each search from the nearest model known."""
    own, rules, layout = bench.start(), bench.state.rules, bench.problem.layout
    if wanted is None:
        fewest = 1 if rules is None else max(1, int(np.count_nonzero(~rules.optional)))
        wanted = list(range(fewest, own.n_classes + 1 + 2 * (rules is None or bool(rules.divisible.any()))))
    settings = {n: Settings(own.order if own.n_classes > 1 else None, n, None, seed) for n in wanted}
    labelled = rules is not None and rules.labels in layout.families
    starts = {
        n: (with_labels(state) if labelled else state).laid_out_as(layout).hypothesis for n, state in seen.items()
    }
    for n in sorted(wanted, key=lambda n: abs(n - own.n_classes)):
        nearest = starts[min(starts, key=lambda known: (abs(known - n), -known))]
        outcome = search_wider(bench.problem, Record(settings[n]), nearest)
        if outcome.fit.n_classes != n and outcome.stopped == "converged":  # the start lacked a class that may split
            outcome = search(bench.problem, Record(settings[n]))
        if outcome.stopped == "interrupted":
            raise KeyboardInterrupt
        if outcome.fit.n_classes != n:
            raise InputError(f"what is known beforehand allows no model with {counted(n, 'class')}")
        starts[n] = outcome.fit.hypothesis
        yield n, bench.state_of(outcome.fit, outcome.record.moves, outcome.stopped).in_canonical_order()
