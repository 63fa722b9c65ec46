"""Models side by side."""

import math
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.model.applying.predictive import accuracies
from mmlseq.model.applying.reading import source_of
from mmlseq.model.state import State
from mmlseq.model.summary import Summary

if TYPE_CHECKING:
    from mmlseq.model.model import Model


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
    first, rows = next(iter(named)), []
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


def _named(models: tuple[Any, ...]) -> "dict[Hashable, Model]":
    from mmlseq.model.model import Model

    given = models[0] if len(models) == 1 and isinstance(models[0], Mapping | list | tuple) else models
    named = dict(given) if isinstance(given, Mapping) else dict(enumerate(given))
    if not named or not all(isinstance(model, Model) for model in named.values()):
        raise InputError("compare takes models, or a list or mapping of them; give a table as table=")
    return named


def _difference(first: State, second: State) -> str | None:
    """Why two messages are not about the same thing, if they are not."""
    one, other = first.fitting, second.fitting
    assert one is not None and other is not None
    if first is not second and not 0 < one.pricing == other.pricing:
        return "their totals may have been priced by different versions of mmlseq; give the table to price both afresh"
    steps, other_steps = _steps(first), _steps(second)
    if odd := [column for column in steps | other_steps if (column in steps) != (column in other_steps)]:
        return f"only one of them describes column {odd[0]!r}"
    if one.n_rows != other.n_rows:
        return f"they were fitted to different data, of {one.n_rows:,} and {other.n_rows:,} rows"
    # A message of independent rows makes no use of their order, or of where sequences begin.
    in_sequence = bool(first.hypothesis.order and second.hypothesis.order)
    if in_sequence and one.n_sequences != other.n_sequences:
        return f"they were fitted to different data, of {one.n_sequences:,} and {other.n_sequences:,} sequences"
    if not (one.fingerprints and other.fingerprints):
        return "one of them has no record of its data; give the table"
    in_sequence = bool(first.hypothesis.order or second.hypothesis.order) and one.n_sequences == other.n_sequences
    others = dict(other.fingerprints)
    if set(others) != set(dict(one.fingerprints)):
        return "their messages do not carry the same labels"
    for column, fingerprint in one.fingerprints:
        if not fingerprint.matches(others[column], in_sequence):
            return f"they were fitted to different data in column {column!r}"
        step, other_step = steps.get(column), other_steps.get(column)
        if step and other_step and not math.isclose(step, other_step):
            return f"they state column {column!r} to different accuracies, {step:g} and {other_step:g}"
    return None


def _steps(state: State) -> dict[Hashable, float]:
    return {
        column: step
        for attribute in state.layout.attributes
        for column, step in zip(attribute.columns, accuracies(attribute.family, len(attribute.columns)), strict=True)
    }


def information_criteria(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.Series:
    """``log_likelihood``, ``n_parameters``, ``aic`` and ``bic`` at this model's parameters, for reference."""
    source = source_of(self, table, sequence, lengths)
    log_likelihood = self.log_likelihood(source.table, sequence=sequence, lengths=lengths)
    n = _count_parameters(self.state)
    aic, bic = (penalty * n - 2 * log_likelihood for penalty in (2, math.log(len(source.table))))
    return pd.Series({"log_likelihood": log_likelihood, "n_parameters": n, "aic": aic, "bic": bic})


def _count_parameters(state: State) -> int:
    """Parameters that classes share count once, and those known beforehand not at all."""
    hypothesis, rules, n = state.hypothesis, state.rules, state.hypothesis.n_classes
    roles, count = hypothesis.roles[0], 0
    for attribute in state.layout.attributes:
        own = hypothesis.significant[0, :, attribute.index]
        fixed = np.zeros(n) if rules is None else (~np.isnan(rules.parameters[roles, attribute.parameters])).sum(1)
        free = attribute.family.n_free_parameters
        count += np.maximum(free - fixed, 0)[own].sum() + free * (not own.all())
    cells = [] if hypothesis.tied[0] else [n if rules is None else np.isnan(rules.initial[roles]).sum()]
    if hypothesis.order:
        cells += [n] * n if rules is None else list(np.isnan(rules.transitions[np.ix_(roles, roles)]).sum(1))
    return int(count + sum(max(free - 1, 0) for free in cells))
