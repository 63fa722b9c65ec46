"""Fitting a Snob sample as its files describe it."""

from collections.abc import Hashable
from typing import Any

from mmlseq.base.files import PathLike
from mmlseq.families import Categorical, Family, Gaussian, VonMises
from mmlseq.model.fitting import fit
from mmlseq.model.model import Model
from mmlseq.readers.snob import SnobSample, SnobVariable, read_snob


def snob_attributes(sample: SnobSample) -> dict[Hashable, Family]:
    """Each variable's family, with the unit, accuracy or states that the sample declares."""
    return {variable.name: _family_of(variable) for variable in sample.variables}


def fit_snob(sample: SnobSample | PathLike, **keywords: Any) -> Model:
    """Fit a Snob sample, or its file, without the excluded cases. The keywords are `fit`'s.

    The cases are taken as one sequence, so the message chooses the order; ``order=0`` gives Snob's own model.
    """
    sample = sample if isinstance(sample, SnobSample) else read_snob(sample)
    attributes = {name: family for name, family in snob_attributes(sample).items() if name != keywords.get("sequence")}
    return fit(sample.table[~sample.excluded], attributes, **keywords)


def _family_of(variable: SnobVariable) -> Family:
    if variable.kind == "real":
        return Gaussian(accuracy=variable.accuracy)
    if variable.unit is not None:
        return VonMises(unit=variable.unit, accuracy=variable.accuracy)
    return Categorical(levels=[str(state + 1) for state in range(variable.n_states or 2)])
