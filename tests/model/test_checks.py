import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mmlseq as m
from mmlseq.plots.checks import check_figure
from tests.model_builder import drawn, stated


@pytest.mark.parametrize("order", [0, 1])
def test_the_true_model_has_independent_normal_residuals(order):
    table = drawn(model := stated(order=order), [1500, 1500])
    residuals = model.residuals(table)
    assert residuals.isna().equals(table.drop(columns="id").isna())
    for _, column in residuals.items():
        assert stats.kstest(column.dropna(), "norm").pvalue > 1e-3
        assert abs(column.autocorr()) < 0.07


def test_residuals_show_memory_that_the_model_lacks():
    table = drawn(stated("x"), [1000])
    assert stated("x", order=0).residuals(table)["x"].autocorr() > 0.3


def test_standard_errors_match_theory_for_one_class():
    parameters = {"x": {"mean": [5], "sd": [2]}, "a": {"mean": [180], "kappa": [20]}}
    truth = m.Model.from_parameters({"x": m.Gaussian(), "a": m.VonMises("degrees")}, parameters)
    table = truth.sample(400, seed=0)
    table.loc[100:, "x"] = np.nan
    errors = truth.standard_errors(table, replicates=100)["se"].droplevel("class")
    expected = [2 / np.sqrt(100), 2 / np.sqrt(200), np.degrees(1 / np.sqrt(400 * 19.5))]
    assert errors[["x mean", "x sd", "a mean"]].tolist() == pytest.approx(expected, rel=0.2)


def test_a_transitions_error_is_binomial_when_classes_are_plain_to_see():
    parameters = {"x": {"mean": [0, 20], "sd": [1, 1]}}
    truth = m.Model.from_parameters({"x": m.Gaussian()}, parameters, [[0.8, 0.2], [0.2, 0.8]])
    errors = truth.standard_errors(truth.sample(800, seed=0), replicates=100)
    assert errors.loc["to 1", "se"].tolist() == pytest.approx([np.sqrt(0.16 / 400)] * 2, rel=0.25)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("order", [0, 1])
def test_every_family_has_intervals(order):
    table = drawn(truth := stated(order=order))
    errors = truth.refit(table, max_iter=3).standard_errors(table, 0.5, replicates=4)
    assert (errors["se"] > 0).all() and (errors["low"] < errors["high"]).all()
    assert errors.loc[("symbol probabilities[a]", 0), "estimate"] == pytest.approx(0.7, abs=0.1)
    assert errors.loc["phi, psi mean[psi]", "se"].max() < 10
    with pytest.raises(m.InputError, match="at least 39 replicates"):
        truth.standard_errors(table, replicates=10)


def test_dwell_times_stop_at_the_end_of_a_sequence():
    table = pd.DataFrame({"x": [-1, -1, -1, 3.5, 3.5, 3.5, 3.5, -1], "id": list("aaaaabbb")})
    times = stated("x").dwell_times(table)
    assert times["mean"].tolist() == pytest.approx([10, 5])
    assert times["sd"].tolist() == pytest.approx(stats.geom([0.1, 0.2]).std())
    assert times[["visits", "decoded mean"]].to_numpy().tolist() == [[2, 3], [2, 3]]


def test_there_is_no_duration_where_no_visit_ends():
    times = stated("x").dwell_times(pd.DataFrame({"x": [-1, -1, 3.5, 3.5], "id": "a"}))
    assert times["decoded mean"].tolist() == pytest.approx([2, np.nan], nan_ok=True)
    absorbing = m.Model.from_parameters(
        {"x": m.Gaussian()}, {"x": {"mean": [0, 5], "sd": 1}}, [[0.5, 0.5], [0, 1]], [1, 0]
    )
    assert absorbing.dwell_times()[["mean", "sd"]].isna().to_numpy().tolist() == [[False, False], [True, True]]


def test_the_plots_of_a_true_model_follow_their_lines():
    table = drawn(model := stated("x"), [40] * 100)
    qq, autocorrelation, dwell = check_figure(model, table).axes
    assert np.median(np.abs(np.subtract(*qq.lines[0].get_data()))) < 0.1
    assert np.abs(autocorrelation.lines[0].get_ydata()).max() < 0.08
    assert np.abs(dwell.lines[0].get_ydata() - dwell.lines[1].get_ydata()).max() < 0.08


@pytest.mark.parametrize("sd", [0.05, 0.5, 1])
@pytest.mark.parametrize(
    "family", [m.Gaussian(1), m.VonMises("degrees", 1), m.Gamma(1, zeros=True), m.LogNormal(1)], ids=repr
)
def test_a_right_model_of_coarse_values_has_normal_residuals(family, sd):
    random = np.random.default_rng(0)
    x = np.round(random.choice([40, 180], 4000) + sd * random.standard_normal(4000))
    scores = m.fit(x, {0: family}, n_classes=2, order=0).residuals(x)[0]
    assert scores.std() == pytest.approx(1, abs=0.03) and stats.kstest(scores, "norm").pvalue > 0.001
