"""The scale that the classes of an angle may share for the prior of kappa."""

import numpy as np
import pytest
from scipy import integrate

import mmlseq
from mmlseq.families.angles import angle_cost, scaled_angle_costs


@pytest.mark.parametrize("scale", [1, 2, 1024])
def test_the_prior_of_a_mean_and_a_kappa_adds_up_to_one(scale):
    log_fisher = 200  # so large that the cost is plain Wallace-Freeman
    rest = log_fisher / 2 + 1 + np.log(0.080188)

    def density(log_kappa):
        return 2 * np.pi * np.exp(log_kappa + rest - angle_cost(np.exp(log_kappa), log_fisher, scale))

    assert integrate.quad(density, -20, 40, points=[np.log(scale)])[0] == pytest.approx(1)


def test_the_scale_is_paid_for_and_nearly_the_best():
    random = np.random.default_rng(0)
    kappa = np.exp(random.uniform(0, 12, (50, 1, 1, 1)) + random.normal(0, 0.5, (50, 6, 1, 2)))
    members, log_fisher = np.arange(6)[None, :, None] > np.zeros((50, 1, 1)), np.full(kappa.shape, 40.0)
    each = [angle_cost(kappa, log_fisher, 2.0**j)[:, 1:].sum((1, 3)) + np.log(j * (j + 1)) for j in range(1, 25)]
    excess = scaled_angle_costs(kappa, log_fisher, members) - np.min(each, 0)
    assert -1e-9 < excess.min() <= excess.max() < 0.5


def test_tight_classes_do_not_each_pay_for_being_tight():
    def parameter_cost(kappa):
        spacing = 12 / np.sqrt(kappa)
        parameters = {"a": {"mean": spacing * np.arange(8), "kappa": np.full(8, kappa)}}
        truth = mmlseq.Model.from_parameters({"a": mmlseq.VonMises("radians", 1e-6)}, parameters)
        return truth.refit(truth.sample(2000, seed=0)).message_length.parts["parameters"]

    # A hundred times the kappa makes each mean ten times as precise. With h3 it would cost ln 100 more again.
    assert parameter_cost(30_000) - parameter_cost(300) == pytest.approx(8 * np.log(10), abs=2.5)
