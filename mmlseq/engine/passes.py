"""One pass of some hypotheses over a shard: its arrays, and the kernel calls that fill them."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.irregular import Piece, irregular_log_densities
from mmlseq.engine.layout import Layout
from mmlseq.kernels.lanes import BEGIN, END, N_ROWS, Lanes
from mmlseq.kernels.sweep import (
    BACKWARD_MESSAGES,
    DENSITIES,
    FORWARD_MESSAGES,
    GIVEN,
    STATISTICS,
    Rows,
    scratch_size,
    sweep,
    workspace,
)
from mmlseq.kernels.threads import in_parallel, scratch

if TYPE_CHECKING:
    from mmlseq.engine.shard import Shard

_NO_ROWS, _NO_VALUES, _NO_NUMBERS = np.empty(0, np.int64), np.empty((0, 0)), np.empty(0)
_NO_TRANSITIONS, _NO_MESSAGES = np.empty((0, 0, 0)), np.empty((0, 0, 0, 0))
_WORTH_A_THREAD = 60_000  # rows times (classes + 1); below this, waking a thread takes longer than the work
_MODEL, _FIRST_BLOCK, _END_BLOCK, _PLACE = range(4)


def _job_table(spans: np.ndarray) -> np.ndarray:
    """(models, jobs, 4) from the first and end block of each model's jobs."""
    jobs = np.empty((*spans.shape[:2], 4), np.int64)
    jobs[..., _MODEL] = np.arange(len(spans))[:, None]
    jobs[..., _FIRST_BLOCK : _END_BLOCK + 1] = spans
    jobs[..., _PLACE] = np.arange(jobs.size // 4).reshape(len(spans), -1)
    return jobs


@functools.lru_cache(256)
def _jobs(n_models: int, groups: tuple[int, ...]) -> np.ndarray:
    return _job_table(np.array([list(itertools.pairwise(groups))] * n_models))


def _kernel_arrays(layout: Layout, hypotheses: Hypotheses, coded: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coefficients, start distributions and transitions. All are writable, so one compiled kernel serves."""
    transitions = _NO_TRANSITIONS if hypotheses.transitions is None else np.array(hypotheses.transitions, order="C")
    return layout.coefficients(hypotheses.parameters, coded), np.array(hypotheses.initial, order="C"), transitions


# A finished model's arrays are read-only, and it may be applied to many short tables.
_lasting_arrays = functools.lru_cache(4)(_kernel_arrays)


class Pass:
    """Each model meets each group of blocks in a job of its own, or only the blocks that ``spans`` gives it.

    ``kept`` (rows, classes) and ``log_densities`` (rows,) receive a single model's results row by row.
    """

    def __init__(
        self,
        shard: "Shard",
        hypotheses: Hypotheses,
        coded: bool,
        kept: np.ndarray = _NO_VALUES,
        log_densities: np.ndarray = _NO_NUMBERS,
        spans: np.ndarray | None = None,
    ) -> None:
        self.shard, self.hypotheses, self.coded = shard, hypotheses, coded
        self.kept, self.log_densities = kept, log_densities
        prepare = _kernel_arrays if hypotheses.parameters.flags.writeable else _lasting_arrays
        self.coefficients, self._initial, self._transitions = prepare(shard.layout, hypotheses, coded)
        n_models, n, n_slots = self.coefficients.shape
        self.jobs = _jobs(n_models, shard.groups) if spans is None else _job_table(spans[:, None])
        n_jobs = self.jobs.size // 4
        self.statistics = np.zeros((n_jobs, n, n_slots))
        self.counts = np.zeros((n_jobs, *self._transitions.shape[1:]))
        self._log_likelihoods = np.zeros(n_jobs)
        self.incoming = self.outgoing = _NO_MESSAGES
        self._rows_of_a_job = shard.n_rows / (self.jobs.shape[1] if spans is None else len(shard.blocks))

    def open_messages(self) -> None:
        self.incoming = np.full((len(self.hypotheses), len(self.shard.blocks), 2, self.hypotheses.n_classes), math.nan)
        self.outgoing = self.incoming.copy()

    def log_likelihoods(self) -> np.ndarray:
        each = self._log_likelihoods
        return each if len(each) == len(self.jobs) else each.reshape(len(self.jobs), -1).sum(1)

    def totals_by_model(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self.jobs.shape[1] == 1:
            return self.statistics, self.counts, self._log_likelihoods
        shape = self.jobs.shape[:2]
        statistics, counts = (a.reshape(shape + a.shape[1:]).sum(1) for a in (self.statistics, self.counts))
        return statistics, counts, self.log_likelihoods()

    def restart(self, models: np.ndarray | int) -> None:
        places = self.jobs[models, :, _PLACE]
        self.statistics[places] = self.counts[places] = self._log_likelihoods[places] = 0

    def place_of(self, model: int) -> int:
        return int(self.jobs[model, 0, _PLACE])

    def set_log_likelihood(self, model: int, value: float) -> None:
        self._log_likelihoods[self.place_of(model)] = value

    def rule_out(self, model: int) -> None:
        self.restart(model)
        self.set_log_likelihood(model, -math.inf)

    def sweep(self, stage: int, models: np.ndarray | None = None, tolerance: float = 0.0) -> None:
        """Run all the jobs, or run those of some models again."""
        if models is not None:
            self.restart(models)
        jobs = (self.jobs if models is None else self.jobs[models]).reshape(-1, 4)
        if len(jobs) == 1:
            self._run(jobs, stage, tolerance, self.kept)
            return
        threads, tasks = self._divide(jobs)
        in_parallel(lambda task: self._run(task, stage, tolerance, self.kept), tasks, threads)

    def probe(self, tails: np.ndarray, heads: np.ndarray | None) -> None:
        """Guess each block's outgoing messages from its last and first few steps."""

        def work(task: np.ndarray) -> None:
            self._run(task, FORWARD_MESSAGES, math.inf, blocks=tails)
            if heads is not None:
                self._run(task, BACKWARD_MESSAGES, math.inf, blocks=heads)

        threads, tasks = self._divide(self.jobs.reshape(-1, 4), 1 - tails[0, BEGIN] / tails[0, END])
        in_parallel(work, tasks, threads)

    def sweep_block(
        self, model: int, block: int, stage: int, tolerance: float = 0.0, kept: np.ndarray = _NO_VALUES
    ) -> None:
        """Run one block. ``kept`` has just that block's rows."""
        job = np.array([[model, block, block + 1, self.place_of(model)]], np.int64)
        self._run(job, stage, tolerance, kept, first_kept=int(self.shard.edges[block]))

    def class_log_densities(self, model: int, block: int) -> np.ndarray:
        """(rows, classes) for one block, leaving out what is the same in every class."""
        kept = np.empty((self.shard.blocks[block, N_ROWS], self.hypotheses.n_classes))
        self.sweep_block(model, block, DENSITIES, kept=kept)
        return kept

    def lane_log_densities(self, model: int, block: int) -> tuple[np.ndarray, np.ndarray]:
        """The same, left in lanes at the start of this thread's workspace; and the block's restarts in lanes."""
        self.sweep_block(model, block, DENSITIES)
        shard = self.shard
        lanes, (first, length) = shard.slabs[block // shard.slabs.length].lanes, shard.blocks[block, :2].tolist()
        flags = lanes.restarts[first - lanes.first_step :][:length]
        return workspace(scratch("sweep", 0), shard.lane_length, self.hypotheses.n_classes), flags

    def _divide(self, jobs: np.ndarray, fraction: float = 1.0) -> tuple[int, list[np.ndarray]]:
        """The number of threads to use, and their tasks, for jobs that cover this fraction of their rows."""
        shard = self.shard
        work = fraction * self._rows_of_a_job * len(jobs) * (self.hypotheses.n_classes + 1)
        threads = min(shard.threads, len(jobs), 1 + int(work // _WORTH_A_THREAD))
        if threads == 1:
            return 1, [jobs]
        if len(shard.slabs.rows) > 1:  # so that a slab is laid out by one thread only
            jobs = jobs[jobs[:, _FIRST_BLOCK].argsort(kind="stable")]
        sizes = shard.edges[jobs[:, _END_BLOCK]] - shard.edges[jobs[:, _FIRST_BLOCK]]
        done = sizes.cumsum()
        ends = (done - sizes / 2).searchsorted([done[-1] * i / threads for i in range(threads + 1)]).tolist()
        return threads, [jobs[start:end] for start, end in itertools.pairwise(ends)]

    def _run(
        self,
        jobs: np.ndarray,
        stage: int,
        tolerance: float,
        kept: np.ndarray = _NO_VALUES,
        first_kept: int = 0,
        blocks: np.ndarray | None = None,
    ) -> None:
        slabs, blocks = self.shard.slabs, self.shard.blocks if blocks is None else blocks
        plain = Rows(_NO_ROWS, _NO_VALUES, first_kept, kept, self.log_densities)
        for number, own in enumerate([jobs]) if len(slabs.rows) == 1 else _by_slab(jobs, slabs.length):
            lanes, irregular = slabs[number]
            if not irregular:
                self._call_kernel(lanes, blocks, own, plain, stage, tolerance)
            for job in own if irregular else ():
                span, parameters = self.shard.edges[job[_FIRST_BLOCK:_PLACE]], self.hypotheses.parameters[job[_MODEL]]
                pieces, rows = [piece for attribute in irregular if (piece := attribute.within(span))], plain
                if pieces and stage != GIVEN:
                    numbers, added = irregular_log_densities(pieces, parameters, self.coded)
                    rows = rows._replace(added_rows=numbers, added=added)
                if pieces and stage == STATISTICS:
                    rows = rows._replace(first_kept=int(span[0]), kept=np.empty((span[1] - span[0], len(parameters))))
                self._call_kernel(lanes, blocks, job[None], rows, stage, tolerance)
                for piece in pieces if stage >= STATISTICS else ():
                    self._tally_irregular(piece, job, rows)

    def _call_kernel(
        self, lanes: Lanes, blocks: np.ndarray, jobs: np.ndarray, rows: Rows, stage: int, tolerance: float
    ) -> None:
        models = self.coefficients, self._initial, self._transitions, self.incoming
        totals = self.statistics, self.counts, self._log_likelihoods, self.outgoing
        size = scratch_size(lanes.linear.shape[1], self.shard.lane_length, self._initial.shape[1])
        sweep(lanes[:], blocks, jobs, models, rows[:], totals, stage, tolerance, scratch("sweep", size))

    def _tally_irregular(self, piece: Piece, job: np.ndarray, rows: Rows) -> None:
        attribute, numbers, values = piece
        memberships = rows.kept if len(numbers) == len(rows.kept) else rows.kept[numbers - rows.first_kept]
        if self.shard.weights is not None:
            memberships = memberships * self.shard.weights[numbers, None]
        self.statistics[job[_PLACE], :, attribute.slots] += attribute.family.irregular_statistics(
            values, self.hypotheses.parameters[job[_MODEL], :, attribute.parameters], memberships
        )


def _by_slab(jobs: np.ndarray, length: int) -> Iterator[tuple[int, np.ndarray]]:
    """The number of each slab that the jobs reach, and their parts within it. A slab is ``length`` blocks."""
    firsts, ends = jobs[:, _FIRST_BLOCK], jobs[:, _END_BLOCK]
    for number in range(firsts.min() // length, -(-ends.max() // length)) if len(jobs) else ():
        parts = jobs[(firsts < (number + 1) * length) & (ends > number * length)]
        spans = parts[:, _FIRST_BLOCK:_PLACE]
        spans[:] = np.minimum(np.maximum(spans, number * length), (number + 1) * length)
        yield number, parts
