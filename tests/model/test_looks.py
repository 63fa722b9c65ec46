"""What one look at a table, and one at a fit, must find."""

import json
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import mmlseq
from mmlseq import Gaussian, fit

N = 2000
X = (4 * (np.arange(N) // 50 % 2) + np.random.default_rng(0).normal(size=N)).round(2)
IDS, STEPS = np.divmod(np.arange(N), 200)


def notices(call, *arguments, **keywords):
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        result = call(*arguments, **keywords)
    return result, "\n".join(str(each.message) for each in heard)


@pytest.fixture(scope="module")
def model():
    return fit(pd.DataFrame({"x": X}), {"x": Gaussian()})


@pytest.mark.parametrize("sequence", ["id", None])
@pytest.mark.parametrize(
    ("ids", "clock"),
    [
        (IDS, STEPS),
        (np.array(list("qwertyuiop"))[IDS], np.random.default_rng(1).exponential(1, (10, 200)).cumsum(1).ravel()),
        (np.arange(N) // 1000, np.arange(N) % 1000 / 25),
        (IDS, np.arange(N) % 24),
    ],
    ids=["steps", "irregular times", "two ids", "hours"],
)
def test_clocks_and_ids_are_left_out(ids, clock, sequence):
    found, heard = notices(fit, pd.DataFrame({"id": ids, "t": clock, "x": X}), sequence=sequence)
    assert (found.n_classes, list(found.attributes)) == (2, ["x"])
    assert "'t' is left out" in heard


def test_measurements_are_kept_without_a_word():
    random = np.random.default_rng(2)
    columns = {"count": random.poisson(3, N), "walk": random.normal(size=N).cumsum(), "switch": np.arange(N) > 900}
    found, heard = notices(fit, pd.DataFrame(columns | {"large": random.normal(1.5e9, 1e6, N).round()}), n_classes=1)
    assert (len(found.attributes), heard) == (4, "")


DAYS = pd.date_range("2020-01-01", periods=N, freq="7h")
CLOCKS = {
    "index": lambda table: table.set_index(DAYS),
    "dates": lambda table: table.assign(when=DAYS),
    "text": lambda table: table.assign(when=DAYS.strftime("%d/%m/%Y %H:%M")),
    "step": lambda table: table.assign(when=np.arange(N)),
    "epoch": lambda table: table.assign(when=1.7e9 + np.random.default_rng(1).integers(1, 999, N).cumsum()),
    "clock": lambda table: table.assign(when=pd.date_range("2020", periods=N, freq="9s").strftime("%H:%M:%S")),
}


@pytest.mark.parametrize("rows", [np.arange(N)[::-1], np.random.default_rng(0).permutation(N)], ids=["back", "mixed"])
@pytest.mark.parametrize("clock", CLOCKS)
def test_rows_out_of_order_draw_a_notice(model, clock, rows):
    table = CLOCKS[clock](pd.DataFrame({"x": X}))
    assert notices(model.forecast, table)[1] == ""
    table = table.iloc[rows].reset_index(drop=clock != "index").set_index("index" if clock == "index" else np.arange(N))
    assert "goes back at row" in notices(model.forecast, table)[1]
    assert "goes back at row" in notices(model.refit, table, max_iter=0)[1]
    assert "goes back at row" in notices(fit, table, {"x": Gaussian()}, n_classes=1)[1]
    assert notices(fit, table, {"x": Gaussian()}, n_classes=1, order=0)[1] == ""


def test_each_sequence_has_its_own_clock(model):
    table = pd.DataFrame({"id": IDS, "when": DAYS[STEPS], "x": X})
    assert notices(model.decode, table, sequence="id")[1] == ""
    assert "row 200; rows are taken" in notices(model.decode, table)[1]


@pytest.mark.parametrize("method", ["decode", "filter", "refit"])
def test_an_array_of_another_width_is_refused(method, tmp_path):
    rows = np.c_[X, X[::-1], X**2]
    with pytest.raises(mmlseq.InputError, match="array of 2 columns, but this one has 3"):
        getattr(fit(rows[:, :2], n_classes=1), method)(rows)
    fit(rows, {0: Gaussian()}, n_classes=1).save(tmp_path / "model.json")
    getattr(mmlseq.load(tmp_path / "model.json"), method)(rows)
    with pytest.raises(mmlseq.InputError, match="array of 3 columns"):
        getattr(mmlseq.load(tmp_path / "model.json"), method)(pd.DataFrame(np.c_[rows, X]))


def test_two_levels_of_names_are_named_as_the_cause(model):
    table = pd.DataFrame({"x": X}).groupby(IDS).agg(["mean", "std"])
    for call in (fit, model.decode):
        with pytest.raises(mmlseq.InputError, match="2 levels of names"):
            call(table)


@pytest.mark.parametrize(("label", "value"), [(N + 1, X.sum().round(2)), ("Summe", -9999)])
def test_a_lone_row_is_pointed_out(label, value):
    table = pd.DataFrame({"x": X})
    table.loc[label] = value
    assert f"row {label} (x = {float(value)})" in notices(fit, table)[1]


@pytest.mark.parametrize("value", [-999.0, 99.9])
def test_a_repeated_value_is_pointed_out(value):
    table = pd.DataFrame({"x": np.where(np.arange(N) % 37 == 5, value, X)})
    assert f"x = {value}, in 54 rows from row 5 on" in notices(fit, table)[1]


def test_symbols_that_occur_once_draw_a_notice():
    table = pd.DataFrame({"name": [f"case {i}" for i in range(200)]})
    assert "occurs just once" in notices(fit, table, {"name": mmlseq.Categorical()}, n_classes=1)[1]


@pytest.mark.parametrize("transitions", [[[0.9, 0.1], [0, 1]], [[1, 0, 0], [0.1, 0.8, 0.1], [0, 0, 1]]])
def test_a_chain_that_leaves_a_class_for_good_needs_a_start(transitions):
    parameters = {0: {"mean": np.arange(len(transitions)), "sd": 1}}
    with pytest.raises(mmlseq.InputError, match="give initial="):
        mmlseq.Model.from_parameters({0: Gaussian()}, parameters, transitions)


@pytest.mark.parametrize("edit", [lambda entry: entry.pop("pricing"), lambda entry: entry.update(pricing=1)])
def test_totals_priced_by_other_rules_are_not_compared(model, tmp_path, edit):
    model.save(path := tmp_path / "model.json")
    assert mmlseq.compare(model, mmlseq.load(path))["probability"].tolist() == [0.5, 0.5]
    edit((document := json.loads(path.read_text()))["fitting"])
    path.write_text(json.dumps(document))
    with pytest.raises(mmlseq.InputError, match="priced by different versions"):
        mmlseq.compare(model, mmlseq.load(path))
    afresh = mmlseq.compare(model, mmlseq.load(path), table=pd.DataFrame({"x": X}))
    assert afresh["probability"].tolist() == pytest.approx([0.5, 0.5])


def doubled(base, name):
    @dataclass(frozen=True)
    class Doubled(base):
        def coefficients(self, parameters, averaged):
            return base.coefficients(self, 2 * parameters, averaged)

    Doubled.__name__ = name
    return Doubled


def test_a_model_is_never_read_with_a_namesake(tmp_path):
    counts, path = np.arange(9), tmp_path / "model.json"
    own = doubled(mmlseq.Poisson, "Poisson")
    later = doubled(own, "Poisson")
    for family in (mmlseq.Poisson, own, later):
        stated = mmlseq.Model.from_parameters({0: family()}, {0: {"rate": [3]}})
        stated.save(path)
        assert mmlseq.load(path).log_likelihood(counts) == stated.log_likelihood(counts)
    document = json.loads(path.read_text())
    document["attributes"][0]["coefficients"][0] += 1  # as if its family had not been imported
    path.write_text(json.dumps(document))
    with pytest.raises(mmlseq.InputError, match="not the one that was saved"):
        mmlseq.load(path)


@pytest.mark.parametrize(("n_blocks", "size", "stay"), [(2, 12, 0.8), (3, 5, 0.97)])
def test_rare_crossings_are_as_rare_as_they_were_seen(n_blocks, size, stay):
    random, n = np.random.default_rng(0), 30_000
    within = random.integers(size, size=n)[np.cumsum(random.random(n) > stay)]
    rows = random.normal(8 * np.c_[within, np.arange(n) * 6 // n % n_blocks]).round(2)
    found = fit(rows, {0: Gaussian(), 1: Gaussian()})
    blocks = np.round(found.parameters[1]["mean"] / 8)
    flows = n * found.abundances[:, None] * found.transitions
    assert flows[blocks[:, None] != blocks].sum() == pytest.approx(5, rel=0.25)
