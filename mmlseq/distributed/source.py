"""From partitions to shards."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.base.sequences import Sequences
from mmlseq.distributed.applying import Application
from mmlseq.distributed.arrangement import Arrangement, Census, Place, Placed, take_census
from mmlseq.distributed.data import Restarts, ShardedData
from mmlseq.distributed.fingerprints import fingerprints
from mmlseq.distributed.partitions import Partitions, naming_file, task
from mmlseq.distributed.scheduling import Workers, compute
from mmlseq.distributed.stored import Extent, store
from mmlseq.engine.fingerprint import Fingerprint
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.inputs import columns_of
from mmlseq.engine.layout import Layout
from mmlseq.engine.offsets import Offsets
from mmlseq.engine.shard import sample_stretches
from mmlseq.engine.tables import TableSource, column_of, thread_count
from mmlseq.families import Family
from mmlseq.families.columns import Survey

_SHARD_VALUES = 2_500_000  # a pass over these takes far longer than Dask takes to start it, and they are soon moved
_BYTES_FOR_A_VALUE = 1000  # so that laying out one shard takes under a tenth of a thread's memory
_FEWEST_SHARD_ROWS = 20_000
_HALO_ROWS = 2048
_SURVEYS_AT_ONCE = 16
_HEAD_ROWS = 100_000

Surveys = dict[Hashable, list[Survey]]


class PartitionedSource:
    """A Dask DataFrame or a folder of Parquet files. However its rows are partitioned, it gives the same shards."""

    def __init__(self, table: Any, sequence: Hashable | None, lengths: ArrayLike | None, threads: int | None) -> None:
        self.partitions = Partitions.of(table)
        self.sequence = sequence
        self.lengths = lengths
        self.threads = thread_count(threads)
        self.workers = Workers()
        if sequence is not None:
            Sequences.of(self.partitions.header, sequence, lengths)  # only to check the arguments
        # Dask may choose other partitions for other columns.
        self._frames: dict[tuple[Hashable, ...], list[Delayed]] = {}
        self._arrangements: dict[tuple[Hashable, ...], Arrangement] = {}
        self._fingerprints: dict[tuple[Hashable, ...], list[Fingerprint]] = {}
        self._head: TableSource | None = None
        self._offsets: Offsets | None = None

    @property
    def dtypes(self) -> pd.Series:
        return self.partitions.header.dtypes

    def columns(self, names: Iterable[Hashable]) -> tuple[Hashable, ...]:
        wanted = {column for name in names for column in columns_of(name)} | {self.sequence} - {None}
        return tuple(sorted(wanted, key=repr))

    def frames(self, names: Iterable[Hashable]) -> list[Delayed]:
        """A task for each partition, with the columns of these attributes and the sequence ids."""
        if (columns := self.columns(names)) not in self._frames:
            self._frames[columns] = self.partitions.select(columns)
        return self._frames[columns]

    def divisions(self, names: Iterable[Hashable]) -> tuple[Any, ...] | None:
        return self.partitions.divisions(list(self.columns(names)))

    def _scan(self, names: Iterable[Hashable], *others: Delayed) -> list[Any]:
        """Compute some tasks, and find the sequences in the same reading."""
        columns = self.columns(names)
        frames = [] if columns in self._arrangements else self.frames(columns)
        results = compute([*others, *[task(take_census, frame, sequence=self.sequence) for frame in frames]])
        if frames:
            censuses: list[Census] = results[len(others) :]
            self._arrangements[columns] = Arrangement(censuses, self.sequence, self.lengths)
        return results[: len(others)]

    def arrangement(self, names: Iterable[Hashable]) -> Arrangement:
        columns = self.columns(names)
        self._scan(columns)
        return self._arrangements[columns]

    def survey(self, families: Mapping[Hashable, Family]) -> Surveys:
        surveys = [task(_survey, frame, families=dict(families)) for frame in self.frames(families)]
        while len(surveys) > 1:
            surveys = [task(_add, surveys[i : i + _SURVEYS_AT_ONCE]) for i in range(0, len(surveys), _SURVEYS_AT_ONCE)]
        return self._scan(families, *surveys)[0]

    def fingerprints(self, columns: list[Hashable]) -> list[Fingerprint]:
        if tuple(columns) not in self._fingerprints:
            self._fingerprints[tuple(columns)] = fingerprints(self.frames(columns), self.arrangement(columns), columns)
        return self._fingerprints[tuple(columns)]

    def sample(self, n_rows: int, columns: list[Hashable], random: np.random.Generator) -> TableSource:
        """The very rows that the table would give in memory."""
        arrangement = self.arrangement(columns)
        whole: Any = Restarts(arrangement.sequences)
        if arrangement.sequences.n_rows <= n_rows:
            rows = np.arange(arrangement.sequences.n_rows)
            restarts = whole[np.arange(len(whole))]
        else:
            rows, restarts = sample_stretches(whole, n_rows, random)
        parts = zip(self.frames(columns), arrangement.places, strict=True)
        tasks = [task(_sampled, frame, place=place, rows=rows) for frame, place in parts if len(place.starts)]
        positions, frames = zip(*compute(tasks), strict=True)
        table = pd.concat(frames).iloc[np.concatenate(positions).argsort()]
        return TableSource.of_stretches(table, rows, restarts, arrangement.sequences, self.threads)

    def head(self) -> TableSource:
        if self._head is None:
            frames = []
            n_rows = 0
            for frame in self.partitions.to_delayed():
                frames.append(compute([task(_first_rows, frame, n_rows=_HEAD_ROWS - n_rows)])[0])
                n_rows += len(frames[-1])
                if n_rows >= _HEAD_ROWS:
                    break
            ends = None if self.lengths is None else np.minimum(Sequences.from_lengths(self.lengths).offsets, n_rows)
            lengths = None if ends is None else np.diff(np.append(ends, n_rows))
            self._head = TableSource.of(pd.concat(frames), self.sequence, lengths, self.threads)
        return self._head

    def with_offsets(self, offsets: Offsets | None) -> "PartitionedSource":
        source = copy.copy(self)
        source._offsets = offsets
        return source

    def trying_offsets(self, layout: Layout, hypothesis: Hypotheses) -> tuple[np.ndarray, Callable[[Offsets], Any]]:
        """Each try reads the table again."""
        edges = self.arrangement([*layout.columns, *layout.covariates]).sequences.offsets
        return edges, lambda offsets: self.with_offsets(offsets).under(layout, hypothesis).sequence_nits()

    def under(self, layout: Layout, hypothesis: Hypotheses, kept: Iterable[Hashable] = ()) -> Application:
        """The table as a model meets it. ``kept`` names columns to read besides the model's."""
        names = [*layout.columns, *layout.covariates, *kept]
        frames = self.frames(names)
        arrangement = self.arrangement(names)
        data = self.plan(layout, arrangement, frames, hypothesis.n_classes)
        return Application(hypothesis, data, self.partitions.header, frames, arrangement, self.divisions(names))

    def load(self, layout: Layout) -> ShardedData:
        columns = [*layout.columns, *layout.covariates]
        data = self.plan(layout, self.arrangement(columns), self.frames(columns))
        data.shards = self.workers.hold(data.shards, 8 * data.n_rows * len(self.columns(columns)))
        return data

    def plan(self, layout: Layout, arrangement: Arrangement, frames: list[Delayed], n_results: int = 0) -> ShardedData:
        """Shards as tasks: for passes, or smaller ones that leave room for ``n_results`` numbers for each row."""
        sequences = arrangement.sequences
        width = sum(len(a.columns) + len(a.inputs) for a in layout.attributes) + n_results // 2
        width += len(layout.drivers.terms)
        edges = shard_edges(sequences, max(width, 2), self.workers)
        extents = _extents(sequences, edges, layout.reach)
        parts = zip(frames, arrangement.places, strict=True)
        placed = [task(_read, frame, place=place, layout=layout, offsets=self._offsets) for frame, place in parts]
        shards = []
        for number, pieces in enumerate(arrangement.collect(placed, extents[:, [0, 3]])):
            extent = Extent(*extents[number].tolist())
            within = slice(*np.searchsorted(sequences.offsets, [extent.halo_first, extent.halo_end + 1]))
            starts = (sequences.offsets[within] - extent.halo_first).astype(np.int32)
            with self.workers.preferring(number):
                shards.append(task(store, pieces, layout=layout, extent=extent, starts=starts, resident=not n_results))
        return ShardedData(layout, sequences, edges, shards, self.workers, self.threads)


def shard_edges(sequences: Sequences, width: int, workers: Workers) -> np.ndarray:
    """Shards of about equal size, as many for each thread, that end with a sequence where they can."""
    n_rows = sequences.n_rows
    offsets = sequences.offsets
    if (asked := dask.config.get("mmlseq.shard-rows", None)) is None:
        count = -(-n_rows * width // min(_SHARD_VALUES, workers.thread_bytes // _BYTES_FOR_A_VALUE))
        count = max(count, min(count + -count % len(workers.slots), n_rows // _FEWEST_SHARD_ROWS))
    elif isinstance(asked, int) and 0 < asked < 2**30:
        count = -(-n_rows // asked)
    else:
        raise InputError(f"the Dask setting mmlseq.shard-rows must be a number of rows, not {asked!r}")
    edges = np.arange(count + 1) * n_rows // count
    following = offsets[np.searchsorted(offsets, edges)]
    return np.unique(np.where(following - edges <= n_rows // count // 50, following, edges))


def _extents(sequences: Sequences, edges: np.ndarray, needed: int) -> np.ndarray:
    """Halos reach no further than the sequence that is cut."""
    offsets = sequences.offsets
    reach = max(min(_HALO_ROWS, -(-int(edges[1]) // 8)), needed)
    before = np.maximum(offsets[np.searchsorted(offsets, edges, side="right") - 1], edges - reach)
    after = np.minimum(offsets[np.searchsorted(offsets, edges)], edges + reach)
    return np.c_[before[:-1], edges[:-1], edges[1:], after[1:]]


def _first_rows(frame: pd.DataFrame, n_rows: int) -> pd.DataFrame:
    return frame.iloc[:n_rows]


def _sampled(frame: pd.DataFrame, place: Place, rows: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    positions = place.positions(frame)
    wanted = np.isin(positions, rows)
    return positions[wanted], frame[wanted]


def _survey(frame: pd.DataFrame, families: dict[Hashable, Family]) -> Surveys | None:
    if not len(frame):
        return None
    with naming_file(frame):
        return {
            name: family.survey([column_of(frame, column) for column in columns_of(name)])
            for name, family in families.items()
        }


def _add(parts: list[Surveys | None]) -> Surveys | None:
    if not (found := [part for part in parts if part is not None]):
        return None
    by_column = {name: zip(*[part[name] for part in found], strict=True) for name in found[0]}
    return {name: [sum(rest, first) for first, *rest in columns] for name, columns in by_column.items()}


def _read(frame: pd.DataFrame, place: Place, layout: Layout, offsets: Offsets | None) -> Placed:
    with naming_file(frame):
        values = layout.read(partial(column_of, frame))
    if offsets is not None:
        values = layout.with_offsets(values, offsets, place.positions(frame))
    return place.put(frame, values)
