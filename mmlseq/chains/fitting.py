"""The call that finds the classes of whole sequences."""

import time
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from mmlseq.base.errors import notify
from mmlseq.chains.cells import Cells, Counts
from mmlseq.chains.cutoffs import Cutoffs, suggested_cutoffs
from mmlseq.chains.family import Chain
from mmlseq.chains.misreading import refuse_misread
from mmlseq.chains.mixture import ChainMixture
from mmlseq.chains.population import Population
from mmlseq.chains.shrinkage import LEVEL
from mmlseq.chains.state import ChainState, log_joint
from mmlseq.engine.layout import Layout
from mmlseq.engine.problem import Problem
from mmlseq.engine.shard import Shard
from mmlseq.engine.tables import thread_count
from mmlseq.model.finding.progress import progress_display
from mmlseq.model.fitting import conclude
from mmlseq.model.state import Fitting
from mmlseq.search.record import Record, Settings
from mmlseq.search.search import Outcome, search
from mmlseq.tabular.symbol_tables import Walks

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
    threads = thread_count(threads)
    walks = Walks.of(data, symbol, sequence)
    refuse_misread(walks)
    with progress_display(progress) as listener:
        started, found = time.monotonic(), []
        for population in _populations(walks):
            cells = Cells(population)
            counts, costs = cells.count(walks), population.costs()
            shard = Shard(Layout({"chain": Chain(cells)}), [counts], np.ones(len(walks) + 1, bool), threads)
            outcome = search(Problem(shard, family_cost=sum(costs.values())), Record(settings, listener, started))
            found.append((outcome, cells, counts, costs))
            if (stopped := outcome.stopped) != "converged":
                break
    outcome, cells, counts, costs = min(found, key=lambda entry: entry[0].record.rank(entry[0].fit))
    outcome = replace(outcome, stopped=stopped)
    model = ChainMixture(_state(outcome, walks, cells, counts, costs))
    conclude(outcome, model)
    if n_classes and (n_distinct := len({logs.round(6).tobytes() for logs in model.state.logs})) < model.n_classes:
        notify(f"the sequences support only {n_distinct} of the {model.n_classes} classes; the others are copies")
    return model


def _populations(walks: Walks) -> list[Population]:
    """The ways to send the sequences' ends that deserve a search, the most promising first."""
    plain = Population.of(walks, Cutoffs.none())
    cutoffs = suggested_cutoffs(walks)
    if not cutoffs:
        return [plain]
    cut = Population.of(walks, cutoffs)
    if plain.message_length() <= cut.message_length():
        return [plain]
    # Lengths that vary may yet be cheaper as the ends of several classes.
    return [cut] if np.ptp(walks.lengths) == 0 else [cut, plain]


def _state(outcome: Outcome, walks: Walks, cells: Cells, counts: Counts, costs: dict[str, float]) -> ChainState:
    hypothesis, parts = outcome.fit.hypothesis, outcome.fit.parts
    classes = np.argsort(-hypothesis.initial[0].round(9), kind="stable")
    logs, abundances = hypothesis.parameters[0, classes, :LEVEL], hypothesis.initial[0, classes]
    parts = costs | parts | {"structure": max(parts["structure"] - outcome.problem.family_cost, 0.0)}
    del parts["transitions"]  # between classes, of which a mixture has none
    joint = log_joint(cells, logs, abundances, walks, counts)
    parts["data"] = -float(logsumexp(joint, axis=1).sum())
    memberships = softmax(joint, axis=1)
    memberships[memberships < _NEGLIGIBLE] = 0
    memberships /= np.maximum(memberships.sum(0), _NEGLIGIBLE)
    sources, _, offsets = cells.steps(walks)
    departures = csr_array((np.ones(len(sources), np.float32), sources, offsets), (len(walks), cells.population.size))
    visits = csr_array(memberships).T.tocsr() @ departures
    visits.sort_indices()
    fitting = Fitting(parts, tuple(outcome.record.moves), outcome.stopped, len(sources), len(walks), 0.0)
    cut_off = cells.population.cutoffs.stop(walks.lengths) @ memberships
    return ChainState(cells, logs, abundances, visits, cut_off, walks.columns, fitting)
