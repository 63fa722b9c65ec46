"""Snob's own input: a sample file (.s, .samp) and its variable set (.v, .vset)."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike
from mmlseq.base.limits import MAX_ALPHABET, MAX_ATTRIBUTES
from mmlseq.readers.text import naming, quoted, read_text

SAMPLE_SUFFIXES = (".s", ".samp")
_VARIABLE_SUFFIXES = (".v", ".vset")
_MAX_WHOLE = 2**53


@dataclass(frozen=True)
class SnobVariable:
    """One attribute. Reals and angles have an accuracy, angles a unit, and the other kinds a number of states."""

    name: str
    kind: Literal["real", "multistate", "binary", "angle"]
    accuracy: float | None = None
    unit: Literal["radians", "degrees"] | None = None
    n_states: int | None = None


@dataclass(frozen=True)
class SnobSample:
    """A sample, with every case in the file's order.

    Attributes
    ----------
    name : str
    table : DataFrame
        A column for each variable, indexed by the ``line`` on which the case starts. States are the strings
        ``"1"``, ``"2"``, ... as in any other column of symbols. NaN is a missing value.
    variables : tuple of SnobVariable
    cases : ndarray of int
        The case numbers, without their signs.
    excluded : ndarray of bool
        The cases that a negative number keeps out of the fit.
    """

    name: str
    table: pd.DataFrame
    variables: tuple[SnobVariable, ...]
    cases: np.ndarray
    excluded: np.ndarray


def is_snob_sample(path: PathLike) -> bool:
    """Whether the file is named as Snob's samples are."""
    return _has_suffix(Path(path), SAMPLE_SUFFIXES)


def read_snob(path: PathLike, variables: PathLike | None = None) -> SnobSample:
    """Read a Snob sample.

    Parameters
    ----------
    path : path-like
        The sample file.
    variables : path-like, optional
        The variable set. By default it is the .v or .vset file beside the sample that holds the set which the
        sample names, and failing that the one with the sample's own stem.

    Returns
    -------
    SnobSample
    """
    tokens = _Tokens(read_text(path))
    with naming(path):
        name, set_name = tokens.word("the sample's name"), tokens.word("the variable set's name")
        variables = variables or _find_variables(Path(path), set_name)
    set_tokens = _Tokens(read_text(variables))
    with naming(variables):
        declared = _parse_variables(set_tokens)
    with naming(path):
        complete = tuple(_with_accuracy(variable, tokens) for variable in declared)
        return _parse_cases(name, complete, tokens)


class _Tokens:
    """The words of a file, taken in order."""

    def __init__(self, text: str) -> None:
        self.words: list[str] = []
        counts = []
        for line in text.split("\n"):
            self.words += line.split()
            counts.append(len(self.words))
        self._counts = np.array(counts)
        self.taken = 0

    def lines(self, positions: np.ndarray | int) -> np.ndarray:
        return np.searchsorted(self._counts, positions, side="right") + 1

    def error(self, position: int, what: str) -> InputError:
        return InputError(f"line {self.lines(position)}: expected {what}, but found {quoted(self.words[position])}")

    def word(self, what: str) -> str:
        if self.taken == len(self.words):
            raise InputError(f"the file ends before {what}")
        self.taken += 1
        return self.words[self.taken - 1]

    def whole(self, what: str, low: int, high: int) -> int:
        word = self.word(what)
        if not re.fullmatch("[0-9]{1,18}", word) or not low <= int(word) <= high:
            raise self.error(self.taken - 1, f"{what} ({low} to {high:,})")
        return int(word)

    def positive(self, what: str) -> float:
        value = float(pd.to_numeric(self.word(what), errors="coerce"))
        if not 0 < value < np.inf:
            raise self.error(self.taken - 1, f"{what} (a positive number)")
        return value


def _has_suffix(path: Path, suffixes: Collection[str]) -> bool:
    return Path(path.name.lower().removesuffix(".gz")).suffix in suffixes


def _stem(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).stem


def _find_variables(sample: Path, set_name: str) -> Path:
    beside = sorted(each for each in sample.parent.iterdir() if _has_suffix(each, _VARIABLE_SUFFIXES))
    namesakes = [each for each in beside if _stem(each) == _stem(sample)]
    holders = (each for each in namesakes + beside if read_text(each).split(maxsplit=1)[:1] == [set_name])
    found = [*islice(holders, 1), *namesakes]
    if not found:
        raise InputError(f"no .v or .vset file beside it holds the variable set {quoted(set_name)}")
    return found[0]


def _parse_variables(tokens: _Tokens) -> list[SnobVariable]:
    tokens.word("the variable set's name")
    variables: dict[str, SnobVariable] = {}
    for _ in range(tokens.whole("the number of variables", 1, MAX_ATTRIBUTES)):
        name = tokens.word("the last variable")
        if name in variables:
            raise tokens.error(tokens.taken - 1, "a name that no other variable has")
        code = tokens.whole(f"the type of {quoted(name)}", 1, 4)
        if code == 2:
            n_states = tokens.whole(f"the number of states of {quoted(name)}", 1, MAX_ALPHABET)
            variables[name] = SnobVariable(name, "multistate", n_states=n_states)
        elif code == 3:
            if tokens.words[tokens.taken : tokens.taken + 1] == ["2"]:  # the count is optional
                tokens.taken += 1
            variables[name] = SnobVariable(name, "binary", n_states=2)
        else:
            variables[name] = SnobVariable(name, "real" if code == 1 else "angle")
    if tokens.taken < len(tokens.words):
        raise tokens.error(tokens.taken, f"the end of the file after {len(variables)} variable(s)")
    return list(variables.values())


def _with_accuracy(variable: SnobVariable, tokens: _Tokens) -> SnobVariable:
    if variable.kind == "angle":
        in_degrees = tokens.whole(f"the unit of {quoted(variable.name)}", 0, 1)
        variable = replace(variable, unit="degrees" if in_degrees else "radians")
    if variable.n_states is None:
        variable = replace(variable, accuracy=tokens.positive(f"the accuracy of {quoted(variable.name)}"))
    return variable


def _parse_cases(name: str, variables: tuple[SnobVariable, ...], tokens: _Tokens) -> SnobSample:
    n_cases = tokens.whole("the number of cases", 1, _MAX_WHOLE)
    start, width = tokens.taken, len(variables) + 1
    if (n_words := len(tokens.words) - start) != n_cases * width:
        raise InputError(
            f"line {tokens.lines(start - 1)} promises {n_cases:,} cases, each a case number and {width - 1} value(s), "
            f"so {n_cases * width:,} items, but {n_words:,} follow"
        )

    def column(at: int, what: str, whole_range: tuple[int, int] | None) -> np.ndarray:
        words = tokens.words[start + at :: width]
        values = pd.to_numeric(np.array(words, dtype=object), errors="coerce").astype(float)
        good = np.isfinite(values)
        if whole_range:
            good &= (values == np.floor(values)) & (whole_range[0] <= values) & (values <= whole_range[1])
        for row in np.flatnonzero(~good):
            if at == 0 or words[row].strip("="):
                raise tokens.error(start + at + int(row) * width, what)
        return values

    cases = column(0, "a case number", (-_MAX_WHOLE, _MAX_WHOLE)).astype(np.int64)
    columns: dict[str, object] = {}
    for at, variable in enumerate(variables, 1):
        if variable.n_states is None:
            columns[variable.name] = column(at, f"a number or = for {quoted(variable.name)}", None)
        else:
            what = f"a state from 1 to {variable.n_states} or = for {quoted(variable.name)}"
            states = pd.Series(column(at, what, (1, variable.n_states)))
            columns[variable.name] = states.map({state: str(int(state)) for state in states.dropna().unique()}).array
    lines = pd.Index(tokens.lines(start + width * np.arange(n_cases)), name="line")
    return SnobSample(name, pd.DataFrame(columns, index=lines), variables, np.abs(cases), cases < 0)
