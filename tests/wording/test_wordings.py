"""What the message chooses by default, and that every method works with it."""

import functools
import itertools
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import mmlseq
from experiments.audit.terms import audit_terms
from experiments.traits import TRAITS, trait_case
from mmlseq.model.wording import naming

WORDS = {
    "drifting noise": "level that jumps",
    "switching autoregression": "its own last value",
    "t tails": "heavy tails",
    "outliers": "outlier",
    "correlated columns": "depends on x0",
    "Poisson-like durations": "not geometric",
    "held values": "repeats its last value",
    "copied column": "depends on x0 alike",
    "random walk": "its own last value",
}


@functools.cache
def fitted(trait):
    table, n_classes = trait_case(trait, 1)
    table = table[:1500]
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.02 * (trait != "copied column"))
    return mmlseq.fit(table), table, n_classes


def notices(*arguments, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mmlseq.fit(*arguments, **keywords)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("trait", TRAITS)
def test_a_trait_is_put_into_words_and_adds_no_class(trait):
    model, table, n_classes = fitted(trait)
    assert model.n_classes == n_classes
    assert WORDS[trait] in str(model)
    plain = mmlseq.fit(table, plain=True, max_classes=6)
    assert mmlseq.compare({"default": model, "plain": plain}).index[0] == "default"


@pytest.mark.parametrize("trait", TRAITS)
def test_every_way_to_apply_a_model_agrees(trait, tmp_path):
    model, table, _ = fitted(trait)
    nits = model.code_lengths(table)
    assert nits.sum() == pytest.approx(model.message_length.data)
    model.save(tmp_path / "model.json")
    loaded = mmlseq.load(tmp_path / "model.json")
    assert str(loaded) == str(model)
    assert_allclose(loaded.code_lengths(table), nits, atol=1e-8)
    assert loaded.message_length_on(table).total == pytest.approx(model.message_length.total, abs=0.5)
    assert_allclose(model.code_lengths(dd.from_pandas(table, npartitions=3)).compute(), nits, atol=1e-7)
    stream = model.stream()
    streamed = np.vstack([stream.update(table[start : start + 7]) for start in range(0, 35, 7)])
    assert_allclose(streamed, model.filter(table[:35]), atol=1e-9)
    assert model.impute(table[:200]).notna().all(axis=None)
    forecast = model.forecast_attributes(table, 2)
    assert (forecast["x0 low"] < forecast["x0 high"]).all()


# A copy's residuals are no wider than its recording step, to which samples are not rounded.
@pytest.mark.parametrize("trait", [trait for trait in TRAITS if trait != "copied column"])
def test_samples_have_standard_residuals(trait):
    model = fitted(trait)[0]
    residuals = model.residuals(model.sample(1200, seed=0))
    assert_allclose(residuals.std(), 1, atol=0.08)
    assert_allclose(residuals.apply(pd.Series.autocorr), 0, atol=0.1)


def test_a_lags_standard_error_is_the_textbooks():
    x = np.random.default_rng(0).standard_normal(500).round(3)
    errors = mmlseq.fit(x, {0: mmlseq.Gaussian(lags=1)}, n_classes=1).standard_errors(x, replicates=60)
    assert errors.loc[("0 slope lag 1", 0), "se"] == pytest.approx(500**-0.5, rel=0.25)


def test_many_columns_share_a_factor():
    random = np.random.default_rng(0)
    rows = random.standard_normal((300, 1)) * random.uniform(0.5, 1, 40) + random.standard_normal((300, 40))
    model = mmlseq.fit(rows.round(2), dict.fromkeys(range(40), mmlseq.Gaussian()), plain=False, order=0)
    assert model.n_classes == 1
    assert model.wording == ["A hidden factor moves 0, 1, 2, 3, 4 and 35 more together."]


def test_a_symbol_gets_a_table():
    steps = np.random.default_rng(0).random(600) < 0.3
    model = mmlseq.fit(np.array(list("abcd"))[steps.cumsum() % 4])
    assert (model.n_classes, model.attributes[0].lags) == (1, 1)


def test_what_is_declared_stays_and_plain_adds_nothing():
    table = fitted("t tails")[1]
    declared = dict.fromkeys(table, mmlseq.Gaussian())
    assert mmlseq.fit(table, declared, max_classes=4).wording == []
    assert mmlseq.fit(table, plain=True, max_classes=4).wording == []
    model = mmlseq.fit(table, declared | {"x0": mmlseq.Gaussian(lags=1)}, plain=False, max_classes=4)
    assert {type(family) for family in model.attributes.values()} == {mmlseq.Gaussian}
    assert model.attributes["x0"].lags == 1


def test_failed_checks_come_with_a_remedy():
    table = fitted("drifting noise")[1]
    assert "still autocorrelated" in (told := notices(table, plain=True, n_classes=3)) and "plain=False" in told
    assert "correlated within classes" in notices(fitted("copied column")[1], plain=True, n_classes=4)
    assert notices(table) == ""


def test_a_close_runner_up_is_told():
    random = np.random.default_rng(0)
    noise = random.standard_normal(200)
    told = [notices((noise + gap * (np.arange(200) % 2)).round(2), order=0) for gap in np.arange(2.4, 3.6, 0.2)]
    assert any("the count is not certain" in text for text in told)
    assert notices((noise + 9 * (np.arange(200) % 2)).round(2), order=0) == ""


@pytest.mark.parametrize("n", [1, 2, 7])
def test_the_names_of_subsets_make_a_complete_code(n):
    used = np.array(list(itertools.product([0, 1], repeat=n))).sum(1)
    assert np.exp(-naming.subset_costs(np.array(n), used)).sum() == pytest.approx(1)


def test_no_term_is_claimed_to_cost_less_than_it_can():
    results = audit_terms(400, seed=2)
    assert (results["above the least"] > 0).all()
    assert (results["above the least"] < 1.3 * results["parameters"]).all()


def test_two_cycles_of_one_column_each_show_their_slopes():
    hour = np.arange(600) % 24
    x = np.cos(hour * np.pi / 12) + 2 * np.cos(hour * np.pi / 6) + np.random.default_rng(0).standard_normal(600)
    family = mmlseq.Gaussian(given=[mmlseq.Cycle("hour", 24), mmlseq.Cycle("hour", 12)])
    slopes = mmlseq.fit({"x": x, "hour": hour}, {"x": family}, n_classes=1).parameters["x"]
    assert_allclose([slopes["slope cos hour/24"], slopes["slope cos hour/12"]], [[1], [2]], atol=0.2)


def test_a_runner_up_past_the_cap_is_not_offered():
    x = 5 * (np.arange(800) // 20 % 8) + np.random.default_rng(0).standard_normal(800)
    assert "not certain" not in notices(x.round(2), plain=True, max_classes=3)


def test_a_covariates_effect_under_drifting_noise_adds_no_class():
    random = np.random.default_rng(0)
    heat = random.standard_normal(3000)
    x = 5 * (np.cumsum(random.random(3000) < 0.02) % 2) + lfilter([0.7], [1, -0.7], random.standard_normal(3000)) + heat
    model = mmlseq.fit({"x": x.round(2), "heat": heat}, covariates=["heat"])
    assert model.n_classes == 2
    assert_allclose(model.parameters["x"]["slope heat lag 1"], -0.7, atol=0.1)
