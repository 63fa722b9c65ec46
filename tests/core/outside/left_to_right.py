"""A kind of dynamics: a chain that never returns to a class that it has left."""

import math
from dataclasses import dataclass

import numpy as np

from mmlseq.engine.dynamics import Markov


@dataclass(frozen=True, eq=False)
class LeftToRight(Markov):
    def estimated(self, sums, fixed, keep=False):
        backward = self.transitions == 0 if keep else against_the_flow(sums.counts)
        dynamics, parts = super().estimated(sums, fixed._replace(transitions=np.where(backward, 0, np.nan)), keep)
        order = math.lgamma(backward.shape[1] + 1)  # the message must say which class comes where
        return dynamics, parts | {"transitions": parts["transitions"] + order}


def against_the_flow(counts):
    """Marks the steps to an earlier class. Classes that are left more often than they are entered come first."""
    places = (counts.sum(1) - counts.sum(2)).argsort(1).argsort(1)
    return places[:, :, None] > places[:, None]
