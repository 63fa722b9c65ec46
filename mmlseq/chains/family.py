"""A Markov chain as a family, whose rows are whole sequences. This is all that the search knows of chains."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from mmlseq.base.coding import TINY
from mmlseq.chains import shrinkage
from mmlseq.chains.cells import Cells, Counts
from mmlseq.chains.drawing import draw
from mmlseq.chains.products import by_cell, by_sequence
from mmlseq.chains.shrinkage import CONCENTRATIONS, LEVEL, N_OWN, Prior
from mmlseq.families.family import Family, Features

_DIRECTIONS = 4
_POWER_STEPS = 8


@dataclass(frozen=True)
class Chain(Family):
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
        cells, n_rows = self.cells, len(self.cells.sources)
        own = np.arange(n_rows + 1)
        flags = gammaln(n_rows + 2) - gammaln(own + 1) - gammaln(n_rows - own + 1)
        log_gammas = gammaln(CONCENTRATIONS[:, None] * cells.probabilities)
        return Prior(cells.offsets, cells.probabilities, cells.logs, log_gammas, flags)

    def features(self, values: Counts) -> Features:
        every = np.ones(len(values), bool)
        return Features(every, irregular=every)

    def log_constant(self, values: Counts, coded: bool) -> np.ndarray:
        return values.shared

    def coordinates(self, values: Counts, random: np.random.Generator) -> np.ndarray:
        """The main ways in which the sequences depart from their common chain, found by power iteration."""
        matrix, cells = values.matrix, self.cells
        if not matrix.nnz:
            return np.zeros((len(values), 1))
        totals = by_cell(matrix, np.ones((len(values), 1)))
        shares = totals / (self._row_sums(totals) + TINY)
        # Rare cells and long sequences would otherwise each claim a direction.
        cell_weights = 1 / (totals + 1 + totals.sum() / np.count_nonzero(totals) / 4)
        weights = 1 / np.sqrt(by_sequence(matrix, np.ones((len(cells), 1))) + 1)
        scores = random.standard_normal((len(values), _DIRECTIONS))
        for _ in range(_POWER_STEPS):
            loadings = by_cell(matrix, scores * weights)
            loadings = (loadings - shares * self._row_sums(loadings)) * cell_weights
            scores = by_sequence(matrix, loadings - self._row_sums(loadings * shares)) * weights
            strengths, axes = np.linalg.eigh(np.einsum("ij,ik->jk", scores, scores))
            scores = np.einsum("ij,jk->ik", scores, axes / np.sqrt(np.abs(strengths) + 1e-12))
        return scores[:, [-1, *range(_DIRECTIONS)]]  # the strongest comes twice, to make it the first guess

    def _row_sums(self, by_cell: np.ndarray) -> np.ndarray:
        return np.repeat(np.add.reduceat(by_cell, self.cells.offsets[:-1]), np.diff(self.cells.offsets), axis=0)

    def coefficients(self, parameters: np.ndarray, coded: bool) -> np.ndarray:
        return np.broadcast_to(0.0, (*parameters.shape[:-1], self.n_slots))

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        counts, prior = _flat(statistics), self._prior
        totals, gains = np.zeros((2, len(counts), len(self.cells.sources)))
        levels = np.empty(len(counts), np.int64)
        shrinkage.weigh_rows(prior, counts, totals, gains, levels)
        ranked = np.concatenate([np.full((len(counts), 1), np.inf), -np.sort(-gains)], axis=1)
        savings = np.zeros(ranked.shape)
        np.cumsum(ranked[:, 1:], axis=1, out=savings[:, 1:])
        own = gains >= ranked[np.arange(len(counts)), (savings - prior.flag_costs).argmax(1), None]
        parameters = np.empty((len(counts), self.n_parameters))
        parameters[:, LEVEL], parameters[:, N_OWN] = levels * own.any(1), own.sum(1)
        shrinkage.shrink(prior, counts, totals, own, parameters)
        return parameters.reshape(*statistics.shape[:-1], -1)

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, share: np.ndarray) -> np.ndarray:
        """``share`` is not applied: with sparse counts, it would make many copies of a class cheaper than one."""
        flat = _flat(parameters)
        n_own = flat[:, N_OWN].astype(np.int64)
        costs = self._prior.flag_costs[n_own] + math.log(len(CONCENTRATIONS)) * (n_own > 0)
        shrinkage.price(self._prior, _flat(statistics), flat, costs)
        return costs.reshape(parameters.shape[:-1])

    def misfit(self, parameters: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        return -np.einsum("...c,...c->...", parameters[..., :LEVEL], statistics[..., 1:])

    def irregular_log_densities(self, values: Counts, parameters: np.ndarray, coded: bool) -> np.ndarray:
        return by_sequence(values.matrix, parameters[:, :LEVEL].T)

    def irregular_statistics(self, values: Counts, parameters: np.ndarray, memberships: np.ndarray) -> np.ndarray:
        statistics = np.zeros((len(parameters), self.n_slots))
        statistics[:, 1:] = by_cell(values.matrix, memberships).T
        return statistics

    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[Any]:
        return list(draw(self.cells, parameters[:, :LEVEL], classes, random))


del Family.registry[Chain.__name__]  # it describes no column, so no saved classification may name it


def _flat(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1, array.shape[-1])
