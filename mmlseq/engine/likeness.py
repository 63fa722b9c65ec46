"""Classes whose parameters are alike can share a prior, which makes each cheaper to state and better estimated."""

import math

import numpy as np

from mmlseq.engine.layout import Layout


def share_priors(
    layout: Layout,
    parameters: np.ndarray,
    costs: np.ndarray,
    members: np.ndarray,
    statistics: np.ndarray,
    shares: np.ndarray,
    misfits: np.ndarray | None = None,
) -> np.ndarray:
    """(models, attributes) nits that a shared prior saves on the members' ``costs``, less a bit for the choice.

    Given their ``misfits``, ``parameters`` are separate estimates, and are
    overwritten wherever joint ones would be shorter.
    """
    savings = np.zeros((len(costs), costs.shape[2]))
    for bank in layout.banks:
        family, own = bank.family, members[..., bank.attribute_range]
        if not family.can_be_alike or not (several := own.sum(1) > 1).any():
            continue
        given, sums = bank.parameters(parameters), bank.slots(statistics)
        alike = given if misfits is None else family.estimate_alike(given, sums, own)
        saved = (costs[..., bank.attribute_range] * own).sum(1)
        saved -= family.cost_alike(alike, sums, shares[..., None], own)
        lost = 0
        if misfits is not None and alike is not given:
            lost = ((family.misfit(alike, sums) - misfits[..., bank.attribute_range]) * own).sum(1)
        chosen = several & (saved > lost)
        savings[:, bank.attribute_range] = saved * chosen - math.log(2) * several
        if alike is not given:
            np.copyto(given, alike, where=(chosen[:, None] & own)[..., None])
    return savings
