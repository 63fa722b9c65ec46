"""Rows held in memory, ready for the kernel, and passes over them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from mmlseq.engine.blocks import Blocks, probes
from mmlseq.engine.cuts import BACKWARD, FORWARD, Messages
from mmlseq.engine.dynamics import Independent
from mmlseq.engine.exact import ImpossibleRow, exact_pass
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.passes import Pass
from mmlseq.engine.states import States, by_class, n_states
from mmlseq.engine.sums import Sums
from mmlseq.kernels.paths import draw_backward
from mmlseq.kernels.sweep import FILTERED, FORWARD_MESSAGES, GIVEN, MEMBERSHIPS, MESSAGES, STATISTICS

EXACT = 1e-11  # how far the logs of two messages may differ and still count as the same
_LONGEST_WARM_UP = 512
_LEAST_SAFE_PROBABILITY = 1e-20


class Shard(Blocks):
    """Consecutive rows, and passes over them.

    If its sequences continue in other shards, ``ends`` are (models, 2, states) log messages. Coming in, they are the
    first row's state given earlier rows, and the later rows given the state of the row after the last. Going out, they
    are the same for the neighbours.
    """

    warm_up = 48  # rows from which a block's outgoing messages are guessed; it grows if the chain forgets slowly

    def _log_constants(self, averaged: bool) -> Iterator[tuple[slice, np.ndarray | float]]:
        """For each slab's rows and each attribute, the part of the log density that is the same in every class."""
        for rows in self.slabs.rows:
            for attribute, values in zip(self.layout.attributes, self.values, strict=not self.layout.drivers):
                yield rows, attribute.family.log_constant(values[rows], averaged)

    @cached_property
    def averaged_constant(self) -> float:
        weights = np.broadcast_to(1.0, self.n_rows) if self.weights is None else self.weights
        return math.fsum((weights[rows] * constants).sum() for rows, constants in self._log_constants(averaged=True))

    def sweep(self, hypotheses: Hypotheses, tolerance: float = EXACT) -> Sums:
        """One expectation step for each model. The log-likelihood is -inf for one that cannot produce the rows."""
        run = Pass(self, hypotheses, averaged=True)
        self._complete(run, STATISTICS, None, tolerance, strict=False)
        return run.sums(self.averaged_constant)

    def rough_log_likelihoods(self, hypotheses: Hypotheses, tolerance: float) -> np.ndarray:
        """From the forward pass alone, unchecked and without the rows' constants: good enough to rank rivals."""
        run = Pass(self, hypotheses, averaged=True)
        if hypotheses.order and self.continues:
            self._guess_messages(run, FILTERED, None)
        run.sweep(FILTERED, tolerance=tolerance)
        return np.fmax(run.log_likelihoods(), -1e300)

    def sweep_between(
        self, hypotheses: Hypotheses, ends: np.ndarray | None, tolerance: float = EXACT
    ) -> tuple[Sums, np.ndarray]:
        """The same for one of several shards: it takes the messages from its neighbours, and returns those for them."""
        run = Pass(self, hypotheses, averaged=True)
        self._complete(run, STATISTICS, ends, tolerance, strict=False)
        return run.sums(self.averaged_constant), _outgoing(run)

    def messages(self, hypothesis: Hypotheses, averaged: bool, ends: np.ndarray | None) -> np.ndarray:
        """Just the messages for the shard's neighbours."""
        run = Pass(self, hypothesis, averaged)
        self._complete(run, MEMBERSHIPS, ends)
        return _outgoing(run)

    def tally(self, hypothesis: Hypotheses, memberships: np.ndarray) -> np.ndarray:
        """(1, classes, slots) statistics from given memberships. The hypothesis need only be roughly right."""
        apart = replace(hypothesis, dynamics=Independent(np.ones((1, hypothesis.n_classes))), tilts=None)
        run = Pass(self, apart, averaged=True, kept=np.array(memberships, float, order="C"))
        run.sweep(GIVEN)
        return run.sums(0.0).statistics

    def memberships(self, hypothesis: Hypotheses, averaged: bool, ends: np.ndarray | None = None) -> np.ndarray:
        return by_class(self.of_states(hypothesis, averaged, MEMBERSHIPS, ends), hypothesis.n_classes)

    def of_states(
        self,
        hypothesis: Hypotheses,
        averaged: bool,
        stage: int,
        ends: np.ndarray | None = None,
        tolerance: float = EXACT,
    ) -> np.ndarray:
        """(rows, states) probabilities, which are FILTERED or MEMBERSHIPS."""
        run = Pass(self, hypothesis, averaged, kept=np.empty((self.n_rows, n_states(self.layout, hypothesis))))
        self._complete(run, stage, ends, tolerance)
        return run.kept

    def draw_paths(
        self, hypothesis: Hypotheses, count: int, random: np.random.Generator, averaged: bool, tolerance: float = EXACT
    ) -> np.ndarray:
        """(count, rows) paths of classes drawn from the posterior."""
        filtered = self.of_states(hypothesis, averaged, FILTERED, None, tolerance)
        states = States.of(self.layout, hypothesis, averaged)
        restarts = self.restarts if hypothesis.order else np.ones_like(self.restarts)
        paths = np.zeros((count, self.n_rows + 1), np.int64)
        edges = self.edges.tolist() if states.steps_vary else [0, self.n_rows]
        for first, end in reversed(list(pairwise(edges))):
            into = np.ascontiguousarray(states.steps(self.drivers[first:end]).mT)
            for path in paths[:, first : end + 1]:
                draw_backward(filtered[first:end], restarts[first : end + 1], into, random.random(end - first), path)
        return paths[:, :-1] // states.per_class

    def log_densities(self, hypothesis: Hypotheses, averaged: bool, ends: np.ndarray | None = None) -> np.ndarray:
        """Of each row, given the rows before it."""
        run = Pass(self, hypothesis, averaged, log_densities=np.empty(self.n_rows))
        self._complete(run, FILTERED, ends)
        for rows, constants in self._log_constants(averaged):
            run.log_densities[rows] += constants
        return run.log_densities

    def code_lengths(self, hypothesis: Hypotheses, ends: np.ndarray | None = None) -> np.ndarray:
        return np.maximum(-self.log_densities(hypothesis, True, ends), 0)  # rounding gives -1e-16

    def _complete(
        self, run: Pass, stage: int, ends: np.ndarray | None, tolerance: float = EXACT, strict: bool = True
    ) -> None:
        """Sweep with the fast kernel, then redo whatever it cannot vouch for."""
        linked = bool(run.hypotheses.order and self.continues)
        if linked:
            messages = self._guess_messages(run, stage, ends)
        run.sweep(stage, tolerance=tolerance)
        if linked and len(self.cuts):
            self._correct_messages(run, messages, stage, tolerance)
        # Only a backward pass over the whole sequence can show that the kernel's floor mattered.
        unchecked = stage == FILTERED or (linked and ends is not None)
        doubtful = _near_floor(run.states) if unchecked else ()
        for model, log_likelihood in enumerate(run.log_likelihoods().tolist()):
            try:
                if math.isnan(log_likelihood) or model in doubtful:
                    exact_pass(run, model, stage)
            except ImpossibleRow:
                if strict:
                    raise
                run.rule_out(model)

    def _guess_messages(self, run: Pass, stage: int, ends: np.ndarray | None) -> Messages:
        messages = run.open_messages()
        if ends is not None and not self.restarts[0]:
            run.incoming[:, 0, FORWARD] = ends[:, FORWARD]
        if ends is not None and not self.restarts[-1]:
            run.incoming[:, -1, BACKWARD] = ends[:, BACKWARD]
        if len(self.cuts):
            tails, heads = probes(self.blocks, self.warm_up)
            run.probe(tails, heads if stage != FILTERED else None)
            run.incoming[:] = messages.arrived()
        return messages

    def _correct_messages(self, run: Pass, messages: Messages, stage: int, tolerance: float) -> None:
        error = messages.errors().max()
        if error <= tolerance:
            return
        # Errors die away exponentially, which says how much longer the next warm-up must be.
        shortfall = math.log(tolerance) / math.log(min(error, 0.1))
        self.warm_up = min(math.ceil(1.2 * self.warm_up * min(shortfall, 4)), _LONGEST_WARM_UP)
        # A whole block is a long warm-up, so its messages are usually right even if its own start was not.
        relay = partial(run.sweep_block, stage=FORWARD_MESSAGES if stage == FILTERED else MESSAGES, tolerance=tolerance)
        relayed = messages.repair(tolerance, lambda models, _: run.sweep(stage, models, tolerance), relay, rounds=1)
        if len(relayed):
            run.sweep(stage, relayed, tolerance)

    def subset(self, rows: np.ndarray, restarts: np.ndarray) -> "Shard":
        weights = None if self.weights is None else self.weights[rows]
        return Shard(self.layout, [values[rows] for values in self.values], restarts, self.threads, weights)

    def sample(self, n_rows: int, random: np.random.Generator) -> "Shard":
        """About ``n_rows`` rows, in stretches from all over the shard; or the shard itself if it is no larger."""
        if self.n_rows <= n_rows:
            return self
        rows, restarts = sample_stretches(self.restarts, n_rows, random)
        return self.subset(rows, restarts)


def _near_floor(states: States) -> list[int]:
    """The models whose chains have a step so unlikely that the kernel's floor could matter."""
    if states.transitions is None:
        return []
    least = np.minimum(states.transitions, states.initial[:, None]).min((1, 2))
    return np.flatnonzero(least < _LEAST_SAFE_PROBABILITY).tolist()


def _outgoing(run: Pass) -> np.ndarray:
    if not len(run.outgoing):
        return np.zeros((len(run.hypotheses), 2, run.n_states))
    return np.stack([run.outgoing[:, -1, FORWARD], run.outgoing[:, 0, BACKWARD]], axis=1)


def sample_stretches(restarts: np.ndarray, n_rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the sampled rows, and their restarts."""
    length = max(1, min(500, n_rows // 50))
    n_stretches = (len(restarts) - 1) // length
    firsts = np.sort(random.choice(n_stretches, min(n_stretches, max(1, n_rows // length)), replace=False)) * length
    rows = (firsts[:, None] + np.arange(length)).ravel()
    return rows, np.r_[restarts[rows] | (np.diff(rows, prepend=-2) > 1), True]
