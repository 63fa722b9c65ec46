"""Reading protein structures on the workers."""

import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike
from mmlseq.distributed.partitions import task
from mmlseq.distributed.scheduling import Workers, compute
from mmlseq.distributed.writing import new_folder, writes
from mmlseq.readers.structures.dihedrals import Batch

_MOST_FILES = 1000  # in one task: some hundreds of thousands of residues


class _Angles(NamedTuple):
    table: pd.DataFrame
    n_segments: int
    failures: list[tuple[str, InputError]]


def write_dihedrals(batch: Batch, path: PathLike, decimals: int) -> bool:
    """Write the rows of `read_dihedrals` to a folder of Parquet files, if there are any. Returns whether there were."""
    size = min(_MOST_FILES, -(-len(batch.sources) // (4 * len(Workers().slots))))
    parts = []
    for first in range(0, len(batch.sources), size):
        share = copy.copy(batch)
        share.sources = batch.sources[first : first + size]
        parts.append(task(_read, batch=share))
    counts: list[Any] = [0]  # segment numbers run on from part to part
    for part in parts:
        counts.append(task(_count, counts[-1], part))
    tables = [task(_numbered, part, before, decimals=decimals) for part, before in zip(parts, counts, strict=False)]
    with new_folder(path) as folder:
        total, failures, _ = compute([counts[-1], [task(_failures, part) for part in parts], writes(tables, folder)])
        for name, error in (failure for own in failures for failure in own):
            batch.skip(name, error)
        batch.conclude()
    return total > 0


def _read(batch: Batch) -> _Angles:
    failures: list[tuple[str, InputError]] = []
    if not (parts := list(batch.read_each(lambda name, error: failures.append((name, error))))):
        return _Angles(pd.DataFrame({"segment": []}), 0, failures)
    table = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    return _Angles(table, int(table["segment"].iloc[-1]), failures)


def _count(before: int, angles: _Angles) -> int:
    return before + angles.n_segments


def _numbered(angles: _Angles, before: int, decimals: int) -> pd.DataFrame:
    return angles.table.assign(segment=angles.table["segment"] + before).round(decimals)


def _failures(angles: _Angles) -> list[tuple[str, InputError]]:
    return angles.failures
