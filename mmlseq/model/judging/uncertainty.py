"""Standard errors and intervals by the parametric bootstrap."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from mmlseq.base.display import label
from mmlseq.base.errors import InputError
from mmlseq.base.sequences import Sequences
from mmlseq.engine.shard import Shard
from mmlseq.engine.tables import TableSource, adapted
from mmlseq.families.angles import wrapped
from mmlseq.model.applying.filtering import check_count
from mmlseq.model.applying.imputing import missing_cells
from mmlseq.model.applying.predictive import tails
from mmlseq.model.applying.sampling import sample
from mmlseq.model.finding.adapting import adapted_to
from mmlseq.model.finding.individuals import loaded_for
from mmlseq.model.judging.slopes import INTERCEPT, tilt_slopes
from mmlseq.model.state import State
from mmlseq.search.descent import reestimate

# Stopping this many nits short of the optimum leaves an error of a few hundredths of a standard error.
_TOLERANCE = 1e-3
_MOST_PASSES = 200
_ROWS_AT_ONCE = 2**20  # replicates are drawn side by side, since a row that depends on earlier ones is slow to draw


def standard_errors(state: State, source: TableSource, level: float, count: int, seed: int | None) -> pd.DataFrame:
    shares = check_replicates(level, count)
    state = state if state.layout.drivers.scaled else adapted_to(source, state)
    labels, estimates, turns = zip(*_quantities(state), strict=True)
    draws = [[values for _, values, _ in _quantities(each)] for each in replicates(state, source, count, seed)]
    errors = np.array(draws) - estimates
    for row in np.flatnonzero(turns):
        errors[:, row] = wrapped(errors[:, row], turns[row])
    results = intervals(np.array(estimates), errors, shares)
    codes = np.indices(np.shape(estimates)).reshape(2, -1)  # levels in this order, which from_product would sort
    index = pd.MultiIndex([list(labels), state.index], codes, names=["parameter", "class"])
    return pd.DataFrame({name: np.ravel(values) for name, values in results.items()}, index)


def intervals(estimates: np.ndarray, errors: np.ndarray, shares: tuple[float, float]) -> dict[str, np.ndarray]:
    """From the replicates' differences from the estimates, along the first axis."""
    low, high = np.quantile(errors, shares, axis=0, method="weibull") + estimates
    return {"estimate": estimates, "se": errors.std(0, ddof=1), "low": low, "high": high}


def check_replicates(level: float, count: int) -> tuple[float, float]:
    """The shares at which the interval begins and ends."""
    shares = tails(level)
    check_count(count, "replicates")
    if (count + 1) * shares[0] < 1 - 1e-9:
        raise InputError(f"a {level:.4g} interval needs at least {math.ceil(1 / shares[0] - 1 - 1e-9)} replicates")
    return shares


def replicates(state: State, source: TableSource, count: int, seed: int | None) -> Iterator[State]:
    """The estimates from tables that are drawn with the source's sequences, covariates and missing cells."""
    random = np.random.default_rng(seed)
    source.read(state.layout)  # refuses a table that is not the model's kind
    sequences = source.sequences
    missing = {
        column: sequences.group(cells)
        for attribute in state.layout.attributes
        for column, cells in zip(attribute.columns, missing_cells(attribute, source), strict=True)
        if cells.any()
    }
    rows = sequences.group(np.arange(source.n_rows))
    together = max(_ROWS_AT_ONCE // source.n_rows, 1)
    for done in range(0, count, together):
        size = min(together, count - done)
        covariates = source.table[state.layout.covariates].iloc[np.tile(rows, size)]
        tables = sample(state, Sequences.from_lengths(np.tile(sequences.lengths, size)), covariates, random)
        for first in range(0, len(tables), source.n_rows):
            table = tables.iloc[first : first + source.n_rows].copy()
            for column, where in missing.items():
                table[column] = table[column].mask(where)
            yield _reestimated(state, TableSource.of(table, lengths=sequences.lengths, threads=source.threads))


def _reestimated(state: State, simulated: TableSource) -> State:
    """Its classes are matched to the model's by the rows that they share."""
    from scipy.optimize import linear_sum_assignment

    path = state.index.get_indexer(simulated.table.iloc[:, -1])
    layout = adapted(simulated, state.layout.families, state.layout.outlying_rows).with_drivers(state.layout.drivers)
    state = state.laid_out_as(layout)
    shard = loaded_for(simulated, layout, state.hypothesis)
    assert isinstance(shard, Shard)
    fit = reestimate(state.problem_on(shard), state.hypothesis, _MOST_PASSES, _TOLERANCE)[0]
    memberships = shard.memberships(fit.hypothesis, averaged=True)
    rule_numbers = state.hypothesis.rule_numbers[0]
    overlaps = np.array([np.bincount(path, column, state.n_classes) for column in memberships.T]).T
    classes = linear_sum_assignment(np.where(rule_numbers[:, None] == rule_numbers, overlaps, -np.inf), maximize=True)[
        1
    ]
    abundances = memberships.mean(0) if fit.order or layout.drivers else fit.hypothesis.dynamics.initial[0]
    return replace(state, hypothesis=fit.hypothesis.with_classes(classes), abundances=abundances[classes])


def _quantities(state: State) -> Iterator[tuple[str, np.ndarray, float]]:
    """Each quantity's label, its value in each class, and a whole turn if it is an angle."""
    for name in state.layout.families:
        attribute = state.layout.by_name[name]
        names = getattr(attribute.family, "alphabet", attribute.columns)
        for key, values in attribute.family.named(state.parameters_of(name)).items():
            turn = attribute.scale.turn if key in ("mean", "intercept") else 0.0
            for place in np.ndindex(values.shape[1:]):
                entry = [names[i] if len(names) == size else i for i, size in zip(place, values.shape[1:], strict=True)]
                yield f"{label(name)} {key}" + f"[{label(tuple(entry))}]" * bool(entry), values[:, *place], turn
    yield "abundance", state.abundances, 0.0
    hypothesis = state.hypothesis
    if hypothesis.outlier_rates is not None:
        yield "outlier rate", hypothesis.outlier_rates.repeat(state.n_classes), 0.0
    if hypothesis.order:
        yield "initial", hypothesis.dynamics.initial[0], 0.0
        for target, column in zip(state.index, hypothesis.dynamics.matrix()[0].T, strict=True):
            yield f"to {target}", column, 0.0
    for name, values in hypothesis.dynamics.named(state.index).items():
        yield name, values, 0.0
    for term, on, values in tilt_slopes(state):
        yield f"{on} {'slope ' * (term != INTERCEPT)}{term}", np.nan_to_num(values), 0.0
