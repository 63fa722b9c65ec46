"""Sequences of symbols, one to a line."""

import csv

import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike
from mmlseq.readers.text import NO_BREAK_SPACE, naming, read_text


def read_sequences(path: PathLike, *, separator: str | None = None) -> pd.Series:
    """Read a text file, gzipped or not, that has one sequence of symbols on each line and no header.

    Parameters
    ----------
    path : path-like
        The file, or ``"-"`` for standard input. Blank lines, and comments that start with ``"# "``, are skipped.
    separator : str, optional
        The character between symbols, which may then hold spaces or be quoted; or ``""`` if every character is a
        symbol. By default a tab, comma or semicolon if that is what most lines with several symbols use, else spaces.

    Returns
    -------
    Series
        Lists of strings. The index, ``line``, is the line in the file.
    """
    numbered = enumerate(read_text(path).split("\n"), 1)
    lines = {number: line for number, line in numbered if line.strip() and not line.lstrip().startswith("# ")}
    with naming(path):
        if separator is not None and len(separator) > 1:
            raise InputError(f"the separator must be one character, not {separator!r}")
        separator = _separator(list(lines.values())) if separator is None else separator
        shared: dict[str, str] = {}  # one string for each symbol, however often it occurs
        lists = {n: [shared.setdefault(s, s) for s in _split(line, separator, n)] for n, line in lines.items()}
        lists = {number: symbols for number, symbols in lists.items() if symbols}
        if not lists:
            raise InputError("there are no sequences")
    return pd.Series(list(lists.values()), pd.Index(list(lists), name="line"), object, "symbols")


def _separator(lines: list[str]) -> str:
    several = [text for line in lines[:: len(lines) // 2000 + 1] if set(text := line.strip()) & set("\t,; ")]
    for mark in "\t,;":
        if sum(mark in line for line in several) > 0.9 * len(several):
            return mark
    return " "


def _split(line: str, separator: str, number: int) -> list[str]:
    if separator == "":
        return list("".join(line.split()))
    if separator == " ":
        return line.split()
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"line {number}: {error}") from None
    symbols = [field.replace(NO_BREAK_SPACE, " ").strip() for field in fields]
    while symbols and not symbols[-1]:  # a spreadsheet pads short rows
        symbols.pop()
    if "" in symbols:
        raise InputError(f"line {number}: symbol {symbols.index('') + 1} is empty; give gaps a symbol of their own")
    return symbols
