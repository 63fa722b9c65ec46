"""Trying other hypotheses by hand: any model on any data, splits, merges and other class counts."""

import itertools
import math
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError, Interrupted
from mmlseq.base.limits import MAX_CLASSES, refuse_above
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.problem import Problem
from mmlseq.engine.tables import data_fingerprints
from mmlseq.model.applying.classifying import class_number
from mmlseq.model.finding.candidates import checked_layout
from mmlseq.model.finding.guided import require_possible
from mmlseq.model.labels import with_labels, without_labels
from mmlseq.model.looking.tables import note_disorder
from mmlseq.model.message import MessageLength
from mmlseq.model.sources import array_width, open_source
from mmlseq.model.state import State
from mmlseq.search import moves
from mmlseq.search.climb import Climb
from mmlseq.search.descent import Fit, Unfinished, reestimate
from mmlseq.search.record import Move, Record, Settings
from mmlseq.search.trials import Trials

if TYPE_CHECKING:
    from mmlseq.model.model import Model

_SPLIT_SEEDS, _SPLIT_PASSES, _SPLITS_RACED = 16, 12, 5


class Bench:
    """A model and a table, from which other models are made."""

    def __init__(
        self,
        model: "Model",
        table: Any,
        sequence: Hashable | None,
        lengths: ArrayLike | None,
        threads: int | None = None,
    ) -> None:
        self._model, self._column = model, model.state.sequence_column(sequence, lengths)
        self._source = source = open_source(table, self._column, lengths, threads)
        state = model.state
        state.check_width(array_width(table), self._column)
        if state.hypothesis.order:
            note_disorder(source.head(), [*state.layout.columns, self._column])
        if state.rules is not None and state.rules.labels in source.dtypes.index:
            state = with_labels(state)
        data = source.load(checked_layout(source, state.layout.families))
        self.state = state = state.laid_out_as(data.layout)
        self.problem = Problem(data, state.rules, state.family_cost)
        self._fingerprints = data_fingerprints(source, data.layout)

    def _possible(self, fit: Fit) -> Fit:
        if math.isinf(fit.length):
            require_possible(self._source, self.problem, fit.hypothesis, "under the model")
        return fit

    def start(self) -> Fit:
        return self._possible(Fit.of(self.problem, self.state.hypothesis))

    def state_of(self, fit: Fit, history: list[Move], stopped: str) -> State:
        state = State.fitted(self.problem, fit, history, stopped, self._column)
        state = replace(state, array_width=self.state.array_width)
        return without_labels(state, self.problem).of_data(self._fingerprints)

    def settle(
        self, hypothesis: Hypotheses, move: str, names: tuple[Hashable, ...] | None, max_iter: int, tol: float = 1e-4
    ) -> "Model":
        if not (0 <= max_iter < math.inf and tol >= 0):
            raise InputError("max_iter and tol cannot be negative, nor max_iter infinite")
        try:
            fit, converged = reestimate(self.problem, hypothesis, int(max_iter), tol)
            stopped = "converged" if converged else "iteration limit"
        except Unfinished as unfinished:
            fit = unfinished.fit
            stopped = "interrupted"
        history = [Move(move, fit.order, fit.n_classes, self._possible(fit).length, True)]
        model = type(self._model)(replace(self.state_of(fit, history, stopped), names=names))
        if stopped == "interrupted":
            raise Interrupted(model)
        return model


def message_length_on(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> MessageLength:
    """The length of a message that states this model, as it stands, and then the table."""
    return self.refit(table, max_iter=0, sequence=sequence, lengths=lengths).message_length


def split(
    self: "Model",
    table: Any,
    which: Hashable,
    *,
    seed: int | None = 0,
    max_iter: int = 500,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> "Model":
    """The model with class ``which`` split in two and re-estimated, whether or not that shortens the message.

    Several ways of splitting are tried. One half keeps the class's place, and the other comes last.
    """
    parent, rules = class_number(self, which), self.state.rules
    refuse_above(MAX_CLASSES, self.n_classes + 1, "classes")
    if rules is not None and not rules.divisible[self.state.hypothesis.roles[0, parent]]:
        raise InputError(f"class {which!r} is fixed by what is known beforehand, and cannot be split")
    bench, random = Bench(self, table, sequence, lengths), np.random.default_rng(seed)
    fit, climb = bench.start(), Climb(bench.problem, Record(Settings()), random)
    trials = Trials(bench.problem, climb.sample, fit.hypothesis, random)
    splits = trials.splits(np.array([parent]), _SPLIT_SEEDS, _SPLIT_PASSES) or [moves.copy_split(fit, parent)]
    rivals = Hypotheses.join([moves.split(fit, [each]) for each in splits[:_SPLITS_RACED]])
    halves, names = climb.race(rivals, math.inf, int(min(max_iter + 2, 80))).hypothesis, self.state.names
    if names is not None:
        names = (*names, next(name for i in itertools.count(2) if (name := f"{which} {i}") not in names))
    return bench.settle(halves, "split", names, max_iter)


def merge(
    self: "Model",
    table: Any,
    first: Hashable,
    second: Hashable,
    *,
    max_iter: int = 500,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> "Model":
    """The model with two classes merged and re-estimated, whether or not that shortens the message.

    The merged class takes the earlier of their places.
    """
    host, gone = sorted([class_number(self, first), class_number(self, second)])
    if host == gone:
        raise InputError("give two different classes to merge")
    if self.state.hypothesis.roles[0, host] != self.state.hypothesis.roles[0, gone]:
        raise InputError(f"classes {first!r} and {second!r} differ in what is known beforehand, and cannot be merged")
    bench = Bench(self, table, sequence, lengths)
    merged = bench.problem.estimate(*moves.reduce(bench.problem, bench.start(), [(gone, host)]))[0]
    names = self.state.names
    return bench.settle(merged, "merge", names and names[:gone] + names[gone + 1 :], max_iter)
