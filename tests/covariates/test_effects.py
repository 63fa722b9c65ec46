"""Fitting with covariates, stated or offered, and what is then reported of them."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp
from scipy.stats import cauchy

import mmlseq
from mmlseq.plots.effects import effect_figure, plot_effect
from tests.cli_runner import run

pytestmark = pytest.mark.filterwarnings("ignore:the count is not certain")
GAUSSIAN = {"x": mmlseq.Gaussian()}


def simulated(n_rows=1500, seed=0, gap=12.0):
    """Heat, in units far from 0 and 1, drives the steps. Wind moves the mean."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"heat": random.normal(300, 8, n_rows), "wind": random.normal(size=n_rows)})
    table["noise"] = random.normal(size=n_rows)
    chances = expit(-2 + np.outer(table["heat"] - 300, [0.15, -0.1]))
    path = np.zeros(n_rows, int)
    for row in range(1, n_rows):
        path[row] = path[row - 1] ^ (random.random() < chances[row, path[row - 1]])
    table["x"] = (gap * path + 0.5 * table["wind"] + random.normal(size=n_rows)).round(2)
    return table, path


def logistic_regression(x, events):
    def misfit(b):
        return -log_expit(np.where(events, 1, -1) * (b[0] + b[1] * (x - x.mean()))).sum()

    b = minimize(misfit, np.zeros(2)).x
    weights = np.prod(expit([[1], [-1]] * (b[0] + b[1] * (x - x.mean()))), axis=0)
    return b[1], (weights @ (x - np.average(x, weights=weights)) ** 2) ** -0.5


@pytest.fixture(scope="module")
def fitted():
    table, path = simulated()
    model = mmlseq.fit(table, {"x": mmlseq.Gaussian(given=["wind"])}, transitions_given=["heat"])
    return model.renamed(np.where(model.summary()["x mean"] > 6, "high", "low").tolist()), table, path


def test_slopes_and_errors_are_those_of_logistic_regression(fitted):
    model, table, path = fitted
    effects = model.effects(table, replicates=60)
    for origin, key in enumerate([("heat", "to high", "low"), ("heat", "to low", "high")]):
        rows = np.flatnonzero(path[:-1] == origin) + 1
        slope, error = logistic_regression(table["heat"].to_numpy()[rows], path[rows] != origin)
        assert effects.loc[key, "estimate"] == pytest.approx(slope, abs=error / 4)
        assert effects.loc[key, "se"] == pytest.approx(error, rel=0.3)
    assert effects.loc["wind", "estimate"].to_numpy() == pytest.approx(0.5, abs=0.12)
    logit = effects["estimate"].xs(("to high", "low"), level=[1, 2]) @ [1, 310]
    low, high = map(model.classes.get_loc, ["low", "high"])
    assert model.transitions_at({"heat": 310})[low, high] == pytest.approx(expit(logit))


def test_message_pays_for_slopes_and_ignores_their_units(fitted):
    model, table, _ = fitted
    assert 5 < model.message_length.parts["effects"] < 10
    assert model.code_lengths(table).sum() == pytest.approx(model.message_length.data)
    other = mmlseq.fit(table.assign(heat=table["heat"] / 1000 - 7), model.attributes, transitions_given=["heat"])
    assert other.message_length.total == pytest.approx(model.message_length.total, abs=0.02)
    useless = mmlseq.fit(table, model.attributes, transitions_given=["heat", "noise"])
    assert useless.message_length.total > model.message_length.total + 1


@pytest.mark.parametrize("column", ["heat", "noise"])
def test_slopes_cost_a_little_more_than_the_evidence(column):
    """The classes are plain to see, so each row of transitions is a logistic regression, which a grid can integrate."""
    table, path = simulated()
    z = ((table[column] - table[column].mean()) / table[column].std()).to_numpy()
    intercepts = np.linspace(-4, 0, 81)[:, None, None]
    slopes = np.linspace(-2.5, 2.5, 101)
    evidence = 0.0
    for origin in (0, 1):
        rows = np.flatnonzero(path[:-1] == origin) + 1
        logs = log_expit(np.where(path[rows] != origin, 1, -1) * (intercepts + slopes[:, None] * z[rows])).sum(-1)
        evidence += logsumexp(logs + cauchy.logpdf(slopes)) + np.log(0.05) - logsumexp(logs[:, 50])
    without, given = (mmlseq.fit(table, GAUSSIAN, n_classes=2, transitions_given=each) for each in ([], [column]))
    assert 0 < evidence - (without.message_length.total - given.message_length.total) < 2.5


def test_offered_covariates_go_where_they_act():
    table, _ = simulated(2500, gap=3)
    model = mmlseq.fit(table, covariates=["heat", "wind", "noise"])
    assert model.n_classes == 2
    assert {(term, on[:2]) for term, on, _ in model.effects().index} == {
        ("intercept", "to"),
        ("heat", "to"),
        ("wind", "x"),
    }
    assert model.wording[-2:] == ["The transitions depend on heat.", "Left out, for want of any effect: noise."]


def test_abundances_may_bend_and_follow_symbols():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.uniform(20, 80, 1500), "site": random.choice(list("abc"), 1500)})
    chances = expit(1 - ((table["age"] - 50) / 15) ** 2 + 1.5 * (table["site"] == "c"))
    table["x"] = (5 * (random.random(1500) < chances) + random.normal(size=1500)).round(2)
    model = mmlseq.fit(table.sort_values("age", ignore_index=True), GAUSSIAN, covariates=["age", "site"])
    assert model.wording == ["The abundances depend on age (along a curve) and site."]
    curves = model.effect_curves(table, replicates=39)
    high = curves[curves["class"] == model.summary()["x mean"].idxmax()]
    ages = high[high["covariate"] == "age"]
    assert ages.loc[ages["estimate"].idxmax(), "value"] == pytest.approx(50, abs=3)
    assert [tick.get_text() for tick in plot_effect(curves, "abundance", "site").get_xticklabels()] == list("abc")


def test_curves_and_their_figure(fitted):
    model, table, _ = fitted
    curves = model.effect_curves(table, replicates=39)
    own = curves.set_index(["quantity", "class"]).sort_index()
    up, down = own.loc["to high", "low"], own.loc["to low", "high"]
    share = up["estimate"].to_numpy() / (up["estimate"].to_numpy() + down["estimate"].to_numpy())
    assert np.allclose(own.loc["long-run share", "high"]["estimate"], share)
    means = own.loc["x mean", "high"]
    assert np.allclose(means["estimate"], 12 + 0.5 * means["value"].astype(float), atol=0.3)
    assert ((curves["low"] < curves["estimate"]) & (curves["estimate"] < curves["high"])).all()
    assert sorted(ax.get_xlabel() for ax in effect_figure(curves).axes) == ["heat"] * 3 + ["wind"]


def test_saving_refitting_and_resuming(fitted, tmp_path):
    model, table, _ = fitted
    model.save(tmp_path / "model.json")
    loaded = mmlseq.load(tmp_path / "model.json")
    assert loaded.memberships(table).equals(model.memberships(table))
    assert loaded.message_length_on(table).total == pytest.approx(model.message_length.total, abs=1e-6)
    assert mmlseq.fit(table, start=loaded).message_length.total == pytest.approx(model.message_length.total, abs=0.02)
    asked = {"transitions_given": ["heat"], "checkpoint": tmp_path / "checkpoint.json"}
    first = mmlseq.fit(table, GAUSSIAN, **asked)
    with pytest.warns(mmlseq.Notice, match="resuming"):
        assert mmlseq.fit(table, GAUSSIAN, **asked).message_length.total <= first.message_length.total + 0.01


def test_stated_model_is_refitted_from_its_own_units():
    table, _ = simulated()
    slopes = np.array([[0, 0.15], [-0.1, 0]])
    table["heat"] -= 290
    start = np.exp([[0, -3.5], [-1, 0]])
    parameters = {"x": {"mean": [0, 12], "sd": [1.1, 1.1]}}
    stated = mmlseq.Model.from_parameters(
        GAUSSIAN, parameters, start / start.sum(1, keepdims=True), transitions_given={"heat": slopes}
    )
    assert stated.refit(table, max_iter=0).log_likelihood(table) == pytest.approx(stated.log_likelihood(table))
    assert np.allclose(stated.refit(table).effects().loc["heat", "estimate"], [-0.1, 0.15], atol=0.04)
    with pytest.raises(mmlseq.InputError, match="heat.*missing"):
        stated.decode(table.assign(heat=table["heat"].mask(table.index == 5)))


def test_missing_covariates_are_never_silent(fitted):
    model, table, _ = fitted
    holed = table.assign(heat=table["heat"].mask(table.index % 100 == 7), x=np.nan)
    with pytest.warns(mmlseq.Notice, match="'heat' is missing in 15 of the rows"):
        found = model.memberships(holed)
    assert np.allclose(found, model.memberships(holed.fillna({"heat": table["heat"].mean()})), atol=2e-3)
    for call in (lambda: model.forecast(table), lambda: model.sample(5), lambda: model.transitions_at({"wind": 1})):
        with pytest.raises(mmlseq.InputError, match="depends on.*'heat'"):
            call()
    with pytest.raises(mmlseq.InputError, match="order 0"):
        mmlseq.fit(table, GAUSSIAN, transitions_given=["heat"], order=0)
    with pytest.raises(mmlseq.InputError, match="both a covariate and an attribute"):
        mmlseq.fit(table, GAUSSIAN, transitions_given=["x"])


def test_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = simulated(600)[0].assign(hour=np.arange(600) % 24, wet=np.arange(600) % 7 == 0)
    table.to_csv("rows.csv", index=False)
    table.drop(columns="x").head(4).to_csv("future.csv", index=False)
    run("fit", "rows.csv", "--real=x", "--transitions-given=heat,hour,wet", "--cycle", "hour=24", "-o", "model.json")
    run("effects", "model.json", "rows.csv", "--replicates", 39, "-o", "effects.csv")
    run("forecast", "model.json", "rows.csv", "--steps", 4, "--covariates", "future.csv", "-o", "forecast.csv")
    run("simulate", "model.json", "--covariates", "future.csv", "-o", "sample.csv")
    model = mmlseq.load("model.json")
    assert set(pd.read_csv("effects.csv")["term"]) == {"intercept", "heat", "cos hour/24", "sin hour/24", "wet = True"}
    expected = model.forecast(table, 4, covariates=table.head(4))
    assert np.allclose(pd.read_csv("forecast.csv")[["p(0)", "p(1)"]], expected, atol=1e-4)
    assert np.allclose(pd.read_csv("sample.csv")["heat"], table["heat"].head(4))


def test_haggis_is_as_published(real_data):
    table = pd.read_csv(real_data / "series/haggis.csv").eval("square = slope ** 2")
    attributes = {"step": mmlseq.Gamma(), "angle": mmlseq.VonMises("radians")}
    model = mmlseq.fit(table, attributes, sequence="ID", transitions_given=["temp", "slope", "square"])
    assert model.n_classes == 2
    assert model.log_likelihood(table) == pytest.approx(-3384.392, abs=2)
