"""Fitting a model whose individuals have offsets, which are learnt by turns with the classes."""

from dataclasses import replace

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout
from mmlseq.engine.problem import Data
from mmlseq.engine.tables import Source, learnt
from mmlseq.search.descent import Fit, reestimate
from mmlseq.search.record import Stopping
from mmlseq.search.search import Outcome

_MOST_TURNS = 6
_MOST_PASSES = 30
_SETTLED = 0.3  # nits


def loaded_for(source: Source, layout: Layout, hypothesis: Hypotheses) -> Data:
    """The rows for re-estimating a hypothesis, with any offsets that it gives their individuals."""
    if not layout.offsets:
        return source.load(layout)
    return source.with_offsets(learnt(source, layout, hypothesis).for_estimating()).load(layout)


def by_turns(source: Source, fit: Fit) -> Fit:
    """Learn the offsets and re-estimate, until that gains little."""
    layout = fit.problem.layout
    start = None
    for _ in range(_MOST_TURNS * bool(layout.offsets)):
        offsets = learnt(source, layout, fit.hypothesis, start).for_estimating()
        start = offsets.values
        problem = fit.problem.on(source.with_offsets(offsets).load(layout))
        before = fit
        fit = reestimate(problem, fit.hypothesis, _MOST_PASSES, _SETTLED / 300)[0]
        if abs(before.length - fit.length) < _SETTLED:
            break
    return fit


def priced(source: Source, fit: Fit) -> Fit:
    """With the very offsets that the finished model gives these rows."""
    layout = fit.problem.layout
    if not layout.offsets:
        return fit
    data = source.with_offsets(learnt(source, layout, fit.hypothesis)).load(layout)
    return Fit.of(fit.problem.on(data), fit.hypothesis)


def with_settled_offsets(source: Source, outcome: Outcome) -> Outcome:
    fit = outcome.fit
    if not fit.problem.layout.offsets:
        return outcome
    stopped = outcome.stopped
    if stopped == "converged":
        with Stopping() as stopping:
            fit = by_turns(source, fit)
        stopped = stopping.reason
    fit = priced(source, fit)
    outcome.record.shortest[fit.order, fit.n_classes] = fit
    outcome.record.note("offsets", fit, True)
    return replace(outcome, fit=fit, stopped=stopped)
