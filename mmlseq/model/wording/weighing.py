"""The nits for an attribute's parameters and values under each of several families, given its classes."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mmlseq.engine.blocks import class_edges
from mmlseq.engine.dynamics import Independent
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Layout
from mmlseq.engine.passes import Pass
from mmlseq.engine.shard import Shard
from mmlseq.families import Given
from mmlseq.families.regression import computing
from mmlseq.families.terms import Term
from mmlseq.kernels.sweep import STATISTICS
from mmlseq.model.wording.drawn import Drawn
from mmlseq.model.wording.inputs import Inputs

Variant = tuple[Hashable, Any]  # an attribute's name, and a family for it

_ROUNDS = 6
_FEWEST_ROWS = 4_000
_CELLS = 600_000  # rows times variants, past which rows are sampled
_VARIANTS_AT_ONCE = 150


def weigh(inputs: Inputs, drawn: Drawn, variants: list[Variant]) -> np.ndarray:
    share = max(_FEWEST_ROWS, _CELLS / len(variants)) / len(drawn.rows)
    rows = drawn.rows[drawn.random.random(len(drawn.rows)) < share]
    batches = [variants[at : at + _VARIANTS_AT_ONCE] for at in range(0, len(variants), _VARIANTS_AT_ONCE)]
    return np.concatenate([_weigh(inputs, drawn, rows, batch) for batch in batches])


def _weigh(inputs: Inputs, drawn: Drawn, rows: np.ndarray, variants: list[Variant]) -> np.ndarray:
    """Each class is a model of its own rows, so a round costs as much as a pass with one class."""
    classes, sizes = np.unique(drawn.path[rows], return_counts=True)
    layout = Layout({at: _given_classes(family) for at, (_, family) in enumerate(variants)})
    places: list[Any] = [attribute.name for attribute in layout.attributes]
    values = list(_values(inputs, drawn, rows, [variants[at] for at in places]))
    edges, spans = class_edges(sizes)
    shard = Shard(layout, values, np.ones(len(rows) + 1, bool), drawn.shard.threads, edges=edges)
    n = len(sizes)
    statistics = np.zeros((1, n, layout.n_slots))
    unused = np.zeros((n, 1), np.int64)
    for _ in range(3 if layout.closed_form else _ROUNDS):
        parameters = layout.estimate_jointly(statistics)
        apart = Hypotheses(parameters.swapaxes(0, 1), unused, Independent(np.ones((n, 1))), unused)
        run = Pass(shard, apart, averaged=True, spans=spans)
        run.sweep(STATISTICS)
        statistics = run.sums(0.0).statistics.swapaxes(0, 1)
    certainties = drawn.fit.sums.certainties[:, drawn.classes[classes]]
    # At the parameters of the last pass, where alone a misfit is sure to be exact.
    misfits = layout.misfits(parameters, statistics)[0].sum(0)
    costs = layout.joint_costs(parameters, statistics, certainties)[0].sum(0)
    scale = len(drawn.rows) / len(rows)
    nits = np.empty(len(variants))
    for attribute, own in zip(layout.attributes, values, strict=True):
        family = attribute.family
        constant = np.broadcast_to(family.log_constant(own, averaged=True), len(rows)).sum()
        # Each parameter gains half a nit from chance, which would not grow with more rows.
        count = n * getattr(family, "n_free_parameters", family.n_parameters) + getattr(
            family, "n_shared_parameters", 0
        )
        chance = count * (scale - 1 + np.log(scale)) / 2
        nits[places[attribute.index]] = scale * (misfits[attribute.index] - constant) + costs[attribute.index] + chance
    return np.nan_to_num(nits, nan=np.inf)


def _given_classes(family: Any) -> Any:
    """The factor is common to all the variants. Once earlier classes are known, a level is like an intercept."""
    alone = replace(family, factor=False, switching="intercept")
    return alone.with_terms(alone.terms or ()) if family.factor else alone


def _values(inputs: Inputs, drawn: Drawn, rows: np.ndarray, variants: list[Variant]) -> Iterator[Any]:
    for name, family in variants:
        own = inputs.read(name, family)[rows]
        given = [inputs.values(name, each, rows) for each in computing(_given_classes(family)).inputs]
        for lag in range(family.lags * (family.switching == "level")):
            levels = drawn.earlier_levels(inputs.term_values(name, Term(None), drawn.rows), rows, lag + 1)
            given[2 * lag] = given[2 * lag] - levels + family.middle
        yield Given(own, np.array(given).T) if given else own
