"""The same classes, described in other terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.population import lone_class
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import Shard
from mmlseq.engine.tilts import with_terms
from mmlseq.search import reductions
from mmlseq.search.descent import Fit


def carried_over(
    fit: Fit, problem: Problem, memberships: np.ndarray, spare: Sequence[int] = (), independent: bool = False
) -> Hypotheses:
    """The estimates for another wording, from a fit's memberships of the same rows. ``spare`` classes are deleted."""
    assert isinstance(problem.data, Shard)
    old = fit.problem.layout
    rough = np.repeat(problem.population, fit.n_classes, axis=1)
    for attribute in problem.layout.attributes:
        if old.families[attribute.name] == problem.layout.families[attribute.name]:
            rough[..., attribute.parameters] = fit.hypothesis.parameters[..., old.by_name[attribute.name].parameters]
    sums, rule_numbers = reductions.apply(fit, [(k, reductions.DELETED) for k in spare])
    sums = sums.in_order(0) if independent else sums
    statistics = tallied(problem.data, np.delete(memberships, spare, axis=1), np.delete(rough, spare, axis=1))
    visits = sums.visits if problem.chain is fit.problem.chain else None
    carried = problem.estimate(replace(sums, statistics=statistics, visits=visits, tilts=None), rule_numbers)[0]
    if carried.tilts is None or fit.hypothesis.tilts is None:
        return carried
    tilts = fit.hypothesis.tilts.with_classes(np.delete(np.arange(fit.n_classes), spare))
    return replace(carried, tilts=with_terms(tilts, old.drivers, problem.layout.drivers))


def tallied(shard: Shard, memberships: np.ndarray, rough: np.ndarray | None = None) -> np.ndarray:
    """Statistics from given memberships. The first round only finds centres about which the second is exact."""
    layout = shard.layout
    n = memberships.shape[1]
    parameters = layout.estimate(np.zeros((1, n, layout.n_slots))) if rough is None else rough
    classes = lone_class(layout, parameters[:, :1]).with_classes(np.zeros(n, np.int64))
    for _ in range(2):
        statistics = shard.tally(replace(classes, parameters=parameters), memberships)
        parameters = layout.estimate(statistics)
    return statistics
