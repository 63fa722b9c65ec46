"""Models side by side."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.model.model import Model
from mmlseq.model.state import Fitting, State
from mmlseq.model.summary import Summary


def compare(
    *models: Any, table: Any = None, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.DataFrame:
    """Compare message lengths, which is refused unless the messages carry the same data to the same accuracies.

    Parameters
    ----------
    *models : Model
        Or one list of them, or one mapping from a name to each.
    table : DataFrame or array, optional
        If given, every model is priced on it as it stands, and AIC and BIC are added for reference.

    Returns
    -------
    DataFrame
        A row for each model, shortest message first. ``excess`` is the nits beyond the shortest, and ``probability``
        the posterior probability among these models.
    """
    named = _named(models)
    if table is not None:
        named = {name: m.refit(table, max_iter=0, sequence=sequence, lengths=lengths) for name, m in named.items()}
    first = next(iter(named))
    rows = []
    for name, model in named.items():
        if model.state.fitting is None:
            raise InputError(f"model {name!r} is stated and has met no data; give the table to price it on")
        if reason := _difference(named[first].state, model.state):
            raise InputError(f"models {first!r} and {name!r} cannot be compared: {reason}")
        length = model.message_length
        rows.append([model.n_classes, model.order, length.hypothesis, length.data, length.total])
    index = pd.Index(list(named), name="model", tupleize_cols=False)
    result = pd.DataFrame(rows, index, ["n_classes", "order", "hypothesis", "data", "total"])
    result["excess"] = result["total"] - result["total"].min()
    result["probability"] = np.exp(-result["excess"]) / np.exp(-result["excess"]).sum()
    if table is not None:
        criteria = [model.information_criteria(table, sequence=sequence, lengths=lengths) for model in named.values()]
        result = result.join(pd.DataFrame(criteria, index).astype({"n_parameters": int}))
    return Summary(result.sort_values("total", kind="stable"))


def _named(models: tuple[Any, ...]) -> dict[Hashable, Model]:
    given = models[0] if len(models) == 1 and isinstance(models[0], Mapping | list | tuple) else models
    named = dict(given) if isinstance(given, Mapping) else dict(enumerate(given))
    if not named or not all(isinstance(model, Model) for model in named.values()):
        raise InputError("compare takes models, or a list or mapping of them; give a table as table=")
    return named


def _difference(first: State, second: State) -> str | None:
    """Why two messages are not about the same thing, if they are not."""
    one = first.fitting
    other = second.fitting
    assert one is not None and other is not None
    if first is not second and not 0 < one.pricing == other.pricing:
        return "their totals may have been priced by different versions of mmlseq; give the table to price both afresh"
    steps = _steps(first)
    other_steps = _steps(second)
    if odd := [column for column in steps | other_steps if (column in steps) != (column in other_steps)]:
        return f"only one of them describes column {odd[0]!r}"
    if one.n_rows != other.n_rows:
        return f"they were fitted to different data, of {one.n_rows:,} and {other.n_rows:,} rows"
    # A message of independent rows makes no use of their order, or of where sequences begin.
    in_sequence = first.uses_order and second.uses_order
    if in_sequence and one.n_sequences != other.n_sequences:
        return f"they were fitted to different data, of {one.n_sequences:,} and {other.n_sequences:,} sequences"
    if not (one.fingerprints and other.fingerprints):
        return "one of them has no record of its data; give the table"
    return _difference_in_values(first, second, one, other)


def _difference_in_values(first: State, second: State, one: Fitting, other: Fitting) -> str | None:
    steps = _steps(first)
    other_steps = _steps(second)
    in_sequence = (first.uses_order or second.uses_order) and one.n_sequences == other.n_sequences
    others = dict(other.fingerprints)
    if set(others) != set(dict(one.fingerprints)):
        return "their messages do not carry the same labels"
    for column, fingerprint in one.fingerprints:
        if not fingerprint.matches(others[column], in_sequence):
            return f"they were fitted to different data in column {column!r}"
        step = steps.get(column)
        other_step = other_steps.get(column)
        if step and other_step and not math.isclose(step, other_step):
            return f"they state column {column!r} to different accuracies, {step:g} and {other_step:g}"
    return None


def _steps(state: State) -> dict[Hashable, float]:
    return {
        column: step
        for attribute in state.layout.attributes
        for column, step in zip(attribute.columns, attribute.scale.steps(len(attribute.columns)), strict=True)
    }
