"""Everything that a mixture of chains is, as plain data."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from mmlseq.chains.classes import Chains
from mmlseq.model.state import Fitting
from mmlseq.tabular.symbol_sequences import Columns


@dataclass(frozen=True, eq=False)
class ChainState:
    chains: Chains
    departures: csr_array  # (classes, sources): how often a member of the class leaves each source, on average
    cut_off: np.ndarray  # (classes,): the share of each class's members that are cut off
    columns: Columns
    fitting: Fitting

    @property
    def mean_lengths(self) -> np.ndarray:
        """Every step but one to the end adds a symbol."""
        n_ends = 1 - self.cut_off
        return np.maximum(self.departures.sum(axis=1) - n_ends, 0)

    def chances(self, k: int) -> np.ndarray:
        """For each transition that was seen, how often a member of a class leaves its source."""
        return self.departures[[k]].toarray()[0, self.chains.population.sources]

    def uses(self, k: int) -> np.ndarray:
        """How often a member of a class takes each transition that was seen."""
        return self.chances(k) * self.chains.probabilities_in(k)

    def arrivals(self, k: int) -> np.ndarray:
        """How often a member of a class steps to each symbol, and to the end."""
        population = self.chains.population
        return np.bincount(population.targets, self.uses(k), population.end + 1)
