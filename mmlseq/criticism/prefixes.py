"""The openings of sequences whose probability a model gets wrong."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError, notify, require_count
from mmlseq.base.limits import MAX_PREFIX_SYMBOLS, MAX_PREFIXES
from mmlseq.base.sequences import Sequences
from mmlseq.base.symbols import END, plain, text_of
from mmlseq.families import Categorical
from mmlseq.model.applying.reading import source_of
from mmlseq.model.model import Model

DEFAULT_MAX_LENGTH = 500
_CELLS_AT_ONCE = 2**22


class Mixture(Protocol):
    """Classes that each predict a symbol from the one before."""

    @property
    def symbols(self) -> tuple[Any, ...]: ...

    @property
    def abundances(self) -> np.ndarray: ...

    def next_probabilities(self, previous: Any, length: int) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Hidden:
    """A hidden Markov model as a mixture whose classes change: ``abundances`` are those of the first row."""

    symbols: tuple[Any, ...]
    abundances: np.ndarray
    emissions: np.ndarray
    transitions: np.ndarray

    def next_probabilities(self, previous: Any, length: int) -> np.ndarray:
        return self.emissions


@dataclass(frozen=True, eq=False)
class Visits:
    """Sequences as numbers. ``symbols`` are a model's, then any that only the data have."""

    symbols: tuple[Any, ...]
    codes: np.ndarray  # -1 is missing
    offsets: np.ndarray

    @classmethod
    def of(cls, values: pd.Series, sequences: Sequences, alphabet: Sequence[Any]) -> "Visits":
        codes, seen = pd.factorize(values)
        symbols = {str(symbol): symbol for symbol in alphabet}  # by text, as files give them
        numbers = {text: number for number, text in enumerate(symbols)}
        for symbol in map(plain, seen):
            symbols.setdefault(str(symbol), symbol)
            numbers.setdefault(str(symbol), len(numbers))
        recoded = np.array([numbers[text_of(symbol)] for symbol in seen] + [-1])[codes]
        return cls(tuple(symbols.values()), sequences.group(recoded), sequences.offsets)


class _Level(NamedTuple):
    """The prefixes of one length that are common in the data or likely under the model."""

    parents: np.ndarray  # places in the level before
    codes: np.ndarray
    counts: np.ndarray
    trials: np.ndarray  # the number of sequences, less an allowance for those that break off
    expected: np.ndarray


def surprising_prefixes(
    model: Any,
    visits: Any,
    epsilon: float = 0.01,
    *,
    max_length: int | None = None,
    symbol: Hashable | None = None,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> pd.DataFrame:
    """Every prefix whose share of the sequences differs from the model's probability by at least ``epsilon``.

    Parameters
    ----------
    model : Model with one categorical attribute, or ChainMixture
    visits : table, or list of lists of symbols
    epsilon : float
    max_length : int, optional
        The longest prefix. By default 500, with a notice if longer ones might matter.
    symbol, sequence : column names, optional
        By default those that the model was fitted with. If it had no column of ids, ``"session"`` serves.
    lengths : array of int, optional
        Run lengths instead of ``sequence``, for a `Model`.

    Returns
    -------
    DataFrame
        ``prefix`` (a tuple), ``observed``, ``expected``, ``interest`` (their absolute difference), ``error`` (the
        sampling error of ``observed``) and ``count``; the most interesting first.
    """
    check_epsilon(epsilon)
    if max_length is not None:
        require_count(max_length, "max_length")
    if not isinstance(model, Model):
        if not hasattr(model, "next_probabilities"):
            raise InputError("the first argument must be a Model or a mixture of chains")
        if lengths is not None:
            raise InputError("a mixture of chains takes a column of ids, not lengths=")
        options = {key: value for key, value in (("symbol", symbol), ("sequence", sequence)) if value is not None}
        return surprises(model, _from_lists(model.sequences_of(visits, **options), model.symbols), epsilon, max_length)
    name, family = symbol_attribute(model)
    emissions = model.parameters[name]["probabilities"][:, : len(family.levels)]
    hidden = Hidden(family.levels, model.initial, emissions, model.transitions)
    if are_lists(visits):
        return surprises(hidden, _from_lists(visits, family.levels), epsilon, max_length)
    lacks_ids = lengths is None and model.state.sequence_column(sequence, lengths) is None
    if lacks_ids and "session" in getattr(visits, "columns", ()):
        sequence, lacks_ids = "session", False
    source = source_of(model, visits, sequence, lengths)
    column = source.columns(name if symbol is None else symbol)[0]
    is_end = (column == END).to_numpy(bool, na_value=False)
    if lacks_ids and (is_end[:-1] & ~is_end[1:]).any():
        raise InputError(f"symbols follow {END}, so the table holds several sequences: give sequence= or lengths=")
    if END in family.levels and not is_end.any():
        notify(f"no sequence ends with {END}, so each is taken to have been cut short; add it to those that are whole")
    return surprises(hidden, Visits.of(column, source.sequences, family.levels), epsilon, max_length)


def check_epsilon(epsilon: Any) -> None:
    if not (isinstance(epsilon, Real) and 0 < float(epsilon) <= 1):
        raise InputError(f"epsilon must be a probability above 0, such as 0.01, not {epsilon!r}")


def symbol_attribute(model: Model) -> tuple[Hashable, Categorical]:
    (name, family), *more = model.attributes.items()
    if more or not isinstance(family, Categorical):
        raise InputError("this needs a model with one attribute, and that one categorical")
    return name, family


def are_lists(visits: Any) -> bool:
    kinds = list | tuple | np.ndarray
    return isinstance(visits, list | tuple | pd.Series) and all(isinstance(visit, kinds) for visit in visits)


def flattened(visits: Sequence[Sequence[Any]], with_end: bool) -> tuple[pd.Series, Sequences]:
    """A list is a whole sequence, so it gets the end symbol if the model has one."""
    closed = [(*visit, END) if with_end and (not len(visit) or visit[-1] != END) else visit for visit in visits]
    values = pd.Series([symbol for visit in closed for symbol in visit], dtype=object)
    if values.empty:
        raise InputError("there are no sequences")
    return values, Sequences.from_lengths([len(visit) for visit in closed])


def _from_lists(visits: Sequence[Sequence[Any]], alphabet: Sequence[Any]) -> Visits:
    return Visits.of(*flattened(visits, END in alphabet), alphabet)


def surprises(model: Mixture, visits: Visits, epsilon: float, max_length: int | None = None) -> pd.DataFrame:
    prefixes: list[tuple[Any, ...]] = [()]
    found: list[tuple[Any, ...]] = []
    n_prefixes = n_symbols = 0
    for length, level in enumerate(_levels(model, visits, epsilon), 1):
        if length > (max_length or DEFAULT_MAX_LENGTH):
            if max_length is None:
                notify(f"prefixes of more than {DEFAULT_MAX_LENGTH} symbols were left out; raise max_length for them")
            break
        n_prefixes, n_symbols = n_prefixes + len(level.codes), n_symbols + length * len(level.codes)
        _check_size(n_prefixes, n_symbols)
        steps = zip(level.parents.tolist(), level.codes.tolist(), strict=True)
        prefixes = [(*prefixes[parent], visits.symbols[code]) for parent, code in steps]
        observed = level.counts / level.trials
        interest = np.abs(observed - level.expected)
        # The larger variance, so that neither a count of 0 nor a probability of 0 passes for certainty.
        variance = np.maximum(np.maximum(observed * (1 - observed), level.expected * (1 - level.expected)), 0)
        numbers = observed, level.expected, interest, np.sqrt(variance / level.trials), level.counts
        kept = np.flatnonzero(interest >= epsilon)
        found += zip([prefixes[i] for i in kept], *[array[kept].tolist() for array in numbers], strict=True)
    types = {"prefix": object, "observed": float, "expected": float, "interest": float, "error": float, "count": int}
    table = pd.DataFrame(found, columns=list(types)).astype(types)
    return table.sort_values("interest", ascending=False, kind="stable", ignore_index=True)


def _check_size(n_prefixes: int, n_symbols: int = 0) -> None:
    if n_prefixes > MAX_PREFIXES or n_symbols > MAX_PREFIX_SYMBOLS:
        raise InputError(
            f"the search passes the limit of {MAX_PREFIXES:,} prefixes or {MAX_PREFIX_SYMBOLS:,} symbols; "
            "raise epsilon or lower max_length"
        )


def _levels(model: Mixture, visits: Visits, epsilon: float) -> Iterator[_Level]:
    """Two probabilities that differ by epsilon cannot both be below it, and no extension raises either of them."""
    width, end = len(visits.symbols), visits.symbols.index(END) if END in visits.symbols else -1
    rows, ends = visits.offsets[:-1], visits.offsets[1:]
    places, last = np.zeros(len(rows), np.int64), np.array([-1])
    counts, trials, weights = np.array([len(rows)]), np.array([float(len(rows))]), np.array(model.abundances)[None]
    open_ended = np.array([True])
    for length in itertools.count():
        going = (rows < ends) & open_ended[places]
        going[going] = visits.codes[rows[going]] >= 0
        rows, ends, places = rows[going], ends[going], places[going]
        # Sequences that break off without an end symbol are taken to go on like the others (Kaplan and Meier).
        trials = trials * np.where(counts > 0, np.bincount(places, minlength=len(counts)) / np.maximum(counts, 1), 1)
        steps = places * width + visits.codes[rows]
        seen, tallies = np.unique(steps, return_counts=True)
        common = seen[tallies / trials[seen // width] >= epsilon]
        alive = np.flatnonzero(open_ended & (trials > 0))
        keys, weights = _extend(model, weights, last, alive, common, width, epsilon, length)
        if not len(keys):
            return
        parents, last = np.divmod(keys, width)
        places = np.searchsorted(keys, steps).clip(max=len(keys) - 1)
        followed = keys[places] == steps
        rows, ends, places = rows[followed] + 1, ends[followed], places[followed]
        counts, trials, open_ended = np.bincount(places, minlength=len(keys)), trials[parents], last != end
        yield _Level(parents, last, counts, trials, weights.sum(1))
        if isinstance(model, Hidden):
            weights = weights @ model.transitions


def _extend(
    model: Mixture,
    weights: np.ndarray,
    last: np.ndarray,
    places: np.ndarray,
    common: np.ndarray,
    width: int,
    epsilon: float,
    length: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted keys (place × width + symbol) of the extensions worth following, and their weight in each class."""
    n_known, likely, n_likely = len(model.symbols), [common], 0
    previous = np.full(len(last), -1) if isinstance(model, Hidden) else last

    def tables(places: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for code, members in pd.Series(places).groupby(previous[places]).indices.items():
            if code < n_known:
                yield members, model.next_probabilities(None if code < 0 else model.symbols[code], length)

    for members, table in tables(places):
        for some in np.array_split(places[members], 1 + len(members) * n_known // _CELLS_AT_ONCE):
            chosen, codes = np.nonzero(weights[some] @ table >= epsilon)
            likely.append(some[chosen] * width + codes)
            _check_size(n_likely := n_likely + len(codes))
    keys = np.unique(np.concatenate(likely))
    parents, codes = np.divmod(keys, width)
    extended, known = np.zeros((len(keys), weights.shape[1])), np.flatnonzero(codes < n_known)
    for members, table in tables(parents[known]):
        some = known[members]
        extended[some] = weights[parents[some]] * table[:, codes[some]].T
    return keys, extended
