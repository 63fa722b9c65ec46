"""Where each partition's rows belong once the rows of each sequence are together, and moving them there and back."""

import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_EXCHANGES
from mmlseq.base.sequences import Sequences
from mmlseq.distributed.partitions import naming_file, task

_SPOT_CHECKS = 64
ROWS_CHANGED = "the table's rows changed between two readings; write it to Parquet, or persist it, first"


class Census(NamedTuple):
    """A partition's sequences, in order of first appearance. Without a column of ids it has one, with no name."""

    ids: pd.Index | None
    lengths: np.ndarray
    checksum: int
    label_range: tuple[Any, Any] | None  # of the index, if its labels are distinct and in order


class Placed(NamedTuple):
    """Rows, as arrays of equal length, and their rising positions."""

    positions: np.ndarray
    arrays: list[np.ndarray]


def take_census(frame: pd.DataFrame, sequence: Hashable | None) -> Census:
    return _census(frame, _sequences(frame, sequence))


def _sequences(frame: pd.DataFrame, sequence: Hashable | None) -> Sequences:
    with naming_file(frame):
        return Sequences.of(frame, sequence)


def _census(frame: pd.DataFrame, sequences: Sequences) -> Census:
    # A shuffle may reorder the rows within each sequence, which only the rows themselves show.
    spots = frame.iloc[:: len(frame) // _SPOT_CHECKS + 1].to_csv(float_format="%.5g", escapechar="\\")
    ids = sequences.ids
    checksum = zlib.crc32(sequences.offsets.tobytes(), zlib.crc32(spots.encode(errors="replace")))
    if ids is not None:
        ids = pd.Index(np.asarray(ids)) if isinstance(ids, pd.CategoricalIndex) else ids
        checksum = zlib.crc32(pd.util.hash_pandas_object(ids).to_numpy().tobytes(), checksum)
    rising = len(frame) and frame.index.is_monotonic_increasing and frame.index.is_unique
    return Census(ids, sequences.lengths, checksum, (frame.index[0], frame.index[-1]) if rising else None)


def runs_to_rows(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def rows_to_runs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    firsts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
    return rows[firsts], np.diff(firsts, append=len(rows))


@dataclass(frozen=True, eq=False)
class Place:
    """The runs of positions that one partition's rows take, after grouping within the partition."""

    sequence: Hashable | None
    checksum: int
    starts: np.ndarray
    lengths: np.ndarray

    def positions(self, frame: pd.DataFrame) -> np.ndarray:
        sequences = _sequences(frame, self.sequence)
        if _census(frame, sequences).checksum != self.checksum:
            raise InputError(ROWS_CHANGED)
        return sequences.ungroup(runs_to_rows(self.starts, self.lengths))

    def put(self, frame: pd.DataFrame, arrays: list[np.ndarray]) -> Placed:
        positions = self.positions(frame)
        if np.all(positions[1:] > positions[:-1]):
            return Placed(positions, arrays)
        order = np.argsort(positions, kind="stable")
        return Placed(positions[order], [array[order] for array in arrays])


class Arrangement:
    """The sequences of the whole table, in the order that they would have in memory. It holds nothing for each row."""

    def __init__(self, censuses: Sequence[Census], sequence: Hashable | None, lengths: ArrayLike | None) -> None:
        counts = np.concatenate([census.lengths for census in censuses])
        if not len(counts):
            raise InputError("the table has no rows")
        ranges = [census.label_range for census in censuses if len(census.lengths)]
        rising = [each for each in ranges if each]  # even a lone partition may be several files that Dask has joined
        self.index_rises = rising == ranges and all(before[1] < after[0] for before, after in pairwise(rising))
        if named := [census.ids for census in censuses if census.ids is not None]:
            if any(ids.inferred_type == "string" for ids in named) and any(ids.dtype.kind in "iuf" for ids in named):
                raise InputError(f"column {sequence!r} holds numbers in some partitions and text in others; use one")
            codes, ids = pd.factorize(named[0].append(named[1:]))
            self.sequences = Sequences(Sequences.from_lengths(np.bincount(codes, counts)).offsets, None, ids)
        else:
            codes = np.zeros(len(counts), np.int64)
            self.sequences = Sequences.of(pd.DataFrame(index=pd.RangeIndex(counts.sum())), None, lengths)
        order = np.argsort(codes, kind="stable")
        starts = np.empty_like(counts)
        starts[order] = np.cumsum(counts[order]) - counts[order]
        each = np.split(starts, np.cumsum([len(census.lengths) for census in censuses])[:-1])
        self.places = [
            Place(sequence, census.checksum, *_joined(own, census.lengths))
            for census, own in zip(censuses, each, strict=True)
        ]

    def meetings(self, ranges: np.ndarray) -> np.ndarray:
        """(partitions, ranges): whether a partition has rows in a range of positions. Both ends of ranges rise."""
        changes = np.zeros((len(self.places), len(ranges) + 1), np.int32)
        for row, place in zip(changes, self.places, strict=True):
            np.add.at(row, np.searchsorted(ranges[:, 1], place.starts, side="right"), 1)
            np.add.at(row, np.searchsorted(ranges[:, 0], place.starts + place.lengths), -1)
        meetings = changes.cumsum(1, dtype=np.int32)[:, :-1] > 0
        if meetings.sum() > MAX_EXCHANGES:
            column = self.places[0].sequence
            raise InputError(f"the sequences are mixed across too many partitions; sort the rows by {column!r} first")
        return meetings

    def collect(self, placed: Sequence[Delayed], ranges: np.ndarray) -> list[list[Delayed]]:
        """For each range, the pieces that ``assemble`` makes its rows from. ``placed`` has each partition's rows."""
        return [
            [task(_within, placed[partition], first=first, end=end) for partition in np.flatnonzero(met).tolist()]
            for (first, end), met in zip(ranges.tolist(), self.meetings(ranges).T, strict=True)
        ]

    def hand_back(self, results: Sequence[Delayed], edges: np.ndarray, frames: Sequence[Delayed]) -> list[Any]:
        """Each partition's rows of the arrays that were computed between the edges; None if it has no rows."""
        returned = []
        for frame, place, met in zip(frames, self.places, self.meetings(np.c_[edges[:-1], edges[1:]]), strict=True):
            positions = task(place.positions, frame)
            pieces = [task(_wanted, results[i], positions, first=int(edges[i])) for i in np.flatnonzero(met).tolist()]
            returned.append(task(assemble, pieces) if pieces else None)
        return returned


def _joined(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Runs that follow on from each other as one, so that a table in order has one for each partition."""
    if not len(starts):
        return starts, lengths
    firsts = np.flatnonzero(np.r_[True, starts[1:] != (starts + lengths)[:-1]])
    return starts[firsts], np.add.reduceat(lengths, firsts)


def _within(placed: Placed, first: int, end: int) -> Placed:
    rows = slice(*np.searchsorted(placed.positions, [first, end]))
    return Placed((placed.positions[rows] - first).astype(np.int32), [array[rows].copy() for array in placed.arrays])


def _wanted(arrays: list[np.ndarray], positions: np.ndarray, first: int) -> Placed:
    rows = np.flatnonzero((positions >= first) & (positions < first + len(arrays[0])))
    return Placed(rows, [array[positions[rows] - first] for array in arrays])


def assemble(pieces: Sequence[Placed]) -> list[np.ndarray]:
    """The rows of pieces whose positions together are 0, 1, 2, ..."""
    if len(pieces) == 1:
        return pieces[0].arrays
    positions = np.concatenate([piece.positions for piece in pieces])
    arrays = [np.concatenate(parts) for parts in zip(*[piece.arrays for piece in pieces], strict=True)]
    if np.all(positions[1:] > positions[:-1]):
        return arrays
    order = np.argsort(positions, kind="stable")
    return [array[order] for array in arrays]
