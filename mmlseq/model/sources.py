"""Where the rows of a fit come from."""

from collections.abc import Hashable
from typing import Any

from numpy.typing import ArrayLike

from mmlseq.engine.tables import Source, TableSource


def open_source(table: Any, sequence: Hashable | None, lengths: ArrayLike | None, threads: int | None) -> Source:
    return TableSource.of(table, sequence, lengths, threads)
