"""Missing values, filled in from the whole of their sequences."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.engine.layout import Attribute
from mmlseq.engine.states import state_parameters
from mmlseq.engine.tables import TableSource
from mmlseq.families import optional
from mmlseq.kernels.sweep import MEMBERSHIPS
from mmlseq.model.applying.predictive import Numbers, Predictive, attribute_predictives
from mmlseq.model.applying.reading import naming_impossible_rows
from mmlseq.model.applying.windows import Windows
from mmlseq.model.state import State


def impute(state: State, source: TableSource) -> pd.DataFrame:
    with naming_impossible_rows(source):
        memberships = source.load(state.layout).of_states(state.hypothesis, False, MEMBERSHIPS)
    windows = Windows(state, source, memberships) if state.layout.has_inputs else None
    filled = source.table.copy()
    for attribute in state.layout.attributes:
        for name, missing in zip(attribute.columns, missing_cells(attribute, source), strict=True):
            if not missing.any():
                continue
            if windows is not None and len(attribute.columns) == 1:
                guesses = windows.guesses(attribute, source.sequences.ungroup(np.arange(source.n_rows))[missing])
            else:
                guesses = _guesses(
                    state, source, attribute, name, missing, source.sequences.ungroup(memberships)[missing]
                )
            column = source.column(name)
            if guesses is not None and not attribute.scale.numeric:
                guesses = _as_spelt_in(
                    column.dropna().drop_duplicates(), state.layout.families[attribute.name], guesses
                )
            if guesses is not None:
                filled[name] = _filled(column, missing, guesses, attribute.scale.numeric)
    return filled


def missing_cells(attribute: Attribute, source: TableSource) -> list[np.ndarray]:
    """For each of its columns, in the table's order. An angle may be missing although its cell is not empty."""
    columns = source.columns(attribute.name)
    if attribute.scale.circular:
        return list(np.isnan(attribute.family.read(columns)).reshape(source.n_rows, -1).T)
    return [column.isna().to_numpy() for column in columns]


def _guesses(
    state: State, source: TableSource, attribute: Attribute, name: Hashable, missing: np.ndarray, weights: np.ndarray
) -> Any:
    """For a column of an attribute without inputs. Within a group, what is present informs what is missing."""
    parameters = state_parameters(state.layout, state.hypothesis)[0]
    predictive: Predictive | None = dict(attribute_predictives(state, attribute, parameters, None)).get(name)
    if predictive is None:
        return None
    guesses = predictive.guess(weights)
    group = [other[missing] for other in source.columns(attribute.name)]
    informed = np.any([other.notna() for other in group], axis=0)
    if isinstance(predictive, Numbers) and len(group) > 1 and informed.any():
        values = attribute.family.read([other[informed] for other in group])
        own = parameters[:, attribute.parameters]
        means = optional.conditional_means(attribute.family, values, own, attribute.columns.index(name))
        if means is not None:
            guesses[informed] = predictive.guess_from(weights[informed], means)
    return guesses


def _as_spelt_in(cells: pd.Series, family: Any, levels: Any) -> list[Any]:
    """Each level as the cells spell it, if any does: a model's True may be a table's 1 or TRUE."""
    known = zip(family.read([cells]), cells, strict=True)
    spellings = {family.levels[code]: cell for code, cell in known if code < len(family.levels)}
    return [spellings.get(level, level) for level in levels]


def _filled(column: pd.Series, missing: np.ndarray, guesses: Any, numeric: bool) -> Any:
    values = pd.to_numeric(column).to_numpy(float, True, np.nan) if numeric else column.to_numpy(object, True)
    values[missing] = guesses
    if numeric:
        # Nullable and Arrow columns stay so, but whole numbers get fractions.
        if isinstance(column.dtype, np.dtype) or column.dtype.kind not in "fiub":
            return values
        return pd.array(values, "double[pyarrow]" if isinstance(column.dtype, pd.ArrowDtype) else "Float64")
    if isinstance(column.dtype, pd.CategoricalDtype):
        new = pd.Index(pd.unique(values)).difference(column.cat.categories, sort=False)
        return pd.Categorical(values, dtype=column.cat.add_categories(new).dtype)
    if pd.api.types.is_string_dtype(column.dropna()) and not missing.all():
        values[missing] = list(map(str, guesses))  # levels are matched by their text
    return pd.Series(values).infer_objects().array
