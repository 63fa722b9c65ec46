"""Turning a column of cells into numbers or symbols, without ever guessing silently."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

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
_WORTH_A_THREAD = 20_000


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def in_threads(work: Callable[[Any], Any], parts: Sequence[Any], size: int) -> list[Any]:
    """Arrow's functions use one core each, but let other threads run. ``size`` counts each part's cells or bytes."""
    if len(parts) < 2 or size < _WORTH_A_THREAD:
        return list(map(work, parts))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, parts))


def is_written(column: pa.Array) -> bool:
    """Whether the column holds cells as they were written, rather than numbers."""
    return pa.types.is_large_string(column.type)


def _offsets(cells: pa.Array) -> np.ndarray:
    return np.frombuffer(cells.buffers()[1] or bytes(8), np.int64)[cells.offset : cells.offset + len(cells) + 1]


def characters(cells: pa.Array) -> np.ndarray:
    """The bytes of a column of large strings. A look at these saves many a slow pass over its cells."""
    return np.frombuffer(cells.buffers()[2] or b"", np.uint8)[slice(*_offsets(cells)[[0, -1]])]


def holds(cells: pa.Array, marks: str) -> bool:
    return any((characters(cells) == ord(mark)).any() for mark in marks)


def has_empty(cells: pa.Array) -> bool:
    return bool((_offsets(cells)[1:] == _offsets(cells)[:-1]).any())


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells prove, if they prove just one."""
    sample = pa.array(cells, pa.string())
    point, comma = matches(sample, NUMBER["."]), matches(sample, NUMBER[","])
    proven = [mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()]
    return proven[0] if len(proven) == 1 else None


def as_text(cells: pa.Array) -> pa.Array:
    """The cells as they are written. Only an empty one is missing."""
    return pc.if_else(pc.equal(cells, ""), None, cells) if has_empty(cells) else cells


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
    numbers = _plain_numbers(text, mark)
    if numbers is None:
        if not declared and not _mostly_numbers(text):
            return text
        present = pc.if_else(is_missing(cells), None, cells)
        numbers = _plain_numbers(present, mark)
        if numbers is None:
            numbers = _spelt_numbers(present, name, lines, mark, declared)
    return text if not declared and _are_identifiers(text, numbers) else numbers


def _are_identifiers(text: pa.Array, numbers: pa.Array) -> bool:
    """Whether the cells are whole numbers of which some would lose a leading zero, or their last digits."""
    if pa.types.is_floating(numbers.type) and any(
        pc.any(pc.less(pc.floor(some), some)).as_py() for some in (numbers[:_PROBE], numbers)
    ):
        return False
    long = pc.greater(pc.max(pc.binary_length(text)), 16).as_py()
    suspects = text if long else text.filter(pc.starts_with(text, "0")).unique()
    return bool(matches(suspects, _IDENTIFIER).any() and not matches(text, "[.,]").any())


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
            row, others = int(bad.argmax()), int(bad.sum()) - 1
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
        refuse(doubtful, "may hold a decimal mark or a thousands separator; save it with plain decimal points")
    for old, new in [*((group, "") for group in _THOUSANDS[best]), (",", "."), ("−", "-")]:
        cells = pc.replace_substring(cells, old, new)
    return _plain_numbers(cells)
