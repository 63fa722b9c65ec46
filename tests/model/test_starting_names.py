"""Names, rules and labels stay with their classes when a search starts from a model."""

import numpy as np
import pytest

import mmlseq
from mmlseq import Gamma, InputError, Known
from tests.model.test_known import X, chain, rows

THREE = chain([0, 5, 12], [[0.9, 0.1, 0], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]).renamed(["c", "a", "b"])
TWO = chain([0, 5], [[0.9, 0.1], [0.1, 0.9]]).renamed(["c", "a"])
MEANS = {"c": 0, "a": 5, "b": 12}


@pytest.fixture(scope="module")
def table():
    table = rows(THREE, "cab", (100,) * 3)
    return table.assign(seen=table["class"].where((table["class"] != "b") & (table.index % 7 == 0)))


def means(model):
    return pytest.approx(dict(zip(model.classes, model.parameters["x"]["mean"], strict=True)), abs=0.4)


@pytest.mark.parametrize("start", [TWO, THREE])
@pytest.mark.parametrize("freeze", [(), "x"])
@pytest.mark.parametrize("order", ["abc", "bca"])
def test_listed_names_stay_with_their_classes(table, start, freeze, order):
    model = mmlseq.fit(table, start=start, freeze=freeze, known=Known(classes=list(order)))
    assert list(model.classes) == list(order) and means(model) == MEANS


@pytest.mark.parametrize("labels", ["seen", "class"])
def test_labels_keep_the_starts_names_and_zeros(table, labels):
    model = mmlseq.fit(table, start=THREE, labels=labels)
    assert means(model) == MEANS and np.argwhere(model.transitions == 0).tolist() == [[0, 2]]


def test_a_new_label_adds_a_class_to_frozen_ones(table):
    assert means(mmlseq.fit(table, start=TWO, freeze="x", labels="class")) == MEANS


def test_a_labelled_start_keeps_its_labels_and_new_names(table):
    start = mmlseq.fit(table, X, sequence="id", labels="seen").renamed({"other 1": "b"})
    for model in (mmlseq.fit(table, start=start), mmlseq.fit(table, start=start, freeze="x")):
        assert means(model) == MEANS and "labels" in model.message_length.parts
    assert list(start.renamed({"a": "A"}).best_by_count(table, [2])[2].classes) == ["A", "c"]


def test_stated_values_prevail_over_frozen_ones(table):
    known = Known(parameters={"a": {"x": {"mean": 5.5}}}, others=False)
    fitted = mmlseq.fit(table, start=THREE, freeze="x", known=known).parameters["x"]
    assert fitted["mean"].tolist() == [0, 5.5, 12] and fitted["sd"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attributes": {"x": Gamma()}}, "those of the starting model"),
        ({"freeze": True}, "lists attributes"),
        ({"freeze": "x", "known": Known(classes=["a", "b"])}, "class 'c'"),
    ],
)
def test_what_would_be_ignored_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        mmlseq.fit(table, start=TWO, **options)


@pytest.mark.parametrize("known", [Known(), Known(classes=["a", "b"], divisible=["a"])])
def test_a_name_stays_though_its_class_is_nearest_to_new_ones(known):
    table = rows(chain([0, 5, 10, 15], np.eye(4) * 0.8 + 0.05), lengths=(100,) * 4, seed=1)
    model = mmlseq.fit(table, start=TWO.renamed(["a", "b"]), known=known)
    assert model.n_classes == 4 and model.summary().loc["b", "x mean"] == pytest.approx(5, abs=0.3)
