"""Which of very many attributes show any sign of memory, or of depending on which others."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from mmlseq.model.wording.drawn import Drawn
from mmlseq.model.wording.vocabulary import Vocabulary

_PARTNERS = 8
_SLOPE_COST = 3.0  # nits, roughly
_LEAST_GAIN = 3.0  # nits
_SEVERAL = 1.5  # what several terms do together, in units of the best alone


class Signs(NamedTuple):
    partners: dict[Hashable, list[Hashable]]  # for each attribute that shows any sign, the earlier ones most like it
    memory: float  # about the nits that lags might save
    slopes: float  # and that slopes within the row might


def signs_of(vocabulary: Vocabulary, drawn: Drawn, names: list[Hashable], scores: np.ndarray) -> Signs:
    """``scores`` are standard within each class, and ``names`` has each one's attribute."""
    families = drawn.shard.layout.families
    in_time = np.zeros((len(scores), drawn.shard.n_rows + 1))
    in_time[:, drawn.rows + 1] = scores
    echoes = drawn.sums(scores * in_time[:, drawn.rows]).T
    memory = _gains(echoes, drawn.sizes) * vocabulary.ordered * vocabulary.rich
    pairs = np.zeros((len(scores), 1))
    if vocabulary.others(vocabulary.open[-1], 0):
        pairs = np.tril(_gains(drawn.scatters(scores), drawn.sizes) - math.log(len(scores)) / 2, -1)
    offers_more = bool(vocabulary.covariate_terms) or vocabulary.inputs.offsets is not None
    partners: dict[Hashable, list[Hashable]] = {}
    for at in np.flatnonzero((np.maximum(memory, pairs.max(1)) > _LEAST_GAIN) | offers_more):
        likest = [names[other] for other in np.argsort(-pairs[at])[:_PARTNERS] if pairs[at, other] > 0]
        partners.setdefault(names[at], []).extend(other for other in likest if other != names[at])
    for name in vocabulary.open:
        if terms := getattr(families[name], "terms", None):
            used = {term.column for term in terms if not term.lag}
            partners.setdefault(name, []).extend(other for other in vocabulary.others(name, 0) if other in used)
    of_memory = math.inf if offers_more else _SEVERAL * np.maximum(memory, 0).sum()
    return Signs(partners, of_memory, _SEVERAL * np.maximum(pairs.max(1), 0).sum())


def _gains(products: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """From sums of products by class, along the first axis: by a slope in each class, or by one in all."""
    n = sizes.reshape(-1, *[1] * (products.ndim - 1))

    def gain(sums: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return -np.maximum(rows - 2, 0) / 2 * np.log1p(-np.minimum((sums / rows) ** 2, 1 - 1e-12)) - _SLOPE_COST

    return np.maximum(gain(products, n).sum(0), gain(products.sum(0), n.sum()))
