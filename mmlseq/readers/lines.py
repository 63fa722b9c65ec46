"""Sequences of symbols, one to a line."""

import csv
import re
import sys

import pandas as pd

from mmlseq.base.errors import InputError, notify
from mmlseq.base.files import PathLike
from mmlseq.readers.text import NO_BREAK_SPACE, file_name, naming, read_text

_SAMPLE_LINES = 2000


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
    text = read_text(path)
    filled = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    lines = {number: line for number, line in filled.items() if not line.lstrip().startswith("# ")}
    with naming(path):
        if separator is None:
            separator = _separator(list(lines.values()))
        if len(separator) > 1:
            raise InputError(f"the separator must be one character, not {separator!r}")
        sequences = {number: _symbols(line, separator, number) for number, line in lines.items()}
        sequences = {number: symbols for number, symbols in sequences.items() if symbols}
        if not sequences:
            raise InputError("there are no sequences")
    if '"NA"' not in text and _is_padded(list(sequences.values())):
        notify(f"{file_name(path)}: NA pads the ends of lines, and is left out")
        for symbols in sequences.values():
            del symbols[len(symbols) - symbols.count("NA") :]
    first = next(iter(lines))
    if inner := [number for number in filled if number > first and number not in lines]:
        notify(f"{file_name(path)}: skipped {len(inner):,} line(s) that start with '# ', from line {inner[0]}")
    return pd.Series(list(sequences.values()), pd.Index(list(sequences), name="line"), object, "symbols")


def _is_padded(sequences: list[list[str]]) -> bool:
    """Whether the lines have one length, and NA occurs only after all of a line's other symbols."""
    if len(set(map(len, sequences))) > 1:
        return False
    tails = [symbols[symbols.index("NA") :] for symbols in sequences if "NA" in symbols]
    return bool(tails) and all(set(tail) == {"NA"} and len(tail) < len(sequences[0]) for tail in tails)


def _separator(lines: list[str]) -> str:
    sample = [line.strip() for line in lines[:: len(lines) // _SAMPLE_LINES + 1]]
    several = [line for line in sample if set(line) & set("\t,; ")]
    for mark in "\t,;":
        if sum(mark in line for line in several) > 0.9 * len(several):
            return mark
    return " "


def _symbols(line: str, separator: str, number: int) -> list[str]:
    """One string stands for each symbol, however often it occurs, which saves most of the memory."""
    return list(map(sys.intern, _split(line, separator, number)))


def _split(line: str, separator: str, number: int) -> list[str]:
    if separator == "":
        return list("".join(line.split()))
    if separator == " ":
        return line.split()
    if line.startswith('"'):  # R quotes its symbols, and pads short rows with a bare NA
        line = re.sub(f"({re.escape(separator)}NA)+$", "", line)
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
