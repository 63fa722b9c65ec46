"""A state graph with probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlseq.base.symbols import END
from mmlseq.readers.state_graphs import ANY, REST, StateGraph

START_ROW = -1


@dataclass(frozen=True, eq=False)
class WeightedGraph:
    """Whatever has the probability 0 is forbidden."""

    states: tuple[str, ...]
    symbols: tuple[Any, ...]
    emissions: np.ndarray  # (states, symbols + 1); the last column is for symbols not yet seen
    arrows: np.ndarray  # (states + 1, states); the last row is the start
    cost: float = 0.0  # nits for whatever of the graph the receiver does not know

    @classmethod
    def at_random(cls, graph: StateGraph, symbols: tuple[Any, ...], random: np.random.Generator) -> "WeightedGraph":
        emissions = _random_rows(_allowed_emissions(graph, symbols), random)
        arrows = _random_rows(_allowed_arrows(graph), random)
        return cls(tuple(graph.emits), symbols, emissions, arrows)

    @property
    def initial(self) -> np.ndarray:
        return self.arrows[START_ROW]

    @property
    def transitions(self) -> np.ndarray:
        return self.arrows[:START_ROW]

    @property
    def is_deterministic(self) -> bool:
        """Whether the symbols give away the states, so that one pass finds the estimates."""
        n_successors_by_symbol = (self.arrows > 0).astype(float) @ (self.emissions > 0)
        return bool(n_successors_by_symbol.max() <= 1)

    def unweighted(self) -> StateGraph:
        texts = np.array(list(map(str, self.symbols)), object)
        states = np.array(self.states, object)
        allowed = self.emissions[:, :-1] > 0
        is_open = self.emissions[:, -1] > 0
        # The open states share what none of the others lists, and list whatever else they emit.
        is_rest = allowed[is_open].all(0) & ~allowed[~is_open].any(0) & (texts != END)
        emits = {}
        follows = {}
        for k, state in enumerate(self.states):
            emits[state] = (*texts[allowed[k] & ~is_rest], REST) if is_open[k] else tuple(texts[allowed[k]])
            follows[state] = () if emits[state] == (END,) else tuple(states[self.transitions[k] > 0])
        return StateGraph(emits, follows, tuple(states[self.initial > 0]))


def _allowed_emissions(graph: StateGraph, symbols: tuple[Any, ...]) -> np.ndarray:
    columns = {str(symbol): column for column, symbol in enumerate(symbols)}
    allowed = np.zeros((len(graph.emits), len(symbols) + 1), bool)
    for row, listed in zip(allowed, graph.emits.values(), strict=True):
        row[[columns[symbol] for symbol in listed if symbol not in (ANY, REST)]] = True
    is_any = np.arange(len(symbols) + 1) != columns.get(END, -1)
    is_rest = is_any & ~allowed.any(0)
    for row, listed in zip(allowed, graph.emits.values(), strict=True):
        if ANY in listed:
            row |= is_any
        if REST in listed:
            row |= is_rest
    return allowed


def _allowed_arrows(graph: StateGraph) -> np.ndarray:
    columns = {state: column for column, state in enumerate(graph.emits)}
    # A final state is given itself as its only successor, which costs nothing and is never used.
    successors = [graph.follows.get(state) or (state,) for state in columns]
    allowed = np.zeros((len(columns) + 1, len(columns)), bool)
    for row, targets in zip(allowed, [*successors, graph.starts], strict=True):
        row[[columns[target] for target in targets]] = True
    return allowed


def _random_rows(allowed: np.ndarray, random: np.random.Generator) -> np.ndarray:
    weights = allowed * random.gamma(2, size=allowed.shape)
    return weights / weights.sum(1, keepdims=True)
