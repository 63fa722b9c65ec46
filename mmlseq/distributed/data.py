"""Passes over many shards, with the messages that cross between them made to agree."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, cast

import numpy as np

from mmlseq.base.sequences import Sequences
from mmlseq.distributed.arrangement import rows_to_runs
from mmlseq.distributed.scheduling import Workers
from mmlseq.distributed.stored import Step, StoredShard
from mmlseq.engine.cuts import Messages
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout
from mmlseq.engine.shard import EXACT, Shard, sample_stretches
from mmlseq.engine.states import n_states
from mmlseq.engine.sums import Sums
from mmlseq.families.inputs import end_to_end

_PARALLEL_REPAIRS = 2


class Restarts:
    """A shard's ``restarts`` for the whole table, worked out only at the rows asked for."""

    def __init__(self, sequences: Sequences) -> None:
        self._offsets = sequences.offsets

    def __len__(self) -> int:
        return int(self._offsets[-1]) + 1

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self._offsets[np.searchsorted(self._offsets, rows)] == rows


class ShardedData:
    """``shards[i]`` is a future or a task for the stored rows between ``edges[i]`` and ``edges[i + 1]``."""

    def __init__(
        self, layout: Layout, sequences: Sequences, edges: np.ndarray, shards: list[Any], workers: Workers, threads: int
    ) -> None:
        self.layout = layout
        self.edges = edges
        self.shards = shards
        self.workers = workers
        self.threads = threads
        self.n_rows = sequences.n_rows
        self.n_sequences = len(sequences)
        self.restarts = Restarts(sequences)
        self.cuts = np.flatnonzero(~self.restarts[edges[1:-1]]) + 1
        # What a shard learns about its chain stays here, so that a shard made again does the very same sums.
        self.warm_ups: list[int | None] = [None] * len(shards)

    def sweep(self, hypotheses: Hypotheses, tolerance: float = EXACT) -> Sums:
        """One expectation step for each model. Shards are added in the order of their rows, whichever ends first."""
        exchange = Exchange(self, partial(Shard.sweep_between, tolerance=tolerance), hypotheses, tolerance)
        exchange.run(range(len(self.shards)))
        return reduce(lambda first, second: first.pooled(second, self.layout), exchange.results.values())

    def sample(self, n_rows: int, random: np.random.Generator) -> Shard:
        """The very rows that one shard of the whole table would give."""
        if self.n_rows <= n_rows:
            rows = np.arange(self.n_rows)
            restarts = self.restarts[np.arange(self.n_rows + 1)]
        else:
            rows, restarts = sample_stretches(cast(np.ndarray, self.restarts), n_rows, random)
        runs = map(rows_to_runs, np.split(rows, np.searchsorted(rows, self.edges[1:-1])))
        wanted = [(shard, *own) for shard, own in zip(self.shards, runs, strict=True) if len(own[0])]
        parts = self.workers.map(StoredShard.values, *map(list, zip(*wanted, strict=True)))
        values = [end_to_end(list(column)) for column in zip(*parts, strict=True)]
        return Shard(self.layout, values, restarts, self.threads)


class Exchange:
    """A step on many shards. Each guesses its neighbours' messages, and does the step again if it guessed wrongly.

    Most chains forget within a halo, so one round trip is enough. One that forgets within a shard needs a second.
    For the rest, messages go from shard to shard in turn.
    """

    def __init__(self, data: ShardedData, step: Step, hypotheses: Hypotheses, tolerance: float = EXACT) -> None:
        self.data = data
        self.step = step
        self.hypotheses = hypotheses
        self.tolerance = tolerance
        self.incoming = np.full((len(hypotheses), len(data.shards), 2, n_states(data.layout, hypotheses)), math.nan)
        self.outgoing = self.incoming.copy()
        self.results: dict[int, Any] = {}

    def run(self, shards: Sequence[int]) -> None:
        self._visit(np.arange(len(self.hypotheses)), shards, guess=True)
        if self.hypotheses.order and len(self.data.cuts):
            messages = Messages(self.incoming, self.outgoing, self.data.cuts)
            messages.repair(self.tolerance, self._visit, self._relay, _PARALLEL_REPAIRS, self._possible)

    def _possible(self) -> np.ndarray:
        """Whether each model could have produced every shard."""
        possible = np.ones(len(self.hypotheses), bool)
        for sums in filter(None, self.results.values()):
            possible &= sums.log_likelihood > -math.inf
        return possible

    def _relay(self, model: int, shard: int) -> None:
        self._visit(np.array([model]), [shard])

    def _visit(self, models: np.ndarray, shards: Any, guess: bool = False) -> None:
        data = self.data
        hypotheses = self.hypotheses[models]
        visits = data.workers.map(
            StoredShard.visit,
            [data.shards[i] for i in shards],
            [self.step] * len(shards),
            [hypotheses] * len(shards),
            [None if guess else self.incoming[models, i] for i in shards],
            [data.warm_ups[i] for i in shards],
        )
        for i, (result, incoming, outgoing, warm_up) in zip(shards, visits, strict=True):
            data.warm_ups[i] = warm_up
            if incoming is not None:
                self.incoming[models, i] = incoming
                self.outgoing[models, i] = outgoing
            if guess:
                self.results[i] = result
            elif result is not None:
                order = np.arange(len(self.hypotheses))
                order[models] = len(order) + np.arange(len(models))
                self.results[i] = Sums.join([self.results[i], result])[order]
