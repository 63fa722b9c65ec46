"""Leads about outliers: of whole rows rather than single values or the other way round, and in place of classes."""

from dataclasses import replace

import numpy as np

from mmlseq.families import Categorical, StudentT
from mmlseq.families.rates import MOST_OUTLIERS
from mmlseq.model.wording.attributes import changed
from mmlseq.model.wording.look import Look
from mmlseq.model.wording.wording import Lead, Wording

_BENEFIT_OF_DOUBT = 10.0  # nits; only a race can tell
_BROADER = 0.7  # nits for each row, than the average class
_TINY = 8  # rows


def absorbing_leads(look: Look) -> list[Lead]:
    """Classes that are rare, soon left, and either broad or tiny may only stand in for outliers."""
    vocabulary = look.vocabulary
    fit = look.drawn.fit
    if not vocabulary.rich or fit.n_classes == 1:
        return []
    masses = fit.sums.masses[0]
    nits = fit.problem.layout.misfits(fit.hypothesis.parameters, fit.sums.statistics)[0].sum(1)
    rare = masses < min(MOST_OUTLIERS / 2, 0.5 / fit.n_classes) * masses.sum()
    fleeting = fit.sums.counts is None or fit.sums.counts[0].diagonal() < masses / 2
    broad = nits > masses * (nits.sum() / masses.sum() + _BROADER)
    spare = tuple(np.flatnonzero(rare & fleeting & (broad | (masses < _TINY))).tolist())
    if not spare:
        return []
    gain = len(spare) * fit.class_cost + _BENEFIT_OF_DOUBT
    leads = [Lead("outlying values for classes", _with_outlying_values(look), gain, spare)]
    if vocabulary.offers_rows:
        leads.append(Lead("outlying rows for classes", replace(look.wording, outlying_rows=True), gain, spare))
    return leads


def _with_outlying_values(look: Look) -> Wording:
    families = look.wording.families
    names = [name for name in look.vocabulary.open if not isinstance(families[name], Categorical)]
    names = [name for name in names if not families[name].factor]
    return look.wording.with_families({name: changed(look, name, families[name], outliers=True) for name in names})


def row_leads(look: Look, by_attribute: list[Lead]) -> list[Lead]:
    vocabulary = look.vocabulary
    if not vocabulary.offers_rows:
        return []
    present = look.wording
    numeric = [name for name in vocabulary.open if not isinstance(present.families[name], Categorical)]
    free = [name for name in numeric if not vocabulary.stated[name].outliers]
    if present.outlying_rows:
        wording = present if look.drawn.fit.sums.outlying.sum() < 3 else _with_outlying_values(look)
        return [Lead("no outlying rows", replace(wording, outlying_rows=False), _BENEFIT_OF_DOUBT)]
    best = by_attribute[0] if by_attribute else Lead("", present, 0.0)
    families = best.wording.families
    tailed = [name for name in free if families[name].outliers or isinstance(families[name], StudentT)]
    tailed += [name for name in look.tail_hopes if families[name].factor]
    if len(tailed) < 2:
        return []
    newly_t = [name for name in tailed if isinstance(families[name], StudentT)]
    wording = best.wording.with_families({name: present.families[name] for name in newly_t})
    cells = [name for name in free if wording.families[name].outliers]
    wording = wording.with_families({n: changed(look, n, wording.families[n], outliers=False) for n in cells})
    mostly_outliers = len(cells) > len(newly_t)
    gain = best.gain * mostly_outliers + _BENEFIT_OF_DOUBT
    return [Lead("outlying rows", replace(wording, outlying_rows=True), gain)]
