"""A model's results for each row, shard by shard, equal to those for the table in memory."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from mmlseq.base.errors import notify
from mmlseq.distributed.data import Exchange
from mmlseq.distributed.dealing import deal_out
from mmlseq.distributed.partitions import task
from mmlseq.distributed.source import PartitionedSource
from mmlseq.distributed.stored import Step, StoredShard, as_ends, as_messages, naming_impossible_rows
from mmlseq.engine.decoding import best_path_between
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout
from mmlseq.engine.shard import Shard

_SHARE_OF_MEMORY = 0.2  # of a thread's, for a result that every worker holds whole


def _messages(shard: Shard, hypothesis: Hypotheses, incoming: np.ndarray | None, coded: bool) -> tuple[None, Any]:
    return None, as_messages(shard.messages(hypothesis, coded, as_ends(incoming)))


def _path_messages(shard: Shard, hypothesis: Hypotheses, incoming: np.ndarray | None) -> tuple[None, Any]:
    return None, best_path_between(shard, hypothesis, None if incoming is None else incoming[0])[1][None]


_STEPS: dict[str, Step] = {
    "plain": partial(_messages, coded=False),
    "coded": partial(_messages, coded=True),
    "path": _path_messages,
}


@dataclass(frozen=True, eq=False)
class Rows:
    """One shard under a model. ``incoming`` has its neighbours' messages of each kind, if a sequence is cut."""

    shard: Shard
    hypothesis: Hypotheses
    incoming: dict[str, np.ndarray]

    def memberships(self) -> np.ndarray:
        """Needs the "plain" messages."""
        return self.shard.memberships(self.hypothesis, False, as_ends(self.incoming.get("plain")))

    def log_likelihood(self) -> float:
        """Needs the "plain" messages."""
        return float(self.shard.log_densities(self.hypothesis, False, as_ends(self.incoming.get("plain"))).sum())

    def code_lengths(self) -> np.ndarray:
        """Needs the "coded" messages."""
        return self.shard.code_lengths(self.hypothesis, as_ends(self.incoming.get("coded")))

    def path(self) -> np.ndarray:
        """Needs the "path" messages."""
        incoming = self.incoming["path"][0] if "path" in self.incoming else None
        return best_path_between(self.shard, self.hypothesis, incoming)[0]


class Application:
    """A model meeting a table that is never held whole. ``kept`` names further columns for ``frames`` to have."""

    def __init__(
        self, source: PartitionedSource, layout: Layout, hypothesis: Hypotheses, kept: Iterable[Hashable] = ()
    ) -> None:
        names = [*layout.families, *kept]
        self.hypothesis, self.frames, self.arrangement = hypothesis, source.frames(names), source.arrangement(names)
        self.data = source.plan(layout, self.arrangement, self.frames, hypothesis.n_classes)
        self._divisions, self._table = partial(source.divisions, names), source.partitions.collection
        self._columns = list(source.columns(names))

    def by_shard(self, function: Callable[[Rows], Any], *messages: str) -> list[Delayed]:
        """A task for each shard. Those that share a sequence are read at once, to settle the messages named."""
        data = self.data
        incoming: list[dict[str, np.ndarray]] = [{} for _ in data.shards]
        linked = np.union1d(data.cuts - 1, data.cuts).tolist() if self.hypothesis.order else []
        for kind in messages if linked else ():
            exchange = Exchange(data, _STEPS[kind], self.hypothesis)
            exchange.run(linked)
            for i in linked:
                incoming[i][kind] = exchange.incoming[:, i]
        return [
            task(_apply, shard, work=function, hypothesis=self.hypothesis, incoming=own)
            for shard, own in zip(data.shards, incoming, strict=True)
        ]

    def by_partition(self, results: list[Delayed], function: Callable[..., Any]) -> list[Delayed]:
        """``function(frame, arrays)`` for each partition that has rows, given each shard's list of arrays by row."""
        arrays = self.arrangement.hand_back(results, self.data.edges, self.frames)
        return [task(function, frame, own) for frame, own in zip(self.frames, arrays, strict=True) if own is not None]

    def collection(self, results: list[Delayed], make: Callable[..., Any], example: np.ndarray, index: pd.Index) -> Any:
        """A Dask collection on the table's index. ``make(array, index)`` gives one partition of it."""
        import dask.dataframe as dd

        parts = self.by_partition(results, partial(_on_index, make=make))
        meta = make(example, index)
        if divisions := self._divisions():
            filled = [i for i, place in enumerate(self.arrangement.places) if len(place.starts)]
            divisions = (divisions[0], *[divisions[i] for i in filled[1:]], divisions[-1])
        elif not self.arrangement.index_rises:
            # To put a separate collection beside the table, Dask would shuffle both, and mix rows with equal labels.
            size = 8 * self.data.n_rows * (2 + math.prod(example.shape[1:]))
            fits = self._table is not None and size < self.data.workers.thread_bytes * _SHARE_OF_MEMORY
            if fits and (dealt := deal_out(parts, self.frames, meta, self._table, self._columns)) is not None:
                notify("labels may repeat in the index: put this result beside the table by assign, not join or merge")
                return dealt
            notify("the index does not rise through the table: number the rows before joining this result to it")
        with dask.config.set({"dataframe.convert-string": False}):  # or a class named 0 may become "0"
            return dd.from_delayed(parts, meta, divisions, verify_meta=False)


def _apply(stored: StoredShard, work: Callable[[Rows], Any], hypothesis: Hypotheses, incoming: dict[str, Any]) -> Any:
    with naming_impossible_rows(stored.extent.first):
        return work(Rows(stored.whole(), hypothesis, incoming))


def _on_index(frame: pd.DataFrame, arrays: list[np.ndarray], make: Callable[..., Any]) -> Any:
    return make(arrays[0], frame.index)
