"""The regimes' chains of classes and the switches between regimes: their counts, their nits and their estimates."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from mmlseq.base.coding import TINY, adaptive_length, block_cost
from mmlseq.kernels.regime_costs import FORGETTING, NEW_CLASS, NEW_SUCCESSOR, PRIOR_EXITS, chain_nits
from mmlseq.kernels.regime_paths import count_steps, likeliest_regimes
from mmlseq.model.tree import linkage_by_flow

MOST_REGIMES = 100
SHORTEST_VISIT = 3  # rows; with fewer, the forgetting that is required would pass certainty
_TARGET_WEIGHT = 8.0  # of each regime as the end of a move; so high that a cycle of brief regimes is slow to pay
_FORGETTINGS_IN_A_VISIT = 1.5
_LEAST_CHANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Code:
    """What sender and receiver share once the classes are stated."""

    stays: np.ndarray  # (classes,): each one's chance of staying
    visit: float  # rows; the mean visit to a regime is never taken to be shorter

    @classmethod
    def of(cls, transitions: np.ndarray, visit: float) -> "Code":
        return cls(transitions.diagonal().clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE), float(visit))

    @property
    def rate(self) -> float:
        """The least forgetting in each row. A chain of two classes fails it if both last much over ``visit`` rows."""
        return _FORGETTINGS_IN_A_VISIT / self.visit

    def chain_nits(self, steps: np.ndarray) -> tuple[float, float]:
        return chain_nits(steps, self.stays, self.rate)


@dataclass(frozen=True, eq=False)
class Chains:
    """The counts along a path of regimes and classes, and all that follows from them."""

    code: Code
    steps: np.ndarray  # (regimes, classes + 1, classes); the last row counts the first classes of visits
    switches: np.ndarray  # (regimes + 1, regimes); the last row counts the first regimes of sequences

    @classmethod
    def along(cls, code: Code, classes: np.ndarray, firsts: np.ndarray, regimes: np.ndarray) -> "Chains":
        n = regimes.max() + 1
        steps = np.zeros((n, len(code.stays) + 1, len(code.stays)))
        switches = np.zeros((n + 1, n))
        count_steps(classes, firsts, regimes, steps, switches)
        return cls(code, steps, switches)

    @property
    def n_regimes(self) -> int:
        return len(self.steps)

    @property
    def class_rows(self) -> np.ndarray:
        """(regimes, classes)."""
        return self.steps.sum(1)

    @cached_property
    def moves(self) -> np.ndarray:
        """``switches`` without the rows that stay in their regime."""
        return self.switches * (1 - np.eye(*self.switches.shape))

    @cached_property
    def _leaving(self) -> float:
        """One chance serves all the regimes, so that a brief visit is dear wherever visits are mostly long."""
        return min((self.moves[:-1].sum() + 0.5) / (self.switches[:-1].sum() + 1), 1 / self.code.visit)

    @property
    def _target_weights(self) -> np.ndarray:
        return _TARGET_WEIGHT * (1 - np.eye(*self.switches.shape))

    @cached_property
    def nits_by_regime(self) -> np.ndarray:
        """(regimes, 2): for its classes, and for their slowness."""
        return np.array([self.code.chain_nits(steps) for steps in self.steps])

    @cached_property
    def parts(self) -> dict[str, float]:
        classes, slowness = self.nits_by_regime.sum(0).tolist()
        count = self.n_regimes * math.log(2)
        return {"regimes": count, "switches": self._switch_nits(), "class path": classes, "slowness": slowness}

    @property
    def length(self) -> float:
        return math.fsum(self.parts.values())

    def _switch_nits(self) -> float:
        if self.n_regimes == 1:
            return 0.0
        exits = self.moves[:-1].sum()
        stays = self.switches.trace()
        # The chance of leaving is stated as in MML87, under Jeffreys's prior on the range that is allowed.
        prior_range = 2 * math.asin(self.code.visit**-0.5)
        stating = block_cost(-math.log(prior_range), math.log(exits + stays + TINY), 1)
        when = stating - exits * math.log(self._leaving) - stays * math.log1p(-self._leaving)
        where = adaptive_length(self.moves, self._target_weights).sum()
        # Any numbering of the regimes would do. The code for where each move leads treats them all alike.
        return float(when + where - gammaln(self.n_regimes + 1))

    @cached_property
    def switch_probabilities(self) -> np.ndarray:
        """Shaped as ``switches``."""
        staying = np.eye(*self.switches.shape)
        if self.n_regimes == 1:
            return np.ones_like(staying)
        probabilities = _normalised(self.moves + self._target_weights)
        probabilities[:-1] *= self._leaving
        return probabilities + (1 - self._leaving) * staying

    @cached_property
    def step_probabilities(self) -> np.ndarray:
        """Shaped as ``steps``: what the adaptive code expects by the end, with the forgetting that is required."""
        n_classes = self.steps.shape[2]
        own = np.eye(n_classes + 1, n_classes)
        moves = self.steps * (1 - own)
        rows = self.steps.sum(2, keepdims=True)
        exits = moves.sum(2, keepdims=True)
        successors = (moves > 0).sum(1, keepdims=True) + NEW_CLASS / n_classes
        targets = moves + NEW_SUCCESSOR * _normalised(successors) * (1 - own)
        prior_rows = PRIOR_EXITS / (1 - np.append(self.code.stays, 0))[:, None]
        leaving = (exits + PRIOR_EXITS) / (rows + prior_rows)
        expected = _normalised(leaving * _normalised(targets) + (1 - leaving) * own)
        forgetting = (self.code.rate + FORGETTING * exits / np.maximum(rows, 1)) * own.sum(1, keepdims=True)
        return _raised_to(expected, forgetting * _normalised(self.class_rows)[:, None])

    @property
    def linkage(self) -> np.ndarray:
        """A tree of the regimes, by how quickly their classes mix. A class that they share counts for each in part."""
        owners = self.class_rows / np.maximum(self.class_rows.sum(0), 1)
        return linkage_by_flow(owners @ self.steps[:, :-1].sum(0) @ owners.T + self.moves[:-1])

    def likeliest(self, classes: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        """The most probable path of regimes, given that of the classes."""
        log_steps = np.ascontiguousarray(np.log(self.step_probabilities).transpose(1, 2, 0))
        scores = np.empty((3, self.n_regimes))
        pointers = np.empty((len(classes), self.n_regimes), np.uint8)
        path = np.empty(len(classes), np.int64)
        likeliest_regimes(classes, firsts, log_steps, np.log(self.switch_probabilities), scores, pointers, path)
        return path


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.sum(-1, keepdims=True), TINY)


def _raised_to(probabilities: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """With none below its floor. What that takes comes out of the others' surplus."""
    return floors + (1 - floors.sum(-1, keepdims=True)) * _normalised(np.maximum(probabilities - floors, 0))
