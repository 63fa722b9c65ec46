"""Drawing sequences from the classes' chains."""

import numpy as np
import pandas as pd

from mmlseq.chains.classes import Chains
from mmlseq.chains.population import Population


def draw_sequences(chains: Chains, classes: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each step's sequence and target, ends included. No unknown symbol is ever drawn."""
    population = chains.population
    # Each row of each class divides an interval of its own, so one search serves every sequence.
    edges = np.cumsum(population.frequencies * chains.ratios_at(slice(None)))
    room = population.cutoffs.draw(len(classes), random)
    active = np.arange(len(classes))
    sources = np.full(len(classes), population.start)
    owners = [active[:0]]
    symbols = [sources[:0]]
    while len(active):
        targets = _draw_targets(population, edges, classes[active], sources, random)
        ended = (targets == population.end) & population.has_ends
        went_on = targets < population.end  # a step that did neither is drawn again
        room[active] -= went_on
        stopped = ended | (room[active] == 0)
        owners += [active[went_on], active[stopped]]
        symbols += [targets[went_on], np.full(np.count_nonzero(stopped), population.end)]
        sources = np.where(went_on, targets, sources)[~stopped]
        active = active[~stopped]
    order = np.argsort(np.concatenate(owners), kind="stable")
    return np.concatenate(owners)[order], np.concatenate(symbols)[order]


def _draw_targets(
    population: Population, edges: np.ndarray, classes: np.ndarray, sources: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    class_offsets = classes * len(population.counts)
    first = population.offsets[sources]
    last = population.offsets[sources + 1] - 1
    points = edges[class_offsets + last] - random.random(len(sources))
    places = np.searchsorted(edges, points) - class_offsets
    targets = population.targets[np.clip(places, first, last)]

    escaping = np.flatnonzero(random.random(len(sources)) < population.escapes[sources])
    if len(escaping):
        for source, members in pd.Series(escaping).groupby(sources[escaping]):
            targets[members] = _draw_unseen(population, source, len(members), random)
    return targets


def _draw_unseen(population: Population, source: int, count: int, random: np.random.Generator) -> np.ndarray:
    weights = population.fallback.copy()
    weights[population.targets[population.places_from(source)]] = 0
    edges = np.cumsum(weights)
    return np.searchsorted(edges, edges[-1] * (1 - random.random(count)))
