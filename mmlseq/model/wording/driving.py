"""Leads that change which of the offered covariates drive the transitions and the starts.

One pass with every term on offer gives each cell's scores and information, and from those any subset can be judged.
"""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mmlseq.engine.drivers import Drivers
from mmlseq.engine.states import MOST_DRIVEN_STATES, n_states
from mmlseq.engine.tilts import ByCell, no_tilts, subset_savings, with_terms
from mmlseq.families.terms import Term
from mmlseq.model.wording.vocabulary import Vocabulary
from mmlseq.model.wording.wording import Lead, Wording
from mmlseq.search.descent import Fit
from mmlseq.search.racing import CLOSE_ENOUGH, MANY_CLASSES

Word = tuple[Term, ...]  # the terms that come and go together, such as a cycle's cosine and sine

_BENEFIT_OF_DOUBT = 2.0  # nits; only a race can tell
_LOWER_POWER = {"square": "linear", "cube": "square"}


def driver_leads(vocabulary: Vocabulary, fit: Fit) -> list[Lead]:
    """The best set of terms and, in case that misleads, just the first step towards it."""
    too_many = fit.n_classes >= MANY_CLASSES or n_states(fit.problem.layout, fit.hypothesis) > MOST_DRIVEN_STATES
    if not vocabulary.driver_words or (too_many and fit.order):
        return []
    wording = Wording.of(fit.problem)
    stated = vocabulary.first.drivers
    if fit.n_classes == 1:
        return [Lead("drivers", replace(wording, drivers=stated), 0.0)]
    judge = _Judge(vocabulary, fit)
    steps = list(judge.descend(wording.drivers))
    gains = [judge.saving(drivers) - judge.saving(wording.drivers) for drivers in steps]
    leads = [
        Lead("drivers", replace(wording, drivers=drivers), gain + _BENEFIT_OF_DOUBT)
        for drivers, gain in zip(steps, gains, strict=True)
    ]
    return leads[:1] + leads[1:][-1:]


def abundance_leads(fit: Fit) -> list[Lead]:
    """Rows that are sorted by a covariate look like a chain that it drives, though they may be independent."""
    wording = Wording.of(fit.problem)
    drivers = wording.drivers
    if not drivers.transitions or fit.problem.layout.class_lags or fit.hypothesis.n_stages > 1:
        return []
    moved = _with(replace(drivers, transitions=()), "starts", drivers.transitions)
    at_most = fit.parts.get("transitions", 0) + fit.parts["effects"]
    return [Lead("abundances", replace(wording, drivers=moved), at_most, independent=True)]


class _Judge:
    def __init__(self, vocabulary: Vocabulary, fit: Fit) -> None:
        self.vocabulary = vocabulary
        self.wording = Wording.of(fit.problem)
        self.places = ["transitions"] * fit.order + ["starts"] * vocabulary.offers_starts(fit.order)
        present = self.wording.drivers
        self.all = present
        for place in self.places:
            for word in vocabulary.driver_words:
                self.all = _with(self.all, place, word)
        self.certainties = fit.sums.certainties
        self.sums = self._pass(fit, present)
        self.saving = functools.cache(self._saving)

    def _pass(self, fit: Fit, present: Drivers) -> ByCell:
        problem = fit.problem
        tilts = with_terms(fit.hypothesis.tilts or no_tilts(present, 1, fit.n_classes), present, self.all)
        shard = self.vocabulary.sample.with_offsets(problem.offsets).load(problem.layout.with_drivers(self.all))
        sums = shard.sweep(replace(fit.hypothesis, tilts=tilts), CLOSE_ENOUGH).tilts
        assert sums is not None
        return sums

    def _saving(self, drivers: Drivers) -> float:
        return subset_savings(self.all, drivers, self.sums, self.certainties)

    def descend(self, drivers: Drivers) -> Iterator[Drivers]:
        """Add or drop a word at a time, for as long as that seems to pay. A first step may be a near miss."""
        length = self._length(drivers) + _BENEFIT_OF_DOUBT
        while (best := min(self._neighbours(drivers), key=self._length, default=None)) is not None:
            if self._length(best) >= length:
                return
            length = min(self._length(best), self._length(drivers))
            drivers = best
            yield drivers

    def _length(self, drivers: Drivers) -> float:
        return self.vocabulary.cost(replace(self.wording, drivers=drivers)) - self.saving(drivers)

    def _neighbours(self, drivers: Drivers) -> Iterator[Drivers]:
        """A power comes with the lower ones, and goes before them."""
        words = self.vocabulary.driver_words
        for place in ("transitions", "starts"):
            stated = _keys(getattr(self.vocabulary.first.drivers, place))
            used = _keys(getattr(drivers, place))
            for word in words:
                lower = _lower_powers(word, words)
                needed = any(other[0].key in used and word in _lower_powers(other, words) for other in words)
                if word[0].key in used and word[0].key not in stated and not needed:
                    kept: Any = tuple(term for term in getattr(drivers, place) if term.key not in _keys(word))
                    yield replace(drivers, **{place: kept})
                elif word[0].key not in used and place in self.places:
                    yield _with(drivers, place, sum([*lower, word], ()))


def _lower_powers(word: Word, words: list[Word]) -> list[Word]:
    form = _LOWER_POWER.get(word[0].form)
    below = [other for other in words if (other[0].column, other[0].form) == (word[0].column, form)][:1]
    return [*_lower_powers(below[0], words), *below] if below else []


def _keys(terms: Word) -> set[tuple[object, ...]]:
    return {term.key for term in terms}


def _with(drivers: Drivers, place: str, terms: Word) -> Drivers:
    own = getattr(drivers, place)
    return replace(drivers, **{place: own + tuple(term for term in terms if term.key not in _keys(own))})
