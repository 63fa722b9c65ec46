"""The chances of the hidden states at rows that are yet to come, whose covariates the user supplies."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import repeat

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError, notify
from mmlseq.engine.inputs import read_source, source_of
from mmlseq.engine.tables import TableSource, column_of
from mmlseq.families import Input
from mmlseq.kernels.paths import draw_forward
from mmlseq.model.state import State

_CELLS_AT_ONCE = 2**22


def require_covariates(covariates: object, names: Iterable[Hashable]) -> None:
    if not isinstance(covariates, pd.DataFrame | None):
        raise InputError("covariates= takes a DataFrame, with a column for each covariate")
    if covariates is None and (listed := ", ".join(map(repr, dict.fromkeys(names)))):
        raise InputError(f"the model depends on {listed}; give their values as covariates= (--covariates)")


def note_missing_drivers(state: State, table: pd.DataFrame, first_rows: np.ndarray | None = None) -> None:
    """``first_rows`` marks those that begin a sequence, which no step leads into. Without it, every row counts."""
    drivers = state.layout.drivers
    in_chain = first_rows is not None and state.hypothesis.order
    for terms, of_starts in ((drivers.transitions, False), (drivers.starts, True)):
        for name, term in {term.column: term for term in terms if drivers.scaled and term.column in table}.items():
            missing = column_of(table, name).isna().to_numpy()
            if count := np.count_nonzero(missing & (first_rows == of_starts) if in_chain else missing):
                stand_in = "an even blend of its levels" if term.levels else "its mean effect in the fitted data"
                acts_on = "the starts" if of_starts else "the transitions"
                notify(f"{name!r} is missing in {count:,} of the rows where it drives {acts_on}; they take {stand_in}")


def note_missing_in(state: State, source: TableSource) -> None:
    if state.layout.drivers:
        note_missing_drivers(state, source.table, source.sequences.ungroup(source.sequences.first_rows()))


def future_drivers(
    state: State,
    covariates: pd.DataFrame | None,
    rows: np.ndarray,
    past: Mapping[Input, np.ndarray],
    starting: bool = False,
) -> np.ndarray:
    """(sequences, steps, terms), from the (sequences, steps) ``rows`` of the covariates.

    ``past`` has each source's (sequences, reach) values before them. Only where a sequence is ``starting``, or rows are
    independent, are the starts' covariates needed.
    """
    drivers = state.layout.drivers
    needed = drivers.terms if starting or not state.hypothesis.order else drivers.transitions
    names = [term.column for term in needed]
    require_covariates(covariates, names)
    if covariates is None or not names:
        return np.zeros((*rows.shape, len(drivers.terms)))
    note_missing_drivers(state, covariates.iloc[np.unique(rows)])
    reach = state.layout.reach
    sources = {}
    for source in map(source_of, drivers.inputs):
        values = np.full((len(rows), reach + rows.shape[1]), np.nan)
        values[:, :reach] = past.get(source, np.nan)
        if source.column in names:
            values[:, reach:] = read_driver(state, source, covariates)[rows]
        sources[source] = values.ravel()
    places = np.tile(np.arange(reach + rows.shape[1]), len(rows))
    return drivers.at_rows(sources, places).reshape(len(rows), -1, len(drivers.terms))[:, reach:]


def read_driver(state: State, source: Input, covariates: pd.DataFrame) -> np.ndarray:
    column = column_of(covariates, source.column)
    state.layout.drivers.check(column)
    return read_source(source, column, modelled=False)


def arrivals_by_step(state: State, drivers: np.ndarray) -> Iterator[np.ndarray]:
    """For each step of (sequences, steps, terms) drivers, what `States.arrivals` gives."""
    if not state.layout.drivers:
        return repeat(state.states.arrivals(drivers[:, 0]), drivers.shape[1])
    return (state.states.arrivals(drivers[:, step]) for step in range(drivers.shape[1]))


def ahead(state: State, last: np.ndarray | None, drivers: np.ndarray) -> np.ndarray:
    """(sequences, steps, hidden states), from the probabilities at each sequence's ``last`` row, if it has one."""
    n = len(state.hidden_chain[0])
    probabilities = np.empty((*drivers.shape[:2], n))
    for step, arrivals in enumerate(arrivals_by_step(state, drivers)):
        last = arrivals[:, n] if last is None else (last[:, None] @ arrivals[:, :n])[:, 0]
        probabilities[:, step] = last
    return probabilities


def draw_states(state: State, first_rows: np.ndarray, drivers: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A path of hidden states, given each row's own drivers."""
    path = np.zeros(len(first_rows) + 1, np.int64)
    uniforms = random.random(len(first_rows))
    size = _CELLS_AT_ONCE // len(state.hidden_chain[0]) ** 2 + 1 if state.layout.drivers else len(path)
    for first in range(0, len(first_rows), size):
        rows = slice(first, first + size)
        cumulative = state.states.arrivals(drivers[rows]).cumsum(2)
        draw_forward(first_rows[rows], cumulative / cumulative[..., -1:], uniforms[rows], path[first:])
    return path[1:]
