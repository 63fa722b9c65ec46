"""The words that a fit may use, what it costs to name them, and the problem that each wording poses."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mmlseq.engine.drivers import Drivers
from mmlseq.engine.dynamics import Durations
from mmlseq.engine.inputs import columns_of, sending_order
from mmlseq.engine.layout import Layout
from mmlseq.engine.problem import Problem
from mmlseq.engine.scaling import Scales
from mmlseq.engine.tables import TableSource
from mmlseq.families import Categorical, Gaussian, StudentT
from mmlseq.families.broad import has_broad
from mmlseq.families.dependent import as_given, given_column, given_terms
from mmlseq.families.regression import computing, has_link, is_rich
from mmlseq.families.terms import Term, log_term, terms_for
from mmlseq.model.request import Candidates, Request
from mmlseq.model.wording import naming
from mmlseq.model.wording.inputs import Inputs
from mmlseq.model.wording.wording import Wording

# The shapes of visit on offer: the number of stages, and whether some visits are brief.
VISITS = ((1, True), (2, False), (3, False), (3, True), *((stages, False) for stages in (4, 6, 8, 12, 16, 24, 32)))
FEW_LEVELS = 8  # a symbol with more neither regresses nor is regressed on
_MOST_FOR_SAME_ROW = 256  # attributes; wider tables are left to the hidden factor
WIDE = 24  # attributes, past which none depends on another's earlier value
_MOST_FOR_OFFSETS = 16  # attributes; the time to learn their offsets goes as the square
_PROBLEMS_KEPT = 3
_FEWEST_STARTS = 10  # sequences, for covariates to be tried on their first rows


class Vocabulary:
    """``options`` are each attribute's candidate families. ``ordered`` says whether rows may depend on earlier ones."""

    def __init__(
        self, options: dict[Hashable, Candidates], request: Request, sample: TableSource, scales: Scales, ordered: bool
    ) -> None:
        self.options: dict[Hashable, dict[Any, float]] = options
        self.request = request
        self.sample = sample
        self.rich = not request.plain
        self.ordered = ordered and len(sample.sequences.lengths) < sample.n_rows
        self.stated: dict[Hashable, Any] = {name: next(iter(families)) for name, families in options.items()}
        self._scales = scales
        self.inputs = Inputs(sample, scales, self.stated)
        drivers = scales.drivers(request.transitions_given, request.starts_given)
        self.first = Wording(self.stated, bool(request.outlying_rows), request.first_chain, drivers)
        self._problems: dict[Hashable, Problem] = {}
        self._terms: dict[Any, list[Term]] = {}

    # What is on offer

    @cached_property
    def open(self) -> list[Hashable]:
        """The attributes that may be reworded, each after those on which it may depend within a row."""
        if not (self.rich or self.request.covariates or self.offers_offsets):
            return []
        symbols_first = sorted(self.stated, key=lambda name: not isinstance(self.stated[name], Categorical))
        inputs = {name: computing(self.stated[name]).inputs for name in symbols_first}
        stated_order = any(each.lag == 0 for own in inputs.values() for each in own)
        order = sending_order(inputs)
        return [name for name in (order if stated_order else symbols_first) if self._is_open(name)]

    def _is_open(self, name: Hashable) -> bool:
        family = self.stated[name]
        if not has_link(family) or str(name) in self.request.settled or getattr(family, "open", False):
            return False
        return family.switching != "level" and not (isinstance(family, Categorical) and is_rich(family))

    @property
    def offers_rows(self) -> bool:
        free = self.rich and self.request.outlying_rows is None and not self.request.settled
        return free and len(self.stated) > 1 and all(map(has_broad, self.stated.values()))

    @property
    def offers_durations(self) -> bool:
        wanted = self.rich if self.request.durations is None else self.request.durations
        return wanted and self.ordered and self.request.chain is None

    @property
    def offers_offsets(self) -> bool:
        by_default = self.rich and len(self.stated) <= _MOST_FOR_OFFSETS
        wanted = by_default if self.request.individuals is None else self.request.individuals
        return wanted and 1 < len(self.sample.individual_edges) - 1 <= self.sample.n_rows // 2

    def offers_starts(self, order: int) -> bool:
        return not order or len(self.sample.individual_edges) > _FEWEST_STARTS

    @property
    def offers_anything(self) -> bool:
        return bool(self.open or self.request.covariates) or self.offers_rows or self.offers_durations

    def offers_tails(self, name: Hashable) -> bool:
        """A family that the user has declared stays."""
        return self.rich and self.request.attributes[name] is None and Gaussian in map(type, self.options[name])

    def others(self, name: Hashable, lag: int) -> list[Hashable]:
        """The attributes on whose values, in the same row or the one before, this one's may depend."""
        if not self.rich or len(self.open) > (WIDE if lag else _MOST_FOR_SAME_ROW):
            return []
        names = [other for other in self.open if other != name] if lag else self.open[: self.open.index(name)]
        return [other for other in names if self.ordered or not lag]

    def terms_of(self, column: Hashable, lag: int, family: Any, response: Any) -> list[Term]:
        """How an attribute of this family acts on another."""
        logged = response.on_logs and family.on_logs
        key = column, lag, logged and type(family), hasattr(response, "unit")
        if key not in self._terms:
            many = len(getattr(family, "levels", ())) > FEW_LEVELS
            terms = [] if many else terms_for(column, lag, family, response)
            self._terms[key] = [log_term(column, lag, family)] if logged else terms
        return self._terms[key]

    @cached_property
    def covariate_terms(self) -> list[Term]:
        """A number may act in a straight line, or bend once or twice."""
        given = as_given(self.request.covariates)
        terms = given_terms(given, self.inputs.kinds(map(given_column, given)))
        straight = [self.inputs.scaled(None, term) for term in terms if term.form == "linear"]
        curved = [term for term in straight if self.inputs.n_values(term.column) > 3]
        return terms + [Term(term.column, 0, form, term.middle) for form in ("square", "cube") for term in curved]

    @cached_property
    def driver_words(self) -> list[tuple[Term, ...]]:
        """The same terms for the transitions and the starts, where those of a cycle or a symbol go together."""
        words: dict[Hashable, list[Term]] = {}
        for term in self._scales.rescaled(Drivers(tuple(self.covariate_terms))).transitions:
            together = {"sin": ("cos", term.constant), "level": "level"}.get(term.form, (term.form, term.constant))
            words.setdefault((term.column, term.lag, together), []).append(term)
        return list(map(tuple, words.values()))

    @cached_property
    def earlier_covariate_terms(self) -> list[Term]:
        straight = [term for term in self.covariate_terms if term.form in ("linear", "level") and not term.lag]
        return [replace(term, lag=1) for term in straight if self.ordered]

    def kind_of(self, term: Term) -> int:
        if term.form == "offset":
            return naming.OFFSETS
        if term.column is None:
            return naming.LAGS
        if term.column not in self._modelled:
            return naming.COVARIATES
        return naming.ROW_BEFORE if term.lag else naming.SAME_ROW

    @cached_property
    def _modelled(self) -> set[Hashable]:
        return {column for name in self.stated for column in columns_of(name)}

    # Naming

    @cached_property
    def offered(self) -> np.ndarray:
        """How many words there are of each kind."""
        counts = np.zeros(len(naming.KINDS))
        n = len(self.open)
        counts[naming.COVARIATES] = n * len(self.covariate_terms + self.earlier_covariate_terms)
        counts[[naming.OUTLIERS, naming.FACTOR]] = n * self.rich
        counts[[naming.LAGS, naming.HELD]] = n * (self.rich and self.ordered)
        counts[naming.TAILS] = sum(map(self.offers_tails, self.open))
        counts[naming.OUTLYING_ROWS] = self.offers_rows
        counts[naming.DURATIONS] = self.offers_durations and not self.request.durations
        counts[naming.OFFSETS] = n * self.offers_offsets
        counts[naming.ON_TRANSITIONS] = len(self.driver_words) * self.ordered
        counts[naming.ON_STARTS] = len(self.driver_words)
        widths = {name: len(self.terms_of(name, 0, self.stated[name], Gaussian())) for name in self.open}
        for kind, lag in ((naming.SAME_ROW, 0), (naming.ROW_BEFORE, 1)):
            counts[kind] = sum(widths[other] for name in self.open for other in self.others(name, lag))
        return counts

    def words_of(self, name: Hashable, family: Any) -> tuple[np.ndarray, float]:
        """How many words of each kind an attribute uses beyond those stated, and the nits for their details."""
        counts = np.zeros(len(naming.KINDS))
        stated = self.stated[name]
        kind = Gaussian if type(family) is StudentT and type(stated) is not StudentT else type(family)
        nits = next(cost for option, cost in self.options[name].items() if type(option) is kind)
        if family is stated or not is_rich(family):
            return counts, nits
        known = {term.key for term in stated.terms or ()}
        for term in family.terms or ():
            if term.key not in known:
                counts[self.kind_of(term)] += 1
                nits += naming.term_cost(term, family.on_logs)
        counts[naming.LAGS] = family.lags > stated.lags
        counts[naming.TAILS] = kind is not type(family)
        for word, setting in ((naming.OUTLIERS, "outliers"), (naming.HELD, "held"), (naming.FACTOR, "factor")):
            counts[word] = getattr(family, setting) > getattr(stated, setting)
        nits += counts[naming.HELD] * (naming.BIT + math.log(len(self.open)) * (family.held_with is not None))
        nits += naming.BIT * counts[naming.FACTOR] + naming.switching_cost(family.switching) * counts[naming.LAGS]
        return counts, nits

    def words(self, wording: Wording) -> tuple[np.ndarray, float]:
        each = [self.words_of(name, family) for name, family in wording.families.items()]
        counts = np.sum([counts for counts, _ in each], axis=0)
        staged = self.offers_durations and isinstance(wording.chain, Durations)
        counts[naming.OUTLYING_ROWS] = wording.outlying_rows and self.offers_rows
        counts[naming.DURATIONS] = staged and not self.request.durations
        for kind, place in ((naming.ON_TRANSITIONS, "transitions"), (naming.ON_STARTS, "starts")):
            used, stated = ({term.key for term in getattr(each.drivers, place)} for each in (wording, self.first))
            counts[kind] = sum(word[0].key in used - stated for word in self.driver_words)
        return counts, math.fsum(nits for _, nits in each) + staged * math.log(len(VISITS))

    def cost_of_counts(self, counts: np.ndarray) -> np.ndarray:
        """A first bit says whether any word is used at all."""
        if not self.offers_anything:
            return np.zeros(counts.shape[:-1])
        return naming.BIT + counts.any(-1) * naming.subset_costs(self.offered, counts).sum(-1)

    def cost(self, wording: Wording) -> float:
        counts, nits = self.words(wording)
        return nits + float(self.cost_of_counts(counts))

    # From words to families and problems

    def worded(self, name: Hashable, base: Any, terms: Iterable[Term], **settings: Any) -> Any:
        """A candidate family with these terms, and settings as `Dependent` takes them."""
        switching = settings.pop("switching", "intercept")
        terms = list(terms)
        if not (terms or is_rich(base) or any(settings.values())):
            return base
        family = replace(self.inputs.placed(name, base), **settings)
        family = family.with_terms(self.inputs.scaled(name, term) for term in terms)
        if not is_rich(family):
            return base
        return replace(family, switching=switching) if family.lags and switching == "level" else family

    def problem(self, wording: Wording, guess: np.ndarray | None = None) -> Problem:
        key = wording.key
        if key not in self._problems:
            layout = Layout(wording.families, wording.outlying_rows, wording.drivers)
            shard = self.sample.with_offsets(wording.offsets).load(layout)
            self._problems = dict(list(self._problems.items())[1 - _PROBLEMS_KEPT :])
            self._problems[key] = Problem(shard, None, self.cost(wording), wording.chain, guess, wording.offsets)
        return self._problems[key]
