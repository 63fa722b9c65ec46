"""A quick look at which terms each attribute might use, given its classes."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mmlseq.engine.states import most_states
from mmlseq.families import Categorical, Gaussian
from mmlseq.families.regression.least_squares import diagonal
from mmlseq.families.terms import Term, offset_term
from mmlseq.model.wording import naming
from mmlseq.model.wording.drawn import Drawn
from mmlseq.model.wording.selection import OWN, SHARED, Offers, savings, select
from mmlseq.model.wording.signs import Signs
from mmlseq.model.wording.vocabulary import FEW_LEVELS, Vocabulary
from mmlseq.search.racing import MANY_CLASSES

_FIRST_LAGS = 4  # more are offered as these are taken up
_MOST_LAGS = 14
_MOST_LEVEL_LAGS = 4
_SHORTLIST = 30  # terms
_CELLS_AT_ONCE = 2**22


class Response(NamedTuple):
    """One way to regress an attribute. A symbol has one for each ``level`` but the first."""

    name: Hashable
    base: Any
    switching: str = "intercept"
    level: int = 0


class Selection(NamedTuple):
    response: Response
    terms: list[Term]
    gains: list[float]  # nits that each saves


def screen(vocabulary: Vocabulary, drawn: Drawn, signs: Signs | None) -> list[Selection]:
    """With ``signs``, only the terms that they point to are tried."""
    responses = [response for name in vocabulary.open for response in _responses(vocabulary, drawn, name)]
    idle = [Selection(each, [], []) for each in responses if signs is not None and each.name not in signs.partners]
    responses = [each for each in responses if signs is None or each.name in signs.partners]
    size = max(_CELLS_AT_ONCE // max(len(drawn.sizes) * _SHORTLIST**2, 6 * len(drawn.rows)), 40)
    batches = [responses[at : at + size] for at in range(0, len(responses), size)]
    return idle + [
        each for batch in batches for each in _Screen(vocabulary, drawn, batch, signs).selections(len(batches))
    ]


def _responses(vocabulary: Vocabulary, drawn: Drawn, name: Hashable) -> Iterator[Response]:
    family: Any = drawn.shard.layout.families[name]
    if isinstance(family, Categorical):
        if len(family.levels) <= FEW_LEVELS:
            yield from (Response(name, family.plain(), level=level) for level in range(1, len(family.levels)))
        return
    # One family stands for those with a straight link, and one for those on logs.
    scales = {base.on_logs: base for base in reversed(vocabulary.options[name])}
    for base in (scales | {family.on_logs: family}).values():
        yield Response(name, base.plain())
        if isinstance(base, Gaussian) and _most_level_lags(vocabulary, drawn) and not vocabulary.stated[name].lags:
            yield Response(name, base.plain(), "level")


def _most_level_lags(vocabulary: Vocabulary, drawn: Drawn) -> int:
    """Each lag multiplies the hidden states by the number of classes, which must have room to grow."""
    fit = drawn.fit
    if not (vocabulary.rich and vocabulary.ordered and fit.order and 1 < fit.n_classes < MANY_CLASSES):
        return 0
    sizes = fit.hypothesis.n_stages * (fit.n_classes + 1) ** np.arange(2, 2 + _MOST_LEVEL_LAGS)
    return int(np.count_nonzero(sizes <= most_states(fit.problem.layout)))


class _Screen:
    def __init__(self, vocabulary: Vocabulary, drawn: Drawn, responses: list[Response], signs: Signs | None) -> None:
        self.signs = signs
        self.vocabulary = vocabulary
        self.drawn = drawn
        self.families: Any = drawn.shard.layout.families
        self.responses = responses
        offsets = vocabulary.inputs.offsets
        self._offset_nits = {} if offsets is None else dict(zip(offsets.names, offsets.nits.sum(0), strict=True))
        self._numbers: dict[Hashable, int] = {}
        self._values: list[np.ndarray] = []
        self._circular: list[bool] = []

    def selections(self, n_batches: int) -> list[Selection]:
        drawn = self.drawn
        candidates = list(map(self._candidates, self.responses))
        places = [
            [self._variable(each, term) for term in terms]
            for each, terms in zip(self.responses, candidates, strict=True)
        ]
        own = np.array([self._response(response) for response in self.responses])
        values = np.array(self._values)
        deviations = drawn.deviations(values, np.array(self._circular))
        squares = np.where(np.isnan(values), 0, values - np.nansum(values, 1, keepdims=True) / values.shape[1]) ** 2
        scatters = drawn.scatters(deviations / np.sqrt(squares.mean(1, keepdims=True) + 1e-200))
        n = drawn.sums(~np.isnan(values[own]))
        width = max(*map(len, candidates), 1)
        variables = np.array([row + [0] * (width - len(row)) for row in places], np.int64)
        offers = self._offers(candidates, width)
        kept = _shortlist(scatters, own, variables, n, offers)
        variables = np.column_stack([np.take_along_axis(variables, kept, 1), own])
        offers = Offers(*[np.take_along_axis(each, kept, 1) for each in offers])
        names = [response.name for response in self.responses]
        weights = np.array([n_batches / names.count(name) for name in names])
        blocks = scatters[:, variables[:, :, None], variables[:, None]].swapaxes(0, 1)
        uses, gains = select(blocks, n, offers, self.vocabulary.offered, weights)
        selections = []
        for row, response in enumerate(self.responses):
            used = np.flatnonzero(uses[row])
            terms = [replace(candidates[row][kept[row, at]], shared=bool(uses[row, at] == SHARED)) for at in used]
            selections.append(Selection(response, terms, gains[row, used].tolist()))
        return selections

    def _candidates(self, response: Response) -> list[Term]:
        """Its own lags come first, and in order."""
        vocabulary = self.vocabulary
        name = response.name
        base = response.base
        n_lags = min(max(self.families[name].lags + 3, _FIRST_LAGS), _MOST_LAGS)
        if response.switching == "level":
            n_lags = _most_level_lags(vocabulary, self.drawn)
        n_lags *= vocabulary.rich and vocabulary.ordered and not response.level
        stated = vocabulary.stated[name]
        terms = [term for lag in range(1, max(n_lags, stated.lags) + 1) for term in base.lag_terms(lag)]
        terms += stated.terms or ()
        terms += [term for term in [offset_term(name)] if term.column in self._offset_nits]
        if self.families[name].lags:  # the earlier value holds a covariate's earlier effect, which must be taken out
            used = {term.column for term in self.families[name].terms or ()}
            terms += [term for term in vocabulary.earlier_covariate_terms if term.column in used]
        for lag in (0, 1):
            for other in vocabulary.others(name, lag) if lag or self.signs is None else self.signs.partners[name]:
                terms += vocabulary.terms_of(other, lag, self.families[other], base)
        return list({term.key: term for term in [*terms, *vocabulary.covariate_terms]}.values())

    def _offers(self, candidates: list[list[Term]], width: int) -> Offers:
        shape = len(candidates), width
        offers = Offers(
            np.zeros(shape, np.int64), np.full(shape, np.inf), np.zeros(shape, bool), np.zeros(shape, np.int64)
        )
        for row, (response, terms) in enumerate(zip(self.responses, candidates, strict=True)):
            stated = {term.key: OWN + term.shared for term in self.vocabulary.stated[response.name].terms or ()}
            on_logs = response.base.on_logs
            offers.kinds[row, : len(terms)] = list(map(self.vocabulary.kind_of, terms))
            offers.details[row, : len(terms)] = [
                naming.term_cost(term, on_logs) + self._offset_nits.get(term.column, 0) for term in terms
            ]
            offers.follows[row, : len(terms)] = [term.column is None and term.lag > 1 for term in terms]
            offers.stated[row, : len(terms)] = [stated.get(term.key, 0) for term in terms] if stated else 0
        return offers

    def _variable(self, response: Response, term: Term) -> int:
        name = response.name
        from_level = term.column is None and response.switching == "level"
        key = name if term.column is None else term.column, term.lag, term.form, term.constant, from_level
        if key not in self._numbers:
            inputs = self.vocabulary.inputs
            rows = self.drawn.rows
            values = inputs.term_values(name, term, rows)
            if from_level:
                values = values - self.drawn.earlier_levels(inputs.term_values(name, Term(None), rows), rows, term.lag)
            self._numbers[key] = self._add(values, term.form == "angle")
        return self._numbers[key]

    def _response(self, response: Response) -> int:
        values = working_values(self.vocabulary, self.drawn, response.name, response.base, response.level)
        return self._add(values, hasattr(response.base, "unit"))

    def _add(self, values: np.ndarray, circular: bool) -> int:
        self._values.append(values)
        self._circular.append(circular)
        return len(self._values) - 1


def working_values(vocabulary: Vocabulary, drawn: Drawn, name: Hashable, base: Any, level: int = 0) -> np.ndarray:
    """Ordinary values on the scale of the link. A symbol gives whether it is one level rather than a later one."""
    inputs = vocabulary.inputs
    values = inputs.term_values(name, Term(None), drawn.rows)
    if level:
        return np.where(values >= level - 1, values == level - 1, np.nan)
    if getattr(drawn.shard.layout.families[name], "held", False):
        values = np.where(values == inputs.term_values(name, Term(None, 1), drawn.rows), np.nan, values)
    return base.lag_terms(1)[0].values(np.where(values == 0, np.nan, values) if hasattr(base, "zeros") else values)


def _shortlist(
    scatters: np.ndarray, own: np.ndarray, variables: np.ndarray, n: np.ndarray, offers: Offers
) -> np.ndarray:
    """The places of the terms that must be considered, and of those that do most by themselves."""
    cross = scatters[:, own[:, None], variables].swapaxes(0, 1)
    spreads = diagonal(scatters)
    alone = savings(cross, spreads[:, variables].swapaxes(0, 1), spreads[:, own].T[..., None], n[..., None])
    needed = (offers.stated > 0) | ((offers.kinds == naming.LAGS) & np.isfinite(offers.details))
    scores = np.where(needed, np.inf, np.maximum(*alone) - offers.details)
    return np.sort(np.argsort(-scores, axis=1, kind="stable")[:, : max(_SHORTLIST, needed.sum(1).max())], axis=1)
