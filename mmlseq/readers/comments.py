"""What a table's comments say: the names of its columns, or that they may not be comments at all."""

import csv

from mmlseq.base.errors import InputError
from mmlseq.readers.layout import Row, all_numbers, is_value
from mmlseq.readers.text import quoted

Comments = dict[int, str]
"""The text of each comment, by its line."""

_PLUMED = "#! FIELDS"


def commented_names(comments: Comments, top: Row, separator: str) -> list[str]:
    """The names that comments give to the columns of a table whose ``top`` row is data, if they give any."""
    width = len(top.cells)
    return _plumed_names(comments, width) or _numpy_names(comments.get(top.line - 1, ""), separator, width)


def _plumed_names(comments: Comments, width: int) -> list[str]:
    """The names in PLUMED's header, which it writes again whenever a run restarts."""
    headers = {line: text.split()[2:] for line, text in comments.items() if text.startswith(_PLUMED)}
    names = next(iter(headers.values()), [])
    for line, fields in headers.items():
        if fields != names:
            raise InputError(f"line {line} names other fields than the lines above it; save each part to its own file")
        if len(fields) != width:
            raise InputError(f"line {line} names {len(fields)} field(s), but the table has {width}")
    return names


def _numpy_names(comment: str, separator: str, width: int) -> list[str]:
    """The names in a comment just above a table with no header, as NumPy writes them."""
    names = comment.lstrip("# ").split(separator if separator in ",;|" else None)
    names = [name.strip() for name in names]
    is_row = all_numbers(names[1:] or names)
    return names if comment and len(names) == width and not is_row else []


def check_comments(comments: Comments, separator: str, sample: list[Row], width: int) -> list[str]:
    """Refuse a comment that could as well be a row, and return a notice of any that are rows commented out.

    A comment could be a row if it has the table's width, and numbers where the rows of the ``sample`` have them.
    """
    numeric = _numeric_columns(sample, width)
    like_rows = []
    for line, text in comments.items():
        cells = text.split() if separator == " " else next(csv.reader([text], delimiter=separator))
        if (
            text.lstrip().startswith("#")
            and len(cells) == width
            and all(is_value(cells[at].strip()) for at in numeric - {0})
        ):
            like_rows.append(line)
    if not like_rows:
        return []
    first = like_rows[0]
    if 0 in numeric:
        return [f"skipped {len(like_rows):,} comment(s) that look like rows, from line {first}"]
    more = f" (and {len(like_rows) - 1:,} more)" if len(like_rows) > 1 else ""
    raise InputError(
        f"line {first}: {quoted(comments[first].strip())}{more} may be a comment or a row; "
        "delete a comment, or put a row's first cell in double quotes"
    )


def _numeric_columns(sample: list[Row], width: int) -> set[int]:
    columns = zip(*(row.cells for row in sample if len(row.cells) == width), strict=True)
    return {at for at, cells in enumerate(columns) if all_numbers(list(cells))}
