"""The two ways in which a state graph grows, and those that a surprising prefix suggests.

Neither edit changes the probability of any sequence: it only gives re-estimation more freedom. Each is paid for by a
bit that announces it, a bit for its kind, and the choice of its place among all that the graph then offers.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mmlseq.readers.state_graphs import ANY, START
from mmlseq.state_graphs.fitting import Machine

_START = -1  # the row of ``Machine.arrows``


def dedicate(machine: Machine, state: int, code: int, symbol: Any) -> Machine:
    """Take a symbol from a state that has several, and give it a state of its own with the same neighbours."""
    n_choices = (machine.emissions > 0).sum(1)
    grown = _with_copy(machine, state, str(symbol), int(n_choices[n_choices > 1].sum()))
    grown.emissions[state, code] = 0
    own, others = machine.emissions[state, code], grown.emissions[state].sum()
    grown.emissions[state] /= others
    grown.emissions[-1] = np.arange(machine.emissions.shape[1]) == code
    grown.arrows[:, [-1, state]] = grown.arrows[:, [state]] * [own, others]
    return grown


def divert(machine: Machine, source: int, target: int) -> Machine:
    """Lead one arrow to a copy of its target, which so remembers where the sequence came from."""
    stem = re.sub(r"_\d+$", "", machine.names[target])
    grown = _with_copy(machine, target, stem, int(np.count_nonzero(machine.arrows)))
    grown.arrows[source, [-1, target]] = grown.arrows[source, target], 0
    return grown


def _with_copy(machine: Machine, state: int, stem: str, n_places: int) -> Machine:
    n = len(machine.names)
    offers = itertools.chain([stem], (f"{stem}_{i}" for i in itertools.count(2)))
    name = next(offer for offer in offers if offer not in machine.names and offer.lower() not in (START, ANY))
    arrows = np.pad(machine.arrows[[*range(n), state, _START]], [(0, 0), (0, 1)])
    return Machine(
        (*machine.names, name), machine.emissions[[*range(n), state]], arrows, machine.cost + math.log(4 * n_places)
    )


def proposals(machine: Machine, codes: Sequence[int], symbols: Sequence[Any]) -> Iterator[Machine]:
    """Larger graphs that could predict a prefix better. The last gives it a path of its own."""
    path = _likeliest_path(machine, codes)
    if path is None:
        return
    dedicated, own = machine, {}
    for step, key in enumerate(zip(path.copy(), codes, strict=True)):
        state, code = key
        if key not in own and np.count_nonzero(dedicated.emissions[state]) > 1:
            dedicated = dedicate(dedicated, state, code, symbols[code])
            own[key] = len(dedicated.names) - 1
        path[step] = own.get(key, state)
    if own:
        yield dedicated
    # The last symbol is predicted by the state before it.
    before = [_START, *path[:-1]]
    if not own and len(before) > 2 and _is_shared(machine, before[-1]):
        yield divert(machine, before[-2], before[-1])
    private, source = dedicated, _START
    for state in path[:-1]:
        if _is_shared(private, state):
            private = divert(private, source, state)
            state = len(private.names) - 1
        source = state
    if private is not dedicated:
        yield private


def _is_shared(machine: Machine, state: int) -> bool:
    return bool(np.count_nonzero(machine.arrows[:, state]) > 1)


def _likeliest_path(machine: Machine, codes: Sequence[int]) -> list[int] | None:
    """None if no path can produce the prefix."""
    scores, pointers = machine.arrows[_START] * machine.emissions[:, codes[0]], []
    for code in codes[1:]:
        steps = scores[:, None] / (scores.max() or 1) * machine.arrows[:_START]
        pointers.append(steps.argmax(0))
        scores = steps.max(0) * machine.emissions[:, code]
    path = [int(scores.argmax())]
    for pointer in reversed(pointers):
        path.append(int(pointer[path[-1]]))
    return path[::-1] if scores.any() else None
