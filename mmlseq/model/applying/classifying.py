"""Each row's class and cost, for a table in memory or in partitions."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.engine.decoding import best_path
from mmlseq.model.applying.reading import reading
from mmlseq.model.sources import is_partitioned, require_dask

if TYPE_CHECKING:
    from mmlseq.model.model import Model


def memberships(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.DataFrame:
    """The probability of each class at each row, given the whole of its sequence."""
    if is_partitioned(table):
        return _partitioned(self, table, sequence, lengths).memberships()
    with reading(self, table, sequence, lengths) as (source, shard):
        memberships = source.sequences.ungroup(shard.memberships(self.state.hypothesis, coded=False))
    return pd.DataFrame(memberships, source.table.index, self.classes, copy=False)


def decode(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.Series:
    """The most probable path of classes."""
    if is_partitioned(table):
        return _partitioned(self, table, sequence, lengths).decode()
    with reading(self, table, sequence, lengths) as (source, shard):
        path = source.sequences.ungroup(best_path(shard, self.state.hypothesis, coded=False))
    return pd.Series(class_names(self, path), source.table.index, name="class", copy=False)


def code_lengths(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.Series:
    """Nits for each row, given the rows before it. On the fitted data they add up to ``message_length.data``."""
    if is_partitioned(table):
        return _partitioned(self, table, sequence, lengths, coded=True).code_lengths()
    with reading(self, table, sequence, lengths, coded=True) as (source, shard):
        hypothesis = self.state.laid_out_as(shard.layout).hypothesis
        nits = shard.code_lengths(hypothesis)
    return pd.Series(source.sequences.ungroup(nits), source.table.index, name="nits", copy=False)


def log_likelihood(
    self: "Model", table: Any, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> float:
    """The plain log density that other packages report: no accuracies, and angles per radian."""
    if is_partitioned(table):
        return _partitioned(self, table, sequence, lengths).log_likelihood()
    with reading(self, table, sequence, lengths) as (_, shard):
        return float(shard.log_densities(self.state.hypothesis, coded=False).sum())


def class_names(model: "Model", path: np.ndarray) -> Any:
    """The names of the classes that have these numbers."""
    numbered = model.state.classes == tuple(range(model.n_classes))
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
