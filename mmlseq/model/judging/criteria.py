"""AIC and BIC, for reference."""

import math

import numpy as np
import pandas as pd

from mmlseq.engine.tables import TableSource
from mmlseq.model.applying.classifying import InMemory
from mmlseq.model.state import State


def information_criteria(state: State, source: TableSource) -> pd.Series:
    log_likelihood = InMemory(state, source).log_likelihood()
    n = _count_parameters(state)
    aic = 2 * n - 2 * log_likelihood
    bic = math.log(source.n_rows) * n - 2 * log_likelihood
    return pd.Series({"log_likelihood": log_likelihood, "n_parameters": n, "aic": aic, "bic": bic})


def _count_parameters(state: State) -> int:
    """Parameters that classes share count once, and those known beforehand not at all."""
    hypothesis = state.hypothesis
    constraints = state.constraints
    drivers = state.layout.drivers
    rule_numbers = hypothesis.rule_numbers[0]
    count = int(state.layout.outlying_rows) + hypothesis.dynamics.n_further_parameters
    count += (state.n_classes - 1) * (
        state.n_classes * len(drivers.transitions) * hypothesis.order + len(drivers.starts)
    )
    for attribute in state.layout.attributes:
        own = hypothesis.significant[0, :, attribute.index]
        fixed = (~np.isnan(constraints.parameters[rule_numbers, attribute.parameters])).sum(1)
        free = getattr(attribute.family, "n_free_parameters", attribute.family.n_parameters)
        shared = getattr(attribute.family, "n_shared_parameters", 0)
        count += np.maximum(free - fixed, 0)[own].sum() + shared * own.any() + (free + shared) * (not own.all())
    cells = (
        [] if getattr(hypothesis.dynamics, "tied", [False])[0] else [np.isnan(constraints.initial[rule_numbers]).sum()]
    )
    if hypothesis.order:
        cells += list(np.isnan(constraints.transitions[np.ix_(rule_numbers, rule_numbers)]).sum(1))
    return int(count + sum(max(free - 1, 0) for free in cells))
