"""The most probable path of classes."""

from bisect import bisect_left
from itertools import pairwise

import numpy as np

from mmlseq.engine.cuts import BACKWARD, FORWARD
from mmlseq.engine.exact import ImpossibleRow, log_of
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.passes import Pass
from mmlseq.engine.shard import Shard
from mmlseq.kernels.best_paths import extend_by_rows, extend_in_lanes, follow_pointers
from mmlseq.kernels.threads import in_parallel
from mmlseq.kernels.vectors import LANES


def best_path(shard: Shard, hypothesis: Hypotheses) -> np.ndarray:
    return best_path_between(shard, hypothesis, None)[0]


def best_path_between(
    shard: Shard, hypothesis: Hypotheses, incoming: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The classes on the likeliest path of states, and (2, states) messages like those that came from other shards.

    Forward goes each state's best score. Backward goes the log of a row's state, which by then is certain.
    """
    run = Pass(shard, hypothesis, averaged=False)
    n = run.n_states
    initial, transitions = run.states.chain()
    log_initial = log_of(initial)
    log_transitions = _padded_logs(transitions[None])[0]
    varying = run.states.steps_vary
    path = np.empty(shard.n_rows + 1, np.int64)
    outgoing = np.empty((2, n))
    before, after = (log_initial, log_initial) if incoming is None else incoming
    path[-1] = after.argmax()
    blocks = shard.blocks.tolist()

    def decode(span: tuple[int, int]) -> None:
        scores = np.zeros((3, log_transitions.shape[1]))
        pending = []
        scores[0, :n] = before
        for block in range(*span):
            _, n_steps, first, n_rows, *_ = blocks[block]
            rows = slice(first, first + n_rows + 1)
            pointers = np.empty((n_steps, n + 1, LANES), np.uint16)
            pending.append((pointers, shard.restarts[rows], path[rows]))
            common = log_initial, scores, pointers
            if not varying and extend_in_lanes(*run.lane_log_densities(0, block), n_rows, log_transitions, *common):
                continue
            steps = _padded_logs(run.states.steps(shard.drivers[first : first + n_rows]))
            if (stuck := extend_by_rows(run.state_log_densities(0, block), shard.restarts[rows], steps, *common)) >= 0:
                raise ImpossibleRow(first + stuck)
        if span[1] == len(blocks):
            outgoing[FORWARD] = scores[0, :n]
        for arrays in reversed(pending):
            follow_pointers(*arrays)

    in_parallel(decode, _independent_spans(shard), shard.threads)
    outgoing[BACKWARD] = -np.inf
    outgoing[BACKWARD, path[0]] = 0
    return path[:-1] // run.states.per_class, outgoing


def _padded_logs(matrices: np.ndarray) -> np.ndarray:
    """With each row padded to whole vectors."""
    return log_of(np.pad(matrices, [(0, 0), (0, 0), (0, -matrices.shape[2] % LANES)]))


def _independent_spans(shard: Shard) -> list[tuple[int, int]]:
    """The groups of blocks, with each joined to the one before as far as a sequence runs on."""
    if not len(shard.cuts):
        return list(pairwise(shard.groups))
    free = sorted(set(range(len(shard.edges))).difference(shard.cuts.tolist()))
    return list(pairwise(sorted({free[bisect_left(free, block)] for block in shard.groups})))
