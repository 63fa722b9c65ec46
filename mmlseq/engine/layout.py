"""Where each attribute's parameters and statistics lie, so that one array holds those of all attributes."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.engine.drivers import NO_DRIVERS, Drivers
from mmlseq.engine.inputs import (
    columns_of,
    in_full,
    look_up,
    places_in_sequences,
    read_source,
    sending_order,
    source_of,
)
from mmlseq.engine.offsets import Offsets
from mmlseq.families import Family, Given, Input, optional
from mmlseq.families.inputs import FACTOR
from mmlseq.families.regression import computing
from mmlseq.families.scale import Scale
from mmlseq.kernels.lanes import N_COMMON_SLOTS


@dataclass(frozen=True)
class Attribute:
    name: Hashable  # a column, or a tuple of columns
    family: Any  # a Family, with whichever optional methods it has
    index: int
    parameters: slice
    slots: slice

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return columns_of(self.name)

    @property
    def scale(self) -> Scale:
        return Scale.of(self.family)

    @cached_property
    def inputs(self) -> list[Input]:
        return [in_full(each, self.name, self.family) for each in self.family.inputs]


@dataclass(frozen=True)
class Stack:
    """Neighbouring attributes of one family. On small data, calls cost more than arithmetic, so they share calls."""

    family: Any
    size: int
    attribute_range: slice
    parameter_range: slice
    slot_range: slice

    def parameters(self, array: np.ndarray) -> np.ndarray:
        return array[..., self.parameter_range].reshape(array.shape[:-1] + (self.size, -1))

    def slots(self, array: np.ndarray) -> np.ndarray:
        return array[..., self.slot_range].reshape(array.shape[:-1] + (self.size, -1))


class Layout:
    """The attributes of a fit. Methods are those of ``Family``, over all attributes at once.

    ``outlying_rows`` says whether a whole row may be an outlier, which belongs to no class's distribution.
    ``drivers`` are the covariates of the transitions and the starts.
    """

    def __init__(
        self, families: Mapping[Hashable, Family], outlying_rows: bool = False, drivers: Drivers = NO_DRIVERS
    ) -> None:
        self.drivers = drivers
        self.families = dict(families)
        self.outlying_rows = outlying_rows
        self.attributes: list[Attribute] = []
        self.stacks: list[Stack] = []
        self.n_parameters = 0
        self.n_slots = N_COMMON_SLOTS
        alike: dict[Hashable, dict[Hashable, Family]] = {}
        for name, declared in families.items():
            family = computing(declared)
            alike.setdefault(optional.stacking_key(family), {})[name] = family
        for members in alike.values():
            self._add_stack(members)
        self.by_name = {attribute.name: attribute for attribute in self.attributes}

    def _add_stack(self, members: dict[Hashable, Family]) -> None:
        first = len(self.attributes)
        for name, family in members.items():
            parameters = slice(self.n_parameters, self.n_parameters + family.n_parameters)
            slots = slice(self.n_slots, self.n_slots + family.n_slots)
            self.attributes.append(Attribute(name, family, len(self.attributes), parameters, slots))
            self.n_parameters = parameters.stop
            self.n_slots = slots.stop
        places = slice(first, len(self.attributes))
        parameters = slice(self.attributes[first].parameters.start, self.n_parameters)
        slots = slice(self.attributes[first].slots.start, self.n_slots)
        self.stacks.append(Stack(optional.stacked(list(members.values())), len(members), places, parameters, slots))

    def with_families(self, families: Mapping[Hashable, Family]) -> "Layout":
        return Layout(families, self.outlying_rows, self.drivers)

    def with_drivers(self, drivers: Drivers) -> "Layout":
        return self if drivers == self.drivers else Layout(self.families, self.outlying_rows, drivers)

    # From a table to values

    @cached_property
    def columns(self) -> list[Hashable]:
        """The columns that the attributes describe, in the user's order."""
        return [column for name in self.families for column in columns_of(name)]

    @cached_property
    def sources(self) -> list[Input]:
        """The columns that inputs come from, in each form that is needed."""
        return list(dict.fromkeys(source_of(each) for each in self._inputs if each != FACTOR))

    @cached_property
    def _inputs(self) -> list[Input]:
        return [each for attribute in self.attributes for each in attribute.inputs] + self.drivers.inputs

    @cached_property
    def covariates(self) -> list[Hashable]:
        """The columns that are inputs and nothing else."""
        known = [source.column for source in self.sources if not source.is_offset]
        return [column for column in dict.fromkeys(known) if column not in self.columns]

    @cached_property
    def offsets(self) -> tuple[Hashable, ...]:
        """The names of the hidden covariates by which individuals differ."""
        return tuple(source.column for source in self.sources if source.take == "offset")

    @cached_property
    def reach(self) -> int:
        """How many earlier rows a row's inputs may need."""
        return max((each.reach for each in self._inputs), default=0)

    @cached_property
    def has_inputs(self) -> bool:
        return any(attribute.inputs for attribute in self.attributes)

    @cached_property
    def in_sending_order(self) -> list[Attribute]:
        """The order in which a row's values are sent, or drawn."""
        return [self.by_name[name] for name in sending_order({n: self.by_name[n].inputs for n in self.families})]

    def read(self, column_named: Callable[[Hashable], pd.Series]) -> list[Any]:
        """What can be read of each row by itself: an array for each attribute, and then one for each source."""
        own = [attribute.family.read(list(map(column_named, attribute.columns))) for attribute in self.attributes]
        modelled = set(self.columns)
        for source in self.sources:
            if source.is_offset:
                own.append(np.full(len(own[0]), np.nan))
                continue
            column = column_named(source.column)
            self.drivers.check(column)
            own.append(read_source(source, column, source.column in modelled))
        return own

    def with_offsets(self, read: list[Any], offsets: Offsets | None, rows: np.ndarray | None = None) -> list[Any]:
        """What was read of some grouped rows, by default all, with their offsets in place of unknown ones."""
        if offsets is None:
            return read
        rows = np.arange(len(read[0])) if rows is None else rows
        pairs = zip(self.sources, read[len(self.attributes) :], strict=True)
        sources = [offsets.at_rows(source, rows) if source.is_offset else column for source, column in pairs]
        return read[: len(self.attributes)] + sources

    def with_inputs(self, read: list[Any], restarts: np.ndarray) -> list[Any]:
        """Each attribute's values, and then those of any drivers, from what was read of consecutive rows."""
        values = read[: len(self.attributes)]
        if not self._inputs:
            return values
        places = places_in_sequences(restarts)
        rows = np.arange(len(places))
        sources = {source: column[:] for source, column in zip(self.sources, read[len(values) :], strict=True)}
        sources[FACTOR] = np.zeros(len(rows))
        for attribute in self.attributes:
            if attribute.inputs:
                inputs = [look_up(each, sources[source_of(each)], rows, places) for each in attribute.inputs]
                values[attribute.index] = Given(values[attribute.index][:], np.array(inputs).T)
        return values + [self.drivers.leaving(self.drivers.at_rows(sources, places))] if self.drivers else values

    # What the attributes have in common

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
        """Whether one pass gives a lone class's estimates."""
        return not self.outlying_rows and all(getattr(a.family, "closed_form", True) for a in self.attributes)

    @cached_property
    def class_lags(self) -> int:
        """How many earlier rows' classes a row's density depends on."""
        return max(getattr(attribute.family, "class_lags", 0) for attribute in self.attributes)

    @cached_property
    def positive_slots(self) -> np.ndarray:
        """Marks the counts and scatters, which extrapolation must not take to zero."""
        marked = np.zeros(self.n_slots, bool)
        marked[[attribute.slots.start for attribute in self.attributes]] = True
        marked[self.centre_slots + 1] = True
        return marked

    @cached_property
    def centre_slots(self) -> np.ndarray:
        return np.array([a.slots.start + 1 for a in self.attributes if a.family.has_centred], np.int64)

    def stacks_with(self, method: str) -> list[Stack]:
        """Those whose family has one of the optional methods."""
        return [stack for stack in self.stacks if hasattr(stack.family, method)]

    # Between statistics and parameters

    def _each(self, compute: Callable[[Stack], np.ndarray], *before: np.ndarray) -> np.ndarray:
        """Join the stacks' (models, classes, attributes, ...) results along one last axis."""
        parts = list(before)
        for stack in self.stacks:
            part = compute(stack)
            parts.append(part if part.ndim == 3 else part.reshape(part.shape[:2] + (-1,)))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def coefficients(self, parameters: np.ndarray, averaged: bool) -> np.ndarray:
        common = np.zeros((*parameters.shape[:2], N_COMMON_SLOTS))
        return self._each(lambda stack: stack.family.coefficients(stack.parameters(parameters), averaged), common)

    def estimate(self, statistics: np.ndarray) -> np.ndarray:
        return self._each(lambda stack: stack.family.estimate(stack.slots(statistics)))

    def costs(self, parameters: np.ndarray, statistics: np.ndarray, certainties: np.ndarray) -> np.ndarray:
        certainty = certainties[..., None]
        return self._each(
            lambda stack: stack.family.cost(stack.parameters(parameters), stack.slots(statistics), certainty)
        )

    def joint_costs(self, parameters: np.ndarray, statistics: np.ndarray, certainties: np.ndarray) -> np.ndarray:
        """Where every class has parameters of its own. The first pays for those that they share."""
        costs = self.costs(parameters, statistics, certainties)
        for stack in self.stacks_with("cost_shared"):
            members = np.ones((*parameters.shape[:2], stack.size), bool)
            arrays = stack.parameters(parameters), stack.slots(statistics), certainties[..., None], members
            costs[:, 0, stack.attribute_range] += stack.family.cost_shared(*arrays)
        return costs

    def estimate_jointly(self, statistics: np.ndarray) -> np.ndarray:
        parameters = self.estimate(statistics)
        for stack in self.stacks_with("estimate_shared"):
            own = stack.parameters(parameters)
            own[:] = stack.family.estimate_shared(own, stack.slots(statistics), np.ones(own.shape[:3], bool))
        return parameters

    def misfits(self, parameters: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        return self._each(lambda stack: stack.family.misfit(stack.parameters(parameters), stack.slots(statistics)))

    def pool(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        common = first[..., :N_COMMON_SLOTS] + second[..., :N_COMMON_SLOTS]
        return self._each(lambda stack: stack.family.pool(stack.slots(first), stack.slots(second)), common)
