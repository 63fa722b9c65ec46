"""Viterbi's recursion over one block, in lanes or row by row. The two give the same numbers, bit for bit.

``carried[0]`` takes each class's best score from block to block, and its other two rows are spare. Its columns, and
those of ``log_transitions``, are padded to whole vectors. ``pointers[step, j, lane]`` is the best class for a row if
the next is in class j or, for a j past the last class, if the sequence ends there.
"""

import math

import numpy as np

from mmlseq.kernels.arithmetic import larger
from mmlseq.kernels.compiling import bare_kernel, inlined
from mmlseq.kernels.vectors import LANES, Vector, broadcast, fill, load, load_flags, store, total, where_above


@bare_kernel
def extend_by_rows(
    log_densities: np.ndarray,
    restarts: np.ndarray,
    log_matrices: np.ndarray,
    log_initial: np.ndarray,
    carried: np.ndarray,
    pointers: np.ndarray,
) -> int:
    """There is a matrix for the step out of each row, or one for all. Returns the first impossible row, or -1."""
    n = len(log_initial)
    for row in range(len(log_densities)):
        (lane, step) = divmod(row, len(pointers))
        top = -math.inf
        best = 0
        for k in range(n):
            carried[2, k] = score = (log_initial[k] if restarts[row] else carried[0, k]) + log_densities[row, k]
            top, best = (score, k) if score > top else (top, best)
        if top == -math.inf:
            return row
        for k in range(n):
            carried[2, k] -= top
        log_transitions = log_matrices[min(row, len(log_matrices) - 1)]
        for j in range(0, n, LANES):
            highest = fill(-math.inf)
            origin = fill(0.0)
            for k in range(n):
                highest, origin = _better(broadcast(carried, 2, k) + load(log_transitions, k, j), k, highest, origin)
            store(carried, 0, j, highest)
            store(carried, 1, j, origin)
        for j in range(n):
            pointers[step, j, lane] = np.int32(carried[1, j])
        pointers[step, n, lane] = best
    return -1


@bare_kernel
def extend_in_lanes(
    workspace: np.ndarray,
    restarts: np.ndarray,
    n_rows: int,
    log_transitions: np.ndarray,
    log_initial: np.ndarray,
    carried: np.ndarray,
    pointers: np.ndarray,
) -> bool:
    """Each lane begins from a guess, then from its neighbour's end, until it runs into its earlier scores.

    ``workspace`` is (3, steps, classes, LANES), and begins with the log densities. ``restarts`` is in lanes.
    Returns False, and leaves ``carried`` alone, if the paths do not merge or a row is impossible.
    """
    n = len(log_initial)
    n_steps = len(pointers)
    densities = workspace[0]
    scores = workspace[1]
    joints = workspace[2]
    for k in range(n):
        store(scores, 0, k, fill(0.0))
        scores[0, k, 0] = carried[0, k]
    impossible = changed = fill(0.0)
    for again in (False, True):
        if again:
            _take_over(scores, n_steps, n)
        for step in range(n_steps):
            top = fill(-math.inf)
            best = fill(0.0)
            restart = load_flags(restarts, step)
            for k in range(n):
                joint = where_above(restart, fill(0.0), fill(log_initial[k]), load(scores, step, k))
                joint += load(densities, step, k)
                store(joints, 0, k, joint)
                top, best = _better(joint, k, top, best)
            store(pointers, step, n, best)
            impossible = where_above(top, fill(-math.inf), impossible, fill(1.0))
            for k in range(n):
                store(joints, 0, k, load(joints, 0, k) - top)
            changed = _step_on(joints, log_transitions, scores, pointers, step, again)
            if again and total(changed) == 0:
                break
    if total(impossible + changed) > 0:
        return False
    lane, step = divmod(n_rows, n_steps)
    for k in range(n):
        carried[0, k] = scores[step, k, lane]
    return True


@inlined
def _take_over(scores: np.ndarray, n_steps: int, n: int) -> None:
    """Each lane begins where its neighbour ended."""
    for k in range(n):
        for lane in range(1, LANES):
            scores[0, k, lane] = scores[n_steps, k, lane - 1]


@inlined
def _step_on(
    joints: np.ndarray, log_transitions: np.ndarray, scores: np.ndarray, pointers: np.ndarray, step: int, again: bool
) -> Vector:
    """Write the next step's scores and pointers. Going ``again``, it returns 1 in the lanes where a score changed."""
    n = len(log_transitions)
    changed = fill(0.0)
    for j in range(n):
        highest = load(joints, 0, 0) + broadcast(log_transitions, 0, j)
        origin = fill(0.0)
        for k in range(1, n):
            highest, origin = _better(load(joints, 0, k) + broadcast(log_transitions, k, j), k, highest, origin)
        if again:
            old = load(scores, step + 1, j)
            changed = where_above(highest, old, fill(1.0), where_above(old, highest, fill(1.0), changed))
        store(scores, step + 1, j, highest)
        store(pointers, step, j, origin)
    return changed


@inlined
def _better(reached: Vector, k: int, highest: Vector, origin: Vector) -> tuple[Vector, Vector]:
    return larger(reached, highest), where_above(reached, highest, fill(k), origin)


@bare_kernel
def follow_pointers(pointers: np.ndarray, restarts: np.ndarray, path: np.ndarray) -> None:
    """Fill ``path`` back from its last entry, which like that of ``restarts`` is for the row after the block.

    The lanes are followed together from a guess, since each look waits for the one before. Then each is followed from
    its true end until it meets that path.
    """
    n_steps = len(pointers)
    n_rows = len(path) - 1
    for step in range(n_steps - 1, -1, -1):
        for lane in range(LANES):
            row = lane * n_steps + step
            if row < n_rows:
                path[np.uint64(row)] = _pointed(pointers, restarts, path, step, lane, row, step == n_steps - 1)
    for lane in range(n_rows // n_steps - 1, -1, -1):
        for step in range(n_steps - 1, -1, -1):
            row = lane * n_steps + step
            pointed = _pointed(pointers, restarts, path, step, lane, row, np.bool_(False))
            if pointed == path[row]:
                break
            path[row] = pointed


@inlined
def _pointed(
    pointers: np.ndarray, restarts: np.ndarray, path: np.ndarray, step: int, lane: int, row: int, guessing: bool
) -> int:
    following = pointers.shape[1] - 1 if guessing or restarts[np.uint64(row + 1)] else path[np.uint64(row + 1)]
    return pointers[np.uint64(step), np.uint64(following), lane]
