"""Everything that a model is, as plain data."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses, Rules
from mmlseq.engine.layout import Layout
from mmlseq.engine.problem import Problem
from mmlseq.search.descent import Fit
from mmlseq.search.record import Move


@dataclass(frozen=True, eq=False)
class Fitting:
    """How a model met its data."""

    parts: dict[str, float]
    moves: tuple[Move, ...]
    stopped: str
    n_rows: int
    n_sequences: int
    family_cost: float


@dataclass(frozen=True, eq=False)
class State:
    layout: Layout
    hypothesis: Hypotheses  # a batch of one
    abundances: np.ndarray
    sequence: Hashable | None = None
    rules: Rules | None = None
    fitting: Fitting | None = None  # None for a stated model

    @classmethod
    def fitted(cls, problem: Problem, fit: Fit, moves: list[Move], stopped: str, sequence: Hashable | None) -> "State":
        data, masses = problem.data, fit.sums.masses[0]
        abundances = masses / masses.sum() if fit.order else fit.hypothesis.initial[0]
        fitting = Fitting(fit.parts, tuple(moves), stopped, data.n_rows, data.n_sequences, problem.family_cost)
        return cls(problem.layout, fit.hypothesis, abundances, sequence, problem.rules, fitting)

    def in_canonical_order(self) -> "State":
        """By role, and then from the most abundant class down."""
        classes = np.lexsort((self.hypothesis.parameters[0, :, 0], -self.abundances.round(9), self.hypothesis.roles[0]))
        return replace(self, hypothesis=self.hypothesis.with_classes(classes), abundances=self.abundances[classes])
