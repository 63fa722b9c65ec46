"""The classes' chains, and the probabilities that they give to steps and to sequences."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mmlseq.chains.cells import Cells
from mmlseq.chains.population import UNSEEN, Population
from mmlseq.tabular.symbol_sequences import SymbolSequences


@dataclass(frozen=True, eq=False)
class Chains:
    cells: Cells
    log_probabilities: np.ndarray  # (classes, cells)
    abundances: np.ndarray

    def __len__(self) -> int:
        return len(self.abundances)

    @property
    def population(self) -> Population:
        return self.cells.population

    @cached_property
    def _ratios(self) -> np.ndarray:
        """(classes, cells + 1): each probability over the population's. The last entry is for NO_CELL."""
        ratios = np.exp(self.log_probabilities - self.cells.log_probabilities)
        return np.pad(ratios, ((0, 0), (0, 1)), constant_values=1)

    def ratios_at(self, places: np.ndarray | slice) -> np.ndarray:
        """(classes, places): the probabilities of some of the transitions that were seen, over the population's."""
        return self._ratios[:, self.cells.of_transition[places]]

    @cached_property
    def own_rows(self) -> np.ndarray:
        """(classes, rows): whether a class's row is not the population's."""
        differs = self.log_probabilities != self.cells.log_probabilities
        return np.logical_or.reduceat(differs, self.cells.offsets[:-1], axis=1)

    def probabilities_in(self, k: int) -> np.ndarray:
        """A class's probability for each transition that was seen."""
        return self.population.probabilities * self._ratios[k, self.cells.of_transition]

    def probabilities_after(self, source: int) -> np.ndarray:
        """(classes, targets): what follows a source."""
        population = self.population
        unseen = population.unseen_probabilities(source, np.arange(population.size))
        places = population.places_from(source)
        rows = np.tile(unseen, (len(self), 1))
        rows[:, population.targets[places]] = population.probabilities[places] * self.ratios_at(places)
        return rows

    def end_probabilities(self, sources: np.ndarray) -> np.ndarray:
        """(classes, sources): that the chain itself ends after each source."""
        population = self.population
        places = population.places_of(sources, population.end)
        seen = population.probabilities[places] * self.ratios_at(places)
        return np.where(places == UNSEEN, population.unseen_probabilities(sources, population.end), seen)

    def log_joint(self, sequences: SymbolSequences) -> np.ndarray:
        """(sequences, classes): the log probability of the class and the sequence."""
        counts = self.cells.count(sequences)
        joint = counts.matrix @ self.log_probabilities.T + np.log(self.abundances) + counts.log_common[:, None]
        # The counts take a sequence that stops at a cutoff to have been cut off, but its chain may have ended it.
        cutoffs = self.population.cutoffs
        stopped = cutoffs.includes(sequences.lengths)
        hazards = cutoffs.hazards[np.searchsorted(cutoffs.lengths, sequences.lengths[stopped])]
        last = self.population.numbers_of(sequences.alphabet)[sequences.last_codes(stopped)]
        joint[stopped] += np.log1p(self.end_probabilities(last) * (1 - hazards) / hazards).T
        return joint
