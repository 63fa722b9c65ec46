"""Families for the columns that the user has not declared.

A search for each combination would be too slow. There is one from the families that suit the rows as a single class,
and one from the plainest. Given the classes that a search finds, each column can be judged alone; where another family
then has a hope of winning, the search carries on with it.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses, Sums
from mmlseq.engine.layout import Layout
from mmlseq.engine.problem import Problem, lone_class
from mmlseq.engine.shard import Shard
from mmlseq.engine.tables import Source
from mmlseq.families import Family, Gaussian
from mmlseq.model.finding.candidates import Candidates, candidates
from mmlseq.search.descent import Fit
from mmlseq.search.record import OutOfTime, Record
from mmlseq.search.search import Outcome, search

_SAMPLE_ROWS = 30_000
_MOST_SEARCHES = 5
_MOST_CLASSES = 16  # while families compete; only the winner goes further
Choice = tuple[Family, ...]  # one for each attribute


class _Lead(NamedTuple):
    """A choice that is worth a search, the length that it should reach, and how much fewer classes might save."""

    choice: Choice
    origin: Outcome | None
    expected: float = -math.inf
    slack: float = 0.0


def search_families(source: Source, attributes: Mapping[Hashable, Family | None], record: Record) -> Outcome:
    """The shortest message over the classes, and over the family of each attribute that has None."""
    options = candidates(source, attributes, ordered=record.settings.order != 0)
    # A Gaussian's values are the plain numbers, which every other numeric candidate takes too.
    carriers = {n: next((f for f in fs if isinstance(f, Gaussian)), next(iter(fs))) for n, fs in options.items()}
    data = source.load(Layout(carriers))
    if all(len(families) == 1 for families in options.values()):
        return search(Problem(data), record)
    sample = data.sample(_SAMPLE_ROWS, np.random.default_rng(record.settings.seed))
    settings = record.settings
    capped = settings if settings.n_classes else replace(settings, max_classes=min(settings.most, _MOST_CLASSES))
    best = _Contest(options, sample, Record(capped, record.listener, record.started)).winner()
    if sample is data:
        best.record.settings = settings
        held_back = capped.most < settings.most and any(n >= capped.most for _, n in best.record.shortest)
        if held_back and best.stopped == "converged":
            return search(best.problem, best.record, best.fit.hypothesis)
        return best
    if best.problem.layout.families != carriers:
        del data
        data = source.load(best.problem.layout)
    problem = Problem(data, family_cost=best.problem.family_cost)
    if best.stopped == "converged":
        return _search_on(problem, record, best.fit.hypothesis)
    record.note("start", fit := Fit.of(problem, best.fit.hypothesis), True)
    return Outcome(problem, fit, record, best.stopped)


def _search_on(problem: Problem, record: Record, start: Hypotheses) -> Outcome:
    record.note("start", Fit.of(problem, lone_class(problem.layout, problem.population)), True)  # for comparison
    return search(problem, record, start)


class _Contest:
    def __init__(self, options: dict[Hashable, Candidates], sample: Shard, record: Record) -> None:
        self.options, self.sample, self.record = options, sample, record
        self.open = [name for name, families in options.items() if len(families) > 1]
        rivals: dict[Hashable, Family] = {(name, family): family for name in self.open for family in options[name]}
        layout = Layout(rivals)
        keys: list[Any] = [attribute.name for attribute in layout.attributes]
        self.rivals = self._shard(layout, [name for name, _ in keys])

    def _shard(self, layout: Layout, names: list[Hashable]) -> Shard:
        """The sample's attributes of these names, for the layout's families."""
        sample, values = self.sample, []
        for name, attribute in zip(names, layout.attributes, strict=True):
            held = sample.layout.by_name[name]
            column = sample.values[held.index]
            if attribute.family != held.family and not held.family.numeric:  # the symbols 0 and 1, as numbers
                column = np.where(column < 0, np.nan, column)
            values.append(column)
        return Shard(layout, values, sample.restarts, sample.threads, sample.weights)

    def winner(self) -> Outcome:
        alone = self._shortest(self._lengths(np.ones((self.sample.n_rows, 1))))
        leads = [_Lead(alone, None), _Lead(tuple(next(iter(families)) for families in self.options.values()), None)]
        outcomes = {alone: (best := self._search(leads[0]))}
        stopped, latest = best.stopped, best
        try:
            while stopped == "converged" and len(outcomes) < _MOST_SEARCHES:
                leads += self._leads(latest)
                leads = [x for x in leads if x.choice not in outcomes and x.expected - x.slack < best.fit.length]
                if not leads:
                    break
                self.record.check_time()
                lead = min(leads, key=lambda lead: lead.expected)
                outcomes[lead.choice] = latest = self._search(lead)
                best, stopped = min(best, latest, key=lambda outcome: self.record.rank(outcome.fit)), latest.stopped
        except OutOfTime:
            stopped = "time limit"
        except KeyboardInterrupt:
            stopped = "interrupted"
        return replace(best, stopped=stopped)

    def _search(self, lead: _Lead) -> Outcome:
        layout = Layout(dict(zip(self.options, lead.choice, strict=True)))
        shard = self._shard(layout, [attribute.name for attribute in layout.attributes])
        problem = Problem(shard, family_cost=sum(self.options[name][f] for name, f in layout.families.items()))
        record = Record(self.record.settings, self.record.listener, self.record.started)
        if lead.origin is None or lead.origin.fit.n_classes == 1:
            return search(problem, record)
        old, old_layout = lead.origin.fit, lead.origin.problem.layout
        rough = np.repeat(problem.population, old.n_classes, axis=1)
        for attribute in layout.attributes:
            if attribute.name not in self.open:
                kept = old_layout.by_name[attribute.name].parameters
                rough[..., attribute.parameters] = old.hypothesis.parameters[..., kept]
        sums = replace(old.sums, statistics=_tally(shard, self._memberships(lead.origin), rough))
        return _search_on(problem, record, problem.estimate(sums, old.hypothesis.roles)[0])

    def _memberships(self, outcome: Outcome) -> np.ndarray:
        assert isinstance(outcome.problem.data, Shard)
        return outcome.problem.data.memberships(outcome.fit.hypothesis, coded=True)

    def _leads(self, outcome: Outcome) -> list[_Lead]:
        """Each column's best family given these classes, and each single change to that."""
        fit, current = outcome.fit, outcome.problem.layout.families
        lengths = self._lengths(self._memberships(outcome))
        best = dict(zip(self.options, self._shortest(lengths), strict=True))
        expected = fit.length + sum(lengths[name, best[name]] - lengths[name, current[name]] for name in self.open)
        # These classes were shaped by the old families. With a better one, some of them may not be needed.
        slack = (fit.length - fit.parts["data"]) * (1 - 1 / fit.n_classes) / len(self.options)
        return [
            _Lead(tuple((best | {name: family}).values()), outcome, expected + nits - lengths[name, best[name]], slack)
            for (name, family), nits in lengths.items()
        ]

    def _shortest(self, lengths: dict[Any, float]) -> Choice:
        return tuple(min(fs, key=lambda family: lengths.get((name, family), 0)) for name, fs in self.options.items())

    def _lengths(self, memberships: np.ndarray) -> dict[Any, float]:
        """By column and family, the nits for its name, its parameters and its values, if the classes were given."""
        shard, layout = self.rivals, self.rivals.layout
        everyone = _tally(shard, np.ones((shard.n_rows, 1)))
        statistics, population = _tally(shard, memberships), layout.estimate(everyone)
        own, shares = layout.estimate(statistics), Sums(statistics, None, np.zeros(1)).shares
        apart = layout.misfits(own, statistics) + layout.costs(own, statistics, shares)
        sharing = np.minimum(apart, layout.misfits(population, statistics)).sum(1)
        nits = np.minimum(apart.sum(1), sharing + layout.costs(population, everyone, np.ones((1, 1)))[0])[0]
        lengths: dict[Any, float] = {}
        for name in self.open:
            for family, naming in self.options[name].items():
                index = layout.by_name[name, family].index
                constant = np.broadcast_to(family.log_constant(shard.values[index], coded=True), shard.n_rows).sum()
                lengths[name, family] = naming + nits[index] - constant
        return lengths


def _tally(shard: Shard, memberships: np.ndarray, rough: np.ndarray | None = None) -> np.ndarray:
    """Statistics from given memberships. The first round only finds centres about which the second is exact."""
    layout, shape = shard.layout, (1, memberships.shape[1])
    parameters = layout.estimate(np.zeros((*shape, layout.n_slots))) if rough is None else rough
    for _ in range(2):
        classes = lone_class(layout, parameters[:, :1]).with_classes(np.zeros(shape[1], np.int64))
        statistics = shard.tally(replace(classes, parameters=parameters), memberships)
        parameters = layout.estimate(statistics)
    return statistics
