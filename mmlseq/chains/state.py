"""Everything that a mixture of chains is, as plain data, and its form as a document."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array

from mmlseq.base.errors import InputError
from mmlseq.chains.cells import Cells, Counts
from mmlseq.chains.cutoffs import Cutoffs
from mmlseq.chains.departures import by_sequence
from mmlseq.chains.population import Population
from mmlseq.families.categorical import distributions
from mmlseq.model.state import Fitting
from mmlseq.model.storage import Document, fitting_of
from mmlseq.tabular.symbol_tables import Columns, Walks

KIND = "chains"


@dataclass(frozen=True, eq=False)
class ChainState:
    cells: Cells
    logs: np.ndarray  # (classes, cells): log probabilities
    abundances: np.ndarray
    visits: csr_array  # (classes, sources): how often a member of the class leaves each source, on average
    cut_off: np.ndarray  # (classes,): the share of each class's members that are cut off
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
        return np.maximum(self.visits.sum(axis=1) - 1 + self.cut_off, 0)

    def seen(self, k: int) -> np.ndarray:
        """A class's probability for each transition that was seen."""
        return self.population.probabilities * self.lifts[k, self.cells.of_seen]

    def visits_of(self, k: int) -> np.ndarray:
        return self.visits[[k]].toarray()[0]

    def arrivals(self, k: int) -> np.ndarray:
        """How often a member of a class steps to each symbol, and to the end."""
        population = self.population
        return np.bincount(population.targets, self.visits_of(k)[population.sources] * self.seen(k), population.new)

    def row(self, source: int) -> np.ndarray:
        """(classes, targets): the probabilities of what follows a source."""
        population = self.population
        seen = slice(*population.offsets[source : source + 2])
        row = np.tile(population.row(source), (len(self.logs), 1))
        row[:, population.targets[seen]] *= self.lifts[:, self.cells.of_seen[seen]]
        return row

    def log_joint(self, walks: Walks) -> np.ndarray:
        return log_joint(self.cells, self.logs, self.abundances, walks, self.cells.count(walks))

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
            "cutoffs": vars(population.cutoffs),
            "cut_off": self.cut_off,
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
        cut_off = np.array(document.get("cut_off", np.zeros(len(abundances))), float).reshape(len(abundances))
        symbol, sequence, steps = document["columns"]
        if not all(isinstance(name, Hashable) for name in (symbol, sequence, *steps)):
            raise InputError("its columns must be named by text or numbers")
        columns = Columns(symbol, sequence, tuple(steps))
        return cls(cells, logs, abundances, visits, cut_off, columns, fitting_of(document["fitting"]))


def log_joint(cells: Cells, logs: np.ndarray, abundances: np.ndarray, walks: Walks, counts: Counts) -> np.ndarray:
    """(sequences, classes): the log probability of the class and the sequence."""
    joint = by_sequence(counts.sparse, logs.T) + np.log(abundances) + counts.shared[:, None]
    # The counts take a sequence that stops at a cutoff to have been cut off, but its chain may have ended it.
    population = cells.population
    cutoffs = population.cutoffs
    stopped = cutoffs.stop(walks.lengths)
    hazards = cutoffs.hazards[np.searchsorted(cutoffs.lengths, walks.lengths[stopped])]
    last = population.numbered(walks.alphabet)[walks.codes[walks.offsets[1:][stopped] - 1]]
    places = population.find(last, np.full(len(last), population.edge))
    lifts = np.pad(np.exp(logs - cells.logs), ((0, 0), (0, 1)), constant_values=1)
    seen = population.probabilities[places] * lifts[:, cells.of_seen[places]]
    ends = np.where(places < 0, population.unseen(last, population.edge), seen)
    joint[stopped] += np.log1p(ends * (1 - hazards) / hazards).T
    return joint


def _population(document: Document) -> Population:
    alphabet = tuple(map(str, document["alphabet"]))
    sources, targets, counts = (np.array(document["population"][n], np.int64) for n in ("sources", "targets", "counts"))
    every, cutoffs = np.arange(len(alphabet) + 1), _cutoffs(document)
    # A symbol may have been seen only where sequences were cut off, and the end not at all.
    left, entered = (np.union1d(sources, every[:-1]), np.union1d(targets, every[-1])) if cutoffs else (sources, targets)
    if not (
        sources.shape == targets.shape == counts.shape
        and all(np.array_equal(np.unique(side), every) for side in (left, entered))
        and np.all(np.diff(sources * len(every) + targets) > 0)
        and counts.min() > 0
    ):
        raise InputError("the population's transitions do not match its alphabet")
    return Population(alphabet, sources, targets, counts, cutoffs)


def _cutoffs(document: Document) -> Cutoffs:
    if "cutoffs" not in document:
        return Cutoffs.none()
    lengths, reached, stopped = np.array([document["cutoffs"][n] for n in ("lengths", "reached", "stopped")], np.int64)
    if np.any(np.diff(lengths, prepend=0) <= 0) or np.any(stopped <= 0) or np.any(stopped > reached):
        raise InputError("its cutoffs must rise, and each must stop some of the sequences that reach it")
    return Cutoffs(lengths, reached, stopped)
