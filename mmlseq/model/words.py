"""What a model says beyond its classes, in sentences."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from mmlseq.base.display import counted, label
from mmlseq.engine.dynamics import Durations
from mmlseq.families import Categorical, StudentT
from mmlseq.families.dependent import FACTOR_LABEL
from mmlseq.families.regression import is_rich
from mmlseq.families.terms import Term
from mmlseq.model.applying.individuals import offset_sizes
from mmlseq.model.state import State

_MOST_ATTRIBUTES = 12  # that get a sentence each
_MOST_LISTED = 6


def sentences(state: State) -> list[str]:
    families: Any = state.layout.families
    clauses = {name: list(_clauses(state, name, family)) for name, family in families.items() if is_rich(family)}
    alike: dict[str, list[Hashable]] = {}
    for name, own in clauses.items():
        if own:
            alike.setdefault(", ".join(own[:-1]) + ", and " * (len(own) > 1) + own[-1], []).append(name)
    lines = [f"{'Each of ' * (len(names) > 1)}{_listed(names)} {text}." for text, names in alike.items()]
    if len(lines) > _MOST_ATTRIBUTES:
        lines[_MOST_ATTRIBUTES:] = ["Further attributes have terms too, as model.attributes shows."]
    return [*lines, *_of_the_whole(state)]


def _clauses(state: State, name: Hashable, family: Any) -> Iterator[str]:
    terms = family.terms or (() if isinstance(family, Categorical) else family.all_terms())
    if family.lags:
        earlier = "its own last value" if family.lags == 1 else f"its own last {family.lags} values"
        yield f"depends on {earlier}" + " about a level that jumps with the class" * (family.switching == "level")
    alone = state.n_classes == 1
    for term in (term for term in terms if term.form == "offset"):
        size = abs(offset_sizes(state)[state.layout.offsets.index(term.column)])
        sd = "" if isinstance(family, Categorical) else f" (sd {size:.3g}{' in its log' * family.on_logs})"
        yield f"has an offset for each sequence{sd}"
    terms = [term for term in terms if term.form != "offset"]
    for shared in (True, False):
        if inputs := _inputs([term for term in terms if term.column is not None and (term.shared or alone) == shared]):
            slopes = "" if alone else " alike in every class" if shared else " in each class's own way"
            yield f"depends on {_listed(inputs)}{slopes}"
    if isinstance(family, StudentT):
        yield "has heavy tails (Student's t)"
    rates = state.layout.by_name[name].family.named(state.parameters_of(name))
    if family.outliers:
        yield f"is an outlier in {_percent(state.abundances @ rates['outliers'])} of rows"
    if family.held and family.held_with is not None:
        yield f"repeats its last value when {label(family.held_with)} does"
    elif family.held:
        yield f"repeats its last value in {_percent(state.abundances @ rates['held'])} of rows"


def _inputs(terms: list[Term]) -> list[str]:
    """One name for each column and lag, however many terms it has."""
    curved = {term.column for term in terms if term.form in ("square", "cube")}
    names = [
        label(term.column)
        + (f" {counted(term.lag, 'row')} before" if term.lag else "")
        + " (along a curve)" * (term.column in curved)
        for term in terms
    ]
    return list(dict.fromkeys(names))


def _of_the_whole(state: State) -> Iterator[str]:
    families: Any = state.layout.families
    if loaded := [name for name, family in families.items() if getattr(family, "factor", False)]:
        own = state.n_classes > 1 and not families[loaded[0]].shares(FACTOR_LABEL)
        yield f"A hidden factor moves {_listed(loaded)} together{', in its own way in each class' * own}."
    if (rates := state.hypothesis.outlier_rates) is not None:
        yield f"{_percent(rates[0])} of rows are outliers, which belong to no class."
    dynamics = state.hypothesis.dynamics
    if isinstance(dynamics, Durations) and state.n_classes > 1:
        shapes = [f"run through up to {dynamics.stages} stages"] * (dynamics.stages > 1)
        shapes += ["are a mixture of brief and long ones"] * dynamics.brief
        yield f"The lengths of visits are not geometric: visits {', and '.join(shapes) or 'have one stage'}."
    drivers = state.layout.drivers
    if drivers.transitions:
        yield f"The transitions depend on {_listed(_inputs(list(drivers.transitions)))}."
    if drivers.starts:
        subject = "A sequence's first class depends" if dynamics.order else "The abundances depend"
        yield f"{subject} on {_listed(_inputs(list(drivers.starts)))}."
    offered = state.fitting.offered if state.fitting else ()
    if unused := [column for column in offered if column not in state.layout.covariates]:
        yield f"Left out, for want of any effect: {_listed(unused)}."


def _listed(names: list[Any]) -> str:
    texts = list(map(label, names))
    if len(texts) > _MOST_LISTED:
        texts[_MOST_LISTED - 1 :] = [f"{len(texts) - _MOST_LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def _percent(share: float) -> str:
    return np.format_float_positional(100 * share, precision=2, fractional=False, trim="-") + "%"
