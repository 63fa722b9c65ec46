"""A fitted mixture of Markov chains."""

from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from mmlseq.base.display import counted
from mmlseq.base.errors import InputError, require_count
from mmlseq.base.files import PathLike
from mmlseq.base.symbols import END, text_of
from mmlseq.chains.description import transition_table, typical_paths
from mmlseq.chains.sampling import draw_sequences
from mmlseq.chains.state import ChainState
from mmlseq.chains.storage import document_of
from mmlseq.chains.unusual import surprise
from mmlseq.model import storage
from mmlseq.model.message import MessageLength
from mmlseq.tabular.symbol_sequences import SymbolSequences
from mmlseq.tabular.symbol_tables import like_fitted

Column = Hashable | None


class ChainMixture:
    """An immutable classification of whole sequences. Get one from ``fit_chains`` or ``load``.

    Methods that take ``data`` read it as ``fit_chains`` does, by default from the columns of the fitted table, and
    return a row for each sequence.
    """

    __slots__ = ("_state",)

    def __init__(self, state: ChainState) -> None:
        self._state = state

    @property
    def state(self) -> ChainState:
        """The arrays behind the model, for the package's other layers."""
        return self._state

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self._state.chains.abundances)

    @property
    def classes(self) -> pd.Index:
        """The labels of the classes, from the most abundant down."""
        return pd.RangeIndex(self.n_classes, name="class")

    @property
    def abundances(self) -> np.ndarray:
        """(classes,): each class's share of the sequences."""
        return self._state.chains.abundances.copy()

    @property
    def symbols(self) -> tuple[str, ...]:
        """The fitted data's symbols in order, and then the end."""
        return (*self._state.chains.population.alphabet, END)

    @property
    def cutoffs(self) -> pd.Series:
        """For each length that is fixed by design, the probability that a sequence which reaches it is cut off."""
        cutoffs = self._state.chains.population.cutoffs
        return pd.Series(cutoffs.hazards.copy(), pd.Index(cutoffs.lengths, name="length"), name="probability")

    @property
    def symbol(self) -> Column:
        """The name of the fitted table's column of symbols, if it was a long one."""
        return self._state.columns.symbol

    @property
    def sequence(self) -> Column:
        """The name of the fitted table's column of ids."""
        return self._state.columns.sequence

    @property
    def message_length(self) -> MessageLength:
        """The length of the message for the fitted data, with its parts."""
        return MessageLength(dict(self._state.fitting.parts))

    @property
    def history(self) -> pd.DataFrame:
        """The search's moves in order. ``shortest`` marks the shortest message seen at each class count."""
        return self._state.fitting.history()

    @property
    def stopped(self) -> str:
        """Why fitting ended: "converged", "time limit" or "interrupted"."""
        return self._state.fitting.stopped

    def __repr__(self) -> str:
        size = f"{counted(self.n_classes, 'class')}, {len(self.symbols) - 1:,} symbols"
        return f"<ChainMixture: {size}, {self.message_length!r}>"

    def summary(self) -> pd.DataFrame:
        """A row for each class: its abundance, mean length, number of rows of its own, and what it is like."""
        state = self._state
        apart = self.distinguishing_transitions(2)
        columns = {
            "abundance": self.abundances,
            "mean length": state.mean_lengths,
            "own rows": state.chains.own_rows.sum(1),
            "typical path": [" ".join(typical_paths(state.chains, k, 1)[0][0]) for k in self.classes],
            "set apart by": [_in_words(apart[apart["class"] == k]) for k in self.classes],
        }
        return pd.DataFrame(columns, self.classes)

    def check_class(self, k: int) -> None:
        """Raise unless ``k`` is the number of a class."""
        if not (isinstance(k, Integral) and 0 <= k < self.n_classes):
            raise InputError(f"there is no class {k!r}; they are numbered from 0 to {self.n_classes - 1}")

    def transition_table(self, k: int) -> pd.DataFrame:
        """Class ``k``'s transitions, among those that were seen, from the most used down.

        Returns
        -------
        DataFrame
            ``class``, ``from``, ``to``, ``probability``, the ``population``'s probability, ``uses`` in an average
            member, and ``nits``: the transition's part in what a member saves by not being sent with the population's
            chain.
        """
        self.check_class(k)
        return transition_table(self._state, k).sort_values("uses", ascending=False, kind="stable", ignore_index=True)

    def distinguishing_transitions(self, n: int = 5) -> pd.DataFrame:
        """For each class, the ``n`` transitions that it favours most tellingly. See `transition_table`."""
        require_count(n, "n", 0)
        favoured = []
        for k in self.classes:
            table = transition_table(self._state, k)
            is_favoured = (table["probability"] > table["population"]) & (self.n_classes > 1)
            favoured.append(table[is_favoured].nlargest(n, "nits"))
        return pd.concat(favoured, ignore_index=True)

    def typical_paths(self, n: int = 3) -> pd.DataFrame:
        """For each class, the ``n`` paths that account for most of its symbols: ``class``, ``path``, ``probability``.

        A path is a tuple that closes with the end, unless it is too long to show whole. It takes no transition twice,
        unless the model has `cutoffs`.
        """
        require_count(n, "n", 0)
        rows = [(k, *found) for k in self.classes for found in typical_paths(self._state.chains, k, n)]
        return pd.DataFrame(rows, columns=["class", "path", "probability"])

    def _read(self, data: Any, symbol: Column, sequence: Column) -> SymbolSequences:
        return like_fitted(data, symbol, sequence, self._state.columns, self.symbols)

    def sequences_of(self, data: Any, symbol: Column = None, sequence: Column = None) -> list[tuple[str, ...]]:
        """The sequences as the model reads them, each closed by the end."""
        return self._read(data, symbol, sequence).with_ends().tuples()

    def memberships(self, data: Any, symbol: Column = None, sequence: Column = None) -> pd.DataFrame:
        """The probability that each sequence is of each class."""
        sequences = self._read(data, symbol, sequence)
        joint = self._state.chains.log_joint(sequences)
        return pd.DataFrame(softmax(joint, axis=1), sequences.index, self.classes, copy=False)

    def decode(self, data: Any, symbol: Column = None, sequence: Column = None) -> pd.Series:
        """Each sequence's most probable class."""
        sequences = self._read(data, symbol, sequence)
        joint = self._state.chains.log_joint(sequences)
        return pd.Series(joint.argmax(1), sequences.index, name="class")

    def code_lengths(self, data: Any, symbol: Column = None, sequence: Column = None) -> pd.Series:
        """Nits for each sequence, its end included. On the fitted data they add up to ``message_length.data``."""
        sequences = self._read(data, symbol, sequence)
        joint = self._state.chains.log_joint(sequences)
        return pd.Series(-logsumexp(joint, axis=1), sequences.index, name="nits")

    def log_likelihood(self, data: Any, symbol: Column = None, sequence: Column = None) -> float:
        """The log probability of all the sequences."""
        return -float(self.code_lengths(data, symbol, sequence).sum())

    def unusual(self, data: Any, symbol: Column = None, sequence: Column = None) -> pd.DataFrame:
        """The sequences, from the most unusual down. Being long does not make one unusual.

        Returns
        -------
        DataFrame
            The likeliest ``class``, the ``length`` in symbols, the code length in ``nits``, the nits ``expected`` of
            a member of that length, and ``surprise``: the excess, in standard deviations.
        """
        sequences = self._read(data, symbol, sequence)
        joint = self._state.chains.log_joint(sequences)
        classes = joint.argmax(1)
        nits = -logsumexp(joint, axis=1)
        nits_in_class = -joint.max(1)
        expected_in_class, score = surprise(self._state, sequences.lengths, classes, nits_in_class)
        saved_by_other_classes = nits_in_class - nits
        columns = {
            "class": classes,
            "length": sequences.lengths,
            "nits": nits,
            "expected": expected_in_class - saved_by_other_classes,
            "surprise": score,
        }
        return pd.DataFrame(columns, sequences.index).sort_values("surprise", ascending=False, kind="stable")

    def _number_of(self, symbol: Any) -> int:
        population = self._state.chains.population
        if symbol is None:
            return population.start
        if symbol == END:
            raise InputError(f"nothing follows {END}")
        return int(population.numbers_of((text_of(symbol),))[0])

    def next_probabilities(self, previous: Any = None, length: int | None = None) -> np.ndarray:
        """(classes, symbols): what follows a symbol, or what comes first if ``previous`` is None.

        What a row lacks of 1 is the probability of a symbol that the fit never saw. Given the ``length`` so far, the
        end includes the chance of being cut off there; without it, the sequence is taken not to be.
        """
        chains = self._state.chains
        hazard = chains.population.cutoffs.hazard_at(length or 0)
        probabilities = chains.probabilities_after(self._number_of(previous))[:, :-1] * (1 - hazard)
        probabilities[:, -1] += hazard
        return probabilities

    def predict_next(self, prefix: Iterable[Any] = ()) -> pd.Series:
        """The probability of each symbol, the end included, after the start of a sequence; likeliest first.

        The whole prefix counts, through what it says of the class. A string is split at spaces.
        """
        symbols = prefix.split() if isinstance(prefix, str) else list(prefix)
        if any(pd.isna(symbol) is True or symbol == "" for symbol in symbols):
            raise InputError("the prefix has a missing symbol")
        memberships = self.abundances
        previous = None
        for symbol in symbols:
            rows = self._state.chains.probabilities_after(self._number_of(previous))
            memberships *= rows[:, self._number_of(symbol)]
            memberships /= memberships.sum()
            previous = symbol
        probabilities = memberships @ self.next_probabilities(previous, len(symbols))
        named = pd.Series(probabilities, pd.Index(self.symbols, name="symbol"), name="probability")
        return named.sort_values(ascending=False, kind="stable")

    def sample(self, n: int, seed: int | None = None) -> pd.DataFrame:
        """``n`` sequences as a long table, each closed by the end, with the true class in ``class``."""
        require_count(n, "the number of sequences", 0)
        random = np.random.default_rng(seed)
        classes = random.choice(self.n_classes, n, p=self.abundances)
        owners, targets = draw_sequences(self._state.chains, classes, random)
        names = ("sequence", "symbol") if self.symbol is None else (self.sequence, self.symbol)
        table = pd.DataFrame({names[0]: owners, names[1]: pd.array(self.symbols, "str").take(targets)})
        table["true class" if "class" in names else "class"] = classes[owners]
        return table

    def save(self, path: PathLike) -> None:
        """Write the model as versioned JSON."""
        storage.write(path, document_of(self._state))


def _in_words(transitions: pd.DataFrame) -> str:
    rows = transitions[["from", "to", "probability", "population"]].to_numpy()
    return "; ".join(f"{source} → {target} {own:.0%} (all: {usual:.0%})" for source, target, own, usual in rows)
