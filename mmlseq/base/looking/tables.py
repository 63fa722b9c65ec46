"""The columns of a table that are clocks or ids rather than measurements, and rows that are out of order."""

from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from mmlseq.base.errors import notify
from mmlseq.base.looking.dates import holds_dates, seconds_between
from mmlseq.base.sequences import Sequences

DATES = "holds dates or times"
_CLOCK = "looks like a row number or a time"
_ID = "never returns to an earlier value, like an id; if it names the sequences, give it as the sequence"

_ROWS_TO_TELL = 30  # fewer rows could look like a clock by chance
_FIRST_ROWS = 2000  # most columns show within these that they are no clock
_MOST_COLUMNS = 50  # that are searched for a sign of disorder
_EPOCHS = [(3e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # 1979 to 2096, in seconds and their thousandths


class InSequences(Protocol):
    @property
    def table(self) -> pd.DataFrame: ...

    @property
    def sequences(self) -> Sequences: ...


class _Clock(NamedTuple):
    """``trust`` is highest for dates, and least for a table's own row labels. ``back`` is a row, in grouped order."""

    trust: int
    name: str
    back: int | None


def clocks_and_ids(source: InSequences, names: Collection[Hashable], ordered: bool) -> dict[Hashable, str]:
    """Why each of these columns is no measurement, for those that are not.

    Unless the rows are ``ordered``, a column that merely rises may be a measurement by which they were sorted.
    """
    columns = {name: source.table[name] for name in names}
    reasons: dict[Hashable, str] = {name: DATES for name, column in columns.items() if holds_dates(column)}
    if len(source.table) < _ROWS_TO_TELL:
        return reasons
    stretches = [source.sequences]
    for name, column in columns.items():
        runs = None if name in reasons else _runs_that_never_return(column)
        if runs is not None and _names_sequences(runs, source, columns, ordered):
            reasons[name] = _ID
            stretches.append(runs)
    for name, column in columns.items():
        if name not in reasons and any(_is_clock(column, sequences, ordered) for sequences in stretches):
            reasons[name] = _CLOCK
    return reasons


def note_disorder(source: InSequences, measured: Collection[Hashable], prefix: str = "") -> None:
    """Give a notice if the most trusted of the table's clocks go back, and none of them goes steadily on."""
    clocks = list(_clocks(source, measured))
    trust = max((clock.trust for clock in clocks), default=0)
    trusted = [clock for clock in clocks if clock.trust == trust]
    if not trusted or any(clock.back is None for clock in trusted):
        return
    _, name, row = trusted[0]
    remedy = "sort them" if len(source.sequences) > 1 else "sort them, or name the column of sequence ids"
    index = source.table.index
    label = index[source.sequences.group(np.arange(len(index)))[row or 0]]
    place = "line" if index.name == "line" else "row"
    notify(f"{prefix}{name} goes back at {place} {label}; rows are taken in the table's order, so {remedy}")


def _clocks(source: InSequences, measured: Collection[Hashable]) -> Iterator[_Clock]:
    table = source.table
    sequences = source.sequences
    others = [at for at, name in enumerate(table.columns) if name not in measured]
    for at in others[:_MOST_COLUMNS]:
        yield from _as_clock(f"column {table.columns[at]!r}", table.iloc[:, at], sequences)
    if isinstance(table.index, pd.RangeIndex) and table.index.step > 0:
        return
    labels = pd.Series(table.index.get_level_values(-1))
    if labels.dtype.kind not in "iu":
        yield from _as_clock("the index", labels, sequences)
    elif len(source.table) >= _ROWS_TO_TELL:
        steps = _steps(_numbers(labels, sequences), sequences)
        # Tables that were joined end to end start their labels again now and then.
        if np.count_nonzero(steps < 0) > 0.4 * np.count_nonzero(steps == steps):
            yield _Clock(0, "the index", _first_back(steps))


def _as_clock(name: str, column: pd.Series, sequences: Sequences) -> Iterator[_Clock]:
    """The column as a clock, if it is one that moves."""
    if holds_dates(column):
        rows = sequences.group(np.arange(len(column)))
        rows = rows if column.dtype.kind in "mM" else rows[:_FIRST_ROWS]  # text is slow to read as dates
        readings = [_within(steps, sequences) for steps in seconds_between(column.iloc[rows])]
        steps = min(readings, key=lambda steps: np.count_nonzero(steps < 0), default=np.zeros(0))
        if np.any(np.abs(steps) > 0):
            yield _Clock(2, name, _first_back(steps))
    elif len(column) >= _ROWS_TO_TELL and _is_clock(column, sequences, ordered=True):
        values = _numbers(column, sequences)
        steps = _steps(values, sequences)
        if np.any(np.abs(steps) > 0) and not _goes_round(values, steps):
            yield _Clock(1 + _is_epoch(values), name, _first_back(steps))


def _first_back(steps: np.ndarray) -> int | None:
    back = np.flatnonzero(steps < 0)
    return int(back[0]) + 1 if len(back) else None


def _numbers(column: pd.Series, sequences: Sequences) -> np.ndarray:
    return sequences.group(column.to_numpy(float, na_value=np.nan))


def _steps(values: np.ndarray, sequences: Sequences) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return _within(np.diff(values), sequences)


def _within(steps: np.ndarray, sequences: Sequences) -> np.ndarray:
    """NaN for a step from one sequence to the next."""
    firsts = sequences.offsets[1:-1]
    steps[firsts[firsts <= len(steps)] - 1] = np.nan
    return steps


def _is_clock(column: pd.Series, sequences: Sequences, ordered: bool) -> bool:
    if column.dtype.kind not in "fiu":
        return False
    values = _numbers(column, sequences)
    # A long column is read to its end only if its beginning gives some reason to.
    return all(_ticks(part, sequences, ordered) for part in (values[:_FIRST_ROWS], values))


def _ticks(values: np.ndarray, sequences: Sequences, ordered: bool) -> bool:
    steps = _steps(values, sequences)
    moves = steps[np.isfinite(steps) & (steps != 0)]
    if len(moves) < _ROWS_TO_TELL - 1:
        return len(values) == _FIRST_ROWS < sequences.n_rows or _is_epoch(values)
    rising = np.count_nonzero(moves > 0) / len(moves)
    onward = max(rising, 1 - rising)
    if (onward >= 0.9 and _are_regular(moves)) or (onward == 1 and ordered):
        return True
    return _goes_round(values, steps) or _is_epoch(values) or _numbers_each_row(values, sequences)


def _are_regular(moves: np.ndarray) -> bool:
    return bool(np.mean(np.isclose(moves, np.median(moves), rtol=0.01, atol=0)) >= 0.9)


def _goes_round(values: np.ndarray, steps: np.ndarray) -> bool:
    """Whether it mostly rises, and falls back to one value again and again, as the hour of the day does."""
    landings = values[1:][steps < 0]
    if len(landings) < 2 or np.count_nonzero(steps > 0) < 1.9 * len(landings):
        return False
    return _are_regular(steps[steps > 0]) and bool(np.mean(landings == np.median(landings)) >= 0.9)


def _is_epoch(values: np.ndarray) -> bool:
    """Whether they could be seconds since 1970, which lie close together for their size, and seldom repeat."""
    low = np.fmin.reduce(values)
    high = np.fmax.reduce(values)
    if not any(first < low < high < min(last, 1.1 * low) for first, last in _EPOCHS):
        return False
    distinct = np.unique(values[:_FIRST_ROWS])
    quartiles = np.nanquantile(distinct, [0.25, 0.75])
    evenly_spread = quartiles[1] - quartiles[0] > 0.4 * (np.nanmax(distinct) - distinct[0])
    return bool(len(distinct) >= _ROWS_TO_TELL and evenly_spread and high - low >= len(distinct) - 1)


def _numbers_each_row(values: np.ndarray, sequences: Sequences) -> bool:
    """Whether no value repeats within a sequence, on a grid so small that chance would repeat many."""
    if len(pd.unique(values[: sequences.offsets[1]])) < min(sequences.offsets[1], len(values)):
        return False
    owners = np.repeat(np.arange(len(sequences)), np.diff(np.minimum(sequences.offsets, len(values))))
    if not np.isfinite(values).all() or len(pd.unique(values + 1j * owners)) < len(values):
        return False
    if len(values) < sequences.n_rows:  # too little of a long sequence to tell, but enough to rule most columns out
        return True
    grid = np.unique(values)
    n_places = np.ptp(grid) / np.diff(grid).min() + 1
    return bool((sequences.lengths * (sequences.lengths - 1.0)).sum() / (2 * n_places) > 12)


def _runs_that_never_return(column: pd.Series) -> Sequences | None:
    """The runs of equal values, if no value has two runs and most runs have several rows."""
    try:
        for rows in (slice(_FIRST_ROWS), slice(None)):
            codes, distinct = pd.factorize(column.values[rows], use_na_sentinel=False)
            firsts = np.flatnonzero(np.diff(codes, prepend=-1))
            if len(firsts) > len(distinct) or 2 * len(firsts) > len(codes):
                return None
    except TypeError:  # cells that are lists, which reading the column will point out
        return None
    return Sequences(np.append(firsts, len(codes))) if len(firsts) > 1 else None


def _names_sequences(runs: Sequences, source: InSequences, columns: dict[Hashable, pd.Series], ordered: bool) -> bool:
    """Two runs may be a switch that was thrown once, and rows in no order may be sorted by an attribute."""
    if len(runs) > 2 and ordered:
        return True
    return any(
        _is_clock(column, runs, ordered=True) and _starts_again(column, runs, source) for column in columns.values()
    )


def _starts_again(clock: pd.Series, runs: Sequences, source: InSequences) -> bool:
    values = clock.to_numpy(float, na_value=np.nan)
    firsts = runs.offsets[1:-1]
    return len(source.sequences) == 1 and bool(np.all(values[firsts] < values[firsts - 1]))
