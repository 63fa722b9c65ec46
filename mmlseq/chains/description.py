"""What a class is like: its transitions, and its typical paths."""

import heapq
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import kl_div

from mmlseq.base.symbols import END
from mmlseq.chains.classes import Chains
from mmlseq.chains.state import ChainState

START = "<start>"
_BEAM = 24
_BRANCHES = 6
_LONGEST_PATH = 24


def transition_table(state: ChainState, k: int) -> pd.DataFrame:
    """The transitions that were seen from the sources that class ``k`` leaves."""
    population = state.chains.population
    probabilities = state.chains.probabilities_in(k)
    chances = state.chances(k)
    used = chances > 0
    columns = {
        "class": k,
        "from": np.array([*population.alphabet, START], object)[population.sources[used]],
        "to": np.array([*population.alphabet, END], object)[population.targets[used]],
        "probability": probabilities[used],
        "population": population.probabilities[used],
        "uses": (chances * probabilities)[used],
        "nits": (chances * kl_div(probabilities, population.probabilities))[used],
    }
    return pd.DataFrame(columns)


class _Path(NamedTuple):
    probability: float
    transitions: tuple[int, ...]  # from symbol to symbol, as places among those that were seen
    last: int


def typical_paths(chains: Chains, k: int, count: int) -> list[tuple[tuple[str, ...], float]]:
    """The paths that account for most of a class's symbols, and their probabilities.

    The most probable paths would merely be the shortest.
    """
    population = chains.population

    def symbols_of(path: _Path) -> tuple[str, ...]:
        symbols = tuple(population.alphabet[population.targets[place]] for place in path.transitions)
        return (*symbols, END) if path.last == population.end else symbols

    paths = _likely_paths(chains, k, count)
    best = heapq.nlargest(count, paths, key=lambda path: path.probability * len(path.transitions))
    return [(symbols_of(path), path.probability) for path in best]


def _likely_paths(chains: Chains, k: int, count: int) -> list[_Path]:
    """By beam search: those that have ended, and then those that go on."""
    population = chains.population
    probabilities = chains.probabilities_in(k)
    end_probabilities = chains.end_probabilities(np.arange(population.size))[k]

    @cache
    def branches(source: int) -> tuple[list[int], bool]:
        """The likeliest transitions to symbols, and whether one to the end was seen."""
        places = population.places_from(source)
        likeliest = places[np.argsort(-probabilities[places], kind="stable")[: max(_BRANCHES, count)]]
        onward = likeliest[population.targets[likeliest] != population.end]
        return sorted(onward.tolist()), population.end in population.targets[places]

    def extensions(path: _Path, hazard: float) -> Iterator[_Path]:
        onward, may_end = branches(path.last)
        for place in onward:
            # Loops show once, unless it is they that fill a fixed length.
            if place not in path.transitions or population.cutoffs:
                probability = path.probability * (1 - hazard) * float(probabilities[place])
                yield _Path(probability, (*path.transitions, place), int(population.targets[place]))
        if may_end or hazard:
            ending = hazard + (1 - hazard) * float(end_probabilities[path.last])
            yield _Path(path.probability * ending, path.transitions, population.end)

    beam = [_Path(1.0, (), population.start)]
    ended: list[_Path] = []
    for length in range(_LONGEST_PATH + 1):
        hazard = population.cutoffs.hazard_at(length)
        grown = [longer for path in beam for longer in extensions(path, hazard)]
        if not grown and not ended:
            break
        ended += [path for path in grown if path.last == population.end]
        beam = heapq.nlargest(max(_BEAM, count), (path for path in grown if path.last != population.end))
    return ended + beam
