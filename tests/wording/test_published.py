"""Published fits of real data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

import mmlseq
from mmlseq import Gaussian, Model

REGRESSIONS = {
    "fedfunds": ([0.724457, -0.0988764], [0.7631424, 1.061174], 0.6915759, [0.6378175, 0.1306295], -264.71069),
    "areturns": (
        [0.7641424, 1.972771],
        [0.0790744, 0.527953],
        [0.5895792, 1.605333],
        [0.7530865, 0.6825357],
        -745.7977,
    ),
}


@pytest.mark.parametrize("name", REGRESSIONS)
def test_statas_switching_regressions(real_data, name):
    intercepts, slopes, sds, into_first, expected = REGRESSIONS[name]
    parameters = {name: {"intercept": intercepts, "slope lag 1": slopes, "sd": sds}}
    model = Model.from_parameters({name: Gaussian(lags=1)}, parameters, [[p, 1 - p] for p in into_first])
    assert model.log_likelihood(pd.read_csv(real_data / "series" / f"{name}.csv")) == pytest.approx(expected, abs=1e-4)


def test_hamiltons_recessions(real_data):
    table = pd.read_csv(real_data / "series" / "gnp.csv")
    model = mmlseq.fit(table, {"growth": Gaussian(lags=4, switching="level", shared=True)}, n_classes=2)
    assert_allclose(model.parameters["growth"]["mean"], [1.16, -0.36], atol=0.35)  # the second's standard error is 0.26
    assert np.mean(model.decode(table) == table["nber"]) > 0.85


@pytest.mark.parametrize(("file", "column", "most"), [("fedfunds", "fedfunds", 3), ("dax", "logret", 4)])
def test_the_default_count_is_near_the_experts(real_data, file, column, most):
    assert 2 <= mmlseq.fit(pd.read_csv(real_data / "series" / f"{file}.csv")[[column]]).n_classes <= most


def test_penguins(real_data):
    table = pd.read_csv(real_data / "labelled" / "rows" / "penguins.csv.gz")
    model = mmlseq.fit(table.drop(columns="label"), order=0)
    assert model.n_classes == 3
    assert adjusted_rand_score(table["label"], model.decode(table)) > 0.9
