"""All the rows as one class, whose parameters any class may use in place of its own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mmlseq.engine.dynamics import Independent
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout
from mmlseq.engine.sums import Sums
from mmlseq.families.rates import FIRST_OUTLIER_RATE, outlier_rate

_MOST_ROUNDS = 40
_SETTLED = 1e-3  # nits for each attribute


def fit_population(
    layout: Layout, sweep: Callable[[Hypotheses], Sums], guess: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, Sums]:
    """Its parameters, their cost for each attribute, and its sums."""
    parameters = layout.estimate(np.zeros((1, 1, layout.n_slots))) if guess is None else guess
    first = lone_class(layout, parameters)
    if layout.outlying_rows and guess is None:  # under parameters that have met no rows, all would be outlying
        first = replace(first, outlier_rates=np.zeros(1))
    sums = sweep(first)
    if not layout.closed_form:
        for _ in range(_MOST_ROUNDS):
            before = sums
            sums = sweep(lone_class(layout, layout.estimate_jointly(before.statistics), before))
            if abs(sums.log_likelihood[0] - before.log_likelihood[0]) < _SETTLED * len(layout.attributes):
                break
    parameters = layout.estimate_jointly(sums.statistics)
    return parameters, layout.joint_costs(parameters, sums.statistics, np.ones((1, 1)))[0, 0], sums


def lone_class(layout: Layout, parameters: np.ndarray, sums: Sums | None = None) -> Hypotheses:
    rates = None
    if layout.outlying_rows:
        rates = np.full(1, FIRST_OUTLIER_RATE)
    if rates is not None and sums is not None and sums.outlying.sum() > 1e-50:
        rates = outlier_rate(sums.outlying[0], sums.masses[0])
    significant = np.zeros((1, 1, len(layout.attributes)), bool)
    return Hypotheses(parameters, significant, Independent(np.ones((1, 1))), np.zeros((1, 1), np.int64), rates)
