"""Everything that a mixture of chains is, as plain data, and its form as a document."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array

from mmlseq.base.errors import InputError
from mmlseq.chains.cells import Cells, Counts
from mmlseq.chains.population import Population
from mmlseq.chains.products import by_sequence
from mmlseq.chains.walks import Columns
from mmlseq.families.categorical import distributions
from mmlseq.model.state import Fitting
from mmlseq.model.storage import Document, fitting_of

KIND = "chains"


@dataclass(frozen=True, eq=False)
class ChainState:
    cells: Cells
    logs: np.ndarray  # (classes, cells): log probabilities
    abundances: np.ndarray
    visits: csr_array  # (classes, sources): how often a member of the class leaves each source, on average
    columns: Columns
    fitting: Fitting

    @property
    def population(self) -> Population:
        return self.cells.population

    @cached_property
    def lifts(self) -> np.ndarray:
        """(classes, cells + 1): each probability over the population's. The last entry is for no cell."""
        return np.pad(np.exp(self.logs - self.cells.logs), ((0, 0), (0, 1)), constant_values=1)

    @cached_property
    def differs(self) -> np.ndarray:
        """(classes, rows): whether a class's row is not the population's."""
        return np.logical_or.reduceat(self.logs != self.cells.logs, self.cells.offsets[:-1], axis=1)

    @property
    def mean_lengths(self) -> np.ndarray:
        return np.maximum(self.visits.sum(axis=1) - 1, 0)

    def seen(self, k: int) -> np.ndarray:
        """A class's probability for each transition that was seen."""
        return self.population.probabilities * self.lifts[k, self.cells.of_seen]

    def visits_of(self, k: int) -> np.ndarray:
        return self.visits[[k]].toarray()[0]

    def row(self, source: int) -> np.ndarray:
        """(classes, targets): the probabilities of what follows a source."""
        population = self.population
        seen = slice(*population.offsets[source : source + 2])
        row = np.tile(population.row(source), (len(self.logs), 1))
        row[:, population.targets[seen]] *= self.lifts[:, self.cells.of_seen[seen]]
        return row

    def log_joint(self, counts: Counts) -> np.ndarray:
        """(sequences, classes): the log probability of the class and the sequence."""
        return by_sequence(counts.sparse, self.logs.T) + np.log(self.abundances) + counts.shared[:, None]

    def document(self) -> Document:
        population, visits = self.population, self.visits.tocoo()
        classes = [
            {"rows": np.flatnonzero(own), "log_probabilities": logs[own[self.cells.rows]]}
            for own, logs in zip(self.differs, self.logs, strict=True)
        ]
        return {
            "kind": KIND,
            "columns": self.columns,
            "alphabet": population.alphabet,
            "population": {"sources": population.sources, "targets": population.targets, "counts": population.counts},
            "abundances": self.abundances,
            "classes": classes,
            "visits": {"classes": visits.row, "sources": visits.col, "means": visits.data},
            "fitting": vars(self.fitting),
        }

    @classmethod
    def of(cls, document: Document) -> "ChainState":
        cells = Cells(_population(document))
        abundances = distributions(document["abundances"], 1, "abundances")
        logs = np.tile(cells.logs, (len(abundances), 1))
        for row, entry in zip(logs, document["classes"], strict=True):
            row[np.isin(cells.rows, entry["rows"])] = entry["log_probabilities"]
        totals = np.add.reduceat(np.exp(np.minimum(logs, 1)), cells.offsets[:-1], axis=1)
        if not (np.allclose(totals, 1, atol=1e-6) and np.isfinite(logs).all() and abundances.all()):
            raise InputError("a class's probabilities must be positive, and add up to 1 in each row")
        entry, shape = document["visits"], (len(abundances), cells.population.size)
        visits = coo_array((np.array(entry["means"], float), (entry["classes"], entry["sources"])), shape).tocsr()
        if not np.all(visits.data >= 0):
            raise InputError("a class's mean visits must be numbers, and not negative")
        symbol, sequence, steps = document["columns"]
        if not all(isinstance(name, Hashable) for name in (symbol, sequence, *steps)):
            raise InputError("its columns must be named by text or numbers")
        columns = Columns(symbol, sequence, tuple(steps))
        return cls(cells, logs, abundances, visits, columns, fitting_of(document["fitting"]))


def _population(document: Document) -> Population:
    alphabet = tuple(map(str, document["alphabet"]))
    sources, targets, counts = (np.array(document["population"][n], np.int64) for n in ("sources", "targets", "counts"))
    every = np.arange(len(alphabet) + 1)
    if not (
        sources.shape == targets.shape == counts.shape
        and all(np.array_equal(np.unique(side), every) for side in (sources, targets))
        and np.all(np.diff(sources * len(every) + targets) > 0)
        and counts.min() > 0
    ):
        raise InputError("the population's transitions do not match its alphabet")
    return Population(alphabet, sources, targets, counts)
