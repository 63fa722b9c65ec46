"""From the flags that name columns to attributes. Import this inside a command: it loads pandas."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

import mmlseq
from mmlseq import Family
from mmlseq.base.errors import InputError, notify
from mmlseq.cli.column_flags import ColumnFlags
from mmlseq.cli.options import assignments, names
from mmlseq.engine.inputs import columns_of
from mmlseq.families.dependent import given_column

Attributes = dict[Hashable, Family | None]

_FAMILIES: dict[str, Family | None] = {
    "--degrees": mmlseq.VonMises(unit="degrees"),
    "--radians": mmlseq.VonMises(unit="radians"),
    "--real": mmlseq.Gaussian(),
    "--student-t": mmlseq.StudentT(),
    "--lognormal": mmlseq.LogNormal(),
    "--gamma": mmlseq.Gamma(),
    "--count": mmlseq.Poisson(),
    "--negative-binomial": mmlseq.NegativeBinomial(),
    "--categorical": mmlseq.Categorical(),
    "--open": mmlseq.Categorical(open=True),
    "--auto": None,
}


@dataclass(frozen=True)
class Declarations:
    """What the flags say of the columns. A family of None leaves the choice to the message."""

    families: Attributes
    ignored: list[str]
    groups: list[tuple[str, ...]]
    accuracies: dict[str, float]
    covariates: dict[str, list[Any]]  # by the keyword of `mmlseq.fit`

    @classmethod
    def of(cls, flags: ColumnFlags) -> "Declarations":
        groups = [tuple(names([group])) for group in flags.joint or ()]
        flag_of = _flag_of_each_column(flags, groups)
        families: Attributes = {name: _FAMILIES[flag] for name, flag in flag_of.items() if flag != "--ignore"}
        ignored = [name for name, flag in flag_of.items() if flag == "--ignore"]
        accuracies = {name: _accuracy(name, text) for name, text in assignments(flags.accuracy, "--accuracy").items()}
        if families and not ignored:
            families |= {name: None for name in accuracies if name not in families}
        cycles = _cycles(flags)
        keywords = "covariates", "transitions_given", "starts_given"
        covariates = {each: [cycles.get(name, name) for name in names(getattr(flags, each))] for each in keywords}
        declared = cls(families | _with_inputs(families, flags, cycles), ignored, groups, accuracies, covariates)
        if unused := [name for name in cycles if name not in declared.given]:
            raise InputError(f"--cycle needs column {unused[0]!r} in a flag that uses it, such as --covariates")
        return declared

    @property
    def covariate_columns(self) -> list[Any]:
        return [given_column(item) for items in self.covariates.values() for item in items]

    @property
    def given(self) -> list[str]:
        """The columns that attributes regress on, or may."""
        return self.covariate_columns + [
            given_column(column) for family in self.families.values() for column in getattr(family, "given", ())
        ]

    @property
    def takes_the_rest(self) -> bool:
        """Whether the columns that no flag names are attributes too."""
        return bool(self.ignored) or not self.families

    def attributes(self, defaults: Mapping[Hashable, Family | None], sequence: Hashable | None) -> Attributes:
        """The attributes in the table's order, given the family that each column has when no flag names it."""
        columns = {str(column): column for column in defaults}
        for name in [*self.ignored, *self.families, *self.accuracies]:
            if name not in columns:
                raise InputError(f"there is no column {name!r}")
        attributes: Attributes = {}
        if self.takes_the_rest:
            others = [sequence, *self.ignored, *self.covariate_columns]
            attributes = {name: family for name, family in defaults.items() if name not in others}
        attributes |= {name: family or defaults[name] for name, family in self.families.items()}
        for name, accuracy in self.accuracies.items():
            _set_accuracy(attributes, columns[name], accuracy)
        for group in self.groups:
            members = [attributes.pop(name, None) for name in group]
            attributes[group] = _joint(group, members)
        places = {column: place for place, column in enumerate(defaults)}
        in_order = sorted(attributes, key=lambda name: places[columns_of(name)[0]])
        return {name: attributes[name] for name in in_order}


def _flag_of_each_column(flags: ColumnFlags, groups: list[tuple[str, ...]]) -> dict[str, str]:
    flag_of: dict[str, str] = {}
    for flag in [*_FAMILIES, "--ignore"]:
        for name in names(flags.values_of(flag)):
            if flag_of.setdefault(name, flag) != flag:
                raise InputError(f"column {name!r} is in both {flag_of[name]} and {flag}")
    for group in groups:
        for name in group:
            if flag_of.get(name, "--auto") == "--auto":
                flag_of[name] = "--real"
    return flag_of


def _cycles(flags: ColumnFlags) -> dict[str, Any]:
    periods = assignments(flags.cycle, "--cycle").items()
    return {name: mmlseq.Cycle(name, float(pd.to_numeric(text, errors="coerce"))) for name, text in periods}


def _with_inputs(families: Attributes, flags: ColumnFlags, cycles: dict[str, Any]) -> Attributes:
    changed: dict[Hashable, Any] = {}
    for flag in ("--lags", "--given"):
        for item in names(flags.values_of(flag)):
            ((name, value),) = assignments([f'"{item}"'], flag).items()
            family: Any = changed.get(name, families.get(name))
            if family is None:
                raise InputError(f"{flag} needs column {name!r} in a flag that gives its family, such as --real")
            if flag == "--lags" and not value.isdecimal():
                raise InputError(f"the lags of {name!r} must be a whole number, not {value!r}")
            if flag == "--lags":
                changed[name] = replace(family, lags=int(value))
            else:
                changed[name] = replace(family, given=(*family.given, cycles.get(value, value)))
    return changed


def _accuracy(name: str, text: str) -> float:
    accuracy = float(pd.to_numeric(text, errors="coerce"))
    if not 0 < accuracy < np.inf:
        raise InputError(f"the accuracy of {name!r} must be a positive number, not {text!r}")
    return accuracy


def _set_accuracy(attributes: Attributes, column: Hashable, accuracy: float) -> None:
    if column in attributes and attributes[column] is None:
        notify(f"column {str(column)!r} has an accuracy but no family, so it is taken as --real")
        attributes[column] = mmlseq.Gaussian()
    family: Any = attributes.get(column)
    if not hasattr(family, "accuracy"):
        raise InputError(f"--accuracy needs column {str(column)!r} in a flag for measurements, such as --real")
    attributes[column] = replace(family, accuracy=accuracy)


def _joint(group: tuple[str, ...], members: list[Any]) -> Family:
    flag = f"--joint {','.join(group)}"
    accuracies = [getattr(member, "accuracy", None) for member in members]
    if any(accuracies) and not all(accuracies):
        raise InputError(f"{flag}: give the accuracy of all of these columns, or of none")
    accuracy = accuracies[0] if len(set(accuracies)) == 1 else tuple(accuracies)
    kinds = set(map(type, members))
    if len(group) > 1 and kinds == {mmlseq.Gaussian}:
        return mmlseq.MultivariateGaussian(accuracy=accuracy)
    if len(group) == 2 and kinds == {mmlseq.VonMises} and members[0].unit == members[1].unit:
        return mmlseq.BivariateVonMises(unit=members[0].unit, accuracy=accuracy)
    raise InputError(f"{flag}: a group is two angles in one unit, or reals that are in no other group")
