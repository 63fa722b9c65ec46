"""Each row's class and cost, for a table in memory or in partitions."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.engine.decoding import best_path
from mmlseq.engine.shard import Shard
from mmlseq.engine.tables import as_frame
from mmlseq.model.applying.attaching import ResultColumns
from mmlseq.model.applying.reading import by_row, source_of
from mmlseq.model.sources import is_partitioned, require_dask

if TYPE_CHECKING:
    from mmlseq.model.model import Model

_PASSES: dict[str, Callable[..., np.ndarray]] = {
    "memberships": partial(Shard.memberships, coded=False),
    "path": best_path,
    "code_lengths": Shard.code_lengths,
}


def classify(
    self: "Model",
    table: Any,
    *,
    memberships: bool = False,
    nits: bool = False,
    marginal: bool = False,
    classes: bool = True,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> pd.DataFrame:
    """The table with each row's ``class``, on the most probable path, and that class's ``probability``.

    The rows keep their order and their index. A column with the name of a result is kept as, say, ``input class``.
    A Dask DataFrame or a folder of Parquet files gives a lazy Dask DataFrame.

    Parameters
    ----------
    memberships : bool
        Add the probability of every class, in columns named ``p(0)``, ``p(1)``, ...
    nits : bool
        Add the column ``nits``, as `code_lengths` gives it.
    marginal : bool
        Give each row its own likeliest class, rather than the one on the most probable path.
    classes : bool
        False leaves out ``class`` and ``probability``, and saves the time that they take.
    """
    columns = ResultColumns(self.classes, classes, marginal, memberships, nits)
    if not columns.passes:
        raise InputError("with classes=False, ask for memberships=True or nits=True")
    if is_partitioned(table):
        return _partitioned(self, table, sequence, lengths).classify(columns)
    found = {}
    for name in columns.passes:
        found[name], _ = by_row(self, _PASSES[name], table, sequence, lengths, coded=name == "code_lengths")
    return columns.attach(as_frame(table), found)


def memberships(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.DataFrame:
    """The probability of each class at each row, given the whole of its sequence."""
    if is_partitioned(table):
        return _partitioned(self, table, sequence, lengths).memberships(self.classes)
    memberships, index = by_row(self, _PASSES["memberships"], table, sequence, lengths)
    return pd.DataFrame(memberships, index, self.classes, copy=False)


def decode(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.Series:
    """The most probable path of classes."""
    if is_partitioned(table):
        return _partitioned(self, table, sequence, lengths).decode(self.classes)
    path, index = by_row(self, best_path, table, sequence, lengths)
    return pd.Series(class_names(self, path), index, name="class", copy=False)


def code_lengths(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.Series:
    """Nits for each row, given the rows before it. On the fitted data they add up to ``message_length.data``."""
    if is_partitioned(table):
        return _partitioned(self, table, sequence, lengths).code_lengths()
    nits, index = by_row(self, Shard.code_lengths, table, sequence, lengths, coded=True)
    return pd.Series(nits, index, name="nits", copy=False)


def sequence_code_lengths(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.DataFrame:
    """For each sequence: its ``rows``, its ``nits``, and its ``nits per row``, by which unusual ones stand out."""
    if is_partitioned(table):
        sequences, nits = _partitioned(self, table, sequence, lengths).sequence_code_lengths()
    else:
        sequences = source_of(self, table, sequence, lengths).sequences
        of_rows = code_lengths(self, table, sequence=sequence, lengths=lengths).to_numpy()
        nits = np.add.reduceat(sequences.group(of_rows), sequences.offsets[:-1])
    columns = {"rows": sequences.lengths, "nits": nits, "nits per row": nits / sequences.lengths}
    return pd.DataFrame(columns, sequences.names)


def log_likelihood(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> float:
    """The plain log density that other packages report: no accuracies, and angles per radian."""
    if is_partitioned(table):
        return _partitioned(self, table, sequence, lengths).log_likelihood()
    return float(by_row(self, partial(Shard.log_densities, coded=False), table, sequence, lengths)[0].sum())


def class_names(model: "Model", path: np.ndarray) -> Any:
    """The names of the classes that have these numbers."""
    names = model.state.classes
    numbered = names == tuple(range(len(names)))
    return path if numbered else model.classes.array.take(path)


def class_number(model: "Model", label: Hashable) -> int:
    """The number of the class that has this name."""
    if not isinstance(label, Hashable) or label not in model.classes:
        known = ", ".join(map(repr, model.classes[:10].tolist())) + ", ..." * (model.n_classes > 10)
        raise InputError(f"the model has no class {label!r}; its classes are {known}")
    return model.classes.get_loc(label)


def _partitioned(model: "Model", table: Any, sequence: Hashable | None, lengths: ArrayLike | None) -> Any:
    require_dask()
    from mmlseq.model.applying.partitioned import Partitioned

    return Partitioned(model.state, table, sequence, lengths)
