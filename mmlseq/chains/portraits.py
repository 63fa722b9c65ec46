"""What a class is like: its transitions, and its typical paths."""

import heapq
from functools import cache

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


def typical_paths(state: ChainState, k: int, count: int) -> list[tuple[tuple[str, ...], float]]:
    """The paths that account for most of a class's symbols, and their probabilities, by beam search.

    The most probable paths would merely be the shortest. No path takes a transition twice, so that loops show once.
    """
    population, probabilities = state.population, state.seen(k)

    @cache
    def branches(source: int) -> list[tuple[int, int, float]]:
        first, end = population.offsets[source : source + 2]
        places = set(first + np.argsort(-probabilities[first:end], kind="stable")[: max(_BRANCHES, count)])
        places |= {end - 1} if end > first and population.targets[end - 1] == population.edge else set()
        return [(int(at), int(population.targets[at]), float(probabilities[at])) for at in sorted(places)]

    beam: list[tuple[float, tuple[int, ...], int]] = [(1.0, (), population.edge)]
    complete: list[tuple[float, tuple[int, ...], int]] = []
    for _ in range(_LONGEST_PATH + 1):
        grown = [(p * q, (*path, at), to) for p, path, last in beam for at, to, q in branches(last) if at not in path]
        complete += [entry for entry in grown if entry[2] == population.edge]
        beam = heapq.nlargest(max(_BEAM, count), (entry for entry in grown if entry[2] != population.edge))
    found = [(path[:-1], p) for p, path, _ in complete] + [(path, p) for p, path, _ in beam]  # these go on
    best = heapq.nlargest(count, range(len(found)), key=lambda i: found[i][1] * len(found[i][0]))
    return [
        (
            (*[population.alphabet[to] for to in population.targets[list(found[i][0])]], *[END] * (i < len(complete))),
            found[i][1],
        )
        for i in best
    ]
