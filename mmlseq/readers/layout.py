"""Finding the table among a file's rows: its header, and what is not data."""

import re
from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_COLUMNS, refuse_above
from mmlseq.readers.cells import MISSING, NUMBER
from mmlseq.readers.text import quoted

SAMPLE_ROWS = 200
_NUMBER = re.compile("|".join(NUMBER.values()))


class Row(NamedTuple):
    """A line of a file. A blank line has no cells."""

    line: int
    cells: list[str]


@dataclass
class Grid:
    """A file's columns before their meaning is known. ``mark`` is its decimal mark, if that is clear."""

    names: list[Hashable]
    columns: list[pa.Array]
    lines: np.ndarray
    mark: str | None = None
    notices: list[str] = field(default_factory=list)

    def keep_rows(self, keep: np.ndarray) -> None:
        self.columns = [column.filter(keep) for column in self.columns]
        self.lines = self.lines[keep]


def name_key(name: Hashable) -> str:
    """What two spellings of one column name have in common."""
    return " ".join(str(name).split()).casefold()


def is_number(cell: str) -> bool:
    return _NUMBER.match(cell) is not None


def is_value(cell: str) -> bool:
    """Whether the cell may stand in a column of numbers."""
    return is_number(cell) or cell.lower() in MISSING


def all_numbers(cells: list[str]) -> bool:
    return any(map(is_number, cells)) and all(map(is_value, cells))


def usual_width(rows: list[Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def most_names(rows: list[Row], wanted: Collection[str]) -> tuple[int, int]:
    """The most of the wanted names that one row holds, and the position of the first such row."""
    words = {key for key in wanted if not is_number(key)}
    most = 0
    place = 0
    for at, row in enumerate(rows):
        if most == len(words):
            break
        found = len(words.intersection(map(name_key, row.cells)))
        if found > most:
            most = found
            place = at
    return most, place


def has_numbers(rows: list[Row]) -> bool:
    return any(is_number(cell) for row in rows for cell in row.cells)


def find_header(rows: list[Row], wanted: Collection[str]) -> tuple[int, bool]:
    """The position of the table's first row among the first rows that are not empty, and whether it is a header."""
    refuse_above(MAX_COLUMNS, max(len(row.cells) for row in rows), "columns")
    by_shape, has_header = _header_by_shape(rows)
    found, by_name = most_names(rows, wanted)
    # One name further down may be just a symbol, unless it stands in a row of words above numbers.
    tops_numbers = not has_numbers([rows[by_name]]) and has_numbers(rows[by_name + 1 : by_name + 2])
    if found > 1 or (found == 1 and (by_name <= by_shape or tops_numbers)):
        return by_name, True
    return by_shape, has_header


def _header_by_shape(rows: list[Row]) -> tuple[int, bool]:
    width = usual_width(rows)
    used = {at for row in rows if len(row.cells) == width for at, cell in enumerate(row.cells) if cell}
    filled = [sum(map(bool, row.cells)) for row in rows]
    # A title does not fill its row. A header does, except above an index.
    first = next((at for at, row in enumerate(rows) if filled[at] + (not row.cells[0]) >= len(used)), 0)
    if all_numbers(rows[0].cells) and len(rows[0].cells) == width:
        first = 0
    if first == 0:
        return 0, not _is_data(rows)
    above = max(range(first), key=lambda at: (not has_numbers([rows[at]]), filled[at], at))
    if all_numbers(rows[first].cells) or (has_numbers([rows[first]]) and 2 * filled[above] >= len(used)):
        return above, True
    if filled[above] > 1 and rows[above].line == rows[first].line - 1 and not has_numbers(rows[first:]):
        return above, True  # among words alone, nothing shows that the row above is a title
    return first, True


def _is_data(rows: list[Row]) -> bool:
    first, *below = [row.cells for row in rows]
    if len(first) > 1 and first == [str(at) for at in range(len(first))]:  # the header that pandas gives an array
        return not any("." in cell for cells in below for cell in cells)
    if all(cell.lower() in MISSING for cell in first) and below:
        return all_numbers(below[0])
    words = [(at, cell) for at, cell in enumerate(first) if cell and not is_number(cell)]
    recur = all(any(cells[at : at + 1] == [cell] for cells in below) for at, cell in words)
    return all_numbers(first) or (recur and any(map(is_number, first)))


def skipped_titles(rows: list[Row]) -> list[str]:
    if not rows:
        return []
    return [f"skipped {len(rows)} line(s) above the header, from {quoted(' '.join(rows[0].cells).strip())}"]


def to_columns(rows: list[Row], width: int) -> tuple[list[pa.Array], np.ndarray]:
    """The columns and line numbers of the rows below the header."""
    while rows and not rows[-1].cells:
        rows.pop()
    kept: list[Row] = []
    for line, cells in rows:
        if not cells and width == 1:
            raise InputError(
                f"line {line} is empty, which in a table of one column may be a missing value or a gap; "
                'write NA (among symbols, "") for a missing value, or delete the line'
            )
        if len(cells) == width or (len(cells) > width and not any(cells[width:])):
            kept.append(Row(line, cells))
        elif any(cells):
            hint = "quote any cell that holds the separator" if len(cells) > width else "is it a note, or cut short?"
            raise InputError(f"line {line} has {len(cells)} cell(s) where the table has {width}; {hint}")
    columns = [pa.array([row.cells[at] for row in kept], pa.large_string()) for at in range(width)]
    return columns, np.array([row.line for row in kept], dtype=np.int64)
