"""The most probable path of classes."""

import functools
from bisect import bisect_left
from itertools import pairwise

import numpy as np

from mmlseq.engine.blocks import BACKWARD, FORWARD
from mmlseq.engine.exact import ImpossibleRow, chain_of, log_of
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.passes import Pass
from mmlseq.engine.shard import Shard
from mmlseq.kernels.best_paths import extend_by_rows, extend_in_lanes, follow_pointers
from mmlseq.kernels.threads import in_parallel
from mmlseq.kernels.vectors import LANES

_MOST_IN_LANES = 16  # more classes fill the vectors by themselves


@functools.lru_cache(4)
def _log_chain(hypothesis: Hypotheses) -> tuple[np.ndarray, np.ndarray]:
    """The transitions are padded to whole vectors."""
    initial, transitions = chain_of(hypothesis)
    return log_of(initial), log_of(np.pad(transitions, [(0, 0), (0, -len(initial) % LANES)]))


def best_path(shard: Shard, hypothesis: Hypotheses, coded: bool) -> np.ndarray:
    return best_path_between(shard, hypothesis, coded, None)[0]


def best_path_between(
    shard: Shard, hypothesis: Hypotheses, coded: bool, incoming: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The path, and (2, classes) messages for neighbouring shards, like those that came from them.

    Forward goes each class's best score. Backward goes the log of a row's class, which by then is certain.
    """
    run, n = Pass(shard, hypothesis, coded), hypothesis.n_classes
    log_initial, log_transitions = _log_chain(hypothesis)
    path, outgoing = np.empty(shard.n_rows, np.int64), np.full((2, n), -np.inf)
    before, after = (log_initial, log_initial) if incoming is None else incoming

    def decode(span: tuple[int, int]) -> None:
        edges = shard.edges[span[0] : span[1] + 1].tolist()
        scores, pointers = np.zeros((3, log_transitions.shape[1])), np.empty((edges[-1] - edges[0], n), np.uint16)
        scores[0, :n] = before
        for block, first, end in zip(range(*span), edges[:-1], edges[1:], strict=True):
            window = pointers[first - edges[0] : end - edges[0]]
            common = shard.restarts[first : end + 1], log_transitions, log_initial, scores, window
            if n <= _MOST_IN_LANES and extend_in_lanes(*run.lane_log_densities(0, block), *common):
                continue
            if (stuck := extend_by_rows(run.class_log_densities(0, block), *common)) >= 0:
                raise ImpossibleRow(int(first + stuck))
        if edges[-1] == shard.n_rows:
            pointers[-1], outgoing[FORWARD] = pointers[-1, after.argmax()], scores[0, :n]
        follow_pointers(pointers, path[edges[0] : edges[-1]])

    # Stretches of blocks that begin with a sequence are independent of each other.
    free = sorted(set(range(len(shard.edges))).difference(shard.cuts.tolist()))
    starts = sorted({free[bisect_left(free, block)] for block in shard.groups})
    in_parallel(decode, list(pairwise(starts)), shard.threads)
    outgoing[BACKWARD, path[0]] = 0
    return path, outgoing
