"""Classes that follow a Markov chain."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from mmlseq.engine.constraints import FixedChain
from mmlseq.engine.dynamics.dynamics import Dynamics, HiddenChain, unestimated
from mmlseq.engine.dynamics.priors import estimate_shares, estimate_transitions
from mmlseq.engine.sums import Sums
from mmlseq.kernels.stationary import stationary


@dataclass(frozen=True, eq=False)
class Markov(Dynamics):
    """A row's class depends on that of the row before. Subclass it for a chain of a particular shape."""

    transitions: np.ndarray = field(default_factory=unestimated)  # (models, classes, classes)
    tied: np.ndarray = field(default_factory=unestimated)  # (models,): whether ``initial`` is the stationary one

    order = 1
    between_classes = ("transitions",)

    def estimated(self, sums: Sums, fixed: FixedChain, keep: bool = False) -> tuple[Self, dict[str, np.ndarray]]:
        certainties = sums.certainties
        kept = self.transitions if keep else None
        transitions, transition_cost = estimate_transitions(sums.counts, certainties, fixed.transitions, kept)
        initial, tied, start_cost = self._starts(sums, certainties, transitions, fixed, keep)
        estimates = self if keep else replace(self, initial=initial, transitions=transitions, tied=tied)
        return estimates, {"transitions": transition_cost, "starts": start_cost}

    def _starts(
        self, sums: Sums, certainties: np.ndarray, transitions: np.ndarray, fixed: FixedChain, keep: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The start distribution, whether it is the stationary one, and its cost."""
        may_tie = fixed.initial is None and fixed.transitions is None
        if may_tie and sum(sums.starts[0].tolist()) < 1.5 and (not keep or self.tied.all()):
            # One sequence cannot repay a start distribution of its own, so the choice need not be stated.
            return stationary(transitions), np.ones(len(sums), bool), np.zeros(len(sums))
        separate, cost = estimate_shares(sums.starts, certainties, fixed.initial, self.initial if keep else None)
        if not may_tie:
            return separate, np.zeros(len(sums), bool), cost
        long_run = stationary(transitions)
        tied = self.tied if keep else (sums.starts * np.log(separate / long_run)).sum(1) <= cost
        return np.where(tied[:, None], long_run, separate), tied, cost * ~tied + math.log(2)

    def hidden_chain(self) -> HiddenChain:
        return HiddenChain(self.initial, self.transitions)

    def matrix(self) -> np.ndarray:
        return self.transitions

    def with_chain(self, initial: np.ndarray, transitions: np.ndarray) -> Self:
        tied = self.tied if len(self.tied) == len(initial) else np.ones(len(initial), bool)
        return replace(self, initial=initial, transitions=transitions, tied=tied)
