"""The call that finds the classes of whole sequences."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from mmlseq.base.errors import InputError, notify
from mmlseq.chains.cells import Cells, Counts
from mmlseq.chains.family import Chain
from mmlseq.chains.mixture import ChainMixture
from mmlseq.chains.population import Population
from mmlseq.chains.products import by_sequence
from mmlseq.chains.shrinkage import LEVEL
from mmlseq.chains.state import ChainState
from mmlseq.chains.walks import Walks
from mmlseq.engine.layout import Layout
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import Shard
from mmlseq.kernels.threads import available_threads
from mmlseq.model.finding.progress import progress_display
from mmlseq.model.fitting import conclude
from mmlseq.model.state import Fitting
from mmlseq.search.record import Record, Settings
from mmlseq.search.search import Outcome, search

_NEGLIGIBLE = 1e-3  # a membership that adds nothing to the picture of a class


def fit_chains(
    data: Any,
    symbol: Hashable | None = None,
    sequence: Hashable | None = None,
    *,
    n_classes: int | None = None,
    max_classes: int | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> ChainMixture:
    """Classify whole sequences of symbols. Each class is a Markov chain, and the shortest message decides how many.

    Parameters
    ----------
    data : DataFrame, or list of lists of symbols
        A long table has a row for each symbol. A wide one has a row for each sequence and a column for each step, with
        empty cells after the end. Symbols are compared as text. A closing ``"<end>"`` is optional.
    symbol : column name, optional
        The column of symbols in a long table; by default ``"symbol"``, if there is one. Otherwise the table is wide.
    sequence : column name, optional
        The column of ids; in a long table, by default ``"session"`` or ``"sequence"``.
    n_classes, max_classes, seed, threads, time_limit, progress
        As for `mmlseq.fit`.

    Returns
    -------
    ChainMixture
    """
    settings = Settings(0, n_classes, max_classes, seed, time_limit)
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    with progress_display(progress) as listener:
        record = Record(settings, listener)
        walks = Walks.of(data, symbol, sequence)
        if not walks.alphabet:
            raise InputError("every sequence is empty")
        cells = Cells(Population.of(walks))
        counts, costs = cells.count(walks), cells.population.costs()
        restarts = np.ones(len(walks) + 1, bool)
        shard = Shard(Layout({"chain": Chain(cells)}), [counts], restarts, threads or available_threads())
        outcome = search(Problem(shard, family_cost=sum(costs.values())), record)
    model = ChainMixture(_state(outcome, walks, cells, counts, costs))
    conclude(outcome, model)
    if n_classes and (n_distinct := len({logs.round(6).tobytes() for logs in model.state.logs})) < model.n_classes:
        notify(f"the sequences support only {n_distinct} of the {model.n_classes} classes; the others are copies")
    return model


def _state(outcome: Outcome, walks: Walks, cells: Cells, counts: Counts, costs: dict[str, float]) -> ChainState:
    hypothesis, parts = outcome.fit.hypothesis, outcome.fit.parts
    classes = np.argsort(-hypothesis.initial[0].round(9), kind="stable")
    logs, abundances = hypothesis.parameters[0, classes, :LEVEL], hypothesis.initial[0, classes]
    parts = costs | parts | {"structure": max(parts["structure"] - outcome.problem.family_cost, 0.0)}
    del parts["transitions"]  # between classes, of which a mixture has none
    memberships = softmax(by_sequence(counts.sparse, logs.T) + np.log(abundances), axis=1)
    memberships[memberships < _NEGLIGIBLE] = 0
    memberships /= np.maximum(memberships.sum(0), _NEGLIGIBLE)
    sources, _, offsets = cells.steps(walks)
    departures = csr_array((np.ones(len(sources), np.float32), sources, offsets), (len(walks), cells.population.size))
    visits = csr_array(memberships).T.tocsr() @ departures
    visits.sort_indices()
    fitting = Fitting(parts, tuple(outcome.record.moves), outcome.stopped, len(sources), len(walks), 0.0)
    return ChainState(cells, logs, abundances, visits, walks.columns, fitting)
