"""The one table reader."""

import difflib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mmlseq.base.errors import InputError, notify
from mmlseq.base.files import PathLike
from mmlseq.readers import cells
from mmlseq.readers.binary import split_binary
from mmlseq.readers.delimited import split_text
from mmlseq.readers.layout import SAMPLE_ROWS, Grid, all_numbers, is_number, is_value, name_key
from mmlseq.readers.stray_rows import drop_dashes, drop_empty_rows, drop_totals
from mmlseq.readers.text import binary_format, decode, file_name, naming, quoted, read_bytes
from mmlseq.readers.times import look_at_unread

_ONE_ROW = "give the table one header row, with a different name for each column"


def read_table(
    path: PathLike,
    *,
    text: Iterable[Hashable] = (),
    numeric: Iterable[Hashable] = (),
    columns: Iterable[Hashable] = (),
    only: bool = False,
    all_text: bool = False,
    optional: Iterable[Hashable] = (),
    in_order_by: Iterable[Hashable] | None = None,
) -> pd.DataFrame:
    """Read a table from delimited text, Excel, Parquet or NumPy, gzipped or not.

    Column names are matched ignoring case and surrounding spaces, and come back in the caller's spelling.

    Parameters
    ----------
    path : path-like
        The file, or ``"-"`` for standard input. Its content decides the format, not its name.
    text : iterable of names
        Columns that stay as written, such as symbols and sequence ids. An empty cell is missing, and so is a bare NA
        in a file that quotes its text, as R does, or where it pads the ends of rows.
    numeric : iterable of names
        Columns that must hold numbers.
    columns : iterable of names
        Other columns that must exist. Like those not named, they are numeric if at least half their cells are.
    only : bool
        Return just the named columns, so that a stray cell in another does no harm.
    all_text : bool
        Treat every column that is not in ``numeric`` as ``text``.
    optional : iterable of names
        Those of the named columns that the file may lack.
    in_order_by : iterable of names, optional
        The named columns that tell sequences apart, or ``()`` for one sequence. If ``only`` leaves out dates or
        another clock, a notice then says where they go back within the first 2,000 rows.

    Returns
    -------
    DataFrame
        Columns in the file's order, named 0, 1, ... if it has no header. The index, ``line``, is the line in the
        file; for Parquet and NumPy, the row counted from 1.

    Raises
    ------
    InputError
        If the file is damaged or ambiguous, a column is absent, or a numeric column has a stray cell.

    Notes
    -----
    - Cells are separated by commas, tabs, semicolons, bars or spaces.
    - Among numbers, these are missing: ``NA``, ``N/A``, ``#N/A``, ``NaN``, ``null``, ``none``, ``missing``, ``?``,
      ``.`` and ``-``. Whole numbers with leading zeros, or with 17 digits or more, stay text. So do dates.
    - ``1.234`` is an error beside decimal commas, in a file with semicolons, or beside ``869`` in any text that is
      not separated by commas, since the point may mark thousands.
    - A comment that has the table's width, and numbers where the table has them, could be a row. It is skipped with a
      notice if the first column holds numbers. Otherwise it is an error: delete it, or quote the row's first cell.
    - An empty line inside a table of one column is an error, since it may be a missing value or a gap. A row of bare
      separators is skipped; but inside a table of numbers alone it is a row of missing values, with a notice.
    - PLUMED's ``#! FIELDS`` line is a header. A TOA5 logger file's lines of units and statistics are skipped.
    - Of a workbook's sheets, the first that has most of the named columns is read. A formula gives the value last
      saved with it, or an empty cell if it was never calculated.
    - In text files and workbooks, accents are composed (Unicode NFC), and a no-break space is a space.
    """
    text = _listed(text)
    numeric = _listed(numeric)
    named = list(dict.fromkeys([*text, *numeric, *_listed(columns)]))
    data = read_bytes(path)
    with naming(path):
        if both := [name for name in text if name in numeric]:
            raise InputError(f"column {both[0]!r} cannot be both text and numbers")
        grid = _find_table(data, set(map(name_key, named)), has_text=bool(text) or all_text)
        absent = set(map(name_key, optional)).difference(map(name_key, grid.names))
        with _blaming_a_second_header(grid):
            selected = _select(grid, [name for name in named if name_key(name) not in absent], only)
            if in_order_by is not None:
                look_at_unread(grid, list(selected.values()), [selected[name] for name in in_order_by], file_name(path))
            if all_text:
                text = [name for name in selected if name not in numeric]
            values = {name: _convert(selected[name], name, grid, name in text, name in numeric) for name in selected}
    for notice in grid.notices:
        notify(f"{file_name(path)}: {notice}")
    table = pd.DataFrame(values, index=pd.RangeIndex(len(grid.lines)), copy=False)
    table.index = pd.Index(grid.lines, name="line", copy=False)
    return table


def _listed(names: Iterable[Hashable]) -> list[Hashable]:
    return [names] if isinstance(names, str) else list(names)


def _find_table(data: bytes, wanted: set[str], has_text: bool) -> Grid:
    kind = binary_format(data)
    grid = split_binary(data, kind, wanted) if kind else split_text(decode(data), wanted)
    if kind in (None, "xlsx"):
        drop_empty_rows(grid, has_text)
        drop_dashes(grid)
        drop_totals(grid)
    return grid


@contextmanager
def _blaming_a_second_header(grid: Grid) -> Iterator[None]:
    """Add the likely cause to any error, if the first row has only words and some of them stand above numbers."""
    try:
        yield
    except InputError as error:
        tops = [column[:SAMPLE_ROWS].drop_null().to_pylist() for column in grid.columns if cells.is_written(column)]
        tops = [top for top in tops if top]
        has_number = any(is_number(top[0]) for top in tops)
        # DeepLabCut writes three rows of names.
        tops_numbers = any(not is_value(top[0]) and all_numbers(top[2:] or top[1:]) for top in tops)
        if has_number or not tops_numbers:
            raise
        cause = f"line {grid.lines[0]} looks like a second header row, of names or units"
        problem = str(error).partition("; ")[0]
        raise InputError(f"{problem}; {cause}, so {_ONE_ROW}") from None


def _select(grid: Grid, named: list[Hashable], only: bool) -> dict[Hashable, pa.Array]:
    """The columns to return, under the caller's names."""
    by_key = defaultdict(list)
    for at, name in enumerate(grid.names):
        by_key[name_key(name)].append(at)
    renamed: dict[int, Hashable] = {}
    for name in named:
        at = _position(name, grid.names, by_key[name_key(name)])
        if renamed.setdefault(at, name) != name:
            raise InputError(f"{renamed[at]!r} and {name!r} name the same column")
    selected: dict[Hashable, pa.Array] = {}
    for at, (name, column) in enumerate(zip(grid.names, grid.columns, strict=True)):
        if only and at not in renamed:
            continue
        if name == "" and at not in renamed:
            if cells.is_written(column) and not pc.any(pc.not_equal(column, "")).as_py():
                continue
            if at == 0 and len(grid.names) > 1 and len(column.unique()) == len(column):
                grid.notices.append("skipped the first column, which has no name and only labels the rows")
                continue
            name = f"column {at + 1}"
        name = renamed.get(at, name)
        if name in selected:
            raise InputError(f"two columns are named {name!r}; {_ONE_ROW}")
        selected[name] = column
    return selected


def _position(name: Hashable, names: list[Hashable], candidates: list[int]) -> int:
    candidates = [at for at in candidates if str(names[at]) == str(name)] or candidates
    if len(candidates) > 1:
        raise InputError(f"{len(candidates)} columns are named {name!r}; {_ONE_ROW}")
    if candidates:
        return candidates[0]
    spellings = {name_key(each): str(each) for each in names}
    close = difflib.get_close_matches(name_key(name), spellings, n=1, cutoff=0.7)
    listed = ", ".join(quoted(str(each), 30) for each in names[:12]) + (", ..." if len(names) > 12 else "")
    hint = f"did you mean {quoted(spellings[close[0]])}?" if close else f"the columns are {listed}"
    if longer := [each for key, each in spellings.items() if key.startswith(f"{name_key(name)},")]:
        hint = "a name with a comma goes in double quotes in a flag, as in " + quoted(f'"{longer[0]}"')
    raise InputError(f"there is no column {name!r}; {hint}")


def _convert(column: pa.Array, name: Hashable, grid: Grid, is_text: bool, is_numeric: bool) -> pd.Series:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        if not is_text:
            return column.to_pandas()
        column = pc.if_else(pc.is_null(column, nan_is_null=True), None, column)
    try:
        column = column.cast(pa.large_string())
    except pa.ArrowException:
        raise InputError(f"column {name!r} holds {column.type}, which is neither numbers nor text") from None
    if is_text:
        return cells.as_text(column).to_pandas()
    values = cells.as_numbers(column, name, grid.lines, grid.mark, declared=is_numeric)
    if cells.is_written(values) and pc.any(pc.equal(values, "NA")).as_py():
        grid.notices.append(f"'NA' in column {name!r} is kept as a symbol; leave a cell empty if it is missing")
    return values.to_pandas()
