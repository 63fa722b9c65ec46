import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import GaussianHMM

import mmlseq as m
from mmlseq.base.sequences import Sequences
from mmlseq.engine.fingerprint import fingerprint
from tests.model_builder import TRANSITIONS, drawn, stated

X = {"x": m.Gaussian(accuracy=0.01)}


@pytest.fixture(scope="module")
def table():
    return drawn(stated("x")).round(2)


@pytest.fixture(scope="module")
def model(table):
    return m.fit(table, X, sequence="id")


def quick(table, attributes=X, **options):
    return m.fit(table, attributes, **{"sequence": "id", "n_classes": 1} | options)


def test_any_model_has_a_message_length_on_any_data(model, table):
    assert model.message_length_on(table).total == pytest.approx(model.message_length.total)
    truth = stated("x")
    length = truth.message_length_on(table)
    assert length.data == pytest.approx(-truth.log_likelihood(table) - table["x"].count() * np.log(0.01), abs=0.01)
    assert model.message_length.total < length.total < model.message_length.total + 10


@pytest.mark.parametrize("order", [0, 1])
def test_a_split_and_a_merge_undo_each_other_for_every_family(order):
    table = drawn(truth := stated(order=order))
    two = truth.refit(table)
    one = two.merge(table, 1, 0)
    again = one.split(table, 0)
    assert (one.n_classes, again.n_classes, again.order) == (1, 2, order)
    assert again.message_length.total == pytest.approx(two.message_length.total, abs=0.5)
    assert m.compare(one, two).index[0] == 1


def test_a_move_is_made_even_if_it_does_not_pay(model, table):
    three = model.split(table, 0)
    assert three.n_classes == 3 and three.message_length.total > model.message_length.total
    for classes, message in (((0, 0), "different"), ((0, 7), "no class 7")):
        with pytest.raises(m.InputError, match=message):
            model.merge(table, *classes)


def test_the_rivals_are_those_of_the_history(model):
    shortest = model.history.query("order == 1 or n_classes == 1").groupby("n_classes")["length"].min()
    lengths = {n: rival.message_length.total for n, rival in model.best_by_count().items()}
    assert lengths == pytest.approx(shortest.to_dict(), abs=0.05)


def test_any_count_can_be_filled_after_loading(model, table, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = m.load(tmp_path / "model.json")
    with pytest.raises(m.InputError, match="give the table"):
        loaded.best_by_count()
    result = m.compare(loaded.best_by_count(table))
    assert result.index[0] == 2 and result["n_classes"].to_dict() == {n: n for n in (1, 2, 3, 4)}
    assert result["probability"].sum() == pytest.approx(1)
    assert m.compare(loaded, model)["excess"].max() == 0


def test_the_bench_keeps_labels_and_names():
    table = stated("x").sample(seed=0, lengths=[200]).round(2)
    table["label"] = table.pop("class").map({0: "low", 1: "high"}).where(table.index % 4 == 0)
    model = m.fit(table, X, sequence="id", labels="label")
    assert model.message_length_on(table).total == pytest.approx(model.message_length.total)
    assert {"low", "high"} < set(model.best_by_count(table, 3)[3].classes)
    assert set(model.sample_paths(table)[0]) == set(model.dwell_times(table).index) == {"low", "high"}
    assert model.standard_errors(table, 0.5, replicates=3).loc[("to low", "high"), "se"] > 0
    with pytest.raises(m.InputError, match="labels"):
        m.compare(model, quick(table))


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (lambda t: quick(t.iloc[1:]), "300 and 299 rows"),
        (lambda t: quick(t.assign(x=t["x"] + 0.01 * (t.index == t["x"].idxmax()))), "different data"),
        (lambda t: quick(t.assign(x=t["x"].to_numpy()[::-1])), "different data"),
        (lambda t: quick(t, {"x": m.Gaussian(accuracy=0.1)}), "accuracies, 0.01 and 0.1"),
        (lambda t: quick(t.assign(y=t["x"]), X | {"y": m.Gaussian()}), "column 'y'"),
        (lambda t: stated("x"), "give the table"),
    ],
)
def test_compare_refuses_messages_about_different_things(model, table, other, reason):
    with pytest.raises(m.InputError, match=reason):
        m.compare(model, other(table))


def test_compare_allows_other_families_and_any_order_of_sequences(model, table):
    turned = table.sort_values("id", ascending=False, kind="stable")
    rivals = {"best": model, "circular": quick(turned, {"x": m.VonMises("radians", 0.01)})}
    assert m.compare(rivals).index.tolist() == ["best", "circular"]


def test_fingerprints_add_up_and_ignore_how_values_are_stored():
    def of(values, dtype=None):
        return fingerprint(pd.Series(values, dtype=dtype), Sequences.from_lengths([len(values)]))

    whole = of([1, 0, np.nan, 4])
    assert whole == of([1, -0.0, -np.nan, 4]) == of([1, 0, None, 4], "Int8") == of(["1", "0", None, "4"])
    assert of([1, 0]).joined(of([np.nan, 4])).matches(whole, in_sequence=True)
    assert not whole.matches(of([2, 0, np.nan, 3]), in_sequence=False)


def test_aic_and_bic_are_hmmlearns():
    peer = GaussianHMM(2)
    peer.startprob_, peer.transmat_, peer.n_features = np.array([0.5, 0.5]), np.array(TRANSITIONS), 1
    peer.means_, peer.covars_ = np.array([[0.0], [3]]), np.array([[1], [0.36]])
    x = peer.sample(100, random_state=0)[0]
    model = m.Model.from_parameters({0: m.Gaussian()}, {0: stated("x").parameters["x"]}, TRANSITIONS, [0.5, 0.5])
    assert m.compare(model, table=x).loc[0, ["aic", "bic"]].tolist() == pytest.approx([peer.aic(x), peer.bic(x)])


@pytest.mark.parametrize(
    ("scale", "accuracy", "problem"), [(1e-200, None, "too small"), (1, 1e200, "between"), (1e98, 1e-99, "between")]
)
def test_a_starting_model_meets_the_checks_on_scales(scale, accuracy, problem):
    start = m.Model.from_parameters({"x": m.Gaussian(accuracy)}, {"x": {"mean": [0, 3], "sd": [1, 1]}})
    rows = pd.DataFrame({"x": scale * np.array([1, 5, 2])})
    for use in (start.refit, lambda rows: m.fit(rows, start=start), lambda rows: m.fit(rows, start=start, freeze="x")):
        with pytest.raises(m.InputError, match=f"column 'x'.*{problem}"):
            use(rows)


def test_a_list_of_sequences_is_not_quietly_read_as_rows():
    model, x = m.Model.from_parameters({0: m.Gaussian()}, {0: {"mean": [0], "sd": [1]}}), np.arange(60.0)
    for use in (m.fit, model.decode, model.refit):
        for sequences in ([x, x[:40]], [x[:, None], x[:, None]]):
            with pytest.raises(m.InputError, match="list of sequences"):
                use(sequences)
    with pytest.warns(m.Notice, match="2 rows of 60 columns"), pytest.raises(m.InputError, match="this one has 60"):
        model.decode([x, x])
    assert len(model.decode([[1.0], [2.0]])) == 2


def test_max_iter_may_be_written_as_a_float(model, table):
    assert model.refit(table, max_iter=1e3).stopped == "converged"
