"""Where each attribute's parameters and statistics lie, so that one array holds those of all attributes."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mmlseq.families import Family
from mmlseq.kernels.lanes import N_COMMON_SLOTS


@dataclass(frozen=True)
class Attribute:
    name: Hashable  # a column, or a tuple of columns
    family: Family
    index: int
    parameters: slice
    slots: slice

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return columns_of(self.name)


def columns_of(name: Hashable) -> tuple[Hashable, ...]:
    return name if isinstance(name, tuple) else (name,)


@dataclass(frozen=True)
class Bank:
    """Neighbouring attributes of one family. On small data, calls cost more than arithmetic, so they share calls."""

    family: Family
    size: int
    attribute_range: slice
    parameter_range: slice
    slot_range: slice

    def parameters(self, array: np.ndarray) -> np.ndarray:
        return array[..., self.parameter_range].reshape(array.shape[:-1] + (self.size, -1))

    def slots(self, array: np.ndarray) -> np.ndarray:
        return array[..., self.slot_range].reshape(array.shape[:-1] + (self.size, -1))


class Layout:
    """The attributes of a fit. Methods are those of ``Family``, over all attributes at once."""

    def __init__(self, families: Mapping[Hashable, Family]) -> None:
        self.families = dict(families)
        alike: dict[Family, list[Hashable]] = {}
        for name, family in families.items():
            alike.setdefault(replace(family, **dict.fromkeys(family.stacked_fields)), []).append(name)
        self.attributes: list[Attribute] = []
        self.banks: list[Bank] = []
        self.n_parameters, self.n_slots = 0, N_COMMON_SLOTS
        for template, names in alike.items():
            first_parameter, first_slot = self.n_parameters, self.n_slots
            for name in names:
                family = families[name]
                parameters = slice(self.n_parameters, self.n_parameters + family.n_parameters)
                slots = slice(self.n_slots, self.n_slots + family.n_slots)
                self.attributes.append(Attribute(name, family, len(self.attributes), parameters, slots))
                self.n_parameters, self.n_slots = parameters.stop, slots.stop
            fields = {field: [getattr(families[name], field) for name in names] for field in template.stacked_fields}
            arrays: dict[str, Any] = {field: np.array(values) for field, values in fields.items() if None not in values}
            members = slice(len(self.attributes) - len(names), len(self.attributes))
            ranges = slice(first_parameter, self.n_parameters), slice(first_slot, self.n_slots)
            self.banks.append(Bank(replace(template, **arrays), len(names), members, *ranges))
        self.by_name = {attribute.name: attribute for attribute in self.attributes}

    @cached_property
    def columns(self) -> list[Hashable]:
        """The columns that the attributes describe, in the user's order."""
        return [column for name in self.families for column in columns_of(name)]

    @cached_property
    def owners(self) -> np.ndarray:
        """The attribute that each parameter belongs to."""
        return np.repeat(np.arange(len(self.attributes)), [a.family.n_parameters for a in self.attributes])

    @cached_property
    def lacks_accuracy(self) -> bool:
        """Whether a stated model leaves some accuracy to be read off the data."""
        return any(getattr(family, "accuracy", 1) is None for family in self.families.values())

    @property
    def closed_form(self) -> bool:
        return all(family.closed_form for family in self.families.values())

    @cached_property
    def positive_slots(self) -> np.ndarray:
        """Marks the counts and scatters, which extrapolation must not take to zero."""
        marked = np.zeros(self.n_slots, bool)
        marked[[a.slots.start for a in self.attributes]] = marked[self.centre_slots + 1] = True
        return marked

    @cached_property
    def may_overshoot(self) -> list[Attribute]:
        return [a for a in self.attributes if type(a.family).overshoots is not Family.overshoots]

    @cached_property
    def centre_slots(self) -> np.ndarray:
        return np.array([a.slots.start + 1 for a in self.attributes if a.family.has_centred], np.int64)

    def _each(self, compute: Callable[[Bank], np.ndarray], *before: np.ndarray) -> np.ndarray:
        """Join the banks' (models, classes, attributes, ...) results along one last axis."""
        parts = list(before)
        for bank in self.banks:
            part = compute(bank)
            parts.append(part if part.ndim == 3 else part.reshape(part.shape[:2] + (-1,)))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def coefficients(self, parameters: np.ndarray, coded: bool) -> np.ndarray:
        common = np.zeros((*parameters.shape[:2], N_COMMON_SLOTS))
        return self._each(lambda bank: bank.family.coefficients(bank.parameters(parameters), coded), common)

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        return self._each(lambda bank: bank.family.estimate(bank.slots(statistics)))

    def costs(self, parameters: np.ndarray, statistics: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return self._each(lambda b: b.family.cost(b.parameters(parameters), b.slots(statistics), shares[..., None]))

    def misfits(self, parameters: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        return self._each(lambda bank: bank.family.misfit(bank.parameters(parameters), bank.slots(statistics)))

    def pool(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        common = first[..., :N_COMMON_SLOTS] + second[..., :N_COMMON_SLOTS]
        return self._each(lambda bank: bank.family.pool(bank.slots(first), bank.slots(second)), common)
