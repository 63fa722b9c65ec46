"""Stated models at the edge of their families: uniform angles, and values that are always 0, or never."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mmlseq
from mmlseq import BivariateVonMises, Gamma, InputError, Known, LogNormal, Model, NegativeBinomial, Poisson, VonMises

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CHAIN = [[0.9, 0.1], [0.2, 0.8]]
CASES = {
    "poisson": ("x", Poisson(), {"rate": [0, 4]}),
    "negative binomial": ("x", NegativeBinomial(), {"mean": [0, 90], "size": [1, 3]}),
    "von mises": ("x", VonMises("radians"), {"mean": [0, 1], "kappa": [0, 9]}),
    "gamma": ("x", Gamma(0.01), {"mean": [1, 5], "shape": [2, 9], "zero": [1, 0]}),
    "log normal": ("x", LogNormal(0.01), {"log_mean": [0, 3], "log_sd": [1, 0.5], "zero": [1, 0]}),
    "bivariate": (
        ("x", "y"),
        BivariateVonMises("radians"),
        {"mean": [[0, 0], [1, 1]], "kappa": [[0, 0], [0, 9]], "coupling": [0, 0]},
    ),
}


def stated(case, transitions=CHAIN, initial=None):
    name, family, parameters = CASES[case]
    return Model.from_parameters({name: family}, {name: parameters}, transitions, initial)


@pytest.mark.parametrize(
    ("case", "first", "second"),
    [
        ("poisson", lambda x: x == 0, stats.poisson(4).pmf),
        ("negative binomial", lambda x: x == 0, stats.nbinom(3, 3 / 93).pmf),
        ("gamma", lambda x: x == 0, stats.gamma(9, scale=5 / 9).pdf),
        ("log normal", lambda x: x == 0, stats.lognorm(0.5, scale=math.exp(3)).pdf),
        ("von mises", lambda x: 1 / (2 * math.pi), stats.vonmises(9, 1).pdf),
        ("bivariate", lambda x: 1 / (2 * math.pi) ** 2, lambda x: stats.vonmises(9, 1).pdf(x) / (2 * math.pi)),
    ],
)
def test_the_likelihood_agrees_with_scipy(case, first, second):
    x = np.array([0, 1, 0, 3, 2, 0])
    expected = np.log(0.3 * first(x) + 0.7 * second(x)).sum()
    assert stated(case, None, [0.3, 0.7]).log_likelihood(pd.DataFrame({"x": x, "y": x})) == pytest.approx(expected)


@pytest.mark.parametrize("case", CASES)
def test_it_samples_decodes_refits_and_is_saved(case, tmp_path):
    model = stated(case)
    table = model.sample(200, seed=0).round(2)
    table["x"] = table["x"].mask(table.index % 20 == 0)
    assert (model.decode(table) == table["class"]).mean() > 0.8
    assert_allclose(model.filter(table).iloc[-1], model.memberships(table).iloc[-1], atol=1e-9)
    assert model.residuals(table)["x"].std() == pytest.approx(1, abs=0.2)
    assert model.impute(table)["x"].notna().all()
    assert np.isfinite(model.forecast_attributes(table, 1).select_dtypes("number")).all(axis=None)
    refitted = model.refit(table)
    assert refitted.message_length.total <= model.message_length_on(table).total < math.inf
    for each in model, refitted:
        each.save(tmp_path / "model.json")
        assert mmlseq.load(tmp_path / "model.json").log_likelihood(table) == each.log_likelihood(table)


@pytest.mark.parametrize(("case", "name"), [("poisson", "rate"), ("negative binomial", "mean")])
def test_a_count_that_is_always_zero_stays_so_and_forbids_the_rest(case, name):
    model = stated(case, initial=[1, 0])
    assert model.refit(model.sample(100, seed=0)).parameters["x"][name][0] == 0
    for method in (model.log_likelihood, model.decode, model.memberships, model.filter, model.refit):
        for count in (1, 500):
            with pytest.raises(InputError, match="row 0 of sequence 0 is impossible"):
                method(pd.DataFrame({"x": [count, 0, 2]}))


@pytest.mark.parametrize("case", ["gamma", "log normal"])
def test_a_certain_zero_stays_so_and_forbids_the_rest(case):
    refitted = stated(case).refit(stated(case).sample(100, seed=0).round(2))
    assert list(refitted.parameters["x"]["zero"]) == [1, 0]
    for initial, first in (([1, 0], 2.5), ([0, 1], 0)):
        model = stated(case, initial=initial)
        for method in (model.log_likelihood, model.decode, model.code_lengths, model.filter, model.refit):
            with pytest.raises(InputError, match="row 0 of sequence 0 is impossible"):
                method(pd.DataFrame({"x": [first, 0, 2]}))


@pytest.mark.parametrize("from_start", [False, True])
@pytest.mark.parametrize(
    ("case", "name"), [("poisson", "rate"), ("negative binomial", "mean"), ("von mises", "kappa"), ("gamma", "zero")]
)
def test_it_can_be_frozen(case, name, from_start, tmp_path):
    _, family, parameters = CASES[case]
    table = stated(case).sample(400, seed=0).round(2)
    known = Known(classes=["edge", "usual"], parameters={"edge": {"x": {name: parameters[name][0]}}})
    start = mmlseq.fit(table, {"x": family}, n_classes=2) if from_start else None
    mmlseq.fit(table, {"x": family}, known=known, start=start).save(tmp_path / "model.json")
    model = mmlseq.load(tmp_path / "model.json")
    assert model.parameters["x"][name][0] == parameters[name][0]
    assert ((model.decode(table) == "edge") == (table["class"] == 0)).mean() > 0.8
    assert model.code_lengths(table).sum() == pytest.approx(model.message_length.data)


@pytest.mark.parametrize(("case", "name", "value"), [("gamma", "zero", 1.5), ("poisson", "rate", -1)])
def test_an_impossible_value_cannot_be_frozen(case, name, value):
    with pytest.raises(InputError, match=f"x {name} (must be a probability|cannot be negative)"):
        mmlseq.fit({"x": [0, 1, 2]}, {"x": CASES[case][1]}, known=Known(parameters={"a": {"x": {name: value}}}))


@pytest.mark.parametrize(("case", "name"), [("poisson", "rate"), ("von mises", "kappa"), ("bivariate", "kappa")])
def test_a_negative_value_is_refused(case, name):
    key, family, parameters = CASES[case]
    with pytest.raises(InputError, match=f"{name} cannot be negative"):
        Model.from_parameters({key: family}, {key: parameters | {name: np.subtract(parameters[name], 1)}})
