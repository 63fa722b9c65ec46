"""One pass of some hypotheses over a shard: its arrays, and the kernel calls that fill them."""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from mmlseq.engine.blocks import Blocks
from mmlseq.engine.cuts import Messages
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.irregular import IrregularRows, Piece, irregular_log_densities
from mmlseq.engine.states import States, class_sums, state_parameters
from mmlseq.engine.sums import Sums
from mmlseq.engine.tilting import sums_by_class, tiltings
from mmlseq.kernels.lanes import BEGIN, END, N_ROWS, Lanes
from mmlseq.kernels.rough import FEWEST_STATES
from mmlseq.kernels.sweep import BACKWARD_MESSAGES, DENSITIES, FORWARD_MESSAGES, GIVEN, STATISTICS, ByRow, sweep
from mmlseq.kernels.threads import in_parallel, scratch
from mmlseq.kernels.tilts import tilt_space_size
from mmlseq.kernels.workspace import arrays_by_state, scratch_size

ROUGH = 1e-4  # a tolerance at which the rounding of single precision does not matter either
_NO_ROWS = np.empty(0, np.int64)
_UNCHECKED = math.inf
_NO_VALUES = np.empty((0, 0))
_NO_NUMBERS = np.empty(0)
_NO_TRANSITIONS = np.empty((0, 0, 0))
_NO_MESSAGES = np.empty((0, 0, 0, 0))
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


class Pass:
    """Each model meets each group of blocks in a job of its own, or only the blocks that ``spans`` gives it.

    ``kept`` (rows, states) and ``log_densities`` (rows,) receive a single model's results row by row.
    """

    def __init__(
        self,
        shard: Blocks,
        hypotheses: Hypotheses,
        averaged: bool,
        kept: np.ndarray = _NO_VALUES,
        log_densities: np.ndarray = _NO_NUMBERS,
        spans: np.ndarray | None = None,
    ) -> None:
        self.shard = shard
        self.hypotheses = hypotheses
        self.averaged = averaged
        self.kept = kept
        self.log_densities = log_densities
        self.states = States.of(shard.layout, hypotheses, averaged)
        self._transitions = _NO_TRANSITIONS if self.states.transitions is None else self.states.transitions
        n_models, n, n_slots = self.states.coefficients.shape
        self.n_states = n
        self.jobs = _jobs(n_models, shard.groups) if spans is None else _job_table(spans[:, None])
        n_jobs = self.jobs.size // 4
        self.statistics = np.zeros((n_jobs, n, n_slots))
        self.counts = np.zeros((n_jobs, *self._transitions.shape[1:]))
        self._log_likelihoods = np.zeros(n_jobs)
        self.steps, self.starts = tiltings(self.states, n_jobs)
        self._tilt_space = 0
        if hypotheses.tilts is not None:
            widths = self.steps.slopes.shape[3], self.starts.slopes.shape[3]
            self._tilt_space = tilt_space_size(shard.lane_length, n, *widths)
        self.incoming = self.outgoing = _NO_MESSAGES
        self._rows_of_a_job = shard.n_rows / (self.jobs.shape[1] if spans is None else len(shard.blocks))

    def open_messages(self) -> Messages:
        self.incoming = np.full((len(self.hypotheses), len(self.shard.blocks), 2, self.n_states), math.nan)
        self.outgoing = self.incoming.copy()
        return Messages(self.incoming, self.outgoing, self.shard.cuts)

    def log_likelihoods(self) -> np.ndarray:
        return self._by_model(self._log_likelihoods)

    def sums(self, constant: float) -> Sums:
        """Each model's, by class. ``constant`` is the part of the log-likelihood that the kernel leaves out."""
        statistics = self._by_model(self.statistics)
        counts = self._by_model(self.counts) if self.hypotheses.order else None
        if len(self.steps.events):
            counts = self._by_model(self.steps.events) * (self._transitions > 0)
        tilts = sums_by_class(self.hypotheses, self.steps, self.starts)
        raw = Sums(statistics, counts, self.log_likelihoods() + constant, tilts=tilts)
        return class_sums(self.shard.layout, self.hypotheses, self.states, raw)

    def _by_model(self, by_job: np.ndarray) -> np.ndarray:
        return (
            by_job if len(by_job) == len(self.jobs) else by_job.reshape(self.jobs.shape[:2] + by_job.shape[1:]).sum(1)
        )

    def restart(self, models: np.ndarray | int) -> None:
        places = self.jobs[models, :, _PLACE]
        self.statistics[places] = self.counts[places] = self._log_likelihoods[places] = 0
        for sums in (*self.steps[1:], *self.starts[1:]):
            if len(sums):
                sums[places] = 0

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
            self._run(task, FORWARD_MESSAGES, _UNCHECKED, blocks=tails)
            if heads is not None:
                self._run(task, BACKWARD_MESSAGES, _UNCHECKED, blocks=heads)

        threads, tasks = self._divide(self.jobs.reshape(-1, 4), 1 - tails[0, BEGIN] / tails[0, END])
        in_parallel(work, tasks, threads)

    def sweep_block(
        self, model: int, block: int, stage: int, tolerance: float = 0.0, kept: np.ndarray = _NO_VALUES
    ) -> None:
        """Run one block. ``kept`` has just that block's rows."""
        job = np.array([[model, block, block + 1, self.place_of(model)]], np.int64)
        self._run(job, stage, tolerance, kept, first_kept=int(self.shard.edges[block]))

    def state_log_densities(self, model: int, block: int) -> np.ndarray:
        """(rows, states) for one block, leaving out what is the same in every class."""
        kept = np.empty((self.shard.blocks[block, N_ROWS], self.n_states))
        self.sweep_block(model, block, DENSITIES, kept=kept)
        return kept

    def lane_log_densities(self, model: int, block: int) -> tuple[np.ndarray, np.ndarray]:
        """The same, left in lanes at the start of this thread's workspace; and the block's restarts in lanes."""
        self.sweep_block(model, block, DENSITIES)
        shard = self.shard
        lanes = shard.slabs[block // shard.slabs.length].lanes
        (first, length) = shard.blocks[block, :2].tolist()
        flags = lanes.restarts[first - lanes.first_step :][:length]
        return arrays_by_state(scratch("sweep", 0), shard.lane_length, self.n_states), flags

    def _divide(self, jobs: np.ndarray, fraction: float = 1.0) -> tuple[int, list[np.ndarray]]:
        """The number of threads to use, and their tasks, for jobs that cover this fraction of their rows."""
        shard = self.shard
        work = fraction * self._rows_of_a_job * len(jobs) * (self.n_states + 1)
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
        slabs = self.shard.slabs
        blocks = self.shard.blocks if blocks is None else blocks
        rows = ByRow(_NO_ROWS, _NO_VALUES, first_kept, kept, self.log_densities)
        for number, own in _by_slab(jobs, slabs.length, len(slabs.rows)):
            lanes, irregular = slabs[number]
            if not irregular:
                self._call_kernel(lanes, blocks, own, rows, stage, tolerance)
                continue
            for job in own:
                self._run_irregular(irregular, lanes, blocks, job, rows, stage, tolerance)

    def _call_kernel(
        self, lanes: Lanes, blocks: np.ndarray, jobs: np.ndarray, rows: ByRow, stage: int, tolerance: float
    ) -> None:
        states = self.states
        rough = ROUGH <= tolerance < _UNCHECKED and self._may_be_rough
        models = states.coefficients, states.initial, self._transitions, self.incoming, states.per_class, rough
        totals = self.statistics, self.counts, self._log_likelihoods, self.outgoing
        size = scratch_size(lanes, self.shard.lane_length, self.n_states) + self._tilt_space
        arrays = lanes[:], blocks, jobs, models, rows[:], totals, self.steps[:], self.starts[:]
        driven = bool(len(self.steps.slopes) or len(self.starts.slopes)) or None
        sweep(*arrays, driven, stage, tolerance, scratch("sweep", size))

    @functools.cached_property
    def _may_be_rough(self) -> bool:
        """A forbidden step must stay so."""
        return bool(self.n_states >= FEWEST_STATES and self._transitions.size and self._transitions.min() > 0)

    def _run_irregular(
        self,
        irregular: list[IrregularRows],
        lanes: Lanes,
        blocks: np.ndarray,
        job: np.ndarray,
        rows: ByRow,
        stage: int,
        tolerance: float,
    ) -> None:
        """One job, with the densities and statistics that some families work out for themselves."""
        span = self.shard.edges[job[_FIRST_BLOCK:_PLACE]]
        parameters = self._state_parameters[job[_MODEL]]
        pieces: list[Piece] = [piece for attribute in irregular if (piece := attribute.within(span))]
        if pieces and (stage != GIVEN or lanes.outlying_rows):
            numbers, added = irregular_log_densities(pieces, parameters, self.averaged)
            rows = rows._replace(added_rows=numbers, added=added)
        self._call_kernel(lanes, blocks, job[None], rows, stage, tolerance)
        if stage < STATISTICS:
            return
        for attribute, numbers, values in pieces:
            known = rows.added if stage == STATISTICS else rows.kept
            places = rows.added_rows.searchsorted(numbers) if stage == STATISTICS else numbers - rows.first_kept
            memberships = known if len(numbers) == len(known) else known[places]
            own = parameters[:, attribute.parameters]
            self.statistics[job[_PLACE], :, attribute.slots] += attribute.family.irregular_statistics(
                values, own, memberships
            )

    @functools.cached_property
    def _state_parameters(self) -> np.ndarray:
        return state_parameters(self.shard.layout, self.hypotheses)


def _by_slab(jobs: np.ndarray, length: int, n_slabs: int) -> Iterator[tuple[int, np.ndarray]]:
    """The number of each slab that the jobs reach, and their parts within it. A slab is ``length`` blocks."""
    if n_slabs == 1 or not len(jobs):
        yield 0, jobs
        return
    firsts = jobs[:, _FIRST_BLOCK]
    ends = jobs[:, _END_BLOCK]
    for number in range(firsts.min() // length, -(-ends.max() // length)):
        parts = jobs[(firsts < (number + 1) * length) & (ends > number * length)]
        spans = parts[:, _FIRST_BLOCK:_PLACE]
        spans[:] = np.minimum(np.maximum(spans, number * length), (number + 1) * length)
        yield number, parts
