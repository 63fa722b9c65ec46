"""Passes over many shards, with the messages that cross between them made to agree."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, cast

import numpy as np

from mmlseq.base.sequences import Sequences
from mmlseq.distributed.arrangement import rows_to_runs
from mmlseq.distributed.scheduling import Workers
from mmlseq.distributed.stored import Step, StoredShard, as_ends, as_messages
from mmlseq.engine.blocks import disagreement, pass_on, settle
from mmlseq.engine.hypothesis import Hypotheses, Sums
from mmlseq.engine.layout import Layout
from mmlseq.engine.shard import EXACT, Shard, sample_stretches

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
        self.layout, self.edges, self.shards, self.workers, self.threads = layout, edges, shards, workers, threads
        self.n_rows, self.n_sequences, self.restarts = sequences.n_rows, len(sequences), Restarts(sequences)
        self.cuts = np.flatnonzero(~self.restarts[edges[1:-1]]) + 1
        # What a shard learns about its chain stays here, so that a shard made again does the very same sums.
        self.warm_ups: list[int | None] = [None] * len(shards)

    def sweep(self, hypotheses: Hypotheses, tolerance: float = EXACT) -> Sums:
        """One expectation step for each model. Shards are added in the order of their rows, whichever ends first."""
        exchange = Exchange(self, partial(_sweep, tolerance=tolerance), hypotheses, tolerance)
        exchange.run(range(len(self.shards)))
        return reduce(self._pool, exchange.results.values())

    def _pool(self, first: Sums, second: Sums) -> Sums:
        counts = None if first.counts is None else first.counts + second.counts
        statistics = self.layout.pool(first.statistics, second.statistics)
        return Sums(statistics, counts, first.log_likelihood + second.log_likelihood)

    def sample(self, n_rows: int, random: np.random.Generator) -> Shard:
        """The very rows that one shard of the whole table would give."""
        if self.n_rows <= n_rows:
            rows, restarts = np.arange(self.n_rows), self.restarts[np.arange(self.n_rows + 1)]
        else:
            rows, restarts = sample_stretches(cast(np.ndarray, self.restarts), n_rows, random)
        runs = map(rows_to_runs, np.split(rows, np.searchsorted(rows, self.edges[1:-1])))
        wanted = [(shard, *own) for shard, own in zip(self.shards, runs, strict=True) if len(own[0])]
        parts = self.workers.map(StoredShard.values, *map(list, zip(*wanted, strict=True)))
        values = [np.concatenate(column) for column in zip(*parts, strict=True)]
        return Shard(self.layout, values, restarts, self.threads)


def _sweep(
    shard: Shard, hypotheses: Hypotheses, incoming: np.ndarray | None, tolerance: float
) -> tuple[Sums, np.ndarray]:
    sums, outgoing = shard.sweep_between(hypotheses, as_ends(incoming), tolerance)
    return sums, as_messages(outgoing)


class Exchange:
    """A step on many shards. Each guesses its neighbours' messages, and does the step again if it guessed wrongly.

    Most chains forget within a halo, so one round trip is enough. One that forgets within a shard needs a second.
    For the rest, messages go from shard to shard in turn.
    """

    def __init__(self, data: ShardedData, step: Step, hypotheses: Hypotheses, tolerance: float = EXACT) -> None:
        self.data, self.step, self.hypotheses, self.tolerance = data, step, hypotheses, tolerance
        self.incoming = np.full((len(hypotheses), len(data.shards), 2, hypotheses.n_classes), math.nan)
        self.outgoing = self.incoming.copy()
        self.results: dict[int, Any] = {}

    def run(self, shards: Sequence[int]) -> None:
        cuts, everyone = self.data.cuts, np.arange(len(self.hypotheses))
        self._visit(shards, everyone, guess=True)
        if not (self.hypotheses.order and len(cuts)):
            return
        for _ in range(_PARALLEL_REPAIRS):
            if not len(models := self._misled()):
                return
            arrived = self.incoming[models]
            pass_on(self.outgoing[models], arrived, cuts)
            close = np.isclose(arrived, self.incoming[models], rtol=0, atol=self.tolerance, equal_nan=True)
            stale = np.flatnonzero(~close.all((0, 2, 3)))
            self.incoming[np.ix_(models, stale)] = arrived[:, stale]
            self._visit(stale.tolist(), models)
        for model in self._misled():
            redo = partial(self._redo, model)
            settle(self.outgoing[model], self.incoming[model], cuts, self.tolerance, redo)

    def _misled(self) -> np.ndarray:
        """The models for which some shard assumed a wrong message, other than those that are ruled out."""
        wrong = disagreement(self.outgoing, self.incoming, self.data.cuts) > self.tolerance
        for sums in filter(None, self.results.values()):
            wrong &= sums.log_likelihood > -math.inf
        return np.flatnonzero(wrong)

    def _redo(self, model: int, shard: int) -> None:
        self._visit([int(shard)], np.array([model]))

    def _visit(self, shards: Sequence[int], models: np.ndarray, guess: bool = False) -> None:
        data, hypotheses = self.data, self.hypotheses[models]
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
                self.incoming[models, i], self.outgoing[models, i] = incoming, outgoing
            if guess:
                self.results[i] = result
            elif result is not None:
                order = np.arange(len(self.hypotheses))
                order[models] = len(order) + np.arange(len(models))
                self.results[i] = Sums.join([self.results[i], result])[order]
