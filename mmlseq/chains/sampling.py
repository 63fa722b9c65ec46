"""Drawing sequences from the classes' chains."""

import numpy as np

from mmlseq.chains.cells import Cells
from mmlseq.chains.population import Population


def draw(
    cells: Cells, logs: np.ndarray, classes: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each step's sequence and target, ends included. ``logs`` is (classes, cells). No new symbol is ever drawn."""
    population = cells.population
    # Each row of each class divides an interval of its own, so one search serves every sequence.
    edges = np.cumsum(population.shares * np.exp(np.pad(logs - cells.logs, ((0, 0), (0, 1))))[:, cells.of_seen])
    active, sources = np.arange(len(classes)), np.full(len(classes), population.edge)
    sequences, symbols = [active[:0]], [sources[:0]]
    room = population.cutoffs.draw(len(classes), random)
    while len(active):
        shift = classes[active] * len(population.counts)
        first, last = population.offsets[sources], population.offsets[sources + 1] - 1
        drawn = np.searchsorted(edges, edges[shift + last] - random.random(len(active))) - shift
        targets = population.targets[np.clip(drawn, first, last)]
        escaping = np.flatnonzero(random.random(len(active)) < population.escapes[sources])
        escaping = escaping[np.argsort(sources[escaping], kind="stable")]
        for group in np.split(escaping, np.flatnonzero(np.diff(sources[escaping])) + 1) if len(escaping) else ():
            targets[group] = _draw_unseen(population, sources[group[0]], len(group), random)
        known = targets != population.new  # otherwise the step is drawn again
        known &= (targets != population.edge) | population.has_ends
        ended = known & (targets == population.edge)
        room[active] -= known
        cut_off = (room[active] == 0) & ~ended
        sequences += [active[known], active[cut_off]]
        symbols += [targets[known], np.full(np.count_nonzero(cut_off), population.edge)]
        going = ~ended & ~cut_off
        active, sources = active[going], np.where(known, targets, sources)[going]
    order = np.argsort(np.concatenate(sequences), kind="stable")
    return np.concatenate(sequences)[order], np.concatenate(symbols)[order]


def _draw_unseen(population: Population, source: int, count: int, random: np.random.Generator) -> np.ndarray:
    weights = population.fallback.copy()
    weights[population.targets[slice(*population.offsets[source : source + 2])]] = 0
    edges = np.cumsum(weights)
    return np.searchsorted(edges, edges[-1] * (1 - random.random(count)))
