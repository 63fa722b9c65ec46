"""Turning a column of cells into numbers or symbols, without ever guessing silently."""

from collections.abc import Hashable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mmlseq.base.errors import InputError
from mmlseq.readers.text import quoted

MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", "?", ".", "-", "--", "–", "—")
FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"
"""The start of text that a spreadsheet would run, after any apostrophes that guard it."""

_GAPS = " '\u2019\u00a0\u202f"
_THOUSANDS = {".": "," + _GAPS, ",": "." + _GAPS}
NUMBER = {
    mark: rf"^[-+−]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][-+−]?\d+)?|(?i:inf|infinity))$"
    for mark, groups in _THOUSANDS.items()
}
"""The pattern of a number, for each decimal mark."""

_AMBIGUOUS = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}$"
_DECORATED = r"^(?:[-+(<>~$€£¥ ]*\d+(?:,\d{3})*(?:[.,]\d+)? ?[-)%°$€£¥]?|[-+]?\d*[.,]\d+ ?[a-zA-Zµ/]{1,4})$"
_IDENTIFIER = r"^(?:0\d|\d{17})"
_PROBE = 200


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def is_written(column: pa.Array) -> bool:
    """Whether the column holds cells as they were written, rather than numbers."""
    return pa.types.is_large_string(column.type)


def characters(cells: pa.Array) -> np.ndarray:
    """The bytes of a column of large strings. A look at these saves many a slow pass over its cells."""
    _, offsets, content = cells.buffers()
    starts = np.frombuffer(offsets or bytes(8), np.int64)
    return np.frombuffer(content or b"", np.uint8)[starts[cells.offset] : starts[cells.offset + len(cells)]]


def holds(cells: pa.Array, marks: str) -> bool:
    return any((characters(cells) == ord(mark)).any() for mark in marks)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells prove, if they prove just one."""
    sample = pa.array(cells, pa.string())
    with_point = matches(sample, NUMBER["."])
    with_comma = matches(sample, NUMBER[","])
    proves_point = (with_point & ~with_comma).any()
    proves_comma = (with_comma & ~with_point).any()
    if proves_point == proves_comma:
        return None
    return "." if proves_point else ","


def as_text(cells: pa.Array) -> pa.Array:
    """The cells as they are written. Only an empty one is missing."""
    return pc.if_else(pc.equal(cells, ""), None, cells)


def unguard(cells: pa.Array) -> pa.Array:
    """Take off the apostrophe that keeps a spreadsheet from running text as a formula."""
    if not holds(cells, "'"):
        return cells
    return pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")


def is_missing(cells: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(cells.fill_null("")), pa.array(MISSING))


def as_numbers(cells: pa.Array, name: Hashable, lines: np.ndarray, mark: str | None, *, declared: bool) -> pa.Array:
    """The column as numbers or, if it is not ``declared`` numeric and is mostly words, as text.

    ``mark`` is the file's decimal mark where that is known. It settles cells such as 1,234.
    """
    text = as_text(cells)
    if mark is None and _may_have_thousands_points(text):
        mark = ","
    numbers = _plain_numbers(text, mark)
    if numbers is None:
        if not declared and not _mostly_numbers(text):
            return text
        present = pc.if_else(is_missing(cells), None, cells)
        numbers = _plain_numbers(present, mark)
        if numbers is None:
            numbers = _spelt_numbers(present, name, lines, mark, declared)
    return text if not declared and _are_identifiers(text, numbers) else numbers


def _may_have_thousands_points(cells: pa.Array) -> bool:
    """Whether the cells are such as 869 and 1.228: some are hundreds, and every point has three digits after it."""
    if not holds(cells, "."):
        return False
    present = cells.filter(pc.invert(is_missing(cells)))
    is_hundreds = matches(present, r"^[-+−]?[1-9]\d\d$")
    return bool(is_hundreds.any() and matches(present, NUMBER[","]).all())


def _are_identifiers(text: pa.Array, numbers: pa.Array) -> bool:
    """Whether the cells are whole numbers of which some would lose a leading zero, or their last digits."""
    if holds(text, ".,"):
        return False
    if pa.types.is_floating(numbers.type) and pc.any(pc.less(pc.floor(numbers), numbers)).as_py():
        return False
    suspects = text.filter(pc.or_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 16)))
    return bool(matches(suspects, _IDENTIFIER).any())


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        cells[:_PROBE].cast(kind)  # a cast that fails is slow, so fail on a few cells
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def _plain_numbers(cells: pa.Array, mark: str | None = None) -> pa.Array | None:
    if mark == ",":
        if holds(cells, "."):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    may_be_whole = cells.null_count < len(cells) and not holds(cells, ".xX")  # Arrow would read hexadecimal
    integers = _cast(cells, pa.int64()) if may_be_whole else None
    return _cast(cells, pa.float64()) if integers is None else integers


def _mostly_numbers(cells: pa.Array) -> bool:
    counted = pc.value_counts(cells)
    counts = np.asarray(counted.field("counts")) * ~np.asarray(is_missing(counted.field("values")))
    numeric = matches(counted.field("values"), "|".join([*NUMBER.values(), _DECORATED]))
    return bool(2 * counts[numeric].sum() >= counts.sum())


def _spelt_numbers(cells: pa.Array, name: Hashable, lines: np.ndarray, mark: str | None, declared: bool) -> pa.Array:
    """Numbers with decimal commas, thousands separators or typographic minus signs."""

    def refuse(bad: np.ndarray, problem: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            others = int(bad.sum()) - 1
            more = f" (and {others:,} more in this column)" if others else ""
            raise InputError(f"line {lines[row]}, column {name!r}: {quoted(cells[row].as_py())}{more} {problem}")

    present = np.asarray(cells.is_valid())
    strays = {each: present & ~matches(cells, pattern) for each, pattern in NUMBER.items()}
    best = min(strays, key=lambda each: (strays[each].sum(), each != mark))
    remedy = "correct it or leave the cell empty" + ("" if declared else ", or declare the column categorical")
    refuse(strays[best], f"is not a number; {remedy}")
    if not any(each.any() for each in strays.values()):
        doubtful = matches(cells, _AMBIGUOUS)
        if mark is not None:
            doubtful = doubtful & ~np.asarray(pc.match_substring(cells, mark).fill_null(False))
        remedy = "save it as CSV with commas between cells, decimal points and no thousands separators"
        refuse(doubtful, f"may hold a decimal mark or a thousands separator; {remedy}")
    cells = pc.replace_substring_regex(cells, f"[{_THOUSANDS[best]}]", "")
    cells = pc.replace_substring(cells, ",", ".")
    cells = pc.replace_substring(cells, "−", "-")
    return _plain_numbers(cells)
