"""Drawing sequences from the classes' chains."""

import numpy as np

from mmlseq.chains.cells import NO_CELL, Cells


def draw(
    cells: Cells, logs: np.ndarray, classes: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each step's sequence and target, ends included. ``logs`` is (classes, cells). No new symbol is ever drawn."""
    population = cells.population
    # Row r of class k divides an interval of its own, so one search serves every sequence.
    edges = np.cumsum(np.exp(logs))
    cell_targets = np.full(len(cells), NO_CELL)
    cell_targets[cells.of_seen[cells.frequent]] = population.targets[cells.frequent]
    active, sources = np.arange(len(classes)), np.full(len(classes), population.edge)
    sequences, symbols = [active[:0]], [sources[:0]]
    while len(active):
        last = cells.rest[sources]
        targets, has_row = np.full(len(active), NO_CELL), last != NO_CELL
        rows, shift = cells.rows[last[has_row]], classes[active[has_row]] * len(cells)
        drawn = np.searchsorted(edges, edges[shift + last[has_row]] - random.random(len(rows))) - shift
        targets[has_row] = cell_targets[np.clip(drawn, cells.offsets[rows], last[has_row])]
        rare = np.flatnonzero(targets == NO_CELL)
        rare = rare[np.argsort(sources[rare], kind="stable")]
        for group in np.split(rare, np.flatnonzero(np.diff(sources[rare])) + 1) if len(rare) else ():
            targets[group] = _draw_rare(cells, sources[group[0]], len(group), random)
        known = targets != population.new
        sequences.append(active[known])
        symbols.append(targets[known])
        going = targets != population.edge
        active, sources = active[going], np.where(known, targets, sources)[going]
    order = np.argsort(np.concatenate(sequences), kind="stable")
    return np.concatenate(sequences)[order], np.concatenate(symbols)[order]


def _draw_rare(cells: Cells, source: int, count: int, random: np.random.Generator) -> np.ndarray:
    population = cells.population
    row, seen = population.row(source), slice(*population.offsets[source : source + 2])
    row[population.targets[seen][cells.frequent[seen]]] = 0
    edges = np.cumsum(row)
    return np.searchsorted(edges, edges[-1] * (1 - random.random(count)))
