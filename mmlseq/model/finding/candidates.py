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
from mmlseq.families.columns import MOST_STEPS, Survey, numbers
from mmlseq.families.recording import FINEST_STEP
from mmlseq.model.looking.tables import DATES, clocks_and_ids

_SMALL_COUNT = 50  # below this, whole numbers are counts rather than rounded measurements
_LARGEST_COUNT = 1e9  # past this, log factorials lose the digits that a comparison needs
_FINEST_DECLARED = 1e-140  # an accuracy whose square is still an ordinary double
_ROWS_TO_TELL = 30  # fewer rows could look like ids by chance

# A column's adapted families, the plainest first, each with the nits that it takes to name it.
Candidates = dict[Family, float]


class _Look(NamedTuple):
    """Surveys of one column. Most are only counts."""

    numbers: Survey
    positive: Survey
    fractions: Survey
    texts: Survey  # by their hashes
    words: Survey  # cells that are not numbers


@dataclass(frozen=True)
class _Undeclared(Gaussian):
    """Never fitted. It is a family so that any source can survey with it."""

    def survey(self, columns: list[pd.Series]) -> list[Survey]:
        column = columns[0].dropna()
        if column.dtype.kind in "fiuc":
            values = numbers(column)
            rest = [Survey.of_numbers(values[:0], True), Survey()]
        else:
            codes, distinct = pd.factorize(column.astype(str))
            texts = pd.Series(np.asarray(distinct, object), dtype=object)
            parsed = pd.to_numeric(texts.mask(texts.str.fullmatch(r"0\d+")), errors="coerce").to_numpy(float)
            values = parsed[codes][np.isfinite(parsed)[codes]]
            hashes = Survey.of_numbers((pd.util.hash_array(texts.to_numpy()) >> 12).astype(float)[codes], True)
            rest = [hashes, Survey(len(codes) - len(values))]
        whole, positive = Survey.of_numbers(values, True), Survey.of_numbers(values[values > 0], False)
        return [whole, positive, _count(values != np.floor(values)), *rest]


def _count(marked: np.ndarray) -> Survey:
    return Survey(int(np.count_nonzero(marked)))


def candidates(
    source: Source, attributes: Mapping[Hashable, Family | None], ordered: bool
) -> dict[Hashable, Candidates]:
    """The families that each attribute may have. Undeclared columns that would only mislead are left out."""
    undeclared = {name: _Undeclared() for name, family in attributes.items() if family is None}
    if groups := [name for name in undeclared if isinstance(name, tuple)]:
        raise InputError(f"the group {groups[0]!r} needs a family, such as MultivariateGaussian()")
    looks = {name: _Look(*surveys) for name, surveys in (source.survey(undeclared) if undeclared else {}).items()}
    dtypes = source.dtypes
    faults = {name: fault for name, look in looks.items() if (fault := _fault(look, dtypes[name]))}
    faults |= clocks_and_ids(source.head(), looks, ordered) if looks else {}
    if len(faults) == len(attributes):  # ids and constants can do no harm when there is nothing else
        faults = {name: fault for name, fault in faults.items() if fault == DATES}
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
                _check_unit(column, survey, getattr(family, "unit", None))
        if isinstance(family, Categorical):
            _check_symbols(name, surveys[0])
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


def _check_unit(column: Hashable, values: Survey, unit: str | None) -> None:
    if unit == "degrees" and values.count >= _ROWS_TO_TELL and values.largest < 2 * math.pi + 0.01:
        notify(f"no angle in column {column!r} is past 2π; if they are radians, say so rather than degrees")


def _check_symbols(column: Hashable, symbols: Survey) -> None:
    if symbols.count >= _ROWS_TO_TELL and len(symbols.distinct) >= 0.9 * symbols.count:
        notify(f"nearly every symbol in column {column!r} occurs just once, so it can say little about the classes")


def _is_numeric(look: _Look, dtype: Any) -> bool:
    """Whether most of its cells, or most of its different values, are numbers."""
    mostly = look.numbers.count > look.words.count or 2 * look.numbers.n_distinct > look.texts.n_distinct > 0
    return mostly and not isinstance(dtype, pd.CategoricalDtype)


def _fault(look: _Look, dtype: Any) -> str | None:
    numeric = _is_numeric(look, dtype)
    if numeric and look.words.count:
        return None
    values = look.numbers if numeric else look.texts
    if values.n_distinct < 2:
        return "has only one value" if values.count else "is empty"
    if not numeric and values.count >= _ROWS_TO_TELL and values.n_distinct >= 0.9 * values.count:
        return "looks like an id: nearly every row has its own value"
    return None


def _for_numbers(look: _Look) -> Candidates:
    """All of them code a value to the same accuracy. The plainest has half the prior, and the others share the rest."""
    values, step = look.numbers, look.numbers.step
    families: list[Family] = [Gaussian()]
    if values.count and values.low >= 0:
        counted = not look.fractions.count and step == 1 and not values.wide_steps and values.high < _LARGEST_COUNT
        if counted and values.high <= 1:
            families = [Categorical((0, 1)), Poisson()]
        elif counted and values.high < _SMALL_COUNT:
            families = [Poisson(), NegativeBinomial(), *families]
        else:
            families += [LogNormal(), Gamma(), *([Poisson(), NegativeBinomial()] if counted else [])]
    others = len(families) - 1
    costs = np.log([2] + [2 * others] * others if others else [1]).tolist()
    return {family.adapt([values, look.positive]): cost for family, cost in zip(families, costs, strict=True)}
