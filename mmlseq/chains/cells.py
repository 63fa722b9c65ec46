"""The parts of the population's chain in which a class may differ, and each sequence's counts of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mmlseq.chains.population import Population, spellings
from mmlseq.chains.walks import Walks

MOST_CELLS = 400_000
NO_CELL = -1


@dataclass(frozen=True, eq=False)
class Counts:
    """Sequences by cells. ``shared`` is the part of each sequence's log probability that no class can change."""

    matrix: csr_array
    shared: np.ndarray

    def __len__(self) -> int:
        return len(self.shared)

    def __getitem__(self, rows: Any) -> "Counts":
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        return Counts(self.matrix[rows], self.shared[rows])


class Cells:
    """A transition seen at least twice has a cell. The last cell of a row holds the rest of its targets, in the
    population's proportions. A source with no such transition has no row, and is the same in every class.

    ``of_seen`` is the cell of each transition that was seen, and ``rest`` the last cell of each source.
    """

    def __init__(self, population: Population) -> None:
        self.population, counts = population, population.counts
        too_rare = 1 if len(counts) <= MOST_CELLS else max(1, np.partition(counts, -MOST_CELLS)[-MOST_CELLS])
        self.frequent = counts > too_rare
        self.sources, sizes = np.unique(population.sources[self.frequent], return_counts=True)
        self.offsets = np.r_[0, np.cumsum(sizes + 1)]
        self.rows = np.repeat(np.arange(len(sizes)), sizes + 1)
        self.rest = np.full(population.size, NO_CELL, np.int32)
        self.rest[self.sources] = self.offsets[1:] - 1
        self.of_seen = self.rest[population.sources]
        self.of_seen[self.frequent] = np.delete(np.arange(len(self)), self.offsets[1:] - 1)
        self.probabilities = np.empty(len(self))
        self.probabilities[self.of_seen[self.frequent]] = population.probabilities[self.frequent]
        self.probabilities[self.offsets[1:] - 1] = self._rest_probabilities()[self.sources]
        self.logs = np.log(self.probabilities)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def _rest_probabilities(self) -> np.ndarray:
        """Summed from its parts, since one less the others would lose a small one to rounding."""
        population = self.population
        unseen = population.held_back * (1 - population.by_source(population.fallback[population.targets]))
        return unseen + population.by_source(population.probabilities * ~self.frequent)

    @cached_property
    def padded_logs(self) -> np.ndarray:
        """With a last entry for ``NO_CELL``."""
        return np.append(self.logs, 0.0)

    def steps(self, walks: Walks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each step's source and target in the population's numbering, and each sequence's first step."""
        population = self.population
        numbers = np.array([population.numbers.get(symbol, population.new) for symbol in walks.alphabet], np.int32)
        return walks.steps(numbers, population.edge)

    def count(self, walks: Walks) -> Counts:
        population = self.population
        sources, targets, offsets = self.steps(walks)
        places = population.find(sources, targets)
        cells = self.of_seen[places]
        within = (np.log(population.probabilities) - self.padded_logs[self.of_seen])[places]
        unseen = np.flatnonzero(places < 0)
        cells[unseen] = self.rest[sources[unseen]]
        within[unseen] = np.log(population.unseen(sources[unseen], targets[unseen])) - self.padded_logs[cells[unseen]]
        if (targets[unseen] == population.new).any():
            spelt = np.insert(spellings(walks.alphabet)[walks.codes], walks.offsets[1:], 0)
            within -= spelt * (targets == population.new)
        shared = np.add.reduceat(within, offsets[:-1])
        del sources, targets, places, within
        kept = cells != NO_CELL
        ends = offsets - np.searchsorted(np.flatnonzero(~kept), offsets)
        matrix = csr_array((np.ones(ends[-1], np.float32), cells[kept], ends.astype(np.int32)), (len(walks), len(self)))
        matrix.sum_duplicates()
        return Counts(matrix, shared)
