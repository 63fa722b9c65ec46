"""Rows whose classes are drawn one by one, as in Snob."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mmlseq.engine.constraints import FixedChain
from mmlseq.engine.dynamics.dynamics import Dynamics, HiddenChain
from mmlseq.engine.dynamics.priors import estimate_shares
from mmlseq.engine.sums import Sums


@dataclass(frozen=True, eq=False)
class Independent(Dynamics):
    """``initial`` holds the abundances."""

    order = 0

    def estimated(self, sums: Sums, fixed: FixedChain, keep: bool = False) -> tuple[Self, dict[str, np.ndarray]]:
        kept = self.initial if keep else None
        abundances, cost = estimate_shares(sums.masses, sums.certainties, fixed.initial, kept)
        return self if keep else type(self)(abundances), {"transitions": np.zeros(len(cost)), "abundances": cost}

    def hidden_chain(self) -> HiddenChain:
        return HiddenChain(self.initial, None)

    def matrix(self) -> np.ndarray:
        return np.repeat(self.initial[:, None], self.initial.shape[1], axis=1)

    def with_chain(self, initial: np.ndarray, transitions: np.ndarray) -> Self:
        return type(self)(initial)
