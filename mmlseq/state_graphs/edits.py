"""The two ways in which a state graph grows, those that a surprising prefix suggests, and the way in which it shrinks.

Neither way of growing changes the probability of any sequence: it only gives re-estimation more freedom. Each is paid
for by a bit that announces it, a bit for its kind, and the choice of its place among all that the graph then offers.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import entr

from mmlseq.base.errors import InputError
from mmlseq.families import Categorical
from mmlseq.model.model import Model
from mmlseq.readers.state_graphs import ANY, START
from mmlseq.state_graphs.weighted import START_ROW, WeightedGraph

_NEW = -1  # an edit's new state comes last


def dedicate(graph: WeightedGraph, state: int, code: int) -> WeightedGraph:
    """Take a symbol from a state that has several, and give it a state of its own with the same neighbours."""
    n_symbols = (graph.emissions > 0).sum(1)
    grown = _with_copy(graph, state, str(graph.symbols[code]), n_places=int(n_symbols[n_symbols > 1].sum()))
    taken = graph.emissions[state, code]
    grown.emissions[state, code] = 0
    left = grown.emissions[state].sum()
    grown.emissions[state] /= left
    grown.emissions[_NEW] = 0
    grown.emissions[_NEW, code] = 1
    grown.arrows[:, _NEW] = grown.arrows[:, state] * taken
    grown.arrows[:, state] *= left
    return grown


def divert(graph: WeightedGraph, source: int, target: int) -> WeightedGraph:
    """Lead one arrow to a copy of its target, which so remembers where the sequence came from."""
    stem = re.sub(r"_\d+$", "", graph.states[target])
    grown = _with_copy(graph, target, stem, n_places=int(np.count_nonzero(graph.arrows)))
    grown.arrows[source, _NEW] = grown.arrows[source, target]
    grown.arrows[source, target] = 0
    return grown


def _with_copy(graph: WeightedGraph, state: int, stem: str, n_places: int) -> WeightedGraph:
    """With a new state that emits and leaves as ``state`` does, and that no arrow reaches yet."""
    names = itertools.chain([stem], (f"{stem}_{i}" for i in itertools.count(2)))
    name = next(name for name in names if name not in graph.states and name.lower() not in (START, ANY))
    rows = [*range(len(graph.states)), state]
    arrows = np.pad(graph.arrows[[*rows, START_ROW]], [(0, 0), (0, 1)])
    cost = graph.cost + math.log(4 * n_places)
    return WeightedGraph((*graph.states, name), graph.symbols, graph.emissions[rows], arrows, cost)


def proposals(graph: WeightedGraph, codes: Sequence[int]) -> Iterator[WeightedGraph]:
    """Larger graphs that could predict a prefix better. The last gives it a path of its own."""
    path = _likeliest_path(graph, codes)
    if path is None:
        return
    dedicated, path = _with_dedicated_states(graph, path, codes)
    if dedicated is not graph:
        yield dedicated
    elif len(path) > 2 and _is_shared(graph, path[-2]):  # the state that predicts the last symbol
        yield divert(graph, path[-3], path[-2])
    private = _with_private_path(dedicated, path[:-1])
    if private is not dedicated:
        yield private


def _with_dedicated_states(
    graph: WeightedGraph, path: list[int], codes: Sequence[int]
) -> tuple[WeightedGraph, list[int]]:
    """The graph in which each state on the path emits only its symbol there, and the path through it."""
    steps = list(zip(path, codes, strict=True))
    replacements = {}
    for state, code in dict.fromkeys(steps):
        replacements[state, code] = state
        if np.count_nonzero(graph.emissions[state]) > 1:
            graph = dedicate(graph, state, code)
            replacements[state, code] = len(graph.states) - 1
    return graph, [replacements[step] for step in steps]


def _with_private_path(graph: WeightedGraph, path: list[int]) -> WeightedGraph:
    source = START_ROW
    for state in path:
        if _is_shared(graph, state):
            graph = divert(graph, source, state)
            state = len(graph.states) - 1
        source = state
    return graph


def _is_shared(graph: WeightedGraph, state: int) -> bool:
    return bool(np.count_nonzero(graph.arrows[:, state]) > 1)


def _likeliest_path(graph: WeightedGraph, codes: Sequence[int]) -> list[int] | None:
    """None if no path can produce the prefix."""
    parameters = {0: {"probabilities": graph.emissions}}
    model = Model.from_parameters({0: Categorical()}, parameters, graph.transitions, graph.initial)
    try:
        return model.decode(np.array(codes)).tolist()
    except InputError:
        return None


def merge(graph: WeightedGraph, kept: int, gone: int, uses: np.ndarray) -> WeightedGraph:
    """Make one state of two, in proportion to their ``uses``. It is paid for by a bit, and the choice of the pair."""
    n = len(graph.states)
    weights = uses[[kept, gone]] / uses[[kept, gone]].sum()
    emissions = graph.emissions.copy()
    arrows = graph.arrows.copy()
    emissions[kept] = weights @ emissions[[kept, gone]]
    arrows[kept] = weights @ arrows[[kept, gone]]
    arrows[:, kept] += arrows[:, gone]
    states = tuple(name for k, name in enumerate(graph.states) if k != gone)
    arrows = np.delete(np.delete(arrows, gone, axis=0), gone, axis=1)
    cost = graph.cost + math.log(n * (n - 1))
    return WeightedGraph(states, graph.symbols, np.delete(emissions, gone, axis=0), arrows, cost)


def mergeable(graph: WeightedGraph, uses: np.ndarray) -> list[tuple[int, int]]:
    """The pairs of states that emit the same symbols. Those that would lose least by merging come first."""
    kinds = np.unique(graph.emissions > 0, axis=0, return_inverse=True)[1].ravel()
    first, second = np.nonzero(np.triu(kinds[:, None] == kinds, 1))
    counts = uses[:, None] * graph.transitions @ graph.emissions  # of the symbols that come next
    losses = _nits(counts[first] + counts[second]) - _nits(counts[first]) - _nits(counts[second])
    order = np.argsort(losses, kind="stable")
    return list(zip(first[order].tolist(), second[order].tolist(), strict=True))


def _nits(counts: np.ndarray) -> np.ndarray:
    return entr(counts).sum(1) - entr(counts.sum(1))
