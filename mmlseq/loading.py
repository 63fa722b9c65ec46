"""Reading a saved model of any kind."""

from collections.abc import Callable
from typing import Any

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike
from mmlseq.chains import storage as chain_storage
from mmlseq.chains.mixture import ChainMixture
from mmlseq.model import storage
from mmlseq.model.model import Model
from mmlseq.regimes.storage import regimes_of

# A new kind of model saves its name as "kind", and adds a line here.
_READERS: dict[str, Callable[[storage.Document], Any]] = {
    "classes": lambda document: Model(storage.state_of(document)),
    "chains": lambda document: ChainMixture(chain_storage.state_of(document)),
    "regimes": regimes_of,
}


def load(path: PathLike) -> Any:
    """Read the `Model`, `ChainMixture` or `Regimes` that ``save`` wrote."""
    with storage.reading(path) as document:
        kind = document["kind"]
        if kind not in _READERS:
            raise InputError(f"this is of the kind {str(kind)[:40]!r}, not a model of {' or '.join(_READERS)}")
        return _READERS[kind](document)
