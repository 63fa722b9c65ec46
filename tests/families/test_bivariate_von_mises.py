"""The sine model against brute force over a grid."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import optimize, special

import mmlseq
from mmlseq import BivariateVonMises, InputError, Model, VonMises
from mmlseq.base.coding import lattice_constant

PAIR, FINE = ("phi", "psi"), BivariateVonMises("radians", 1e-5)
KAPPAS = [(0.01, 0.01), (1, 2), (0.3, 30), (13, 200), (1000, 1000), (1e6, 3), (1e6, 1e6)]


def point(kappa, rho, mean=(3.0, -1.0)):
    return np.array([*mean, *kappa, rho * np.sqrt(np.prod(kappa))], float)


def stated(parameters, family=FINE):
    return Model.from_parameters({PAIR: family}, {PAIR: family.named(parameters[None])}, initial=[1])


def exponent(parameters, phi, psi):
    a, b, (first, second, coupling) = phi - parameters[0], psi - parameters[1], parameters[2:]
    return first * (np.cos(a) - 1) + second * (np.cos(b) - 1) + coupling * np.sin(a) * np.sin(b)


def grid(parameters, n=400):
    """Points that cover the class, and the area of each."""
    widths = np.minimum(np.pi, 5 * parameters[2:4] ** -0.25)
    offsets = (np.arange(n)[:, None] + 0.5) * (2 * widths / n) - widths
    return *np.meshgrid(*(parameters[:2] + offsets).T), np.prod(2 * widths / n)


def brute_log_density(parameters, phi, psi):
    *points, area = grid(parameters, 100)
    return exponent(parameters, phi, psi) - special.logsumexp(exponent(parameters, *points), b=area)


def statistics_of(values):
    return np.array([len(values), *(wave(x).sum() for x in FINE.features(values).angles for wave in (np.cos, np.sin))])


def simulate(parameters, n, seed=0):
    """By weighted draws from a fine grid, which owe nothing to the family's sampler."""
    phi, psi, _ = grid(parameters, 700)
    weights = np.exp(exponent(parameters, phi, psi)).ravel()
    chosen = np.random.default_rng(seed).choice(len(weights), n, p=weights / weights.sum())
    return np.c_[phi.ravel()[chosen], psi.ravel()[chosen]]


@pytest.mark.parametrize("kappa", KAPPAS)
@pytest.mark.parametrize("rho", [0, -0.6, 0.97, 1])
def test_the_density_integrates_to_one(kappa, rho):
    parameters = point(kappa, rho)
    phi, psi, area = grid(parameters)
    at_mode = stated(parameters).log_likelihood(pd.DataFrame([parameters[:2]], columns=PAIR))
    assert np.exp(at_mode + exponent(parameters, phi, psi)).sum() * area == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("kappa", KAPPAS[:5])
@pytest.mark.parametrize("rho", [0, -0.6, 0.95])
def test_estimates_recover_simulated_parameters(kappa, rho):
    truth = point(kappa, rho)
    statistics = statistics_of(simulate(truth, 50_000))
    estimate = FINE.estimate(statistics)
    assert_allclose(estimate[2:], truth[2:], rtol=0.03, atol=0.04 + 0.015 * np.sqrt(np.prod(kappa)))
    assert np.all(np.abs(np.angle(np.exp(1j * (estimate[:2] - truth[:2])))) < 0.04 / np.minimum(kappa, 1))
    # Twice the gain over the truth is about chi-squared on five degrees of freedom.
    assert -1 < FINE.misfit(truth, statistics) - FINE.misfit(estimate, statistics) < 12


@pytest.mark.parametrize("n", [8, 40, 2000])
@pytest.mark.parametrize("shape", ["sine", "bent", "line"])
def test_a_general_optimiser_finds_no_much_shorter_message(shape, n):
    x, noise = np.random.default_rng(n).normal(size=(2, n))
    values = {
        "sine": simulate(point((20, 8), -0.8), n),
        "bent": np.c_[0.5 * x, 0.3 * x**2 + 0.4 * x + 0.1 * noise],
        "line": np.c_[0.6 * x, 0.02 * noise - 0.6 * x],
    }[shape]
    statistics = statistics_of(values)

    def length(free):
        parameters = point(np.exp(free[2:4]), np.tanh(free[4]), free[:2])
        return float(FINE.misfit(parameters, statistics) + FINE.cost(parameters, statistics, 1.0))

    best = FINE.estimate(statistics)
    start = np.r_[best[:2], np.log(best[2:4]), np.arctanh(best[4] / np.sqrt(best[2] * best[3]))]
    assert length(start) < optimize.minimize(length, start, options={"maxiter": 12}).fun + 1.2


@pytest.mark.parametrize(("kappa", "rho"), [((2, 3), 0.5), ((40, 9), -0.9), ((300, 500), 0)])
def test_the_cost_is_wallace_and_freemans_with_a_numerical_fisher_information(kappa, rho):
    parameters, n = point(kappa, rho), 1e6
    phi, psi, area = grid(parameters, 100)
    steps = np.eye(5) * 1e-5
    scores = [brute_log_density(parameters + h, phi, psi) - brute_log_density(parameters - h, phi, psi) for h in steps]
    scores = np.reshape(scores, (5, -1)) / 2e-5
    fisher = n * (scores * np.exp(brute_log_density(parameters, phi, psi)).ravel() * area) @ scores.T
    prior = np.prod(kappa / (1 + np.square(kappa)) ** 1.5) / (2 * np.pi) ** 2 / (2 * np.sqrt(np.prod(kappa)))
    lattices = 2 * np.log(lattice_constant(2)) + np.log(lattice_constant(1)) / 2
    expected = np.linalg.slogdet(fisher)[1] / 2 - np.log(prior) + 2.5 + lattices
    assert FINE.cost(parameters, np.r_[n, np.zeros(8)], 1.0) == pytest.approx(expected, abs=1e-3)


def test_a_flat_angle_does_not_make_the_other_one_free():
    statistics, alone = np.r_[500.0, np.zeros(8)], VonMises("radians", 1e-5)
    assert FINE.cost(point((80, 1e-8), 0), statistics, 1.0) > alone.cost(np.array([3, 80.0]), statistics, 1.0)


def test_without_coupling_it_codes_rows_as_two_von_mises_angles():
    table = pd.DataFrame({"phi": [10, np.nan, -170, np.nan], "psi": [30, 35, np.nan, np.nan]})
    pair = stated(np.array([20.0, 40, 5, 90, 0]), BivariateVonMises("degrees", (1, 5)))
    families = {"phi": VonMises("degrees", 1), "psi": VonMises("degrees", 5)}
    parameters = {"phi": {"mean": [20], "kappa": [5]}, "psi": {"mean": [40], "kappa": [90]}}
    apart = Model.from_parameters(families, parameters, initial=[1])
    assert_allclose(pair.code_lengths(table), apart.code_lengths(table), atol=1e-9)


def test_expected_statistics_give_the_slope_of_the_marginal_likelihood():
    parameters, values = point((6, 3), 0.7), np.array([[2.5, np.nan], [np.nan, 0.2], [-3, np.nan], [np.nan, -1.4]])
    weights = np.array([[1], [0.5], [0.2], [0.9]])
    statistics = FINE.irregular_statistics(values, parameters[None], weights)[0]
    for h in np.eye(5) * 1e-5:
        ends = np.array([parameters + h, parameters - h])
        rise = weights[:, 0] @ FINE.irregular_log_densities(values, ends, True) @ [1, -1]
        assert FINE.misfit(ends, statistics) @ [-1, 1] == pytest.approx(rise, rel=1e-4)


def test_a_missing_angle_is_imputed_from_its_partner():
    parameters, circle = point((9, 14), -0.8), np.arange(256) * (2 * np.pi / 256)
    filled = stated(parameters).impute(pd.DataFrame({"phi": [2.6, np.nan], "psi": [np.nan, -0.5]}))
    for got, given_other in ((filled["psi"][0], (2.6, circle)), (filled["phi"][1], (circle, -0.5))):
        assert got == pytest.approx(np.angle(np.exp(exponent(parameters, *given_other) + 1j * circle).sum()))


def test_samples_have_the_moments_of_the_density():
    parameters = point((30, 2), 0.95)
    drawn = stated(parameters).sample(40_000, seed=0)[list(PAIR)].to_numpy()
    assert_allclose(statistics_of(drawn) / 40_000, statistics_of(simulate(parameters, 40_000)) / 40_000, atol=0.02)


def test_the_message_is_the_same_in_either_unit_and_under_rotation():
    degrees = pd.DataFrame(np.degrees(simulate(point((10, 25), 0.7), 300)).round(), columns=PAIR)
    degrees.iloc[::9, 0] = np.nan
    cases = [
        (degrees, "degrees", 1),
        ((degrees + [77, 200]) % 360, "degrees", 1),
        (np.radians(degrees), "radians", np.pi / 180),
    ]
    totals = [mmlseq.fit(t, {PAIR: BivariateVonMises(*how)}, n_classes=1).message_length.total for t, *how in cases]
    assert_allclose(totals, totals[0], atol=1e-4)


@pytest.mark.parametrize("psi", [[20.0] * 30, [np.nan] * 30, [*[np.nan] * 29, 5.0]], ids=["same", "none", "one"])
def test_identical_or_absent_angles_give_a_finite_model_and_no_negative_lengths(psi):
    table = pd.DataFrame({"phi": -60.0, "psi": psi})
    model = mmlseq.fit(table, {PAIR: BivariateVonMises("degrees", 1)})
    assert model.n_classes == 1
    assert model.parameters[PAIR]["kappa"].max() < 1.1 * 12 / np.radians(1) ** 2
    assert model.message_length.data > 0


@given(arrays(float, 9, elements=st.floats(-1e6, 1e6)))
def test_any_statistics_at_all_give_a_valid_class(statistics):
    parameters = FINE.estimate(statistics[None])
    FINE.stated(FINE.named(parameters), PAIR)
    assert np.isfinite(FINE.coefficients(parameters, True)).all()
    assert 0 <= FINE.cost(parameters, statistics[None], 1.0)[0] < np.inf


def test_mistakes_are_named():
    with pytest.raises(InputError, match="pair of columns"):
        mmlseq.fit(pd.DataFrame({"phi": [1.0]}), {"phi": FINE})
    with pytest.raises(InputError, match="degrees"):
        mmlseq.fit(pd.DataFrame({"phi": [-60.0], "psi": [1.0]}), {PAIR: FINE})
    with pytest.raises(InputError, match="two modes"):
        stated(point((4, 4), 1.1))
    with pytest.raises(InputError, match="one for each angle"):
        BivariateVonMises("degrees", (1, 1, 1))
