import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import mmlseq
from mmlseq import Categorical, Gaussian, InputError, Known, Model

X = {"x": Gaussian()}
CYCLE = [[0.8, 0.2, 0], [0, 0.8, 0.2], [0.2, 0, 0.8]]


def chain(means, transitions, initial=None):
    parameters = {"x": {"mean": means, "sd": np.ones(len(means))}}
    return Model.from_parameters(X, parameters, transitions, initial, sequence="id")


def rows(model, names="abcd", lengths=(60,) * 10, seed=0):
    return model.renamed(list(names[: model.n_classes])).sample(lengths=lengths, seed=seed).round(2)


@pytest.fixture(scope="module")
def cycle():
    return rows(chain([0, 4, 8], CYCLE, [1, 0, 0]))


def test_full_labels_give_each_class_its_own_rows(cycle):
    model = mmlseq.fit(cycle, X, sequence="id", labels="class")
    assert list(model.classes) == list(model.summary().index) == ["a", "b", "c"]
    np.testing.assert_allclose(model.parameters["x"]["mean"], cycle.groupby("class")["x"].mean(), atol=1e-6)
    assert model.given_labels().decode(cycle).tolist() == cycle["class"].tolist()
    assert model.code_lengths(cycle).sum() == pytest.approx(model.message_length.data)
    both = model.message_length.data + model.message_length.parts["labels"]
    assert model.given_labels().code_lengths(cycle).sum() == pytest.approx(both)
    assert model.refit(cycle).message_length.total == pytest.approx(model.message_length.total, abs=0.05)
    # Labels must not leak into predictions.
    assert model.memberships(cycle).equals(model.memberships(cycle.drop(columns="class")))


def test_labelled_likelihood_matches_enumeration(cycle):
    model = mmlseq.fit(cycle, X, sequence="id", labels="class")
    few = pd.DataFrame({"x": [1.0, 2.5, 5.0, 6.0], "class": [None, "a", None, "c"], "id": 0})
    densities = norm.pdf(few[["x"]], *model.parameters["x"].values())
    total = sum(
        model.initial[p[0]] * model.transitions[p[:-1], p[1:]].prod() * densities[range(4), p].prod()
        for p in itertools.product(range(3), [0], range(3), [2])
    )
    assert model.given_labels().log_likelihood(few) == pytest.approx(np.log(total))


@pytest.mark.parametrize("seed", range(3))
def test_classes_that_nobody_labelled_are_found(seed):
    table = rows(chain([0, 5, 10, 15], np.eye(4) * 0.8 + 0.05), seed=seed)
    table["label"] = table["class"].where(table["class"].isin(["a", "c"]) & (table.index % 20 == 0))
    model = mmlseq.fit(table, X, sequence="id", labels="label")
    assert list(model.classes) == ["a", "c", "other 1", "other 2"]
    means = model.parameters["x"]["mean"]
    np.testing.assert_allclose([*means[:2], *sorted(means[2:])], [0, 10, 5, 15], atol=0.4)


def test_a_divisible_label_may_have_several_classes(cycle):
    table = cycle.assign(label=cycle["class"].replace("c", "a"))
    model = mmlseq.fit(table, X, sequence="id", labels="label", known=Known(divisible=True))
    assert list(model.classes) == ["a 1", "a 2", "b"]


def test_what_is_forbidden_stays_zero_and_costs_nothing(cycle, tmp_path):
    forbidden = [("a", "c"), ("b", "a"), ("c", "b")]
    known = Known(classes=list("abc"), forbidden_transitions=forbidden, forbidden_starts=["b", "c"])
    model = mmlseq.fit(cycle, X, sequence="id", known=known)
    assert (model.decode(cycle) == cycle["class"]).mean() > 0.95
    free = mmlseq.fit(cycle, X, sequence="id", n_classes=3, order=1)
    assert model.message_length.parts["transitions"] < free.message_length.parts["transitions"]
    assert model.message_length.parts["starts"] == model.message_length.parts["classes"] == 0
    model.save(tmp_path / "m.json")
    loaded = mmlseq.load(tmp_path / "m.json")
    for later in (model, loaded.refit(cycle), mmlseq.fit(cycle, start=loaded)):
        assert np.array_equal(later.transitions == 0, np.equal(CYCLE, 0))
        assert later.initial.tolist() == [1, 0, 0]
        assert list(later.sample(5).columns) == ["x", "id", "class"] and later.sample(5)["class"][0] == "a"
        assert later.message_length.total == pytest.approx(model.message_length.total, abs=0.05)


def test_numbered_classes_keep_their_places(cycle):
    model = mmlseq.fit(cycle, X, sequence="id", n_classes=3, known=Known(forbidden_transitions=[(0, 2)]))
    assert list(model.classes) == [0, 1, 2] and model.transitions[0, 2] == 0


def test_frozen_values_are_kept(cycle):
    known = Known(parameters={"rest": {"x": {"mean": 0}}}, transitions={("rest", "rest"): 0.75})
    model = mmlseq.fit(cycle, X, sequence="id", known=known)
    assert list(model.classes) == ["rest", "other 1", "other 2"]
    assert model.parameters["x"]["mean"][0] == 0 and model.transitions[0, 0] == 0.75
    assert model.parameters["x"]["sd"][0] == pytest.approx(1, abs=0.2)
    np.testing.assert_allclose(model.transitions.sum(1), 1)


def test_a_wholly_frozen_model_costs_only_its_order(cycle):
    truth = chain([0, 4, 8], CYCLE, [1, 0, 0])
    known = Known(others=False)
    model = mmlseq.fit(cycle, start=truth, freeze=["x", "transitions", "initial"], known=known)
    assert model.message_length.hypothesis == pytest.approx(np.log(2))
    assert model.log_likelihood(cycle) == pytest.approx(truth.log_likelihood(cycle))
    partly = mmlseq.fit(cycle, start=truth, freeze=[("x", "sd")], known=known)
    assert partly.parameters["x"]["sd"].tolist() == [1, 1, 1] and partly.parameters["x"]["mean"][1] != 4


def test_forbidden_symbols():
    parameters = {"s": {"probabilities": [[0.7, 0.3, 0], [0, 0.2, 0.8]]}}
    truth = Model.from_parameters({"s": Categorical(list("xyz"))}, parameters, [[0.9, 0.1], [0.1, 0.9]])
    table = truth.sample(600, seed=1)[["s"]]
    known = Known(classes=["p", "q"], forbidden_symbols={"p": {"s": ["z"]}, "q": {"s": ["x"]}})
    for model in (mmlseq.fit(table, known=known), truth.refit(table)):
        probabilities = model.parameters["s"]["probabilities"]
        assert probabilities[0, 2] == probabilities[1, 0] == 0
        np.testing.assert_allclose(probabilities, parameters["s"]["probabilities"], atol=0.1)


def test_a_search_grows_and_shrinks_from_its_start(cycle):
    for means in ([3], [0, 6], [0, 0.5, 4, 7.5, 8]):
        n = len(means)
        assert mmlseq.fit(cycle, start=chain(means, np.full((n, n), 1 / n))).n_classes == 3


def test_zeros_of_a_stated_model_survive_refit_and_files(cycle, tmp_path):
    chain([1, 3, 7], CYCLE, [1, 0, 0]).renamed({0: "first"}).save(tmp_path / "m.json")
    model = mmlseq.load(tmp_path / "m.json").refit(cycle)
    assert np.array_equal(model.transitions == 0, np.equal(CYCLE, 0)) and list(model.classes) == ["first", 1, 2]
    np.testing.assert_allclose(model.parameters["x"]["mean"], [0, 4, 8], atol=0.3)


def test_a_start_keeps_its_zeros_when_more_is_frozen(cycle):
    model = mmlseq.fit(cycle, start=chain([0, 4, 8], CYCLE, [1, 0, 0]), freeze="x")
    assert np.array_equal(model.transitions == 0, np.equal(CYCLE, 0))


def test_the_rules_hold_when_time_runs_out(cycle):
    with pytest.warns(mmlseq.Notice, match="time ran out"):
        model = mmlseq.fit(cycle, X, sequence="id", known=Known(forbidden_transitions=[("a", "b")]), time_limit=0)
    assert model.transitions[0, 1] == 0


def test_minus_one_is_not_taken_for_a_class(cycle):
    with pytest.raises(InputError, match="holds -1"):
        mmlseq.fit(cycle.assign(label=cycle.index % 3 - 1), X, labels="label")


def test_an_impossible_sequence_is_named(cycle):
    known = Known(forbidden_transitions=[("a", "c")])
    bad = cycle.copy()
    bad.loc[[130, 131], "class"] = ["a", "c"]
    bad.loc[129, "class"] = None
    with pytest.raises(InputError, match="row 131 of sequence 2 is impossible"):
        mmlseq.fit(bad, X, sequence="id", labels="class", known=known)
    model = mmlseq.fit(cycle, X, sequence="id", labels="class", known=known).given_labels()
    for method in ("memberships", "decode", "code_lengths", "log_likelihood", "refit"):
        with pytest.raises(InputError, match="row 131 of sequence 2 is impossible"):
            getattr(model, method)(bad)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "class", "known": Known(forbidden_starts=["z"])}, "no class 'z'"),
        ({"labels": "class", "known": Known(classes=["a", "b"])}, "'c' is not one of the named classes"),
        ({"labels": "class", "n_classes": 2}, "3 classes are named"),
        ({"labels": "klass"}, "did you mean 'class'"),
        ({"labels": "x"}, "both the labels and an attribute"),
        ({"known": Known(classes=["a"], forbidden_starts=["a"])}, "the starts cannot"),
        ({"known": Known(initial={"a": 0.7, "b": 0.7})}, "the starts cannot"),
        ({"known": Known(parameters={"a": {"x": {"men": 0}}})}, "did you mean 'mean'"),
        ({"known": Known(parameters={"a": {"x": {"sd": 0}}})}, "must be positive"),
        ({"known": Known(forbidden_transitions=[("a", "b")]), "order": 0}, "independent rows"),
        ({"freeze": ["x"]}, "start="),
    ],
)
def test_slips_are_explained(cycle, options, message):
    with pytest.raises(InputError, match=message):
        mmlseq.fit(cycle, X, sequence="id", **options)


@pytest.fixture(scope="module")
def three():
    """Rows near 0, 5 and 12. Some of the first two kinds are labelled."""
    table = rows(chain([0, 5, 12], np.eye(3) * 0.85 + 0.05), lengths=(100,) * 3)
    return table.assign(seen=table["class"].where((table["class"] != "c") & (table.index % 7 == 0)))


@pytest.mark.parametrize("options", [{"freeze": "x"}, {"freeze": "x", "n_classes": 3}, {"labels": "seen"}])
def test_a_class_that_the_start_lacks_is_added(three, options):
    model = mmlseq.fit(three, start=chain([0, 5], [[0.9, 0.1], [0.1, 0.9]]), **options)
    assert model.parameters["x"]["mean"] == pytest.approx([0, 5, 12], abs=0.3)


def test_a_frozen_class_stays_though_the_rows_are_of_another(three):
    model = mmlseq.fit(three[three["class"] != "b"], start=chain([0, 5], [[0.9, 0.1], [0.1, 0.9]]), freeze="x")
    assert model.parameters["x"]["mean"] == pytest.approx([0, 5, 12], abs=0.3)


def test_a_labelled_model_gains_unnamed_classes_as_a_fresh_fit_would(three):
    two = mmlseq.fit(three[three["class"] != "c"], X, sequence="id", labels="seen")
    fresh = mmlseq.fit(three, X, sequence="id", labels="seen")
    assert (two.n_classes, fresh.n_classes) == (2, 3)
    for model in (mmlseq.fit(three, start=two), two.best_by_count(three, [3])[3]):
        assert model.message_length.total == pytest.approx(fresh.message_length.total, abs=0.1)


def test_labels_need_not_be_numbered_as_the_start_is(three):
    table = three[three["class"] != "c"].assign(seen=lambda table: table["seen"].map({"a": 1, "b": 0}))
    model = mmlseq.fit(table, start=chain([0, 5], [[0.9, 0.1], [0.1, 0.9]]), labels="seen", known=Known(others=False))
    assert model.parameters["x"]["mean"] == pytest.approx([5, 0], abs=0.3)
