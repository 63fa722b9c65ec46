"""Trying other hypotheses by hand: any model on any data, splits and merges."""

import itertools
import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_CLASSES, refuse_above
from mmlseq.base.looking.tables import note_disorder
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.tables import data_fingerprints
from mmlseq.model.applying.driving import note_missing_in
from mmlseq.model.finding.adapting import adapted_to
from mmlseq.model.finding.guided import require_possible
from mmlseq.model.finding.individuals import by_turns, loaded_for, priced
from mmlseq.model.labels import with_labels, without_labels
from mmlseq.model.sources import array_width, open_source
from mmlseq.model.state import State
from mmlseq.search import moves, reductions
from mmlseq.search.descent import Fit, Unfinished, reestimate
from mmlseq.search.racing import Racing
from mmlseq.search.record import Move, Record, Settings
from mmlseq.search.trials import Trials

_SPLIT_SEEDS = 16
_SPLIT_PASSES = 12
_SPLITS_RACED = 5


class Refitter:
    """A model and a table, from which other models are made."""

    def __init__(
        self, state: State, table: Any, sequence: Hashable | None, lengths: ArrayLike | None, threads: int | None = None
    ) -> None:
        self._sequence = state.sequence_column(sequence, lengths)
        self._source = open_source(table, self._sequence, lengths, threads)
        state.check_width(array_width(table), self._sequence)
        if state.uses_order:
            note_disorder(self._source.head(), [*state.layout.columns, *state.layout.covariates, self._sequence])
        if state.constraints.labels in self._source.dtypes.index:
            state = with_labels(state)
        self.state = adapted_to(self._source, state)
        self.problem = self.state.problem_on(loaded_for(self._source, self.state.layout, self.state.hypothesis))
        note_missing_in(self.state, self._source.head())
        self._fingerprints = data_fingerprints(self._source, self.state.layout)

    def start(self) -> Fit:
        return self._possible(Fit.of(self.problem, self.state.hypothesis))

    def refit(self, max_iter: int, tol: float) -> State:
        return self._settle(self.state.hypothesis, "re-estimate", self.state.names, max_iter, tol)

    def split(self, which: Hashable, seed: int | None, max_iter: int) -> State:
        state = self.state
        parent = state.class_number(which)
        refuse_above(MAX_CLASSES, state.n_classes + 1, "classes")
        if not state.constraints.divisible[state.hypothesis.rule_numbers[0, parent]]:
            raise InputError(f"class {which!r} is fixed by what is known beforehand, and cannot be split")
        hypothesis = self.start().hypothesis
        racing = Racing(Record(Settings()), np.random.default_rng(seed))
        trials = Trials(self.problem, racing.sample(self.problem), hypothesis, racing.random)
        splits = trials.splits(np.array([parent]), _SPLIT_SEEDS, _SPLIT_PASSES) or [
            moves.copy_split(hypothesis, parent)
        ]
        rivals = Hypotheses.join([moves.split(hypothesis, [each]) for each in splits[:_SPLITS_RACED]])
        halves = racing.race(self.problem, rivals, math.inf, int(min(max_iter + 2, 80))).hypothesis
        names = state.names
        if names is not None:
            names = (*names, next(name for i in itertools.count(2) if (name := f"{which} {i}") not in names))
        return self._settle(halves, "split", names, max_iter)

    def merge(self, first: Hashable, second: Hashable, max_iter: int) -> State:
        state = self.state
        host, gone = sorted([state.class_number(first), state.class_number(second)])
        if host == gone:
            raise InputError("give two different classes to merge")
        if state.hypothesis.rule_numbers[0, host] != state.hypothesis.rule_numbers[0, gone]:
            raise InputError(
                f"classes {first!r} and {second!r} differ in what is known beforehand, and cannot be merged"
            )
        merged = self.problem.estimate(*reductions.apply(self.start(), [(gone, host)]))[0]
        names = state.names and state.names[:gone] + state.names[gone + 1 :]
        return self._settle(merged, "merge", names, max_iter)

    def state_of(self, fit: Fit, history: list[Move], stopped: str) -> State:
        fit = priced(self._source, fit)
        state = replace(State.fitted(fit, history, stopped, self._sequence), array_width=self.state.array_width)
        return without_labels(state, fit.problem).of_data(self._fingerprints)

    def _possible(self, fit: Fit) -> Fit:
        if math.isinf(fit.length):
            require_possible(self._source, self.problem, fit.hypothesis, "under the model")
        return fit

    def _settle(
        self, hypothesis: Hypotheses, move: str, names: tuple[Hashable, ...] | None, max_iter: int, tol: float = 1e-4
    ) -> State:
        if not (0 <= max_iter < math.inf and tol >= 0):
            raise InputError("max_iter and tol cannot be negative, nor max_iter infinite")
        try:
            fit, converged = reestimate(self.problem, hypothesis, int(max_iter), tol)
            fit = by_turns(self._source, fit) if max_iter else fit
            stopped = "converged" if converged else "iteration limit"
        except Unfinished as unfinished:
            fit = unfinished.fit
            stopped = "interrupted"
        history = [Move(move, fit.order, fit.n_classes, self._possible(fit).length, True)]
        return replace(self.state_of(fit, history, stopped), names=names)
