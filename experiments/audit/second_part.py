"""The second part of the message: each value, given all the values before it in its sequence.

No class is ever named. Both ends carry the probabilities of the classes forward, which sums over all paths.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from experiments.audit.channel import WIDEST_STAGE, Channel
from experiments.audit.known import Known
from experiments.audit.scales import Scale, scales_of
from mmlseq.base.coding import TINY
from mmlseq.engine.hypothesis import Hypotheses

_STAGE = np.arange(WIDEST_STAGE + 1)


def code_data(channel: Channel, known: Known, stated: Hypotheses, table: pd.DataFrame | None) -> pd.DataFrame:
    """``table`` has the rows of each sequence together, under the index 0, 1, ..."""
    channel.part = "data"
    attributes: list[dict[Hashable, Scale]] = []
    for attribute in known.layout.attributes:
        columns = [None if table is None else table[name] for name in attribute.columns]
        found = scales_of(attribute.family, stated.parameters[0, :, attribute.parameters], channel, columns)
        attributes.append(dict(zip(attribute.columns, found, strict=True)))
    scales = {name: scale for attribute in attributes for name, scale in attribute.items()}
    wanted = None if table is None else {name: iter(_ticks(scale, table[name])) for name, scale in scales.items()}
    ticks: dict[Hashable, list[int]] = {name: [] for name in scales}
    initial = belief = stated.dynamics.initial[0]
    transitions = stated.dynamics.matrix()[0]
    for row, first in enumerate(known.first_rows):
        belief = initial if first else belief @ transitions
        for columns_here in attributes:
            earlier: list[int | None] = []
            for name, scale in columns_here.items():
                tick = None
                if known.present[name][row]:
                    tick, belief = _code_tick(
                        channel, scale, belief, earlier, None if wanted is None else next(wanted[name])
                    )
                    ticks[name].append(tick)
                earlier.append(tick)
    values = {
        name: pd.Series(scale.values(np.array(ticks[name], np.int64)), np.flatnonzero(known.present[name]))
        for name, scale in scales.items()
    }
    return pd.DataFrame(values, pd.RangeIndex(known.n_rows))


def _ticks(scale: Scale, column: pd.Series) -> list[int]:
    values = column.dropna()
    ticks = scale.ticks(values)
    if np.any((ticks < scale.first) | (ticks >= scale.stop) | (scale.values(ticks) != values.to_numpy())):
        raise ValueError(f"column {column.name!r} has values that its accuracy or alphabet cannot express")
    return ticks.tolist()


def _code_tick(
    channel: Channel, scale: Scale, belief: np.ndarray, earlier: list[int | None], tick: int | None
) -> tuple[int, np.ndarray]:
    """Narrow the run of possible ticks down to one. Also returns the probabilities of the classes, given that one."""
    low, high, likelihood = scale.first, scale.stop, np.ones(len(belief))
    while high - low > 1:
        width = -(-(high - low) // WIDEST_STAGE)
        edges = np.minimum(low + width * _STAGE[: -(-(high - low) // width) + 1], high)
        masses = scale.masses(edges, earlier)
        run = channel.symbol(masses @ belief, None if tick is None else (tick - low) // width)
        low, high, likelihood = int(edges[run]), int(edges[run + 1]), masses[run]
    belief = belief * (likelihood + TINY)
    return low, belief / belief.sum()
