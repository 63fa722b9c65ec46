"""From a plain search to the best wording.

A plain message builds whatever it cannot say out of more classes, and given those classes the missing words seem to add
little. So the search also goes back to the plain fits with fewer classes, and asks what each would be in better words.
"""

from dataclasses import replace

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.model.wording.individuals import fresh_starts
from mmlseq.model.wording.rewording import Rewording, differ
from mmlseq.model.wording.vocabulary import Vocabulary
from mmlseq.model.wording.wording import Lead, Wording
from mmlseq.search import reductions
from mmlseq.search.descent import Fit
from mmlseq.search.racing import Racing
from mmlseq.search.record import Stopping
from mmlseq.search.search import Outcome, orders_to_try, outcome_of, polish, search, search_orders
from mmlseq.search.shrinking import prune

_TRIAL_PASSES = 10
_SLACK = 3  # times what a class costs to state
_EVERY_COUNT = 4
_SPARSER = 1.25  # the least ratio between the class counts that are gone back to


def search_wordings(vocabulary: Vocabulary, plain: Outcome) -> Outcome:
    if plain.stopped != "converged" or not vocabulary.offers_anything:
        return plain
    record = plain.record
    settings = record.settings
    racing = Racing(record, np.random.default_rng(settings.seed), plain.fit.order)
    rewording = Rewording(vocabulary)
    with Stopping() as stopping:
        starts = _starts(racing, rewording, plain.fit)
        if not starts:
            return plain
        record.settings = racing.settings = replace(settings, proposals=(*settings.proposals, rewording))
        _climb(racing, rewording, starts[0])
        racing.settings = settings
        if (fresh := _afresh_with_factor(racing, vocabulary, starts[0])) is not None:
            polish(racing, rewording.settle(racing, fresh))
    record.settings = settings
    return outcome_of(record, stopping.reason)


def _afresh_with_factor(racing: Racing, vocabulary: Vocabulary, start: Fit) -> Fit | None:
    """Classes that were found without the factor lie along it, and seldom merge back. Returns only a near winner."""
    wording = Wording.of(start.problem)
    loaded = {name: wording.families[name] for name in vocabulary.open if wording.families[name].factor}
    if not loaded:
        return None
    apart = {name: replace(family, shared=False).with_terms(family.terms or ()) for name, family in loaded.items()}
    problem = vocabulary.problem(wording.with_families(apart))
    fit = search_orders(racing, problem, problem.first_hypothesis(start.order), [start.order])
    return fit if fit.length < racing.record.best.length + _SLACK * fit.class_cost else None


def search_unbounded(vocabulary: Vocabulary, capped: Outcome) -> Outcome:
    """Go on to as many classes as pay. Words that make each class several states would soon stop that."""
    record = capped.record
    fit = capped.fit
    wording = _one_state_each(vocabulary, Wording.of(fit.problem))
    rewording = Rewording(vocabulary)
    racing = Racing(record, np.random.default_rng(record.settings.seed), fit.order)
    with Stopping() as stopping:
        if wording.key != Wording.of(fit.problem).key:
            fit = rewording.follow(racing, fit, Lead("one state each", wording, 0.0))
        grown = search(fit.problem, record, fit.hypothesis)
        if grown.stopped != "converged" or not vocabulary.offers_anything or grown.fit.n_classes < 2 * fit.n_classes:
            return grown
        polish(racing, rewording.settle(racing, grown.fit))
    return outcome_of(record, stopping.reason)


def _one_state_each(vocabulary: Vocabulary, wording: Wording) -> Wording:
    levels = [name for name in vocabulary.open if wording.families[name].switching == "level"]
    wording = wording.with_families({name: replace(wording.families[name], switching="intercept") for name in levels})
    return wording if vocabulary.request.durations else replace(wording, chain=vocabulary.first.chain)


def _starts(racing: Racing, rewording: Rewording, best: Fit) -> list[Fit]:
    """The best of the plain fits once they are reworded, if they might win."""
    origins = _origins(racing, best)  # while the record holds only plain fits
    reworded = fresh_starts(rewording.vocabulary, racing, best)
    for origin in origins:
        # Where a few classes in better words have won, many more have little hope.
        target = min(fit.length for fit in [best, *reworded])
        prospects = rewording.prospects(racing, origin, target)
        # Leads with and without the factor are judged in different ways, so only a race can rank them.
        for prospect in {"factor" in each.lead.kind: each for each in reversed(prospects)}.values():
            reworded.append(rewording.carry(racing, origin, prospect.lead, origin.length, _TRIAL_PASSES))
    starts: list[Fit] = []
    for fit in _varied(sorted(reworded, key=racing.record.rank)):
        racing.order = fit.order
        if fit.length < best.length + _SLACK * best.class_cost:
            starts.append(rewording.settle(racing, prune(racing, racing.race(fit.problem, fit.hypothesis))))
    if reworded and all(racing.better(best, start) for start in starts):
        racing.order = best.order
        starts.append(rewording.settle(racing, best))
    hopeful = [fit for fit in starts if fit.problem is not best.problem and fit.length < best.length + best.class_cost]
    return sorted(hopeful, key=racing.record.rank)


def _varied(fits: list[Fit]) -> list[Fit]:
    """The best, and the next that has a clearly different class count."""
    return fits[:1] + [fit for fit in fits if differ(fit.n_classes, fits[0].n_classes)][:1]


def _origins(racing: Racing, best: Fit) -> list[Fit]:
    """From one class up: each of the first few counts, and then fewer of them."""
    record = racing.record
    if record.settings.n_classes:
        return [best]
    seen = {fit.n_classes: fit for fit in sorted(record.shortest.values(), key=record.rank, reverse=True)}
    seen[1] = seen.get(1) or Fit.of(best.problem, best.problem.alone())
    origins = [best]
    for count in range(best.n_classes - 1, 0, -1):
        if count <= _EVERY_COUNT and count not in seen and origins[-1].n_classes == count + 1:
            seen[count] = _one_fewer(racing, origins[-1])
        if count in seen and count * _SPARSER <= origins[-1].n_classes:
            origins.append(seen[count])
    return origins[::-1]


def _one_fewer(racing: Racing, fit: Fit) -> Fit:
    rivals = [fit.problem.estimate(*reductions.apply(fit, [each]))[0] for each in reductions.likely(fit, 3)]
    return racing.race(fit.problem, Hypotheses.join(rivals), most_passes=6)


def _climb(racing: Racing, rewording: Rewording, fit: Fit) -> None:
    """Search on, and again if the wording changes at the count that is reached."""
    for _ in range(3):
        found = search_orders(racing, fit.problem, fit.hypothesis, orders_to_try(fit.problem, racing.settings))
        racing.order = found.order
        fit = rewording.settle(racing, found)
        if not racing.better(fit, found, found.class_cost / 2):
            break
    polish(racing, fit)
