"""Parameters that are never estimated as zero, but may be stated so."""

from collections.abc import Hashable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.families.family import Family


def stated_from_zero(
    family: Family, name: str, named: Mapping[str, ArrayLike], columns: tuple[Hashable, ...]
) -> np.ndarray:
    """The parameters of ``Family.stated``, where the positive parameter ``name`` may also be 0."""
    family.check_names(named)
    values = np.asarray(named[name], float)
    if np.any(values < 0):
        raise InputError(f"{name} cannot be negative")
    parameters = Family.stated(family, {**named, name: values + (values == 0)}, columns)[1]
    parameters[:, family.parameter_names.index(name)] = values
    return parameters
