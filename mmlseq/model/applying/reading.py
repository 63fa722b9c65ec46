"""A table as a model reads it."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.engine.blocks import BLOCK_ROWS
from mmlseq.engine.exact import ImpossibleRow
from mmlseq.engine.shard import Shard
from mmlseq.engine.tables import TableSource, adapted

if TYPE_CHECKING:
    from mmlseq.model.model import Model


def source_of(model: "Model", table: Any, sequence: Hashable | None, lengths: ArrayLike | None) -> TableSource:
    """The table in sequences: as the caller says, or else by the model's own column of ids."""
    return TableSource.of(table, model.state.sequence_column(sequence, lengths), lengths)


@contextmanager
def reading(
    model: "Model", table: Any, sequence: Hashable | None, lengths: ArrayLike | None, coded: bool = False
) -> Iterator[tuple[TableSource, Shard]]:
    """The table, ready for passes. A row that a pass finds impossible is reported in the user's terms."""
    source, layout = source_of(model, table, sequence, lengths), model.state.layout
    if coded and any(getattr(family, "accuracy", 1) is None for family in layout.families.values()):
        layout = adapted(source, layout.families)
    try:
        # With few classes longer blocks still fit in cache, and fewer cuts save a single pass some work.
        yield source, source.load(layout, BLOCK_ROWS * (2 if model.n_classes <= 8 else 1))
    except ImpossibleRow as error:
        raise InputError(f"{source.describe_row(error.row)} is impossible under the model") from None
