"""Tables in text, with cells separated by commas, tabs, semicolons, bars or spaces."""

from collections.abc import Collection, Hashable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from mmlseq.base.errors import InputError
from mmlseq.readers import layout
from mmlseq.readers.cells import decimal_mark, unguard
from mmlseq.readers.layout import Body, Grid, Row
from mmlseq.readers.regular import split_regular
from mmlseq.readers.separators import NO_SEPARATOR, find_separator, first_rows, is_comment, split_rows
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
    *above, text = text.split("\n", top.line - 1)
    if text.startswith('"') and not _after_lines(text, 1).startswith('"'):
        has_header = True  # numbers in quotes above bare ones are names
    sample = sample[first + has_header :]

    first_line = top.line
    if has_header:
        names = _header_names(top, sample, separator, is_quoted=text.startswith('"'))
        n_header_lines = 1 + "".join(top.cells).count("\n")
        text = _after_lines(text, n_header_lines)
        first_line += n_header_lines
    else:
        names = _commented_names(above, separator, len(top.cells))
    if not names:
        names = list(range(len(top.cells)))
        notices.append(f"line {top.line} is taken as data, so the columns are named by number from 0")

    body = _split_body(text, first_line, separator, len(names))
    columns = body.columns
    if NO_BREAK_SPACE in text:  # only now are they made plain, since they never separate cells
        columns = [pc.replace_substring(column, NO_BREAK_SPACE, " ") for column in columns]
    return Grid(names, list(map(unguard, columns)), body.lines, _decimal_mark(sample, separator), notices)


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


def _commented_names(above: list[str], separator: str, width: int) -> list[Hashable]:
    """The names in a comment just above a table with no header, as NumPy writes them."""
    if not above or not above[-1].startswith("#"):
        return []
    comment = above[-1].lstrip("# ")
    names = comment.split() if separator in (" ", "\t", NO_SEPARATOR) else comment.split(separator)
    return [name.strip() for name in names] if len(names) == width else []


def _decimal_mark(sample: list[Row], separator: str) -> str | None:
    if separator == ",":
        return "."
    cells = [cell for row in sample for cell in row.cells]
    if mark := decimal_mark(cells):
        return mark
    return "," if separator == ";" and any("," in cell for cell in cells) else None


def _split_body(text: str, first_line: int, separator: str, width: int) -> Body:
    if body := split_regular(text, first_line, separator, width, partial(is_comment, separator=separator)):
        return body
    rows = split_rows(text.rstrip("\n"), separator, first_line)
    data = [row for row in rows if len(row.cells) == width or not "".join(row.cells[:1]).startswith("#")]
    return layout.to_columns(data, width)
