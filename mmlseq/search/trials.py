"""Trying many ways to split every class at once, each on that class's rows alone.

A path of classes is drawn from the posterior. Each class's runs then form a small two-class problem of their own, in
which the class before a run and the class after each row are two more attributes. So halves may differ in their
values, in their neighbours, or in how they follow each other, and all the trials together cost little more than a pass.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mmlseq.engine.blocks import class_edges
from mmlseq.engine.drivers import NO_DRIVERS
from mmlseq.engine.dynamics import Dynamics, Independent, Markov
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.inputs import places_in_sequences
from mmlseq.engine.passes import Pass
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import Shard
from mmlseq.engine.sums import Sums
from mmlseq.families import Categorical
from mmlseq.kernels.sweep import GIVEN, STATISTICS
from mmlseq.search.descent import extrapolate
from mmlseq.search.seeds import coordinates_of, partitions

_ROUGH = 1e-2  # tolerance between messages; a trial only ranks candidates
_SETTLED = 0.05  # nits
_PSEUDOCOUNT = 0.2
_MOST_SLOTS = 2**19  # over all the trials that run side by side


class Split(NamedTuple):
    parent: int
    gain: float  # nits that the trial expects it to save
    parameters: np.ndarray  # (2, parameters)
    weights: np.ndarray  # (2,): each half's share of the parent
    arrivals: np.ndarray | None  # (2, classes + 1): counts of runs entered from each class, and at a sequence's start
    departures: np.ndarray | None  # (2, classes): counts of each next class, the parent included
    within: np.ndarray | None  # (2, 2): counts of transitions between the halves


@dataclass(frozen=True)
class _Neighbour(Categorical):
    """A neighbouring class, with a fixed prior that is quick to apply."""

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        smoothed = np.maximum(statistics[..., 1:], 0) + _PSEUDOCOUNT / 2
        return smoothed / smoothed.sum(-1, keepdims=True)

    def cost(self, parameters: np.ndarray, statistics: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        """Roughly that of a row or a column of transitions: more for a class with many neighbours, or many rows."""
        counts = np.maximum(statistics[..., 1:], 0) * certainty[..., None]
        return 0.5 * (np.log1p(counts) + counts / (counts + 1)).sum(-1)


def drawn_path(problem: Problem, sample: Shard, hypothesis: Hypotheses, random: np.random.Generator) -> np.ndarray:
    if hypothesis.n_classes == 1:
        return np.zeros(sample.n_rows, np.int64)
    if sample is not problem.data:  # a stretch may begin in a class that cannot start a sequence
        dynamics = replace(hypothesis.dynamics, initial=np.maximum(hypothesis.dynamics.initial, 1e-6))
        hypothesis = replace(hypothesis, dynamics=dynamics)
    return sample.draw_paths(hypothesis, 1, random, True, _ROUGH)[0]


class Trials:
    def __init__(
        self,
        problem: Problem,
        sample: Shard,
        hypothesis: Hypotheses,
        random: np.random.Generator,
        each_pass: Callable[[], None] = lambda: None,
    ) -> None:
        each_pass()
        self.each_pass = each_pass
        self.problem = problem
        self.hypothesis = hypothesis
        self.random = random
        self.scale = problem.data.n_rows / sample.n_rows
        n = hypothesis.n_classes
        path = drawn_path(problem, sample, hypothesis, random)
        rows = np.argsort(path.astype(np.uint16), kind="stable")
        self.sizes = np.bincount(path, minlength=n)
        self.firsts = np.append(0, np.cumsum(self.sizes))
        edges, self.spans = class_edges(self.sizes)
        families = {a.name: a.family for a in sample.layout.attributes}
        values = [column[rows] for column in sample.values[: len(families)]]
        restarts = np.ones(sample.n_rows + 1, bool)
        self.context = None
        if hypothesis.order:
            before = np.where(sample.restarts[:-1], n, np.roll(path, 1))[rows]
            after = np.where(sample.restarts[1:], -1, np.roll(path, -1))[rows]
            restarts[:-1] = before != path[rows]
            run = np.cumsum(restarts[:-1]) - 1
            self.context = np.array([before[restarts[:-1]][run], after[restarts[1:]][run] + 1, run])
            values += [np.where(restarts[:-1], before, -1), after]
            families |= dict.fromkeys([object(), object()], _Neighbour(range(n + 1)))  # names that no column has
            for attribute in sample.layout.attributes:
                if getattr(attribute.family, "class_lags", 0):
                    own = attribute.family.within_visits(values[attribute.index], places_in_sequences(restarts))
                    families[attribute.name], values[attribute.index] = own
            restarts[edges] = True
        weights = None if sample.weights is None else sample.weights[rows]
        self.layout = sample.layout.with_drivers(NO_DRIVERS).with_families(families)
        self.shard = Shard(self.layout, values, restarts, sample.threads, weights, edges)

    def splits(self, classes: np.ndarray, n_seeds: int, n_passes: int) -> list[Split]:
        """``n_seeds`` splits of each of the classes that has rows enough, best first."""
        classes = classes[self.sizes[classes] > 1]
        # Very wide statistics make each trial dear, so there are fewer of them, and only a few in memory at a time.
        room = max(_MOST_SLOTS // self.layout.n_slots, 2)
        n_seeds = min(n_seeds, max(room // max(len(classes), 1), 2))
        size = room // n_seeds
        batches = [self._try(classes[at : at + size], n_seeds, n_passes) for at in range(0, len(classes), size)]
        splits = sorted((split for batch in batches for split in batch), key=lambda split: -split.gain)
        # There, a race is dearer still, and is kept for splits that show promise.
        return splits if room > 4 * len(classes) else [split for split in splits if split.gain > 0]

    def _try(self, classes: np.ndarray, n_seeds: int, n_passes: int) -> list[Split]:
        parents = np.tile(classes, n_seeds)
        sums = before = self._seeded(classes, n_seeds)
        for done in range(n_passes):
            self.each_pass()
            momentum = np.full(len(parents), max(done - 1, 0) / (done + 2))
            halves = self._estimate(extrapolate(self.layout, sums, before, momentum), parents, done > 1)
            before = sums
            sums = self._sweep(halves, parents, STATISTICS)
            if done > 2 and np.abs(sums.log_likelihood - before.log_likelihood).max() < _SETTLED:
                break
        gains: np.ndarray = np.nan_to_num(self._gains(halves, sums, parents), nan=-np.inf)
        return [self._split(i, parent, gains[i], halves, sums) for i, parent in enumerate(parents.tolist())]

    def _sweep(self, halves: Hypotheses, parents: np.ndarray, stage: int, given: np.ndarray | None = None) -> Sums:
        run = Pass(self.shard, halves, True, spans=self.spans[parents], **({} if given is None else {"kept": given}))
        run.sweep(stage, tolerance=_ROUGH)
        return run.sums(constant=0.0)

    def _seeded(self, classes: np.ndarray, n_seeds: int) -> Sums:
        """The sums of each first guess, seed by seed."""
        given = np.zeros((self.shard.n_rows, n_seeds, 2))
        for k in classes:
            rows = slice(*self.firsts[k : k + 2])
            context = None if self.context is None else self.context[:, rows]
            coordinates = coordinates_of(self.problem.layout, self.shard, rows, self.random)
            given[rows, :, 0] = partitions(coordinates, context, n_seeds, self.random).T
        given[..., 1] = 1 - given[..., 0]
        # Memberships are given, so one sweep can take the halves of all the seeds as its classes.
        parameters = np.ones((len(classes), 2 * n_seeds, self.layout.n_parameters))
        parameters[..., : self.problem.layout.n_parameters] = self.hypothesis.parameters[0, classes, None]
        whole = self._batch(parameters, Independent(np.ones(parameters.shape[:2])))
        statistics = self._sweep(whole, classes, GIVEN, given.reshape(len(given), -1).copy()).statistics
        statistics = np.concatenate([statistics[:, at : at + 2] for at in range(0, 2 * n_seeds, 2)])
        sums = Sums(statistics, None, np.zeros(len(statistics)))
        if self.context is None:
            return sums
        # As in the seminar, the halves start with no memory of each other, unless the guess was a sure one.
        counts = sums.masses[:, :, None] * sums.masses[:, None] / self.shard.n_rows + 1e-3
        for i, seed in np.argwhere(given[self.firsts[classes], :, 0] % 1 == 0):
            rows = slice(*self.firsts[classes[i] : classes[i] + 2])
            halves = given[rows, seed, 1].astype(int)
            links = (2 * halves[:-1] + halves[1:])[~self.shard.restarts[rows][1:]]
            counts[seed * len(classes) + i] = np.bincount(links, minlength=4).reshape(2, 2) + 0.5
        return Sums(sums.statistics, counts, sums.log_likelihood)

    def _batch(self, parameters: np.ndarray, dynamics: Dynamics) -> Hypotheses:
        unused = np.zeros((len(parameters), 2), np.int64)
        rates = self.hypothesis.outlier_rates
        return Hypotheses(
            parameters, unused, dynamics, unused, None if rates is None else rates.repeat(len(parameters))
        )

    def _estimate(self, sums: Sums, parents: np.ndarray, selective: bool) -> Hypotheses:
        problem = self.problem
        n_real = self.problem.layout.n_parameters
        parameters = self.layout.estimate(sums.statistics)
        real = parameters[..., :n_real]
        statistics = sums.statistics[..., : problem.layout.n_slots]
        if selective and len(problem.layout.attributes) > 4:  # among many attributes, noise would decide the split
            own = problem.layout.misfits(real, statistics) + problem.layout.costs(real, statistics, sums.certainties)
            shared = problem.layout.misfits(problem.population, statistics) < own
            real[:] = np.where(shared[..., problem.layout.owners], problem.population, real)
        if problem.constraints.fixes_parameters:
            rule_numbers = np.repeat(self.hypothesis.rule_numbers[0, parents, None], 2, axis=1)
            problem.apply_constraints(
                real, np.zeros((len(parents), 2, len(problem.layout.attributes))), sums, rule_numbers
            )
        if sums.counts is None:
            return self._batch(parameters, Independent(_normalised(sums.masses)))
        return self._batch(parameters, Markov(_normalised(sums.starts), _normalised(sums.counts, 1e-4)))

    def _gains(self, halves: Hypotheses, sums: Sums, parents: np.ndarray) -> np.ndarray:
        """What each split saves over its parent, with the saving in the data scaled up from the sample."""
        layout = self.layout
        statistics = sums.statistics
        certainties = sums.certainties
        whole = layout.pool(statistics[:, :1], statistics[:, 1:])
        (whole_misfit, whole_cost) = self._best(whole, np.ones((len(whole), 1)))
        (misfit, cost) = self._best(statistics, certainties)
        entropy = sums.log_likelihood + layout.misfits(halves.parameters, statistics).sum((1, 2))
        links = sums.masses if sums.counts is None else sums.counts
        cost += 0.5 * np.log1p(links.min(-1) * certainties.mean(1, keepdims=links.ndim > 2)).reshape(
            len(links), -1
        ).sum(1)
        if layout.outlying_rows or layout.stacks_with(
            "settle"
        ):  # whose statistics tell only roughly of other parameters
            whole_misfit = self._misfit_unsplit(whole, parents)
        saving = whole_misfit - misfit + entropy
        # Chance alone saves up to about a nit for each parameter, and that part would not grow with more rows.
        return saving + np.maximum(saving - layout.n_parameters - 2, 0) * (np.sqrt(self.scale) - 1) + whole_cost - cost

    def _misfit_unsplit(self, whole: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """By a pass with each parent's own parameters."""
        classes, firsts, places = np.unique(parents, return_index=True, return_inverse=True)
        parameters = self.layout.estimate(whole[firsts])
        parameters[..., : self.problem.layout.n_parameters] = self.hypothesis.parameters[0, classes, None]
        alone = self._batch(parameters, Independent(np.ones((len(classes), 1))))
        return -self._sweep(alone, classes, STATISTICS).log_likelihood[places]

    def _best(self, statistics: np.ndarray, certainties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The misfit and the cost of the best parameters: a half's own, or the population's."""
        real = self.problem.layout
        parameters = self.layout.estimate(statistics)
        misfits = self.layout.misfits(parameters, statistics)
        costs = self.layout.costs(parameters, statistics, certainties)
        shared = real.misfits(self.problem.population, statistics[..., : real.n_slots])
        n = len(real.attributes)
        better = shared < misfits[..., :n] + costs[..., :n]
        misfits[..., :n] = np.where(better, shared, misfits[..., :n])
        costs[..., :n] = costs[..., :n] * ~better
        return misfits.sum((1, 2)), costs.sum((1, 2))

    def _split(self, i: int, parent: int, gain: float, halves: Hypotheses, sums: Sums) -> Split:
        parameters = halves.parameters[i, :, : self.problem.layout.n_parameters]
        weights = _normalised(sums.masses[i])
        if sums.counts is None:
            return Split(int(parent), gain, parameters, weights, None, None, None)
        arrivals, departures = (sums.statistics[i, :, a.slots][:, 1:] for a in self.layout.attributes[-2:])
        return Split(int(parent), gain, parameters, weights, arrivals, departures[:, :-1], sums.counts[i])


def _normalised(counts: np.ndarray, pseudocount: float = 0.5) -> np.ndarray:
    smoothed = np.maximum(counts, 0) + pseudocount
    return smoothed / smoothed.sum(-1, keepdims=True)
