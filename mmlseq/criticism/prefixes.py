"""The openings of sequences whose probability a model gets wrong."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError, notify, require_count
from mmlseq.base.symbols import END
from mmlseq.chains.mixture import ChainMixture
from mmlseq.criticism.prefix_search import Predictor, surprises
from mmlseq.families import Categorical
from mmlseq.model.applying.reading import source_of
from mmlseq.model.model import Model
from mmlseq.tabular.symbol_sequences import SymbolSequences
from mmlseq.tabular.symbol_tables import are_lists, as_column, like_fitted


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

    Notes
    -----
    Prefixes that never occur are included. Two probabilities that differ by ``epsilon`` cannot both be below it, so
    the search follows at most 2 / epsilon prefixes of each length. A sequence that breaks off without ``"<end>"``, or
    at a missing symbol, is taken to go on as the others do (the Kaplan-Meier estimate).
    """
    check_epsilon(epsilon)
    if max_length is not None:
        require_count(max_length, "max_length")
    if isinstance(model, ChainMixture):
        if lengths is not None:
            raise InputError("a mixture of chains takes a column of ids, not lengths=")
        predictor = Predictor(model.symbols, model.abundances, model.next_probabilities)
        sequences = like_fitted(visits, symbol, sequence, model.state.columns, model.symbols).with_ends()
    elif isinstance(model, Model):
        name, family = symbol_attribute(model)
        emissions = model.parameters[name]["probabilities"]
        predictor = Predictor.hidden_markov(family.levels, model.initial, model.transitions, emissions)
        sequences = _sequences_for(model, visits, symbol, sequence, lengths)
    else:
        raise InputError("the first argument must be a Model or a mixture of chains")
    return surprises(predictor, sequences, epsilon, max_length)


def _sequences_for(
    model: Model, visits: Any, symbol: Hashable | None, sequence: Hashable | None, lengths: ArrayLike | None
) -> SymbolSequences:
    name, family = symbol_attribute(model)
    if are_lists(visits):
        return SymbolSequences.of_column(*as_column(visits, with_ends=END in family.levels))
    has_ids = any(given is not None for given in (lengths, sequence, model.sequence))
    if not has_ids and "session" in getattr(visits, "columns", ()):
        sequence = "session"
        has_ids = True
    source = source_of(model.state, visits, sequence, lengths)
    column = source.columns(name if symbol is None else symbol)[0]
    is_end = column.isin([END]).to_numpy(bool)
    if not has_ids and (is_end[:-1] & ~is_end[1:]).any():
        raise InputError(f"symbols follow {END}, so the table holds several sequences: give sequence= or lengths=")
    if END in family.levels and not is_end.any():
        notify(f"no sequence ends with {END}, so each is taken to have been cut short; add it to those that are whole")
    return SymbolSequences.of_column(column, source.sequences)


def check_epsilon(epsilon: Any) -> None:
    if not (isinstance(epsilon, Real) and 0 < float(epsilon) <= 1):
        raise InputError(f"epsilon must be a probability above 0, such as 0.01, not {epsilon!r}")


def symbol_attribute(model: Model) -> tuple[Hashable, Categorical]:
    (name, family), *more = model.attributes.items()
    if more or not isinstance(family, Categorical):
        raise InputError("this needs a model with one attribute, and that one categorical")
    return name, family
