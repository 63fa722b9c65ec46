"""Noticing rows that are out of order by a column that is not being read."""

from contextlib import suppress
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from mmlseq.base.looking.tables import note_disorder
from mmlseq.base.sequences import Sequences
from mmlseq.readers.layout import Grid

_ROWS = 2000  # so that the check costs a large file nothing
_MOST_COLUMNS = 50


class _FirstRows(NamedTuple):
    table: pd.DataFrame
    sequences: Sequences


def look_at_unread(grid: Grid, read: list[pa.Array], ids: list[pa.Array], file: str) -> None:
    """The columns that are read get the same look wherever they are used."""
    columns = zip(grid.names, grid.columns, strict=True)
    unread = [(name, column) for name, column in columns if not any(column is each for each in read)]
    table = pd.DataFrame({name: _first_cells(column) for name, column in unread[:_MOST_COLUMNS]})
    if table.empty:
        return
    table.index = pd.Index(grid.lines[:_ROWS], name="line")
    owners = pd.Series(0, range(len(table)))
    if ids:
        owners = owners.groupby([column[:_ROWS].to_pandas() for column in ids], dropna=False).ngroup()
    note_disorder(_FirstRows(table, Sequences.from_ids(owners)), (), f"{file}: ")


def _first_cells(column: pa.Array) -> pd.Series:
    cells = column[:_ROWS].to_pandas()
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        with suppress(ValueError):
            return pd.to_numeric(cells)
    return cells
