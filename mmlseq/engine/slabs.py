"""A shard's rows in the kernel's layout, a slab of blocks at a time.

That layout is larger than the values themselves. Slabs are kept while there is room, and the rest are laid out again in
each pass, in memory that stays in cache. Either way a slab holds the same numbers.
"""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from mmlseq.base.sparse import SparseRows
from mmlseq.engine.blocks import BLOCK_ROWS
from mmlseq.engine.irregular import IrregularRows
from mmlseq.engine.layout import Layout
from mmlseq.kernels.lanes import FIRST_ROW, FIRST_STEP, LANE_LENGTH, NOWHERE, Lanes, aligned_empty
from mmlseq.kernels.packing import mark_rows, pack, resolve_angles
from mmlseq.kernels.threads import scratch
from mmlseq.kernels.vectors import LANES

SLAB_ROWS = 16 * BLOCK_ROWS
ROOM = 150e6  # bytes
_NO_SPARSE_ROWS, _NO_COLUMNS, _NO_SYMBOLS = SparseRows(), np.empty((0, 0, LANES)), np.empty((0, 0, LANES), np.uint32)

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
        self, layout: Layout, values: list[Any], restarts: np.ndarray, weights: np.ndarray | None, blocks: np.ndarray
    ) -> None:
        self._layout, self._values, self._restarts, self._weights = layout, values, restarts, weights
        # Sparse features are set up for each slab, which takes as long as they are wide.
        n_rows = len(restarts) - 1
        count = -(-n_rows // max(SLAB_ROWS, 8 * layout.n_slots))
        self._blocks, self.length = blocks, -(-len(blocks) // count)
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
            self.room -= sum(columns.nbytes for columns in slab.lanes[:5])
            return slab
        latest = self._latest.get(thread := threading.get_ident())
        if latest is None or latest[0] != number or getattr(_in_scratch, "owner", None) is not self._mark:
            _in_scratch.owner = None
            self._latest[thread] = latest = number, self._lay_out(number, lasting=False)
            _in_scratch.owner = self._mark
        return latest[1]

    def _lay_out(self, number: int, lasting: bool) -> Slab:
        rows, blocks = self.rows[number], self._blocks[number * self.length : (number + 1) * self.length]
        values = [
            own.unpack(rows, partial(scratch, f"values {at}")) if not lasting and isinstance(own, Packed) else own[rows]
            for at, own in enumerate(self._values)
        ]
        plan = _Plan(self._layout, values, rows.start)
        weights = [] if self._weights is None else [self._weights[rows]]
        first_step = blocks.item(0, FIRST_STEP)
        n_steps = blocks.item(-1, FIRST_STEP) + blocks.item(-1, LANE_LENGTH) - first_step
        n_columns = len(plan.linear) + len(plan.centred) + len(weights) + (len(plan.symbols) + 1) // 2
        size = n_steps * (n_columns * LANES + 1)
        memory = aligned_empty(size) if lasting else scratch("slab", size)

        def packed(columns: Sequence[np.ndarray | None], dtype: type = float) -> np.ndarray:
            nonlocal memory
            target = np.ndarray((n_steps, len(columns), LANES), dtype, memory)
            memory = memory[target.nbytes // 8 :]
            for at, column in enumerate(columns):
                if column is not None:
                    pack(column, blocks, target, at)
            return target

        lanes = Lanes(
            linear=packed(plan.linear),
            centred=packed(plan.centred) if plan.centred else _NO_COLUMNS,
            weights=packed(weights) if weights else _NO_COLUMNS,
            symbols=packed(plan.symbols, np.uint32) if plan.symbols else _NO_SYMBOLS,
            restarts=np.ndarray((n_steps, LANES), np.uint8, memory),
            linear_slots=_slot_table(*plan.linear_slots),
            centred_slots=_slot_table(*plan.centred_slots),
            sparse=plan.sparse,
            sparse_slots=plan.sparse_slots,
            first_step=first_step,
            first_row=rows.start,
        )
        mark_rows(self._restarts, blocks, lanes.linear, lanes.restarts)
        for column, marker in plan.angles:
            resolve_angles(lanes.linear, column, marker)
        return Slab(lanes, plan.irregular)


@lru_cache(64)
def _slot_table(*pairs: tuple[int, int]) -> np.ndarray:
    return np.array(pairs, np.int64).reshape(-1, 2)


class _Plan:
    """Which features go in which of the kernel's columns. None stands for a column that a kernel fills."""

    def __init__(self, layout: Layout, values: list[Any], first_row: int) -> None:
        self.linear: list[np.ndarray | None] = [None]
        self.centred: list[np.ndarray] = []
        self.symbols: list[np.ndarray] = []
        self.angles: list[tuple[int, int]] = []  # a linear column, and the one that marks it present
        self.linear_slots: list[tuple[int, int]] = []
        self.centred_slots: list[tuple[int, int]] = []
        self.sparse, self.sparse_slots = _NO_SPARSE_ROWS, (0, 0)
        self.irregular: list[IrregularRows] = []
        for attribute, column in zip(layout.attributes, values, strict=True):
            features, slot = attribute.family.features(column), attribute.slots.start
            complete = np.count_nonzero(features.present) == len(features.present)
            marker = 0 if complete else len(self.linear)
            self.linear += [] if complete else [features.present]
            self.linear_slots.append((marker, slot))
            slot += 1
            if features.centred is not None:
                self.centred.append(features.centred if complete else np.where(features.present, features.centred, 0))
                self.centred_slots.append((marker, slot))
                slot += 2
            self.angles += [(len(self.linear) + 2 * i, marker) for i in range(len(features.angles))]
            for feature in (*[each for angle in features.angles for each in (angle, None)], *features.linear):
                self.linear_slots.append((len(self.linear), slot))
                self.linear.append(feature)
                slot += 1
            if features.symbols is not None:
                slots = np.add(features.symbols, slot, dtype=np.uint32, casting="unsafe")
                self.symbols.append(slots if complete else np.where(features.present, slots, NOWHERE))
            if features.sparse is not None:
                self.sparse, self.sparse_slots = features.sparse, (slot, attribute.slots.stop - slot)
            if features.irregular is not None and features.irregular.any():
                self.irregular.append(IrregularRows(attribute, features.irregular, column, first_row))
