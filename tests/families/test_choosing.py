"""The families of columns that the user has not declared."""

import numpy as np
import pandas as pd
import pytest

import mmlseq
from mmlseq import Categorical, Gamma, Gaussian, LogNormal, NegativeBinomial, Poisson, fit
from mmlseq.engine.tables import TableSource
from mmlseq.model.finding import choosing
from mmlseq.model.request import Request
from mmlseq.search.record import Record, Settings

UPPER = np.arange(800) // 40 % 2
DRAWS = {
    Gaussian: lambda random: random.normal(10 + 20 * UPPER, 3 + 4 * UPPER),
    LogNormal: lambda random: random.lognormal(2.5 * UPPER, 0.8),
    Gamma: lambda random: random.gamma(1.5, 1 + 12 * UPPER) * (random.random(len(UPPER)) > 0.1),
    Poisson: lambda random: random.poisson(1 + 7 * UPPER),
    NegativeBinomial: lambda random: random.negative_binomial(2, 2 / (3 + 20 * UPPER)),
    Categorical: lambda random: (random.random(len(UPPER)) < 0.1 + 0.8 * UPPER).astype(int),
}


def table_of(*families):
    random = np.random.default_rng(0)
    return pd.DataFrame({family.__name__: DRAWS[family](random) for family in families})


def chosen(model):
    return {name: type(family).__name__ for name, family in model.attributes.items()}


@pytest.mark.parametrize("family", DRAWS)
def test_the_true_family_and_count_are_found(family):
    model = fit(table_of(family))
    assert (model.n_classes, chosen(model)) == (2, {family.__name__: family.__name__})


@pytest.mark.parametrize("sample_rows", [30_000, 500])
def test_each_column_gets_its_own_family(monkeypatch, sample_rows):
    monkeypatch.setattr(choosing, "_SAMPLE_ROWS", sample_rows)
    table = table_of(*DRAWS).mask(np.random.default_rng(1).random((800, 6)) < 0.05)
    model = fit(table, order=1, max_classes=3)
    assert (model.n_classes, chosen(model)) == (2, {name: name for name in table})
    assert model.code_lengths(table).sum() == pytest.approx(model.message_length.data)


def test_the_winner_is_not_held_to_the_class_count_of_the_contest(monkeypatch):
    monkeypatch.setattr(choosing, "_MOST_CLASSES", 2)
    assert fit(np.random.default_rng(0).normal(10 + 10 * (np.arange(400) // 20 % 5))).n_classes == 5


def test_the_choice_is_paid_for_reported_and_saved(tmp_path):
    table = table_of(LogNormal)
    free, declared = fit(table), fit(table, {"LogNormal": LogNormal()})
    assert free.message_length.total - declared.message_length.total == pytest.approx(np.log(4 * 2), abs=0.01)
    free.save(tmp_path / "model.json")
    assert "LogNormal LogNormal" in repr(mmlseq.load(tmp_path / "model.json"))


def test_counts_in_steps_of_five_are_not_compared_with_codes_for_every_count():
    model = fit(5 * table_of(Poisson))
    assert model.attributes["Poisson"].accuracy == 5


@pytest.mark.parametrize("sample_rows", [30_000, 500])
def test_time_can_run_out(monkeypatch, sample_rows):
    monkeypatch.setattr(choosing, "_SAMPLE_ROWS", sample_rows)
    table = table_of(LogNormal)
    with pytest.warns(mmlseq.Notice, match="time ran out"):
        model = fit(table, time_limit=0)
    assert model.code_lengths(table).sum() == pytest.approx(model.message_length.data)


def test_an_interrupt_in_a_later_search_keeps_the_best_so_far():
    starts = []

    def listener(move, best):
        starts.append(move.move == "start")
        if sum(starts) == 2:
            raise KeyboardInterrupt

    source = TableSource.of(table_of(LogNormal))
    outcome = choosing.search_families(source, Request({"LogNormal": None}), Record(Settings(), listener))
    assert (outcome.stopped, outcome.fit.n_classes) == ("interrupted", 2)


@pytest.mark.parametrize(
    "column",
    [
        ["b", "a"] * 400,
        [True, False] * 400,
        [True, False, None, True] * 200,
        pd.Categorical([1, 2] * 400),
        ["01", "02"] * 400,
    ],
)
def test_text_and_booleans_are_categorical(column):
    assert chosen(fit(pd.DataFrame({"x": column}), n_classes=1)) == {"x": "Categorical"}


@pytest.mark.parametrize("kind", [object, str, "Float64"])
def test_numbers_are_numbers_whatever_holds_them(kind):
    table = table_of(Gaussian).round(2)
    assert fit(table.astype(kind)).message_length.total == pytest.approx(fit(table).message_length.total)


@pytest.mark.parametrize("rows", [[17], range(17, 700)])
def test_a_stray_cell_among_numbers_is_named(rows):
    table = table_of(Gaussian).astype(object)
    table.iloc[list(rows), 0] = "n.d."
    with pytest.raises(mmlseq.InputError, match="row 17, column 'Gaussian': 'n.d.' is not a number"):
        fit(table)


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (pd.date_range("2020-01-01", periods=800, tz="UTC"), "dates"),
        (pd.date_range("2020-01-01", periods=800, freq="min").astype(str), "dates"),
        (np.random.default_rng(0).permutation(800), "row number"),
        (np.arange(800) / 10, "row number"),
        (np.cumsum(np.random.default_rng(0).integers(1, 99, 800)), "row number"),
        ([f"case {i}" for i in range(800)], "an id"),
        (3.5, "one value"),
        (np.nan, "empty"),
    ],
)
def test_columns_that_are_not_attributes_are_left_out_with_a_notice(column, reason):
    with pytest.warns(mmlseq.Notice, match=f"'extra' is left out.*{reason}"):
        model = fit(table_of(Gaussian).assign(extra=column), n_classes=1)
    assert list(model.attributes) == ["Gaussian"]


@pytest.mark.parametrize("ids", [np.arange(800) // 100, np.repeat(list("dcba"), 200)])
def test_what_may_be_a_sequence_id_draws_a_notice(ids):
    with pytest.warns(mmlseq.Notice, match="'id'.*names the sequences"):
        fit(table_of(Gaussian).assign(id=ids), n_classes=1)


@pytest.mark.parametrize("spelling", ["%H:%M", "%I:%M %p", "%d-%b-%Y", "%d %B %y", "%b %d, %Y"])
def test_times_as_text_are_left_out(spelling):
    times = pd.date_range("2020-01-01", periods=96, freq="h").strftime(spelling)
    with pytest.warns(mmlseq.Notice, match="'when' is left out"):
        model = fit(pd.DataFrame({"when": times, "x": np.random.default_rng(0).normal(size=96)}), n_classes=1)
    assert list(model.attributes) == ["x"]


def test_dates_alone_cannot_be_modelled():
    with pytest.raises(mmlseq.InputError, match="dates or times"):
        fit(pd.DataFrame({"day": pd.date_range("2020-01-01", periods=9)}))
