"""A table as a model reads it."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.base.looking.tables import note_disorder
from mmlseq.engine.exact import ImpossibleRow
from mmlseq.engine.tables import TableSource
from mmlseq.model.applying.driving import note_missing_in
from mmlseq.model.applying.individuals import with_earlier_offsets, with_own_offsets
from mmlseq.model.sources import array_width, check_rows
from mmlseq.model.state import State


def source_of(
    state: State, table: Any, sequence: Hashable | None, lengths: ArrayLike | None, look_ahead: bool = True
) -> TableSource:
    """The table in sequences: as the caller says, or else by the model's own column of ids.

    Any offsets are learnt from the whole of each sequence or, without ``look_ahead``, from the rows before each row.
    """
    check_rows(table)
    sequence = state.sequence_column(sequence, lengths)
    state.check_width(array_width(table), sequence)
    source = TableSource.of(table, sequence, lengths)
    if state.uses_order:
        note_disorder(source, [*state.layout.columns, *state.layout.covariates, sequence])
    note_missing_in(state, source)
    with naming_impossible_rows(source):
        return with_own_offsets(state, source) if look_ahead else with_earlier_offsets(state, source)


@contextmanager
def naming_impossible_rows(source: TableSource, first: int = 0) -> Iterator[None]:
    try:
        yield
    except ImpossibleRow as error:
        raise InputError(f"{source.describe_row(first + error.row)} is impossible under the model") from None
