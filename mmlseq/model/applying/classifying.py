"""Each row's class and cost, for a table in memory or in partitions."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.sequences import Sequences
from mmlseq.engine.decoding import best_path
from mmlseq.engine.shard import Shard
from mmlseq.engine.tables import TableSource
from mmlseq.model.applying.attaching import ResultColumns
from mmlseq.model.applying.reading import naming_impossible_rows, source_of
from mmlseq.model.finding.adapting import adapted_to
from mmlseq.model.sources import is_partitioned, require_dask
from mmlseq.model.state import State

_PASSES: dict[str, Callable[..., np.ndarray]] = {
    "memberships": partial(Shard.memberships, averaged=False),
    "path": best_path,
    "code_lengths": Shard.code_lengths,
    "log_densities": partial(Shard.log_densities, averaged=False),
}


class InMemory:
    """A model's results for a table in memory. `Partitioned` has the same methods."""

    def __init__(self, state: State, source: TableSource) -> None:
        self._state = state
        self._source = source

    def classify(self, columns: ResultColumns) -> pd.DataFrame:
        return columns.attach(self._source.table, {name: self.by_row(name) for name in columns.passes})

    def memberships(self, classes: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(self.by_row("memberships"), self._source.table.index, classes, copy=False)

    def decode(self, classes: pd.Index) -> pd.Series:
        path = self.by_row("path")
        names = path if isinstance(classes, pd.RangeIndex) else classes.array.take(path)
        return pd.Series(names, self._source.table.index, name="class", copy=False)

    def code_lengths(self) -> pd.Series:
        return pd.Series(self.by_row("code_lengths"), self._source.table.index, name="nits", copy=False)

    def sequence_code_lengths(self) -> tuple[Sequences, np.ndarray]:
        sequences = self._source.sequences
        return sequences, np.add.reduceat(sequences.group(self.by_row("code_lengths")), sequences.offsets[:-1])

    def log_likelihood(self) -> float:
        return float(self.by_row("log_densities").sum())

    def by_row(self, name: str) -> np.ndarray:
        """A pass's result for each row, in the table's order."""
        state = self._state
        if name == "code_lengths" and state.layout.lacks_accuracy:
            state = adapted_to(self._source, state)
        with naming_impossible_rows(self._source):
            return self._source.sequences.ungroup(_PASSES[name](self._source.load(state.layout), state.hypothesis))


def results_for(state: State, table: Any, sequence: Hashable | None, lengths: ArrayLike | None) -> Any:
    if not is_partitioned(table):
        return InMemory(state, source_of(state, table, sequence, lengths))
    require_dask()
    from mmlseq.model.applying.partitioned import Partitioned

    return Partitioned(state, table, sequence, lengths)
