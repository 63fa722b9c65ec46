"""The fast kernel against hmmlearn and against the exact pass, on shapes that stress its lanes and blocks."""

import tracemalloc
from unittest import mock

import numba
import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, xlogy

from mmlseq import Gaussian, Model
from mmlseq.base.coding import ROUNDING_COST, adaptive_length, cells_in_use
from mmlseq.engine import decoding
from mmlseq.engine.exact import exact_pass
from mmlseq.engine.passes import Pass
from mmlseq.engine.tables import TableSource, adapted
from mmlseq.kernels import arithmetic, vectors
from mmlseq.kernels.dirichlet import Mixture, estimate_rows
from mmlseq.kernels.packing import resolve_angles
from mmlseq.kernels.stationary import stationary
from mmlseq.kernels.sweep import STATISTICS


def gaussian_model(means, transitions, initial=None):
    parameters = {i: {"mean": column, "sd": np.ones(len(means))} for i, column in enumerate(np.transpose(means))}
    return Model.from_parameters(dict.fromkeys(parameters, Gaussian(0.001)), parameters, transitions, initial)


def as_hmmlearn(model):
    peer = GaussianHMM(model.n_classes)
    peer.n_features, peer.startprob_, peer.transmat_ = len(model.attributes), model.initial, model.transitions
    peer.means_ = np.transpose([p["mean"] for p in model.parameters.values()])
    peer.covars_ = np.transpose([p["sd"] ** 2 for p in model.parameters.values()])
    return peer


def random_chain(random, n, stickiness):
    transitions = random.dirichlet(np.ones(n), n) + stickiness * np.eye(n)
    return transitions / transitions.sum(1, keepdims=True)


def rows_of(model, lengths, seed=0):
    return np.array(model.sample(lengths=lengths, seed=seed).drop(columns="class"))


def fast_and_exact(model, rows, lengths):
    source = TableSource.of(rows, lengths=lengths)
    shard = source.load(adapted(source, model.attributes))
    run = Pass(shard, model.state.hypothesis, averaged=True)
    exact_pass(run, 0, STATISTICS)
    return shard.sweep(model.state.hypothesis), run.sums(shard.averaged_constant)


def test_vector_exp_and_log_match_numpy():
    @numba.njit
    def apply(x, exps, logs):
        for i in range(len(x)):
            vectors.store(exps, i, 0, arithmetic.exp(vectors.load(x, i, 0)))
            vectors.store(logs, i, 0, arithmetic.log(vectors.load(exps, i, 0)))

    x = np.random.default_rng(0).uniform(-1, 1, (500, 8)) * np.geomspace(1e-3, 700, 500)[:, None]
    exps, logs = np.empty_like(x), np.empty_like(x)
    apply(x, exps, logs)
    np.testing.assert_allclose(exps, np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(logs, np.log(exps), rtol=1e-15)


def test_vector_cosine_and_sine_match_numpy():
    angles = np.r_[np.random.default_rng(0).uniform(-8 * np.pi, 8 * np.pi, 3968), np.arange(-16, 16) * np.pi / 2]
    columns = np.ones((500, 3, 8))
    columns[:, 1] = angles.reshape(-1, 8)
    resolve_angles(columns, 1, 0)
    np.testing.assert_allclose(columns[:, 1].ravel(), np.cos(angles), rtol=0, atol=1e-15)
    np.testing.assert_allclose(columns[:, 2].ravel(), np.sin(angles), rtol=0, atol=1e-15)


@pytest.mark.parametrize(
    ("n_classes", "lengths", "spread", "stickiness"),
    [
        (2, [1], 2, 1),
        (3, [7, 1, 1, 8, 9], 2, 1),
        (9, [200] * 100, 1, 1),
        (5, [30_001], 1, 3),
        (2, [30_000], 0.02, 1e4),  # never forgets within a block
        (33, [1, 2000, 17, 9000, 1, 640], 3, 0),
    ],
)
def test_agrees_with_hmmlearn(n_classes, lengths, spread, stickiness):
    random = np.random.default_rng(n_classes)
    chain = random_chain(random, n_classes, stickiness)
    model = gaussian_model(spread * random.normal(size=(n_classes, 2)), chain, random.dirichlet(np.ones(n_classes)))
    rows, peer = rows_of(model, lengths), as_hmmlearn(model)
    log_likelihood, memberships = peer.score_samples(rows, lengths)
    assert model.log_likelihood(rows, lengths=lengths) == pytest.approx(log_likelihood, rel=1e-11)
    np.testing.assert_allclose(model.memberships(rows, lengths=lengths), memberships, atol=1e-8)
    np.testing.assert_array_equal(model.decode(rows, lengths=lengths), peer.predict(rows, lengths))


@given(
    seed=st.integers(0, 10**6),
    n_classes=st.integers(1, 10),
    lengths=st.lists(st.one_of(st.integers(1, 20), st.integers(1, 6000)), min_size=1, max_size=6),
    spread=st.sampled_from([0.01, 1, 40]),
    shape=st.sampled_from(["dense", "sticky", "left to right", "cycle", "islands"]),
)
def test_fast_pass_equals_exact_pass(seed, n_classes, lengths, spread, shape):
    random, eye = np.random.default_rng(seed), np.eye(n_classes)
    chain = {
        "dense": random_chain(random, n_classes, 0),
        "sticky": random_chain(random, n_classes, 1000),
        "left to right": np.triu(random_chain(random, n_classes, 300)),
        "cycle": np.roll(eye, 1, axis=1),
        "islands": eye,
    }[shape]
    means, even = spread * random.normal(size=(n_classes, 1)), np.full(n_classes, 1 / n_classes)
    model = gaussian_model(means, chain / chain.sum(1, keepdims=True), even)
    # Rows from another chain, so that the model is often surprised.
    rows = rows_of(gaussian_model(means, random_chain(random, n_classes, 30)), lengths, seed)
    rows[random.random(len(rows)) < 0.1] = np.nan
    fast, exact = fast_and_exact(model, rows, lengths)
    assert fast.log_likelihood == pytest.approx(exact.log_likelihood, rel=1e-10)
    np.testing.assert_allclose(fast.counts, exact.counts, rtol=1e-7, atol=1e-7)
    np.testing.assert_allclose(fast.masses, exact.masses, rtol=1e-7, atol=1e-7)
    assert fast.counts.sum() == pytest.approx(sum(lengths) - len(lengths))
    assert fast.starts.sum() == pytest.approx(len(lengths))
    in_lanes = model.decode(rows, lengths=lengths)
    with mock.patch.object(decoding, "extend_in_lanes", return_value=False):
        np.testing.assert_array_equal(in_lanes, model.decode(rows, lengths=lengths))


def test_path_that_both_scaled_passes_would_lose():
    """Class 1 is hopeless at both ends, and wins by small steps in between."""
    model = gaussian_model([[0], [4]], np.eye(2), [0.5, 0.5])
    rows = np.r_[-250, np.full(400, 4.0), -250][:, None]
    assert model.log_likelihood(rows) == pytest.approx(as_hmmlearn(model).score(rows), rel=1e-12)
    np.testing.assert_allclose(model.memberships(rows)[1], 1)


def test_stationary_distribution_is_unmoved_by_a_step():
    chains = np.array([random_chain(np.random.default_rng(s), 6, 10.0**s) for s in range(5)])
    shares = stationary(chains)
    np.testing.assert_allclose(np.einsum("mi,mij->mj", shares, chains), shares, rtol=1e-12)


def test_refit_holds_no_rows_by_classes_array():
    random = np.random.default_rng(0)
    model = gaussian_model(10 * random.normal(size=(30, 1)), random_chain(random, 30, 3))
    rows = rows_of(model, [1_000_000])
    model.refit(rows[:100], max_iter=1)
    tracemalloc.start()
    model.refit(rows, max_iter=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * len(rows) * 30 * 8


@pytest.mark.parametrize("n", [1, 3, 10])
def test_cost_of_transitions_matches_scipy(n):
    random, pseudocounts, stickinesses = np.random.default_rng(n), {0.01: 0.5, 1: 0.25, 30: 0.25}, {1: 0.75, 50: 0.25}
    free = 1.0 * (random.random((1, n, n)) < 0.8)
    counts, probabilities, costs = free * 10 ** random.uniform(-3, 5, free.shape), np.empty(free.shape), np.empty(1)
    estimate_rows(
        counts,
        np.ones((1, n)),
        free,
        Mixture.of(pseudocounts, stickinesses),
        probabilities,
        np.empty(free.shape),
        costs,
    )
    log_joint = [
        np.log(first * second) - adaptive_length(counts, free * pseudocount * np.where(np.eye(n), sticky, 1)).sum()
        for pseudocount, first in pseudocounts.items()
        for sticky, second in stickinesses.items()
    ]
    expected = xlogy(counts, probabilities).sum() + ROUNDING_COST * cells_in_use(counts).sum() - logsumexp(log_joint)
    assert costs[0] == pytest.approx(expected, abs=1e-7)
    np.testing.assert_allclose(probabilities.sum(2), free.any(2))
