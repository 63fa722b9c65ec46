"""The first part of the message: the hypothesis."""

import itertools

import numpy as np

from experiments.audit.channel import Channel
from experiments.audit.classes import ClassSet, Draft
from experiments.audit.grids import multistate, multistate_among
from experiments.audit.known import Known
from mmlseq.base.coding import TINY, adaptive_length
from mmlseq.engine.dynamics import Independent, Markov
from mmlseq.engine.dynamics.priors import PSEUDOCOUNT_PRIOR, SHARE_PRIOR, STICKINESS_PRIOR
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.sums import Sums
from mmlseq.kernels.stationary import stationary

# The sender may state the hypothesis as if the classes had this many times the information that their sizes suggest.
PRECISIONS = (0.25, 0.5, 1.0, 2.0)


def code_hypothesis(channel: Channel, known: Known, draft: Draft | None) -> tuple[Hypotheses, np.ndarray]:
    """The hypothesis as stated, and the sender's number for each of its classes."""
    channel.part, n = "classes", 1
    while channel.uniform(2, None if draft is None else int(draft.hypothesis.n_classes > n)):
        n += 1
    classes, order, precisions = ClassSet(channel, known, n, draft), 0, [1.0, 1.0]
    if n > 1:
        channel.part = "structure"
        order = channel.uniform(2, None if draft is None else draft.hypothesis.order)
        channel.part = "precisions"
        chosen = (None, None) if draft is None else (draft.parameter_precision, draft.dynamics_precision)
        precisions = [PRECISIONS[channel.uniform(len(PRECISIONS), choice)] for choice in chosen]
        classes.code_sizes()
    for attribute in known.layout.attributes:
        classes.code_attribute(attribute, precisions[0])
    members = classes.order
    sums = None if draft is None else draft.sums.with_classes(members)
    sizes, transitions, tied = classes.sizes[members] * precisions[1], None, False
    if order:
        transitions = _code_transitions(channel, sizes, sums)[None]
        channel.part = "starts"
        tied = known.n_sequences == 1 or bool(
            channel.uniform(2, None if draft is None else int(vars(draft.hypothesis.dynamics)["tied"][0]))
        )
    if tied and transitions is not None:
        initial = stationary(transitions)[0]
    else:
        channel.part = "starts" if order else "abundances"
        options, weights = np.transpose(list(SHARE_PRIOR.items()))
        counts = None if sums is None else np.maximum(sums.starts if order else sums.masses, 0)[0] * _mean_share(sums)
        rows = sizes.sum() * (known.n_sequences / known.n_rows if order else 1)
        initial = channel.describe(multistate_among(options, weights, n, rows, counts))
    dynamics = (
        Independent(initial[None]) if transitions is None else Markov(initial[None], transitions, np.array([tied]))
    )
    parameters = classes.parameters[members][None]
    return Hypotheses(parameters, classes.significant[members][None], dynamics, np.zeros((1, n), np.int64)), members


def _mean_share(sums: Sums) -> float:
    return float(np.average(sums.certainties[0], weights=sums.masses[0]))


def _code_transitions(channel: Channel, sizes: np.ndarray, sums: Sums | None) -> np.ndarray:
    channel.part, n = "transitions", len(sizes)
    priors, weights = _transition_priors(n)
    counts, best = None, None
    if sums is not None and sums.counts is not None:
        counts, shares = sums.counts[0], sums.certainties[0]
        counts = counts * (shares * (counts @ shares) / (counts.sum(1) + TINY))[:, None]
        best = int(np.argmin(adaptive_length(counts, priors).sum(1) - np.log(weights)))
    prior, transitions = priors[channel.symbol(weights, best)], np.empty((n, n))
    for row in range(n):
        cells = np.r_[row, :row, row + 1 : n]  # staying is often likeliest, and says how much is left for the others
        description = multistate(prior[row, cells], sizes[row], None if counts is None else counts[row, cells])
        transitions[row, cells] = channel.describe(description)
    return transitions


def _transition_priors(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Each Dirichlet prior's (classes, classes) pseudocounts, and its weight in the mixture."""
    options = list(itertools.product(PSEUDOCOUNT_PRIOR.items(), STICKINESS_PRIOR.items()))
    priors = [pseudocount * np.where(np.eye(n), stickiness, 1) for (pseudocount, _), (stickiness, _) in options]
    return np.array(priors), np.array([first * second for (_, first), (_, second) in options])
