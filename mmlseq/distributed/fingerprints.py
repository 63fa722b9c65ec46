"""The fingerprints of a table's columns, from its partitions."""

from collections.abc import Hashable
from functools import reduce

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from mmlseq.base.sequences import Sequences
from mmlseq.distributed.arrangement import Arrangement, Place
from mmlseq.distributed.data import Restarts
from mmlseq.distributed.partitions import task
from mmlseq.distributed.scheduling import compute
from mmlseq.engine.fingerprint import Fingerprint, fingerprint


def fingerprints(frames: list[Delayed], arrangement: Arrangement, columns: list[Hashable]) -> list[Fingerprint]:
    """Those of the table in memory, though without ``neighbours`` if sequences are mixed across partitions."""
    offsets = arrangement.sequences.offsets
    filled = [(frame, place) for frame, place in zip(frames, arrangement.places, strict=True) if len(place.starts)]
    tasks = []
    for frame, place in filled:
        first = place.starts[0]
        end = place.starts[0] + place.lengths.sum()
        inner = offsets[slice(*np.searchsorted(offsets, [first + 1, end]))] - first
        tasks.append(task(_of_partition, frame, place=place, inner=inner.astype(np.int32), columns=columns))
    parts, outer_rows = zip(*compute(tasks), strict=True)
    totals = [reduce(Fingerprint.joined, column) for column in zip(*parts, strict=True)]
    if any(len(place.starts) > 1 for _, place in filled):
        return totals
    # Each partition is one run of positions. Only the pairs of rows on either side of a join are still to be counted.
    firsts = np.array([place.starts[0] for _, place in filled])
    order = np.argsort(firsts)
    cuts = np.flatnonzero(~Restarts(arrangement.sequences)[firsts[order]])
    pairs = [pd.concat([outer_rows[order[cut - 1]].iloc[1:], outer_rows[order[cut]].iloc[:1]]) for cut in cuts]
    joins = [[fingerprint(pair[name], Sequences.from_lengths([2])) for name in columns] for pair in pairs]
    return [total.with_neighbours_of(pieces) for total, *pieces in zip(totals, *parts, *joins, strict=True)]


def _of_partition(
    frame: pd.DataFrame, place: Place, inner: np.ndarray, columns: list[Hashable]
) -> tuple[list[Fingerprint], pd.DataFrame]:
    order = place.put(frame, [np.arange(len(frame))]).arrays[0]
    sequences = Sequences(np.r_[0, inner, len(frame)].astype(np.int64), order)
    return [fingerprint(frame[name], sequences) for name in columns], frame.iloc[order[[0, -1]]]
