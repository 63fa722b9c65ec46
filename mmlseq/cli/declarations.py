"""From the flags that name columns to attributes, and to the rows that they describe."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

import mmlseq
from mmlseq.base.errors import InputError, notify
from mmlseq.cli.options import Repeated, assignments, names, whole_numbers
from mmlseq.cli.reading import Rows, are_structures, joined, read_rows
from mmlseq.cli.spellings import note_lookalikes
from mmlseq.engine.layout import columns_of
from mmlseq.families import Family
from mmlseq.readers.snob import is_snob_sample, read_snob

Attributes = dict[Hashable, Family | None]

_FAMILIES: dict[str, tuple[str, dict[str, Any]]] = {
    "--degrees": ("VonMises", {"unit": "degrees"}),
    "--radians": ("VonMises", {"unit": "radians"}),
    "--real": ("Gaussian", {}),
    "--lognormal": ("LogNormal", {}),
    "--gamma": ("Gamma", {}),
    "--count": ("Poisson", {}),
    "--negative-binomial": ("NegativeBinomial", {}),
    "--categorical": ("Categorical", {}),
    "--open": ("Categorical", {"open": True}),
}


@dataclass(frozen=True)
class Declarations:
    """What the flags say of the columns. A family of None leaves the choice to the message."""

    families: Attributes
    ignored: list[str]
    groups: list[tuple[str, ...]]
    accuracies: dict[str, float]

    @classmethod
    def of(cls, columns: Mapping[str, Repeated], joint: Repeated, accuracy: Repeated) -> "Declarations":
        """``columns`` has the names given to each family's flag, to ``--auto`` and to ``--ignore``."""
        flags: dict[str, str] = {}
        for flag, values in columns.items():
            for name in names(values):
                if flags.setdefault(name, flag) != flag:
                    raise InputError(f"column {name!r} is in both {flags[name]} and {flag}")
        groups = [tuple(names([group])) for group in joint or ()]
        flags |= {name: "--real" for group in groups for name in group if flags.get(name, "--auto") == "--auto"}
        families: Attributes = {name: _family(flag) for name, flag in flags.items() if flag != "--ignore"}
        ignored = [name for name, flag in flags.items() if flag == "--ignore"]
        accuracies = {name: _accuracy(name, text) for name, text in assignments(accuracy, "--accuracy").items()}
        if families and not ignored:
            families |= {name: None for name in accuracies if name not in families}
        return cls(families, ignored, groups, accuracies)

    @property
    def takes_the_rest(self) -> bool:
        """Whether the columns that no flag names are attributes too."""
        return bool(self.ignored) or not self.families

    def attributes(self, defaults: Mapping[Hashable, Family | None], sequence: Hashable | None) -> Attributes:
        """The attributes, given the family that each of the table's columns has when no flag names it."""
        by_text = {str(name): name for name in defaults}
        if unknown := [name for name in [*self.ignored, *self.families, *self.accuracies] if name not in by_text]:
            raise InputError(f"there is no column {unknown[0]!r}")
        left_out = [sequence, *self.ignored] if self.takes_the_rest else list(defaults)
        attributes = {name: family for name, family in defaults.items() if name not in left_out}
        attributes |= {name: family or defaults[name] for name, family in self.families.items()}
        for name, accuracy in self.accuracies.items():
            key = by_text.get(name, name)
            if key in attributes and attributes[key] is None:
                notify(f"column {name!r} has an accuracy but no family, so it is taken as --real")
                attributes[key] = mmlseq.Gaussian()
            if not hasattr(family := attributes.get(key), "accuracy"):
                raise InputError(f"--accuracy needs column {name!r} in a flag for measurements, such as --real")
            attributes[key] = replace(family, accuracy=accuracy)  # type: ignore[type-var]
        for group in self.groups:
            attributes[group] = _joint(group, [attributes.pop(name, None) for name in group])
        places = {name: place for place, name in enumerate(defaults)}
        return dict(sorted(attributes.items(), key=lambda item: places[columns_of(item[0])[0]]))


def read_declared(
    files: Sequence[str],
    declared: Declarations,
    sequence: str | None,
    lengths: str | None,
    text: Sequence[str] = (),
    ordered: bool = True,
) -> tuple[Rows, Attributes | None]:
    """The rows to fit, and their attributes: None for structures, unless a flag names some.

    ``text`` names further columns to read, which are not attributes.
    """
    if variable_sets := [file for file in files if file.lower().endswith((".v", ".vset"))]:
        raise InputError(f"{variable_sets[0]}: this is a set of Snob variables; name only the sample (.s) beside it")
    if all(map(is_snob_sample, files)):
        return _read_samples(files, declared, sequence, lengths)
    if any(map(is_snob_sample, files)):
        raise InputError("Snob samples cannot be fitted together with other kinds of file")
    families = declared.families
    structures = are_structures(files)
    if structures and not families and (declared.ignored or declared.accuracies):
        raise InputError("with structures, name the attributes too, as in --degrees phi,psi --categorical aa")
    rows = read_rows(
        files,
        sequence=sequence,
        lengths=lengths,
        text=[*(name for name, family in families.items() if family and not family.numeric), *declared.ignored, *text],
        numeric=[name for name, family in families.items() if family and family.numeric],
        columns=[*families, *declared.accuracies],
        only=not declared.takes_the_rest,
        alike=True,
        ordered=ordered,
    )
    if structures and not families:
        return rows, None
    attributes = declared.attributes({name: None for name in rows.table if name not in text}, rows.sequence)
    note_lookalikes(rows.table, attributes)
    return rows, attributes


def _read_samples(
    files: Sequence[str], declared: Declarations, sequence: str | None, lengths: str | None
) -> tuple[Rows, Attributes]:
    samples = [read_snob(file) for file in files]
    for file, sample in zip(files, samples, strict=True):
        if sample.variables != samples[0].variables:
            raise InputError(f"{file}: its variables, units or accuracies differ from those of {files[0]}")
    tables: list[pd.DataFrame] = [sample.table[~sample.excluded] for sample in samples]
    defaults = mmlseq.snob_attributes(samples[0])
    return joined(files, tables, sequence, whole_numbers(lengths, "--lengths")), declared.attributes(defaults, sequence)


def _family(flag: str) -> Family | None:
    if flag not in _FAMILIES:
        return None
    name, settings = _FAMILIES[flag]
    return getattr(mmlseq, name)(**settings)


def _accuracy(name: str, text: str) -> float:
    accuracy = float(pd.to_numeric(text, errors="coerce"))
    if not 0 < accuracy < np.inf:
        raise InputError(f"the accuracy of {name!r} must be a positive number, not {text!r}")
    return accuracy


def _joint(group: tuple[str, ...], members: list[Any]) -> Family:
    kinds = {(type(member).__name__, getattr(member, "unit", None)) for member in members}
    given = [getattr(member, "accuracy", None) for member in members]
    if any(given) and not all(given):
        raise InputError(f"--joint {','.join(group)}: give the accuracy of all of these columns, or of none")
    accuracy = given[0] if len(set(given)) == 1 else tuple(given)
    if len(group) > 1 and kinds == {("Gaussian", None)}:
        return mmlseq.MultivariateGaussian(accuracy=accuracy)
    if len(group) == 2 and kinds in ({("VonMises", "degrees")}, {("VonMises", "radians")}):
        return mmlseq.BivariateVonMises(unit=members[0].unit, accuracy=accuracy)
    raise InputError(
        f"--joint {','.join(group)}: a group is two angles in one unit, or reals that are in no other group"
    )
