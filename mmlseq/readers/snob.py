"""Snob's own input: a sample file (.s, .samp) and its variable set (.v, .vset)."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError, notify
from mmlseq.base.files import PathLike
from mmlseq.base.limits import MAX_ALPHABET, MAX_ATTRIBUTES
from mmlseq.readers.text import file_name, naming, quoted, read_text

SAMPLE_SUFFIXES = (".s", ".samp")
_VARIABLE_SUFFIXES = (".v", ".vset")
_MAX_WHOLE = 2**53
_CASE_NUMBERS = (-_MAX_WHOLE, _MAX_WHOLE)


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
        Those to fit. An idle variable, which has a negative type, is only in the table.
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

    Notes
    -----
    Both files are words separated by white space. The variable set has a name, a count, and each variable's name and
    type: 1 real, 2 multistate (then its number of states), 3 binary, 4 angle. A negative type makes a variable idle.
    The sample has a name, the set's name, each real's accuracy, each angle's unit (0 radians, 1 degrees) and accuracy,
    the number of cases, and each case's number and values.

    States count from 1, and are read as the symbols "1", "2", ... A run of ``=`` is a missing value, and a negative
    case number keeps the case out of the fit. As in Snob, a title may fill its line, the rest of a line is skipped
    after a variable or a case, and reading stops at the stated number of cases.
    """
    text = read_text(path)
    try:
        # Files that hold exactly the words they promise can be read whatever their line breaks.
        return _read(path, variables, _Tokens(text, by_line=False))
    except InputError:
        return _read(path, variables, _Tokens(text, by_line=True))


def _read(path: PathLike, variables: PathLike | None, tokens: "_Tokens") -> SnobSample:
    with naming(path):
        name = tokens.title("the sample's name")
        set_name = tokens.title("the variable set's name")
        variables = variables or _find_variables(Path(path), set_name, tokens.by_line)
    set_tokens = _Tokens(read_text(variables), tokens.by_line)
    with naming(variables):
        declared, idle = _parse_variables(set_tokens)
    with naming(path):
        complete = [_with_accuracy(variable, tokens) for variable in declared]
        places = _case_places(len(complete) + 1, tokens)
        cases = _numbers(tokens, places[:, 0], "a case number", _CASE_NUMBERS, may_be_missing=False).astype(np.int64)
        columns = {variable.name: _column(variable, tokens, places[:, at]) for at, variable in enumerate(complete, 1)}
    for file, notices in [(variables, set_tokens.notices), (path, tokens.notices)]:
        for notice in notices:
            notify(f"{file_name(file)}: {notice}")
    table = pd.DataFrame(columns, index=pd.Index(tokens.lines[places[:, 0]], name="line"))
    active = tuple(variable for variable in complete if variable.name not in idle)
    return SnobSample(name, table, active, np.abs(cases), cases < 0)


class _Tokens:
    """The words of a file, taken in order. With ``by_line``, line ends count as they do for Snob."""

    def __init__(self, text: str, by_line: bool) -> None:
        counts = [len(line.split()) for line in text.split("\n")]
        self.words = np.array(text.split(), dtype=object)
        self.lines = np.repeat(np.arange(1, len(counts) + 1), counts)
        self._line_ends = np.repeat(np.cumsum(counts), counts)
        self.by_line = by_line
        self.taken = 0
        self.notices: list[str] = []

    def end_entry(self) -> None:
        if self.by_line:
            self.taken = int(self._line_ends[self.taken - 1])

    def title(self, what: str) -> str:
        start = self.taken
        self.word(what)
        self.end_entry()
        return " ".join(self.words[start : self.taken])

    def leave(self, position: int, after: str) -> None:
        """Pass over words that nothing asks for, as Snob does."""
        if not self.by_line:
            raise self.error(position, f"nothing after {after}")
        self.notices.append(f"from line {self.lines[position]}, what follows {after} is ignored, as Snob ignores it")

    def error(self, position: int, what: str) -> InputError:
        return InputError(f"line {self.lines[position]}: expected {what}, but found {quoted(self.words[position])}")

    def word(self, what: str) -> str:
        if self.taken == len(self.words):
            raise InputError(f"the file ends before {what}")
        self.taken += 1
        return self.words[self.taken - 1]

    def whole(self, what: str, low: int, high: int) -> int:
        word = self.word(what)
        if not re.fullmatch("-?[0-9]{1,18}", word) or not low <= int(word) <= high:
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


def _find_variables(sample: Path, set_name: str, by_line: bool) -> Path:
    beside = sorted(each for each in sample.parent.iterdir() if _has_suffix(each, _VARIABLE_SUFFIXES))
    namesakes = [each for each in beside if _stem(each) == _stem(sample)]
    for candidate in namesakes + beside:
        tokens = _Tokens(read_text(candidate), by_line)
        if len(tokens.words) and tokens.title("its name") == set_name:
            return candidate
    if not namesakes:
        raise InputError(f"no .v or .vset file beside it holds the variable set {quoted(set_name)}")
    return namesakes[0]


def _parse_variables(tokens: _Tokens) -> tuple[list[SnobVariable], set[str]]:
    """The variables, and the names of those that are idle."""
    tokens.title("the variable set's name")
    variables: dict[str, SnobVariable] = {}
    idle = set()
    for number in range(1, 1 + tokens.whole("the number of variables", 1, MAX_ATTRIBUTES)):
        name = tokens.word("the last variable")
        while name in variables:
            tokens.notices.append(f"variable {number} repeats the name {quoted(name)}, so _{number} is added to it")
            name = f"{name}_{number}"
        code = tokens.whole(f"the type of {quoted(name)}", -4, 4)
        if code == 0:
            raise tokens.error(tokens.taken - 1, f"the type of {quoted(name)} (1 to 4, or -1 to -4 if it is idle)")
        if code < 0:
            idle.add(name)
        variables[name] = _parse_variable(name, abs(code), tokens)
        tokens.end_entry()
    if len(idle) == len(variables):
        raise InputError("every variable has a negative type, which makes it idle")
    if tokens.taken < len(tokens.words):
        tokens.leave(tokens.taken, f"the {len(variables)} variable(s) that the file states")
    return list(variables.values()), idle


def _parse_variable(name: str, code: int, tokens: _Tokens) -> SnobVariable:
    if code == 2:
        n_states = tokens.whole(f"the number of states of {quoted(name)}", 1, MAX_ALPHABET)
        return SnobVariable(name, "multistate", n_states=n_states)
    if code == 3:
        if "2" in tokens.words[tokens.taken : tokens.taken + 1]:  # the count is optional
            tokens.taken += 1
        return SnobVariable(name, "binary", n_states=2)
    return SnobVariable(name, "real" if code == 1 else "angle")


def _with_accuracy(variable: SnobVariable, tokens: _Tokens) -> SnobVariable:
    if variable.kind == "angle":
        in_degrees = tokens.whole(f"the unit of {quoted(variable.name)}", 0, 1)
        variable = replace(variable, unit="degrees" if in_degrees else "radians")
    if variable.n_states is None:
        variable = replace(variable, accuracy=tokens.positive(f"the accuracy of {quoted(variable.name)}"))
    return variable


def _case_places(width: int, tokens: _Tokens) -> np.ndarray:
    """For each case, the positions among the words of its number and its values."""
    n_cases = tokens.whole("the number of cases", 1, _MAX_WHOLE)
    promise = f"line {tokens.lines[tokens.taken - 1]} promises {n_cases:,} cases"
    starts: list[int] = []
    surplus = []
    while len(starts) < n_cases:
        if tokens.taken + width > len(tokens.words):
            raise InputError(f"{promise}, each a case number and {width - 1} value(s), but {len(starts):,} follow")
        starts.append(tokens.taken)
        tokens.taken += width
        tokens.end_entry()
        if tokens.taken > starts[-1] + width:
            surplus.append(starts[-1] + width)
    if surplus:
        tokens.leave(surplus[0], f"a case's {width - 1} value(s) on its line")
    if tokens.taken < len(tokens.words):
        tokens.leave(tokens.taken, f"the {n_cases:,} cases that the file states")
    return np.add.outer(starts, np.arange(width))


def _column(variable: SnobVariable, tokens: _Tokens, places: np.ndarray) -> object:
    if variable.n_states is None:
        return _numbers(tokens, places, f"a number or = for {quoted(variable.name)}")
    what = f"a state from 1 to {variable.n_states} or = for {quoted(variable.name)}"
    states = pd.Series(_numbers(tokens, places, what, (1, variable.n_states)))
    return states.map({state: str(int(state)) for state in states.dropna().unique()}).array


def _numbers(
    tokens: _Tokens,
    places: np.ndarray,
    what: str,
    whole_range: tuple[int, int] | None = None,
    may_be_missing: bool = True,
) -> np.ndarray:
    words = tokens.words[places]
    values = pd.to_numeric(words, errors="coerce").astype(float)
    good = np.isfinite(values)
    if whole_range:
        low, high = whole_range
        good &= (values == np.floor(values)) & (low <= values) & (values <= high)
    for row in np.flatnonzero(~good):
        if words[row].strip("=") or not may_be_missing:
            raise tokens.error(places[row], what)
    return values
