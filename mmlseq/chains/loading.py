"""Reading a saved model of either kind."""

from typing import Any

from mmlseq.base.files import PathLike
from mmlseq.chains.mixture import ChainMixture
from mmlseq.chains.state import KIND, ChainState
from mmlseq.model import storage
from mmlseq.model.model import Model


def load(path: PathLike) -> Any:
    """Read the `Model` or `ChainMixture` that ``save`` wrote."""
    with storage.reading(path) as document:
        if document.get("kind") == KIND:
            return ChainMixture(ChainState.of(document))
        return Model(storage.state_of(document))
