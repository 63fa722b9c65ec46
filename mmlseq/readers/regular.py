"""Arrow's parser, for text in which each line is one whole row, a comment or empty.

The text goes to it a piece at a time, since fresh memory for a copy of the whole costs a good part of the parsing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mmlseq.readers.cells import characters, has_empty, holds, in_threads, is_written, matches

_PIECE_CHARACTERS = 2**19
_LINE_END, _HASH, _QUOTE = b'\n#"'


@dataclass(frozen=True)
class Format:
    """``decimals`` has the places of the columns that may be read as numbers at once, with the decimal ``mark``."""

    separator: str
    width: int
    is_comment: Callable[[str], bool]
    decimals: list[int]
    mark: str

    @property
    def has_empty_cells(self) -> bool:
        """Whether a cell can be empty, rather than a line blank or a gap wide."""
        return self.width > 1 and self.separator != " "


def split_regular(text: str, start: int, first_line: int, form: Format) -> tuple[list[pa.Array], np.ndarray] | None:
    """The columns of the text from ``start`` on, and their line numbers; or None if it is not regular."""
    found = _split(text, start, form)
    # Only the cells as written can show a stray one, or tell a row of missing values from padding.
    if form.decimals and (found is None or _has_blank_row(found[0])):
        found = _split(text, start, replace(form, decimals=[]))
    if found is None:
        return None
    columns, is_row, is_empty = found
    if form.width == 1 and (is_empty[:-1] > is_empty[1:]).any():
        return None
    if not form.has_empty_cells and any(map(has_empty, filter(is_written, columns))):
        return None
    if is_written(first := columns[0]) and holds(first, "#`") and matches(first, "^(#|```)").any():
        return None
    lines = np.flatnonzero(is_row)
    return columns, np.add(lines, first_line, out=lines)


def _split(text: str, start: int, form: Format) -> tuple[list[pa.Array], np.ndarray, np.ndarray] | None:
    """The columns, and which lines are rows and which empty."""
    try:
        parts = in_threads(partial(_split_piece, text, form), list(_pieces(text, start)), _PIECE_CHARACTERS)
    except pa.ArrowInvalid:
        return None
    tables, is_row, is_empty = zip(*parts, strict=True)
    table = pa.concat_tables(tables)
    return in_threads(_trimmed, table.columns, len(table)), np.concatenate(is_row), np.concatenate(is_empty)


def _pieces(text: str, start: int) -> Iterator[slice]:
    while True:
        end = text.find("\n", start + _PIECE_CHARACTERS) + 1 or len(text)
        yield slice(start, end)
        if (start := end) == len(text):
            return


def _split_piece(text: str, form: Format, piece: slice) -> tuple[pa.Table, np.ndarray, np.ndarray]:
    lines = text[piece]
    body = np.frombuffer(lines.encode(), np.uint8)
    if '"' in lines and np.count_nonzero(body == _QUOTE) % 2:
        raise pa.ArrowInvalid("a quotation mark is left open")
    begins_line = body[:-1] == _LINE_END  # of every byte but the first
    is_empty = np.zeros(np.count_nonzero(begins_line) + bool(lines), bool)
    is_row = ~is_empty
    if "#" in lines or lines.startswith("\n") or (begins_line & (body[1:] == _LINE_END)).any():
        starts = np.append(0, np.flatnonzero(begins_line) + 1)
        openers, ends = body[starts], np.append(starts[1:], len(body))
        is_empty, hashed = openers == _LINE_END, np.flatnonzero(openers == _HASH).tolist()
        is_row = ~is_empty
        if comments := [i for i in hashed if form.is_comment(body[starts[i] : ends[i]].tobytes().decode())]:
            is_row[comments] = False
            body = np.concatenate(np.split(body, np.c_[starts[comments], ends[comments]].ravel())[::2])
    return _parsed(body, int(np.count_nonzero(is_row)), form), is_row, is_empty


def _parsed(body: np.ndarray, n_rows: int, form: Format) -> pa.Table:
    types = {str(at): pa.large_string() for at in range(form.width)} | {str(at): pa.float64() for at in form.decimals}
    if not n_rows:
        return pa.schema(types).empty_table()
    table = pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(body)),
        pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(body) + 1),
        pyarrow.csv.ParseOptions(delimiter=form.separator.replace("\0", "\x1f")),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            null_values=["NA", ""] if form.has_empty_cells else ["NA"],
            decimal_point=form.mark,
            check_utf8=False,
        ),
    )
    if table.num_rows != n_rows:
        raise pa.ArrowInvalid("a cell spans lines")
    return table


def _trimmed(column: pa.ChunkedArray) -> pa.Array:
    cells = column.combine_chunks()
    # As signed bytes, all kinds of space come no later than the plain one.
    spaced = is_written(cells) and characters(cells).view(np.int8).min(initial=127) <= ord(" ")
    return pc.utf8_trim_whitespace(cells) if spaced else cells


def _has_blank_row(columns: list[pa.Array]) -> bool:
    if len(columns) == 1 or not all(has_empty(each) if is_written(each) else each.null_count for each in columns):
        return False
    return pc.any(
        reduce(pc.and_, (pc.equal(each, "") if is_written(each) else each.is_null() for each in columns))
    ).as_py()
