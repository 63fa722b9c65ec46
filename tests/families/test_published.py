"""Fits that others have published, and the class counts that the right family should give."""

import pytest

from experiments.families import CORRELATED, LOG_NORMAL, STICKY, published_fits
from mmlseq import Model, fit


def test_speed_and_elk_are_close_to_the_published_fits(real_data):
    fits = published_fits().set_index(["data", "quantity"]).drop(("speed", "ln L"))
    for (data, quantity), (ours, published) in fits.iterrows():
        loose = 0.1 if data == "elk" else 0.05 if " sd " in quantity else 0.005  # an sd's standard error is 5%
        tolerance = {"abs": 0.15} if "angle" in quantity else {"rel": loose}
        assert ours == pytest.approx(published, **tolerance), quantity


@pytest.mark.parametrize(("truth", "attributes"), [(LOG_NORMAL, {"x": None}), (CORRELATED, CORRELATED[0])])
def test_two_classes_come_out_as_two(truth, attributes):
    model = Model.from_parameters(*truth, STICKY)
    assert [fit(model.sample(400, seed=seed), attributes).n_classes for seed in range(2)] == [2, 2]
