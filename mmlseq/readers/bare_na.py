"""Telling R's NA, a missing value, from the symbol NA, which may be Namibia or North America."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mmlseq.readers.layout import SAMPLE_ROWS, Grid, is_number

_MARK = "\ufffe"  # Unicode keeps this code for a program's own use
_LOOK_CHARACTERS = 2**16


def quotes_its_text(text: str, separator: str) -> bool:
    """Whether a word is in quotes that it does not need. A file that quotes such a word would quote the symbol NA."""
    gap = re.escape(separator)
    needless = rf'(?:^|{gap})"[^\W\d][^",;|\t\n{gap}]*"(?:{gap}|$)'
    return re.search(needless, text[:_LOOK_CHARACTERS], re.MULTILINE) is not None


def mark_quoted(text: str) -> str:
    """Parsers take the quotes off a cell, so a quoted NA needs another mark until `bare_as_missing` has seen it."""
    return text.replace('"NA"', f'"{_MARK}NA"')


def bare_as_missing(cells: pa.Array) -> pa.Array:
    """Cells of text that went through `mark_quoted`, with null for each bare NA."""
    return pc.replace_substring(pc.if_else(pc.equal(cells, "NA"), None, cells), _MARK, "")


def drop_padding(grid: Grid) -> None:
    """Take NA as missing if columns are steps of a sequence, and NA only ever fills the last steps of a row."""
    is_na = np.array([np.asarray(pc.equal(column, "NA")) for column in grid.columns])
    padded = np.flatnonzero(is_na.any(axis=1))
    if not len(padded) or padded[0] == 0:
        return
    is_one_inner_column = len(padded) == 1 and padded[0] < len(grid.columns) - 1
    steps = slice(padded[0] - 1, padded[-1] + 1)
    resumes = (is_na[steps][:-1] & ~is_na[steps][1:]).any()
    if is_one_inner_column or resumes:
        return
    shared = _shared_symbols(grid.columns[steps])
    if not shared:
        return
    for at in padded:
        grid.columns[at] = pc.if_else(is_na[at], None, grid.columns[at])
    if not all(map(is_number, shared)):
        line = grid.lines[is_na[padded[-1]]][0]
        grid.notices.append(f"NA pads the ends of rows from line {line}, and is missing; put a symbol NA in quotes")


def _shared_symbols(columns: list[pa.Array]) -> list[str]:
    counts = Counter(cell for column in columns for cell in column[:SAMPLE_ROWS].unique().to_pylist())
    return [cell for cell, n_columns in counts.items() if n_columns > 1 and cell not in ("NA", "")]
