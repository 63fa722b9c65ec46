"""The options that say what to read from protein structures and trajectories."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

from mmlseq.base.errors import InputError
from mmlseq.cli.options import Inputs, Repeated, columns_option, names, option, switch, whole_numbers

Chains = Annotated[Repeated, columns_option("--chains", "Of structures or trajectories, keep these chains.")]
Topology = Annotated[
    str | None, option("--topology", "FILE", "Names the atoms; with it, the files are read as trajectories.")
]
Stride = Annotated[int, option("--stride", "N", "Of trajectories, keep one frame in N.", min=1)]

_OF_STRUCTURES = ("chains", "chain_list", "models", "max_b_factor", "min_plddt", "chi", "cache")
_OF_TRAJECTORIES = ("topology", "chains", "stride")


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Each field is the keyword of `read_dihedrals` or `read_trajectory` with the same name."""

    chains: Chains = None
    chain_list: Annotated[str | None, option("--chain-list", "FILE", "Entries and chains, as PISCES lists them.")] = (
        None
    )
    models: Annotated[str, option("--models", "first|all|N,N", "Of an ensemble of structures.")] = "first"
    max_b_factor: Annotated[
        float | None, option("--max-b-factor", "B", "Leave out residues with a looser backbone.")
    ] = None
    min_plddt: Annotated[float | None, option("--min-plddt", "0-100", "Leave out less confident residues.")] = None
    chi: Annotated[bool, switch("--chi", "Take the side-chain angles too.")] = False
    cache: Annotated[str | None, option("--cache", "FOLDER", "Where downloaded structures are kept.")] = None
    topology: Topology = None
    stride: Stride = 1

    def for_structures(self) -> dict[str, Any]:
        self.refuse_all_but(_OF_STRUCTURES, "structures")
        keywords = self._keywords(_OF_STRUCTURES)
        if self.models not in ("first", "all"):
            keywords["models"] = whole_numbers(self.models, "--models") or "first"
        return keywords

    def for_trajectories(self) -> dict[str, Any]:
        """A trajectory's table always has the side chains, so ``chi`` only says whether to fit them."""
        self.refuse_all_but((*_OF_TRAJECTORIES, "chi"), "trajectories")
        return self._keywords(_OF_TRAJECTORIES)

    def refuse_all_but(self, allowed: tuple[str, ...], kind: str) -> None:
        for field in fields(Selection):
            if field.name not in allowed and getattr(self, field.name) not in (field.default, []):
                raise InputError(f"--{field.name.replace('_', '-')} does not apply to {kind}")

    def _keywords(self, wanted: tuple[str, ...]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in wanted} | {"chains": names(self.chains) or None}

    def takes_as_trajectories(self, files: Repeated) -> bool:
        from mmlseq.readers.trajectories import is_trajectory

        return self.topology is not None or any(map(is_trajectory, files or ()))

    @property
    def files_read(self) -> list[str | None]:
        return [self.chain_list, self.topology]


@dataclass(frozen=True)
class SelectedInputs(Selection, Inputs):
    """For a command that takes these options beside its files."""


def selection_of(inputs: Inputs) -> Selection:
    return inputs if isinstance(inputs, Selection) else Selection()
