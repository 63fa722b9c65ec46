"""The one table writer."""

import gzip
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike, replacing
from mmlseq.base.limits import refuse_above
from mmlseq.readers.cells import FORMULA, is_written, matches
from mmlseq.readers.layout import is_number
from mmlseq.readers.text import naming

_HARMLESS = r"^[-+]?\d*\.?\d*$"  # a number or a lone sign
_NEEDS_QUOTES = r'[",;|\t\r\n]|^[#`]'
_ALONE_NEEDS_QUOTES = f"{_NEEDS_QUOTES}|^$| "  # in a table of one column
_BATCH_ROWS = 2**16
_SHEET_ROWS = 2**20
_SHEET_COLUMNS = 2**14
_SHEET_CELL_CHARACTERS = 2**15 - 1


def write_table(table: pd.DataFrame, path: PathLike | None = None) -> None:
    """Write a table's columns, without its index. A failure leaves any earlier file whole.

    Text that a spreadsheet would run as a formula is guarded by an apostrophe, which `read_table` takes off.

    Parameters
    ----------
    table : DataFrame
    path : path-like, optional
        Ends in .tsv, .parquet or .xlsx for those formats; anything else is CSV. A further .gz compresses text.
        By default, or with ``"-"``, CSV goes to standard output.
    """
    arrow = _arrow_table(table)
    if path is None or path == "-":
        _write_delimited(arrow, ",", _write_standard_output)
        sys.stdout.flush()
        return
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    separator = "\t" if suffix in (".tsv", ".tab") else ","
    with naming(path):
        if suffix in (".xls", ".ods", ".npy", ".npz") or name.endswith((".xlsx.gz", ".parquet.gz", ".zip")):
            raise InputError("tables are written as .csv, .tsv, .csv.gz, .tsv.gz, .parquet or .xlsx")
        try:
            with replacing(path) as scratch, scratch.open("wb") as stream:
                if suffix == ".parquet":
                    from pyarrow import parquet

                    parquet.write_table(arrow, stream)
                elif suffix == ".xlsx":
                    _write_workbook(arrow, stream)
                elif name.endswith(".gz"):
                    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=stream, mtime=0) as zipped:
                        _write_delimited(arrow, separator, zipped.write)
                else:
                    _write_delimited(arrow, separator, stream.write)
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror or error}") from None


def write_parquet_in_parts(tables: Iterable[pd.DataFrame], path: PathLike) -> bool:
    """Write tables with the same columns as one, holding only a few at a time. With none, write nothing."""
    from pyarrow import parquet

    parts = map(_arrow_table, tables)
    if (pending := next(parts, None)) is None:
        return False
    with replacing(path) as scratch, parquet.ParquetWriter(scratch, pending.schema) as writer:
        for part in parts:
            if len(pending) >= _BATCH_ROWS:
                writer.write_table(pending)
                pending = part
            else:
                pending = pa.concat_tables([pending, part])
        writer.write_table(pending)
    return True


def _arrow_table(table: pd.DataFrame) -> pa.Table:
    columns = [_to_arrow(column) for _, column in table.items()]
    return pa.table(columns, names=[str(name) for name in table.columns])


def _to_arrow(column: pd.Series) -> pa.Array:
    """The column as numbers, truth values, times or text."""
    try:
        values = pa.array(column, from_pandas=True)
        values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if pa.types.is_timestamp(values.type) and pc.all(pc.equal(pc.subsecond(values), 0)).as_py():
            return values.cast(pa.timestamp("s", values.type.tz))
        return values if pa.types.is_primitive(values.type) else values.cast(pa.large_string())
    except (pa.ArrowException, OverflowError):  # tuples, or values of mixed types
        return pa.array(column.map(str, na_action="ignore"), pa.large_string(), from_pandas=True)


def _write_standard_output(data: bytes) -> None:
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    else:  # a notebook, or a redirection to a string
        sys.stdout.write(data.decode())


def _guard(text: pa.Array) -> pa.Array:
    """The text with an apostrophe before each formula."""
    encoded = text.dictionary_encode()
    symbols = encoded.dictionary
    risky = matches(symbols, f"^{FORMULA}") & ~matches(symbols, _HARMLESS)
    if not risky.any():
        return text
    return pc.if_else(risky, pc.utf8_replace_slice(symbols, 0, 0, "'"), symbols).take(encoded.indices)


def _write_delimited(table: pa.Table, separator: str, write: Callable[[bytes], object]) -> None:
    is_alone = table.num_columns == 1
    names = _guard(pa.array(table.column_names, pa.large_string())).to_pylist()
    header = separator.join(_header_cell(name, is_alone) for name in names)
    write(f"{header}\n".encode())
    # A row with nothing in it would look like a gap, so its missing values are spelt out.
    spell_missing = all(column.null_count for column in table.columns)
    columns = [_written(column.combine_chunks(), is_alone, spell_missing) for column in table.columns]
    texts = [column for column in columns if is_written(column)]
    needs_quotes = any(
        matches(text.unique(), _ALONE_NEEDS_QUOTES if is_alone else _NEEDS_QUOTES).any() for text in texts
    )
    # Below a quoted header, or after other cells of its row, a bare NA might be read as missing.
    exposed = texts if '"' in header else [column for column in columns[1:] if is_written(column)]
    needs_quotes |= any(pc.any(pc.equal(text, "NA")).as_py() is True for text in exposed)
    style = "needed" if needs_quotes else "none"
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=style)
    for batch in pa.table(columns, names=names).to_batches(_BATCH_ROWS):
        buffer = pa.BufferOutputStream()
        pyarrow.csv.write_csv(batch, buffer, options)
        write(buffer.getvalue().to_pybytes())


def _written(column: pa.Array, is_alone: bool, spell_missing: bool) -> pa.Array:
    if is_written(column):
        return _guard(column.fill_null("") if is_alone else column)
    if spell_missing and pa.types.is_floating(column.type):
        return column.fill_null(float("nan"))
    return column


def _header_cell(name: str, alone: bool) -> str:
    if re.search(_NEEDS_QUOTES, name) or is_number(name) or (alone and " " in name):
        return '"' + name.replace('"', '""') + '"'
    return name


def _write_workbook(table: pa.Table, stream: Any) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    refuse_above(_SHEET_ROWS - 1, table.num_rows, "rows in an Excel sheet")
    refuse_above(_SHEET_COLUMNS, table.num_columns, "columns in an Excel sheet")
    for name, column in zip(table.column_names, table.columns, strict=True):
        symbols = column.unique().drop_null().to_pylist() if is_written(column) else []
        for text in [name, *symbols]:
            if len(text) > _SHEET_CELL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
                raise InputError(f"column {name!r} has text that Excel cannot hold; write .csv or .parquet")
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def cell(value: object) -> object:
        if getattr(value, "tzinfo", None) or value in (float("inf"), float("-inf")):  # Excel has neither
            value = str(value)
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"  # never a formula
        return text

    sheet.append([cell(name) for name in table.column_names])
    for batch in table.to_batches(_BATCH_ROWS):
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            sheet.append([cell(value) for value in row])
    workbook.save(stream)
