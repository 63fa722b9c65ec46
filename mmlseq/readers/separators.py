"""Splitting lines into cells, and finding the character that separates them."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_LINE_BYTES
from mmlseq.readers import layout
from mmlseq.readers.layout import Row

NO_SEPARATOR = "\0"  # never in text, so it leaves each line whole
_SEPARATORS = ("\t", ";", ",", "|", " ")  # in order of preference
_COMMENT = re.compile(r"\s*(?:#+(?:\s|$)|```)|sep=.$")
_SAMPLE_CHARACTERS = 2**18


def split_rows(text: str, separator: str, first_line: int = 1, comments: dict[int, str] | None = None) -> Iterator[Row]:
    """The rows, each with the line on which it starts. The text of each comment is put in ``comments``, by its line."""
    comments = {} if comments is None else comments
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    row_start = None  # the reader takes several lines for a row if a quoted cell spans them

    def lines() -> Iterator[str]:
        nonlocal row_start
        for number, match in enumerate(re.finditer(r".*\n|.+", text), first_line):
            line = match.group()
            if row_start is None:
                if is_comment(line, separator):
                    comments[number] = line.rstrip("\n")
                    continue
                row_start = number
                if line.isspace() and separator not in line.strip(" "):
                    line = "\n"
            yield line.strip().replace("\t", " ") + "\n" if separator == " " else line

    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True):
            yield Row(row_start or first_line, [cell.strip() for cell in cells])
            row_start = None
    except csv.Error:
        raise InputError(f"line {row_start} has a quotation mark that is not closed at the end of its cell") from None


def is_comment(line: str, separator: str) -> bool:
    """A line such as "#tag,3" is data: symbols and names may start with a hash."""
    if line.startswith("#") and separator != NO_SEPARATOR:
        return separator not in line or line.startswith("# ") or separator == " "
    return _COMMENT.match(line) is not None


def first_rows(text: str, separator: str) -> list[Row]:
    """The sample of rows from which the table's layout is judged."""
    sample: list[Row] = []
    size = 0
    filled = (row for row in split_rows(text, separator) if any(row.cells))
    with suppress(InputError):  # bad quoting is reported when the body is read
        for row in islice(filled, layout.SAMPLE_ROWS):
            sample.append(row)
            size += len(row.cells) + sum(map(len, row.cells))
            if size > _SAMPLE_CHARACTERS and len(sample) > 1:
                break
    return sample


def find_separator(text: str, wanted: Collection[str]) -> str:
    """The separator that reveals most of the wanted names, and then gives most rows of one width."""
    start = text[: 16 * _SAMPLE_CHARACTERS]
    candidates = [separator for separator in _SEPARATORS if separator in start]
    scores = {}
    for separator in [*candidates, NO_SEPARATOR]:
        rows = first_rows(text, separator)
        if rows and (separator == NO_SEPARATOR or not _is_one_column(rows, separator)):
            n_names, _ = layout.most_names(rows, wanted)
            scores[separator] = (n_names, _count_even_rows(rows, separator))
    return max(scores, key=scores.__getitem__, default=",")


def _count_even_rows(rows: list[Row], separator: str) -> int:
    width = layout.usual_width(rows)
    if width == 1:
        return 0
    even = [row for row in rows if len(row.cells) == width]
    if separator == " ":
        even = [row for row in even if not any(map(_holds_another_separator, row.cells))]
    return len(even)


def _holds_another_separator(cell: str) -> bool:
    return ("," in cell or ";" in cell) and not layout.is_number(cell)


def _is_one_column(rows: list[Row], separator: str) -> bool:
    """Whether the separator is only a part of some cells, such as a space in a phrase or a decimal comma."""
    width = layout.usual_width(rows)
    top, *below = [row.cells for row in rows]
    if len(top) > 1:
        return width == 1 and separator == " "
    if width == 1:
        return True
    if separator == " ":
        are_phrases = not any(layout.all_numbers(cells[1:]) for cells in below)
        has_no_header = all(any(map(layout.is_number, cells)) for cells in below)
        return are_phrases or has_no_header
    if separator == "," and width == 2:
        n_numbers = sum(layout.is_number(",".join(cells)) for cells in below)
        starts_as_number = (len(cells) == 1 or layout.is_number(cells[0]) for cells in below)
        return 2 * n_numbers > len(below) and all(starts_as_number)
    return False
