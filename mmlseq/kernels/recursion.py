"""The scaled forward and backward recursions over one block, which are the same loop run in opposite directions."""

import numpy as np

from mmlseq.kernels.arithmetic import transform
from mmlseq.kernels.compiling import inlined, routine
from mmlseq.kernels.rough import Rough, carry_roughly
from mmlseq.kernels.tilts import carry_tilted
from mmlseq.kernels.vectors import LANES, Vector, fill, load, multiply_add, store, total, where_above

_CHECK_EVERY = 4


@routine
def propagate(
    matrix: np.ndarray,
    rough: Rough,
    tilted: np.ndarray,
    fresh: np.ndarray,
    densities: np.ndarray,
    restarts: np.ndarray,
    messages: np.ndarray,
    n_steps: int,
    forward: bool,
    tolerance: float,
    spare: np.ndarray,
) -> None:
    """Fill ``messages[step]``: what the rows on one side say of each row's class, before its own density.

    Each lane begins from the guess that the caller has put at its near end. Then it takes over the message with which
    its neighbour ended, and is redone until it runs into its earlier values. Chains forget, so that is usually soon.
    If they never do, each round settles one more lane. ``tilted``, unless it is empty, has each row's own matrix.
    """
    n_classes = len(matrix)
    near, far, direction = (0, n_steps, 1) if forward else (n_steps, 0, -1)
    for attempt in range(LANES):
        if attempt and _take_over(messages, near, far, forward, spare, n_classes, tolerance):
            return
        for step in range(near, far, direction):
            following = step + direction
            checking = attempt > 0 and following % _CHECK_EVERY == 0
            if checking:
                _copy(messages, following, spare, 1, n_classes)
            mass = fill(0.0)
            for k in range(n_classes):
                joint = load(messages, step, k) * load(densities, step, k)
                store(spare, 0, k, joint)
                mass += joint
            restart = load(restarts, step + forward, 0)
            scale = (fill(1.0) - restart) / mass
            _carry(matrix, rough, tilted, forward, spare, messages, step, following, scale)
            if total(restart) > 0:
                for k in range(n_classes):
                    store(messages, following, k, multiply_add(restart, fill(fresh[k]), load(messages, following, k)))
            if checking and _agree(messages, following, spare, 1, n_classes, tolerance):
                return


@inlined
def _carry(
    matrix: np.ndarray,
    rough: Rough,
    tilted: np.ndarray,
    forward: bool,
    spare: np.ndarray,
    messages: np.ndarray,
    step: int,
    following: int,
    scale: Vector,
) -> None:
    """Multiply ``spare[0]`` by the transitions."""
    if len(tilted):
        carry_tilted(tilted, min(step, following), len(matrix), forward, spare, messages, following, scale)
    elif len(rough.into):
        carry_roughly(rough, forward, spare, messages, following, scale)
    else:
        transform(matrix, spare, 0, messages, following, scale)


@inlined
def _take_over(
    messages: np.ndarray, near: int, far: int, forward: bool, spare: np.ndarray, n_classes: int, tolerance: float
) -> bool:
    """Give each lane the message with which its neighbour ended. Returns whether it had just that already."""
    _copy(messages, near, spare, 1, n_classes)
    for k in range(n_classes):
        for lane in range(LANES - 1):
            messages[near, k, lane + forward] = messages[far, k, lane + 1 - forward]
    return _agree(messages, near, spare, 1, n_classes, tolerance)


@inlined
def _copy(source: np.ndarray, s: int, target: np.ndarray, t: int, n_classes: int) -> None:
    for k in range(n_classes):
        store(target, t, k, load(source, s, k))


@inlined
def _agree(new: np.ndarray, n: int, old: np.ndarray, o: int, n_classes: int, tolerance: float) -> bool:
    """Ratios are compared, since a step of the recursion can never increase an error in them."""
    differs = fill(0.0)
    for k in range(n_classes):
        a = load(new, n, k)
        b = load(old, o, k)
        differs = where_above((a - b) * (a - b), a * b * fill(tolerance * tolerance), fill(1.0), differs)
    return total(differs) == 0
