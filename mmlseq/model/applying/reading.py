"""A table as a model reads it."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.engine.blocks import BLOCK_ROWS
from mmlseq.engine.exact import ImpossibleRow
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.shard import Shard
from mmlseq.engine.tables import TableSource
from mmlseq.model.finding.candidates import checked_layout
from mmlseq.model.looking.tables import note_disorder
from mmlseq.model.sources import array_width, check_rows

if TYPE_CHECKING:
    from mmlseq.model.model import Model

_WORTH_CUTTING = 400_000  # rows times (classes + 1)


def source_of(model: "Model", table: Any, sequence: Hashable | None, lengths: ArrayLike | None) -> TableSource:
    """The table in sequences: as the caller says, or else by the model's own column of ids."""
    check_rows(table)
    state, sequence = model.state, model.state.sequence_column(sequence, lengths)
    state.check_width(array_width(table), sequence)
    source = TableSource.of(table, sequence, lengths)
    if state.hypothesis.order and source.index is not None:
        note_disorder(source, [*state.layout.columns, sequence])
    return source


def by_row(
    model: "Model",
    job: Callable[[Shard, Hypotheses], np.ndarray],
    table: Any,
    sequence: Hashable | None,
    lengths: ArrayLike | None,
    coded: bool = False,
) -> tuple[np.ndarray, pd.Index | None]:
    """A pass's result for each row, in the table's order, and the table's index. Errors are in the user's terms."""
    source, state = source_of(model, table, sequence, lengths), model.state
    if coded and state.layout.lacks_accuracy:
        state = state.laid_out_as(checked_layout(source, state.layout.families))
    shard = source.load(state.layout, _block_rows(source.n_rows, state.hypothesis.n_classes))
    try:
        return source.sequences.ungroup(job(shard, state.hypothesis)), source.index
    except ImpossibleRow as error:
        raise InputError(f"{source.describe_row(error.row)} is impossible under the model") from None


def _block_rows(n_rows: int, n_classes: int) -> int:
    """Cuts let threads share a pass, but cost a single pass more than that gains unless it is long."""
    if n_rows * (n_classes + 1) < _WORTH_CUTTING:
        return n_rows
    return BLOCK_ROWS * (2 if n_classes <= 8 else 1)  # with few classes, longer blocks still fit in cache
