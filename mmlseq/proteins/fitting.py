"""Fitting a structural alphabet."""

import math
import time
import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np

from mmlseq.base.errors import Interrupted, Notice
from mmlseq.engine.tables import adapted
from mmlseq.families import BivariateVonMises, Categorical, Family, VonMises
from mmlseq.families.terms import Term
from mmlseq.model.fitting import fit
from mmlseq.model.model import Model
from mmlseq.model.sources import open_source
from mmlseq.proteins.backbones import BACKBONE
from mmlseq.proteins.checks import refuse_joined_chains, refuse_radians

Form = dict[str, list[Term]]  # the terms on which each angle regresses

# Coordinates are recorded to 0.001 Å, which leaves an angle's second decimal to chance.
_FINEST_ACCURACY = 0.1
_TRIAL_PASSES = 20
_ROW_KEYWORDS = ("sequence", "lengths", "threads")
# What these ask for would be lost in another form.
_STATING_KEYWORDS = ("start", "durations", "outliers", "covariates", "transitions_given", "starts_given", "dynamics")
_SHIFT = 0.05  # radians: a class is tight, so the prior expects its neighbours to move its angles by a few degrees


def _follows(column: str | None, lag: int) -> list[Term]:
    return [Term(column, lag, "angle", unit="degrees")]


def _waves(column: str | None, lag: int, per_turn: int = 1) -> list[Term]:
    """Helix and strand are half a turn apart in psi, so a wave that goes twice round has the same slope in both."""
    return [Term(column, lag, form, 2 * math.pi / per_turn, unit="degrees") for form in ("cos", "sin")]


def _further_back(other: str) -> list[Term]:
    """Waves of both angles over the rest of a turn of helix. None stands for the attribute's own column."""
    return [term for lag in (2, 3) for column in (other, None) for term in _waves(column, lag)]


# What each angle may depend on: nothing; the angle before it along the chain; or the three residues before.
_FORMS: list[Form] = [
    {"phi": [], "psi": []},
    {"phi": _follows("psi", 1), "psi": _follows("phi", 0)},
    {
        "phi": _follows("psi", 1) + _waves("psi", 1, 2) + _waves(None, 1) + _further_back("psi"),
        "psi": _follows("phi", 0)
        + _waves("phi", 0, 2)
        + _follows(None, 1)
        + _waves(None, 1, 2)
        + _waves("phi", 1)
        + _further_back("phi"),
    },
]


def fit_structures(table: Any, *, amino_acids: bool = False, plain: bool | None = None, **keywords: Any) -> Model:
    """Find the classes of phi and psi, and what each angle depends on within a class.

    The search is with `BivariateVonMises`, in which a residue's two angles are correlated. Its classes are then
    re-estimated with `VonMises` angles in three forms: independent; each regressing on the angle before it along the
    chain, so that phi follows psi across the peptide bond; and each regressing on the three residues before. If the
    best of these comes close, the search goes on from it. The shortest message wins, and pays to name its form.

    Parameters
    ----------
    table : DataFrame
        With ``phi`` and ``psi`` in degrees, as `read_dihedrals` gives. The accuracy is read off them, down to 0.1°.
    amino_acids : bool
        Model the column ``aa`` too, so that angles can be predicted from it.
    plain : bool, optional
        Whether to leave out the forms that regress. By default they are left out only with ``amino_acids``, since such
        a model is for residues whose neighbours' angles are unknown, or with ``order=0``.
    **keywords
        Those of `fit`. The sequence column is ``segment`` unless ``sequence`` or ``lengths`` is given.
    """
    limit = keywords.get("time_limit")
    deadline = math.inf if limit is None else time.monotonic() + limit
    if keywords.get("sequence") is None and keywords.get("lengths") is None:
        keywords["sequence"] = "segment"
    rows: dict[str, Any] = {name: keywords.get(name) for name in _ROW_KEYWORDS}
    recorded: Any = adapted(open_source(table, **rows), {BACKBONE: BivariateVonMises("degrees")}).families[BACKBONE]
    refuse_radians(table)
    refuse_joined_chains(table, rows["sequence"])
    accuracy = np.maximum(recorded.accuracy, [_FINEST_ACCURACY] * 2).tolist()
    attributes: dict[Hashable, Family] = {BACKBONE: BivariateVonMises("degrees", accuracy)}
    if amino_acids:
        attributes["aa"] = Categorical(open=True)
    if plain is None:
        plain = amino_acids or keywords.get("order") == 0
    searches = _Searches(table, keywords)
    model = searches.run(attributes=attributes)
    is_stated = not model.state.constraints.are_none or any(keywords.get(name) for name in _STATING_KEYWORDS)
    if model.stopped != "converged" or is_stated:
        searches.speak_of(model)
        return model
    forms = _FORMS[:1] if plain else _FORMS
    model = _in_best_form(model, searches, forms, deadline)
    searches.speak_of(model)
    return Model(model.state.charged(math.log(1 + len(forms))))


class _Searches:
    """Searches of one table. Their notices are held back, since only the winner's are of interest."""

    def __init__(self, table: Any, keywords: dict[str, Any]) -> None:
        self._table = table
        self._keywords = keywords
        self._notices: dict[Model, list[warnings.WarningMessage]] = {}

    def run(self, **changes: Any) -> Model:
        with warnings.catch_warnings(record=True, action="always", category=Notice) as notices:
            model = fit(self._table, plain=True, **self._keywords | changes)
        self._notices[model] = notices
        return model

    def try_out(self, start: Model) -> Model:
        rows: dict[str, Any] = {name: self._keywords.get(name) for name in _ROW_KEYWORDS}
        return start.refit(self._table, max_iter=_TRIAL_PASSES, tol=0.01 * start.n_classes, **rows)

    def speak_of(self, model: Model) -> None:
        for notice in self._notices[model]:
            warnings.warn(notice.message, stacklevel=3)


def _in_best_form(model: Model, searches: _Searches, forms: list[Form], deadline: float) -> Model:
    rivals: list[Model] = []
    try:
        for form in forms:
            rivals.append(searches.try_out(_in_form(model, form)))
            if time.monotonic() > deadline:
                break
        # Another form can make up for a longer message with other classes, but seldom by much.
        if _shortest(*rivals).message_length.total > model.message_length.total + model.n_classes:
            return model
        time_left = None if deadline == math.inf else max(deadline - time.monotonic(), 0)
        # A checkpoint belongs to the first search.
        return _shortest(model, searches.run(start=_shortest(*rivals), time_limit=time_left, checkpoint=None))
    except Interrupted as interruption:
        raise Interrupted(_shortest(model, *rivals, interruption.model)) from None
    except KeyboardInterrupt:
        raise Interrupted(_shortest(model, *rivals)) from None


def _shortest(*models: Model) -> Model:
    return min(models, key=lambda model: model.message_length.total)


def _in_form(model: Model, form: Form) -> Model:
    """The same classes, with an attribute for each angle and no slopes as yet."""
    others = dict(model.attributes)
    parameters = model.parameters
    pair = parameters.pop(BACKBONE)
    accuracies = np.broadcast_to(others.pop(BACKBONE).accuracy, 2).tolist()  # type: ignore[attr-defined]
    angles: dict[Hashable, Family] = {}
    for place, name in enumerate(BACKBONE):
        angles[name] = _angle(accuracies[place], form[name])
        parameters[name] = {key: pair[key][:, place] for key in ("mean", "kappa")}
        parameters[name] |= {f"slope {term.label}": np.zeros(model.n_classes) for term in form[name]}
    transitions = model.transitions if model.order else None
    return Model.from_parameters(angles | others, parameters, transitions, model.initial, sequence=model.sequence)


def _angle(accuracy: float, terms: list[Term]) -> VonMises:
    """One slope along the chain may well be near -1, but many slopes are mostly small."""
    angle = VonMises("degrees", accuracy, spread=_SHIFT) if len(terms) > 1 else VonMises("degrees", accuracy)
    return angle.with_terms(terms)
