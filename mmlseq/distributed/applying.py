"""A model's results for each row, shard by shard, equal to those for the table in memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from mmlseq.distributed.arrangement import Arrangement
from mmlseq.distributed.data import Exchange, ShardedData
from mmlseq.distributed.partitions import task
from mmlseq.distributed.scheduling import compute
from mmlseq.distributed.stored import Step, StoredShard, naming_impossible_rows
from mmlseq.engine.decoding import best_path_between
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.shard import Shard

# From a partition's rows, and what each pass found for them, to a partition of the result.
Builder = Callable[[pd.DataFrame, dict[str, np.ndarray]], Any]


def _messages(shard: Shard, hypothesis: Hypotheses, incoming: np.ndarray | None, averaged: bool) -> tuple[None, Any]:
    return None, shard.messages(hypothesis, averaged, incoming)


def _path_messages(shard: Shard, hypothesis: Hypotheses, incoming: np.ndarray | None) -> tuple[None, Any]:
    return None, best_path_between(shard, hypothesis, None if incoming is None else incoming[0])[1][None]


# For each pass, how shards that share a sequence work out the messages that they send each other.
_STEPS: dict[str, Step] = {
    "memberships": partial(_messages, averaged=False),
    "log_likelihood": partial(_messages, averaged=False),
    "code_lengths": partial(_messages, averaged=True),
    "path": _path_messages,
}


@dataclass(frozen=True, eq=False)
class ShardPasses:
    """One shard under a model. If a sequence is cut, ``incoming`` has the neighbours' messages for each pass."""

    shard: Shard
    hypothesis: Hypotheses
    incoming: dict[str, np.ndarray]

    def memberships(self) -> np.ndarray:
        return self.shard.memberships(self.hypothesis, False, self.incoming.get("memberships"))

    def log_likelihood(self) -> float:
        ends = self.incoming.get("log_likelihood")
        return float(self.shard.log_densities(self.hypothesis, False, ends).sum())

    def code_lengths(self) -> np.ndarray:
        return self.shard.code_lengths(self.hypothesis, self.incoming.get("code_lengths"))

    def path(self) -> np.ndarray:
        incoming = self.incoming["path"][0] if "path" in self.incoming else None
        return best_path_between(self.shard, self.hypothesis, incoming)[0]


class Application:
    """A model meeting a table that is never held whole. `PartitionedSource.under` makes one."""

    def __init__(
        self,
        hypothesis: Hypotheses,
        data: ShardedData,
        header: pd.DataFrame,
        frames: list[Delayed],
        arrangement: Arrangement,
        divisions: tuple[Any, ...] | None,
    ) -> None:
        self._hypothesis = hypothesis
        self._header = header
        self._frames = frames
        self._arrangement = arrangement
        self._divisions = divisions
        self._data = data
        self.sequences = self._arrangement.sequences

    @property
    def lines_up(self) -> bool:
        """Whether Dask can pair a result with the table's rows by their labels, and without a shuffle."""
        return self._divisions is not None and self._arrangement.index_rises

    def log_likelihood(self) -> float:
        return math.fsum(compute(self._by_shard(ShardPasses.log_likelihood, ["log_likelihood"])))

    def sequence_nits(self) -> np.ndarray:
        by_shard = compute(self._by_shard(_nits_by_sequence, ["code_lengths"]))
        first_sequences = np.searchsorted(self.sequences.offsets, self._data.edges[:-1], side="right") - 1
        totals = np.zeros(len(self.sequences))
        for first, nits in zip(first_sequences, by_shard, strict=True):
            totals[first : first + len(nits)] += nits
        return totals

    def collection(self, passes: Sequence[str], build: Builder) -> Any:
        """A Dask collection on the table's index, with a partition for each of the table's that has rows."""
        results = self._by_shard(partial(_run, passes=passes), passes)
        returned = self._arrangement.hand_back(results, self._data.edges, self._frames)
        filled = [i for i, arrays in enumerate(returned) if arrays is not None]
        parts = [task(_build, self._frames[i], returned[i], passes=passes, build=build) for i in filled]
        divisions = self._divisions
        if divisions is not None:
            divisions = (divisions[0], *[divisions[i] for i in filled[1:]], divisions[-1])
        no_rows = {
            "memberships": np.empty((0, self._hypothesis.n_classes)),
            "code_lengths": np.empty(0),
            "path": np.empty(0, np.int64),
        }
        with dask.config.set({"dataframe.convert-string": False}):  # or a class named 0 may become "0"
            return dd.from_delayed(parts, build(self._header, no_rows), divisions, verify_meta=False)

    def _by_shard(self, work: Callable[[ShardPasses], Any], passes: Sequence[str]) -> list[Delayed]:
        return [
            task(_apply, shard, work=work, hypothesis=self._hypothesis, incoming=incoming)
            for shard, incoming in zip(self._data.shards, self._incoming(passes), strict=True)
        ]

    def _incoming(self, passes: Sequence[str]) -> list[dict[str, np.ndarray]]:
        """Each shard's messages. Shards that share a sequence are read now, to settle them."""
        data = self._data
        incoming: list[dict[str, np.ndarray]] = [{} for _ in data.shards]
        linked = np.union1d(data.cuts - 1, data.cuts).tolist()
        if not linked or not self._hypothesis.order:
            return incoming
        for name in passes:
            exchange = Exchange(data, _STEPS[name], self._hypothesis)
            exchange.run(linked)
            for i in linked:
                incoming[i][name] = exchange.incoming[:, i]
        return incoming


def _apply(
    stored: StoredShard, work: Callable[[ShardPasses], Any], hypothesis: Hypotheses, incoming: dict[str, np.ndarray]
) -> Any:
    with naming_impossible_rows(stored.extent.first):
        return work(ShardPasses(stored.whole(), hypothesis, incoming))


def _run(shard: ShardPasses, passes: Sequence[str]) -> list[np.ndarray]:
    return [getattr(shard, name)() for name in passes]


def _nits_by_sequence(passes: ShardPasses) -> np.ndarray:
    first_rows = np.flatnonzero(np.r_[True, passes.shard.restarts[1:-1]])
    return np.add.reduceat(passes.code_lengths(), first_rows)


def _build(frame: pd.DataFrame, arrays: list[np.ndarray], passes: Sequence[str], build: Builder) -> Any:
    return build(frame, dict(zip(passes, arrays, strict=True)))
