"""The search, given labels, other prior knowledge, or a model to start from."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.engine.exact import ImpossibleRow
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import Shard
from mmlseq.engine.tables import Source, TableSource, adapted
from mmlseq.families import Categorical, Family
from mmlseq.model.finding.adapting import adapted_to, checked_families
from mmlseq.model.finding.choosing import search_families
from mmlseq.model.finding.individuals import loaded_for
from mmlseq.model.finding.inheriting import among, given_names, inherit, labels_of, namesakes
from mmlseq.model.finding.matching import match_rules
from mmlseq.model.finding.starting import match_alike, search_best, search_unruled, search_wider
from mmlseq.model.known import Known, position
from mmlseq.model.labels import ignoring_labels, labelled, with_labels, without_labels
from mmlseq.model.request import Request
from mmlseq.model.state import State
from mmlseq.search.record import Record
from mmlseq.search.search import Outcome, search


def search_from(source: Source, start: State, record: Record) -> Outcome:
    """Carry on from a model, under its own constraints."""
    if start.constraints.labels in source.dtypes.index:
        start = with_labels(start)
    start = adapted_to(source, start)
    constraints = start.constraints
    if (
        not constraints.names and constraints.n_rules > 1
    ):  # a stated model's zeros hold, but its classes may come and go
        free = np.ones(constraints.n_rules, bool)
        constraints = replace(constraints, divisible=free, optional=free)
    _check_count(constraints.optional, bool(constraints.divisible.any()), record)
    _keep_order(start, record)
    problem = start.problem_on(loaded_for(source, start.layout, start.hypothesis), constraints)
    require_possible(source, problem, start.hypothesis, "under the starting model")
    return search_wider(problem, record, start.hypothesis)


class _Naming(NamedTuple):
    """The named classes of a fit, and how a starting model's stand to them."""

    names: tuple[Hashable, ...]
    labels: Hashable | None
    given: list[Hashable]  # the names that a user chose for the start's classes
    classes: np.ndarray  # those of the start's classes that are among the names
    rule_numbers: np.ndarray  # and their places there
    carries_on: bool  # whether the start's classes are just the named ones


def _naming(source: Source, known: Known, labels: Hashable | None, start: State | None, most: int) -> _Naming:
    names = known.names(() if labels is None or known.classes is not None else label_names(source, labels))
    if start is None:
        return _Naming(names, labels, [], np.zeros(0, np.int64), np.zeros(0, np.int64), False)
    given = given_names(start)
    unbounded = known.classes is None and known.others is not False and len(given) <= most
    if unbounded and among(names, given):  # the labels need not show every named class
        names = tuple(given)
    if labels is None and labels_of(start, names) in source.dtypes.index:
        labels = labels_of(start, names)
    classes, rule_numbers = namesakes(start, names)
    return _Naming(names, labels, given, classes, rule_numbers, start.n_classes == len(classes) == len(names))


def search_knowing(
    source: Source, request: Request, record: Record, known: Known, labels: Hashable | None, start: State | None
) -> Outcome:
    """Find classes freely, unless ``start`` has the named ones; match them to the rules; and search on under those."""
    if start is not None and known.classes is None and labels is None:
        known = replace(known, classes=list(start.classes), others=known.others is not False)
    naming = _naming(source, known, labels, start, record.settings.most)
    names = naming.names
    unnamed_wanted = (record.settings.n_classes or 0) > len(names) and not known.divisible
    others = (known.classes is None or unnamed_wanted if known.others is None else known.others) or not names
    may_grow = bool(others or known.divisible)
    _check_count(np.zeros(len(names), bool), may_grow, record)
    if known.binds_order or (known.initial and record.settings.order is None):
        _bind_order(record)
    _check_early(source, request.attributes, known, names, others)

    if start is not None:
        start = without_labels(start)
        families = checked_families(source, known.allowed_by(start.layout.families))
        start = start.laid_out_as(start.layout.with_families(families))
    if start is not None and naming.carries_on:
        free = start
        stopped = "converged"
    else:
        request = replace(request, attributes=known.allowed_by(request.attributes), settled=known.attributes())
        found = _search_freely(source, request, record, len(names), may_grow, start)
        free = State.fitted(found.fit, [], found.stopped, None)
        stopped = found.stopped
    constraints = known.constraints(free.layout, names, others, naming.labels)
    if start is not None and (naming.carries_on or (among(names, naming.given) and among(naming.given, names))):
        inherit(constraints, start, naming.classes, naming.rule_numbers)
        _keep_order(start, record)
    layout = free.layout
    if naming.labels is not None:
        layout, constraints = labelled(layout, constraints)
    data = loaded_for(source, layout, ignoring_labels(free.hypothesis, layout))
    problem = Problem(data, constraints, free.structure_cost, free.hypothesis.dynamics)
    return _search_under_constraints(source, problem, record, free.hypothesis, start, naming, stopped)


def _search_under_constraints(
    source: Source,
    problem: Problem,
    record: Record,
    free: Hypotheses,
    start: State | None,
    naming: _Naming,
    stopped: str,
) -> Outcome:
    constraints = problem.constraints
    order = free.order if record.settings.order is None else record.settings.order
    plain = problem.first_hypothesis(order)
    require_possible(source, problem, plain, "given the labels and what is forbidden")
    unlabelled = ignoring_labels(free, problem.layout)
    if naming.carries_on:
        require_possible(source, problem, unlabelled, "under the starting model")
    sums = problem.data.sweep(unlabelled).in_order(order)
    enough = free.n_classes >= (~constraints.optional).sum()
    can_match = enough and (free.n_classes <= len(naming.names) or constraints.divisible.any())
    random = np.random.default_rng(record.settings.seed)
    keeps_names = len(naming.classes) and not naming.carries_on and (naming.labels is None or naming.given)
    if start is not None and can_match and keeps_names:
        parameters = ignoring_labels(start.hypothesis, problem.layout).parameters[0, naming.classes]
        matches = match_alike(problem, constraints, sums, naming.rule_numbers, parameters, random)
        return search_best(problem, record, [problem.estimate(sums, each[None])[0] for each in matches], stopped)
    starts = []
    # A start's classes may be numbered as the labels are, and yet in another order.
    if can_match and (not naming.carries_on or naming.labels is not None):
        starts = [problem.estimate(sums, each[None])[0] for each in match_rules(problem, constraints, sums, random)]
    if naming.carries_on:
        own = problem.estimate(sums, naming.rule_numbers[None])[0]
        return search_wider(problem, record, own, *starts, like=unlabelled)
    return search_best(problem, record, [*starts, plain], stopped)


def _keep_order(start: State, record: Record) -> None:
    needs_chain = start.constraints.fixes_chain or start.layout.class_lags or start.layout.drivers.transitions
    if start.hypothesis.order and needs_chain:
        _bind_order(record)


def require_possible(source: Source, problem: Problem, hypothesis: Hypotheses, reason: str) -> None:
    if math.isfinite(problem.data.sweep(hypothesis).log_likelihood[0]):
        return
    place = "a sequence"
    try:
        if isinstance(source, TableSource) and isinstance(problem.data, Shard):
            problem.data.log_densities(hypothesis, averaged=True)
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
    settings = record.settings
    named = int((~optional).sum())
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
    known.constraints(adapted(source, families), names, others, None)


def _search_freely(
    source: Source,
    request: Request,
    record: Record,
    n_named: int,
    may_grow: bool,
    start: State | None,
) -> Outcome:
    """The families, and at least as many classes as there are names, with no regard to rules or labels."""
    just_named = replace(record.settings, n_classes=max(n_named, 1))
    first = Record(record.settings if may_grow else just_named, record.listener, record.started)
    if start is None:
        outcome = search_families(source, request, first)
    else:
        problem = start.problem_on(loaded_for(source, start.layout, start.hypothesis)).under(None)
        require_possible(source, problem, start.hypothesis, "under the starting model")
        outcome = search_unruled(problem, first, problem.data.sweep(start.hypothesis))
    if outcome.fit.n_classes < n_named and outcome.stopped == "converged":
        outcome = search(outcome.problem, Record(just_named, record.listener, record.started), outcome.fit.hypothesis)
    return outcome
