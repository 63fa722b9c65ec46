"""The one chain of all the sequences, from which each class departs, and what it costs to state."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.coding import ROUNDING_COST, spelling_cost
from mmlseq.chains.cutoffs import Cutoffs
from mmlseq.chains.pitman_yor import PitmanYor
from mmlseq.tabular.symbol_sequences import SymbolSequences

UNSEEN = -1


class Steps(NamedTuple):
    """Sequence ``i`` takes the steps from ``offsets[i]`` up to ``offsets[i + 1]``, and always at least one."""

    sources: np.ndarray
    targets: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, sequences: SymbolSequences, cutoffs: Cutoffs, numbers: np.ndarray, end: int) -> "Steps":
        """Symbols get these ``numbers``. The start has the number of the ``end``."""
        closed = sequences.with_ends(~cutoffs.includes(sequences.lengths))
        targets = np.append(numbers, end).astype(np.int32)[closed.codes]
        sources = np.roll(targets, 1)
        sources[closed.offsets[:-1]] = end
        return cls(sources, targets, closed.offsets)


@dataclass(frozen=True, eq=False)
class Population:
    """The transitions that were seen, sorted by source and then by target. A *row* is those from one source.

    Symbols are numbered as in ``alphabet``. The next number is the ``start`` as a source and the ``end`` as a target,
    and the last is any ``unknown`` symbol. Each row holds some probability back for the targets that it has not seen,
    in proportion to the number of sources that each is known to follow; so nothing is impossible.
    """

    alphabet: tuple[str, ...]
    sources: np.ndarray
    targets: np.ndarray
    counts: np.ndarray
    cutoffs: Cutoffs

    @classmethod
    def of(cls, sequences: SymbolSequences, cutoffs: Cutoffs) -> "Population":
        end = len(sequences.alphabet)
        steps = Steps.of(sequences, cutoffs, np.arange(end), end)
        keys, counts = np.unique(steps.sources * np.int64(end + 1) + steps.targets, return_counts=True)
        sources, targets = np.divmod(keys, end + 1)
        return cls(sequences.alphabet, sources, targets, counts, cutoffs)

    @property
    def start(self) -> int:
        return len(self.alphabet)

    @property
    def end(self) -> int:
        return len(self.alphabet)

    @property
    def unknown(self) -> int:
        return self.end + 1

    @property
    def size(self) -> int:
        return self.unknown + 1

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {symbol: number for number, symbol in enumerate(self.alphabet)}

    def numbers_of(self, symbols: tuple[str, ...]) -> np.ndarray:
        return np.array([self._numbers.get(symbol, self.unknown) for symbol in symbols], np.int32)

    def steps_of(self, sequences: SymbolSequences) -> Steps:
        return Steps.of(sequences, self.cutoffs, self.numbers_of(sequences.alphabet), self.end)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each row begins."""
        return np.searchsorted(self.sources, np.arange(self.size + 1))

    def places_from(self, source: int) -> np.ndarray:
        """Of one row's transitions, among those seen."""
        return np.arange(self.offsets[source], self.offsets[source + 1])

    @cached_property
    def _keys(self) -> pd.Index:
        return pd.Index(self.sources * self.size + self.targets)

    def places_of(self, sources: np.ndarray, targets: np.ndarray | int) -> np.ndarray:
        """Of any transitions among those seen, or UNSEEN."""
        return self._keys.get_indexer(sources * np.int64(self.size) + targets)

    def _row_sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.sources, values, self.size)

    @cached_property
    def _n_sources(self) -> np.ndarray:
        """For each symbol and the end, the number of rows that have seen it."""
        return np.bincount(self.targets, minlength=self.end + 1)

    @property
    def has_ends(self) -> bool:
        """False if every sequence was cut off."""
        return bool(self._n_sources[self.end])

    @cached_property
    def _step_code(self) -> PitmanYor:
        return PitmanYor.best_for(self.sources, self.counts)

    @cached_property
    def _escape_code(self) -> PitmanYor:
        """For the target of each transition's first use."""
        counts = self._n_sources[self._n_sources > 0]
        return PitmanYor.best_for(np.zeros(len(counts), np.int64), counts)

    @cached_property
    def fallback(self) -> np.ndarray:
        """How a row shares out what it holds back."""
        novel = self._escape_code.escape_weight(int(np.count_nonzero(self._n_sources)))
        weights = np.append(self._n_sources - self._escape_code.discount, novel)
        if not self.has_ends:
            weights[[self.end, self.unknown]] = novel / 2
        return weights / weights.sum()

    @cached_property
    def held_back(self) -> np.ndarray:
        """For each source, the weight of the fallback."""
        code = self._step_code
        return code.escape_weight(np.diff(self.offsets)) / (self._row_sums(self.counts) + code.concentration)

    @cached_property
    def escapes(self) -> np.ndarray:
        """For each source, the probability of a transition that was not seen."""
        return self.held_back * (1 - self._row_sums(self.fallback[self.targets]))

    @cached_property
    def frequencies(self) -> np.ndarray:
        """Each transition's part of the steps from its source."""
        return self.counts / self._row_sums(self.counts)[self.sources]

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Of each transition that was seen."""
        return self.frequencies * (1 - self.escapes[self.sources])

    def unseen_probabilities(self, sources: np.ndarray | int, targets: np.ndarray | int) -> np.ndarray:
        return self.held_back[sources] * self.fallback[targets]

    def costs(self) -> dict[str, float]:
        """Nits for the symbols, for the cutoffs, and for which transitions exist and how probable they are."""
        # One of the new kinds of target is the end, which has no spelling. With cutoffs, it may be none of them.
        n_places_for_end = len(self.alphabet) + 1 + bool(self.cutoffs)
        spelling = spelling_costs(self.alphabet).sum() + math.log(n_places_for_end)
        adaptive = self._step_code.nits + self._escape_code.nits
        stating = max(adaptive - self._step_nits, 0)
        n_free = len(self.counts) - np.count_nonzero(np.diff(self.offsets))
        return {
            "alphabet": float(spelling),
            "cutoffs": self.cutoffs.cost,
            "population": float(stating + ROUNDING_COST * n_free),
        }

    @property
    def _step_nits(self) -> float:
        return -float(self.counts @ np.log(self.probabilities))

    def message_length(self) -> float:
        """Of this one chain, and then the sequences that it was counted from."""
        return sum(self.costs().values()) + self.cutoffs.data_nits + self._step_nits


def spelling_costs(symbols: tuple[str, ...]) -> np.ndarray:
    return spelling_cost([len(symbol.encode(errors="surrogatepass")) for symbol in symbols])
