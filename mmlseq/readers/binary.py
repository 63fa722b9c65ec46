"""Tables in Excel, Parquet and NumPy files."""

import io
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_COLUMNS, refuse_above
from mmlseq.readers import layout
from mmlseq.readers.bare_na import drop_padding
from mmlseq.readers.cells import decimal_mark
from mmlseq.readers.comments import check_comments
from mmlseq.readers.layout import Grid, Row
from mmlseq.readers.separators import NO_SEPARATOR
from mmlseq.readers.text import plain_spelling, quoted


def split_binary(data: bytes, kind: str, wanted: Collection[str]) -> Grid:
    """Find the table in a file of a ``kind`` that `binary_format` knows."""
    try:
        if kind == "xlsx":
            return _workbook(data, wanted)
        names, columns = _parquet(data) if kind == "parquet" else _array(data)
    except InputError:
        raise
    except Exception as error:  # these libraries report a damaged file with errors of every type
        raise InputError(f"cannot be read as a .{kind} file: {quoted(str(error), 100)}") from None
    if not columns:
        raise InputError("the file holds no table")
    return Grid(names, columns, np.arange(1, len(columns[0]) + 1), ".")


def _workbook(data: bytes, wanted: Collection[str]) -> Grid:
    import openpyxl

    sheets = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
    samples = {}
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state a wrong size
        if sheet.sheet_state == "visible" and (sample := _first_rows(_sheet_rows(sheet))):
            samples[sheet] = sample
    if not samples:
        raise InputError("the workbook holds no table")
    chosen = max(samples, key=lambda sheet: layout.most_names(samples[sheet], wanted)[0])
    grid = _sheet_grid(list(_sheet_rows(chosen)), wanted)
    if len(samples) > 1:
        grid.notices.append(f"read the sheet {quoted(chosen.title)}, one of {len(samples)}")
    return grid


def _sheet_grid(rows: list[Row], wanted: Collection[str]) -> Grid:
    comments = {row.line: row.cells[0].splitlines()[0] for row in rows if _is_comment(row)}
    rows = [row for row in rows if row.line not in comments]
    width = max((len(row.cells) for row in rows), default=0)
    for row in rows:
        if row.cells:
            row.cells.extend([""] * (width - len(row.cells)))
    sample = _first_rows(rows)
    first, has_header = layout.find_header(sample, wanted)
    top = sample[first]
    names: list[Hashable] = list(top.cells if has_header else range(width))
    columns, lines = layout.to_columns([row for row in rows if row.line >= top.line + has_header], width)
    below = {line: text for line, text in comments.items() if line > top.line}
    notices = layout.skipped_titles(sample[:first])
    notices += check_comments(below, NO_SEPARATOR, sample[first + has_header :], width)
    # A cell that holds a number has a point here, but one that holds text may have been typed with a comma.
    mark = decimal_mark([cell for row in sample for cell in row.cells]) or "."
    grid = Grid(names, columns, lines, mark, notices)
    drop_padding(grid)
    return grid


def _is_comment(row: Row) -> bool:
    return len(row.cells) == 1 and row.cells[0].startswith("# ")


def _first_rows(rows: Iterable[Row]) -> list[Row]:
    return list(islice((row for row in rows if row.cells), layout.SAMPLE_ROWS))


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else plain_spelling(str(value)) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        yield Row(line, cells)


def _parquet(data: bytes) -> tuple[list[Hashable], list[pa.Array]]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
    refuse_above(MAX_COLUMNS, file.metadata.num_columns, "columns")
    table = file.read()
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
    return table.column_names, [column.combine_chunks() for column in table.columns]


def _array(data: bytes) -> tuple[list[Hashable], list[pa.Array]]:
    array = np.load(io.BytesIO(data), allow_pickle=False)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:
        return list(array.dtype.names), [pa.array(array[name].copy()) for name in array.dtype.names]
    if array.ndim not in (1, 2):
        raise InputError(f"the array has shape {array.shape}, but a table needs one or two dimensions")
    array = array[:, None] if array.ndim == 1 else array
    refuse_above(MAX_COLUMNS, array.shape[1], "columns")
    return list(range(array.shape[1])), [pa.array(column.copy()) for column in array.T]
