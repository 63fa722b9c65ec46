"""From classes to the hidden states that the kernel runs, and from its sums back to classes.

A class is several consecutive states if its visits have stages, or if a row's density depends on earlier rows' classes.
State ``(s * classes + j) * classes + i`` is then stage ``s``, after a row of class ``j``, after one of class ``i``.
"""

from typing import NamedTuple

import numpy as np

from mmlseq.engine.dynamics import HiddenChain
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout
from mmlseq.engine.sums import Sums
from mmlseq.engine.tilts import ByCell, tilted
from mmlseq.kernels.emissions import recentre
from mmlseq.kernels.lanes import OUTLYING

MOST_STATES = 128  # in a search whose classes are several states each
MOST_DRIVEN_STATES = 48  # in one where each row has a matrix of its own


class States(NamedTuple):
    """Arrays for the kernel, with a leading axis of models."""

    coefficients: np.ndarray  # (models, states, slots)
    initial: np.ndarray
    transitions: np.ndarray | None
    per_class: int
    tilts: ByCell | None  # by state

    @classmethod
    def of(cls, layout: Layout, hypotheses: Hypotheses, averaged: bool) -> "States":
        coefficients = layout.coefficients(state_parameters(layout, hypotheses), averaged)
        if hypotheses.outlier_rates is not None:
            coefficients[..., OUTLYING] = hypotheses.outlier_rates[:, None]
        initial, transitions = hidden_chain(layout, hypotheses)
        # Copies are writable even if a finished model's arrays are not, so one compiled kernel serves.
        transitions = None if transitions is None else np.array(transitions, order="C")
        per_class = initial.shape[1] // hypotheses.n_classes
        tilts = hypotheses.tilts
        if tilts is not None:
            tilts = tilts.with_classes(np.arange(initial.shape[1]) // per_class)
            tilts = ByCell(*[np.array(array, order="C") for array in tilts.arrays()])
        return cls(coefficients, np.array(initial, order="C"), transitions, per_class, tilts)

    def chain(self, model: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The start distribution and transition matrix. Independent rows are a chain whose rows are all the same."""
        initial = self.initial[model]
        return initial, np.tile(initial, (len(initial), 1)) if self.transitions is None else self.transitions[model]

    @property
    def steps_vary(self) -> bool:
        return self.tilts is not None and self.transitions is not None and self.tilts.transitions.size > 0

    def steps(self, drivers: np.ndarray, model: int = 0) -> np.ndarray:
        """(rows, states, states) transitions at each row of drivers; or just one matrix, if they never change."""
        transitions = self.chain(model)[1]
        if self.tilts is None or not self.steps_vary:
            return transitions[None]
        slopes = self.tilts.transitions[model]
        return tilted(transitions, slopes, drivers[:, : slopes.shape[-1] - 1])

    def starts(self, drivers: np.ndarray, model: int = 0) -> np.ndarray:
        """The same for the (rows, states) start distribution."""
        if self.tilts is None or not self.tilts.starts.size:
            return self.initial[model, None]
        slopes = self.tilts.starts[model]
        return tilted(self.initial[model], slopes, drivers[:, drivers.shape[1] + 1 - slopes.shape[-1] :])[:, 0]

    def arrivals(self, drivers: np.ndarray) -> np.ndarray:
        """(rows or 1, states + 1, states): the chances for a row, after each state and then as a first row."""
        starts = self.starts(drivers)[:, None]
        steps = starts if self.transitions is None else self.steps(drivers)
        n = starts.shape[2]
        arrivals = np.empty((max(len(starts), len(steps)), n + 1, n))
        arrivals[:, :n] = steps
        arrivals[:, n:] = starts
        return arrivals


def most_states(layout: Layout) -> int:
    return MOST_DRIVEN_STATES if layout.drivers.transitions else MOST_STATES


def n_states(layout: Layout, hypotheses: Hypotheses) -> int:
    return hypotheses.n_stages * hypotheses.n_classes ** (1 + layout.class_lags * hypotheses.order)


def state_parameters(layout: Layout, hypotheses: Hypotheses) -> np.ndarray:
    """(models, states, parameters)."""
    per_class = n_states(layout, hypotheses) // hypotheses.n_classes
    if per_class == 1:
        return hypotheses.parameters
    parameters = hypotheses.parameters.repeat(per_class, axis=1)
    if layout.class_lags:
        earlier = _earlier_classes(layout, hypotheses)
        for stack in layout.stacks_with("after_classes"):
            stack.family.after_classes(stack.parameters(parameters), stack.parameters(hypotheses.parameters), earlier)
    return parameters


def _earlier_classes(layout: Layout, hypotheses: Hypotheses) -> np.ndarray:
    """(states, lags): the class of each earlier row."""
    divisors = hypotheses.n_classes ** np.arange(layout.class_lags)[::-1]
    return np.arange(n_states(layout, hypotheses))[:, None] // divisors % hypotheses.n_classes


def hidden_chain(layout: Layout, hypotheses: Hypotheses) -> HiddenChain:
    initial, transitions = hypotheses.dynamics.hidden_chain()
    if not layout.class_lags or transitions is None:
        return HiddenChain(initial, transitions)
    n = hypotheses.n_classes
    n_pasts = n**layout.class_lags
    stages, pasts = np.divmod(np.arange(initial.shape[1] * n_pasts), n_pasts)
    classes = stages // hypotheses.n_stages
    next_pasts = classes * (n_pasts // n) + pasts // n
    # A first row has no past, so it is given that of its own class.
    firsts = (_earlier_classes(layout, hypotheses) == classes[:, None]).all(1)
    return HiddenChain(
        initial[:, stages] * firsts, transitions[:, stages][:, :, stages] * (next_pasts[:, None] == pasts)
    )


def by_class(of_states: np.ndarray, n_classes: int) -> np.ndarray:
    """Add up each class's states, which lie along the last axis."""
    if of_states.shape[-1] == n_classes:
        return of_states
    return of_states.reshape(*of_states.shape[:-1], n_classes, -1).sum(-1)


def class_sums(layout: Layout, hypotheses: Hypotheses, states: States, raw: Sums) -> Sums:
    """From the kernel's sums, which are by state and about the present parameters, to sums that stand alone."""
    n_models, n = hypotheses.parameters.shape[:2]
    statistics = raw.statistics
    counts = raw.counts
    coefficients = states.coefficients
    by_state = statistics.reshape(n_models, n, states.per_class, -1)
    if states.per_class > 1:
        statistics = by_state.sum(2)
        coefficients = np.ascontiguousarray(coefficients[:, :: states.per_class])
    recentre(statistics, coefficients, layout.centre_slots)
    for stack in layout.stacks_with("settle"):
        earlier = _earlier_classes(layout, hypotheses) if layout.class_lags and hypotheses.order else None
        settled = stack.family.settle(stack.slots(by_state), stack.parameters(hypotheses.parameters), earlier)
        stack.slots(statistics)[:] = settled
    if counts is None:
        return Sums(statistics, None, raw.log_likelihood, tilts=raw.tilts)
    if layout.class_lags:
        n_stages = n * hypotheses.n_stages
        counts = counts.reshape(n_models, n_stages, -1, n_stages, n**layout.class_lags).sum((2, 4))
    counts, visits = hypotheses.dynamics.by_class(counts)
    return Sums(statistics, counts, raw.log_likelihood, visits, raw.tilts)
