"""A shard's rows in the kernel's layout, a slab of blocks at a time.

That layout is larger than the values themselves. Slabs are kept while there is room, and the rest are laid out again in
each pass, in memory that stays in cache. Either way a slab holds the same numbers.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from mmlseq.engine.columns import KernelColumns
from mmlseq.engine.irregular import IrregularRows
from mmlseq.engine.layout import Layout
from mmlseq.kernels.lanes import BLOCK_ROWS, FIRST_ROW, FIRST_STEP, LANE_LENGTH, Lanes, aligned_empty
from mmlseq.kernels.packing import mark_rows, pack, resolve_angles
from mmlseq.kernels.threads import scratch
from mmlseq.kernels.vectors import LANES

SLAB_ROWS = 16 * BLOCK_ROWS
ROOM = 150e6  # bytes
_NO_COLUMNS = np.empty((0, 0, LANES))
_NO_SYMBOLS = np.empty((0, 0, LANES), np.uint32)
_in_scratch = threading.local()  # ``owner`` marks the Slabs that last used this thread's memory


@runtime_checkable
class Packed(Protocol):
    """Values that are held in fewer bytes than their array would take."""

    def unpack(self, rows: slice, doubles: Callable[[int], np.ndarray]) -> np.ndarray: ...


class Slab(NamedTuple):
    lanes: Lanes
    irregular: list[IrregularRows]


class Slabs:
    """Slab ``i`` is ``length`` blocks, and holds ``rows[i]``."""

    def __init__(
        self,
        layout: Layout,
        values: list[Any],
        restarts: np.ndarray,
        weights: np.ndarray | None,
        blocks: np.ndarray,
        row_by_row: bool,
    ) -> None:
        self._row_by_row = row_by_row
        self._layout = layout
        self._values = values
        self._restarts = restarts
        self._weights = weights
        # Sparse features are set up for each slab, which takes as long as they are wide.
        n_rows = len(restarts) - 1
        count = -(-n_rows // max(SLAB_ROWS, 8 * layout.n_slots))
        self._blocks = blocks
        self.length = -(-len(blocks) // count)
        firsts = blocks[:: self.length, FIRST_ROW].tolist()
        self.rows = list(map(slice, firsts, [*firsts[1:], n_rows]))
        self.room = ROOM
        self.kept: dict[int, Slab] = {}
        self._latest: dict[int, tuple[int, Slab]] = {}  # by thread
        self._mark = object()
        if len(self.rows) == 1:  # now, or every thread would do it
            self.kept[0] = self._lay_out(0, lasting=True)

    def __getitem__(self, number: int) -> Slab:
        """One that is not kept lasts only until this thread asks for another."""
        if slab := self.kept.get(number):
            return slab
        if self.room > 0:
            self.kept[number] = slab = self._lay_out(number, lasting=True)
            self.room -= sum(columns.nbytes for columns in slab.lanes[:7])
            return slab
        latest = self._latest.get(thread := threading.get_ident())
        if latest is None or latest[0] != number or getattr(_in_scratch, "owner", None) is not self._mark:
            _in_scratch.owner = None
            self._latest[thread] = latest = number, self._lay_out(number, lasting=False)
            _in_scratch.owner = self._mark
        return latest[1]

    def _lay_out(self, number: int, lasting: bool) -> Slab:
        rows = self.rows[number]
        blocks = self._blocks[number * self.length : (number + 1) * self.length]
        values = [
            own.unpack(rows, partial(scratch, f"values {at}")) if not lasting and isinstance(own, Packed) else own[rows]
            for at, own in enumerate(self._values)
        ]
        plan = KernelColumns(self._layout, values, rows.start, self._row_by_row)
        weights = [] if self._weights is None else [self._weights[rows]]
        first_step = blocks.item(0, FIRST_STEP)
        n_steps = blocks.item(-1, FIRST_STEP) + blocks.item(-1, LANE_LENGTH) - first_step
        n_columns = len(plan.linear) + len(plan.centred) + len(weights) + len(plan.terms) + (len(plan.symbols) + 1) // 2
        size = n_steps * ((n_columns + len(plan.drivers)) * LANES + 1)
        memory = aligned_empty(size) if lasting else scratch("slab", size)

        def packed(columns: Sequence[np.ndarray | None], dtype: type = float) -> np.ndarray:
            nonlocal memory
            target = np.ndarray((n_steps, len(columns), LANES), dtype, memory)
            memory = memory[target.nbytes // 8 :]
            for at, column in enumerate(columns):
                if column is None:
                    target[:, at] = 0
                else:
                    pack(column, blocks, target, at)
            return target

        lanes = Lanes(
            linear=packed(plan.linear),
            centred=packed(plan.centred) if plan.centred else _NO_COLUMNS,
            weights=packed(weights) if weights else _NO_COLUMNS,
            terms=packed(plan.terms) if plan.terms else _NO_COLUMNS,
            drivers=packed(plan.drivers) if plan.drivers else _NO_COLUMNS,
            symbols=packed(plan.symbols, np.uint32) if plan.symbols else _NO_SYMBOLS,
            restarts=np.ndarray((n_steps, LANES), np.uint8, memory),
            regressions=plan.regression_table(),
            regression_rows=plan.regression_rows,
            outlying_rows=self._layout.outlying_rows,
            linear_slots=np.array(plan.linear_slots, np.int64).reshape(-1, 2),
            centred_slots=np.array(plan.centred_slots, np.int64).reshape(-1, 2),
            sparse=plan.sparse,
            sparse_slots=plan.sparse_slots,
            first_step=first_step,
            first_row=rows.start,
        )
        mark_rows(self._restarts, blocks, lanes.linear, lanes.restarts)
        for column, marker in plan.angles:
            resolve_angles(lanes.linear, column, marker)
        return Slab(lanes, plan.irregular)
