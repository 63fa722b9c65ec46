"""The call that finds the classes of whole sequences."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from mmlseq.base.errors import notify
from mmlseq.chains.cutoffs import Cutoffs, suggested_cutoffs
from mmlseq.chains.misreading import refuse_misread
from mmlseq.chains.mixture import ChainMixture
from mmlseq.chains.population import Population
from mmlseq.chains.search import Found, search_chains
from mmlseq.chains.state import ChainState
from mmlseq.engine.tables import thread_count
from mmlseq.model.fitting import conclude
from mmlseq.model.state import Fitting
from mmlseq.search.record import Settings
from mmlseq.tabular.symbol_sequences import SymbolSequences
from mmlseq.tabular.symbol_tables import complete_sequences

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

    Notes
    -----
    Sequences that seem to have been split in the wrong way are refused: symbols that are the words of a log's lines,
    sequences that are each one long symbol, and symbols that nearly all occur once. So is a gap inside a sequence.

    Cutoffs are the same in every class, so a length that only one class favours may be imitated by extra classes.
    Every sequence that stops at a cutoff is taken to have been cut off, so where chains also often end by themselves,
    the model expects too many stops there. If ``n_classes`` asks for more than the data support, some are copies.
    A row's transitions that were seen only once keep the population's proportions in every class, and so do all but
    the 400,000 commonest transitions.
    """
    settings = Settings(order=0, n_classes=n_classes, max_classes=max_classes, seed=seed, time_limit=time_limit)
    threads = thread_count(threads)
    sequences = complete_sequences(data, symbol, sequence)
    refuse_misread(sequences)
    found = search_chains(sequences, _populations(sequences), settings, threads, progress)
    model = ChainMixture(_state(found, sequences))
    conclude(found.outcome, model)
    n_distinct = len({logs.round(6).tobytes() for logs in found.chains.log_probabilities})
    if n_classes and n_distinct < model.n_classes:
        notify(f"the sequences support only {n_distinct} of the {model.n_classes} classes; the others are copies")
    return model


def _populations(sequences: SymbolSequences) -> list[Population]:
    """The ways to send the sequences' ends that deserve a search, the most promising first."""
    plain = Population.of(sequences, Cutoffs.none())
    cutoffs = suggested_cutoffs(sequences)
    if not cutoffs:
        return [plain]
    with_cutoffs = Population.of(sequences, cutoffs)
    if plain.message_length() <= with_cutoffs.message_length():
        return [plain]
    if np.ptp(sequences.lengths) == 0:
        return [with_cutoffs]
    return [with_cutoffs, plain]  # lengths that vary may yet be cheaper as the ends of several classes


def _state(found: Found, sequences: SymbolSequences) -> ChainState:
    population = found.chains.population
    joint = found.chains.log_joint(sequences)
    parts = found.costs | {"data": -float(logsumexp(joint, axis=1).sum())}

    weights = softmax(joint, axis=1)
    weights[weights < _NEGLIGIBLE] = 0
    weights /= np.maximum(weights.sum(0), _NEGLIGIBLE)
    steps = population.steps_of(sequences)
    n_steps = len(steps.sources)
    ones = np.ones(n_steps, np.float32)
    sources_by_sequence = csr_array((ones, steps.sources, steps.offsets), (len(sequences), population.size))
    departures = csr_array(weights).T.tocsr() @ sources_by_sequence
    departures.sort_indices()
    cut_off = population.cutoffs.includes(sequences.lengths) @ weights

    moves = tuple(found.outcome.record.moves)
    fitting = Fitting(parts, moves, found.outcome.stopped, n_steps, len(sequences), structure_cost=0.0)
    return ChainState(found.chains, departures, cut_off, sequences.columns, fitting)
