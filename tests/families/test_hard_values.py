"""Values on which mixture software tends to go wrong, and each family's own arithmetic."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

import mmlseq
from mmlseq import (
    Categorical,
    Gamma,
    Gaussian,
    LogNormal,
    Model,
    MultivariateGaussian,
    NegativeBinomial,
    Poisson,
    VonMises,
    fit,
)
from mmlseq.base.coding import block_cost
from mmlseq.engine.tables import TableSource
from mmlseq.families.columns import Survey
from mmlseq.families.multivariate_gaussian.correlations import log_correlation_volume
from mmlseq.families.negative_binomial import _size_cost
from mmlseq.families.positive import averaged_log
from mmlseq.families.von_mises import estimate_kappa

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
REALS = [Gaussian, LogNormal, Gamma]
PAIR = (0, 1)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


@pytest.mark.parametrize("family", REALS)
def test_rounded_values_do_not_each_get_a_class(family):
    assert fit(np.round(20 + 1.5 * noise(400)), {0: family()}).n_classes == 1


@pytest.mark.parametrize("family", REALS)
def test_the_accuracy_bounds_the_spread_of_repeated_values(family):
    model = fit(np.r_[10 + noise(100), np.full(10, 20.0)], {0: family(0.01)})
    spreads = model.attributes[0].marginals(model.state.hypothesis.parameters[0])[0].std()
    assert model.n_classes == 2
    assert spreads[1] == pytest.approx(0.01 / 12**0.5, rel=0.1)


@pytest.mark.parametrize("family", REALS)
def test_the_unit_does_not_change_the_message(family):
    x = np.round(np.exp(noise(200) / 3 + 2 * (np.arange(200) // 50 % 2)), 2)
    plain, scaled = (fit(x * unit, {0: family(0.01 * unit)}) for unit in (1, 1e-4))
    assert scaled.n_classes == plain.n_classes
    assert scaled.message_length.total == pytest.approx(plain.message_length.total, abs=0.01)


@pytest.mark.parametrize("attributes", [{0: Gaussian()}, {PAIR: MultivariateGaussian()}])
def test_a_large_offset_does_not_change_the_message(attributes):
    x = np.random.default_rng(0).integers(-1, 2, (90, 2))
    plain, shifted = (fit(x + offset, attributes) for offset in (0, 1e9))
    assert shifted.message_length.total == pytest.approx(plain.message_length.total, abs=0.01)


@pytest.mark.parametrize("family", [*REALS, Poisson, NegativeBinomial, lambda: None])
def test_the_dtype_does_not_matter(family):
    x = np.array([10, 20, 30, 200, 210, 220] * 2, float)
    strided = np.repeat(x, 2)[::2]
    strided.flags.writeable = False
    totals = [
        fit(v, {0: family()}, n_classes=1).message_length.total for v in (x, x.astype("u1"), x.astype("f4"), strided)
    ]
    assert_allclose(totals, totals[0])


@given(
    st.sampled_from([*REALS, lambda step: VonMises("degrees", step), MultivariateGaussian]),
    st.floats(1e-4, 300),
    st.floats(1e-9, 0.3),
    st.floats(1e-4, 300),
)
def test_no_code_length_is_negative(family, centre, spread, accuracy):
    x = centre * np.exp(spread * noise(12, 2) / 2)
    model = fit(x, {PAIR if family is MultivariateGaussian else 0: family(accuracy)}, n_classes=1)
    log_densities = TableSource.of(x).load(model.state.layout).log_densities(model.state.hypothesis, averaged=True)
    assert log_densities.max() < 1e-6  # code_lengths would hide a negative length
    assert min(model.message_length.parts.values()) >= 0


@pytest.mark.parametrize("family", [*REALS, Poisson, NegativeBinomial])
@pytest.mark.parametrize("values", [[3.0], [0.0] * 9, [np.nan] * 4, [7.0] * 9, [1e9 - 1, 1e9, 1e9 + 1] * 5])
def test_degenerate_columns_give_one_class(family, values):
    model = fit(np.array(values), {0: family()})
    assert model.n_classes == 1
    assert 0 <= model.message_length.data + 1e-9 < 300


@pytest.mark.parametrize("attributes", [{0: Gaussian(), 1: Gaussian()}, {PAIR: MultivariateGaussian()}])
def test_classes_far_apart_keep_their_spreads(attributes):
    near, far = np.round(noise(2, 100, 2), 2)
    model = fit(np.r_[near, far + 1e9], attributes, order=0)
    assert model.n_classes == 2
    assert_allclose(np.sort(model.summary()["0 sd"]), np.sort([x[:, 0].std(ddof=1) for x in (near, far)]), rtol=0.05)
    expected = stats.norm.logpdf([near, far]).sum() + 200 * np.log(0.5)
    assert expected < model.log_likelihood(np.r_[near, far + 1e9]) < expected + 15


@pytest.mark.parametrize(
    "attributes", [{0: Gaussian()}, {0: Gamma()}, {0: LogNormal()}, {PAIR: MultivariateGaussian()}]
)
def test_a_sentinel_leaves_the_other_rows_alone(attributes):
    x = np.round(50 + noise(200, 2), 2)
    x[77, 0] = 1e12
    model = fit(x, attributes)
    family = next(iter(model.attributes.values()))
    assert family.marginals(model.state.hypothesis.parameters[0])[0].std()[0] == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("values", [[1e99, 1e-300], [1e99, 1e-300, 1], [5e-324, 0, 1e100, 3], [1e99, 1e-90, 3e-90]])
@pytest.mark.parametrize("attributes", [{0: None}, {0: LogNormal()}, {0: Gamma()}, {PAIR: MultivariateGaussian()}])
def test_the_largest_and_smallest_numbers_fit_together(values, attributes):
    x = np.tile(values, 6)
    assert np.isfinite(fit(np.c_[x, x[::-1]], attributes, n_classes=2).message_length.total)


@pytest.mark.parametrize(
    ("scale", "family", "problem"),
    [
        (1e-300, None, "too small"),
        (1e-300, Gamma(), "too small"),
        (1e99, Gaussian(1e-99), "must lie between"),
        (1, Gaussian(1e200), "must lie between"),
    ],
)
def test_a_scale_past_arithmetic_is_refused(scale, family, problem):
    with pytest.raises(mmlseq.InputError, match=f"column 'x'.*{problem}"):
        fit(pd.DataFrame({"x": scale * np.array([1, 5, 2])}), {"x": family})


@pytest.mark.parametrize("accuracy", [0.01, 1e-5])
def test_collinear_columns_are_bounded_by_their_accuracy(accuracy):
    x = np.round(noise(300), 2)
    model = fit(np.c_[x, x], {PAIR: MultivariateGaussian(accuracy)})
    least = np.linalg.eigvalsh(model.parameters[PAIR]["covariance"])[0, 0]
    assert model.n_classes == 1
    assert least == pytest.approx(accuracy**2 / 12, rel=0.1)


def test_an_accuracy_finer_than_doubles_can_hold_still_gives_a_covariance():
    x = np.outer(noise(50), [1, 2, 3])
    assert np.isfinite(fit(x, {(0, 1, 2): MultivariateGaussian(1e-15)}, n_classes=1).log_likelihood(x))


def test_correlated_classes_need_the_full_covariance():
    x = noise(600, 2) @ np.array([[1, 0.9], [0, 0.4]]) + np.arange(600)[:, None] // 60 % 2 * [2, -1]
    full, separate = fit(x, {PAIR: MultivariateGaussian()}), fit(x, {0: Gaussian(), 1: Gaussian()})
    assert full.n_classes == 2 < separate.n_classes
    assert full.message_length.total < separate.message_length.total


def test_missing_values_do_not_bias_a_covariance():
    x = noise(4000, 2) @ np.array([[1, 0.8], [0, 0.6]])
    x[x[:, 0] > 0.3, 1] = np.nan  # the rows that are complete are far from typical
    parameters = fit(x, {PAIR: MultivariateGaussian()}, n_classes=1).parameters[PAIR]
    assert_allclose(parameters["mean"][0], 0, atol=0.06)
    assert_allclose(parameters["covariance"][0], [[1, 0.8], [0.8, 1]], atol=0.07)


def test_the_volumes_of_correlation_matrices():
    assert_allclose(np.exp([log_correlation_volume(size) for size in (2, 3, 4)]), [2, np.pi**2 / 2, 32 * np.pi**2 / 27])


@pytest.mark.parametrize("x", [0.1, 0.5, 1, 7, 24.9, 25.1, 1e4])
def test_the_averaged_log_agrees_with_quadrature(x):
    low = max(x - 0.5, 0)
    expected = [integrate.quad(lambda t, p=p: np.log(t / x) ** p, low, low + 1)[0] for p in (1, 2)]
    assert_allclose(averaged_log(x, 1.0), expected, rtol=1e-6)


@pytest.mark.parametrize(("mean", "size"), [(0.5, 0.2), (3, 2), (40, 0.5), (200, 50)])
def test_the_cost_of_a_size_uses_its_fisher_information(mean, size):
    x, n = np.arange(5000), 1e12
    lower, middle, upper = (stats.nbinom.logpmf(x, s, s / (s + mean)) for s in size * np.exp([-1e-4, 0, 1e-4]))
    information = (np.exp(middle) * ((upper - lower) / 2e-4) ** 2).sum()
    log_prior = np.log(stats.halfcauchy.pdf(size**-0.5) * size**-0.5 / 2)
    expected = block_cost(log_prior, np.log(n * information), 1)
    assert _size_cost(np.array(mean), np.array(size), np.array(n)) == pytest.approx(expected, abs=0.02)


def test_kappa_matches_wallace_and_dowe():
    resultants = np.array([0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95])
    published = [0.153706, 0.495050, 0.959410, 1.755430, 2.538307, 4.561753, 8.524691]
    assert_allclose(estimate_kappa(np.full(7, 16.0), resultants), published, atol=3e-4)


@pytest.mark.parametrize(
    ("kappa", "x", "expected"), [(800, 0, 2.423211), (800, np.pi, -1597.576789), (1e6, 0, 5.988817)]
)
def test_concentrated_angles(kappa, x, expected):
    model = Model.from_parameters({0: VonMises("radians")}, {0: {"mean": [0], "kappa": [kappa]}})
    assert model.log_likelihood(np.array([x])) == pytest.approx(expected, abs=1e-6)


def test_identical_angles_have_a_kappa_bounded_by_the_accuracy():
    assert 100 < fit(np.full(5, 1.0), {0: VonMises("radians", 0.01)}).parameters[0]["kappa"][0] <= 12 / 0.01**2


def test_angles_wrap_and_their_unit_and_origin_do_not_matter():
    assert abs(fit([179, -179, 178, -178], {0: VonMises("degrees")}).parameters[0]["mean"][0]) == pytest.approx(180)
    x = np.round(20 * noise(100) - 10)
    totals = [fit(v, {0: VonMises("degrees", 1)}).message_length.total for v in (x, x % 360, x + 123)]
    assert_allclose(totals, fit(np.radians(x), {0: VonMises("radians", np.radians(1))}).message_length.total)


@pytest.mark.parametrize(
    ("family", "value", "advice"),
    [
        (VonMises("radians"), -60, "degrees"),
        (LogNormal(), -1, "negative"),
        (Gamma(zeros=False), 0, "zeros=True"),
        (NegativeBinomial(), 1.5, "not a count"),
        (Poisson(), -2, "not a count"),
        (Poisson(), 10**15, "NegativeBinomial"),
        (Gaussian(), 1j, "complex"),
        (None, 1j, "complex"),
        (Categorical(), [1, 2], "not a single value"),
        (Categorical([1, 2, 3]), [1, 2], "not a single value"),
    ],
)
def test_a_value_outside_the_family_is_named(family, value, advice):
    with pytest.raises(mmlseq.InputError, match=f"row 2, column 'x'.*{advice}"):
        fit(pd.DataFrame({"x": [1, 2, value, 3]}), {"x": family})


def test_a_huge_rate_has_a_forecast_interval():
    model = Model.from_parameters({"x": Poisson()}, {"x": {"rate": [4e11]}})
    forecast = model.forecast_attributes(pd.DataFrame({"x": [4e11]}), 1).to_numpy().ravel()
    assert_allclose((forecast - 4e11) / 4e11**0.5, [0, -1.96, 1.96], atol=0.01)


def test_an_empty_column_of_symbols_is_sampled_as_missing():
    model = fit(pd.DataFrame({"x": [None] * 5}), {"x": Categorical()})
    assert model.log_likelihood(model.sample(3, seed=0)) == 0


def test_zeros_get_a_mass_only_if_there_are_any():
    x = np.exp(noise(50))
    assert "zero" not in fit(x, {0: Gamma()}).parameters[0]
    assert fit(np.r_[x, 0], {0: Gamma()}).parameters[0]["zero"] == pytest.approx([1.5 / 52])
    assert np.isfinite(fit(x, {0: Gamma(zeros=True)}).log_likelihood(np.zeros(1)))


def step_of(values):
    return Survey.of_numbers(np.asarray(values, float), distinct=True).step


@given(st.sampled_from([1e-4, 0.01, 0.25, 1 / 60, 1, 5]), st.sampled_from([3, 30, 300]), st.sampled_from(["f4", "f8"]))
def test_the_accuracy_is_read_off_rounded_values(step, spread, dtype):
    assert step_of((np.round(noise(500) * spread) * step).astype(dtype)) == pytest.approx(step, rel=1e-3)


def test_digits_that_were_never_measured_do_not_set_the_accuracy():
    assert 1e-4 <= step_of(np.log(np.round(500 + 100 * noise(400)))) <= 1e-2


def test_a_survey_does_not_depend_on_how_rows_are_divided():
    x = np.round(noise(30_000), 6)
    whole, parts = Survey.of_numbers(x, True), Survey.of_numbers(x[:9000], True) + Survey.of_numbers(x[9000:], True)
    assert (parts.step, parts.bounds, parts.n_distinct) == (whole.step, whole.bounds, whole.n_distinct)
    assert whole.n_distinct == pytest.approx(len(np.unique(x)), rel=0.05)


@pytest.mark.parametrize(
    ("file", "column", "step"),
    [("geyser", "duration", 1 / 60), ("geyser", "waiting", 1), ("alanine_dipeptide_302K", "phi", 0.1)],
)
def test_the_accuracy_of_real_series(real_data, file, column, step):
    assert step_of(pd.read_csv(real_data / "series" / f"{file}.csv")[column]) == pytest.approx(step, rel=1e-4)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_values_far_below_the_accuracy_are_one_class():
    assert fit(1e-200 * noise(200, 1), {0: Gaussian(0.01)}).n_classes == 1
