"""A model's results for a Dask DataFrame or a folder of Parquet files. Import this late: it loads Dask."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.looking.tables import note_disorder
from mmlseq.base.sequences import Sequences
from mmlseq.distributed.applying import Application
from mmlseq.distributed.source import PartitionedSource
from mmlseq.distributed.unaligned import Unaligned
from mmlseq.model.applying.attaching import ResultColumns
from mmlseq.model.applying.driving import note_missing_in
from mmlseq.model.applying.individuals import with_own_offsets
from mmlseq.model.finding.adapting import adapted_to
from mmlseq.model.state import State


class Partitioned:
    """The methods of a model that take a table in partitions. Results for each row are lazy."""

    def __init__(self, state: State, table: Any, sequence: Hashable | None, lengths: ArrayLike | None) -> None:
        self._state = state
        self._source = PartitionedSource(table, state.sequence_column(sequence, lengths), lengths, None)
        if state.uses_order:
            note_disorder(self._source.head(), [*state.layout.columns, *state.layout.covariates, self._source.sequence])
        if state.layout.drivers:
            note_missing_in(state, self._source.head())

    def classify(self, columns: ResultColumns) -> Any:
        names = self._source.partitions.header.columns
        application = self._application(with_accuracies=columns.nits, kept=list(names))
        return application.collection(columns.passes, lambda frame, found: columns.attach(frame[names], found))

    def memberships(self, classes: pd.Index) -> Any:
        return _bare(self._application(), "memberships", partial(pd.DataFrame, columns=classes))

    def decode(self, classes: pd.Index) -> Any:
        def named(path: np.ndarray, index: pd.Index) -> pd.Series:
            return pd.Series(classes.take(path), index, name="class")

        return _bare(self._application(), "path", named)

    def code_lengths(self) -> Any:
        return _bare(self._application(with_accuracies=True), "code_lengths", partial(pd.Series, name="nits"))

    def sequence_code_lengths(self) -> tuple[Sequences, np.ndarray]:
        application = self._application(with_accuracies=True)
        return application.sequences, application.sequence_nits()

    def log_likelihood(self) -> float:
        return self._application().log_likelihood()

    def _application(self, with_accuracies: bool = False, kept: Iterable[Hashable] = ()) -> Application:
        state = self._state
        if with_accuracies and state.fitting is None:  # a stated model may not know them
            state = adapted_to(self._source, state)
        return with_own_offsets(state, self._source).under(state.layout, state.hypothesis, kept)


def _bare(application: Application, name: str, make: Callable[[np.ndarray, pd.Index], Any]) -> Any:
    """One pass's result without the table. ``make(array, index)`` gives a partition of it."""
    result = application.collection([name], lambda frame, found: make(found[name], frame.index))
    return result if application.lines_up else Unaligned(result)
