"""The call that finds the classes."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmlseq.base.display import counted
from mmlseq.base.errors import InputError, Interrupted, notify
from mmlseq.base.files import PathLike
from mmlseq.base.looking.tables import note_disorder
from mmlseq.engine.decoding import best_path
from mmlseq.engine.dynamics import Dynamics
from mmlseq.engine.inputs import columns_of
from mmlseq.engine.tables import Source
from mmlseq.families import Family
from mmlseq.families.dependent import as_given
from mmlseq.model.applying.driving import note_missing_in
from mmlseq.model.applying.individuals import with_own_offsets
from mmlseq.model.finding.checkpoints import checkpointing
from mmlseq.model.finding.choosing import search_families
from mmlseq.model.finding.guided import label_names, search_from, search_knowing
from mmlseq.model.finding.individuals import with_settled_offsets
from mmlseq.model.finding.inheriting import frozen_from
from mmlseq.model.finding.progress import progress_display
from mmlseq.model.judging.advice import failed_checks, runner_up
from mmlseq.model.judging.oddities import note_oddities
from mmlseq.model.judging.rivals import with_rivals
from mmlseq.model.known import Known
from mmlseq.model.labels import without_labels
from mmlseq.model.model import Model
from mmlseq.model.request import Request
from mmlseq.model.sources import array_width, open_source
from mmlseq.model.state import State
from mmlseq.model.stated import check_attributes
from mmlseq.model.tree import slow_sets
from mmlseq.search.racing import Proposal
from mmlseq.search.record import Record, Settings
from mmlseq.search.search import Outcome


def fit(
    table: Any,
    attributes: Mapping[Any, Family | None] | None = None,
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
    plain: bool | None = None,
    covariates: Sequence[Any] = (),
    transitions_given: Sequence[Any] = (),
    starts_given: Sequence[Any] = (),
    individuals: bool | None = None,
    durations: bool | None = None,
    outliers: bool | None = None,
    order: int | None = None,
    n_classes: int | None = None,
    max_classes: int | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: bool | None = None,
    labels: Hashable | None = None,
    known: Known | None = None,
    start: Model | None = None,
    freeze: Collection[Any] = (),
    checkpoint: PathLike | None = None,
    dynamics: Dynamics | None = None,
    proposals: Sequence[Proposal] = (),
) -> Model:
    """Find the classes that give the shortest message.

    Parameters
    ----------
    table : DataFrame, array, Dask DataFrame or folder of Parquet files
        An array's columns are named 0, 1, ... NaN is a missing value.
    attributes : mapping of column name to family, optional
        By default every column but ``sequence``. Where no family is given, text is categorical and the message
        chooses a number's family. Angles are never guessed.
    sequence : column name, optional
        A column of ids. The rows of a sequence need not be adjacent.
    lengths : array of int, optional
        Run lengths instead. With neither, the table is one sequence.
    plain : bool, optional
        Whether attributes are independent given the class, apart from any inputs that they declare, and visits are
        geometric. Otherwise the message also chooses lags, correlations, tails, outliers and durations. By default it
        is true only if every attribute's family is declared.
    covariates : list, optional
        Columns, or `Cycle`s, that the receiver knows. The message says where each is used, if anywhere.
    transitions_given, starts_given : list, optional
        Covariates that must act on the transitions, or on a sequence's first class; among independent rows, on every
        row's. Each is a column, (column, lag) or a `Cycle`. A row's own values drive the step into that row.
    individuals : bool, optional
        Whether the message may give each sequence its own offset for an attribute. By default it may, unless the model
        is plain or has more than 16 attributes.
    durations : bool, optional
        Whether the lengths of visits have a shape of their own, rather than being geometric.
    outliers : bool, optional
        Whether a whole row may be an outlier, which belongs to no class's distribution. Unless the model is plain, the
        message decides on this and on ``durations`` by default.
    order : {0, 1}, optional
        0 for independent rows, 1 for a Markov chain of classes. By default the shorter message wins.
    n_classes, max_classes : int, optional
        A fixed class count, or a cap on it (200 by default).
    seed : int
        The same seed gives the same model, whatever the number of threads.
    threads : int, optional
        By default one for each core.
    time_limit : float, optional
        Seconds after which the best model so far is returned.
    progress : bool, optional
        By default shown if standard error is a terminal.
    labels : column name, optional
        The known class of each row, missing where it is unknown. The search may add classes that no row names.
    known : Known, optional
        Class names, and what is forbidden or frozen.
    start : Model, optional
        Search from this model, with its attributes and sequence column. What it forbids or freezes still holds,
        unless ``labels`` or ``known`` name other classes.
    freeze : list, optional
        What keeps the values of ``start``: attributes, (attribute, parameter) pairs, "transitions" or "initial".
    checkpoint : path, optional
        A file that follows the search. If it exists, the fit resumes from it; one from another fit is refused.
    dynamics : Dynamics, optional
        A kind of chain of your own, in place of the usual Markov chain.
    proposals : list of functions, optional
        Moves of your own, which the search tries before its usual ones.
    """
    if not isinstance(known, Known | None) or not isinstance(start, Model | None):
        raise InputError("known= takes an mmlseq.Known, and start= a Model")
    if not isinstance(labels, Hashable):
        raise InputError("labels= is the name of a column; add the labels to the table")
    if freeze and start is None:
        raise InputError("freeze= keeps the values of a model; give it as start=, or state values in known=")
    first = None if start is None else start.state
    if first is not None:
        attributes = _attributes_of(first, attributes)
        sequence = first.sequence_column(sequence, lengths)
        first.check_width(array_width(table), sequence)
    source = open_source(table, sequence, lengths, threads)
    request = Request({}, dynamics, bool(plain), outliers, durations, as_given(covariates), individuals=individuals)
    request = replace(request, transitions_given=as_given(transitions_given), starts_given=as_given(starts_given))
    attributes = _checked(attributes, source, sequence, labels, request.covariate_columns)
    request = replace(request, attributes=attributes, plain=None not in attributes.values() if plain is None else plain)
    if first is not None and (
        plain is False or request.covariate_columns or {durations, outliers, individuals} != {None}
    ):
        raise InputError("a search from start= keeps that model's terms, so leave out the keywords that choose them")
    settings = Settings(request.order(order), n_classes, max_classes, seed, time_limit, tuple(proposals))
    if first is not None and freeze:
        known = known or Known()
        seen = () if labels is None or known.classes is not None else label_names(source, labels, first.classes)
        known = frozen_from(first, freeze, known, seen)

    asked = request.as_asked(settings) | {"labels": labels, "known": known}
    asked["start"] = first and first.hypothesis.parameters.tobytes()
    columns = [column for name in request.attributes for column in columns_of(name)] + [labels] * (labels is not None)
    with progress_display(progress) as shown, checkpointing(checkpoint, shown, source, columns, asked) as listener:
        outcome = _search(source, request, Record(settings, listener), known, labels, first)
        outcome = with_settled_offsets(source, outcome)
    state = State.fitted(outcome.fit, outcome.record.moves, outcome.stopped, sequence)
    state = without_labels(state, outcome.problem).in_canonical_order()
    if first is not None and known is None and labels is None:
        state = state.named_as(first)
    state = replace(state.offered(request.covariate_columns), array_width=array_width(table))
    model = Model(with_rivals(state, source, outcome))
    conclude(outcome, model)
    _look_over(source, model.state, settings, request.plain)
    return model


def _search(
    source: Source, request: Request, record: Record, known: Known | None, labels: Hashable | None, start: State | None
) -> Outcome:
    if known is not None or labels is not None:
        return search_knowing(source, request, record, known or Known(), labels, start)
    return search_families(source, request, record) if start is None else search_from(source, start, record)


def _checked(
    attributes: Mapping[Any, Family | None] | None,
    source: Source,
    sequence: Hashable | None,
    labels: Hashable | None,
    covariates: list[Hashable],
) -> Mapping[Hashable, Family | None]:
    uses = [(sequence, "the sequence id"), (labels, "the labels"), *((column, "a covariate") for column in covariates)]
    if attributes is None:
        attributes = {column: None for column in source.dtypes.index if column not in dict(uses)}
    check_attributes(attributes)
    for column, use in uses:
        if any(column in columns_of(name) for name in attributes):
            raise InputError(f"column {column!r} cannot be both {use} and an attribute")
    return attributes


def _attributes_of(start: State, given: Mapping[Any, Family | None] | None) -> Mapping[Hashable, Family]:
    if given is not None and not _same_attributes(given, start.layout.families):
        raise InputError("the attributes must be those of the starting model; leave them out")
    return without_labels(start).layout.families


def _look_over(source: Source, state: State, settings: Settings, plain: bool) -> None:
    assert state.fitting is not None
    head = with_own_offsets(state, source.head())
    note_missing_in(state, head)
    if settings.order != 0:
        note_disorder(head, [*state.layout.columns, *state.layout.covariates, *state.fitting.offered])
    shard = head.load(state.layout)
    path = best_path(shard, state.hypothesis) if state.n_classes > 1 else np.zeros(shard.n_rows, np.int64)
    note_oddities(state, head, head.sequences.ungroup(path))
    if state.fitting.stopped != "converged":
        return
    close = () if settings.n_classes else runner_up(state, settings.most)
    for text in (*close, *slow_sets(state), *failed_checks(state, shard, path, plain, ordered=settings.order != 0)):
        notify(text)


def _same_attributes(given: Mapping[Any, Family | None], own: Mapping[Hashable, Family]) -> bool:
    check_attributes(given)
    return set(given) == set(own) and all(
        family is None or isinstance(own[name], type(family)) for name, family in given.items()
    )


def conclude(outcome: Outcome, model: Any) -> None:
    """Tell the user of anything that cut the search short."""
    settings = outcome.record.settings
    found = outcome.fit.n_classes
    if outcome.stopped == "interrupted":
        raise Interrupted(model)
    if outcome.stopped == "time limit":
        notify(f"time ran out; this is the best model so far, with {counted(found, 'class')}")
    elif settings.n_classes is None and found == settings.most > 1:
        notify(f"the {found} classes found are the cap; a higher max_classes may give a shorter message")
    elif outcome.problem.most_classes <= found < (settings.n_classes or settings.most):
        notify(f"a search with these terms stops at {found} classes, since its passes would grow too slow")
