"""Leads that give visits another shape of length."""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln, xlogy

from mmlseq.engine.dynamics import Durations, Markov
from mmlseq.engine.states import most_states, n_states
from mmlseq.model.wording.drawn import Drawn
from mmlseq.model.wording.vocabulary import VISITS, Vocabulary
from mmlseq.model.wording.wording import Lead, Wording
from mmlseq.search.racing import MANY_CLASSES

# A negative binomial length of this size is like one of this many stages; below 1, like one with brief visits.
_SIZES = np.array([0.2, 0.35, 0.6, 1, 1.4, 2, 3, 4, 6, 8, 12, 16, 24, 32])
_GOOD_ENOUGH = 0.92  # of the best gain; further stages slow every pass


def visit_leads(vocabulary: Vocabulary, drawn: Drawn) -> list[Lead]:
    fit = drawn.fit
    stated = bool(vocabulary.request.durations)
    if not vocabulary.offers_durations or not fit.order or not 1 < fit.n_classes < (np.inf if stated else MANY_CLASSES):
        return []
    log_likelihoods, n_visits = _log_likelihoods(drawn)
    cost = 0.5 * np.log1p(n_visits).sum()
    per_stage = n_states(fit.problem.layout, fit.hypothesis) / fit.hypothesis.n_stages * (1 + 1 / fit.n_classes)

    def gain(stages: int, brief: bool) -> float:
        within = (stages >= _SIZES) & (brief | (_SIZES >= 1))
        return float(log_likelihoods[:, within].max(1).sum() - cost * ((stages > 1) + 2 * brief))

    gains = {shape: gain(*shape) for shape in VISITS if per_stage * sum(shape) <= most_states(fit.problem.layout)}
    gains |= {} if stated else {(1, False): gain(1, False)}
    if not gains:
        return []
    present = getattr(fit.problem.chain, "stages", 1), getattr(fit.problem.chain, "brief", False)
    best = max(gains.values())
    enough = best - (1 - _GOOD_ENOUGH) * max(best - gain(1, False), 0)
    shape = min((shape for shape in gains if gains[shape] >= enough), key=sum)
    chain = Markov() if shape == (1, False) else Durations(stages=shape[0], brief=shape[1])
    wording = replace(Wording.of(fit.problem), chain=chain)
    return [] if shape == present else [Lead("durations", wording, gain(*shape) - gain(*present))]


def _log_likelihoods(drawn: Drawn) -> tuple[np.ndarray, np.ndarray]:
    """(classes, sizes) for the lengths of the path's whole visits, and the number of those in each class."""
    restarts = drawn.shard.restarts
    edges = np.flatnonzero(restarts | (np.diff(drawn.path, prepend=-1, append=-1) != 0))
    whole = ~restarts[edges[:-1]] & ~restarts[edges[1:]]
    visits = np.column_stack([drawn.path[edges[:-1]], np.diff(edges) - 1])[whole]
    visits, repeats = np.unique(visits, axis=0, return_counts=True)
    members = (visits[:, 0] == np.arange(len(drawn.sizes))[:, None]) * repeats
    n_visits = members.sum(1)
    stays = visits[:, 1:]
    means = (members @ stays / np.maximum(n_visits, 1)[:, None])[visits[:, 0]]
    logs = gammaln(stays + _SIZES) - gammaln(_SIZES) - _SIZES * np.log1p(means / _SIZES)
    return members @ (logs + xlogy(stays, means / (means + _SIZES))), n_visits
