"""Covariates' effects with intervals, by the parametric bootstrap: as slopes, and as curves to draw."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError
from mmlseq.engine.tables import TableSource
from mmlseq.families.angles import wrapped
from mmlseq.families.columns import numbers
from mmlseq.model.applying.driving import require_covariates
from mmlseq.model.finding.adapting import adapted_to
from mmlseq.model.judging.slopes import chains_at, curves_of, read_setting, slopes_of
from mmlseq.model.judging.uncertainty import check_replicates, intervals, replicates
from mmlseq.model.state import State

_POINTS = 61
_TRIMMED = 0.005  # of a covariate's values at each end, where a curve would say little


def effects(state: State, source: TableSource | None, level: float, count: int, seed: int | None) -> pd.DataFrame:
    shares = check_replicates(level, count)
    slopes = list(slopes_of(state))
    keys = [(slope.term, slope.on, name) for slope in slopes for name in state.index]
    estimates = np.ravel([slope.values for slope in slopes])
    columns = {"estimate": estimates}
    if source is not None and slopes:
        drawn = replicates(adapted_to(source, state), source, count, seed)
        draws = np.array([np.ravel([slope.values for slope in slopes_of(each)]) for each in drawn])
        with np.errstate(invalid="ignore"):  # a step that is forbidden has no logit
            columns = intervals(estimates, draws - estimates, shares)
    index = pd.MultiIndex.from_frame(pd.DataFrame(keys, columns=["term", "on", "class"]))
    table = pd.DataFrame(columns, index)[~np.isnan(estimates)]
    return table.set_axis(_in_order_of_appearance(table.index))


def _in_order_of_appearance(index: Any) -> pd.MultiIndex:
    codes, levels = zip(*[pd.factorize(index.get_level_values(name)) for name in index.names], strict=True)
    return pd.MultiIndex(levels, codes, names=index.names)


def effect_curves(
    state: State, source: TableSource, covariates: Iterable[Hashable] | None, level: float, count: int, seed: int | None
) -> pd.DataFrame:
    shares = check_replicates(level, count)
    used = state.layout.covariates
    columns = used if covariates is None else list(covariates)
    if not used:
        raise InputError("this model uses no covariates")
    if unused := [column for column in columns if column not in used]:
        raise InputError(f"the model does not use {unused[0]!r}; its covariates are {', '.join(map(repr, used))}")
    state = adapted_to(source, state)
    drawn = list(replicates(state, source, count, seed))
    return pd.concat(
        [_curves(state, drawn, _grid(state, source, column), shares) for column in columns], ignore_index=True
    )


def _grid(state: State, source: TableSource, column: Hashable) -> pd.Series:
    levels = next(each.levels for each in state.layout.sources if each.column == column)
    if levels is not None:
        return pd.Series(levels, name=column, dtype=object)
    values = numbers(source.column(column))
    if np.isnan(values).all():
        raise InputError(f"column {column!r} has no values")
    low, high = np.nanquantile(values, [_TRIMMED, 1 - _TRIMMED])
    return pd.Series(np.linspace(low, high, _POINTS), name=column)


def _curves(state: State, drawn: list[State], grid: pd.Series, shares: tuple[float, float]) -> pd.DataFrame:
    sources = read_setting(state, grid.to_frame())
    names, estimates, turns = zip(*curves_of(state, grid.name, sources), strict=True)
    errors = np.array([[values for _, values, _ in curves_of(each, grid.name, sources)] for each in drawn]) - estimates
    for at in np.flatnonzero(turns):
        errors[:, at] = wrapped(errors[:, at], turns[at])
    keys = {"covariate": [grid.name], "quantity": names, "class": state.index, "value": grid}
    table = pd.MultiIndex.from_product(list(keys.values()), names=list(keys)).to_frame(index=False)
    results = intervals(np.array(estimates), errors, shares)
    return table.assign(**{name: values.swapaxes(1, 2).ravel() for name, values in results.items()})


def transitions_at(state: State, covariates: Any) -> np.ndarray:
    table = covariates if isinstance(covariates, pd.DataFrame) else pd.DataFrame([covariates])
    drivers = state.layout.drivers
    for column in (term.column for term in (drivers.transitions if state.hypothesis.order else drivers.starts)):
        require_covariates(table if column in table and table[column].notna().all() else None, [column])
    transitions = chains_at(state, read_setting(state, table), len(table))[1]
    return transitions if table is covariates else transitions[0]
