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
_IDENTIFIER = r"^(?:0\d|\d{17})"  # a number would lose the leading zero, or the last digits
_PROBE = 200


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells prove, if they prove just one."""
    sample = pa.array(cells, pa.string())
    point, comma = matches(sample, NUMBER["."]), matches(sample, NUMBER[","])
    proven = [mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()]
    return proven[0] if len(proven) == 1 else None


def as_text(cells: pa.Array) -> pa.Array:
    """The cells as they are written. Only an empty one is missing."""
    return pc.if_else(pc.equal(cells, ""), None, cells)


def unguard(cells: pa.Array) -> pa.Array:
    """Take off the apostrophe that keeps a spreadsheet from running text as a formula."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")


def is_missing(cells: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(cells.fill_null("")), pa.array(MISSING))


def as_numbers(cells: pa.Array, name: Hashable, lines: np.ndarray, mark: str | None, *, declared: bool) -> pa.Array:
    """The column as numbers or, if it is not ``declared`` numeric and is mostly words, as text.

    ``mark`` is the file's decimal mark where that is known. It settles cells such as 1,234.
    """
    text = as_text(cells)
    numbers = None if mark == "," else _plain_numbers(text)
    if numbers is None:
        present = pc.if_else(is_missing(cells), None, cells)
        if not declared and not _mostly_numbers(present):
            return text
        numbers = None if mark == "," else _plain_numbers(present)
        if numbers is None:
            numbers = _spelt_numbers(present, name, lines, mark, declared)
    if not declared and _whole(numbers) and matches(text, _IDENTIFIER).any() and not matches(text, "[.,]").any():
        return text
    return numbers


def _whole(numbers: pa.Array) -> bool:
    return pa.types.is_integer(numbers.type) or bool(pc.all(pc.equal(pc.floor(numbers), numbers)).as_py())


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        cells[:_PROBE].cast(kind)  # a cast that fails is slow, so fail on a few cells
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def _plain_numbers(cells: pa.Array) -> pa.Array | None:
    reals = _cast(cells, pa.float64())
    integers = _cast(cells, pa.int64()) if reals is not None and _whole(reals) else None
    return reals if integers is None else integers


def _mostly_numbers(cells: pa.Array) -> bool:
    counted = pc.value_counts(cells.drop_null())
    counts = np.asarray(counted.field("counts"))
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
