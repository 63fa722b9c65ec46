"""Minimum variance associations: small sets of numeric attributes that are related, linearly or not."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError, require_count
from mmlseq.base.sequences import Sequences
from mmlseq.criticism.association_search import REFERENCE_ROWS, search_associations
from mmlseq.criticism.coordinates import Sample, variables_of
from mmlseq.criticism.moments import check_search
from mmlseq.criticism.recording import as_recorded, with_gaps
from mmlseq.families.scale import Scale
from mmlseq.model.model import Model
from mmlseq.tabular.numbers import Table, as_frame, numeric_names

MAX_REPLICATES = 40


@runtime_checkable
class Simulator(Protocol):
    """What a model must offer to serve as a reference."""

    @property
    def attributes(self) -> Mapping[Any, Any]: ...

    @property
    def sequence(self) -> Hashable | None: ...

    def sample(self, *, lengths: np.ndarray, seed: int) -> pd.DataFrame: ...


def associations(
    table: Table,
    reference: Table | Simulator | None = None,
    *,
    attributes: Iterable[Hashable] | None = None,
    angles: Mapping[Hashable, str] | None = None,
    lags: int | None = None,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
    reference_lengths: ArrayLike | None = None,
    degree: int = 2,
    max_size: int = 3,
    top: int = 50,
    level: float = 0.01,
    seed: int = 0,
) -> pd.DataFrame:
    """Find the sets of attributes with a polynomial f that stays nearer to zero on the data than on a reference.

    Parameters
    ----------
    table : DataFrame or array
    reference : DataFrame, array or fitted model, optional
        What is already known. By default, the same attributes made independent.
    attributes : column names, optional
        By default the model's numeric attributes, or else all numeric columns.
    angles : mapping from column name to "degrees" or "radians", optional
        Columns that enter as sine and cosine. A model supplies its own.
    lags : int, optional
        How many earlier rows to include, named as ``x[t-1]``. By default 1 against a model, otherwise 0.
    sequence, lengths : optional
        A column of sequence ids, or run lengths. Lags never cross from one sequence to another.
    reference_lengths : optional
        The run lengths of a reference table.
    degree, max_size : int
        The highest degree of f, and the most attributes in a set.
    top : int
        The most sets to test and report.
    level : float
        The accepted chance that anything is wrongly called significant.
    seed : int
        Seeds the model's samples and the shuffles.

    Returns
    -------
    DataFrame
        Best first: ``attributes`` (a tuple), ``variance`` (the least mean f² on the data, given 1 on the reference),
        ``formula``, ``p_value`` (adjusted for the search) and ``significant``.

    Notes
    -----
    Each set uses its complete rows, and needs about four for each term of f. A value beyond the central 90% by more
    than that range's width counts as missing. Constant, empty and text columns are left out, with a notice. A set is
    left out unless its variance is below v max(√v, ½), where v is that of its best subset. A model's samples get the
    table's gaps, and are rounded to its steps.
    """
    frame = as_frame(table)
    random = np.random.default_rng(seed)
    angles = dict(angles or {})
    if lags is None:
        lags = int(isinstance(reference, Simulator))
    _check_options(frame, angles, lags, top, level)
    if isinstance(reference, Simulator):
        families = _numeric_families(reference)
        angles = {name: family.unit for name, family in families.items() if Scale.of(family).circular} | angles
        if attributes is None:
            attributes = families
        if sequence is None and lengths is None:
            sequence = reference.sequence
    data = Sample(frame, Sequences.of(frame, sequence, lengths))
    if attributes is None:
        attributes = numeric_names(frame.loc[:, frame.columns != sequence])
    names = list(dict.fromkeys(attributes))
    check_search(len(names) * (lags + 1), degree, max_size)

    samples = [data]
    if isinstance(reference, Simulator):
        samples.append(_simulated(reference, data, random))
    elif reference is not None:
        samples.append(_given(reference, sequence, reference_lengths, needs_lengths=lags > 0 and lengths is not None))
    variables = variables_of(samples, names, angles, lags)
    result = search_associations(variables, degree, max_size, top, random)
    result["significant"] = result["p_value"] <= level
    return result


def _check_options(frame: pd.DataFrame, angles: Iterable[Hashable], lags: int, top: int, level: float) -> None:
    require_count(lags, "lags", 0)
    require_count(top, "top")
    if not 0 < level < 1:
        raise InputError("level must be between 0 and 1")
    for name in angles:
        if name not in frame:
            raise InputError(f"the table has no column {name!r}")


def _numeric_families(model: Simulator) -> dict[Hashable, Any]:
    """By column."""
    families: dict[Hashable, Any] = {}
    for name, family in model.attributes.items():
        if Scale.of(family).numeric:
            families |= dict.fromkeys(name if isinstance(name, tuple) else [name], family)
    return families


def _simulated(model: Simulator, data: Sample, random: np.random.Generator) -> Sample:
    """Several replicates of the data's sequences."""
    n_replicates = int(np.clip(REFERENCE_ROWS // len(data.table), 2, MAX_REPLICATES))
    lengths = np.tile(data.sequences.lengths, n_replicates)
    table = model.sample(lengths=lengths, seed=int(random.integers(2**31)))
    if isinstance(model, Model):
        table = as_recorded(table, model, data.table)
        table = with_gaps(table, model, data.table, data.sequences, seed=int(random.integers(2**31)))
    return Sample(table, Sequences.of(table, lengths=lengths))


def _given(reference: Table, sequence: Hashable | None, lengths: ArrayLike | None, needs_lengths: bool) -> Sample:
    if needs_lengths and lengths is None:
        raise InputError("with lags and lengths, give reference_lengths too")
    table = as_frame(reference)
    return Sample(table, Sequences.of(table, sequence if lengths is None else None, lengths))
