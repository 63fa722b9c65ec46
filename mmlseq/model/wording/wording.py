"""A wording is everything about a hypothesis that does not depend on its classes."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from mmlseq.engine.drivers import NO_DRIVERS, Drivers
from mmlseq.engine.dynamics import Dynamics
from mmlseq.engine.offsets import Offsets
from mmlseq.engine.problem import Problem
from mmlseq.families import Gaussian, StudentT


@dataclass(frozen=True, eq=False)
class Wording:
    families: Mapping[Hashable, Any]
    outlying_rows: bool
    chain: Dynamics
    drivers: Drivers = NO_DRIVERS
    offsets: Offsets | None = None  # the values of any that the families use, and perhaps of others

    @classmethod
    def of(cls, problem: Problem) -> "Wording":
        layout = problem.layout
        return cls(layout.families, layout.outlying_rows, problem.chain, layout.drivers, problem.offsets)

    def with_families(self, changed: Mapping[Hashable, Any]) -> "Wording":
        return replace(self, families={**self.families, **changed})

    @property
    def key(self) -> Hashable:
        settings = tuple(value for value in vars(self.chain).values() if isinstance(value, Hashable))
        terms = [term for family in self.families.values() for term in getattr(family, "terms", None) or ()]
        used = self.offsets and self.offsets.only([term.column for term in terms if term.form == "offset"])
        offsets = used.values.tobytes() if used else b""
        return tuple(self.families.values()), self.outlying_rows, type(self.chain), settings, self.drivers, offsets


class Lead(NamedTuple):
    """A wording that is worth a race, and the nits that it is expected to save before the cost of naming it.

    It may do without some ``spare`` classes, or be for ``independent`` rows.
    """

    kind: str
    wording: Wording
    gain: float
    spare: tuple[int, ...] = ()
    independent: bool = False


def with_tails(family: Gaussian) -> StudentT:
    return StudentT(**{each.name: getattr(family, each.name) for each in fields(family)})
