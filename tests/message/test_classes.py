"""What the number of classes, the structure and the flags of significance cost."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln

import mmlseq
from tests.message import formulas


def noisy(means, n_rows=1200):
    """Independent rows from classes with these (classes, columns) means, and their attributes."""
    random = np.random.default_rng(0)
    centres = np.array(means, float)[random.integers(len(means), size=n_rows)]
    table = pd.DataFrame(random.normal(centres)).round(3)
    return table, dict.fromkeys(table, mmlseq.Gaussian(0.001))


@pytest.mark.parametrize("n_classes", [1, 2, 3, 6])
def test_distinct_classes_cost_a_bit_each_less_their_order(n_classes):
    model = mmlseq.fit(*noisy(30 * np.arange(n_classes)[:, None]), order=0, n_classes=n_classes)
    expected = n_classes * math.log(2) - math.log(math.factorial(n_classes))
    assert model.message_length.parts["classes"] == pytest.approx(expected, abs=1e-6)


def test_classes_that_overlap_give_back_some_credit_for_their_order():
    table, attributes = noisy([[0], [3], [6]], 3000)
    model = mmlseq.fit(table, attributes, order=0, n_classes=3)
    copies = 1 / formulas.shares_of(np.asarray(model.memberships(table)))
    given_back = (gammaln(copies + 1) / copies).sum()
    assert given_back > 0.1
    assert model.message_length.parts["classes"] == pytest.approx(math.log(8 / 6) + given_back, abs=1e-3)


@pytest.mark.parametrize(("n_classes", "order", "bits"), [(1, 0, 0), (2, 0, 1), (2, 1, 1)])
def test_the_order_costs_a_bit_if_there_are_several_classes(n_classes, order, bits):
    model = mmlseq.fit(*noisy([[0], [9]], 200), order=order, n_classes=n_classes)
    assert model.message_length.parts["structure"] == pytest.approx(bits * math.log(2))


def test_a_family_that_the_message_chose_is_named():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"wait": random.lognormal(0, 1, 500).round(3), "calls": random.poisson(3, 500)})
    model = mmlseq.fit(table, order=0, n_classes=1)
    assert [type(family) for family in model.attributes.values()] == [mmlseq.LogNormal, mmlseq.Poisson]
    # The plainest of three candidates has half the prior, and each of the others a quarter.
    assert model.message_length.parts["structure"] == pytest.approx(
        math.log(4) + 2 * math.log(2)
    )  # and the order, and plainness


@pytest.mark.parametrize(
    ("means", "n_own"),
    [
        ([[0], [20]], [2]),
        ([[0, 0, 0, 0], [20, 0, 0, 0], [40, 0, 0, 0]], [3, 0, 0, 0]),
    ],
    ids=["all", "none"],
)
def test_flags_for_all_classes_or_none(means, n_own):
    model = mmlseq.fit(*noisy(means), order=0, n_classes=len(means))
    flags = model.significant.to_numpy()
    assert flags.sum(0).tolist() == n_own
    assert model.message_length.parts["significance"] == pytest.approx(formulas.flag_cost(flags))


def test_flags_for_some_classes():
    # Two classes differ from the population in opposite ways, so that it suits the other three.
    classes = np.arange(1500) % 5
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(20 * classes).round(3)})
    table["die"] = random.integers(np.array([0, 3, 0, 0, 0])[classes], np.array([3, 6, 6, 6, 6])[classes])
    model = mmlseq.fit(table, {"x": mmlseq.Gaussian(0.001), "die": mmlseq.Categorical()}, order=0, n_classes=5)
    flags = model.significant.to_numpy()
    assert flags.sum(0).tolist() == [5, 2]
    assert model.message_length.parts["significance"] == pytest.approx(formulas.flag_cost(flags))


def test_named_classes_are_free_and_the_others_cost_a_bit_each():
    table, attributes = noisy([[0], [30], [60]])
    known = mmlseq.Known(classes=["low"], others=True, parameters={"low": {0: {"mean": 0}}})
    model = mmlseq.fit(table, attributes, known=known, order=0, n_classes=3)
    # A bit says that there are others, and the two of them can come in either order.
    assert model.message_length.parts["classes"] == pytest.approx(3 * math.log(2) - math.log(2), abs=1e-6)
