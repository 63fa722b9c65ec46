"""The search for the prefixes whose share of the sequences differs from a model's probability.

Two probabilities that differ by epsilon cannot both be below it, and extending a prefix raises neither of them. So the
search follows only the prefixes that are common in the data or likely under the model, one length at a time.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError, notify
from mmlseq.base.limits import MAX_PREFIX_SYMBOLS, MAX_PREFIXES
from mmlseq.base.symbols import END
from mmlseq.tabular.symbol_sequences import MISSING, SymbolSequences

DEFAULT_MAX_LENGTH = 500
_CELLS_AT_ONCE = 2**22
_NO_SYMBOL = -1
_COLUMNS = {"prefix": object, "observed": float, "expected": float, "interest": float, "error": float, "count": int}


@dataclass(frozen=True, eq=False)
class Predictor:
    """Classes that each predict the next symbol. With ``transitions``, the class changes, and is all that matters."""

    symbols: tuple[Any, ...]
    initial: np.ndarray
    next_probabilities: Callable[[Any, int], np.ndarray]  # (classes, symbols), from the last symbol and the length
    transitions: np.ndarray | None = None

    @classmethod
    def hidden_markov(
        cls, symbols: tuple[Any, ...], initial: np.ndarray, transitions: np.ndarray, emissions: np.ndarray
    ) -> "Predictor":
        """Any further columns of ``emissions`` are for symbols not yet seen."""
        known = emissions[:, : len(symbols)]
        return cls(symbols, initial, lambda previous, length: known, transitions)


class _Prefixes(NamedTuple):
    """Those of one length that are followed. A prefix's *key* is its parent's place × the alphabet + its last code."""

    length: int
    parents: np.ndarray  # places among the prefixes that are one shorter
    last_codes: np.ndarray
    counts: np.ndarray
    trials: np.ndarray  # the number of sequences, less an allowance for those that break off
    joint: np.ndarray  # (prefixes, classes): the model's probability of the prefix and of its last symbol's class


class _Cursors(NamedTuple):
    """The sequences that begin with a followed prefix: each one's next row, its end, and the prefix's place."""

    rows: np.ndarray
    ends: np.ndarray
    places: np.ndarray

    def where(self, kept: np.ndarray) -> "_Cursors":
        return _Cursors(self.rows[kept], self.ends[kept], self.places[kept])


def surprises(
    predictor: Predictor, sequences: SymbolSequences, epsilon: float, max_length: int | None = None
) -> pd.DataFrame:
    """The table of `surprising_prefixes`."""
    sequences = sequences.numbered_as(predictor.symbols)
    spelt: list[tuple[Any, ...]] = [()]
    rows: list[tuple[Any, ...]] = []
    n_prefixes = 0
    n_symbols = 0
    for prefixes in _prefixes_by_length(predictor, sequences, epsilon):
        if prefixes.length > (max_length or DEFAULT_MAX_LENGTH):
            if max_length is None:
                notify(f"prefixes of more than {DEFAULT_MAX_LENGTH} symbols were left out; raise max_length for them")
            break
        n_prefixes += len(prefixes.parents)
        n_symbols += len(prefixes.parents) * prefixes.length
        _check_size(n_prefixes, n_symbols)
        steps = zip(prefixes.parents.tolist(), prefixes.last_codes.tolist(), strict=True)
        spelt = [(*spelt[parent], sequences.alphabet[code]) for parent, code in steps]
        rows += _surprising(prefixes, spelt, epsilon)
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return table.sort_values("interest", ascending=False, kind="stable", ignore_index=True)


def _surprising(prefixes: _Prefixes, spelt: list[tuple[Any, ...]], epsilon: float) -> Iterator[tuple[Any, ...]]:
    observed = prefixes.counts / prefixes.trials
    expected = prefixes.joint.sum(1)
    interest = np.abs(observed - expected)
    # The larger variance, so that neither a count of 0 nor a probability of 0 passes for certainty.
    variance = np.maximum(observed * (1 - observed), expected * (1 - expected)).clip(min=0)
    error = np.sqrt(variance / prefixes.trials)
    for i in np.flatnonzero(interest >= epsilon):
        yield spelt[i], observed[i], expected[i], interest[i], error[i], prefixes.counts[i]


def _check_size(n_prefixes: int, n_symbols: int = 0) -> None:
    if n_prefixes > MAX_PREFIXES or n_symbols > MAX_PREFIX_SYMBOLS:
        raise InputError(
            f"the search passes the limit of {MAX_PREFIXES:,} prefixes or {MAX_PREFIX_SYMBOLS:,} symbols; "
            "raise epsilon or lower max_length"
        )


def _prefixes_by_length(predictor: Predictor, sequences: SymbolSequences, epsilon: float) -> Iterator[_Prefixes]:
    width = len(sequences.alphabet)
    end_codes = [code for code, symbol in enumerate(sequences.alphabet) if symbol == END]
    everyone = np.array([len(sequences)])
    prefixes = _Prefixes(0, np.array([0]), np.array([_NO_SYMBOL]), everyone, everyone * 1.0, predictor.initial[None])
    cursors = _Cursors(sequences.offsets[:-1], sequences.offsets[1:], np.zeros(len(sequences), np.int64))
    for length in itertools.count(1):
        is_open = ~np.isin(prefixes.last_codes, end_codes)
        cursors = cursors.where((cursors.rows < cursors.ends) & is_open[cursors.places])
        cursors = cursors.where(sequences.codes[cursors.rows] != MISSING)
        trials = _trials_left(prefixes, cursors)

        own_keys = cursors.places * width + sequences.codes[cursors.rows]
        seen, tallies = np.unique(own_keys, return_counts=True)
        common = seen[tallies / trials[seen // width] >= epsilon]
        forecast = _Forecast(predictor, prefixes, width)
        likely = forecast.likely_keys(np.flatnonzero(is_open & (trials > 0)), epsilon)
        keys = np.unique(np.concatenate([common, *likely]))
        if not len(keys):
            return

        places = np.searchsorted(keys, own_keys).clip(max=len(keys) - 1)
        cursors = _Cursors(cursors.rows + 1, cursors.ends, places).where(keys[places] == own_keys)
        counts = np.bincount(cursors.places, minlength=len(keys))
        parents, last_codes = np.divmod(keys, width)
        prefixes = _Prefixes(length, parents, last_codes, counts, trials[parents], forecast.joint(parents, last_codes))
        yield prefixes


def _trials_left(prefixes: _Prefixes, going_on: _Cursors) -> np.ndarray:
    """Sequences that break off without an end symbol are taken to go on like the others (Kaplan and Meier)."""
    n_going_on = np.bincount(going_on.places, minlength=len(prefixes.counts))
    return prefixes.trials * np.where(prefixes.counts > 0, n_going_on / np.maximum(prefixes.counts, 1), 1)


class _Forecast:
    """What the model expects after each of some prefixes."""

    def __init__(self, predictor: Predictor, prefixes: _Prefixes, width: int) -> None:
        self._predictor = predictor
        self._length = prefixes.length
        self._width = width
        self._n_known = len(predictor.symbols)
        self._weights = prefixes.joint  # of each prefix and the next symbol's class
        self._previous = prefixes.last_codes
        if predictor.transitions is not None and prefixes.length:
            self._weights = prefixes.joint @ predictor.transitions
            self._previous = np.full(len(prefixes.parents), _NO_SYMBOL)

    def _tables(self, places: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Those among the prefixes that share their next probabilities, and the probabilities."""
        for code, members in pd.Series(places).groupby(self._previous[places]).indices.items():
            if code < self._n_known:
                previous = None if code == _NO_SYMBOL else self._predictor.symbols[code]
                yield members, self._predictor.next_probabilities(previous, self._length)

    def likely_keys(self, places: np.ndarray, epsilon: float) -> Iterator[np.ndarray]:
        n_likely = 0
        for members, table in self._tables(places):
            n_batches = 1 + len(members) * self._n_known // _CELLS_AT_ONCE
            for batch in np.array_split(places[members], n_batches):
                chosen, codes = np.nonzero(self._weights[batch] @ table >= epsilon)
                n_likely += len(codes)
                _check_size(n_likely)
                yield batch[chosen] * self._width + codes

    def joint(self, parents: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Of each extended prefix and each class; 0 for a symbol that the model has not seen."""
        joint = np.zeros((len(parents), self._weights.shape[1]))
        known = np.flatnonzero(codes < self._n_known)
        for members, table in self._tables(parents[known]):
            some = known[members]
            joint[some] = self._weights[parents[some]] * table[:, codes[some]].T
        return joint
