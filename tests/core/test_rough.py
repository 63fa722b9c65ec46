"""Passes in single precision, against exact ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mmlseq
from mmlseq.engine.passes import ROUGH
from mmlseq.engine.tables import TableSource


@pytest.mark.parametrize("n", [30, 41, 64])
@pytest.mark.parametrize("forbidding", [False, True])
def test_a_rough_pass_is_close_and_keeps_what_is_forbidden(n, forbidding):
    random = np.random.default_rng(n)
    transitions = random.dirichlet(np.full(n, 0.2), n) + 1e-11
    transitions[0, 1] *= not forbidding
    transitions /= transitions.sum(1, keepdims=True)
    model = mmlseq.Model.from_parameters(
        {0: mmlseq.Gaussian(0.01)}, {0: {"mean": np.arange(n), "sd": 0.7}}, transitions
    )
    lengths = [1, 700, 3, 296]
    rows = model.sample(lengths=lengths, seed=0)[[0]]
    rows.iloc[::97] = random.uniform(0, n, (11, 1))  # steps that the chain hardly allows
    shard = TableSource.of(rows, lengths=lengths).load(model.state.layout)
    exact, rough = (shard.sweep(model.state.hypothesis, tolerance) for tolerance in (1e-11, ROUGH))
    assert rough.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.01)
    assert_allclose(rough.counts, exact.counts, atol=1e-3)
    assert (rough.counts[0, 0, 1] == 0) == forbidding
    assert forbidding or np.abs(rough.counts - exact.counts).max() > 1e-8  # it really was rough
