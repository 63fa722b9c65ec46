"""One pass of some hypotheses over a shard: its arrays, and the kernel calls that fill them."""

import math
from typing import TYPE_CHECKING

import numpy as np

from mmlseq.engine.blocks import BACKWARD
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.irregular import irregular_log_densities
from mmlseq.kernels.lanes import N_ROWS
from mmlseq.kernels.sweep import DENSITIES, GIVEN, MESSAGES, STATISTICS, Models, Rows, Totals, scratch_size, sweep
from mmlseq.kernels.threads import in_parallel, scratch

if TYPE_CHECKING:
    from mmlseq.engine.shard import Shard

_NO_ROWS, _NO_VALUES, _NO_NUMBERS = np.empty(0, np.int64), np.empty((0, 0)), np.empty(0)
_NO_TRANSITIONS, _NO_MESSAGES = np.empty((0, 0, 0)), np.empty((0, 0, 0, 0))
_WORTH_A_THREAD = 60_000  # rows times (classes + 2); below this, waking a thread takes longer than the work
_MODEL, _FIRST_BLOCK, _END_BLOCK, _PLACE = range(4)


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
        self.coefficients = shard.layout.coefficients(hypotheses.parameters, coded)
        n_models, n, n_slots = self.coefficients.shape
        jobs = np.empty((n_models, len(shard.groups) - 1 if spans is None else 1, 4), np.int64)
        jobs[..., _MODEL] = np.arange(n_models)[:, None]
        jobs[..., _FIRST_BLOCK] = shard.groups[:-1] if spans is None else spans[:, :1]
        jobs[..., _END_BLOCK] = shard.groups[1:] if spans is None else spans[:, 1:]
        n_jobs = jobs.size // 4
        jobs[..., _PLACE] = np.arange(n_jobs).reshape(n_models, -1)
        self.jobs = jobs
        self.statistics = np.zeros((n_jobs, n, n_slots))
        self.counts = np.zeros((n_jobs, n * hypotheses.order, n * hypotheses.order))
        self._log_likelihoods = np.zeros(n_jobs)
        self.incoming = self.outgoing = _NO_MESSAGES
        self._initial = np.array(hypotheses.initial, order="C")
        self._transitions = (
            _NO_TRANSITIONS if hypotheses.transitions is None else np.array(hypotheses.transitions, order="C")
        )
        self._scratch_size = scratch_size(shard.lanes, shard.blocks, n)

    def open_messages(self) -> None:
        self.incoming = np.full((len(self.hypotheses), len(self.shard.blocks), 2, self.hypotheses.n_classes), math.nan)
        self.outgoing = self.incoming.copy()

    def log_likelihoods(self) -> np.ndarray:
        return self._log_likelihoods.reshape(len(self.jobs), -1).sum(1)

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
        threads, tasks = self._divide(jobs)
        for _ in in_parallel(lambda task: self._run(task, stage, tolerance, self.kept), tasks, threads):
            pass

    def probe(self, tails: np.ndarray, heads: np.ndarray | None) -> np.ndarray:
        """Guess each block's outgoing messages from its last and first few steps."""
        guesses = [np.full_like(self.outgoing, math.nan) for _ in range(2)]
        threads, tasks = self._divide(self.jobs.reshape(-1, 4))

        def work(task: np.ndarray) -> None:
            for blocks, outgoing in zip((tails, heads), guesses, strict=True):
                if blocks is not None:
                    self._run(task, MESSAGES, math.inf, blocks=blocks, outgoing=outgoing)

        for _ in in_parallel(work, tasks, threads):
            pass
        guesses[0][:, :, BACKWARD] = guesses[1][:, :, BACKWARD]
        return guesses[0]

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

    def _divide(self, jobs: np.ndarray) -> tuple[int, list[np.ndarray]]:
        """The number of threads to use, and their tasks."""
        edges, threads = self.shard.edges, self.shard.threads
        if threads > 1 and len(jobs) > 1:
            work = np.cumsum(edges[jobs[:, _END_BLOCK]] - edges[jobs[:, _FIRST_BLOCK]])
            threads = min(threads, len(jobs), 1 + int(work[-1]) * (self.hypotheses.n_classes + 2) // _WORTH_A_THREAD)
        if self.shard.irregular:
            return threads, [jobs[i : i + 1] for i in range(len(jobs))]
        if threads == 1 or len(jobs) == 1:
            return 1, [jobs]
        middles = (work + np.r_[0, work[:-1]]) / 2
        ends = np.searchsorted(middles, work[-1] * np.arange(threads + 1) / threads)
        return threads, [jobs[start:end] for start, end in zip(ends[:-1], ends[1:], strict=True)]

    def _run(
        self,
        jobs: np.ndarray,
        stage: int,
        tolerance: float,
        kept: np.ndarray = _NO_VALUES,
        first_kept: int = 0,
        blocks: np.ndarray | None = None,
        outgoing: np.ndarray | None = None,
    ) -> None:
        shard = self.shard
        added_rows, added, pieces = _NO_ROWS, _NO_VALUES, []
        if shard.irregular:
            parameters = self.hypotheses.parameters[jobs[0, _MODEL]]
            span = shard.edges[jobs[0, _FIRST_BLOCK : _END_BLOCK + 1]]
            pieces = [piece for attribute in shard.irregular if (piece := attribute.within(span))]
        if pieces and stage != GIVEN:
            added_rows, added = irregular_log_densities(pieces, parameters, self.coded)
        if pieces and stage == STATISTICS:
            kept, first_kept = np.empty((span[1] - span[0], len(parameters))), int(span[0])
        models = Models(self.coefficients, self._initial, self._transitions, self.incoming)
        rows = Rows(added_rows, added, first_kept, kept, self.log_densities)
        totals = Totals(
            self.statistics, self.counts, self._log_likelihoods, self.outgoing if outgoing is None else outgoing
        )
        blocks = shard.blocks if blocks is None else blocks
        sweep(shard.lanes, blocks, jobs, models, rows, totals, stage, tolerance, scratch(self._scratch_size))
        for attribute, numbers, values in pieces if stage >= STATISTICS else ():
            memberships = kept if len(numbers) == len(kept) else kept[numbers - first_kept]
            if shard.weights is not None:
                memberships = memberships * shard.weights[numbers, None]
            self.statistics[jobs[0, _PLACE], :, attribute.slots] += attribute.family.irregular_statistics(
                values, parameters[:, attribute.parameters], memberships
            )
