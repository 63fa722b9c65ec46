"""Which families an undeclared column may have, and which columns are not attributes at all."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError, notify
from mmlseq.base.looking.symbols import mostly_unique
from mmlseq.base.looking.tables import DATES, clocks_and_ids
from mmlseq.engine.tables import Source
from mmlseq.families import Categorical, Family, Gamma, Gaussian, LogNormal, NegativeBinomial, Poisson
from mmlseq.families.columns import Survey, numbers
from mmlseq.model.finding.adapting import check_accuracy, checked_families
from mmlseq.model.request import Candidates

_SMALL_COUNT = 50  # below this, whole numbers are counts rather than rounded measurements
_LARGEST_COUNT = 1e9  # past this, log factorials lose the digits that a comparison needs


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
        if columns[0].dtype.kind in "fiuc":
            values = numbers(columns[0])
            values = values[~np.isnan(values)]
            rest = [Survey.of_numbers(values[:0], True), Survey()]
        else:
            codes, distinct = pd.factorize(columns[0].dropna().astype(str))
            texts = pd.Series(np.asarray(distinct, object), dtype=object)
            parsed = pd.to_numeric(texts.mask(texts.str.fullmatch(r"0\d+")), errors="coerce").to_numpy(float)
            values = parsed[codes][np.isfinite(parsed)[codes]]
            hashes = Survey.of_numbers((pd.util.hash_array(texts.to_numpy()) >> 12).astype(float)[codes], True)
            rest = [hashes, Survey(len(codes) - len(values))]
        whole = Survey.of_numbers(values, True)
        positive = Survey.of_numbers(values[values > 0], False)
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
    faults = _left_out(source, looks, len(attributes), ordered)
    found: dict[Hashable, Candidates] = {}
    settled = {name: family for name, family in attributes.items() if family is not None}
    for name, look in looks.items():
        if name in faults:
            continue
        if _is_numeric(look, dtypes[name]):
            found[name] = _for_numbers(look)  # loading it will name any cell that is not a number
            check_accuracy(name, look.numbers, None)
        else:
            settled[name] = Categorical()
    found |= {name: {family: 0.0} for name, family in checked_families(source, settled).items()}
    return {name: found[name] for name in attributes if name in found}


def _left_out(source: Source, looks: dict[Hashable, _Look], n_attributes: int, ordered: bool) -> dict[Hashable, str]:
    dtypes = source.dtypes
    faults = {name: fault for name, look in looks.items() if (fault := _fault(look, dtypes[name]))}
    faults |= clocks_and_ids(source.head(), looks, ordered) if looks else {}
    if len(faults) == n_attributes:  # ids and constants can do no harm when there is nothing else
        faults = {name: fault for name, fault in faults.items() if fault == DATES}
    if len(faults) == n_attributes:
        raise InputError("there are no attributes to model: every column holds dates or times")
    for name, fault in faults.items():
        notify(f"column {name!r} is left out, since it {fault}; declare its family to keep it")
    return faults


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
    if not numeric and mostly_unique(round(values.n_distinct), values.count):
        return "looks like an id: nearly every row has its own value"
    return None


def _for_numbers(look: _Look) -> Candidates:
    """All of them code a value to the same accuracy. The plainest has half the prior, and the others share the rest."""
    values = look.numbers
    step = look.numbers.step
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
