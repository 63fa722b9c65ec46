"""Fitting the probabilities of a state graph."""

from collections.abc import Hashable
from typing import Any

from numpy.typing import ArrayLike

from mmlseq.model.model import Model
from mmlseq.readers.state_graphs import StateGraph
from mmlseq.search.record import Move
from mmlseq.state_graphs.estimation import Estimator
from mmlseq.state_graphs.visits import Visits, as_graph


def fit_state_graph(
    visits: Any,
    graph: StateGraph | str | None = None,
    *,
    symbol: Hashable = "symbol",
    sequence: Hashable | None = "session",
    lengths: ArrayLike | None = None,
    seed: int | None = 0,
    threads: int | None = None,
) -> Model:
    """Estimate the probabilities of a state graph. The graph is taken as known, and costs nothing.

    Parameters
    ----------
    visits : table, or list of lists of symbols
        A row for each symbol, as `read_sessions` gives.
    graph : StateGraph or its text, optional
        By default `StateGraph.starting`.
    symbol, sequence : column names
    lengths, seed, threads
        As for `fit`.

    Returns
    -------
    Model
        With a named class for each state.
    """
    graph = as_graph(graph)
    estimator = Estimator(Visits.of(visits, graph, symbol, sequence, lengths, threads))
    estimate = estimator.from_scratch(graph, seed)
    move = Move("re-estimate", order=1, n_classes=len(graph.emits), length=estimate.length, accepted=True)
    return estimator.model(estimate, [move])
