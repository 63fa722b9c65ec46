"""Values that depend on inputs or have exceptions. Users declare a plain family with settings; these compute for it."""

from typing import Any

from mmlseq.base.errors import InputError
from mmlseq.families.categorical import Categorical
from mmlseq.families.dependent import Dependent
from mmlseq.families.regression.family import Regression
from mmlseq.families.regression.links import has_link
from mmlseq.families.regression.table import SymbolTable
from mmlseq.families.student_t import StudentT


def is_rich(family: Any) -> bool:
    """Whether it needs more than features times coefficients."""
    return isinstance(family, StudentT) or (isinstance(family, Dependent) and not family.is_plain)


def computing(family: Any) -> Any:
    """The family that does the sums for a declared one: itself, if it is plain."""
    if not is_rich(family):
        return family
    if not has_link(family):
        raise InputError(
            f"{type(family).__name__} is not one of mmlseq's own families, which alone take these settings"
        )
    if not isinstance(family, Categorical):
        return Regression((family,))
    if (
        family.outliers
        or family.held_with is not None
        or family.switching == "level"
        or (family.held and (family.lags or family.given or family.factor))
    ):
        raise InputError("a symbol has no outliers of its own and no level; and one that is held has no other inputs")
    if family.levels is None:
        raise InputError("give the levels of a stated symbol that has inputs")
    return (
        SymbolTable(family)
        if family.held or (family.lags == 1 and not (family.given or family.factor))
        else Regression((family,))
    )
