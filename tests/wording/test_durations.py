"""Visits with stages, against distributions of their lengths that are worked out directly."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

import mmlseq
from mmlseq.engine.dynamics import Durations

LENGTHS = np.arange(1, 2000)
ONWARD = np.array([[0, 0.3, 0.7], [0.5, 0, 0.5], [0.9, 0.1, 0]])
SHAPES = np.array([[0.8, 0.3, 0.7], [0.2, 0.5, 0.9], [0.5, 0.1, 0.6]])
ADVANCES = [0.6, 0.3, 0.45]
INITIAL = np.array([0.2, 0.5, 0.3])


def length_masses(stages, brief, k):
    extra, share, end = SHAPES[k] * [1, brief, 1]
    staged = sum(
        stats.binom.pmf(n, stages - 1, extra) * stats.nbinom.pmf(LENGTHS - n - 1, n + 1, ADVANCES[k])
        for n in range(stages)
    )
    return (1 - share) * staged + share * stats.geom.pmf(LENGTHS, end)


@pytest.mark.parametrize(("stages", "brief"), [(1, True), (4, False), (3, True)])
def test_stages_agree_with_enumeration(stages, brief):
    masses = np.array([length_masses(stages, brief, k) for k in range(3)])
    means = masses @ LENGTHS
    transitions = np.diag(1 - 1 / means) + ONWARD / means[:, None]
    plain = mmlseq.Model.from_parameters(
        {0: mmlseq.Gaussian()}, {0: {"mean": [0, 1, 2], "sd": 1}}, transitions, INITIAL
    )
    chain = Durations(**vars(plain.state.hypothesis.dynamics), shapes=SHAPES[None], stages=stages, brief=brief)
    model = mmlseq.Model(replace(plain.state, hypothesis=replace(plain.state.hypothesis, dynamics=chain)))
    x = np.random.default_rng(0).normal(1, 1.5, 7)
    at_least = masses[:, ::-1].cumsum(1)[:, ::-1]
    remaining = at_least / means[:, None]  # a sequence begins at any point of a visit

    def log_probability(path):
        runs = [(k, len(list(run))) for k, run in itertools.groupby(path)]
        (first, n_first), (last, n_last) = runs[0], runs[-1]
        if len(runs) == 1:
            return np.log(INITIAL[first] * remaining[first, n_first - 1 :].sum())
        chances = [INITIAL[first] * remaining[first, n_first - 1], at_least[last, n_last - 1]]
        chances += [masses[k, n - 1] for k, n in runs[1:-1]] + [ONWARD[a[0], b[0]] for a, b in itertools.pairwise(runs)]
        return np.log(chances).sum()

    paths = np.array(list(itertools.product(range(3), repeat=len(x))))
    logs = np.array(list(map(log_probability, paths))) + stats.norm.logpdf(x, paths).sum(1)
    assert model.log_likelihood(x) == pytest.approx(logsumexp(logs))
    expected = np.einsum("p,prk->rk", np.exp(logs - logsumexp(logs)), np.eye(3)[paths])
    assert_allclose(model.memberships(x), expected, atol=1e-8)
    assert_allclose(model.dwell_times()["mean"], means)
    assert_allclose(model.dwell_times()["sd"], np.sqrt(masses @ LENGTHS**2 - means**2))


def test_asked_for_durations_take_the_shape_of_the_visits():
    random = np.random.default_rng(0)
    path = (np.arange(200) % 2).repeat(1 + random.poisson(11, 200))
    x = (5 * path + random.standard_normal(len(path))).round(2)
    model = mmlseq.fit(x, {0: mmlseq.Gaussian()}, durations=True)
    assert model.n_classes == 2
    assert_allclose(model.dwell_times()[["mean", "sd"]], [[12, 11**0.5]] * 2, rtol=0.2)
    drawn = model.sample(5000, seed=0)["class"].to_numpy()
    assert np.diff(np.flatnonzero(np.diff(drawn))).std() == pytest.approx(11**0.5, rel=0.2)
    assert mmlseq.fit(x, durations=False, max_classes=2).wording == []
