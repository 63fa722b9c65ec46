"""Leads that give each attribute the best of several families: with other terms, tails, outliers or held values."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mmlseq.families import Categorical, Gaussian, StudentT
from mmlseq.families.dependent import FACTOR_LABEL
from mmlseq.families.regression import is_rich
from mmlseq.families.terms import MOST_LEVELS, Term
from mmlseq.model.wording import naming
from mmlseq.model.wording.look import Look
from mmlseq.model.wording.weighing import weigh
from mmlseq.model.wording.wording import Lead, Wording, with_tails


def attribute_leads(look: Look, wording: Wording) -> list[Lead]:
    """All the changes that seem to pay and, in case one of them misleads, only the surest."""
    vocabulary = look.vocabulary
    variants = {name: list(dict.fromkeys(_variants(look, name, wording.families[name]))) for name in vocabulary.open}
    variants = {name: families for name, families in variants.items() if len(families) > 1}
    if not variants:
        return []
    pairs = [(name, family) for name, families in variants.items() for family in families]
    ends = np.cumsum(list(map(len, variants.values())))
    nits = dict(zip(variants, np.split(weigh(vocabulary.inputs, look.drawn, pairs), ends[:-1]), strict=True))
    chosen = _choose(look, wording, variants, nits)
    gains = {name: nits[name][0] - nits[name][at] for name, at in chosen.items() if at}
    ranked = sorted(gains, key=lambda name: -gains[name])
    return [
        Lead(
            "attributes",
            wording.with_families({n: variants[n][chosen[n]] for n in names}),
            sum(map(gains.__getitem__, names)),
        )
        for names in ([ranked, ranked[: len(ranked) // 3 + 1]] if len(ranked) > 1 else [ranked])
        if names
    ]


def _choose(
    look: Look, wording: Wording, variants: dict[Hashable, list[Any]], nits: dict[Hashable, np.ndarray]
) -> dict[Hashable, int]:
    """A word is cheaper to name if other attributes use its kind, so each choice is gone over given the others."""
    vocabulary = look.vocabulary
    counts = {}
    lengths = {}
    for name, families in variants.items():
        words = [vocabulary.words_of(name, family) for family in families]
        counts[name] = np.array([own for own, _ in words])
        lengths[name] = nits[name] + [details for _, details in words]
    chosen = {name: int(own.argmin()) for name, own in lengths.items()}
    total = vocabulary.words(wording)[0] + sum(counts[name][at] - counts[name][0] for name, at in chosen.items())
    for name in [*variants] * 2:
        totals = total - counts[name][chosen[name]] + counts[name]
        chosen[name] = int((lengths[name] + vocabulary.cost_of_counts(totals)).argmin())
        total = totals[chosen[name]]
    return chosen


def _variants(look: Look, name: Hashable, family: Any) -> Iterator[Any]:
    """The present one comes first."""
    yield family
    if look.is_idle(name) and not look.has_words:
        return
    yield from (_for_symbols if isinstance(family, Categorical) else _for_numbers)(look, name, family)


def _for_symbols(look: Look, name: Hashable, family: Categorical) -> Iterator[Any]:
    vocabulary = look.vocabulary
    base = family.plain()
    terms = {term.key: term for selection in look.selections[name] for term in selection.terms}
    yield _worded(look, name, base, list(terms.values()), family)
    yield _worded(look, name, base, [], family)
    if vocabulary.rich and vocabulary.ordered and not family.factor and 1 < len(base.levels) <= MOST_LEVELS:
        yield replace(base, lags=1)
        yield replace(base, held=True)


def _for_numbers(look: Look, name: Hashable, family: Any) -> Iterator[Any]:
    vocabulary = look.vocabulary
    stated = vocabulary.stated[name]
    selections = look.selections[name]
    best = max(look.on_own_scale(name), key=lambda selection: sum(selection.gains))
    # Exceptions would take the factor from its closed form to a grid.
    exceptions = vocabulary.rich and not family.factor
    # Tails may show only once the terms have taken their share of the spread.
    tailed = exceptions and (name in look.tail_hopes or bool(best.terms) or is_rich(family))
    bases = [family.plain()]
    # While the wording is plain, the contest of families sees to those that gain no words.
    has_rivals = any(type(base) is not type(family) for base in vocabulary.options[name])
    if has_rivals and (look.has_words or tailed or any(each.terms for each in selections)):
        bases += vocabulary.options[name]
    if tailed and vocabulary.offers_tails(name):
        bases += [with_tails(base) for base in bases if type(base) is Gaussian]
    for base in bases:
        for selection in selections:
            level = selection.response.switching == "level"
            if selection.response.base.on_logs == base.on_logs and (selection.terms or not level):
                yield _worded(look, name, base, selection.terms, family, switching=selection.response.switching)
    like_best = {"terms": best.terms, "like": family, "switching": best.response.switching}
    if tailed and not stated.outliers:
        yield _worded(look, name, family.plain(), **like_best, outliers=not family.outliers)
        others = [base for base in bases if isinstance(base, Gaussian) and isinstance(family, Gaussian)]
        yield from (_worded(look, name, base, **like_best, outliers=not isinstance(base, StudentT)) for base in others)
    if exceptions and not stated.held and (family.held or name in look.held_hopes):
        # Repeats look like memory, so holding is also tried without any.
        timeless = [term for term in best.terms if not term.lag or term in (stated.terms or ())]
        yield _worded(look, name, family.plain(), **like_best, held=False, held_with=None)
        for leader in (None, *look.leaders(name)):
            yield _worded(look, name, family.plain(), timeless, family, held=True, held_with=leader)
            yield _worded(look, name, family.plain(), **like_best, held=True, held_with=leader)


def _worded(look: Look, name: Hashable, base: Any, terms: list[Term], like: Any, **changes: Any) -> Any:
    """With the other settings of ``like``. The hidden factor takes the place of slopes within the row."""
    vocabulary = look.vocabulary
    terms = [replace(base.lag_terms(t.lag)[0], shared=t.shared) if t.column is None else t for t in terms]
    if like.factor:
        stated = {term.key for term in vocabulary.stated[name].terms or ()}
        terms = [term for term in terms if vocabulary.kind_of(term) != naming.SAME_ROW or term.key in stated]
    settings = {"outliers": like.outliers, "factor": like.factor, "shared": like.shares(FACTOR_LABEL)}
    settings["held"] = like.held and not isinstance(like, Categorical)
    settings["held_with"] = like.held_with
    return vocabulary.worded(name, base, terms, **settings | changes)


def changed(look: Look, name: Hashable, family: Any, **changes: Any) -> Any:
    """The same family and terms, with other settings."""
    like = replace(family, factor=changes.get("factor", family.factor))
    return _worded(look, name, family.plain(), list(family.terms or ()), like, switching=family.switching, **changes)
