"""The probability that a row, or a value, is an outlier."""

from dataclasses import replace

import numpy as np

from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Attribute
from mmlseq.engine.passes import Pass
from mmlseq.engine.shard import Shard
from mmlseq.engine.states import state_parameters
from mmlseq.kernels.sweep import MEMBERSHIPS


def outlier_probabilities(shard: Shard, hypothesis: Hypotheses, attribute: Attribute | None = None) -> np.ndarray:
    """For each row as a whole, or for its value of one attribute, given all of its sequence.

    A density is the sum of an ordinary part and an outlying one, and the first is what is left at a rate of 0.
    """
    if attribute is None:
        rates = hypothesis.outlier_rates
        without = replace(hypothesis, outlier_rates=np.zeros(1))
    else:
        own = attribute.family.outlier_rates
        rates = own(state_parameters(shard.layout, hypothesis)[0, :, attribute.parameters])
        without = replace(hypothesis, parameters=hypothesis.parameters.copy())
        own(without.parameters[..., attribute.parameters])[:] = 0
    assert rates is not None
    memberships = shard.of_states(hypothesis, True, MEMBERSHIPS)
    runs = Pass(shard, without, True), Pass(shard, hypothesis, True)
    ordinary = np.empty(shard.n_rows)
    for block in range(len(shard.blocks)):
        rows = slice(*shard.edges[block : block + 2])
        never, sometimes = (np.maximum(run.state_log_densities(0, block), -1e300) for run in runs)
        ordinary[rows] = np.vecdot(memberships[rows], np.exp(np.minimum(never - sometimes + np.log1p(-rates), 0)))
    return np.clip(1 - ordinary, 0, 1)
