"""The one chain of all the sequences, from which each class departs, and what it costs to state."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import gammaln

from mmlseq.base.coding import ROUNDING_COST, spelling_cost
from mmlseq.chains.cutoffs import Cutoffs
from mmlseq.tabular.symbol_tables import Walks

_CONCENTRATIONS = 2.0 ** np.arange(-4, 16)
_DISCOUNTS = np.arange(10) / 10


@dataclass(frozen=True, eq=False)
class Restaurants:
    """Pitman and Yor's adaptive code for several rows of counts. The first of each kind of event is an escape."""

    concentration: float
    discount: float
    nits: float  # for all the events, the two settings included, but not for saying what each new kind is

    @classmethod
    def best_for(cls, rows: np.ndarray, counts: np.ndarray) -> "Restaurants":
        theta, discount = _CONCENTRATIONS[:, None, None], _DISCOUNTS[:, None]
        kinds, totals = np.bincount(rows), np.bincount(rows, counts)
        rows_with_more = np.bincount(kinds)[::-1].cumsum()[::-1][1:]
        lengths = np.array([-np.log(t + discount * np.arange(kinds.max())) @ rows_with_more for t in _CONCENTRATIONS])
        values, times = np.unique(totals, return_counts=True)
        lengths += (gammaln(theta + values) - gammaln(theta)) @ times
        values, times = np.unique(counts, return_counts=True)
        lengths -= (gammaln(values - discount) - gammaln(1 - discount)) @ times
        lengths[totals.max() < _CONCENTRATIONS] = math.inf  # or a few events, all different, would count for nothing
        i, j = np.unravel_index(lengths.argmin(), lengths.shape)
        return cls(_CONCENTRATIONS[i], _DISCOUNTS[j], lengths[i, j] + math.log(lengths.size))


@dataclass(frozen=True, eq=False)
class Population:
    """The transitions that were seen, sorted by source and then by target.

    Symbols are numbered as in ``alphabet``. Next comes ``edge``, which is the start as a source and the end as a
    target, and then ``new``, which is any other symbol. Each row holds some probability back for the targets that it
    has not seen, in proportion to the number of sources that each is known to follow; so nothing is impossible.
    """

    alphabet: tuple[str, ...]
    sources: np.ndarray
    targets: np.ndarray
    counts: np.ndarray
    cutoffs: Cutoffs

    @classmethod
    def of(cls, walks: Walks, cutoffs: Cutoffs) -> "Population":
        edge = len(walks.alphabet)
        sources, targets, _ = walks.steps(np.arange(edge), edge, cutoffs.stop(walks.lengths))
        keys, counts = np.unique(sources * np.int64(edge + 2) + targets, return_counts=True)
        return cls(walks.alphabet, keys // (edge + 2), keys % (edge + 2), counts, cutoffs)

    @property
    def edge(self) -> int:
        return len(self.alphabet)

    @property
    def new(self) -> int:
        return self.edge + 1

    @property
    def size(self) -> int:
        return self.edge + 2

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {symbol: number for number, symbol in enumerate(self.alphabet)}

    def numbered(self, symbols: tuple[str, ...]) -> np.ndarray:
        return np.array([self.numbers.get(symbol, self.new) for symbol in symbols], np.int32)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each source's transitions begin."""
        return np.searchsorted(self.sources, np.arange(self.size + 1))

    @cached_property
    def _keys(self) -> pd.Index:
        return pd.Index(self.sources * self.size + self.targets)

    def find(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The place of each transition among those seen, or -1."""
        return self._keys.get_indexer(sources * np.int64(self.size) + targets)

    def by_source(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.sources, values, self.size)

    @cached_property
    def _rows(self) -> Restaurants:
        return Restaurants.best_for(self.sources, self.counts)

    @cached_property
    def _arrivals(self) -> np.ndarray:
        return np.bincount(self.targets, minlength=self.new)

    @cached_property
    def _novelty(self) -> Restaurants:
        arrivals = self._arrivals[self._arrivals > 0]
        return Restaurants.best_for(np.zeros(len(arrivals), np.int64), arrivals)

    @property
    def has_ends(self) -> bool:
        """False if every sequence was cut off."""
        return bool(self._arrivals[self.edge])

    @cached_property
    def fallback(self) -> np.ndarray:
        """How a row shares out what it holds back."""
        code = self._novelty
        novel = code.concentration + code.discount * np.count_nonzero(self._arrivals)
        weights = np.append(self._arrivals - code.discount, novel)
        if not self.has_ends:
            weights[[self.edge, self.new]] = novel / 2
        return weights / weights.sum()

    @cached_property
    def held_back(self) -> np.ndarray:
        """For each source, the weight of the fallback."""
        code = self._rows
        held = code.concentration + code.discount * np.diff(self.offsets)
        return held / (self.by_source(self.counts) + code.concentration)

    @cached_property
    def escapes(self) -> np.ndarray:
        """For each source, the probability of a transition that was not seen."""
        return self.held_back * (1 - self.by_source(self.fallback[self.targets]))

    @cached_property
    def shares(self) -> np.ndarray:
        """Each transition's share of the steps from its source."""
        return self.counts / self.by_source(self.counts)[self.sources]

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Of each transition that was seen."""
        return self.shares * (1 - self.escapes[self.sources])

    def unseen(self, sources: np.ndarray | int, targets: np.ndarray | slice | int) -> np.ndarray:
        """The probabilities of transitions that were not seen."""
        return self.held_back[sources] * self.fallback[targets]

    def row(self, source: int) -> np.ndarray:
        """The probability of every target."""
        row, seen = self.unseen(source, slice(None)), slice(*self.offsets[source : source + 2])
        row[self.targets[seen]] = self.probabilities[seen]
        return row

    def costs(self) -> dict[str, float]:
        """Nits for the symbols, and for which transitions exist and how probable they are.

        The second is the adaptive code for all the steps, less what the chain itself spends on them.
        """
        stating = max(self._rows.nits + self._novelty.nits + self.counts @ np.log(self.probabilities), 0)
        rounding = ROUNDING_COST * (len(self.counts) - np.count_nonzero(np.diff(self.offsets)))
        # One of the new kinds of target is the end, which has no spelling. With cutoffs, it may be none of them.
        spelling = spellings(self.alphabet).sum() + math.log(self.new + bool(self.cutoffs))
        return {"alphabet": float(spelling), "cutoffs": self.cutoffs.cost, "population": float(stating + rounding)}

    def message_length(self) -> float:
        """Of this one chain, and then the sequences that it was counted from."""
        data = self.cutoffs.data_nits - self.counts @ np.log(self.probabilities)
        return sum(self.costs().values()) + data


def spellings(symbols: tuple[str, ...]) -> np.ndarray:
    return spelling_cost([len(symbol.encode(errors="surrogatepass")) for symbol in symbols])
