"""Arrow's parser, for text in which each line is one whole row, a comment or empty.

Python's own reader takes any text, but is ten times slower: half a second for 200,000 rows.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mmlseq.readers.cells import holds, matches
from mmlseq.readers.separators import is_comment


class Body(NamedTuple):
    """The cells below a header, the line of each row, and the comments among them by their lines."""

    columns: list[pa.Array]
    lines: np.ndarray
    comments: dict[int, str]


def split_regular(text: str, first_line: int, separator: str, width: int) -> Body | None:
    """The columns of the text, or None if Arrow might not split it as Python's reader does."""
    if '"' in text and (text.count('"') % 2 or (separator != " " and ' "' in text)):
        return None
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    if separator == " " and '"' not in text:
        words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        lines = pc.binary_join(words, pa.scalar(" ", lines.type))
    is_empty = np.asarray(pc.equal(lines, ""))
    if width == 1 and (is_empty[:-1] & ~is_empty[1:]).any():
        return None
    hashed = np.flatnonzero(pc.starts_with(lines, "#")).tolist()
    comment_places = [at for at in hashed if is_comment(lines[at].as_py(), separator)]
    is_row = ~is_empty
    is_row[comment_places] = False
    columns = _columns(lines.filter(is_row), separator, width)
    if columns is None or (holds(columns[0], "#`") and matches(columns[0], "^(#|```)").any()):
        return None
    # Here an empty cell may have been a blank line, or part of a wide gap.
    if (width == 1 or separator == " ") and any(pc.any(pc.equal(column, "")).as_py() for column in columns):
        return None
    comments = {first_line + at: lines[at].as_py() for at in comment_places}
    return Body(columns, first_line + np.flatnonzero(is_row), comments)


def _columns(rows: pa.Array, separator: str, width: int) -> list[pa.Array] | None:
    as_one_list = pa.LargeListArray.from_arrays([0, len(rows)], rows)
    text = pc.binary_join(as_one_list, pa.scalar("\n", rows.type))[0]
    names = [str(at) for at in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.as_buffer()),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator.replace("\0", "\x1f"), newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != len(rows):  # a cell spans lines
        return None
    return [pc.utf8_trim_whitespace(column).combine_chunks() for column in table.columns]
