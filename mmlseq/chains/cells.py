"""The parts of the population's chain in which a class may differ, and each sequence's counts of them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mmlseq.chains.population import UNSEEN, Population, spelling_costs
from mmlseq.tabular.symbol_sequences import SymbolSequences

MOST_CELLS = 400_000
NO_CELL = -1


class Counts(NamedTuple):
    matrix: csr_array  # (sequences, cells)
    log_common: np.ndarray  # the part of each sequence's log probability that no class can change


class Cells:
    """A transition seen at least twice has a cell, and a source's rarer ones share one.

    A class divides a source's seen transitions among its cells, so only a source with several has a row here. The
    rest is the same in every class.
    """

    def __init__(self, population: Population) -> None:
        self.population = population
        is_common = population.counts > _greatest_rare_count(population.counts)
        merged_targets = np.where(is_common, population.targets, population.unknown)
        keys, groups = np.unique(population.sources * population.size + merged_targets, return_inverse=True)
        sources = keys // population.size
        has_rivals = np.bincount(sources)[sources] > 1
        numbers = np.where(has_rivals, np.cumsum(has_rivals) - 1, NO_CELL)
        self.of_transition = numbers.astype(np.int32)[groups]
        _, self.row_of_cell, row_sizes = np.unique(sources[has_rivals], return_inverse=True, return_counts=True)
        self.offsets = np.append(0, np.cumsum(row_sizes))
        self.probabilities = np.bincount(groups, population.frequencies)[has_rivals]
        self.log_probabilities = np.log(self.probabilities)

    def __len__(self) -> int:
        return len(self.probabilities)

    def count(self, sequences: SymbolSequences) -> Counts:
        population = self.population
        steps = population.steps_of(sequences)
        places = population.places_of(steps.sources, steps.targets)
        unseen = np.flatnonzero(places == UNSEEN)

        log_within_cells = np.log(population.probabilities) - np.append(self.log_probabilities, 0)[self.of_transition]
        logs = log_within_cells[places]
        logs[unseen] = np.log(population.unseen_probabilities(steps.sources[unseen], steps.targets[unseen]))
        log_common = np.add.reduceat(logs, steps.offsets[:-1])
        log_common += population.cutoffs.log_probabilities(sequences.lengths)
        log_common -= self._spelling_nits(sequences)

        cells = self.of_transition[places]
        cells[unseen] = NO_CELL
        offsets = steps.offsets
        del steps, places, logs  # each is as large as the data
        return Counts(self._tally(cells, offsets), log_common)

    def _spelling_nits(self, sequences: SymbolSequences) -> np.ndarray:
        """What each sequence pays to spell the symbols that the fit never saw."""
        is_unknown = self.population.numbers_of(sequences.alphabet) == self.population.unknown
        places = np.flatnonzero(is_unknown[sequences.codes])
        owners = np.searchsorted(sequences.offsets, places, side="right") - 1
        return np.bincount(owners, spelling_costs(sequences.alphabet)[sequences.codes[places]], len(sequences))

    def _tally(self, cells: np.ndarray, offsets: np.ndarray) -> csr_array:
        has_cell = cells != NO_CELL
        offsets = offsets - np.searchsorted(np.flatnonzero(~has_cell), offsets)
        ones = np.ones(offsets[-1], np.float32)
        matrix = csr_array((ones, cells[has_cell], offsets.astype(np.int32)), (len(offsets) - 1, len(self)))
        matrix.sum_duplicates()
        return matrix


def _greatest_rare_count(counts: np.ndarray) -> int:
    if len(counts) <= MOST_CELLS:
        return 1
    return max(1, np.partition(counts, -MOST_CELLS)[-MOST_CELLS])
