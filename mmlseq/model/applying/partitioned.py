"""A model's results for a Dask DataFrame or a folder of Parquet files. Import this late: it loads Dask."""

import math
from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.distributed.applying import Application, Rows
from mmlseq.distributed.scheduling import compute
from mmlseq.distributed.source import PartitionedSource
from mmlseq.model.finding.candidates import checked_layout

if TYPE_CHECKING:
    from mmlseq.model.model import Model


class Partitioned(Application):
    """Results are lazy Dask collections. With ``coded`` they may be code lengths; ``keep`` reads every column."""

    def __init__(
        self,
        model: "Model",
        table: Any,
        sequence: Hashable | None,
        lengths: ArrayLike | None,
        coded: bool = False,
        keep: bool = False,
    ) -> None:
        state, source = (
            model.state,
            PartitionedSource(table, model.state.sequence_column(sequence, lengths), lengths, None),
        )
        if coded and state.fitting is None:  # a stated model may not know the accuracies
            state = state.laid_out_as(checked_layout(source, state.layout.families))
        self.header, self.classes = source.partitions.header, model.classes
        super().__init__(source, state.layout, state.hypothesis, self.header.columns if keep else ())

    def memberships(self) -> Any:
        results = self.by_shard(lambda rows: [rows.memberships()], "plain")
        make = partial(pd.DataFrame, columns=self.classes)
        return self.collection(results, make, np.empty((0, len(self.classes))), self.header.index)

    def decode(self) -> Any:
        classes = self.classes
        results = self.by_shard(lambda rows: [rows.path()], "path")

        def make(path: np.ndarray, index: pd.Index) -> pd.Series:
            return pd.Series(classes.take(path), index, name="class")

        return self.collection(results, make, np.empty(0, np.int64), self.header.index)

    def code_lengths(self) -> Any:
        results = self.by_shard(lambda rows: [rows.code_lengths()], "coded")
        return self.collection(results, partial(pd.Series, name="nits"), np.empty(0), self.header.index)

    def log_likelihood(self) -> float:
        return math.fsum(compute(self.by_shard(Rows.log_likelihood, "plain")))
