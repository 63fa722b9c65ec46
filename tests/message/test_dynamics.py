"""What transitions, starts and abundances cost. The probabilities are the model's own, however it estimates them."""

import math

import numpy as np
import pytest
from scipy import stats

import mmlseq
from tests.message import formulas
from tests.oracles import forward_backward

STICKY = 0.85 * np.eye(4) + 0.0375
RING = 0.9 * np.roll(np.eye(6), 1, axis=1) + 0.1 * np.eye(6) + 1e-9
DENSE = np.random.default_rng(0).dirichlet(np.full(5, 2), 5)
APART = 30
OVERLAPPING = 2.5


def fitted(gap, transitions, initial, lengths):
    """A model whose means are about ``gap`` sds apart, and the posterior of its classes."""
    n_classes = len(initial if transitions is None else transitions)
    parameters = {"x": {"mean": gap * np.arange(n_classes), "sd": np.ones(n_classes)}}
    truth = mmlseq.Model.from_parameters({"x": mmlseq.Gaussian(0.001)}, parameters, transitions, initial, sequence="id")
    table = truth.sample(lengths=lengths, seed=0).round(3)
    model = truth.refit(table, tol=1e-7)
    own = model.parameters["x"]
    densities = stats.norm.pdf(table[["x"]], own["mean"], own["sd"])
    return model, forward_backward(densities, model.initial, model.transitions, lengths)


@pytest.mark.parametrize("gap", [APART, OVERLAPPING])
@pytest.mark.parametrize("transitions", [STICKY, RING, DENSE], ids=["sticky", "ring", "dense"])
def test_transitions_cost_what_the_method_says(transitions, gap):
    model, posterior = fitted(gap, transitions, None, [2000])
    shares = formulas.shares_of(posterior.memberships)
    expected = formulas.transition_cost(posterior.transition_counts, model.transitions, shares)
    assert model.message_length.parts["transitions"] == pytest.approx(expected, rel=0.005)
    assert model.message_length.parts["starts"] == 0


@pytest.mark.parametrize("gap", [APART, OVERLAPPING])
@pytest.mark.parametrize("abundances", [[0.25] * 4, [0.7, 0.2, 0.06, 0.04]], ids=["even", "uneven"])
def test_abundances_cost_what_the_method_says(abundances, gap):
    model, posterior = fitted(gap, None, abundances, [1500])
    memberships = posterior.memberships
    expected = formulas.share_cost(memberships.sum(0), model.abundances, formulas.shares_of(memberships))
    assert model.message_length.parts["abundances"] == pytest.approx(expected, rel=0.005)
    assert model.message_length.parts.get("transitions", 0) == 0


@pytest.mark.parametrize("gap", [APART, OVERLAPPING])
def test_starts_of_their_own_cost_a_bit_and_their_probabilities(gap):
    model, posterior = fitted(gap, STICKY, [0.7, 0.2, 0.06, 0.04], [8] * 300)
    memberships = posterior.memberships
    stating = formulas.share_cost(memberships[::8].sum(0), model.initial, formulas.shares_of(memberships))
    assert model.message_length.parts["starts"] == pytest.approx(math.log(2) + stating, rel=0.005)


def test_stationary_starts_cost_a_bit():
    model, _ = fitted(APART, STICKY, None, [100] * 10)
    np.testing.assert_allclose(model.initial @ model.transitions, model.initial)
    assert model.message_length.parts["starts"] == pytest.approx(math.log(2))


def test_starts_need_no_bit_where_a_rule_forbids_the_stationary_ones():
    model, posterior = fitted(APART, STICKY, [0.7, 0.2, 0.1, 0], [8] * 300)
    counts = posterior.memberships[::8, :3].sum(0)
    expected = formulas.share_cost(counts, model.initial[:3], np.ones(3))
    assert model.message_length.parts["starts"] == pytest.approx(expected, rel=0.005)
