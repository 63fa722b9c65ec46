"""The call that finds the regimes."""

import math
from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError, Interrupted, require_count
from mmlseq.engine.passes import Pass
from mmlseq.engine.tables import TableSource
from mmlseq.families import Family
from mmlseq.model.applying.reading import source_of
from mmlseq.model.model import Model
from mmlseq.model.sources import check_rows
from mmlseq.model.state import State
from mmlseq.regimes.chains import MOST_REGIMES, SHORTEST_VISIT, Code
from mmlseq.regimes.classes import MOST_CLASSES, fit_classes
from mmlseq.regimes.describing import traits
from mmlseq.regimes.regimes import Regimes, class_path
from mmlseq.regimes.search import RegimeSearch

USUAL_VISIT = 50


def fit_regimes(
    table: Any,
    attributes: Mapping[Any, Family | None] | None = None,
    sequence: Hashable | None = None,
    n_regimes: int | None = None,
    *,
    lengths: ArrayLike | None = None,
    start: Model | None = None,
    visit: float = USUAL_VISIT,
    max_classes: int = MOST_CLASSES,
    seed: int | None = 0,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> Regimes:
    """Find the regimes: stretches of rows within which the classes follow one chain, and which are left rarely.

    Parameters
    ----------
    table : DataFrame or array
    attributes : mapping of column name to family, optional
        As for `fit`. A column with no family gets the plainest, with one lag if it drifts. Angles are never guessed.
    sequence, lengths : optional
        As for `fit`.
    n_regimes : int, optional
        By default the number that gives the shortest message, which may be 1. If you ask for fewer than that, those
        between which the classes pass most quickly are joined.
    start : Model, optional
        Classes to use as they are, rather than fitting new ones.
    visit : float
        What counts as slow, in rows. Sets of classes that last well over this long become regimes.
    max_classes : int
        A cap on the number of classes.
    seed, threads, time_limit, progress : optional
        As for `fit`. They apply to finding the classes, which takes most of the time.
    """
    if not isinstance(start, Model | None):
        raise InputError("start= takes a Model")
    if start is not None and attributes is not None:
        raise InputError("the attributes are those of the starting model; leave them out")
    if not (isinstance(visit, Real) and SHORTEST_VISIT <= visit < math.inf):
        raise InputError(f"visit must be a number of rows from {SHORTEST_VISIT} up, not {visit!r}")
    check_rows(table)
    if start is None:
        source = TableSource.of(table, sequence, lengths)
    else:
        source = source_of(start.state, table, sequence, lengths)
    if n_regimes is not None:
        require_count(n_regimes, "n_regimes")
        if n_regimes > (most := min(MOST_REGIMES, source.n_rows)):
            raise InputError(f"n_regimes can be at most {most} for this table, not {n_regimes}")
    if start is not None:
        message = start.message_length_on(table, sequence=sequence, lengths=lengths)
        return _above(start, message.parts, source, n_regimes, visit)
    settings = {"max_classes": max_classes, "seed": seed, "threads": threads, "time_limit": time_limit}
    try:
        model = fit_classes(
            table, attributes, source, sequence=sequence, lengths=lengths, progress=progress, **settings
        )
    except Interrupted as stop:
        so_far = fit_regimes(table, None, sequence, n_regimes, lengths=lengths, start=stop.model, visit=visit)
        raise Interrupted(so_far) from None
    return _above(model, model.message_length.parts, source_of(model.state, table, sequence, lengths), n_regimes, visit)


def _above(
    model: Model, parts: Mapping[str, float], source: TableSource, n_regimes: int | None, visit: float
) -> Regimes:
    """``parts`` are those of the model's own message for these rows."""
    classes = class_path(model.state, source)
    search = RegimeSearch(Code.of(model.transitions, visit), classes, source.sequences.first_rows())
    chosen = search.run(n_regimes)
    class_parts = {**parts, "data": _data_nits(model.state, source, classes)}
    lengths = {int(count): cutting.chains.length for count, cutting in search.shortest.items()}
    return Regimes(model, chosen.chains, class_parts, lengths, traits(model.state, source, chosen))


def _data_nits(state: State, source: TableSource, classes: np.ndarray) -> float:
    """For the values, given each row's class."""
    shard = source.load(state.layout, row_by_row=True)
    run = Pass(shard, state.hypothesis, averaged=True)
    # The stages of a visit share a density. Earlier rows' classes, if they matter, are the last digits of a state.
    states = classes * run.states.per_class
    rows = np.arange(len(classes))
    firsts = np.repeat(source.sequences.offsets[:-1], source.sequences.lengths)
    n_lags = state.layout.class_lags * state.hypothesis.order
    for lag in range(1, n_lags + 1):
        states += classes[np.maximum(rows - lag, firsts)] * state.n_classes ** (n_lags - lag)
    total = shard.averaged_constant
    for block in range(len(shard.blocks)):
        own = states[slice(*shard.edges[block : block + 2])]
        total += run.state_log_densities(0, block)[np.arange(len(own)), own].sum()
    return -float(total)
