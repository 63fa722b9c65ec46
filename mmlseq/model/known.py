"""What the user knows beforehand, and the rules that it amounts to."""

import difflib
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_CLASSES, refuse_above
from mmlseq.base.symbols import plain, text_of
from mmlseq.engine.constraints import Constraints
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Attribute, Layout
from mmlseq.families import Categorical, Family, optional
from mmlseq.families.scale import Scale

_SLACK = 1e-6


@dataclass(frozen=True, kw_only=True)
class Known:
    """Prior knowledge for `fit`, about classes that have names. The receiver knows it too, so it costs nothing.

    Parameters
    ----------
    classes : list of names, optional
        The classes, in order. Without it they are the labels or, with no labels, those that rules mention.
    others : bool, optional
        Whether the search may add classes that have no name. By default it may, unless ``classes`` lists them.
    divisible : list of names, or bool
        Named classes that the search may split. Each part keeps the rules and the label.
    forbidden_transitions : list of (from, to)
    forbidden_starts : list of names
    forbidden_symbols : ``{class: {attribute: [symbol, ...]}}``
    parameters : ``{class: {attribute: {parameter: value}}}``
        Frozen parameters. For a categorical attribute, ``{symbol: probability}``.
    transitions : ``{(from, to): probability}``
    initial : ``{class: probability}``
        Frozen probabilities. The free ones share what is left.

    Notes
    -----
    A `MultivariateGaussian`'s mean or covariance is frozen as a whole, and a `BivariateVonMises` takes all of a class's
    parameters or none. A ``kappa``, a count's ``rate`` or ``mean``, or the probability ``zero`` may be frozen at 0.

    The search first finds classes with no regard to the rules, gives each name to the class that suits it best, and
    searches on. Names that no label or rule tells apart go to the classes in no set order.

    With ``fit(start=)``, a value stated here prevails over the start's. The start's class names stay if it was fitted
    with labels or rules, or if ``freeze`` or ``known`` is given; otherwise classes may come and go, and lose them.
    A start that was fitted with labels reads their column again, provided that each label still names its class.
    Labels keep their first spelling after `Model.renamed`; to use the new names, give ``labels=`` again.
    """

    classes: Sequence[Hashable] | None = None
    others: bool | None = None
    divisible: Collection[Hashable] | bool = False
    forbidden_transitions: Collection[tuple[Hashable, Hashable]] = ()
    forbidden_starts: Collection[Hashable] = ()
    forbidden_symbols: Mapping[Any, Mapping[Any, Collection[Any]]] = field(default_factory=dict)
    parameters: Mapping[Any, Mapping[Any, Mapping[Any, Any]]] = field(default_factory=dict)
    transitions: Mapping[Any, float] = field(default_factory=dict)
    initial: Mapping[Any, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("classes", "divisible", "forbidden_starts"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, [getattr(self, name)])
        for pair in (*self.forbidden_transitions, *self.transitions):
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise InputError(f"a transition is a pair (from, to), not {pair!r}")
        for nested in (self.forbidden_symbols, self.parameters):
            if not isinstance(nested, Mapping) or not all(isinstance(entry, Mapping) for entry in nested.values()):
                raise InputError(
                    "forbidden_symbols and parameters go by class, then by attribute: {class: {name: ...}}"
                )
        if self.classes is not None:
            checked_names(self.classes)

    @property
    def binds_order(self) -> bool:
        """Whether it makes sense only for a Markov chain."""
        return bool(len(self.forbidden_transitions) or len(self.forbidden_starts) or self.transitions)

    def names(self, labels: Sequence[Hashable] = ()) -> tuple[Hashable, ...]:
        """Every named class. Names match by their text, as files give them."""
        pairs = [name for pair in (*self.forbidden_transitions, *self.transitions) for name in pair]
        mentioned = [*pairs, *self.forbidden_starts, *self.forbidden_symbols, *self.parameters, *self.initial]
        if self.classes is not None or len(labels):
            return checked_names(labels if self.classes is None else self.classes)
        return checked_names(list({text_of(name): name for name in mentioned}.values()))

    def attributes(self) -> tuple[str, ...]:
        """Those of which something is known, as text."""
        entries = *self.parameters.values(), *self.forbidden_symbols.values()
        return tuple(text_of(name) for entry in entries for name in entry)

    def allowed_by(self, families: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        """The families, ready for the frozen parameters, which ``rules`` must have checked."""
        ready = dict(families)
        names = list(families)
        for entry in self.parameters.values():
            for attribute, values in entry.items():
                name = names[position(attribute, names, "attribute")]
                if isinstance(ready[name], Family) and Scale.of(ready[name]).numeric:
                    for key, value in values.items():
                        ready[name] = optional.allowing(ready[name], key, np.asarray(value, float))
        return ready

    def constraints(
        self, layout: Layout, names: tuple[Hashable, ...], others: bool, labels: Hashable | None
    ) -> Constraints:
        """A rule for each name, and then one for all the classes that have none."""
        n = len(names) + others

        def rule(name: Hashable) -> int:
            return position(name, names, "class")

        parameters = np.full((n, layout.n_parameters), np.nan)
        chain = np.full((n + 1, n), np.nan)
        for name, entry in self.parameters.items():
            for attribute, values in entry.items():
                _freeze(parameters[rule(name)], _attribute(layout, attribute), values)
        for name, symbols_by_attribute in self.forbidden_symbols.items():
            for key, symbols in symbols_by_attribute.items():
                attribute = _attribute(layout, key)
                if not isinstance(attribute.family, Categorical):
                    raise InputError(f"attribute {key!r} has no symbols to forbid; declare it Categorical()")
                listed = [symbols] if isinstance(symbols, str | int) else symbols
                _freeze(parameters[rule(name)], attribute, dict.fromkeys(listed, 0.0))
        for (source, target), value in [*self.transitions.items(), *[(p, 0.0) for p in self.forbidden_transitions]]:
            chain[rule(source), rule(target)] = _number(value, "a transition's probability")
        for name, value in [*self.initial.items(), *[(name, 0.0) for name in self.forbidden_starts]]:
            chain[n, rule(name)] = _number(value, "a start's probability")
        optional = np.arange(n) >= len(names)
        divisible = optional | (self.divisible is True)
        divisible[[] if isinstance(self.divisible, bool) else list(map(rule, self.divisible))] = True
        # Probability that no named class may take has to go to an unnamed one.
        optional &= len(names) > 0 and all(map(_fills, chain[:, : len(names)]))
        constraints = Constraints(
            parameters, chain[:n], chain[n], divisible, optional, (*names, *[None] * others), labels
        )
        check_constraints(constraints, layout)
        return constraints


def checked_names(names: Any) -> tuple[Hashable, ...]:
    if isinstance(names, str) or not isinstance(names, Collection) or any(name is None for name in names):
        raise InputError(f"class names must be a list of texts or numbers, not {names!r}")
    refuse_above(MAX_CLASSES, len(names), "named classes")
    checked = tuple(map(plain, names))
    if len(set(map(str, checked))) < len(checked):
        raise InputError("the names of classes must differ from each other")
    return checked


def position(name: Any, names: Sequence[Any], what: str) -> int:
    texts = list(map(str, names))
    text = text_of(name)
    if text not in texts:
        close = difflib.get_close_matches(text, texts, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"the choices are {', '.join(texts[:12])}"
        raise InputError(f"there is no {what} {name!r}; {hint}")
    return texts.index(text)


def _attribute(layout: Layout, name: Hashable) -> Attribute:
    return layout.attributes[position(name, [attribute.name for attribute in layout.attributes], "attribute")]


def _number(value: Any, what: str) -> float:
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise InputError(f"{what} must be a finite number, not {value!r}")
    return float(value)


def _freeze(row: np.ndarray, attribute: Attribute, values: Mapping[Any, Any]) -> None:
    family = attribute.family
    fixed = row[attribute.parameters]
    if not isinstance(values, Mapping):
        raise InputError(f"give the frozen parameters of {attribute.name!r} by name, as in {{'mean': 0}}")
    places = {
        key: place[0].astype(int)
        for key, place in getattr(family, "in_full", family.named)(np.arange(len(fixed))[None] * 1.0).items()
    }
    for key, value in values.items():
        if isinstance(family, Categorical) and np.ndim(value) == 0:
            fixed[position(key, family.alphabet, f"{attribute.name} symbol")] = _number(value, "a probability")
            continue
        place = list(places.values())[position(key, list(places), f"{type(family).__name__} parameter")]
        if np.shape(value) != np.shape(place):
            raise InputError(f"{attribute.name} {key} must have the shape {np.shape(place)}")
        fixed[np.ravel(place)] = [_number(each, f"{attribute.name} {key}") for each in np.ravel(value).tolist()]
        try:
            optional.allowing(family, key, fixed[place])
        except InputError as error:
            raise InputError(f"{attribute.name} {error}") from None


def _fills(fixed: np.ndarray) -> bool:
    total = np.nansum(fixed)
    return not np.any(fixed < 0) and total < 1 + _SLACK and (total > 1 - _SLACK or bool(np.isnan(fixed).any()))


def check_constraints(constraints: Constraints, layout: Layout) -> None:
    names = constraints.names or range(len(constraints.initial))
    rows = {"the starts": constraints.initial}
    for name, transitions, parameters in zip(names, constraints.transitions, constraints.parameters, strict=True):
        rows[f"the transitions from {name!r}"] = transitions
        for attribute in layout.attributes:
            if isinstance(attribute.family, Categorical):
                rows[f"the {attribute.name} symbols of {name!r}"] = parameters[attribute.parameters]
    for what, fixed in rows.items():
        if not _fills(fixed):
            raise InputError(f"{what} cannot be probabilities that add up to 1, given what is forbidden or frozen")
    if np.any(
        (np.vstack([constraints.transitions, constraints.initial]) > 0) & (constraints.divisible | constraints.optional)
    ):
        raise InputError("a class that may be divided cannot have a frozen probability of being entered")


def constraints_of_zeros(layout: Layout, hypothesis: Hypotheses, names: tuple[Hashable, ...] = ()) -> Constraints:
    """A rule for each class, in which whatever has probability 0 is forbidden."""
    n = hypothesis.n_classes
    stated = hypothesis.parameters[0]
    forbids = np.hstack([optional.forbidding(a.family, stated[:, a.parameters]) for a in layout.attributes])
    transitions = hypothesis.dynamics.matrix()[0] if hypothesis.order else np.ones((n, n))
    transitions, initial = (np.where(each == 0, 0.0, np.nan) for each in (transitions, hypothesis.dynamics.initial[0]))
    return Constraints(
        np.where(forbids, stated, np.nan), transitions, initial, np.zeros(n, bool), np.zeros(n, bool), names
    )
