"""Which families an undeclared column may have, and which columns are not attributes at all."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError, notify
from mmlseq.engine.layout import Layout, columns_of
from mmlseq.engine.tables import Source
from mmlseq.families import Categorical, Family, Gamma, Gaussian, LogNormal, NegativeBinomial, Poisson
from mmlseq.families.columns import FINEST_STEP, MOST_STEPS, Survey, numbers

_SMALL_COUNT = 50  # below this, whole numbers are counts rather than rounded measurements
_LARGEST_COUNT = 1e9  # past this, log factorials lose the digits that a comparison needs
_FINEST_DECLARED = 1e-140  # an accuracy whose square is still an ordinary double
_ROWS_TO_TELL = 30  # fewer rows could look like ids by chance
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_OR_TIME = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|([01]?\d|2[0-4]):[0-5]\d|\d\d?:\d\d:\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?, \d\d\d\d)([ T.].*)?"
)

# A column's adapted families, the plainest first, each with the nits that it takes to name it.
Candidates = dict[Family, float]


class _Look(NamedTuple):
    """Surveys of one column. Most are only counts."""

    numbers: Survey
    positive: Survey
    fractions: Survey
    texts: Survey  # by their hashes
    words: Survey  # cells that are not numbers
    dates: Survey
    changes: Survey  # rows that differ from the one before; in a column of numbers, that are lower


@dataclass(frozen=True)
class _Undeclared(Gaussian):
    """Never fitted. It is a family so that any source can survey with it."""

    def survey(self, columns: list[pd.Series]) -> list[Survey]:
        column = columns[0].dropna()
        if column.dtype.kind in "fiuc":
            values = numbers(column)
            rest = [Survey.of_numbers(values[:0], True), Survey(), Survey(), _count(values[1:] < values[:-1])]
        else:
            codes, distinct = pd.factorize(column.astype(str))
            texts = pd.Series(np.asarray(distinct, object), dtype=object)
            parsed = pd.to_numeric(texts.mask(texts.str.fullmatch(r"0\d+")), errors="coerce").to_numpy(float)
            values = parsed[codes][np.isfinite(parsed)[codes]]
            hashes = Survey.of_numbers((pd.util.hash_array(texts.to_numpy()) >> 12).astype(float)[codes], True)
            dated = texts.str.fullmatch(_DATE_OR_TIME).to_numpy(bool)
            rest = [hashes, Survey(len(codes) - len(values)), _count(dated[codes]), _count(codes[1:] != codes[:-1])]
        whole, positive = Survey.of_numbers(values, True), Survey.of_numbers(values[values > 0], False)
        return [whole, positive, _count(values != np.floor(values)), *rest]


def _count(marked: np.ndarray) -> Survey:
    return Survey(int(np.count_nonzero(marked)))


def candidates(source: Source, attributes: Mapping[Hashable, Family | None]) -> dict[Hashable, Candidates]:
    """The families that each attribute may have. Undeclared columns that would only mislead are left out."""
    undeclared = {name: _Undeclared() for name, family in attributes.items() if family is None}
    if groups := [name for name in undeclared if isinstance(name, tuple)]:
        raise InputError(f"the group {groups[0]!r} needs a family, such as MultivariateGaussian()")
    looks = {name: _Look(*surveys) for name, surveys in (source.survey(undeclared) if undeclared else {}).items()}
    dtypes = source.dtypes
    faults = {name: fault for name, look in looks.items() if (fault := _fault(look, dtypes[name]))}
    if len(faults) == len(attributes):  # ids and constants can do no harm when there is nothing else
        faults = {name: fault for name, fault in faults.items() if _is_time(looks[name], dtypes[name])}
    if len(faults) == len(attributes):
        raise InputError("there are no attributes to model: every column holds dates or times")
    for name, fault in faults.items():
        notify(f"column {name!r} is left out, since it {fault}; declare its family to keep it")

    found: dict[Hashable, Candidates] = {}
    settled = {name: family for name, family in attributes.items() if family is not None}
    for name, look in looks.items():
        if name in faults:
            continue
        if _is_numeric(look, dtypes[name]):
            found[name] = _for_numbers(look)  # loading it will name any cell that is not a number
            _check_accuracy(name, look.numbers, None)
        else:
            settled[name] = Categorical()
        if len(attributes) > 1 and _never_returns(look):
            advice = "if it is a time, leave it out, and if it names the sequences, give it as the sequence"
            notify(f"column {name!r} is modelled, though it never returns to an earlier value; {advice}")
    found |= {name: {family: 0.0} for name, family in _checked(source, settled).items()}
    return {name: found[name] for name in attributes if name in found}


def checked_layout(source: Source, families: Mapping[Hashable, Family]) -> Layout:
    """A model's families adapted to a user's table, which must pass the checks that a fresh fit makes."""
    return Layout(_checked(source, families))


def _checked(source: Source, families: Mapping[Hashable, Family]) -> dict[Hashable, Family]:
    adapted = {}
    for name, surveys in (source.survey(families) if families else {}).items():
        family = families[name]
        if hasattr(family, "accuracy"):
            declared = np.broadcast_to(np.array(family.accuracy, object), len(columns := columns_of(name)))
            for column, survey, accuracy in zip(columns, surveys, declared, strict=False):
                _check_accuracy(column, survey, accuracy)
        adapted[name] = family.adapt(surveys)
    return adapted


def _check_accuracy(column: Hashable, values: Survey, declared: float | None) -> None:
    """Refuse a scale at which squares would overflow or vanish."""
    if declared is None:
        if values.low < values.high and values.largest < 100 * FINEST_STEP:
            raise InputError(f"column {column!r} is too small to model, at {values.largest:.0e} or less; rescale it")
        return
    finest = max(values.largest / MOST_STEPS, _FINEST_DECLARED)
    if not finest <= declared <= 1 / FINEST_STEP:
        allowed = f"between {finest:.2g} and {1 / FINEST_STEP:g}"
        raise InputError(f"the accuracy of column {column!r} must lie {allowed}, not {declared:g}")


def _is_numeric(look: _Look, dtype: Any) -> bool:
    """Whether most of its cells, or most of its different values, are numbers."""
    mostly = look.numbers.count > look.words.count or 2 * look.numbers.n_distinct > look.texts.n_distinct > 0
    return mostly and not isinstance(dtype, pd.CategoricalDtype)


def _never_returns(look: _Look) -> bool:
    if look.texts.count:
        return look.texts.count >= _ROWS_TO_TELL and look.changes.count < look.texts.n_distinct > 2
    return look.numbers.count >= _ROWS_TO_TELL and look.numbers.n_distinct > 2 and not look.changes.count


def _is_time(look: _Look, dtype: Any) -> bool:
    return dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype) or 2 * look.dates.count > look.texts.count


def _fault(look: _Look, dtype: Any) -> str | None:
    if _is_time(look, dtype):
        return "holds dates or times"
    numeric = _is_numeric(look, dtype)
    if numeric and look.words.count:
        return None
    values = look.numbers if numeric else look.texts
    if values.n_distinct < 2:
        return "has only one value" if values.count else "is empty"
    if values.count < _ROWS_TO_TELL or values.n_distinct < 0.9 * values.count:
        return None
    if not numeric:
        return "looks like an id: nearly every row has its own value"
    fills_its_range = math.isclose((values.high - values.low) / values.step + 1, values.count, abs_tol=0.5)
    rises = dtype.kind in "fiu" and not look.fractions.count and not look.changes.count
    return "looks like a row number or a time" if fills_its_range or rises else None


def _for_numbers(look: _Look) -> Candidates:
    """All of them code a value to the same accuracy. The plainest has half the prior, and the others share the rest."""
    values, step = look.numbers, look.numbers.step
    families: list[Family] = [Gaussian(step)]
    if values.count and values.low >= 0:
        counted = not look.fractions.count and step == 1 and values.high < _LARGEST_COUNT
        if counted and values.high <= 1:
            families = [Categorical((0, 1)), Poisson()]
        elif counted and values.high < _SMALL_COUNT:
            families = [Poisson(), NegativeBinomial(), *families]
        else:
            families += [LogNormal(step), Gamma(step), *([Poisson(), NegativeBinomial()] if counted else [])]
    others = len(families) - 1
    costs = np.log([2] + [2 * others] * others if others else [1]).tolist()
    return {family.adapt([values, look.positive]): cost for family, cost in zip(families, costs, strict=True)}
