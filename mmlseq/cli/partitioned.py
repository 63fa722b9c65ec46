"""The commands' work on a folder of Parquet files. Import this inside a command: it loads Dask."""

import math
from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.cli.declarations import Attributes, Declarations
from mmlseq.cli.options import whole_numbers
from mmlseq.cli.reading import Rows as FileRows
from mmlseq.cli.reading import class_columns
from mmlseq.distributed.applying import Rows
from mmlseq.distributed.partitions import Partitions, task
from mmlseq.distributed.scheduling import compute
from mmlseq.distributed.writing import new_folder, writes
from mmlseq.model.applying.partitioned import Partitioned

if TYPE_CHECKING:
    from mmlseq.model.model import Model

_STRUCTURE_COLUMNS = {"file", "model", "chain", "resnum", "icode", "aa", "segment", "phi", "psi"}


def declared_in(
    folder: str, declared: Declarations | Attributes, sequence: str | None, lengths: str | None, others: list[str]
) -> tuple[FileRows, Attributes]:
    """The folder in the place of a table, and its attributes. ``others`` are columns that have another use."""
    header = (table := Partitions.of(folder)).header
    rows = FileRows(table, header, [folder], sequence, whole_numbers(lengths, "--lengths"))
    if not isinstance(declared, Declarations):
        return rows, declared
    if not declared.families and _STRUCTURE_COLUMNS.issubset(header):
        raise InputError(f"{folder}: name the angles and sequences, as in --degrees phi,psi --sequence segment")
    defaults: dict[Hashable, Any] = {name: None for name in header if name not in others}
    return rows, declared.attributes(defaults, sequence)


def classify(
    model: "Model", folder: str, output: str, sequence: str | None, lengths: str | None, marginal: bool, every: bool
) -> None:
    work = Partitioned(model, Partitions.of(folder), sequence, whole_numbers(lengths, "--lengths"), keep=True)
    messages = ["plain"] if marginal else ["plain", "path"]
    results = work.by_shard(partial(_classes, marginal=marginal), *messages)
    columns = partial(class_columns, classes=model.classes, every=every)
    tables = work.by_partition(results, partial(_beside, columns=columns, order=work.header.columns))
    with new_folder(output) as scratch:
        compute(writes(tables, scratch))


def _classes(rows: Rows, marginal: bool) -> list[np.ndarray]:
    shares = rows.memberships()
    return [shares.argmax(axis=1) if marginal else rows.path(), shares]


def _beside(frame: pd.DataFrame, arrays: list[np.ndarray], columns: Any, order: pd.Index) -> pd.DataFrame:
    return FileRows(frame, frame[order], ()).beside(columns(*arrays))


def score(
    model: "Model", folder: str, output: str | None, sequence: str | None, lengths: str | None
) -> tuple[pd.DataFrame, float]:
    """Each sequence's rows and nits, and the log-likelihood. Each row's nits go to the folder ``output``, if any."""
    work = Partitioned(
        model, Partitions.of(folder), sequence, whole_numbers(lengths, "--lengths"), True, output is not None
    )
    results = work.by_shard(_scores, "plain", "coded")
    totals = [task(_item, result, key=slice(1, None)) for result in results]
    if output is None:
        sums = compute(totals)
    else:
        by_row = [task(_item, result, key=slice(1)) for result in results]
        tables = work.by_partition(by_row, partial(_beside, columns=_nits_column, order=work.header.columns))
        with new_folder(output) as scratch:
            sums, _ = compute([totals, writes(tables, scratch)])
    sequences = work.arrangement.sequences
    nits = np.zeros(len(sequences))
    for first, (own, _) in zip(np.searchsorted(sequences.offsets, work.data.edges, "right") - 1, sums, strict=False):
        nits[first : first + len(own)] += own
    table = pd.DataFrame({"sequence": sequences.names, "rows": sequences.lengths, "nits": nits})
    return table, math.fsum(log_likelihood for _, log_likelihood in sums)


def _scores(rows: Rows) -> list[Any]:
    nits, firsts = rows.code_lengths(), np.flatnonzero(np.r_[True, rows.shard.restarts[1:-1]])
    return [nits, np.add.reduceat(nits, firsts), rows.log_likelihood()]


def _item(result: list[Any], key: slice) -> list[Any]:
    return result[key]


def _nits_column(nits: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"nits": nits})
