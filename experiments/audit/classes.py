"""The classes of the first part: their rough sizes, their significance flags and their parameters.

They are sent as a set. Classes whose descriptions have agreed so far form a group, and a group's next symbols are sent
in no order. That saves the ln N! which the claimed length takes off.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import comb

from experiments.audit import joint  # noqa: F401  (it registers its family)
from experiments.audit.channel import Channel, Description
from experiments.audit.known import Known
from experiments.audit.parameters import Estimate, describe_parameters, describe_usual_spread
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Attribute
from mmlseq.engine.sums import Sums

SIZE_RATIO = 4
_NOWHERE, _EVERYWHERE, _SOMEWHERE = range(3)


@dataclass(frozen=True, eq=False)
class Draft:
    """What the sender alone knows: the fit, and how finely it has chosen to state it."""

    hypothesis: Hypotheses
    sums: Sums
    parameter_precision: int  # these two index PRECISIONS
    dynamics_precision: int

    def estimate(self, attribute: Attribute, member: int) -> Estimate:
        statistics = self.sums.statistics[0, member, attribute.slots] * self.sums.certainties[0, member]
        return Estimate(self.hypothesis.parameters[0, member, attribute.parameters], statistics)

    def spreads_are_alike(self, attribute: Attribute) -> bool:
        members = self.hypothesis.significant[..., attribute.index]
        arrays = self.hypothesis.parameters[..., attribute.parameters], self.sums.statistics[..., attribute.slots]
        apart = (attribute.family.cost(*arrays, self.sums.certainties) * members).sum()
        return bool(attribute.family.cost_alike(*arrays, self.sums.certainties, members)[0] < apart)

    def population(self, attribute: Attribute) -> Estimate:
        borrower = int(self.hypothesis.significant[0, :, attribute.index].argmin())
        return Estimate(
            self.estimate(attribute, borrower).parameters, self.sums.statistics[0, :, attribute.slots].sum(0)
        )


class ClassSet:
    """The classes so far, under the sender's numbers or, at the receiver, any numbers."""

    def __init__(self, channel: Channel, known: Known, n_classes: int, draft: Draft | None) -> None:
        self.channel, self.known, self.n_classes, self.draft = channel, known, n_classes, draft
        self.groups = [list(range(n_classes))]
        self.sizes = np.full(n_classes, float(known.n_rows))
        self.parameters = np.empty((n_classes, known.layout.n_parameters))
        self.significant = np.zeros((n_classes, len(known.layout.attributes)), bool)
        self._kinds = np.array([0.5, 1, 0.5])

    @property
    def order(self) -> np.ndarray:
        """The order in which both ends hold the classes."""
        return np.concatenate(self.groups)

    def code_sizes(self) -> None:
        """Each class's information in rows, to the nearest power of SIZE_RATIO. It sets the widths of the cells."""
        self.channel.part = "precisions"
        n_levels, levels = math.ceil(math.log(self.known.n_rows, SIZE_RATIO)) + 1, None
        if self.draft is not None:
            rows = np.maximum(self.draft.sums.masses[0] * self.draft.sums.certainties[0], 1)
            levels = np.round(np.log(self.known.n_rows / rows) / math.log(SIZE_RATIO)).astype(int)
        usual = self.channel.uniform(n_levels, None if levels is None else int(np.median(levels)))
        weights = 3.0 ** -np.abs(np.arange(n_levels) - usual)

        def describe(member: int) -> Description:
            return self.known.n_rows / SIZE_RATIO ** (yield weights, None if levels is None else int(levels[member]))

        for member, size in self._together({member: describe(member) for member in range(self.n_classes)}).items():
            self.sizes[member] = size

    def code_attribute(self, attribute: Attribute, precision: float) -> None:
        draft, coverage = self.draft, self.known.coverage(attribute)
        if self.n_classes > 1:
            self._code_flags(attribute.index)
        flags = self.significant[:, attribute.index]
        self.channel.part = "parameters"
        if not flags.all():
            population = describe_parameters(
                attribute.family, self.known.n_rows * coverage, None if draft is None else draft.population(attribute)
            )
            self.parameters[:, attribute.parameters] = self.channel.describe(population)
        rows = self.sizes * coverage * precision
        describe: Callable[..., Description] = describe_parameters
        if (
            getattr(attribute.family, "can_be_alike", False)
            and flags.sum() > 1
            and self.channel.uniform(2, None if draft is None else int(draft.spreads_are_alike(attribute)))
        ):
            own = None if draft is None else draft.hypothesis.parameters[0, flags, attribute.parameters]
            centre = self.channel.describe(describe_usual_spread(attribute.family, np.sort(rows[flags]), own))
            describe = partial(describe_parameters, centre=centre)
        descriptions = {
            member: describe(
                attribute.family, rows[member], None if draft is None else draft.estimate(attribute, member)
            )
            for member in np.flatnonzero(flags).tolist()
        }
        for member, parameters in self._together(descriptions).items():
            self.parameters[member, attribute.parameters] = parameters

    def _code_flags(self, index: int) -> None:
        channel, n = self.channel, self.n_classes
        channel.part = "significance"
        flags = None if self.draft is None else self.draft.hypothesis.significant[0, :, index]
        kind = channel.symbol(
            self._kinds,
            None if flags is None else _EVERYWHERE if flags.all() else _SOMEWHERE if flags.any() else _NOWHERE,
        )
        self._kinds[kind] += 1
        if kind != _SOMEWHERE:
            self.significant[:, index] = kind != _NOWHERE
            return
        raised = 1 + channel.uniform(n - 1, None if flags is None else int(flags.sum()) - 1)
        groups = []
        for group in self.groups:
            n, possible = n - len(group), np.arange(len(group) + 1)
            ways = comb(len(group), possible) * comb(n, raised - possible)
            here = channel.symbol(ways, None if flags is None else int(flags[group].sum()))
            self._credit_order(math.log(math.comb(len(group), here)))
            members = group if flags is None else sorted(group, key=lambda member: not flags[member])
            self.significant[members[:here], index] = True
            groups += [part for part in (members[:here], members[here:]) if part]
            raised -= here
        self.groups = groups

    def _together(self, descriptions: dict[int, Description]) -> dict[int, Any]:
        """Run the descriptions in step, dividing each group wherever its members' symbols differ."""
        meanings: dict[int, Any] = {}

        def advance(group: list[int], symbol: Any) -> list[list[int]]:
            while True:
                steps = {}
                for member in group:
                    try:
                        steps[member] = descriptions[member].send(symbol)
                    except StopIteration as end:
                        meanings[member] = end.value
                if not steps:
                    return [group]
                parts = self._divide(group, steps)
                if len(parts) > 1:
                    return [leaf for symbol, part in parts.items() for leaf in advance(part, symbol)]
                (symbol,) = parts

        self.groups = [leaf for g in self.groups for leaf in (advance(g, None) if g[0] in descriptions else [g])]
        return meanings

    def _divide(self, group: list[int], steps: dict[int, tuple[np.ndarray, Any]]) -> dict[int, list[int]]:
        weights, chosen = steps[group[0]][0], None
        if self.draft is not None:
            group = sorted(group, key=lambda member: steps[member][1])
            chosen = [steps[member][1] for member in group]
        parts: dict[int, list[int]] = {}
        for member, symbol in zip(group, self.channel.multiset(weights, len(group), chosen), strict=True):
            parts.setdefault(symbol, []).append(member)
        self._credit_order(math.lgamma(len(group) + 1) - sum(math.lgamma(len(part) + 1) for part in parts.values()))
        return parts

    def _credit_order(self, nits: float) -> None:
        """Book what the lack of an order saved under "classes", where the claim has it. The total is unchanged."""
        self.channel.nits[self.channel.part] += nits
        self.channel.nits["classes"] -= nits
