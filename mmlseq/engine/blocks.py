"""Consecutive rows, cut into blocks for the kernel."""

from functools import cached_property
from typing import Any

import numpy as np

from mmlseq.engine.layout import Layout
from mmlseq.engine.slabs import Slabs
from mmlseq.kernels.lanes import BEGIN, BLOCK_ROWS, END, LANE_LENGTH, block_table
from mmlseq.kernels.vectors import LANES

_MOST_GROUPS = 64


class Blocks:
    """``restarts`` marks each row that begins a sequence, and has one more entry for whatever follows the last row.

    ``weights`` count rows several times, where rows are independent, and ``edges`` dictates the blocks. With
    ``row_by_row``, a row's density is the same to the last bit whichever other rows come with it.
    """

    def __init__(
        self,
        layout: Layout,
        values: list[Any],
        restarts: np.ndarray,
        threads: int = 1,
        weights: np.ndarray | None = None,
        edges: np.ndarray | None = None,
        row_by_row: bool = False,
    ) -> None:
        self.layout = layout
        self.values = values
        self.restarts = restarts
        self.threads = threads
        self.weights = weights
        self.n_rows = len(restarts) - 1
        self.edges = block_edges(restarts) if edges is None else edges
        self.blocks = block_table(self.edges)
        self.lane_length = max(self.blocks[:, LANE_LENGTH].tolist())
        self.slabs = Slabs(layout, values, restarts, weights, self.blocks, row_by_row)
        self.cuts = (~restarts[self.edges[1:-1]]).nonzero()[0] + 1
        self.continues = bool(len(self.cuts)) or not (restarts[0] and restarts[-1])
        # A group of blocks is summed by one thread. Wide statistics get few groups, since each has its own copy.
        n_groups = min(len(self.blocks), _MOST_GROUPS, max(2, self.n_rows // (8 * layout.n_slots)))
        self.groups = tuple([i * len(self.blocks) // n_groups for i in range(n_groups + 1)])

    @property
    def drivers(self) -> np.ndarray:
        """(rows, terms) for the step out of each row, and then for a start there."""
        return self.values[-1] if self.layout.drivers else np.empty((self.n_rows, 0))

    @cached_property
    def n_sequences(self) -> int:
        return int(np.count_nonzero(self.restarts[:-1]))


def block_edges(restarts: np.ndarray, block_rows: int = BLOCK_ROWS) -> np.ndarray:
    """Blocks of about equal size that end with a sequence where they can. The threads play no part in this."""
    n_rows = len(restarts) - 1
    if n_rows <= block_rows:
        return np.array([0, n_rows])
    count = -(-n_rows // block_rows)
    count += -count % (2 if count < 7 else 4)
    edges = np.arange(count + 1) * n_rows // count
    reach = n_rows // count // 8
    for i, edge in enumerate(edges[1:-1], 1):
        nearby = np.flatnonzero(restarts[edge - reach : edge + reach]) - reach
        if len(nearby):
            edges[i] += nearby[np.abs(nearby).argmin()]
    return edges


def class_edges(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows that are sorted by class: blocks that each hold one class, and each class's first and end block."""
    firsts = np.append(0, np.cumsum(sizes))
    edges = np.array(sorted({*firsts.tolist(), *range(0, firsts[-1], BLOCK_ROWS)}))
    return edges, edges.searchsorted(np.column_stack([firsts[:-1], firsts[1:]]))


def probes(blocks: np.ndarray, warm_up: int) -> tuple[np.ndarray, np.ndarray]:
    """The last and the first steps of each block, from which its outgoing messages can be guessed."""
    tails = blocks.copy()
    heads = blocks.copy()
    tails[:, BEGIN] = np.maximum(blocks[:, LANE_LENGTH] - warm_up - LANES, 0)
    heads[:, END] = np.minimum(blocks[:, LANE_LENGTH], warm_up)
    return tails, heads
