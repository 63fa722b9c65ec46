"""New rows drawn from a model."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_SIMULATED_CELLS, refuse_above
from mmlseq.base.sequences import Sequences
from mmlseq.engine.layout import columns_of
from mmlseq.kernels.paths import draw_forward
from mmlseq.model.applying.classifying import class_names

if TYPE_CHECKING:
    from mmlseq.model.model import Model


def sample(
    self: "Model", n: int | None = None, seed: int | None = None, *, lengths: ArrayLike | None = None
) -> pd.DataFrame:
    """One sequence of ``n`` rows, or sequences of the given ``lengths``, with the true class in ``class``.

    The model's sequence column, if it has one, numbers the sequences.
    """
    if n is None and lengths is None:
        raise InputError("give the number of rows, or lengths=")
    sequences = Sequences.from_lengths([n or 0] if lengths is None else lengths)
    if n not in (None, sequences.n_rows):
        raise InputError(f"lengths add up to {sequences.n_rows:,}, not {n:,}")
    refuse_above(MAX_SIMULATED_CELLS, sequences.n_rows * (len(self.attributes) + 1), "simulated cells")
    random, path = np.random.default_rng(seed), np.empty(sequences.n_rows, np.int64)
    cumulative = np.cumsum(np.vstack([self.transitions, self.initial]), axis=1)
    draw_forward(sequences.first_rows(), cumulative / cumulative[:, -1:], random.random(len(path)), path)
    columns: dict[Hashable, Any] = {}
    for name, family in self.attributes.items():
        parameters = self.state.hypothesis.parameters[0, :, self.state.layout.by_name[name].parameters]
        columns |= zip(columns_of(name), family.sample(parameters, path, random), strict=True)
    if self.sequence is not None:
        columns[self.sequence] = np.repeat(np.arange(len(sequences)), sequences.lengths)
    columns["true class" if "class" in columns else "class"] = class_names(self, path)
    return pd.DataFrame(columns, copy=False)
