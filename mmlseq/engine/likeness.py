"""Classes whose parameters are alike can share a prior, which makes each cheaper to state and better estimated."""

import math

import numpy as np

from mmlseq.engine.layout import Layout
from mmlseq.families import optional


def share_priors(
    layout: Layout,
    parameters: np.ndarray,
    costs: np.ndarray,
    members: np.ndarray,
    statistics: np.ndarray,
    certainties: np.ndarray,
    misfits: np.ndarray | None = None,
) -> np.ndarray:
    """(models, attributes) nits that a shared prior saves on the members' ``costs``, less a bit for the choice.

    Given their ``misfits``, ``parameters`` are separate estimates, and are
    overwritten wherever joint ones would be shorter.
    """
    savings = np.zeros((len(costs), costs.shape[2]))
    for stack in layout.stacks:
        family = stack.family
        own = members[..., stack.attribute_range]
        if not getattr(family, "can_be_alike", False) or not (several := own.sum(1) > 1).any():
            continue
        given = stack.parameters(parameters)
        sums = stack.slots(statistics)
        alike = given if misfits is None else optional.estimate_alike(family, given, sums, own)
        saved = (costs[..., stack.attribute_range] * own).sum(1)
        saved -= family.cost_alike(alike, sums, certainties[..., None], own)
        lost = 0
        if misfits is not None and alike is not given:
            lost = ((family.misfit(alike, sums) - misfits[..., stack.attribute_range]) * own).sum(1)
        chosen = several & (saved > lost)
        savings[:, stack.attribute_range] = saved * chosen - math.log(2) * several
        if alike is not given:
            np.copyto(given, alike, where=(chosen[:, None] & own)[..., None])
    return savings


def share_parameters(
    layout: Layout,
    parameters: np.ndarray,
    members: np.ndarray,
    statistics: np.ndarray,
    certainties: np.ndarray,
    estimating: bool,
) -> np.ndarray | float:
    """Each model's nits for parameters that all the members have in common, which ``estimating`` overwrites."""
    nits: np.ndarray | float = 0.0
    for stack in layout.stacks_with("estimate_shared"):
        own = stack.parameters(parameters)
        sums = stack.slots(statistics)
        marked = members[..., stack.attribute_range]
        if estimating:
            np.copyto(own, stack.family.estimate_shared(own, sums, marked), where=marked[..., None])
        nits = nits + stack.family.cost_shared(own, sums, certainties[..., None], marked).sum(1)
    return nits
