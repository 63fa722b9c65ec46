"""A mixture of chains as a document."""

from collections.abc import Hashable

import numpy as np
from scipy.sparse import coo_array, csr_array

from mmlseq.base.errors import InputError
from mmlseq.chains.cells import Cells
from mmlseq.chains.classes import Chains
from mmlseq.chains.cutoffs import Cutoffs
from mmlseq.chains.population import Population
from mmlseq.chains.state import ChainState
from mmlseq.families.categorical import distributions
from mmlseq.model.storage import Document, fitting_of
from mmlseq.tabular.symbol_sequences import Columns


def document_of(state: ChainState) -> Document:
    chains = state.chains
    population = chains.population
    departures = state.departures.tocoo()
    classes = [
        {"rows": np.flatnonzero(own), "log_probabilities": logs[own[chains.cells.row_of_cell]]}
        for own, logs in zip(chains.own_rows, chains.log_probabilities, strict=True)
    ]
    return {
        "kind": "chains",
        "columns": state.columns,
        "alphabet": population.alphabet,
        "population": {"sources": population.sources, "targets": population.targets, "counts": population.counts},
        "abundances": chains.abundances,
        "classes": classes,
        "visits": {"classes": departures.row, "sources": departures.col, "means": departures.data},
        "cutoffs": {name: getattr(population.cutoffs, name) for name in ("lengths", "reached", "stopped")},
        "cut_off": state.cut_off,
        "fitting": vars(state.fitting),
    }


def state_of(document: Document) -> ChainState:
    chains = _chains(document)
    departures = _departures(document["visits"], (len(chains), chains.population.size))
    cut_off = np.array(document.get("cut_off", np.zeros(len(chains))), float).reshape(len(chains))
    symbol, sequence, steps = document["columns"]
    if not all(isinstance(name, Hashable) for name in (symbol, sequence, *steps)):
        raise InputError("its columns must be named by text or numbers")
    columns = Columns(symbol, sequence, tuple(steps))
    return ChainState(chains, departures, cut_off, columns, fitting_of(document["fitting"]))


def _chains(document: Document) -> Chains:
    cells = Cells(_population(document))
    abundances = distributions(document["abundances"], 1, "abundances")
    logs = np.tile(cells.log_probabilities, (len(abundances), 1))
    for own, entry in zip(logs, document["classes"], strict=True):
        own[np.isin(cells.row_of_cell, entry["rows"])] = entry["log_probabilities"]
    totals = np.add.reduceat(np.exp(np.minimum(logs, 1)), cells.offsets[:-1], axis=1)
    if not (np.allclose(totals, 1, atol=1e-6) and np.isfinite(logs).all() and abundances.all()):
        raise InputError("a class's probabilities must be positive, and add up to 1 in each row")
    return Chains(cells, logs, abundances)


def _population(document: Document) -> Population:
    alphabet = tuple(map(str, document["alphabet"]))
    entry = document["population"]
    sources, targets, counts = np.array([entry["sources"], entry["targets"], entry["counts"]], np.int64)
    cutoffs = _cutoffs(document["cutoffs"]) if "cutoffs" in document else Cutoffs.none()
    symbols = set(range(len(alphabet)))
    start_or_end = {len(alphabet)}
    left = set(sources.tolist())
    entered = set(targets.tolist())
    if cutoffs:  # a symbol may have been seen only where sequences were cut off, and the end not at all
        left |= symbols
        entered |= start_or_end
    is_sorted = np.all(np.diff(sources * (len(alphabet) + 1) + targets) > 0)
    if not (left == entered == symbols | start_or_end and is_sorted and counts.min() > 0):
        raise InputError("the population's transitions do not match its alphabet")
    return Population(alphabet, sources, targets, counts, cutoffs)


def _cutoffs(entry: Document) -> Cutoffs:
    lengths, reached, stopped = np.array([entry["lengths"], entry["reached"], entry["stopped"]], np.int64)
    if np.any(np.diff(lengths, prepend=0) <= 0) or np.any(stopped <= 0) or np.any(stopped > reached):
        raise InputError("its cutoffs must rise, and each must stop some of the sequences that reach it")
    return Cutoffs(lengths, reached, stopped)


def _departures(entry: Document, shape: tuple[int, int]) -> csr_array:
    means = np.array(entry["means"], float)
    if not np.all(means >= 0):
        raise InputError("a class's mean visits must be numbers, and not negative")
    return coo_array((means, (entry["classes"], entry["sources"])), shape).tocsr()
