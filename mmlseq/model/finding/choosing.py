"""Families for the columns that the user has not declared.

A search for each combination would be too slow. There is one from the families that suit the rows as a single class,
and one from the plainest. Given the classes that a search finds, each column can be judged alone; where another family
then has a hope of winning, the search carries on with it.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout
from mmlseq.engine.problem import Problem
from mmlseq.engine.scaling import Scales
from mmlseq.engine.shard import Shard
from mmlseq.engine.sums import Sums
from mmlseq.engine.tables import Source
from mmlseq.families import Family
from mmlseq.model.finding.candidates import candidates
from mmlseq.model.finding.individuals import loaded_for
from mmlseq.model.request import Request
from mmlseq.model.wording.searching import search_unbounded, search_wordings
from mmlseq.model.wording.vocabulary import WIDE, Vocabulary
from mmlseq.model.wording.wording import Wording
from mmlseq.search.carrying import carried_over, tallied
from mmlseq.search.descent import Fit
from mmlseq.search.record import Record, Stopping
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


def search_families(source: Source, request: Request, record: Record) -> Outcome:
    """The shortest message over the classes, and over whatever else the request leaves open."""
    settings = record.settings
    options = candidates(source, request.attributes, ordered=settings.order != 0)
    chain = request.first_chain
    plainest = Layout({name: next(iter(families)) for name, families in options.items()}, bool(request.outlying_rows))
    if request.is_whole and all(len(families) == 1 for families in options.values()):
        drivers = Scales(source.survey, source.dtypes).drivers(request.transitions_given, request.starts_given)
        return search(Problem(source.load(plainest.with_drivers(drivers)), chain=chain), record)
    columns = list(dict.fromkeys([*plainest.columns, *plainest.covariates, *request.covariate_columns]))
    sample = source.sample(_SAMPLE_ROWS, columns, np.random.default_rng(settings.seed))
    capped = settings if settings.n_classes else replace(settings, max_classes=min(settings.most, _MOST_CLASSES))
    vocabulary = Vocabulary(options, request, sample, Scales(source.survey, source.dtypes), settings.order != 0)
    best = _Contest(vocabulary, Record(capped, record.listener, record.started)).winner()
    best.record.settings = settings
    reached = max(fit.n_classes for fit in best.record.shortest.values() if fit.problem is best.problem)
    held_back = reached >= capped.most < settings.most or best.fit.n_classes >= best.problem.most_classes
    if held_back and best.stopped == "converged" and not settings.n_classes:
        best = search_unbounded(vocabulary, best)
    if sample is source:
        return best
    problem = best.problem.on(loaded_for(source, best.problem.layout, best.fit.hypothesis))
    if best.stopped == "converged":
        return _search_on(problem, record, best.fit.hypothesis)
    record.note("start", fit := Fit.of(problem, best.fit.hypothesis), True)
    return Outcome(fit, record, best.stopped)


def _search_on(problem: Problem, record: Record, start: Hypotheses) -> Outcome:
    record.note("start", Fit.of(problem, problem.alone()), True)  # for comparison
    return search(problem, record, start)


class _Contest:
    def __init__(self, vocabulary: Vocabulary, record: Record) -> None:
        self.vocabulary = vocabulary
        self.options = options = vocabulary.options
        self.sample = vocabulary.sample
        self.record = record
        self.open = [name for name, families in options.items() if len(families) > 1]

    @cached_property
    def rivals(self) -> Shard:
        """Every candidate of every open column, as an attribute named by both."""
        layout = Layout({(name, family): family for name in self.open for family in self.options[name]})
        keys: list[Any] = [attribute.name for attribute in layout.attributes]
        values = [self.sample.sequences.group(family.read(self.sample.columns(name))) for name, family in keys]
        return Shard(layout, values, self.sample.restarts, self.sample.threads)

    def winner(self) -> Outcome:
        plainest = tuple(next(iter(families)) for families in self.options.values())
        if not self.open:
            return search_wordings(self.vocabulary, self._search(_Lead(plainest, None)))
        # Among very many columns the classes are plain to see in any family, so the quickest comes first.
        alone = plainest if len(self.open) > WIDE else self._shortest(self._lengths(np.ones((self.sample.n_rows, 1))))
        leads = [_Lead(plainest, None)]
        best = latest = self._search(_Lead(alone, None))
        reworded = search_wordings(self.vocabulary, best)
        if self.vocabulary.words(Wording.of(reworded.problem))[0].any() or self.vocabulary.request.durations:
            return reworded  # which has been through the families too
        best = latest = reworded
        tried = {alone, tuple(best.problem.layout.families.values())}
        with Stopping() as stopping:
            while latest.stopped == "converged" and len(tried) < (2 if len(self.open) > WIDE else _MOST_SEARCHES):
                leads += self._leads(latest)
                leads = [x for x in leads if x.choice not in tried and x.expected - x.slack < best.fit.length]
                if not leads:
                    break
                self.record.check_time()
                lead = min(leads, key=lambda lead: lead.expected)
                tried.add(lead.choice)
                latest = self._search(lead)
                best = min(best, latest, key=lambda outcome: self.record.rank(outcome.fit))
        return replace(best, stopped=latest.stopped if stopping.reason == "converged" else stopping.reason)

    def _search(self, lead: _Lead) -> Outcome:
        problem = self.vocabulary.problem(
            self.vocabulary.first.with_families(dict(zip(self.options, lead.choice, strict=True)))
        )
        record = Record(self.record.settings, self.record.listener, self.record.started)
        if lead.origin is None or lead.origin.fit.n_classes == 1:
            return search(problem, record)
        return _search_on(problem, record, carried_over(lead.origin.fit, problem, self._memberships(lead.origin)))

    def _memberships(self, outcome: Outcome) -> np.ndarray:
        assert isinstance(outcome.problem.data, Shard)
        return outcome.problem.data.memberships(outcome.fit.hypothesis, averaged=True)

    def _leads(self, outcome: Outcome) -> list[_Lead]:
        """Each column's best family given these classes, and each single change to that."""
        fit = outcome.fit
        current = outcome.problem.layout.families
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
        shard = self.rivals
        layout = self.rivals.layout
        everyone = tallied(shard, np.ones((shard.n_rows, 1)))
        statistics = tallied(shard, memberships)
        population = layout.estimate(everyone)
        own = layout.estimate(statistics)
        certainties = Sums(statistics, None, np.zeros(1)).certainties
        apart = layout.misfits(own, statistics) + layout.costs(own, statistics, certainties)
        sharing = np.minimum(apart, layout.misfits(population, statistics)).sum(1)
        nits = np.minimum(apart.sum(1), sharing + layout.costs(population, everyone, np.ones((1, 1)))[0])[0]
        lengths: dict[Any, float] = {}
        for name in self.open:
            for family, naming in self.options[name].items():
                index = layout.by_name[name, family].index
                constant = np.broadcast_to(family.log_constant(shard.values[index], averaged=True), shard.n_rows).sum()
                lengths[name, family] = naming + nits[index] - constant
        return lengths
