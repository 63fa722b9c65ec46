"""The search, given labels, other prior knowledge, or a model to start from."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.engine.exact import ImpossibleRow
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import Shard
from mmlseq.engine.tables import Source, TableSource, adapted
from mmlseq.families import Categorical, Family
from mmlseq.model.finding.candidates import checked_layout
from mmlseq.model.finding.casting import cast
from mmlseq.model.finding.choosing import search_families
from mmlseq.model.finding.inheriting import among, given_names, inherit, labels_of, namesakes
from mmlseq.model.finding.starting import cast_alike, in_order, search_best, search_unruled, search_wider
from mmlseq.model.known import Known, position
from mmlseq.model.labels import blind, labelled, with_labels, without_labels
from mmlseq.model.state import State
from mmlseq.search.record import Record
from mmlseq.search.search import Outcome, search


def search_from(source: Source, start: State, record: Record) -> Outcome:
    """Carry on from a model, under its own rules."""
    if start.rules is not None and start.rules.labels in source.dtypes.index:
        start = with_labels(start)
    data = source.load(checked_layout(source, start.layout.families))
    start = start.laid_out_as(data.layout)
    rules = start.rules
    if rules is not None and not rules.names:  # a stated model's zeros hold, but its classes may come and go
        rules = replace(rules, divisible=np.ones_like(rules.divisible), optional=np.ones_like(rules.optional))
    if rules is not None:
        _check_count(rules.optional, bool(rules.divisible.any()), record)
        _keep_order(start, record)
    problem = Problem(data, rules, start.family_cost)
    require_possible(source, problem, start.hypothesis, "under the starting model")
    return search_wider(problem, record, start.hypothesis)


def search_knowing(
    source: Source,
    attributes: Mapping[Hashable, Family | None],
    record: Record,
    known: Known,
    labels: Hashable | None,
    start: State | None,
) -> Outcome:
    """Find classes freely, unless ``start`` has the named ones; give them roles; and search on under the rules."""
    if start is not None and known.classes is None and labels is None:
        known = replace(known, classes=list(start.classes), others=known.others is not False)
    names = known.names(() if labels is None or known.classes is not None else label_names(source, labels))
    classes = roles = np.zeros(0, np.int64)
    given = [] if start is None else given_names(start)
    if start is not None:
        unbounded = known.classes is None and known.others is not False and len(given) <= record.settings.most
        if unbounded and among(names, given):  # the labels need not show every named class
            names = tuple(given)
        if labels is None and labels_of(start, names) in source.dtypes.index:
            labels = labels_of(start, names)
        classes, roles = namesakes(start, names)
    carries_on = start is not None and start.hypothesis.n_classes == len(roles) == len(names)
    unnamed_wanted = (record.settings.n_classes or 0) > len(names) and not known.divisible
    others = (known.classes is None or unnamed_wanted if known.others is None else known.others) or not names
    _check_count(np.zeros(len(names), bool), others or bool(known.divisible), record)
    if known.binds_order or (known.initial and record.settings.order is None):
        _bind_order(record)
    _check_early(source, attributes, known, names, others)
    if start is not None:
        start = without_labels(start)
        start = start.laid_out_as(checked_layout(source, known.allowed_by(start.layout.families)))
    if start is not None and carries_on:
        layout, free, family_cost, stopped = start.layout, start.hypothesis, start.family_cost, "converged"
    else:
        may_grow = bool(others or known.divisible)
        found = _search_freely(source, known.allowed_by(attributes), record, len(names), may_grow, start)
        layout, free, family_cost = found.problem.layout, found.fit.hypothesis, found.problem.family_cost
        stopped = found.stopped
    rules = known.rules(layout, names, others, labels)
    if start is not None and (carries_on or (among(names, given) and among(given, names))):
        inherit(rules, start, classes, roles)
        _keep_order(start, record)
    if labels is not None:
        layout, rules = labelled(layout, rules)
    problem = Problem(source.load(layout), rules, family_cost)
    order = free.order if record.settings.order is None else record.settings.order
    plain = problem.first_hypothesis(order)
    require_possible(source, problem, plain, "given the labels and what is forbidden")
    if carries_on:
        require_possible(source, problem, blind(free, layout), "under the starting model")
    sums, starts = in_order(problem.data.sweep(blind(free, layout)), order), []
    castable = free.n_classes >= (~rules.optional).sum() and (free.n_classes <= len(names) or rules.divisible.any())
    random = np.random.default_rng(record.settings.seed)
    if start is not None and castable and len(roles) and not carries_on and (labels is None or given):
        casts = cast_alike(problem, rules, sums, roles, blind(start.hypothesis, layout).parameters[0, classes], random)
        return search_best(problem, record, [problem.estimate(sums, each[None])[0] for each in casts], stopped)
    # A start's classes may be numbered as the labels are, and yet in another order.
    if castable and (not carries_on or labels is not None):
        starts = [problem.estimate(sums, each[None])[0] for each in cast(problem, rules, sums, random)]
    if carries_on:
        return search_wider(problem, record, problem.estimate(sums, roles[None])[0], *starts, like=blind(free, layout))
    return search_best(problem, record, [*starts, plain], stopped)


def _keep_order(start: State, record: Record) -> None:
    rules = start.rules
    if rules and start.hypothesis.order and not (np.isnan(rules.transitions).all() and np.isnan(rules.initial).all()):
        _bind_order(record)


def require_possible(source: Source, problem: Problem, hypothesis: Hypotheses, reason: str) -> None:
    if math.isfinite(problem.data.sweep(hypothesis).log_likelihood[0]):
        return
    place = "a sequence"
    try:
        if isinstance(source, TableSource) and isinstance(problem.data, Shard):
            problem.data.log_densities(hypothesis, coded=True)
    except ImpossibleRow as error:
        assert isinstance(source, TableSource)
        place = source.describe_row(error.row)
    raise InputError(f"{place} is impossible {reason}")


def label_names(source: Source, labels: Hashable, classes: Sequence[Hashable] = ()) -> list[Hashable]:
    family: Any = adapted(source, {labels: Categorical()}).families[labels]
    if not (names := [name for name in family.levels if name != ""]):
        raise InputError(f"column {labels!r} holds no labels")
    if among([-1, 0], names) and not among([-1], classes):  # scikit-learn's mark for a row with no label
        raise InputError(f"column {labels!r} holds -1: leave unknown labels missing, or list -1 among the classes")
    return names


def _check_count(optional: np.ndarray, may_grow: bool, record: Record) -> None:
    settings, named = record.settings, int((~optional).sum())
    if named > (settings.n_classes or settings.max_classes or named):
        raise InputError(f"{named} classes are named, which is more than the {settings.most} allowed")
    if settings.fewest > len(optional) and not may_grow:
        raise InputError(f"n_classes is {settings.n_classes}, but only the {named} named classes are allowed")
    if named > settings.most:
        record.settings = replace(settings, max_classes=named)


def _bind_order(record: Record) -> None:
    if record.settings.order == 0:
        raise InputError("independent rows (order 0) have no transitions or starts to forbid or freeze")
    record.settings = replace(record.settings, order=1)


def _check_early(
    source: Source, attributes: Mapping[Hashable, Family | None], known: Known, names: tuple[Any, ...], others: bool
) -> None:
    """Refuse a slip in the rules before any searching."""
    families = {}
    for entry in (*known.parameters.values(), *known.forbidden_symbols.values()):
        for key in entry:
            name = list(attributes)[position(key, list(attributes), "attribute")]
            if attributes[name] is None and source.dtypes[name].kind in "fiu":
                raise InputError(f"declare the family of {name!r}, since something is known of its parameters")
            families[name] = attributes[name] or Categorical()
    known.rules(adapted(source, families), names, others, None)


def _search_freely(
    source: Source,
    attributes: Mapping[Hashable, Family | None],
    record: Record,
    n_named: int,
    may_grow: bool,
    start: State | None,
) -> Outcome:
    """The families, and at least as many classes as there are names, with no regard to rules or labels."""
    just_named = replace(record.settings, n_classes=max(n_named, 1))
    first = Record(record.settings if may_grow else just_named, record.listener, record.started)
    if start is None:
        outcome = search_families(source, attributes, first)
    else:
        problem = Problem(source.load(start.layout), None, start.family_cost)
        require_possible(source, problem, start.hypothesis, "under the starting model")
        outcome = search_unruled(problem, first, problem.data.sweep(start.hypothesis))
    if outcome.fit.n_classes < n_named and outcome.stopped == "converged":
        outcome = search(outcome.problem, Record(just_named, record.listener, record.started), outcome.fit.hypothesis)
    return outcome
