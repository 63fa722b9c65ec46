"""The parts of the population's chain in which a class may differ, and each sequence's counts of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mmlseq.base.sparse import SparseRows
from mmlseq.chains.population import Population, spellings
from mmlseq.tabular.symbol_tables import Walks

MOST_CELLS = 400_000
NO_CELL = -1


@dataclass(frozen=True, eq=False)
class Counts:
    """Sequences by cells. ``shared`` is the part of each sequence's log probability that no class can change."""

    sparse: SparseRows
    shared: np.ndarray

    def __len__(self) -> int:
        return len(self.shared)

    def __getitem__(self, rows: Any) -> "Counts":
        return Counts(self.sparse.rows(rows), self.shared[rows])


class Cells:
    """A transition seen at least twice has a cell, and a source's rarer ones share one. A class divides a source's
    seen transitions among its cells, so only a source with several has a row. The rest is the same in every class.

    ``of_seen`` is the cell of each transition that was seen, ``rows`` the row of each cell, and ``sources`` the source
    of each row.
    """

    def __init__(self, population: Population) -> None:
        self.population, counts = population, population.counts
        too_rare = 1 if len(counts) <= MOST_CELLS else max(1, np.partition(counts, -MOST_CELLS)[-MOST_CELLS])
        keys = population.sources * population.size + np.where(counts > too_rare, population.targets, population.new)
        keys, groups = np.unique(keys, return_inverse=True)
        sources = keys // population.size
        kept = np.bincount(sources)[sources] > 1
        self.of_seen = np.where(kept, np.cumsum(kept) - 1, NO_CELL).astype(np.int32)[groups]
        self.sources, self.rows, sizes = np.unique(sources[kept], return_inverse=True, return_counts=True)
        self.offsets = np.r_[0, np.cumsum(sizes)]
        self.probabilities = np.bincount(groups, population.shares)[kept]
        self.logs = np.log(self.probabilities)

    def __len__(self) -> int:
        return len(self.logs)

    def steps(self, walks: Walks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each step's source and target in the population's numbering, and each sequence's first step."""
        population = self.population
        numbers = population.numbered(walks.alphabet)
        return walks.steps(numbers, population.edge, population.cutoffs.stop(walks.lengths))

    def count(self, walks: Walks) -> Counts:
        population = self.population
        sources, targets, offsets = self.steps(walks)
        places = population.find(sources, targets)
        cells = self.of_seen[places]
        within = (np.log(population.probabilities) - np.append(self.logs, 0)[self.of_seen])[places]
        unseen = np.flatnonzero(places < 0)
        cells[unseen], within[unseen] = NO_CELL, np.log(population.unseen(sources[unseen], targets[unseen]))
        if (targets[unseen] == population.new).any():
            ends = walks.offsets[1:][~population.cutoffs.stop(walks.lengths)]
            spelt = np.insert(spellings(walks.alphabet)[walks.codes], ends, 0)
            within -= spelt * (targets == population.new)
        shared = np.add.reduceat(within, offsets[:-1]) + population.cutoffs.log_probabilities(walks.lengths)
        del sources, targets, places, within
        kept = cells != NO_CELL
        ends = offsets - np.searchsorted(np.flatnonzero(~kept), offsets)
        matrix = csr_array((np.ones(ends[-1], np.float32), cells[kept], ends.astype(np.int32)), (len(walks), len(self)))
        matrix.sum_duplicates()
        return Counts(SparseRows.of(matrix), shared)
