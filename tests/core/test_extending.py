"""A family with an input, a kind of dynamics and a proposal, each written outside the package in one file."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse import csr_array

import mmlseq
from mmlseq.base.sparse import SparseRows
from tests.core.outside.cut_in_three import cut_in_three
from tests.core.outside.exposed import Exposed
from tests.core.outside.left_to_right import LeftToRight
from tests.oracles import enumerate_paths
from tests.sharding import partitioned, shard_rows

RANDOM = np.random.default_rng(0)
BUSY = np.arange(1200) // 60 % 2


def infections():
    """Each count is Poisson about one more than the count before, times its class's rate."""
    counts = [3]
    for busy in BUSY[1:]:
        counts.append(RANDOM.poisson((0.9 if busy else 0.2) * (1 + counts[-1])))
    return pd.DataFrame({"x": counts})


def stages():
    stage = np.concatenate([np.repeat([0, 1, 2], RANDOM.integers(5, 30, 3)) for _ in range(20)])
    return pd.DataFrame({"id": np.cumsum(np.diff(stage, prepend=0) < 0), "x": RANDOM.normal(5 * stage).round(2)})


CASES = {
    "family": (infections(), {"attributes": {"x": Exposed()}}, 2),
    "dynamics": (stages(), {"attributes": {"x": mmlseq.Gaussian()}, "sequence": "id", "dynamics": LeftToRight()}, 3),
    "proposal": (stages(), {"attributes": {"x": mmlseq.Gaussian()}, "sequence": "id", "proposals": [cut_in_three]}, 3),
}


@pytest.fixture(scope="module")
def fitted():
    return {name: mmlseq.fit(table, **keywords) for name, (table, keywords, _) in CASES.items()}


@pytest.mark.parametrize("name", CASES)
def test_it_fits_filters_samples_and_is_saved(fitted, name, tmp_path):
    table, _, n_classes = CASES[name]
    fitted[name].save(tmp_path / "model.json")
    model = mmlseq.load(tmp_path / "model.json")
    assert model.n_classes == n_classes
    assert model.message_length_on(table).total == pytest.approx(fitted[name].message_length.total)
    assert model.filter(table).iloc[30].tolist() == pytest.approx(model.memberships(table[:31]).iloc[30].tolist())
    stream = model.stream()
    assert [stream.update(row) for row in table[:9].to_dict("records")][-1].equals(
        model.filter(table).iloc[8].rename(None)
    )
    drawn = model.sample(lengths=[40] * 100, seed=0)
    again = model.refit(drawn, lengths=[40] * 100)
    for key, values in model.parameters["x"].items():
        assert again.parameters["x"][key] == pytest.approx(values, abs=0.15)


@pytest.mark.parametrize("name", CASES)
def test_it_fits_on_dask(fitted, name):
    table, keywords, _ = CASES[name]
    with shard_rows(400):
        model = mmlseq.fit(partitioned(table, [300, 700]), **keywords)
        on_dask = model.log_likelihood(partitioned(table, [1, 555]))
    assert model.message_length.total == pytest.approx(fitted[name].message_length.total, abs=0.1)
    assert on_dask == pytest.approx(model.log_likelihood(table))


def test_the_input_is_the_row_before(fitted):
    model = fitted["family"]
    counts = CASES["family"][0]["x"].to_numpy()[115:123]
    densities = stats.poisson.logpmf(
        counts[:, None], (1 + np.r_[0, counts[:-1]])[:, None] * model.parameters["x"]["rate"]
    )
    expected = enumerate_paths(densities, model.initial, model.transitions).log_likelihood
    assert model.log_likelihood(pd.DataFrame({"x": counts})) == pytest.approx(expected)


def test_the_chain_never_goes_back(fitted):
    model = fitted["dynamics"]
    order = np.argsort(model.parameters["x"]["mean"])
    assert not np.tril(model.transitions[np.ix_(order, order)], -1).any()
    assert fitted["proposal"].transitions.min() > 0


def test_the_proposal_is_raced(fitted):
    first = fitted["proposal"].history.iloc[1]
    assert (first["move"], first["n_classes"], first["accepted"]) == ("cut in three", 3, True)


def test_a_family_is_small():
    assert len({name for name in [*dir(mmlseq.Family), *mmlseq.Family.__annotations__] if name[0] != "_"}) <= 20
    assert len(mmlseq.Family.__abstractmethods__) == 6


def test_a_family_of_sparse_features_is_filtered_as_it_is_decoded():
    class OneHot(mmlseq.Categorical):
        def features(self, values):
            rows = SparseRows.of(csr_array(np.eye(len(self.levels))[values]))
            return mmlseq.families.Features(values >= 0, sparse=rows)

    stated = {"x": {"probabilities": [[0.8, 0.1, 0.1], [0.1, 0.2, 0.7]]}}, [[0.9, 0.1], [0.1, 0.9]]
    plain, own = (mmlseq.Model.from_parameters({"x": kind("abc")}, *stated) for kind in (mmlseq.Categorical, OneHot))
    table = plain.sample(200, seed=0)
    assert own.filter(table).to_numpy() == pytest.approx(plain.filter(table).to_numpy())
    assert own.decode(table).equals(plain.decode(table))
