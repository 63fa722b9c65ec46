"""What a class is like: its transitions, and its typical paths."""

import heapq
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import kl_div

from mmlseq.base.symbols import END
from mmlseq.chains.state import ChainState

START = "<start>"
_BEAM = 24
_BRANCHES = 6
_LONGEST_PATH = 24


def transition_table(state: ChainState, k: int) -> pd.DataFrame:
    """The transitions that were seen from the sources that class ``k`` visits."""
    population, probabilities = state.population, state.seen(k)
    visits = state.visits_of(k)[population.sources]
    used = visits > 0
    columns = {
        "class": k,
        "from": np.array([*population.alphabet, START], object)[population.sources[used]],
        "to": np.array([*population.alphabet, END], object)[population.targets[used]],
        "probability": probabilities[used],
        "population": population.probabilities[used],
        "uses": (visits * probabilities)[used],
        "nits": (visits * kl_div(probabilities, population.probabilities))[used],
    }
    return pd.DataFrame(columns)


class Path(NamedTuple):
    probability: float
    transitions: tuple[int, ...]  # their places among those that were seen
    last: int


def typical_paths(state: ChainState, k: int, count: int) -> list[tuple[tuple[str, ...], float]]:
    """The paths that account for most of a class's symbols, and their probabilities.

    The most probable paths would merely be the shortest.
    """
    population = state.population
    names = np.array([*population.alphabet, END], object)
    paths = []
    for path in _likely_paths(state, k, count):
        targets = population.targets[list(path.transitions)]
        symbols = names[targets[targets != population.edge]]
        closing = [END] if path.last == population.edge else []
        paths.append((path.probability * len(symbols), (*symbols, *closing), path.probability))
    best = heapq.nlargest(count, paths, key=lambda entry: entry[0])
    return [(symbols, probability) for _, symbols, probability in best]


def _likely_paths(state: ChainState, k: int, count: int) -> list[Path]:
    """By beam search: those that have ended, and then those that go on."""
    population = state.population
    cutoffs = population.cutoffs
    probabilities = state.seen(k)

    @cache
    def branches(source: int) -> list[int]:
        """The likeliest transitions, and the one to the end."""
        places = np.arange(*population.offsets[source : source + 2])
        likeliest = places[np.argsort(-probabilities[places], kind="stable")[: max(_BRANCHES, count)]]
        return np.union1d(likeliest, places[population.targets[places] == population.edge]).tolist()

    def extensions(path: Path) -> Iterator[Path]:
        hazard = cutoffs.hazard_at(len(path.transitions))
        if hazard:
            ending = hazard + (1 - hazard) * state.row(path.last)[k, population.edge]
            yield Path(path.probability * ending, path.transitions, population.edge)
        for place in branches(path.last):
            target = int(population.targets[place])
            # Loops show once, unless it is they that fill a fixed length.
            is_repeat = place in path.transitions and not cutoffs
            is_second_end = hazard and target == population.edge
            if not is_repeat and not is_second_end:
                probability = path.probability * (1 - hazard) * float(probabilities[place])
                yield Path(probability, (*path.transitions, place), target)

    beam = [Path(1.0, (), population.edge)]
    ended: list[Path] = []
    for _ in range(_LONGEST_PATH + 1):
        grown = [longer for path in beam for longer in extensions(path)]
        if not grown and not ended:
            break
        ended += [path for path in grown if path.last == population.edge]
        beam = heapq.nlargest(max(_BEAM, count), (path for path in grown if path.last != population.edge))
    return ended + beam
