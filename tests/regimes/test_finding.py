import json
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import mmlseq
from experiments.regimes import simulate, state_matching_score
from mmlseq.regimes import classes


def test_the_regimes_are_the_true_ones_and_their_summary_counts_their_segments(recording):
    table, truth, regimes = recording
    path = regimes.decode(table)
    assert regimes.n_regimes == len(set(truth)) == regimes.lengths.idxmin()
    assert adjusted_rand_score(truth, path) > 0.97
    segments = regimes.segments(table)
    assert np.array_equal(segments["regime"].repeat(segments["rows"]), path)
    assert (segments["first"] // 1000 == segments["sequence"]).all()
    assert (segments["last"] - segments["first"] + 1 == segments["rows"]).all()
    summary = regimes.summary()
    assert summary["share"].is_monotonic_decreasing
    assert np.allclose(summary["share"], path.value_counts(normalize=True).sort_index())
    assert np.allclose(summary["mean visit"], segments.groupby("regime")["rows"].mean())


@pytest.mark.parametrize("seed", range(3))
def test_a_chain_that_mixes_quickly_is_one_regime(seed):
    table = simulate("one quick chain", seed, 2000)[0]
    regimes = mmlseq.fit_regimes(table)
    assert regimes.n_regimes == 1
    assert np.allclose(regimes.memberships(table), 1)


@pytest.mark.parametrize("n_levels", [2, 3])
def test_a_level_that_returns_is_the_same_regime(n_levels):
    truth = np.arange(2000) // 500 % n_levels
    values = (6 * truth + np.random.default_rng(0).normal(size=2000)).round(2)
    assert adjusted_rand_score(truth, mmlseq.fit_regimes(values).decode(values)) > 0.99


def test_regimes_may_differ_only_in_the_order_of_their_classes():
    random = np.random.default_rng(0)
    truth = np.cumsum(random.random(20_000) < 1 / 200) % 2
    steps = np.where(random.random(len(truth)) < 0.8, 1 - 2 * truth, random.integers(4, size=len(truth)))
    table = pd.DataFrame({"x": 8 * (steps.cumsum() % 4) + random.normal(size=len(truth)).round(2)})
    regimes = mmlseq.fit_regimes(table)
    assert adjusted_rand_score(truth, regimes.decode(table)) > 0.9
    places = regimes.model.parameters["x"]["mean"] / 8
    for regime, text in regimes.summary()["set apart by"].items():
        old, new = places[list(map(int, re.fullmatch(r"class (\d) leads to (\d)", text).groups()))]
        assert round(new - old) % 4 == 1 + 2 * round(truth[regimes.decode(table) == regime].mean())


@pytest.mark.parametrize("count", [1, 2, 6])
def test_a_given_count_is_kept(recording, count):
    table, _, regimes = recording
    assert mmlseq.fit_regimes(table, start=regimes.model, n_regimes=count).n_regimes == count


def test_fewer_regimes_keep_the_slowest_division_though_it_is_of_few_rows():
    rates = np.array([[0, 0.01, 0.0002], [0.01, 0, 0], [0.002, 0, 0]])
    transitions = np.kron(rates + np.diag(1 - rates.sum(1)), np.full((3, 3), 1 / 3))
    stated = {"x": {"mean": 8 * np.arange(9), "sd": np.ones(9)}}
    model = mmlseq.Model.from_parameters({"x": mmlseq.Gaussian(0.01)}, stated, transitions)
    table = model.sample(30_000, 0)
    regimes = mmlseq.fit_regimes(table, start=model, n_regimes=2)
    assert adjusted_rand_score(table["class"] >= 6, regimes.decode(table)) > 0.99
    assert regimes.summary()["set apart by"][1].startswith("x high at 5")


def test_sequences_may_be_interleaved_and_rows_keep_their_labels(recording):
    table, _, regimes = recording
    mixed = table.iloc[np.argsort(table.index % 1000, kind="stable")]
    for method in (regimes.decode, regimes.memberships, regimes.filter):
        assert np.allclose(method(mixed).sort_index(), method(table))
    assert regimes.segments(mixed).equals(regimes.segments(table))


def test_later_rows_never_change_the_filter(recording):
    table, _, regimes = recording
    assert regimes.filter(table[:1500]).equals(regimes.filter(table)[:1500])


def test_only_a_column_that_drifts_gets_a_lag_and_a_sample_serves_for_the_search(monkeypatch):
    monkeypatch.setattr(classes, "_LAGGED_SAMPLE", 500)
    random = np.random.default_rng(0)
    rows = np.arange(2000)
    columns = {"drift": random.normal(size=2000).cumsum(), "wave": np.sin(rows / 5) + random.normal(0, 0.1, 2000)}
    table = pd.DataFrame(columns).round(2).assign(run=rows // 1000, date=pd.date_range("2020", periods=2000))
    with pytest.warns(mmlseq.Notice, match="'date' is left out"):
        model = mmlseq.fit_regimes(table, sequence="run", max_classes=4).model
    assert {name: bool(family.lags) for name, family in model.attributes.items()} == {"drift": True, "wave": False}
    assert model.code_lengths(table).sum() == pytest.approx(model.message_length.data)


def test_symbols_angles_and_missing_values_are_described():
    random = np.random.default_rng(0)
    second = np.arange(1200) // 200 % 3 == 1
    angle = np.degrees(random.vonmises(np.where(second, np.pi, 0), 20)).round()
    word = np.where(second, "buzz", random.choice(["hum", "tick"], 1200))
    table = pd.DataFrame({"angle": angle, "word": word}).mask(random.random((1200, 2)) < 0.1)
    regimes = mmlseq.fit_regimes(table, {"angle": mmlseq.VonMises("degrees"), "word": None})
    assert adjusted_rand_score(second, regimes.decode(table)) > 0.97
    text = regimes.summary()["set apart by"][1]
    assert "word often buzz (100%)" in text
    assert abs(float(text.split("angle near ")[1].split(",")[0])) > 175


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
@pytest.mark.parametrize("values", [[1.5], [1.5, 2.5], [3.5] * 60, [[0.5, np.nan]] * 3 + [[2.5, 1.5]]])
def test_tiny_and_constant_arrays_are_one_regime(values):
    regimes = mmlseq.fit_regimes(np.array(values))
    assert regimes.decode(np.array(values)).tolist() == [0] * len(values)


@pytest.mark.parametrize(
    "keywords", [{"n_regimes": 0}, {"n_regimes": 2.5}, {"n_regimes": 101}, {"visit": 1}, {"start": 3}]
)
def test_bad_settings_are_refused_by_name(recording, keywords):
    with pytest.raises(mmlseq.InputError, match=next(iter(keywords))):
        mmlseq.fit_regimes(recording[0], **keywords)


def test_saved_regimes_give_the_same_answers_and_damaged_ones_are_refused(recording, tmp_path):
    table, _, regimes = recording
    path = tmp_path / "regimes.json"
    regimes.save(path)
    for copy in (mmlseq.load(path), pickle.loads(pickle.dumps(regimes))):
        assert np.allclose(copy.memberships(table), regimes.memberships(table))
        assert copy.summary().equals(regimes.summary())
        assert copy.message_length.total == pytest.approx(regimes.message_length.total)
    document = json.loads(path.read_text())
    for damage in ({"steps": [[1]]}, {"visit": 0}, {"switches": np.ones_like(document["switches"]).tolist()}):
        path.write_text(json.dumps(document | damage))
        with pytest.raises(mmlseq.InputError, match=f"regimes.json.*{next(iter(damage))}"):
            mmlseq.load(path)


@pytest.mark.parametrize(("kind", "points"), [("own classes", True), ("one quick chain", False)])
def test_fit_points_to_regimes_only_if_its_classes_fall_into_slow_sets(kind, points):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert mmlseq.fit(simulate(kind, 0, 3000)[0], plain=True).n_classes >= 6
    assert any("fit_regimes" in str(each.message) for each in caught) == points


def test_the_matching_score_charges_a_late_change_a_tenth_more_than_its_rows():
    labels = np.repeat([0, 1], 50)
    assert state_matching_score(labels, 1 - labels) == 1
    assert state_matching_score(labels, np.repeat([0, 1], [60, 40])) == pytest.approx(0.89)
