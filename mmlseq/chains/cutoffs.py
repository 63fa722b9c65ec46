"""Lengths at which sequences are cut off by design, whatever their class and their last symbol."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr

from mmlseq.base.coding import multistate_cost
from mmlseq.tabular.symbol_sequences import SymbolSequences

_PSEUDOCOUNTS = np.full(2, 0.5)


@dataclass(frozen=True, eq=False)
class Cutoffs:
    """Of the sequences that ``reached`` each of the ``lengths``, some ``stopped`` there.

    At such a length the message first says whether the sequence stops. Only if it goes on does its chain take a step.
    """

    lengths: np.ndarray
    reached: np.ndarray
    stopped: np.ndarray

    @classmethod
    def none(cls) -> "Cutoffs":
        return cls(*np.empty((3, 0), np.int64))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def hazards(self) -> np.ndarray:
        """At each cutoff, the probability that a sequence which has come so far stops."""
        return (self.stopped + 0.5) / (self.reached + 1)

    def hazard_at(self, length: int) -> float:
        return float(self.hazards[self.lengths == length].sum())

    def includes(self, lengths: np.ndarray) -> np.ndarray:
        """Whether sequences of these lengths are sent as cut off, and so take no step to the end."""
        return np.isin(lengths, self.lengths)

    def log_probabilities(self, lengths: np.ndarray) -> np.ndarray:
        """For each length, of passing the cutoffs before it, and of stopping at it if it is one."""
        n_passed = np.searchsorted(self.lengths, lengths)
        passing = np.append(0, np.log1p(-self.hazards).cumsum())
        stopping = np.append(np.log(self.hazards), 0)
        return passing[n_passed] + stopping[n_passed] * self.includes(lengths)

    @property
    def cost(self) -> float:
        """Nits to state the cutoffs. A bit announces each and one closes the list; a gap g costs ln g (g + 1)."""
        gaps = np.diff(self.lengths, prepend=0).astype(float)
        naming = (len(self) + 1) * math.log(2) + np.log(gaps * (gaps + 1)).sum()
        outcomes = np.column_stack([self.stopped, self.reached - self.stopped])
        probabilities = np.column_stack([self.hazards, 1 - self.hazards])
        stating = multistate_cost(outcomes, _PSEUDOCOUNTS, probabilities, certainty=np.ones(len(self)))
        return float(naming + stating.sum())

    @property
    def data_nits(self) -> float:
        """Nits to say, at each cutoff, which of the fitted sequences stop."""
        return -float(self.stopped @ np.log(self.hazards) + (self.reached - self.stopped) @ np.log1p(-self.hazards))

    def draw(self, n_sequences: int, random: np.random.Generator) -> np.ndarray:
        """Where each sequence will be cut off, unless it ends first. None passes the last cutoff."""
        if not len(self):
            return np.full(n_sequences, np.inf)
        passing = np.cumprod(1 - self.hazards[:-1])
        return random.choice(self.lengths, n_sequences, p=-np.diff(passing, prepend=1, append=0))


def suggested_cutoffs(sequences: SymbolSequences) -> Cutoffs:
    """The cutoffs that best explain where the sequences end, beside a probability of ending after each symbol.

    Those probabilities are free here, so this errs towards no cutoffs. The message has the last word.
    """
    lengths = sequences.lengths[sequences.lengths > 0]
    last_symbols = sequences.last_codes(sequences.lengths > 0)
    distinct, places, stopped = np.unique(lengths, return_inverse=True, return_counts=True)
    reached = stopped[::-1].cumsum()[::-1]
    ends_by_length = csr_array((np.ones(len(places)), (places, last_symbols)), (len(distinct), len(sequences.alphabet)))
    ends = ends_by_length.sum(axis=0)
    steps_on = np.bincount(sequences.codes) - ends

    # Lengths become cutoffs in the order of their hazards. The longest is first, so no sequence passes them all.
    candidates = [Cutoffs.none()]
    nits = [candidates[0].cost + _choice_nits(ends, steps_on)]
    chosen = np.zeros(len(distinct), bool)
    for place in np.argsort(-stopped / reached, kind="stable"):
        chosen[place] = True
        ends -= ends_by_length[[place]].toarray()[0]
        cutoffs = Cutoffs(distinct[chosen], reached[chosen], stopped[chosen])
        # A design stops many at once, or decides most lengths. A length that is merely popular is left to the classes.
        if stopped[place] > reached[place] / 3 or cutoffs.stopped.sum() > len(lengths) / 2:
            candidates.append(cutoffs)
            nits.append(cutoffs.cost + cutoffs.data_nits + _choice_nits(ends, steps_on))
    return candidates[np.argmin(nits)]


def _choice_nits(first: np.ndarray, second: np.ndarray) -> float:
    """Nits for these counts of two outcomes, at the probabilities that suit them best."""
    return float((entr(first) + entr(second) - entr(first + second)).sum())
