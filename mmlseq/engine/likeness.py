"""Classes whose parameters are alike can share a prior, which makes each cheaper to state and better estimated."""

import math

import numpy as np

from mmlseq.engine.hypothesis import Sums
from mmlseq.engine.layout import Layout


def share_priors(
    layout: Layout, parameters: np.ndarray, costs: np.ndarray, members: np.ndarray, sums: Sums, redo: bool
) -> np.ndarray:
    """(models, attributes) nits that a shared prior saves on the members' ``costs``, less a bit for the choice.

    With ``redo``, ``parameters`` are separate estimates, and are overwritten wherever joint ones would be shorter.
    """
    savings = np.zeros((len(costs), costs.shape[2]))
    for bank in layout.banks:
        family, own = bank.family, members[..., bank.attribute_range]
        if not family.can_be_alike or not (several := own.sum(1) > 1).any():
            continue
        given, statistics = bank.parameters(parameters), bank.slots(sums.statistics)
        alike = family.estimate_alike(given, statistics, own) if redo else given
        saved = (costs[..., bank.attribute_range] * own).sum(1)
        saved -= family.cost_alike(alike, statistics, sums.shares[..., None], own)
        lost = ((family.misfit(alike, statistics) - family.misfit(given, statistics)) * own).sum(1) if redo else 0
        chosen = several & (saved > lost)
        savings[:, bank.attribute_range] = saved * chosen - math.log(2) * several
        if redo:
            np.copyto(given, alike, where=(chosen[:, None] & own)[..., None])
    return savings
