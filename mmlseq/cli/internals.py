"""What the commands need to know that a model's public interface does not say. No other file here reads a ``state``."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from mmlseq import ChainMixture, Model


class Labelling(NamedTuple):
    """The column of known classes that a model was fitted with, and the classes that it may name."""

    column: Hashable
    names: Sequence[Hashable]


def labelling_of(model: "Model") -> Labelling | None:
    constraints = model.state.constraints
    return None if constraints.labels is None else Labelling(constraints.labels, constraints.names)


def fitted_size(model: "Model | ChainMixture") -> dict[str, int]:
    """``n_rows`` and ``n_sequences`` of the fitted data. A stated model has neither."""
    fitting = model.state.fitting
    if fitting is None:
        return {}
    return {"n_rows": fitting.n_rows, "n_sequences": fitting.n_sequences}


def mean_lengths(chains: "ChainMixture") -> Any:
    """The symbols in an average sequence of each class."""
    return chains.state.mean_lengths


def was_fitted_on_lines(chains: "ChainMixture") -> bool:
    """Whether the sequences came from `read_sequences`."""
    from mmlseq.tabular.symbol_sequences import Columns

    return chains.state.columns == Columns(steps=("symbols",))
