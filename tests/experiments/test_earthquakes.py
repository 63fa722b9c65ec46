"""Zucchini and MacDonald's (2009) stationary Poisson models of the yearly counts of major earthquakes."""

import numpy as np
import pandas as pd
import pytest

import mmlseq

COUNT = {"count": mmlseq.Poisson()}
THREE_CLASSES = [[0.955, 0.024, 0.021], [0.050, 0.899, 0.051], [0, 0.197, 0.803]]


@pytest.fixture
def earthquakes(real_data):
    return pd.read_csv(real_data / "series" / "earthquakes.csv")


@pytest.mark.parametrize(
    ("rates", "transitions", "published"),
    [
        ([19.364], [[1]], 391.9189),
        ([15.472, 26.125], [[0.9340, 0.0660], [0.1285, 0.8715]], 342.3183),
        ([13.146, 19.721, 29.714], THREE_CLASSES, 329.4603),
    ],
)
def test_log_likelihood_at_the_published_parameters(earthquakes, rates, transitions, published):
    model = mmlseq.Model.from_parameters(COUNT, {"count": {"rate": rates}}, np.array(transitions))
    assert -model.log_likelihood(earthquakes) == pytest.approx(published, abs=1e-3)


def test_the_fit_chooses_two_or_three_classes(earthquakes):
    model = mmlseq.fit(earthquakes, COUNT)
    assert model.order == 1
    assert model.n_classes in (2, 3)
