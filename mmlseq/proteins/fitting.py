"""Structural alphabets: the one that comes with the package, and fitting another."""

import time
from collections.abc import Hashable
from functools import cache
from typing import Any

import numpy as np

from mmlseq.base.errors import Interrupted
from mmlseq.engine.tables import adapted
from mmlseq.families import BivariateVonMises, Categorical, Family, VonMises
from mmlseq.loading import load
from mmlseq.model.fitting import fit
from mmlseq.model.model import Model
from mmlseq.model.sources import open_source
from mmlseq.proteins.checks import BACKBONE, refuse_joined_chains, refuse_radians
from mmlseq.readers.bundled import DATA_FOLDER

ALPHABET_FILE = DATA_FOLDER / "alphabet.json"
# Coordinates are recorded to 0.001 Å, which leaves an angle's second decimal to chance.
_FINEST_ACCURACY = 0.1


@cache
def alphabet() -> Model:
    """The model of phi and psi that comes with the package, fitted on chains from the Protein Data Stack."""
    return load(ALPHABET_FILE)


def fit_structures(table: Any, *, amino_acids: bool = False, **keywords: Any) -> Model:
    """Find the classes of phi and psi, as correlated or as independent angles, whichever gives the shorter message.

    The search is with `BivariateVonMises`. Its classes are then re-estimated with two `VonMises` angles, and searched
    from again only if that comes close.

    Parameters
    ----------
    table : DataFrame
        With ``phi`` and ``psi`` in degrees, as `read_dihedrals` gives. The accuracy is read off them, down to 0.1°.
    amino_acids : bool
        Model the column ``aa`` too, so that angles can be predicted from it.
    **keywords
        Those of `fit`. The sequence column is ``segment`` unless ``sequence`` or ``lengths`` is given.
    """
    began = time.monotonic()
    if keywords.get("sequence") is None and keywords.get("lengths") is None:
        keywords["sequence"] = "segment"
    rows: dict[str, Any] = {name: keywords.get(name) for name in ("sequence", "lengths", "threads")}
    recorded: Any = adapted(open_source(table, **rows), {BACKBONE: BivariateVonMises("degrees")}).families[BACKBONE]
    refuse_radians(table)
    refuse_joined_chains(table, rows["sequence"])
    accuracy = np.maximum(recorded.accuracy, [_FINEST_ACCURACY] * 2).tolist()
    attributes: dict[Hashable, Family] = {BACKBONE: BivariateVonMises("degrees", accuracy)}
    if amino_acids:
        attributes["aa"] = Categorical(open=True)
    model = fit(table, attributes, **keywords)
    if model.stopped != "converged" or not model.state.constraints.are_none or keywords.pop("start", None) is not None:
        return model
    keywords.pop("checkpoint", None)  # it belongs to the first search
    try:
        rival = _uncoupled(model, accuracy).refit(table, max_iter=20, tol=0.01 * model.n_classes, **rows)
        # Independent angles can make up for the lost couplings with more classes, but seldom by much.
        if rival.message_length.total > model.message_length.total + model.n_classes:
            return model
        if keywords.get("time_limit") is not None:
            keywords["time_limit"] = max(keywords["time_limit"] - (time.monotonic() - began), 0)
        return _shorter(model, fit(table, start=rival, **keywords))
    except Interrupted as interruption:
        raise Interrupted(_shorter(model, interruption.model)) from None
    except KeyboardInterrupt:
        raise Interrupted(model) from None


def _shorter(*models: Model) -> Model:
    return min(models, key=lambda model: model.message_length.total)


def _uncoupled(model: Model, accuracy: list[float]) -> Model:
    """The same classes with independent angles. Re-estimation widens them to make up for the couplings."""
    families = dict(model.attributes)
    parameters = model.parameters
    pair = parameters.pop(BACKBONE)
    del families[BACKBONE]
    families = {name: VonMises("degrees", step) for name, step in zip(BACKBONE, accuracy, strict=True)} | families
    parameters |= {name: {key: pair[key][:, i] for key in ("mean", "kappa")} for i, name in enumerate(BACKBONE)}
    transitions = model.transitions if model.order else None
    return Model.from_parameters(families, parameters, transitions, model.initial, sequence=model.sequence)
