"""Each row's class and cost, for a table in memory or in partitions."""

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.engine.decoding import best_path
from mmlseq.engine.shard import Shard
from mmlseq.model.applying.reading import by_row
from mmlseq.model.sources import is_partitioned, require_dask

if TYPE_CHECKING:
    from mmlseq.model.model import Model


def memberships(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.DataFrame:
    """The probability of each class at each row, given the whole of its sequence."""
    if is_partitioned(table):
        return _partitioned(self, table, sequence, lengths).memberships()
    memberships, index = by_row(self, partial(Shard.memberships, coded=False), table, sequence, lengths)
    return pd.DataFrame(memberships, index, self.classes, copy=False)


def decode(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.Series:
    """The most probable path of classes."""
    if is_partitioned(table):
        return _partitioned(self, table, sequence, lengths).decode()
    path, index = by_row(self, best_path, table, sequence, lengths)
    return pd.Series(class_names(self, path), index, name="class", copy=False)


def code_lengths(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.Series:
    """Nits for each row, given the rows before it. On the fitted data they add up to ``message_length.data``."""
    if is_partitioned(table):
        return _partitioned(self, table, sequence, lengths, coded=True).code_lengths()
    nits, index = by_row(self, Shard.code_lengths, table, sequence, lengths, coded=True)
    return pd.Series(nits, index, name="nits", copy=False)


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


def _partitioned(
    model: "Model", table: Any, sequence: Hashable | None, lengths: ArrayLike | None, coded: bool = False
) -> Any:
    require_dask()
    from mmlseq.model.applying.partitioned import Partitioned

    return Partitioned(model, table, sequence, lengths, coded)
