"""What kind of model a user has asked for."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from mmlseq.base.errors import InputError
from mmlseq.engine.dynamics import Durations, Dynamics, Markov
from mmlseq.families import Family
from mmlseq.families.dependent import as_given, given_column
from mmlseq.search.record import Settings

# A column's adapted families, the plainest first, each with the nits that it takes to name it.
Candidates = dict[Family, float]


@dataclass(frozen=True, eq=False)
class Request:
    """The message chooses the family of an attribute that has None and, unless it must be ``plain``, more besides."""

    attributes: Mapping[Hashable, Family | None]
    chain: Dynamics | None = None
    plain: bool = True
    outlying_rows: bool | None = None
    durations: bool | None = None
    covariates: tuple[Hashable, ...] = ()  # that are offered
    settled: tuple[str, ...] = ()  # the attributes that must stay just as they are declared, as text
    transitions_given: tuple[Any, ...] = ()
    starts_given: tuple[Any, ...] = ()
    individuals: bool | None = None

    def __post_init__(self) -> None:
        switches = {"plain": self.plain, "durations": self.durations, "outliers": self.outlying_rows}
        for name, value in (switches | {"individuals": self.individuals}).items():
            if not isinstance(value, bool | None):
                raise InputError(f"{name} must be True, False or None, not {value!r}")
        if self.durations and self.chain is not None:
            raise InputError("give durations= or dynamics=, but not both")

    @property
    def is_whole(self) -> bool:
        """Whether it leaves nothing open but the classes and the families."""
        return self.plain and not (self.covariates or self.durations or self.individuals)

    @property
    def first_chain(self) -> Dynamics:
        if self.chain is not None:
            return self.chain
        return Durations(stages=3, brief=True) if self.durations else Markov()

    @property
    def covariate_columns(self) -> list[Hashable]:
        return list(map(given_column, as_given((*self.covariates, *self.transitions_given, *self.starts_given))))

    def order(self, asked: int | None) -> int | None:
        """The order of the search, which is 1 if what is asked for makes sense only in a chain."""
        needs_chain = (
            self.chain is not None
            or self.durations
            or self.transitions_given
            or any(getattr(family, "switching", None) == "level" for family in self.attributes.values())
        )
        if needs_chain and asked == 0:
            raise InputError("independent rows (order 0) have no durations, transitions or switching levels")
        return 1 if needs_chain else asked

    def as_asked(self, settings: Settings) -> dict[str, Any]:
        """Whatever decides the fit besides the data, for a checkpoint to know it by."""
        asked = {name: getattr(settings, name) for name in ("order", "n_classes", "max_classes", "seed")}
        asked["attributes"] = list(self.attributes.items())
        plain = Request({})
        return asked | {
            name: value for name, value in vars(self).items() if name != "attributes" and value != vars(plain)[name]
        }
