"""The search for classes of chains. Nothing else in this folder knows the engine.

A mixture of chains is a model of order 0, with a sequence for each row and one attribute: its counts of cells.
"""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mmlseq.base.sparse import SparseRows
from mmlseq.chains import shrinkage
from mmlseq.chains.cells import Cells
from mmlseq.chains.classes import Chains
from mmlseq.chains.departures import main_departures
from mmlseq.chains.population import Population
from mmlseq.chains.shrinkage import LEVEL, Prior
from mmlseq.engine.layout import Layout
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import Shard
from mmlseq.families.family import Family, Features
from mmlseq.model.finding.progress import progress_display
from mmlseq.search.record import Record, Settings
from mmlseq.search.search import Outcome, search
from mmlseq.tabular.symbol_sequences import SymbolSequences


@dataclass(frozen=True, eq=False)
class CountedRows:
    """`Counts` in the form that the kernel takes."""

    sparse: SparseRows
    log_common: np.ndarray

    def __len__(self) -> int:
        return len(self.log_common)

    def __getitem__(self, rows: Any) -> "CountedRows":
        return CountedRows(self.sparse.rows(rows), self.log_common[rows])


@dataclass(frozen=True)
class ChainFamily(Family):
    """Statistics are the number of sequences, then the count of each cell. See ``shrinkage`` for the parameters."""

    cells: Cells

    parameter_names = ("chain",)
    numeric = False

    @property
    def n_parameters(self) -> int:
        return len(self.cells) + 2

    @property
    def n_slots(self) -> int:
        return 1 + len(self.cells)

    @cached_property
    def _prior(self) -> Prior:
        return Prior.of(self.cells.offsets, self.cells.probabilities)

    def features(self, values: CountedRows) -> Features:
        return Features(np.ones(len(values), bool), sparse=values.sparse)

    def log_constant(self, values: CountedRows, averaged: bool) -> np.ndarray:
        return values.log_common

    def coordinates(self, values: CountedRows, random: np.random.Generator) -> np.ndarray:
        scores = main_departures(values.sparse, self.cells.offsets, random)
        return scores[:, [0, *range(scores.shape[1])]]  # the strongest comes twice, to make it the first guess

    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        constant = np.zeros((*parameters.shape[:-1], 1))
        return np.concatenate([constant, parameters[..., :LEVEL]], axis=-1)

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        parameters = np.empty((*statistics.shape[:-1], self.n_parameters))
        shrinkage.estimate(self._prior, _by_class(statistics), _by_class(parameters))
        return parameters

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        """``certainty`` is not applied: with sparse counts, it would make many copies of a class cheaper than one."""
        costs = np.empty(parameters.shape[:-1])
        shrinkage.price(self._prior, _by_class(statistics), _by_class(parameters), costs.reshape(-1))
        return costs

    def misfit(self, parameters: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        return -np.einsum("...c,...c->...", parameters[..., :LEVEL], statistics[..., 1:])

    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[Any]:
        raise TypeError("counts of cells cannot be drawn; ChainMixture.sample draws sequences")


def _by_class(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1, array.shape[-1])


class Found(NamedTuple):
    chains: Chains  # from the most abundant down
    costs: dict[str, float]  # the first part of the message
    outcome: Outcome


def search_chains(
    sequences: SymbolSequences, populations: list[Population], settings: Settings, threads: int, progress: bool | None
) -> Found:
    """Search for the classes that depart from each population in turn, and keep the shortest message."""
    started = time.monotonic()
    searches = []
    with progress_display(progress) as listener:
        for population in populations:
            searches.append(_search(sequences, population, Record(settings, listener, started), threads))
            stopped = searches[-1].outcome.stopped
            if stopped != "converged":
                break
    best = min(searches, key=lambda found: found.outcome.record.rank(found.outcome.fit))
    return best._replace(outcome=replace(best.outcome, stopped=stopped))


def _search(sequences: SymbolSequences, population: Population, record: Record, threads: int) -> Found:
    cells = Cells(population)
    restarts = np.ones(len(sequences) + 1, bool)
    shard = Shard(Layout({"chain": ChainFamily(cells)}), [counted_rows(cells, sequences)], restarts, threads)
    # The search counts the population as part of the structure.
    population_costs = population.costs()
    population_nits = sum(population_costs.values())
    outcome = search(Problem(shard, structure_cost=population_nits), record)

    costs = population_costs | outcome.fit.parts
    costs["structure"] = max(costs["structure"] - population_nits, 0.0)
    del costs["data"]
    del costs["transitions"]  # between classes, of which a mixture has none
    hypothesis = outcome.fit.hypothesis
    order = np.argsort(-hypothesis.dynamics.initial[0].round(9), kind="stable")
    chains = Chains(cells, hypothesis.parameters[0, order, :LEVEL], hypothesis.dynamics.initial[0, order])
    return Found(chains, costs, outcome)


def counted_rows(cells: Cells, sequences: SymbolSequences) -> CountedRows:
    counts = cells.count(sequences)
    return CountedRows(SparseRows.of(counts.matrix), counts.log_common)
