import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmlseq.base.errors import InputError
from mmlseq.criticism.moments import MomentStore, attribute_sets, exponents, places
from mmlseq.criticism.summary import polynomial_summary


@given(st.lists(st.integers(1, 2), min_size=1, max_size=4), st.sampled_from([1, 30, 2100]), st.integers(0, 99))
def test_sums_are_those_of_each_sets_complete_rows(widths, rows, seed):
    rng = np.random.default_rng(seed)
    attributes = [np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=(width, rows))) for width in widths]
    store = MomentStore(attributes, 2, 3)
    for members in attribute_sets(len(widths), range(1, 4)):
        values = pd.DataFrame(np.vstack([attributes[i] for i in members]).T).dropna().to_numpy()
        powers = exponents(values.shape[1], 2)
        where = tuple(places(tuple(widths[i] for i in members), 2, powers))
        assert store.sums(members)[where] == pytest.approx((values[:, None] ** powers).prod(axis=2).sum(axis=0))


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=5000), "y": rng.uniform(10, 12, 5000), "z": rng.beta(2, 5, 5000)})
    return table.assign(z=table.z.mask(table.x > 1), k=2.0)


@pytest.mark.parametrize(
    ("function", "names", "error"),
    [
        (lambda y, x: x**2 * y, "yx", 1e-9),
        (lambda y, k: np.log(k * y), "yk", 1e-9),
        (lambda x, y, z: np.exp(x * z / 2) / y, "xyz", 1e-4),
        (lambda x, z: 1 / (1 + np.exp(z - x)), "xz", 1e-3),
    ],
)
def test_error_of_sums_from_the_summary(table, function, names, error):
    exact = function(*table[list(names)].dropna().to_numpy().T).sum()
    assert polynomial_summary(table).sum(function, list(names)) == pytest.approx(exact, rel=error)


def test_support_trades_size_for_error(table):
    small, large = (polynomial_summary(table, min_support=support) for support in (0.02, 0))
    errors = [abs(s.sum(np.cos, ["x"]) - np.cos(table.x).sum()) for s in (small, large)]
    assert len(small) < len(large) / 3 and errors[1] < errors[0]
    with pytest.raises(InputError, match="max_size"):
        small.sum(np.cos, list("xyzk"))
