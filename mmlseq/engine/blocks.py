"""Cutting rows into blocks for the kernel, and making the messages that cross the cuts agree."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mmlseq.kernels.lanes import BEGIN, END, LANE_LENGTH
from mmlseq.kernels.vectors import LANES

BLOCK_ROWS = 8192  # a block's working arrays stay in cache
FORWARD, BACKWARD = 0, 1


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


def probes(blocks: np.ndarray, warm_up: int) -> tuple[np.ndarray, np.ndarray]:
    """The last and the first steps of each block, from which its outgoing messages can be guessed."""
    tails, heads = blocks.copy(), blocks.copy()
    tails[:, BEGIN] = np.maximum(blocks[:, LANE_LENGTH] - warm_up - LANES, 0)
    heads[:, END] = np.minimum(blocks[:, LANE_LENGTH], warm_up)
    return tails, heads


def pass_on(outgoing: np.ndarray, incoming: np.ndarray, cuts: np.ndarray) -> None:
    """Make each piece's outgoing messages its neighbours' incoming ones. Piece ``cuts[i]`` continues the one before."""
    incoming[..., cuts, FORWARD, :] = outgoing[..., cuts - 1, FORWARD, :]
    incoming[..., cuts - 1, BACKWARD, :] = outgoing[..., cuts, BACKWARD, :]


def disagreement(outgoing: np.ndarray, incoming: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """For each model, the largest gap between a log message that was assumed and the one that arrived."""
    if not len(cuts):
        return np.zeros(incoming.shape[:-3])
    arrived = incoming.copy()
    pass_on(outgoing, arrived, cuts)
    with np.errstate(invalid="ignore"):  # two impossible classes agree
        return np.fmax.reduce(np.abs(arrived - incoming), axis=(-3, -2, -1), initial=0.0)


def settle(
    outgoing: np.ndarray,
    incoming: np.ndarray,
    cuts: np.ndarray,
    tolerance: float,
    redo: Callable[[int], Any],
    forward_only: bool = False,
) -> None:
    """Correct one model's (pieces, 2, classes) messages in order. ``redo(piece)`` updates a piece's outgoing ones."""
    sweeps = [(FORWARD, cuts - 1, cuts), (BACKWARD, cuts[::-1], cuts[::-1] - 1)]
    for direction, senders, receivers in sweeps[: 2 - forward_only]:
        for sender, receiver in zip(senders, receivers, strict=True):
            if not np.allclose(outgoing[sender, direction], incoming[receiver, direction], rtol=0, atol=tolerance):
                incoming[receiver, direction] = outgoing[sender, direction]
                redo(receiver)
