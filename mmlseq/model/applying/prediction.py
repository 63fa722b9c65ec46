"""What a model says of things unseen: later rows, missing values and the path of classes."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.engine.exact import draw_paths
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.shard import EXACT, Shard
from mmlseq.families import Categorical
from mmlseq.model.applying.filtering import Recursion, check_count
from mmlseq.model.applying.predictive import Numbers, predictives, tails
from mmlseq.model.applying.reading import by_row, source_of

if TYPE_CHECKING:
    from mmlseq.model.model import Model


def forecast(
    self: "Model", table: Any, steps: int = 1, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.DataFrame:
    """The probability of each class at each of the ``steps`` rows that follow the table.

    Returns
    -------
    DataFrame
        A column for each class. The index is the step, from 1; with several sequences, the sequence and the step.
    """
    source, recursion = source_of(self, table, sequence, lengths), Recursion(self.state)
    ahead = recursion.ahead(recursion.run(source)[source.sequences.offsets[1:] - 1] @ recursion.transitions, steps)
    index = pd.RangeIndex(1, steps + 1, name="step")
    if len(source.sequences) > 1:
        index = pd.MultiIndex.from_product([source.sequences.names, index])
    return pd.DataFrame(ahead.reshape(len(index), -1), index, self.classes, copy=False)


def forecast_attributes(
    self: "Model",
    table: Any,
    steps: int = 1,
    level: float = 0.95,
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> pd.DataFrame:
    """What each attribute will be in the ``steps`` rows that follow the table, taking the parameters as exact.

    Returns
    -------
    DataFrame
        Indexed as ``forecast``. A number x has "x mean", and "x low" and "x high" for a central interval that holds
        ``level`` of the probability. An angle's mean is circular, and its interval runs upwards from low to high, past
        the half turn if high is less. A symbol x has "x likeliest" and its "x probability".
    """
    tails(level)
    classes = forecast(self, table, steps, sequence=sequence, lengths=lengths)
    columns = {
        f"{column} {name}": values
        for _, column, predictive in predictives(self.state)
        for name, values in predictive.describe(classes.to_numpy(), level).items()
    }
    return pd.DataFrame(columns, classes.index)


def impute(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.DataFrame:
    """A copy of the table with each missing value filled in from the whole of its sequence.

    A number gets its posterior mean, an angle its mean direction, and a symbol the likeliest one. Within a group of
    columns, what is present informs what is missing. Other cells and columns are untouched.
    """
    source = source_of(self, table, sequence, lengths)
    memberships = self.memberships(source.table, sequence=sequence, lengths=lengths).to_numpy()
    filled = source.table.copy()
    for attribute, name, predictive in predictives(self.state):
        column = source.table[name]
        missing = column.isna().to_numpy()
        if not missing.any():
            continue
        weights, group = memberships[missing], [other[missing] for other in source.columns(attribute.name)]
        guesses = predictive.guess(weights)
        informed = np.any([other.notna() for other in group], axis=0)
        if isinstance(predictive, Numbers) and informed.any():
            values = attribute.family.read([other[informed] for other in group])
            parameters = self.state.hypothesis.parameters[0, :, attribute.parameters]
            means = attribute.family.conditional_means(values, parameters, attribute.columns.index(name))
            if means is not None:
                guesses[informed] = predictive.guess_from(weights[informed], means)
        if isinstance(attribute.family, Categorical):
            guesses = _as_spelt_in(column.dropna().drop_duplicates(), attribute.family, guesses)
        filled[name] = _filled(column, missing, guesses, attribute.family.numeric)
    return filled


def _as_spelt_in(cells: pd.Series, family: Categorical, levels: Any) -> list[Any]:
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


def sample_paths(
    self: "Model",
    table: Any,
    n: int = 1,
    seed: int | None = None,
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> pd.DataFrame:
    """``n`` paths of classes drawn from the posterior: a column for each, on the table's index."""

    def draw(shard: Shard, hypothesis: Hypotheses) -> np.ndarray:
        check_count(n, "n", shard.n_rows)
        return draw_paths(shard, hypothesis, n, np.random.default_rng(seed), False, EXACT).T

    paths, index = by_row(self, draw, table, sequence, lengths)
    return pd.DataFrame(self.classes.to_numpy()[paths], index, pd.RangeIndex(n, name="path"), copy=False)
