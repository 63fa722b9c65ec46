"""A Markov chain as a family, whose rows are whole sequences. This is all that the search knows of chains."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mmlseq.chains import shrinkage
from mmlseq.chains.cells import Cells, Counts
from mmlseq.chains.departures import main_departures
from mmlseq.chains.sampling import draw
from mmlseq.chains.shrinkage import LEVEL, Prior
from mmlseq.families.family import Family, Features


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
        return Prior.of(self.cells.offsets, self.cells.probabilities)

    def features(self, values: Counts) -> Features:
        return Features(np.ones(len(values), bool), sparse=values.sparse)

    def log_constant(self, values: Counts, coded: bool) -> np.ndarray:
        return values.shared

    def coordinates(self, values: Counts, random: np.random.Generator) -> np.ndarray:
        scores = main_departures(values.sparse, self.cells.offsets, random)
        return scores[:, [0, *range(scores.shape[1])]]  # the strongest comes twice, to make it the first guess

    def coefficients(self, parameters: np.ndarray, coded: bool) -> np.ndarray:
        return np.concatenate([np.zeros((*parameters.shape[:-1], 1)), parameters[..., :LEVEL]], axis=-1)

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        parameters = np.empty((*statistics.shape[:-1], self.n_parameters))
        shrinkage.estimate(self._prior, _flat(statistics), _flat(parameters))
        return parameters

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, share: np.ndarray) -> np.ndarray:
        """``share`` is not applied: with sparse counts, it would make many copies of a class cheaper than one."""
        costs = np.empty(parameters.shape[:-1])
        shrinkage.price(self._prior, _flat(statistics), _flat(parameters), costs.reshape(-1))
        return costs

    def misfit(self, parameters: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        return -np.einsum("...c,...c->...", parameters[..., :LEVEL], statistics[..., 1:])

    def sample(self, parameters: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> list[Any]:
        return list(draw(self.cells, parameters[:, :LEVEL], classes, random))


def _flat(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1, array.shape[-1])
