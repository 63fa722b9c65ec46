"""What the rows of a fit's classes still show, by quick and hopeful measures."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mmlseq.families import Categorical
from mmlseq.families.terms import Term
from mmlseq.model.wording import naming
from mmlseq.model.wording.drawn import Drawn
from mmlseq.model.wording.individuals import offsets_on_offer
from mmlseq.model.wording.screening import Selection, screen, working_values
from mmlseq.model.wording.signs import Signs, signs_of
from mmlseq.model.wording.vocabulary import FEW_LEVELS, WIDE, Vocabulary
from mmlseq.model.wording.wording import Wording

_WORTH_WEIGHING = 4.0  # nits
_MOST_LEADERS = 8


class Look:
    def __init__(self, vocabulary: Vocabulary, drawn: Drawn) -> None:
        self.vocabulary = vocabulary
        self.drawn = drawn
        vocabulary.inputs.offsets = offsets_on_offer(vocabulary, drawn)
        self.wording = replace(Wording.of(drawn.fit.problem), offsets=vocabulary.inputs.offsets)

    @cached_property
    def selections(self) -> dict[Hashable, list[Selection]]:
        selections: dict[Hashable, list[Selection]] = {name: [] for name in self.vocabulary.open}
        for selection in screen(self.vocabulary, self.drawn, self.signs):
            selections[selection.response.name].append(selection)
        return selections

    @cached_property
    def signs(self) -> Signs | None:
        """Only for a table so wide that screening every term would be slow."""
        vocabulary = self.vocabulary
        if len(vocabulary.open) <= WIDE:
            return None
        return signs_of(vocabulary, self.drawn, *self.scores[:2])

    @cached_property
    def has_words(self) -> bool:
        return bool(self.vocabulary.words(self.wording)[0].any())

    def is_idle(self, name: Hashable) -> bool:
        """Whether an attribute of a wide table shows nothing at all."""
        hopeful = (
            name in self.tail_hopes or name in self.held_hopes or isinstance(self.wording.families[name], Categorical)
        )
        return self.signs is not None and not hopeful and not any(each.terms for each in self.selections[name])

    def on_own_scale(self, name: Hashable) -> list[Selection]:
        on_logs = self.wording.families[name].on_logs
        return [each for each in self.selections[name] if each.response.base.on_logs == on_logs]

    @cached_property
    def scores(self) -> tuple[list[Hashable], np.ndarray, np.ndarray]:
        """Variables in units of their classes' sds: each one's attribute, its scores, and its count in each class."""
        drawn = self.drawn
        names = []
        values = [np.empty((0, len(drawn.rows)))]
        for name in self.vocabulary.open:
            family = self.wording.families[name]
            n_levels = len(getattr(family, "levels", ()))
            levels = range(1, n_levels * (n_levels <= FEW_LEVELS)) if isinstance(family, Categorical) else [0]
            names += [name] * len(levels)
            values += [working_values(self.vocabulary, drawn, name, family.plain(), level)[None] for level in levels]
        joined = np.concatenate(values)
        circular = np.array([hasattr(self.wording.families[name], "unit") for name in names], bool)
        deviations = drawn.deviations(joined, circular)
        for at, name in enumerate(names):
            if self.wording.families[name].lags and not isinstance(self.wording.families[name], Categorical):
                deviations[at] = self._less_memory(name, deviations[at]) * ~np.isnan(joined[at])
        counts = drawn.sums(~np.isnan(joined))
        sds = np.sqrt(drawn.sums(deviations**2) / np.maximum(counts, 1))
        least = 1e-9 * np.fmax.reduce(np.abs(joined), axis=1, initial=0)[:, None] + 1e-150
        return names, deviations / drawn.by_row(np.where(sds > least, sds, np.inf)), counts

    def _less_memory(self, name: Hashable, deviations: np.ndarray) -> np.ndarray:
        """What a regression on the row before leaves."""
        drawn = self.drawn
        term = self.wording.families[name].lag_terms(1)[0]
        values = self.vocabulary.inputs.term_values(name, term, drawn.rows)
        before = drawn.deviations(values[None], np.array([term.form == "angle"]))[0]
        return deviations - before * drawn.by_row(drawn.sums(before * deviations) / (drawn.sums(before**2) + 1e-300))

    @cached_property
    def tail_hopes(self) -> dict[Hashable, float]:
        """From the classes' excess kurtosis, which overstates what any tails could save."""
        names, scores, counts = self.scores
        excess = self.drawn.sums((scores * scores) ** 2) / np.maximum(counts, 1) - 3 * counts / (counts + 2)
        hopes = (counts * np.maximum(excess, 0) ** 2 / 48).sum(1) - counts.shape[1] / 4
        families = self.wording.families
        numeric = [not isinstance(families[name], Categorical) and self.vocabulary.rich for name in names]
        return {
            name: hope for name, hope, ok in zip(names, hopes, numeric, strict=True) if ok and hope > _WORTH_WEIGHING
        }

    @cached_property
    def held_hopes(self) -> dict[Hashable, float]:
        """From how much more often a value is the last row's than that of another row of its class."""
        if not (self.vocabulary.rich and self.vocabulary.ordered):
            return {}
        rows = self.drawn.rows
        others = np.lexsort((self.drawn.random.random(len(rows)), self.drawn.path[rows]))
        hopes = {}
        for name in self.vocabulary.open:
            values = self.vocabulary.inputs.term_values(name, Term(None), rows)
            repeats = np.count_nonzero(self._repeats(name))
            by_chance = np.count_nonzero(values == values[others]) + 1
            hope = (repeats - by_chance) * np.log(max(repeats / by_chance, 1))
            if hope > _WORTH_WEIGHING:
                hopes[name] = hope
        return hopes

    def leaders(self, name: Hashable) -> list[Hashable]:
        """The earlier attribute, if there is one, whose repeats best go with this one's."""
        families = self.wording.families
        earlier = [other for other in self.vocabulary.others(name, 0) if other in self.held_hopes]
        earlier = [other for other in earlier if not isinstance(families[other], Categorical)][:_MOST_LEADERS]
        repeats = self._repeats(name)
        return sorted(earlier, key=lambda other: np.count_nonzero(self._repeats(other) != repeats))[:1]

    def _repeats(self, name: Hashable) -> np.ndarray:
        now, before = (self.vocabulary.inputs.term_values(name, Term(None, lag), self.drawn.rows) for lag in (0, 1))
        return now == before

    @property
    def same_row_gain(self) -> float:
        """About what the correlations within a row are worth, by a slope for each."""
        gain = 0.0
        for name in self.selections:
            for selection in self.on_own_scale(name):
                pairs: Any = zip(selection.terms, selection.gains, strict=True)
                own = [nits for term, nits in pairs if self.vocabulary.kind_of(term) == naming.SAME_ROW]
                gain += sum(own) * (selection.response.switching == "intercept")
        return gain

    @property
    def hope(self) -> float:
        """The most that rewording the attributes of a plain fit is likely to save."""
        symbols = [name for name in self.selections if isinstance(self.wording.families[name], Categorical)]
        if symbols and self.vocabulary.ordered:  # their tables are quicker to weigh than to guess
            return np.inf
        gains = [[sum(each.gains) for each in own] for own in self.selections.values()]
        of_terms = sum(
            sum(own) if name in symbols else max(own) for name, own in zip(self.selections, gains, strict=True)
        )
        return of_terms + sum(self.tail_hopes.values()) + sum(self.held_hopes.values())
