"""The commands' work on a folder of Parquet files. Import this inside a command: it loads Dask."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.cli.declarations import Attributes, Declarations
from mmlseq.cli.options import whole_numbers
from mmlseq.cli.reading import Rows as FileRows
from mmlseq.distributed.partitions import Partitions
from mmlseq.distributed.writing import write_folder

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
    table = Partitions.of(folder)
    runs = whole_numbers(lengths, "--lengths")
    classified = model.classify(table, memberships=every, marginal=marginal, sequence=sequence, lengths=runs)
    probabilities = classified.columns[len(table.header.columns) + 1 :]
    write_folder(classified.round(dict.fromkeys(probabilities, 6)), output)


def score(
    model: "Model", folder: str, output: str | None, sequence: str | None, lengths: str | None
) -> tuple[pd.DataFrame, float]:
    """Each sequence's rows and nits, and the log-likelihood. Each row's nits go to the folder ``output``, if any."""
    table = Partitions.of(folder)
    keywords: dict[str, Any] = {"sequence": sequence, "lengths": whole_numbers(lengths, "--lengths")}
    sequences = model.sequence_code_lengths(table, **keywords).rename_axis("sequence").reset_index()
    log_likelihood = model.log_likelihood(table, **keywords)
    if output is not None:
        write_folder(model.classify(table, classes=False, nits=True, **keywords), output)
    return sequences, log_likelihood
