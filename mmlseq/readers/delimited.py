"""Tables in text, with cells separated by commas, tabs, semicolons, bars or spaces."""

from collections.abc import Collection, Hashable

import pyarrow as pa
import pyarrow.compute as pc

from mmlseq.base.errors import InputError
from mmlseq.readers import bare_na, layout
from mmlseq.readers.cells import decimal_mark, unguard
from mmlseq.readers.comments import check_comments, commented_names
from mmlseq.readers.layout import Grid, Row
from mmlseq.readers.regular import Body, split_regular
from mmlseq.readers.separators import find_separator, first_rows, split_rows
from mmlseq.readers.text import NO_BREAK_SPACE


def split_text(text: str, wanted: Collection[str]) -> Grid:
    """Find the table in ``text``. The keys of the ``wanted`` column names help to find its header."""
    text = _without_logger_lines(text)
    separator = find_separator(text, wanted)
    sample = first_rows(text, separator)
    if not sample:
        list(split_rows(text, separator))  # raises if quotes are the cause
        raise InputError("the file holds no table")
    first, has_header = layout.find_header(sample, wanted)
    notices = layout.skipped_titles(sample[:first])
    top = sample[first]
    quotes_text = bare_na.quotes_its_text(text, separator)
    *above, text = text.split("\n", top.line - 1)
    if text.startswith('"') and not _after_lines(text, 1).startswith('"'):
        has_header = True  # numbers in quotes above bare ones are names
    sample = sample[first + has_header :]

    if has_header:
        names = _header_names(top, sample, separator, is_quoted=text.startswith('"'))
        n_header_lines = 1 + "".join(top.cells).count("\n")
        text = _after_lines(text, n_header_lines)
        body = _split_body(text, top.line + n_header_lines, separator, len(names), quotes_text)
        comments = body.comments
    else:
        body = _split_body(text, top.line, separator, len(top.cells), quotes_text)
        comments = {number: line for number, line in enumerate(above, 1) if line.startswith("#")} | body.comments
        names = [*commented_names(comments, top, separator)]
        if names:
            comments.pop(top.line - 1, None)
    if not names:
        names = list(range(len(top.cells)))
        notices.append(f"line {top.line} is taken as data, so the columns are named by number from 0")
    notices += check_comments(comments, separator, sample, len(names))

    grid = Grid(names, body.columns, body.lines, _decimal_mark(sample, separator), notices)
    if not quotes_text:
        bare_na.drop_padding(grid)
    return grid


def _after_lines(text: str, count: int) -> str:
    return "".join(text.split("\n", count)[count:])


def _without_logger_lines(text: str) -> str:
    """Campbell Scientific's loggers write lines for the station, the names, the units and the statistics."""
    if not text.startswith('"TOA5",'):
        return text
    names = text.split("\n", 2)[1:2]
    return "\n".join(["#", *names, "#", "#", _after_lines(text, 4)])


def _header_names(header: Row, below: list[Row], separator: str, is_quoted: bool) -> list[Hashable]:
    names = unguard(pa.array(header.cells, pa.large_string())).to_pylist()
    if not below:
        return names
    widths = {len(row.cells) for row in below}
    is_numbered = all(row.cells[0] == str(number) for number, row in enumerate(below, 1))
    may_be_from_r = is_quoted or (is_numbered and len(names) > 1 and separator != ",")
    if may_be_from_r and widths == {len(names) + 1}:
        names.insert(0, "")  # R writes no name above its row names
    while names[-1] == "" and len(names) > max(widths):
        names.pop()
    return names


def _decimal_mark(sample: list[Row], separator: str) -> str | None:
    if separator == ",":
        return "."
    proven = decimal_mark([cell for row in sample for cell in row.cells])
    # Semicolons separate cells where the comma is the decimal mark.
    return proven or ("," if separator == ";" else None)


def _split_body(text: str, first_line: int, separator: str, width: int, quotes_text: bool) -> Body:
    has_missing = quotes_text and "NA" in text
    if has_missing:
        text = bare_na.mark_quoted(text)
    body = split_regular(text, first_line, separator, width) or _split_irregular(text, first_line, separator, width)
    columns = body.columns
    if has_missing:
        columns = list(map(bare_na.bare_as_missing, columns))
    if NO_BREAK_SPACE in text:  # only now are they made plain, since they never separate cells
        columns = [pc.replace_substring(column, NO_BREAK_SPACE, " ") for column in columns]
    return body._replace(columns=list(map(unguard, columns)))


def _split_irregular(text: str, first_line: int, separator: str, width: int) -> Body:
    comments: dict[int, str] = {}
    rows = split_rows(text.rstrip("\n"), separator, first_line, comments)
    data = [row for row in rows if len(row.cells) == width or not "".join(row.cells[:1]).startswith("#")]
    return Body(*layout.to_columns(data, width), comments)
