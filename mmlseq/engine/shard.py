"""Rows held in memory, ready for the kernel, and passes over them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from mmlseq.engine.blocks import BACKWARD, FORWARD, block_edges, disagreement, pass_on, probes, settle
from mmlseq.engine.exact import ImpossibleRow, exact_pass
from mmlseq.engine.hypothesis import Hypotheses, Sums
from mmlseq.engine.layout import Layout
from mmlseq.engine.passes import Pass
from mmlseq.engine.slabs import Slabs
from mmlseq.kernels.emissions import recentre
from mmlseq.kernels.lanes import LANE_LENGTH, block_table
from mmlseq.kernels.sweep import FILTERED, FORWARD_MESSAGES, GIVEN, MEMBERSHIPS, MESSAGES, STATISTICS

EXACT = 1e-11  # how far the logs of two messages may differ and still count as the same
_MOST_GROUPS = 64
_NO_CUTS = np.empty(0, np.int64)
_LONGEST_WARM_UP = 512
_LEAST_SAFE_PROBABILITY = 1e-20


@dataclass(frozen=True, eq=False)
class Ends:
    """Log messages, each (models, classes), at the ends of a shard whose sequences continue in other shards."""

    forward: np.ndarray  # the class of the first row given earlier rows; going out, of the row after the last
    backward: np.ndarray  # the later rows given the class of the row after the last; going out, given the first's


class Shard:
    """Consecutive rows.

    ``restarts`` marks each row that begins a sequence, and has one more entry for whatever follows the last row.
    ``weights`` count rows several times, where rows are independent. ``edges`` dictates the blocks.
    """

    def __init__(
        self,
        layout: Layout,
        values: list[Any],
        restarts: np.ndarray,
        threads: int = 1,
        weights: np.ndarray | None = None,
        edges: np.ndarray | None = None,
    ) -> None:
        self.layout, self.values, self.restarts, self.threads, self.weights = layout, values, restarts, threads, weights
        self.n_rows = len(restarts) - 1
        self.edges = block_edges(restarts) if edges is None else edges
        self.blocks = block_table(self.edges)
        self.lane_length = max(self.blocks[:, LANE_LENGTH].tolist())
        self.slabs = Slabs(layout, values, restarts, weights, self.blocks)
        self.cuts = (~restarts[self.edges[1:-1]]).nonzero()[0] + 1 if len(self.blocks) > 1 else _NO_CUTS
        self.continues = bool(len(self.cuts)) or not (restarts[0] and restarts[-1])
        # A group of blocks is summed by one thread. Wide statistics get few groups, since each has its own copy.
        n_groups = min(len(self.blocks), _MOST_GROUPS, max(2, self.n_rows // (8 * layout.n_slots)))
        self.groups = tuple([i * len(self.blocks) // n_groups for i in range(n_groups + 1)])
        self.warm_up = 48

    @cached_property
    def n_sequences(self) -> int:
        return int(np.count_nonzero(self.restarts[:-1]))

    def _log_constants(self, coded: bool) -> Iterator[tuple[slice, np.ndarray | float]]:
        """For each slab's rows and each attribute, the part of the log density that is the same in every class."""
        for rows in self.slabs.rows:
            for attribute, values in zip(self.layout.attributes, self.values, strict=True):
                yield rows, attribute.family.log_constant(values[rows], coded)

    @cached_property
    def coded_constant(self) -> float:
        weights = np.broadcast_to(1.0, self.n_rows) if self.weights is None else self.weights
        return math.fsum((weights[rows] * constants).sum() for rows, constants in self._log_constants(coded=True))

    def sweep(self, hypotheses: Hypotheses, tolerance: float = EXACT) -> Sums:
        """One expectation step for each model. The log-likelihood is -inf for one that cannot produce the rows."""
        run = Pass(self, hypotheses, coded=True)
        self._complete(run, STATISTICS, None, tolerance, strict=False)
        return self.sums_of(run)

    def rough_log_likelihoods(self, hypotheses: Hypotheses, tolerance: float) -> np.ndarray:
        """From the forward pass alone, unchecked and without the rows' constants: good enough to rank rivals."""
        run = Pass(self, hypotheses, coded=True)
        if hypotheses.order and self.continues:
            self._guess_messages(run, FILTERED, None)
        run.sweep(FILTERED, tolerance=tolerance)
        return np.fmax(run.log_likelihoods(), -1e300)

    def sweep_between(self, hypotheses: Hypotheses, ends: Ends | None, tolerance: float = EXACT) -> tuple[Sums, Ends]:
        """The same for one of several shards: it takes the messages from its neighbours, and returns those for them."""
        run = Pass(self, hypotheses, coded=True)
        self._complete(run, STATISTICS, ends, tolerance, strict=False)
        return self.sums_of(run), _outgoing(run)

    def messages(self, hypothesis: Hypotheses, coded: bool, ends: Ends | None) -> Ends:
        """Just the messages for the shard's neighbours."""
        run = Pass(self, hypothesis, coded)
        self._complete(run, MEMBERSHIPS, ends)
        return _outgoing(run)

    def sums_of(self, run: Pass, constant: float | None = None) -> Sums:
        """Add up a pass's groups, and turn sums about each class's old centre into means and scatters."""
        statistics, counts, log_likelihood = run.totals_by_model()
        recentre(statistics, run.coefficients, self.layout.centre_slots)
        log_likelihood = log_likelihood + (self.coded_constant if constant is None else constant)
        return Sums(statistics, counts if run.hypotheses.order else None, log_likelihood)

    def tally(self, hypothesis: Hypotheses, memberships: np.ndarray) -> np.ndarray:
        """(1, classes, slots) statistics from given memberships. The hypothesis need only be roughly right."""
        run = Pass(self, hypothesis, coded=True, kept=np.ascontiguousarray(memberships))
        run.sweep(GIVEN)
        return self.sums_of(run).statistics

    def memberships(self, hypothesis: Hypotheses, coded: bool, ends: Ends | None = None) -> np.ndarray:
        run = Pass(self, hypothesis, coded, kept=np.empty((self.n_rows, hypothesis.n_classes)))
        self._complete(run, MEMBERSHIPS, ends)
        return run.kept

    def filtered(self, hypothesis: Hypotheses, coded: bool, tolerance: float = EXACT) -> np.ndarray:
        run = Pass(self, hypothesis, coded, kept=np.empty((self.n_rows, hypothesis.n_classes)))
        self._complete(run, FILTERED, None, tolerance)
        return run.kept

    def log_densities(self, hypothesis: Hypotheses, coded: bool, ends: Ends | None = None) -> np.ndarray:
        """Of each row, given the rows before it."""
        run = Pass(self, hypothesis, coded, log_densities=np.empty(self.n_rows))
        self._complete(run, FILTERED, ends)
        for rows, constants in self._log_constants(coded):
            if isinstance(constants, np.ndarray) or constants:
                run.log_densities[rows] += constants
        return run.log_densities

    def code_lengths(self, hypothesis: Hypotheses, ends: Ends | None = None) -> np.ndarray:
        nits = self.log_densities(hypothesis, True, ends)
        np.subtract(0, nits, out=nits)
        return np.maximum(nits, 0, out=nits) if np.minimum.reduce(nits) < 0 else nits  # rounding gives -1e-16

    def _complete(
        self, run: Pass, stage: int, ends: Ends | None, tolerance: float = EXACT, strict: bool = True
    ) -> None:
        """Sweep with the fast kernel, then redo whatever it cannot vouch for."""
        hypotheses = run.hypotheses
        linked = bool(hypotheses.order and self.continues)
        if linked:
            self._guess_messages(run, stage, ends)
        run.sweep(stage, tolerance=tolerance)
        if linked:
            self._correct_messages(run, stage, tolerance)
        # Only a backward pass over the whole sequence can show that the kernel's floor mattered.
        unchecked = _near_floor(hypotheses) if stage == FILTERED or (linked and ends is not None) else ()
        for model, log_likelihood in enumerate(run.log_likelihoods().tolist()):
            try:
                if math.isnan(log_likelihood) or model in unchecked:
                    exact_pass(run, model, stage)
            except ImpossibleRow:
                if strict:
                    raise
                run.rule_out(model)

    def _guess_messages(self, run: Pass, stage: int, ends: Ends | None) -> None:
        run.open_messages()
        if ends is not None and not self.restarts[0]:
            run.incoming[:, 0, FORWARD] = ends.forward
        if ends is not None and not self.restarts[-1]:
            run.incoming[:, -1, BACKWARD] = ends.backward
        if len(self.cuts):
            tails, heads = probes(self.blocks, self.warm_up)
            run.probe(tails, heads if stage != FILTERED else None)
            pass_on(run.outgoing, run.incoming, self.cuts)

    def _correct_messages(self, run: Pass, stage: int, tolerance: float) -> None:
        gaps = disagreement(run.outgoing, run.incoming, self.cuts)
        if not len(wrong := np.flatnonzero(gaps > tolerance)):
            return
        # Errors die away exponentially, which says how much longer the next warm-up must be.
        shortfall = math.log(tolerance) / math.log(min(gaps.max(), 0.1))
        self.warm_up = min(math.ceil(1.2 * self.warm_up * min(shortfall, 4)), _LONGEST_WARM_UP)
        # A whole block is a long warm-up, so its messages are usually right even if its own start was not.
        pass_on(run.outgoing, run.incoming, self.cuts)
        run.sweep(stage, wrong, tolerance)
        wrong = np.flatnonzero(disagreement(run.outgoing, run.incoming, self.cuts) > tolerance)
        for model in wrong.tolist():
            redo = partial(
                run.sweep_block, model, stage=FORWARD_MESSAGES if stage == FILTERED else MESSAGES, tolerance=tolerance
            )
            settle(run.outgoing[model], run.incoming[model], self.cuts, tolerance, redo, stage == FILTERED)
        if len(wrong):
            run.sweep(stage, wrong, tolerance)

    def subset(self, rows: np.ndarray, restarts: np.ndarray) -> "Shard":
        weights = None if self.weights is None else self.weights[rows]
        return Shard(self.layout, [values[rows] for values in self.values], restarts, self.threads, weights)

    def sample(self, n_rows: int, random: np.random.Generator) -> "Shard":
        """About ``n_rows`` rows, in stretches from all over the shard; or the shard itself if it is no larger."""
        if self.n_rows <= n_rows:
            return self
        rows, restarts = sample_stretches(self.restarts, n_rows, random)
        return self.subset(rows, restarts)


@lru_cache(4)
def _near_floor(hypotheses: Hypotheses) -> list[int]:
    """The models whose chains have a step so unlikely that the kernel's floor could matter."""
    if hypotheses.transitions is None:
        return []
    least = np.minimum(hypotheses.transitions, hypotheses.initial[:, None]).min((1, 2))
    return np.flatnonzero(least < _LEAST_SAFE_PROBABILITY).tolist()


def _outgoing(run: Pass) -> Ends:
    outgoing = run.outgoing if len(run.outgoing) else np.zeros((len(run.hypotheses), 1, 2, run.hypotheses.n_classes))
    return Ends(outgoing[:, -1, FORWARD], outgoing[:, 0, BACKWARD])


def sample_stretches(restarts: np.ndarray, n_rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the sampled rows, and their restarts."""
    length = max(1, min(500, n_rows // 50))
    n_stretches = (len(restarts) - 1) // length
    firsts = np.sort(random.choice(n_stretches, min(n_stretches, max(1, n_rows // length)), replace=False)) * length
    rows = (firsts[:, None] + np.arange(length)).ravel()
    return rows, np.r_[restarts[rows] | (np.diff(rows, prepend=-2) > 1), True]
