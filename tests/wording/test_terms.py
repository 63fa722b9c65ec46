"""Each term's likelihood against SciPy's densities, with every path of classes enumerated."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit, logsumexp

import mmlseq
from mmlseq import Categorical, Gamma, Gaussian, LogNormal, Model, NegativeBinomial, Poisson, StudentT, VonMises
from tests.oracles import enumerate_paths

INITIAL = [0.3, 0.7]
TRANSITIONS = np.array([[0.8, 0.2], [0.35, 0.65]])
N = 9
RANDOM = np.random.default_rng(0)
X, U, V = RANDOM.normal(1, 1.5, (3, N, 1))
BEFORE = np.vstack([[np.nan], X[:-1]])
POSITIVE = np.exp(X / 2)
COUNTS = np.floor(3 * POSITIVE)
A, B, SD = np.array([0.2, 1.5]), np.array([0.7, -0.3]), np.array([0.8, 1.7])
LINE = A + B * U
SLOPES = {"intercept": A, "slope u": B}
RANGED = Gaussian(0.01, low=-9.995, high=9.995)
BROAD = 0.95 / 20
REPEATING = np.where(np.isin(np.arange(N), [2, 3, 7])[:, None], np.nan, X)
REPEATING = pd.DataFrame(REPEATING).ffill().to_numpy()
SYMBOLS = (X > 1).astype(int)
TABLES = np.array([[[0.9, 0.1], [0.4, 0.6]], [[0.2, 0.8], [0.5, 0.5]]])
SHARES = np.array([[0.6, 0.4], [0.1, 0.9]])

CASES = {
    "lag": (
        Gaussian(lags=1),
        {"intercept": A, "slope lag 1": B, "sd": SD},
        X,
        stats.norm.logpdf(X, A + B * BEFORE, SD),
    ),
    "slope": (Gaussian(given="u"), SLOPES | {"sd": SD}, X, stats.norm.logpdf(X, LINE, SD)),
    "t": (StudentT(given="u"), SLOPES | {"scale": SD, "df": [2, 9]}, X, stats.t.logpdf(X, [2, 9], LINE, SD)),
    "log-normal": (
        LogNormal(given="u"),
        SLOPES | {"log_sd": SD},
        POSITIVE,
        stats.lognorm.logpdf(POSITIVE, SD, scale=np.exp(LINE)),
    ),
    "gamma": (
        Gamma(given="u"),
        SLOPES | {"shape": [2, 7]},
        POSITIVE,
        stats.gamma.logpdf(POSITIVE, [2, 7], scale=np.exp(LINE) / [2, 7]),
    ),
    "count's lag": (
        Poisson(lags=1),
        {"intercept": A, "slope lag 1": B},
        COUNTS,
        stats.poisson.logpmf(COUNTS, np.exp(A) * (1 + np.vstack([[np.nan], COUNTS[:-1]])) ** B),
    ),
    "negative binomial": (
        NegativeBinomial(given="u"),
        SLOPES | {"size": [2, 7]},
        COUNTS,
        stats.nbinom.logpmf(COUNTS, [2, 7], [2, 7] / ([2, 7] + np.exp(LINE))),
    ),
    "angle": (VonMises("radians", given="u"), SLOPES | {"kappa": [2, 7]}, X, stats.vonmises.logpdf(X, [2, 7], LINE)),
    "symbol's slope": (
        Categorical([0, 1], given="u"),
        {"intercept": np.c_[0 * A, A], "slope u": np.c_[0 * B, B]},
        SYMBOLS,
        stats.bernoulli.logpmf(SYMBOLS, expit(LINE)),
    ),
    "symbol before": (
        Categorical([0, 1], lags=1),
        {"probabilities": SHARES, "after": TABLES},
        SYMBOLS,
        np.log(np.vstack([SHARES[:, SYMBOLS[0, 0]], TABLES[:, SYMBOLS[:-1, 0], SYMBOLS[1:, 0]].T])),
    ),
    "outlying values": (
        replace(RANGED, outliers=True),
        {"mean": A, "sd": SD, "outliers": [0.1, 0.1]},
        X,
        np.log(0.9 * stats.norm.pdf(X, A, SD) + 0.1 * BROAD),
    ),
}


def check(model, table, logs, tolerance=1e-5):
    expected = enumerate_paths(np.nan_to_num(logs), INITIAL, TRANSITIONS)
    assert model.log_likelihood(table) == pytest.approx(expected.log_likelihood, abs=tolerance)
    assert_allclose(model.memberships(table), expected.memberships, atol=tolerance)
    assert_allclose(model.filter(table).iloc[-1], expected.memberships[-1], atol=tolerance)
    assert_array_equal(model.decode(table), expected.best_path)


@pytest.mark.parametrize("name", CASES)
def test_a_term_agrees_with_enumeration(name):
    family, parameters, values, logs = CASES[name]
    model = Model.from_parameters({"x": family}, {"x": parameters}, TRANSITIONS, INITIAL)
    check(model, pd.DataFrame({"x": values[:, 0], "u": U[:, 0]}), logs)


def test_outlying_rows_agree_with_enumeration_and_are_listed():
    parameters = dict.fromkeys("xu", {"mean": A, "sd": SD})
    model = Model.from_parameters(dict.fromkeys("xu", RANGED), parameters, TRANSITIONS, INITIAL, outlier_rate=0.1)
    x = np.where(np.arange(N)[:, None] == 4, 9, X)
    mixed = 0.9 * stats.norm.pdf(x, A, SD) * stats.norm.pdf(U, A, SD) + 0.1 * BROAD**2
    table = pd.DataFrame({"x": x[:, 0], "u": U[:, 0]})
    check(model, table, np.log(mixed))
    expected = (enumerate_paths(np.log(mixed), INITIAL, TRANSITIONS).memberships * 0.1 * BROAD**2 / mixed).sum(1)
    assert_allclose(model.outliers(table, 0)["probability"], expected, atol=1e-4)
    assert model.outliers(table).index.tolist() == [4]


@pytest.mark.parametrize("leader", [None, "u"])
def test_held_values_agree_with_enumeration(leader):
    u = np.where(np.arange(N)[:, None] == 3, U[2], U)
    family = Gaussian(0.01, held=True, held_with=leader)
    model = Model.from_parameters({"x": family}, {"x": {"mean": A, "sd": SD, "held": [0.3, 0.6]}}, TRANSITIONS, INITIAL)
    may = (np.arange(N) > 0 if leader is None else np.arange(N) == 3)[:, None] * np.array([0.3, 0.6])
    same = np.roll(REPEATING, 1) == REPEATING
    logs = np.log((1 - may) * stats.norm.pdf(REPEATING, A, SD) + may * same / 0.01)
    check(model, pd.DataFrame({"x": REPEATING[:, 0], "u": u[:, 0]}), logs)


def test_a_normal_factor_is_a_covariance():
    loadings = np.array([[1, 0.5], [-0.7, 0.2], [0.4, 2]])
    parameters = {name: {"mean": A, "sd": SD, "loading": own} for name, own in zip("xuv", loadings, strict=True)}
    model = Model.from_parameters(dict.fromkeys("xuv", Gaussian(factor=True)), parameters, TRANSITIONS, INITIAL)
    rows = np.hstack([X, U, V])
    covariances = [np.outer(own, own) + sd**2 * np.eye(3) for own, sd in zip(loadings.T, SD, strict=True)]
    logs = np.array(
        [stats.multivariate_normal([mean] * 3, c).logpdf(rows) for mean, c in zip(A, covariances, strict=True)]
    )
    check(model, pd.DataFrame(rows, columns=list("xuv")), logs.T)


def test_a_factor_that_moves_a_count_is_integrated_out():
    attributes = {"x": Gaussian(factor=True), "n": Poisson(factor=True)}
    parameters = {"x": {"mean": A, "sd": SD, "loading": B}, "n": {"rate": [3, 6], "loading": [0.3, 0.3]}}

    def joint(factor, row, k):
        of_count = stats.poisson.pmf(COUNTS[row, 0], (3, 6)[k] * np.exp(0.3 * factor))
        return stats.norm.pdf(factor) * stats.norm.pdf(U[row, 0], A[k] + B[k] * factor, SD[k]) * of_count

    grid = np.linspace(-8, 8, 801)
    logs = np.log([[np.trapezoid(joint(grid, row, k), grid) for k in range(2)] for row in range(N)])
    model = Model.from_parameters(attributes, parameters, TRANSITIONS, INITIAL)
    check(model, pd.DataFrame({"x": U[:, 0], "n": COUNTS[:, 0]}), logs, tolerance=0.02)


def test_a_level_that_switches_agrees_with_enumeration():
    parameters = {"mean": A, "sd": SD, "slope lag 1": B, "slope lag 2": B / 3}
    model = Model.from_parameters({0: Gaussian(lags=2, switching="level")}, {0: parameters}, TRANSITIONS, INITIAL)
    paths = np.array(list(itertools.product(range(2), repeat=N)))
    deviations = X[:, 0] - A[paths]
    now = paths[:, 2:]
    logs = stats.norm.logpdf(deviations[:, 2:], B[now] * (deviations[:, 1:-1] + deviations[:, :-2] / 3), SD[now]).sum(1)
    logs += np.log(INITIAL)[paths[:, 0]] + np.log(TRANSITIONS)[paths[:, :-1], paths[:, 1:]].sum(1)
    assert model.log_likelihood(X) == pytest.approx(logsumexp(logs))
    assert_allclose(model.memberships(X)[1], np.exp(logs - logsumexp(logs)) @ paths, atol=1e-9)
    assert_array_equal(model.decode(X), paths[logs.argmax()])


@pytest.mark.parametrize("family", [StudentT(lags=1, outliers=True), Gamma(lags=1, outliers=True)])
@pytest.mark.parametrize("past", [[], [2.0], [2.0, np.nan]], ids=["first row", "after a value", "after a gap"])
def test_a_fitted_density_has_all_its_mass(family, past):
    model = mmlseq.fit(np.random.default_rng(1).gamma(5, 0.5, 200).round(4), {0: family}, n_classes=1)
    grid = np.linspace(-6, 6, 1201)
    values, slopes = (np.exp(grid), np.exp(grid)) if isinstance(family, Gamma) else (np.sinh(grid), np.cosh(grid))
    rows = np.column_stack([np.tile(past, (len(grid), 1)), values]).ravel()
    nits = model.code_lengths(rows, lengths=[len(past) + 1] * len(grid)).to_numpy()[len(past) :: len(past) + 1]
    assert np.trapezoid(np.exp(-nits) / 1e-4 * slopes, grid) == pytest.approx(1, abs=2e-3)
