"""Viterbi's recursion over one block, in lanes or row by row. The two give the same numbers, bit for bit.

``carried[0]`` takes each class's best score from block to block, and its other two rows are spare. Its columns, and
those of ``log_transitions``, are padded to whole vectors. ``pointers[row, j]`` is the best class for a row if the next
is in class j. ``restarts`` marks each row that begins a sequence, and has one more entry for whatever follows.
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
    log_transitions: np.ndarray,
    log_initial: np.ndarray,
    carried: np.ndarray,
    pointers: np.ndarray,
) -> int:
    """Returns the first row that no path can reach, or -1."""
    n = len(log_initial)
    for row in range(len(log_densities)):
        top, best = -math.inf, 0
        for k in range(n):
            carried[2, k] = score = (log_initial[k] if restarts[row] else carried[0, k]) + log_densities[row, k]
            top, best = (score, k) if score > top else (top, best)
        if top == -math.inf:
            return row
        for k in range(n):
            carried[2, k] -= top
        for j in range(0, n, LANES):
            highest, origin = fill(-math.inf), fill(0.0)
            for k in range(n):
                highest, origin = _better(broadcast(carried, 2, k) + load(log_transitions, k, j), k, highest, origin)
            store(carried, 0, j, highest)
            store(carried, 1, j, origin)
        for j in range(n):
            pointers[row, j] = best if restarts[row + 1] else np.int32(carried[1, j])
    return -1


@bare_kernel
def extend_in_lanes(
    workspace: np.ndarray,
    flags: np.ndarray,
    restarts: np.ndarray,
    log_transitions: np.ndarray,
    log_initial: np.ndarray,
    carried: np.ndarray,
    pointers: np.ndarray,
) -> bool:
    """Each lane begins from a guess, then from its neighbour's end, until it runs into its earlier scores.

    ``workspace`` is (3, steps, classes, LANES), and begins with the log densities. ``flags`` is ``restarts`` in lanes.
    Returns False, and leaves ``carried`` alone, if the paths do not merge or a row is impossible.
    """
    n, n_steps, n_rows = len(log_initial), len(flags), len(pointers)
    densities, scores, origins = workspace[0], workspace[1], workspace[2]
    for k in range(n):
        store(scores, 0, k, fill(0.0))
        scores[0, k, 0] = carried[0, k]
    impossible = changed = fill(0.0)
    for again in (False, True):
        for k in range(n if again else 0):
            for lane in range(1, LANES):
                scores[0, k, lane] = scores[n_steps, k, lane - 1]
        for step in range(n_steps):
            top, restart = fill(-math.inf), load_flags(flags, step)
            for k in range(n):
                joint = where_above(restart, fill(0.0), fill(log_initial[k]), load(scores, step, k))
                joint += load(densities, step, k)
                store(origins, n_steps, k, joint)
                top = larger(joint, top)
            impossible, changed = where_above(top, fill(-math.inf), impossible, fill(1.0)), fill(0.0)
            for k in range(n):
                store(origins, n_steps, k, load(origins, n_steps, k) - top)
            for j in range(n):
                highest, origin = load(origins, n_steps, 0) + broadcast(log_transitions, 0, j), fill(0.0)
                for k in range(1, n):
                    reached = load(origins, n_steps, k) + broadcast(log_transitions, k, j)
                    highest, origin = _better(reached, k, highest, origin)
                if again:
                    old = load(scores, step + 1, j)
                    changed = where_above(highest, old, fill(1.0), where_above(old, highest, fill(1.0), changed))
                store(scores, step + 1, j, highest)
                store(origins, step, j, origin)
            if again and total(changed) == 0:
                break
    if total(impossible + changed) > 0:
        return False
    for step in range(n_steps):
        for j in range(n):
            for lane in range(LANES):
                if lane * n_steps + step < n_rows:
                    pointers[np.uint64(lane * n_steps + step), j] = np.int32(origins[step, j, lane])
    for row in range(n_rows):
        if restarts[np.uint64(row + 1)]:
            (lane, step), top, best = divmod(row, n_steps), -math.inf, 0
            for k in range(n):
                score = (log_initial[k] if restarts[row] else scores[step, k, lane]) + densities[step, k, lane]
                top, best = (score, k) if score > top else (top, best)
            for j in range(n):
                pointers[row, j] = best
    lane, step = divmod(n_rows, n_steps)
    for k in range(n):
        carried[0, k] = scores[step, k, lane]
    return True


@inlined
def _better(reached: Vector, k: int, highest: Vector, origin: Vector) -> tuple[Vector, Vector]:
    return larger(reached, highest), where_above(reached, highest, fill(k), origin)


@bare_kernel
def follow_pointers(pointers: np.ndarray, path: np.ndarray) -> None:
    following = 0
    for row in range(len(path) - 1, -1, -1):
        path[row] = following = pointers[np.uint64(row), np.uint64(following)]
