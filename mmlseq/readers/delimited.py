"""Splitting text into columns at commas, tabs, semicolons, bars or spaces."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_LINE_BYTES
from mmlseq.readers import layout
from mmlseq.readers.cells import decimal_mark, is_written, unguard
from mmlseq.readers.layout import Grid, Row
from mmlseq.readers.regular import Format, split_regular
from mmlseq.readers.text import NO_BREAK_SPACE

_SEPARATORS = ("\t", ";", ",", "|", " ")  # in order of preference
_NONE = "\0"  # never in text, so it leaves each line whole
_COMMENT = re.compile(r"\s*(?:#+(?:\s|$)|```)|sep=.$")
_SAMPLE_CHARACTERS = 2**18
_DECIMAL_SAMPLE = 30  # rows


def split_text(text: str, wanted: Collection[str], is_text: Callable[[Hashable], bool]) -> Grid:
    """Find the table in ``text``. The keys of the ``wanted`` column names help to find its header.

    A column of plain decimals may come as numbers already, unless its name ``is_text``.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    if text.startswith('"TOA5",'):  # Campbell Scientific's loggers write the station, names, units and statistics
        names_start = _after_lines(text, 0, 1)
        units_start = _after_lines(text, names_start, 1)
        text = f"#\n{text[names_start:units_start]}#\n#\n{text[_after_lines(text, units_start, 2) :]}"
    separator, sample = _find_separator(text, wanted)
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
        numbered = len(names) > 1 and separator != "," and all(row.cells[0] == str(n) for n, row in enumerate(body, 1))
        if body and (top_quoted or numbered) and all(len(row.cells) == len(names) + 1 for row in body):
            names.insert(0, "")  # R writes no name above its row names
        while body and names[-1] == "" and len(names) > max(len(row.cells) for row in body):
            names.pop()
    elif commented := _commented_header(text[:top_start].split("\n")[:-1], separator, len(names)):
        names = [*commented]
    else:
        notices.append(f"line {top.line} is taken as data, so the columns are named by number from 0")

    skipped = 1 + sum(cell.count("\n") for cell in top.cells) if has_header else 0
    body_start = _after_lines(text, top_start, skipped)
    mark = "." if separator == "," else decimal_mark([cell for row in body for cell in row.cells])
    if mark is None and separator == ";" and any("," in cell for row in body for cell in row.cells):
        mark = ","
    decimals = _decimals(names, body, mark or ".", is_text)
    form = Format(separator, len(names), partial(_is_comment, separator=separator), decimals, mark or ".")
    columns, lines = _split_body(text, body_start, top.line + skipped, form)
    has_spaces = NO_BREAK_SPACE in text  # only now are they made plain, since they never separate cells
    for at, column in enumerate(columns):
        if is_written(column):
            columns[at] = unguard(pc.replace_substring(column, NO_BREAK_SPACE, " ") if has_spaces else column)
    return Grid(names, columns, lines, mark, notices)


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


def _find_separator(text: str, wanted: Collection[str]) -> tuple[str, list[Row]]:
    """The separator that reveals most of the wanted names, and then gives most rows of one width; and its sample."""
    scores: dict[str, tuple[int, int]] = {}
    samples = {}
    for separator in (*(each for each in _SEPARATORS if text.find(each, 0, 16 * _SAMPLE_CHARACTERS) >= 0), _NONE):
        if separator == _NONE and any(score >= (bool(wanted), 0) for score in scores.values()):
            break  # whole lines reveal one name at most
        samples[separator] = rows = _sample(text, separator)
        if not rows:
            continue
        width = layout.usual_width(rows)
        even = [row for row in rows if len(row.cells) == width]
        if separator == " ":
            even = [row for row in even if all(layout.is_number(c) or not re.search("[,;]", c) for c in row.cells)]
        if separator != _NONE and _is_one_column(rows, separator, width):
            continue
        scores[separator] = (layout.most_names(rows, wanted)[0], len(even) if width > 1 else 0)
    best = max(scores, key=scores.__getitem__, default=",")
    return best, samples.get(best) or _sample(text, best)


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


def _split_body(text: str, start: int, first_line: int, form: Format) -> tuple[list[pa.Array], np.ndarray]:
    separator, has_quotes = form.separator, text.find('"', start) >= 0
    if not has_quotes or separator == " " or text.find(' "', start) < 0:
        if found := split_regular(text, start, first_line, form):
            return found
        if separator == " " and not has_quotes:
            squeezed = "\n".join([" ".join(line.split()) for line in text[start:].split("\n")])
            if found := split_regular(squeezed, 0, first_line, form):
                return found
    rows = _rows(text[start:].rstrip("\n"), separator, first_line)
    data = [row for row in rows if len(row.cells) == form.width or not "".join(row.cells[:1]).startswith("#")]
    return layout.to_columns(data, form.width)


def _decimals(names: list[Hashable], sample: list[Row], mark: str, is_text: Callable[[Hashable], bool]) -> list[int]:
    """The places of the columns whose first cells are all plain numbers or missing, and not all whole."""
    number = re.compile(rf"-?\d+([{mark}]\d+)?([eE][-+]?\d+)?|NA|")
    keys = Counter(map(layout.name_key, names))
    rows = [row.cells for row in sample[:_DECIMAL_SAMPLE] if len(row.cells) == len(names)]
    return [
        at
        for at, (name, *cells) in enumerate(zip(names, *rows, strict=True))
        if name != "" and keys[layout.name_key(name)] == 1 and not is_text(name)
        if all(map(number.fullmatch, cells)) and any(mark in cell for cell in cells)
    ]
