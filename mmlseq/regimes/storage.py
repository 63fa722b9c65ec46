"""Reading saved regimes."""

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.model.model import Model
from mmlseq.model.storage import Document, state_of
from mmlseq.regimes.chains import MOST_REGIMES, SHORTEST_VISIT, Chains, Code
from mmlseq.regimes.regimes import Regimes


def regimes_of(document: Document) -> Regimes:
    model = Model(state_of(document["model"]))
    traits = tuple(map(str, document["traits"]))
    n = len(traits)
    steps = _counts(document, "steps", (n, model.n_classes + 1, model.n_classes))
    switches = _counts(document, "switches", (n + 1, n))
    if not (1 <= n <= MOST_REGIMES and steps.any((1, 2)).all() and np.array_equal(steps.sum((1, 2)), switches.sum(0))):
        raise InputError("its entries 'steps' and 'switches' do not count the same rows")
    if not document["visit"] >= SHORTEST_VISIT:
        raise InputError(f"its entry 'visit' must be at least {SHORTEST_VISIT}")
    chains = Chains(Code.of(model.transitions, document["visit"]), steps, switches)
    parts = {name: float(nits) for name, nits in document["class_parts"].items()}
    lengths = {int(count): float(nits) for count, nits in document["lengths"].items()}
    return Regimes(model, chains, parts, lengths, traits)


def _counts(document: Document, entry: str, shape: tuple[int, ...]) -> np.ndarray:
    counts = np.array(document[entry], float)
    if counts.shape != shape or (counts < 0).any() or (counts % 1).any():
        raise InputError(f"its entry {entry!r} must be an array of counts, of shape {shape}")
    return counts
