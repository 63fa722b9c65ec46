"""The settings by which a family's values depend on inputs, or have exceptions. ``regression`` computes with them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from operator import attrgetter
from typing import Any, Self

from mmlseq.base.errors import InputError, require_count
from mmlseq.base.limits import refuse_above
from mmlseq.families.columns import Survey
from mmlseq.families.family import Family
from mmlseq.families.terms import MOST_TERMS, Cycle, Term, cycle_terms, extent_of, log_term, terms_for

FACTOR_LABEL = "factor"
MOST_CLASS_LAGS = 6


@dataclass(frozen=True, repr=False)
class Dependent(Family):
    """The keywords that every family of one column takes.

    Parameters
    ----------
    lags : int
        How many earlier rows the value regresses on. A symbol with one lag has a table for each symbol before.
    given : list
        Other inputs: a column's name, (name, lag) for its value some rows earlier, or a `Cycle`.
    shared : bool or list
        The inputs whose slopes are the same in every class: all, or those listed, such as "lag 1" or a column's name.
    switching : {"intercept", "level"}
        With "level", it is the deviations from each row's own class's level that regress on earlier ones, as in
        Hamilton's model. The value then jumps when the class changes, rather than drift to its new level.
    factor : bool
        Whether the value also depends on a hidden normal factor, which it shares with other attributes of its row.
    outliers : bool
        Whether a value may be an outlier, from a broad distribution that belongs to no class.
    held : bool
        Whether a value may be the last row's, repeated.
    held_with : column name, optional
        If given, a value is held only when this column of numbers repeats too, as when a whole sensor freezes.
    """

    _: KW_ONLY
    lags: int = 0
    given: Any = ()
    shared: Any = False
    switching: str = "intercept"
    factor: bool = False
    outliers: bool = False
    held: bool = False
    held_with: Hashable | None = None
    # What the settings above amount to, once the columns have been seen; and where the values lie, on their scale.
    terms: Any = field(default=None, repr=False)
    middle: float = field(default=0.0, repr=False)
    spread: float = field(default=1.0, repr=False)
    # A stated model may not say how to go without an input. It then takes the rows that lack one as given.
    conditional: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_plain:
            return
        require_count(self.lags, "lags", least=0)
        refuse_above(MOST_TERMS, self.lags, "lags")
        if self.switching not in ("intercept", "level"):
            raise InputError(f'switching must be "intercept" or "level", not {self.switching!r}')
        if self.switching == "level" and not 0 < self.lags <= MOST_CLASS_LAGS:
            raise InputError(f"a level that switches needs from 1 to {MOST_CLASS_LAGS} lags")
        if self.held_with is not None and not self.held:
            raise InputError("held_with needs held=True")
        object.__setattr__(self, "given", as_given(self.given))
        if not isinstance(self.shared, bool):
            object.__setattr__(self, "shared", (self.shared,) if isinstance(self.shared, str) else tuple(self.shared))
        if self.terms is not None:
            terms = tuple(Term(**term) if isinstance(term, Mapping) else term for term in self.terms)
            current = _summary(terms) == (self.lags, set(self.given))
            object.__setattr__(self, "terms", terms if current else None)

    def __repr__(self) -> str:
        own = [each for each in fields(self) if each.repr and not each.kw_only]
        changed = [each for each in fields(Dependent) if each.repr and getattr(self, each.name) != each.default]
        shown = [f"{each.name}={getattr(self, each.name)!r}" for each in (*own, *changed)]
        return f"{type(self).__name__}({', '.join(shown)})"

    @property
    def is_plain(self) -> bool:
        """Whether it has none of these settings."""
        return _settings_of(self) == _PLAIN_SETTINGS

    def plain(self) -> Self:
        return replace(self, **_PLAIN)

    @property
    def on_logs(self) -> bool:
        """Whether inputs act on the log of the mean."""
        return hasattr(self, "zeros") or getattr(self, "discrete", False)

    def lag_terms(self, lag: int) -> list[Term]:
        return [log_term(None, lag, self)] if self.on_logs else terms_for(None, lag, self, self)

    def all_terms(self, kinds: Mapping[Hashable, Any] | None = None) -> tuple[Term, ...]:
        """``kinds`` has a family for each column that holds symbols or angles."""
        if self.terms is not None:
            return self.terms
        terms = [term for lag in range(1, self.lags + 1) for term in self.lag_terms(lag)]
        terms += given_terms(self.given, kinds or {}, self)
        refuse_above(MOST_TERMS, len(terms), "terms in one attribute")
        if not isinstance(self.shared, bool):
            known = {FACTOR_LABEL, *(name for term in terms for name in (term.label, term.column))}
            if unknown := [name for name in self.shared if name not in known]:
                raise InputError(f"{unknown[0]!r} cannot be shared, since it is not one of the attribute's inputs")
        return tuple(replace(term, shared=self.shares(term.label) or self.shares(term.column)) for term in terms)

    def shares(self, name: Hashable) -> bool:
        return self.shared if isinstance(self.shared, bool) else name in self.shared

    def with_terms(self, terms: Iterable[Term]) -> Self:
        """With just these, and the settings that say so. Its own lags must run from 1 up."""
        ordered = tuple(sorted(terms, key=lambda term: term.lag if term.column is None else MOST_TERMS + 1))
        lags, _ = _summary(ordered)
        shared = [term.label for term in ordered if term.shared]
        shared += [FACTOR_LABEL] * (self.factor and self.shares(FACTOR_LABEL))
        return replace(
            self,
            lags=lags,
            given=tuple(dict.fromkeys(_as_stated(term) for term in ordered if term.column is not None)),
            shared=tuple(shared) or False,
            switching=self.switching if lags else "intercept",
            terms=ordered or None,
        )

    def scaled_to(self, own: Survey, surveys: Mapping[Hashable, Survey], kinds: Mapping[Hashable, Any]) -> Self:
        """With its terms, and the scales of their priors, read off the columns."""
        if hasattr(self, "levels") and (self.held or (self.lags == 1 and not (self.given or self.factor))):
            return self  # it has a table, and no slopes
        terms = [term.scaled_to(surveys.get(term.column, own)) for term in self.all_terms(kinds)]
        scaled = replace(self, terms=tuple(terms) or None, conditional=False)
        if hasattr(self, "levels") or hasattr(self, "unit"):
            return scaled
        middle, spread, _ = extent_of(self.lag_terms(1)[0].values(own.distinct), own.repeats)
        return replace(scaled, middle=middle, spread=max(spread, 0.3) if getattr(self, "discrete", False) else spread)


_PLAIN: dict[str, Any] = {each.name: each.default for each in fields(Dependent)}
_settings_of = attrgetter(*(name for name in _PLAIN if name not in ("middle", "spread")))
_PLAIN_SETTINGS = _settings_of(Dependent)


def as_given(given: Any) -> tuple[Any, ...]:
    """Each as a name, (name, lag) or Cycle. A saved model has lists and dicts for those."""
    items = [given] if isinstance(given, str | Cycle) or not isinstance(given, Iterable) else given
    checked = []
    for item in items:
        if isinstance(item, Sequence) and not isinstance(item, str):
            if len(item) != 2:
                raise InputError(f"an input is a column's name, (name, lag) or a Cycle, not {item!r}")
            require_count(item[1], "a lag", least=0)
            refuse_above(MOST_TERMS, int(item[1]), "rows of lag")
            item = tuple(item) if item[1] else item[0]
        checked.append(Cycle(**item) if isinstance(item, Mapping) else item)
    return tuple(dict.fromkeys(checked))


def given_column(item: Any) -> Hashable:
    return item.column if isinstance(item, Cycle) else item[0] if isinstance(item, tuple) else item


def given_terms(given: Iterable[Any], kinds: Mapping[Hashable, Any], like: Any = None) -> list[Term]:
    terms = []
    for item in given:
        column = given_column(item)
        lag = item[1] if isinstance(item, tuple) else 0
        terms += cycle_terms(item) if isinstance(item, Cycle) else terms_for(column, lag, kinds.get(column), like)
    return terms


def _as_stated(term: Term) -> Any:
    if term.form in ("cos", "sin") and term.unit is None:
        return Cycle(term.column, term.constant)
    return (term.column, term.lag) if term.lag else term.column


def _summary(terms: Sequence[Term]) -> tuple[int, set[Any]]:
    lags = max((term.lag for term in terms if term.column is None), default=0)
    return lags, {_as_stated(term) for term in terms if term.column is not None}
