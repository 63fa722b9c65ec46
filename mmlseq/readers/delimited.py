"""Splitting text into columns at commas, tabs, semicolons, bars or spaces."""

import csv
import re
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_LINE_BYTES
from mmlseq.readers import layout
from mmlseq.readers.cells import by_column, characters, decimal_mark, has_empty, holds, unguard
from mmlseq.readers.layout import Grid, Row
from mmlseq.readers.text import NO_BREAK_SPACE

_SEPARATORS = ("\t", ";", ",", "|", " ")  # in order of preference
_NONE = "\0"  # never in text, so it leaves each line whole
_COMMENT = re.compile(r"\s*(?:#+(?:\s|$)|```)|sep=.$")
_SAMPLE_CHARACTERS = 2**18
_PIECE_BYTES = 2**20


def split_text(text: str, wanted: Collection[str]) -> Grid:
    """Find the table in ``text``. The keys of the ``wanted`` column names help to find its header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    separator = _find_separator(text, wanted)
    sample = _sample(text, separator)
    if not sample:
        next((row for row in _rows(text, separator) if any(row.cells)), None)  # raises if quotes are the cause
        raise InputError("the file holds no table")
    first, has_header = layout.find_header(sample, wanted)
    top, body = sample[first], sample[first + has_header :]
    top_start = _after_lines(text, 0, top.line - 1)
    top_quoted = text.startswith('"', top_start)
    if not has_header and top_quoted and not text.startswith('"', _after_lines(text, top_start, 1)):
        has_header, body = True, body[1:]  # numbers in quotes above bare ones are names

    names: list[Hashable] = list(range(len(top.cells)))
    notices = layout.skipped_titles(sample[:first])
    if has_header:
        names = unguard(pa.array(top.cells, pa.large_string())).to_pylist()
        if body and top_quoted and all(len(row.cells) == len(names) + 1 for row in body):
            names.insert(0, "")  # R writes no name above its row names
        while body and names[-1] == "" and len(names) > max(len(row.cells) for row in body):
            names.pop()
    elif commented := _commented_header(text[:top_start].split("\n")[:-1], separator, len(names)):
        names = [*commented]
    else:
        notices.append(f"line {top.line} is taken as data, so the columns are named by number from 0")

    skipped = 1 + sum(cell.count("\n") for cell in top.cells) if has_header else 0
    body_start = _after_lines(text, top_start, skipped)
    columns, lines = _split_body(text, body_start, separator, len(names), top.line + skipped)
    if NO_BREAK_SPACE in text:  # only now, since it never separates cells
        columns = [pc.replace_substring(column, NO_BREAK_SPACE, " ") for column in columns]
    mark = decimal_mark([cell for row in body for cell in row.cells])
    if mark is None and separator == ";" and any("," in cell for row in body for cell in row.cells):
        mark = ","
    return Grid(names, [unguard(column) for column in columns], lines, "." if separator == "," else mark, notices)


def _after_lines(text: str, start: int, count: int) -> int:
    """Where the text goes on after some lines. Positions spare copies of a large file."""
    for _ in range(count):
        start = text.find("\n", start) + 1 or len(text)
    return start


def _commented_header(above: list[str], separator: str, width: int) -> list[str]:
    """The names in a comment just above a table with no header, as NumPy writes them."""
    if not above or not above[-1].startswith("#"):
        return []
    names = [name.strip() for name in above[-1].lstrip("# ").split(None if separator in " \t\0" else separator)]
    return names if len(names) == width else []


def _rows(text: str, separator: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that are not comments, each with the line on which it starts."""
    line = read = first_line

    def lines() -> Iterator[str]:
        nonlocal line, read
        for match in re.finditer(r".*\n|.+", text):
            content = match.group()
            starts_row, read = read == line, read + 1
            if starts_row and _is_comment(content, separator):
                line = read
            elif starts_row and content.isspace() and separator not in content.strip(" "):
                yield "\n"
            else:
                yield content.strip().replace("\t", " ") + "\n" if separator == " " else content

    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True):
            yield Row(line, [cell.strip() for cell in cells])
            line = read
    except csv.Error:
        raise InputError(f"line {line} has a quotation mark that is not closed at the end of its cell") from None


def _is_comment(line: str, separator: str) -> bool:
    """A line such as "#tag,3" is data: symbols and names may start with a hash."""
    if line.startswith("#") and separator != _NONE:
        return separator not in line or line.startswith("# ") or separator == " "
    return _COMMENT.match(line) is not None


def _sample(text: str, separator: str) -> list[Row]:
    sample: list[Row] = []
    size = 0
    with suppress(InputError):  # bad quoting is reported when the body is read
        for row in islice((row for row in _rows(text, separator) if any(row.cells)), layout.SAMPLE_ROWS):
            sample.append(row)
            size += len(row.cells) + sum(map(len, row.cells))
            if size > _SAMPLE_CHARACTERS and len(sample) > 1:
                break
    return sample


def _find_separator(text: str, wanted: Collection[str]) -> str:
    """The separator that reveals most of the wanted names, and then gives most rows of one width."""
    scores = {}
    for separator in (*(each for each in _SEPARATORS if each in text), _NONE):
        rows = _sample(text, separator)
        if not rows:
            continue
        width = layout.usual_width(rows)
        even = [row for row in rows if len(row.cells) == width]
        if separator == " ":
            even = [row for row in even if all(layout.is_number(c) or not re.search("[,;]", c) for c in row.cells)]
        if separator != _NONE and _is_one_column(rows, separator, width):
            continue
        found = max(layout.names_found(row, wanted) for row in rows) if wanted else 0
        scores[separator] = (found, len(even) if width > 1 else 0)
    return max(scores, key=scores.__getitem__, default=",")


def _is_one_column(rows: list[Row], separator: str, width: int) -> bool:
    """Whether the separator is only a part of some cells, such as a space in a phrase or a decimal comma."""
    if len(rows[0].cells) > 1:
        return width == 1 and separator == " "
    if separator == " " and not any(layout.all_numbers(row.cells[1:]) for row in rows[1:]):
        return True
    joined = [separator.join(row.cells) for row in rows[1:]]
    if separator == "," and width == 2 and 2 * sum(map(layout.is_number, joined)) > len(joined):
        return all(len(row.cells) == 1 or layout.is_number(row.cells[0]) for row in rows)
    return width == 1 or (separator == " " and all(any(map(layout.is_number, row.cells)) for row in rows[1:]))


def _split_body(
    text: str, start: int, separator: str, width: int, first_line: int
) -> tuple[list[pa.Array], np.ndarray]:
    body = np.frombuffer(text.encode(), np.uint8)[len(text[:start].encode()) :]
    has_quotes = text.find('"', start) >= 0
    if not has_quotes or (text.count('"', start) % 2 == 0 and (separator == " " or text.find(' "', start) < 0)):
        if found := _split_regular(body, separator, width, first_line):
            return found
        if separator == " " and not has_quotes:
            squeezed = "\n".join([" ".join(line.split()) for line in text[start:].split("\n")])
            if found := _split_regular(np.frombuffer(squeezed.encode(), np.uint8), " ", width, first_line):
                return found
    rows = _rows(text[start:].rstrip("\n"), separator, first_line)
    data = [row for row in rows if len(row.cells) == width or not "".join(row.cells[:1]).startswith("#")]
    return layout.to_columns(data, width)


def _split_regular(
    body: np.ndarray, separator: str, width: int, first_line: int
) -> tuple[list[pa.Array], np.ndarray] | None:
    """The columns by Arrow's parser, and their line numbers, if each line is one whole row, a comment or empty."""
    pieces = range(0, len(body), _PIECE_BYTES)
    starts = np.concatenate([[0], *[np.flatnonzero(body[at : at + _PIECE_BYTES] == 10) + (at + 1) for at in pieces]])
    starts = starts[: np.searchsorted(starts, len(body))]
    openers = body[starts]
    is_row, ends = openers != ord("\n"), np.append(starts[1:], len(body))
    if width == 1 and (is_row[1:] > is_row[:-1]).any():
        return None
    hashed = np.flatnonzero(openers == ord("#")).tolist()
    if comments := [i for i in hashed if _is_comment(body[starts[i] : ends[i]].tobytes().decode(), separator)]:
        is_row[comments] = False
        body = np.concatenate(np.split(body, np.c_[starts[comments], ends[comments]].ravel())[::2])
    names = [str(at) for at in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter="\x1f" if separator == _NONE else separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != np.count_nonzero(is_row):
        return None
    columns = by_column(_trimmed, table.columns)
    if holds(columns[0], "#`") and pc.any(pc.match_substring_regex(columns[0], "^(#|```)")).as_py():
        return None
    if (width == 1 or separator == " ") and any(map(has_empty, columns)):
        return None
    return columns, first_line + np.flatnonzero(is_row)


def _trimmed(column: pa.ChunkedArray) -> pa.Array:
    cells = column.combine_chunks()
    # As signed bytes, all kinds of space come no later than the plain one.
    return pc.utf8_trim_whitespace(cells) if characters(cells).view(np.int8).min(initial=127) <= ord(" ") else cells
