"""Standard errors and intervals by the parametric bootstrap."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.display import label
from mmlseq.base.errors import InputError
from mmlseq.engine.exact import chain_of
from mmlseq.engine.problem import Problem
from mmlseq.engine.tables import TableSource, adapted
from mmlseq.families import Categorical
from mmlseq.families.angles import RADIANS_PER, wrapped
from mmlseq.model.applying.filtering import check_count
from mmlseq.model.applying.predictive import tails
from mmlseq.model.applying.reading import source_of
from mmlseq.model.state import State
from mmlseq.search.descent import reestimate

if TYPE_CHECKING:
    from mmlseq.model.model import Model

# Stopping this many nits short of the optimum leaves an error of a few hundredths of a standard error.
_TOLERANCE, _MOST_PASSES = 1e-3, 200


def standard_errors(
    self: "Model",
    table: Any,
    level: float = 0.95,
    *,
    replicates: int = 200,
    seed: int | None = 0,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> pd.DataFrame:
    """How well the table determines each parameter, given the class count.

    Each replicate is drawn from the model with the table's sequence lengths and missing cells, and then re-estimated.
    Its classes are matched to the model's by the rows that they share.

    Returns
    -------
    DataFrame
        ``estimate``, ``se``, and the percentile interval from ``low`` to ``high``, indexed by parameter and class.
        Parameters are named as in "x mean", "abundance", "initial", and "to 1" for the transitions into class 1.
        An angle's interval surrounds its estimate, and so may pass the half turn.
    """
    shares = tails(level)
    check_count(replicates, "replicates")
    if (replicates + 1) * shares[0] < 1 - 1e-9:
        raise InputError(f"a {level:.4g} interval needs at least {math.ceil(1 / shares[0] - 1 - 1e-9)} replicates")
    source, random = source_of(self, table, sequence, lengths), np.random.default_rng(seed)
    source.values(self.state.layout)  # refuses a table that is not the model's kind
    columns = [column for name in self.attributes for column in source.columns(name) if column.hasnans]
    missing = {column.name: source.sequences.group(column.isna().to_numpy()) for column in columns}
    labels, estimates, turns = zip(*_quantities(self, self.state), strict=True)
    draws = [
        [values for _, values, _ in _quantities(self, _replicate(self, source, missing, random))]
        for _ in range(replicates)
    ]
    errors = np.array(draws) - estimates
    for row in np.flatnonzero(turns):
        errors[:, row] = wrapped(errors[:, row], turns[row])
    low, high = np.quantile(errors, shares, axis=0, method="weibull") + estimates
    results = {"estimate": estimates, "se": errors.std(0, ddof=1), "low": low, "high": high}
    codes = np.indices(np.shape(estimates)).reshape(2, -1)  # levels in this order, which from_product would sort
    index = pd.MultiIndex([list(labels), self.classes], codes, names=["parameter", "class"])
    return pd.DataFrame({name: np.ravel(values) for name, values in results.items()}, index)


def _replicate(
    model: "Model", source: TableSource, missing: dict[Hashable, np.ndarray], random: np.random.Generator
) -> State:
    """The estimates from one simulated table."""
    from scipy.optimize import linear_sum_assignment

    state, lengths = model.state, source.sequences.lengths
    table = model.sample(seed=int(random.integers(2**63)), lengths=lengths)
    path = model.classes.get_indexer(table.iloc[:, -1])
    for column, where in missing.items():
        table[column] = table[column].mask(where)
    simulated = TableSource.of(table, lengths=lengths, threads=source.threads)
    shard = simulated.load(adapted(simulated, state.layout.families))
    state = state.laid_out_as(shard.layout)
    fit = reestimate(Problem(shard, state.rules), state.hypothesis, _MOST_PASSES, _TOLERANCE)[0]
    memberships, roles = shard.memberships(fit.hypothesis, coded=True), state.hypothesis.roles[0]
    overlaps = np.array([np.bincount(path, column, model.n_classes) for column in memberships.T]).T
    classes = linear_sum_assignment(np.where(roles[:, None] == roles, overlaps, -np.inf), maximize=True)[1]
    abundances = memberships.mean(0) if fit.order else fit.hypothesis.initial[0]
    return replace(state, hypothesis=fit.hypothesis.with_classes(classes), abundances=abundances[classes])


def _quantities(model: "Model", state: State) -> Iterator[tuple[str, np.ndarray, float]]:
    """Each quantity's label, its value in each class, and a whole turn if it is an angle."""
    hypothesis = state.hypothesis
    for name, family in model.attributes.items():
        attribute = state.layout.by_name[name]
        for key, values in family.named(hypothesis.parameters[0, :, attribute.parameters]).items():
            turn = 2 * math.pi / RADIANS_PER[vars(family)["unit"]] if family.circular and "mean" in key else 0.0
            for place in np.ndindex(values.shape[1:]):
                names = family.alphabet if isinstance(family, Categorical) else attribute.columns
                entry = [names[i] if len(names) == size else i for i, size in zip(place, values.shape[1:], strict=True)]
                yield f"{label(name)} {key}" + f"[{label(tuple(entry))}]" * bool(entry), values[:, *place], turn
    yield "abundance", state.abundances, 0.0
    if hypothesis.order:
        initial, transitions = chain_of(hypothesis)
        yield "initial", initial, 0.0
        for target, column in zip(model.classes, transitions.T, strict=True):
            yield f"to {target}", column, 0.0
