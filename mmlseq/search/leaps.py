"""The ways to many more classes at once, for when a few classes are a dead end that no single split leaves."""

import math
from collections.abc import Iterator

import numpy as np

from mmlseq.engine.shard import Shard
from mmlseq.search import moves
from mmlseq.search.descent import Fit
from mmlseq.search.racing import CLOSE_ENOUGH, Racing, has_many
from mmlseq.search.shrinking import prune
from mmlseq.search.splitting import HOPELESS_LOSS, ROWS_TO_GAMBLE_ON, divisible, prune_if_hopeful

_PIECES = 10  # the class count that shattering aims for
_PLACES = 16  # and unfolding
_UNFOLDING_ROWS = 1_000


def shatter(racing: Racing, fit: Fit) -> Iterator[Fit]:
    """Cut every class into several. Evenly spaced classes look like one until nearly all are found."""
    problem = fit.problem
    each = min(max(2, _PIECES // fit.n_classes), problem.most_classes / fit.n_classes)
    pieces = np.where(divisible(racing, fit), each, 1)
    pieces = np.maximum(np.minimum(pieces, fit.sums.masses[0] // 10), 1).astype(int)
    if has_many(fit) or pieces.max() == 1 or problem.layout.n_slots > racing.sample(problem).n_rows:
        return
    shattered = moves.shatter(fit, racing.sample(problem), racing.order, pieces, racing.random)
    worth_pruning = fit.length + HOPELESS_LOSS * fit.class_cost * (shattered.n_classes - fit.n_classes)
    grown = racing.race(problem, shattered, worth_pruning if fit.n_classes >= racing.settings.fewest else math.inf, 10)
    racing.note("split", grown, fit)
    yield prune_if_hopeful(racing, grown, fit)


def unfold(racing: Racing, fit: Fit) -> Iterator[Fit]:
    """Start afresh from kinds of recent past, if they explain a stretch of rows better than the fit does."""
    if not _may_start_afresh(racing, fit):
        return
    stretch = _stretch(racing.sample(fit.problem), racing.random)
    count = int(min(_PLACES, stretch.n_rows // 10, fit.problem.most_classes))
    if count <= fit.n_classes or fit.problem.layout.n_slots > stretch.n_rows:
        return
    unfolded = moves.unfold(fit.problem, stretch, count, racing.random)
    before = stretch.rough_log_likelihoods(fit.hypothesis, CLOSE_ENOUGH)[0]
    after = stretch.rough_log_likelihoods(unfolded, CLOSE_ENOUGH)[0]
    if after - before >= 2 * unfolded.n_classes:
        grown = racing.race(fit.problem, unfolded, math.inf, 10)
        racing.note("split", grown, fit)
        yield prune(racing, grown, fit)


def ring(racing: Racing, fit: Fit) -> Iterator[Fit]:
    """Start afresh from a chain that goes round a cycle, if the rows echo those some steps before."""
    problem = fit.problem
    if not _may_start_afresh(racing, fit) or problem.data.n_rows > ROWS_TO_GAMBLE_ON or not racing.first_time("ring"):
        return
    sample = racing.small_sample(problem)
    rings = moves.rings(problem, sample, racing.random) if problem.layout.n_slots <= sample.n_rows else None
    if rings is None or rings.n_classes > racing.most_classes(fit):  # part of a ring is of no use
        return
    worth_pruning = fit.length + HOPELESS_LOSS * fit.class_cost * rings.n_classes
    grown = racing.race(problem, rings, worth_pruning, 30)
    racing.note("split", grown, fit)
    if grown.length < worth_pruning:
        yield prune(racing, grown, fit)


def _may_start_afresh(racing: Racing, fit: Fit) -> bool:
    free = fit.problem.constraints.one_for_all and racing.most_classes(fit) > 1
    return free and racing.order == 1 and not has_many(fit)


def _stretch(sample: Shard, random: np.random.Generator) -> Shard:
    if sample.n_rows <= _UNFOLDING_ROWS:
        return sample
    rows = random.integers(sample.n_rows - _UNFOLDING_ROWS) + np.arange(_UNFOLDING_ROWS)
    return sample.subset(rows, np.r_[True, sample.restarts[rows[1:]], True])
