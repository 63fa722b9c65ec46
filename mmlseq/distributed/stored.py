"""A shard as it lives on a worker: compact, and laid out for the kernel only while there is memory to spare."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.sizeof import sizeof

from mmlseq.base.errors import InputError
from mmlseq.distributed.arrangement import Placed, assemble, runs_to_rows
from mmlseq.distributed.partitions import release_memory
from mmlseq.distributed.scheduling import memory_in_use
from mmlseq.engine.cuts import BACKWARD, FORWARD
from mmlseq.engine.exact import ImpossibleRow
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout
from mmlseq.engine.shard import Shard
from mmlseq.engine.states import n_states
from mmlseq.kernels.packing import look_up

# Shares of a worker's memory. Dask begins to spill at 0.7.
_KEEP_BELOW = 0.45
_DROP_ABOVE = 0.62
_MOST_CODES = 2**16

# A step takes a shard, models, and (models, 2, states) log messages from its neighbours, or None if it has none.
# It returns its result, and the messages for them.
Step = Callable[[Shard, Hypotheses, np.ndarray | None], tuple[Any, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Compact:
    """An array in fewer bytes, without loss. Measurements seldom have many distinct values, or many digits."""

    codes: np.ndarray
    table: np.ndarray | None
    dtype: np.dtype

    @classmethod
    def of(cls, values: np.ndarray) -> "Compact":
        flat = values.ravel()
        if len(pd.unique(flat[: 2 * _MOST_CODES])) <= _MOST_CODES:
            codes, table = pd.factorize(flat, use_na_sentinel=False)
            if len(table) <= min(_MOST_CODES, len(flat) // 2):
                return cls(codes.astype(np.min_scalar_type(len(table) - 1)).reshape(values.shape), table, values.dtype)
        with np.errstate(over="ignore"):
            single = values.astype(np.float32)
        return cls(single if np.array_equal(single, values, equal_nan=True) else values, None, values.dtype)

    def __getitem__(self, rows: Any) -> np.ndarray:
        codes = self.codes[rows]
        return codes.astype(self.dtype, copy=False) if self.table is None else self.table.take(codes)

    def unpack(self, rows: slice, doubles: Callable[[int], np.ndarray]) -> np.ndarray:
        """The same, into given memory. Dask has its workers return freed pages at once, so new arrays are dear."""
        codes = self.codes[rows]
        if self.table is None and codes.dtype == self.dtype:
            return codes
        values = doubles(codes.size).view(self.dtype)[: codes.size]
        if self.table is None:
            values[:] = codes.ravel()
        else:
            look_up(self.table, codes.ravel(), values)
        return values.reshape(codes.shape)


class Extent(NamedTuple):
    """A shard's rows, and its halos: the rows on either side from which its neighbours' messages are guessed."""

    halo_first: int
    first: int
    end: int
    halo_end: int


class Visit(NamedTuple):
    result: Any
    incoming: np.ndarray | None
    outgoing: np.ndarray
    warm_up: int


@dataclass(eq=False)
class StoredShard:
    """Nothing that it keeps between visits affects a result, so Dask may move it, spill it or make it again."""

    layout: Layout
    extent: Extent
    columns: list[Compact]
    starts: np.ndarray  # of sequences, counted from the first row of the halo
    resident: bool  # whether it will meet pass after pass
    ready: Shard | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"ready": None}

    def values(self, starts: np.ndarray, lengths: np.ndarray) -> list[Any]:
        rows = runs_to_rows(starts - self.extent.first, lengths)
        return [column[rows] for column in self._values(self.extent.first, self.extent.end)]

    def _restarts(self, first: int, end: int) -> np.ndarray:
        starts = self.starts.astype(np.int64) + self.extent.halo_first
        restarts = np.zeros(end - first + 1, bool)
        restarts[starts[(starts >= first) & (starts <= end)] - first] = True
        return restarts

    def _values(self, first: int, end: int) -> list[Any]:
        """The halos have the earlier rows that the inputs need, and the row that drives the step out of the last."""
        earliest = max(first - self.layout.reach, self.extent.halo_first)
        latest = min(end + bool(self.layout.drivers.transitions), self.extent.halo_end)
        rows = slice(earliest - self.extent.halo_first, latest - self.extent.halo_first)
        read = [replace(column, codes=column.codes[rows]) for column in self.columns]
        values = self.layout.with_inputs(read, self._restarts(earliest, latest))
        if (earliest, latest) == (first, end):
            return values
        return [column[first - earliest : end - earliest] for column in values]

    def shard(self, first: int, end: int) -> Shard:
        return Shard(self.layout, self._values(first, end), self._restarts(first, end))

    def whole(self) -> Shard:
        return self.shard(self.extent.first, self.extent.end)

    def _for_passes(self) -> Shard:
        """The shard, with room for its lanes if the worker has memory to spare."""
        if self.ready is None:
            shard = self.whole()
            shard.averaged_constant  # noqa: B018 (worked out here, so that every copy has it)
            self.ready = shard
        used = memory_in_use()
        self.ready.slabs.room = math.inf if used < _KEEP_BELOW else 0
        if used > _DROP_ABOVE:
            self.ready.slabs.kept.clear()
        return copy.copy(self.ready)

    def visit(self, step: Step, hypotheses: Hypotheses, incoming: np.ndarray | None, warm_up: int | None) -> Visit:
        """Take a step, with messages that are guessed if none are given."""
        shard = self._for_passes() if self.resident else self.whole()
        shard.warm_up = warm_up or shard.warm_up
        if incoming is None and hypotheses.order and not (shard.restarts[0] and shard.restarts[-1]):
            incoming = self._guess(step, hypotheses)
        with naming_impossible_rows(self.extent.first):
            result, outgoing = step(shard, hypotheses, incoming)
        return Visit(result, incoming, outgoing, shard.warm_up)

    def _guess(self, step: Step, hypotheses: Hypotheses) -> np.ndarray:
        # A guess starts with every class possible, so whatever is impossible under it is truly so.
        n = n_states(self.layout, hypotheses)
        vague = np.full((len(hypotheses), 2, n), -np.log(n))
        guess = vague.copy()
        for direction, (first, end) in ((FORWARD, self.extent[:2]), (BACKWARD, self.extent[2:])):
            if first < end:
                with naming_impossible_rows(first):
                    guess[:, direction] = step(self.shard(first, end), hypotheses, vague)[1][:, direction]
        return guess


@contextmanager
def naming_impossible_rows(first: int) -> Iterator[None]:
    try:
        # Messages from the two sides contradict each other only if a later row is impossible, and its shard says so.
        with np.errstate(invalid="ignore"):
            yield
    except ImpossibleRow as error:
        place = f"row {first + error.row + 1:,}, counted from 1 with each sequence's rows together,"
        raise InputError(f"{place} is impossible under the model") from None


def store(pieces: list[Placed], layout: Layout, extent: Extent, starts: np.ndarray, resident: bool) -> StoredShard:
    stored = StoredShard(layout, extent, [Compact.of(values) for values in assemble(pieces)], starts, resident)
    release_memory()
    return stored


@sizeof.register(StoredShard)
def _stored_size(stored: StoredShard) -> int:
    """Lanes are left out: spilling would not write them, and they are dropped before it begins."""
    return stored.starts.nbytes + sum(c.codes.nbytes + getattr(c.table, "nbytes", 0) for c in stored.columns)


@sizeof.register(Placed)
def _placed_size(placed: Placed) -> int:
    return placed.positions.nbytes + sum(array.nbytes for array in placed.arrays)
