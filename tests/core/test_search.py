"""What the search must find, and must not."""

import numpy as np
import pandas as pd
import pytest

import mmlseq
from experiments.suite import KINDS, random_case
from mmlseq import Gaussian, Model, VonMises

X = {"x": Gaussian(0.01)}


def two_classes(stay, separation, n_rows, seed):
    parameters = {"x": {"mean": [0, separation], "sd": [1, 1]}}
    return Model.from_parameters(X, parameters, [[stay, 1 - stay], [1 - stay, stay]]).sample(n_rows, seed=seed)


@pytest.mark.parametrize("seed", range(5))
def test_noise_is_one_class(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"x": random.normal(size=800), "a": random.vonmises(1, 0.5, 800), "n": random.poisson(3, 800)})
    table["c"] = random.choice(list("abcdef"), 800)
    attributes = {**X, "a": VonMises("radians"), "n": mmlseq.Poisson(), "c": mmlseq.Categorical()}
    assert mmlseq.fit(table, attributes).n_classes == 1


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_rows_are_independent(seed):
    table = two_classes(0.9, 5, 1500, seed)
    ordered, shuffled = mmlseq.fit(table, X), mmlseq.fit(table.sample(frac=1, random_state=seed), X)
    assert (ordered.n_classes, ordered.order) == (2, 1)
    assert (shuffled.n_classes, shuffled.order) == (2, 0)


@pytest.mark.parametrize("stay", [0.05, 0.95])
@pytest.mark.parametrize("seed", range(4))
def test_dynamics_separate_overlapping_classes(stay, seed):
    table = two_classes(stay, 1, 2000, seed)
    model = mmlseq.fit(table, X)
    assert mmlseq.fit(table, X, order=0).n_classes == 1
    assert (model.n_classes, model.order) == (2, 1)
    np.testing.assert_allclose(model.transitions.diagonal(), stay, atol=0.06)


@pytest.mark.parametrize("n_relevant", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_irrelevant_attributes_hide_nothing(n_relevant, seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(900, 20 + n_relevant))
    rows[:, 20:] += 4.5 * random.integers(3, size=(900, 1))
    model = mmlseq.fit(rows, dict.fromkeys(range(rows.shape[1]), Gaussian(0.01)))
    assert model.n_classes == 3
    assert not model.significant.iloc[:, :20].any(axis=None)
    assert model.significant.iloc[:, 20:].all(axis=None)


def test_thirty_classes_and_a_rare_one():
    random = np.random.default_rng(0)
    centres = 9.0 * np.array([(i, j) for i in range(6) for j in range(5)])
    abundances = np.r_[0.002, np.full(29, 0.998 / 29)]
    rows = centres[random.choice(30, 20_000, p=abundances)] + random.normal(size=(20_000, 2))
    model = mmlseq.fit(rows, dict.fromkeys(range(2), Gaussian(0.01)))
    assert (model.n_classes, model.order) == (30, 0)
    assert model.abundances[-1] == pytest.approx(0.002, abs=0.001)


@pytest.mark.parametrize("kind", KINDS)
def test_search_is_no_longer_than_the_refitted_truth(kind):
    for case in (random_case(seed, kind) for seed in range(5)):
        found, truth = mmlseq.fit(case.table, case.truth.attributes), case.truth.refit(case.table)
        assert found.message_length.total < truth.message_length.total + 1


@pytest.mark.parametrize("order", [None, 0, 1])
@pytest.mark.parametrize("n_classes", [1, 2, 5])
def test_a_fixed_count_is_kept(n_classes, order):
    model = mmlseq.fit(two_classes(0.9, 4, 300, 0), X, n_classes=n_classes, order=order)
    assert model.n_classes == n_classes
    assert model.order == (order if order is not None else int(n_classes > 1))


def test_the_cap_is_kept_and_announced():
    rows = np.random.default_rng(0).normal(size=600) + 10 * (np.arange(600) % 6)
    with pytest.warns(mmlseq.Notice, match="cap"):
        assert mmlseq.fit(rows, {0: Gaussian()}, max_classes=3).n_classes == 3


def test_message_adds_up():
    table = two_classes(0.8, 3, 500, 0)
    model = mmlseq.fit(table, X)
    length = model.message_length
    assert length.total == pytest.approx(sum(length.parts.values()))
    assert model.code_lengths(table).sum() == pytest.approx(length.data, rel=1e-12)
    assert model.history["length"].min() == pytest.approx(length.total, abs=1e-3)


@pytest.mark.parametrize(("order", "most"), [(0, 646_400), (1, 625_000)])
def test_monash_angles(real_data, order, most):
    table, angle = pd.read_csv(real_data / "proteins/monash.csv"), VonMises("radians", 0.001)
    attributes = {"phi": angle, "psi": angle}
    assert mmlseq.fit(table, attributes, n_classes=1).message_length.total == pytest.approx(701_247, abs=20)
    assert mmlseq.fit(table, attributes, sequence="segment", order=order).message_length.total < most


@pytest.mark.parametrize("text", ["abc" * 50, "a" * 40 + "b" * 40 + "c" * 40, "aab" * 100])
def test_empty_classes_do_not_pay(text):
    assert mmlseq.fit(list(text), plain=True).n_classes == 3


def test_a_converted_and_rounded_grid_makes_no_classes():
    fahrenheit = np.random.default_rng(0).normal(60, 3, 1000).round()
    model = mmlseq.fit(((fahrenheit - 32) / 1.8).round(1), {0: Gaussian()})
    assert model.n_classes == 1
    assert model.attributes[0].accuracy == pytest.approx(1 / 1.8, rel=0.03)


@pytest.mark.parametrize("cycle", ["aaaabbbb", "abcabd", "aaaaaaab", "abracadabra"])
def test_each_place_in_a_cycle_becomes_a_class(cycle):
    model = mmlseq.fit(pd.DataFrame({"symbol": list(cycle * 60)}))
    assert model.n_classes == len(cycle)
    assert model.transitions.max(1).min() > 0.95


def test_copies_of_a_class_earn_no_credit_for_their_order():
    rows = np.random.default_rng(0).normal([[0], [9]], size=(2, 60)).reshape(-1, 1).round(2)
    parameters = {0: {"mean": [0, 0, 0, 0, 9], "sd": [1] * 5}}
    model = mmlseq.Model.from_parameters({0: mmlseq.Gaussian(0.01)}, parameters, initial=[1 / 8] * 4 + [1 / 2])
    # Five classes take five bits, and can come in just five distinct orders.
    assert model.message_length_on(rows).parts["classes"] == pytest.approx(5 * np.log(2) - np.log(5), abs=1e-4)


def test_copies_do_not_pay_for_themselves():
    rows = (
        np.random.default_rng(0).integers(5, size=(100, 1)) * 3 + np.random.default_rng(1).normal(size=(100, 1))
    ).round(2)
    attributes = {0: mmlseq.Gaussian(0.01)}
    assert (
        mmlseq.fit(rows, attributes, n_classes=40).message_length.total
        > mmlseq.fit(rows, attributes).message_length.total + 5
    )
