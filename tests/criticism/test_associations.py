from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import eigh
from scipy.signal import lfilter

import mmlseq
from mmlseq.base.errors import CellError, InputError, Notice
from mmlseq.criticism.associations import associations
from mmlseq.criticism.recording import as_recorded
from mmlseq.criticism.significance import holm


def noise(rows, columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, len(columns))), columns=list(columns))


def planted(rows=2000):
    table, scatter = noise(rows, "abcdefghij"), 0.05 * noise(rows, "abe", 1)
    turn = np.random.default_rng(2).uniform(0, 2 * np.pi, rows)
    return table.assign(a=np.cos(turn) + scatter.a, b=np.sin(turn) + scatter.b, e=table.c * table.d + scatter.e)


def significant(result):
    return list(result.attributes[result.significant])


class TwoClasses:
    """A sticky HMM, with optional dependence that its classes do not carry."""

    sequence = None
    attributes = {"x": SimpleNamespace(), ("y", "z"): SimpleNamespace(), "kind": SimpleNamespace(numeric=False)}

    def __init__(self, stay=0.95, correlation=0.0, memory=0.0):
        self.stay, self.correlation, self.memory = stay, correlation, memory

    def sample(self, *, lengths, seed):
        rng = np.random.default_rng(seed)
        switch = rng.random(sum(lengths)) > self.stay
        switch[np.cumsum(lengths) - lengths] = rng.random(len(lengths)) < 0.5
        state = switch.cumsum() % 2
        x, y, z = rng.normal(size=(3, len(state)))
        y = self.correlation * x + np.sqrt(1 - self.correlation**2) * y
        z = lfilter([np.sqrt(1 - self.memory**2)], [1, -self.memory], z)
        return pd.DataFrame({"x": x + 4 * state, "y": y - 3 * state, "z": z + 2 * state, "kind": state, "class": state})


def test_a_circle_and_a_product_rank_first():
    result = associations(planted())
    assert set(result.attributes[:2]) == {("a", "b"), ("c", "d", "e")}
    assert result.significant[:2].all() and result.variance.is_monotonic_increasing
    assert all(set(names) <= set("ab") or set(names) <= set("cde") for names in significant(result))


def test_formulas_hold_in_the_users_units():
    table = planted().eval("a = 1e9 + 50 * a").eval("e = e / 1000").eval("g = 20 * f + 7 + g")
    formulas = associations(table).set_index("attributes").formula[:3]
    assert "^" not in formulas[("f", "g")]
    for formula in formulas:
        left, right = formula.replace("^", "**").split(" = ")
        scale = abs(float(right)) if "^" in formula else table.eval(left.split()[0]).std()
        assert np.sqrt(((table.eval(left) - float(right)) ** 2).mean()) < 0.2 * scale


@pytest.mark.parametrize("independent", [True, False])
def test_variance_is_the_smallest_generalised_eigenvalue(independent):
    table, other = planted(150)[["a", "b"]], noise(200, "ab")
    table.iloc[::7, 0] = np.nan
    rows = table.dropna().to_numpy()
    known = np.array(list(product(*rows.T))) if independent else other.to_numpy()
    terms = [np.array([x**0, x, y, x * x, x * y, y * y]) for x, y in (rows.T, known.T)]
    expected = eigh(*(t @ t.T / t.shape[1] for t in terms))[0][0]
    assert associations(table, None if independent else other).variance[0] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("against_table", [False, True])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=(400, 4)),
        lambda rng: rng.standard_cauchy((400, 4)),
        lambda rng: rng.random((400, 4)) < 0.04,
        lambda rng: lfilter([1], [1, -0.97], rng.normal(size=(800, 4)), axis=0),
        lambda rng: rng.normal(size=(800, 4)).cumsum(axis=0),
        lambda rng: np.where(rng.random((400, 1)) < [0, 0.5, 0.5, 0.2], np.nan, rng.lognormal(size=(400, 4))),
    ],
    ids=["normal", "heavy", "rare", "autocorrelated", "walks", "missing"],
)
def test_noise_gives_nothing(draw, against_table):
    rng = np.random.default_rng(0)
    assert not any(significant(associations(draw(rng), draw(rng) if against_table else None)) for _ in range(4))


def test_sentinels_gaps_and_degenerate_columns_hide_nothing():
    table = planted()[list("abf")].assign(copy=lambda t: t.f, constant=3.0, empty=np.nan, text="word")
    table.loc[5, "a"], table.loc[::3, "b"] = 1e12, np.nan
    with pytest.warns(Notice):
        result = associations(table)
    assert significant(result) == [("f", "copy"), ("a", "b")]
    assert result.formula[0] in ("f - copy = 0", "copy - f = 0")


def test_rows_in_sorted_order():
    x = np.linspace(-1, 1, 500)
    assert significant(associations(np.c_[x, x**2 + 0.05 * noise(500, "e").e])) == [(0, 1)]


def test_angles_wrap():
    phi = np.random.default_rng(0).uniform(-180, 180, 600)
    table = noise(600, "xe").assign(phi=phi, psi=lambda t: (phi + 90 + 3 * t.e) % 360).drop(columns="e")
    result = associations(table, angles={"phi": "degrees", "psi": "degrees"})
    assert significant(result) == [("phi", "psi")] and "sin(" in result.formula[0]
    with pytest.raises(InputError, match="degrees"):
        associations(table, angles={"phi": "radians"})


def test_lags_stay_within_sequences():
    # Each sequence of two rows starts at the value on which the one before it ended.
    table = pd.DataFrame({"x": np.repeat(noise(501, "x").x.to_numpy(), 2)[1:-1], "id": np.arange(1000) // 2})
    assert significant(associations(table[["x"]], lags=1)) == [("x", "x[t-1]")]
    result = associations(table[["x"]], lags=1, lengths=[2] * 500)
    assert not significant(result)
    interleaved = pd.concat([table[::2], table[1::2]])
    pd.testing.assert_frame_equal(associations(interleaved, lags=1, sequence="id"), result)


@pytest.mark.parametrize(("flaw", "expected"), [({"correlation": 0.6}, ("x", "y")), ({"memory": 0.6}, ("z", "z[t-1]"))])
def test_what_the_classes_do_not_carry_is_found(flaw, expected):
    table = TwoClasses(**flaw).sample(lengths=[4000], seed=0)
    assert significant(associations(table, TwoClasses()))[0] == expected


@pytest.mark.parametrize(("stay", "lengths"), [(0.95, [1000]), (0.998, [1000]), (1.0, [100] * 10)])
def test_a_models_own_data_give_nothing(stay, lengths):
    model = TwoClasses(stay)
    for seed in range(3):
        assert not significant(associations(model.sample(lengths=lengths, seed=seed), model, lengths=lengths))


@pytest.mark.parametrize(
    ("family", "draw"),
    [
        (mmlseq.Gaussian(), lambda z: np.round(0.5 * z)),
        (mmlseq.Gaussian(), lambda z: np.round(0.3 + 0.2 * z)),
        (mmlseq.Gaussian(), lambda z: 2.5 + 5 * np.round(0.2 + 0.3 * z)),
        (mmlseq.LogNormal(), lambda z: np.round(np.exp(1.5 + 0.1 * z))),
        (mmlseq.VonMises("degrees"), lambda z: (10 * np.round(0.5 * z)) % 360 - 180),
    ],
)
def test_a_fitted_models_sample_is_recorded_like_its_coarse_data(family, draw):
    table = draw(noise(10_000, "x"))
    model = mmlseq.fit(table, {"x": family}, n_classes=1)
    sample = as_recorded(model.sample(50_000, seed=0), model, table)
    shares, expected = ((t.x % 360).round(6).value_counts(normalize=True) for t in (sample, table))
    assert shares.sub(expected, fill_value=0).abs().max() < 0.012
    assert not significant(associations(table, model))


def test_coarse_values_keep_their_correlation_and_a_stated_class_its_width():
    table = noise(3000, "xy").eval("y = 0.6 * x + 0.8 * y").mul(0.5).round()
    joint = mmlseq.fit(table, {("x", "y"): mmlseq.MultivariateGaussian()}, n_classes=1)
    apart = mmlseq.fit(table, {"x": mmlseq.Gaussian(), "y": mmlseq.Gaussian()}, n_classes=1)
    assert not significant(associations(table, joint))
    assert significant(associations(table, apart)) == [("x", "y")]
    stated = mmlseq.Model.from_parameters({"x": mmlseq.Gaussian()}, {"x": {"mean": [0], "sd": [0.5]}}, [[1]], [1])
    sample = stated.sample(1000, seed=0)
    assert as_recorded(sample, stated, table).x.tolist() == sample.x.round().tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("scale", "formula"), [(1e200, "e - 1e-200*c*d = 9.99e+199"), (1e-200, "e - 1e+200*c*d = 9.99e-201")]
)
def test_extreme_scales(scale, formula):
    table = planted()[list("cde")].eval("e = e + 1")
    result = associations(table * scale)
    assert result.variance[0] == pytest.approx(associations(table).variance[0]) and result.formula[0] == formula


def test_gaps_in_one_class_are_no_difference():
    table = TwoClasses().sample(lengths=[3000], seed=0)
    table = table[["x", "y"]].assign(y=table.y.mask((table.kind == 1) & (table.index % 50 < 40)))
    model = mmlseq.fit(table, dict.fromkeys("xy", mmlseq.Gaussian()), n_classes=2, order=1)
    assert not significant(associations(table, model))
    assert significant(associations(table[["y"]] / 2, model, attributes=["y"]))


def test_a_stuck_column_differs_from_its_reference():
    assert significant(associations(noise(600, "x").assign(x=0.3), noise(600, "x"))) == [("x",)]


def test_holm():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_mistakes_are_named():
    table = noise(50, "ab")
    with pytest.raises(CellError, match="row 0, column 'b'"):
        associations(table.assign(b=np.inf))
    with pytest.raises(InputError, match="reference has no attribute 'b'"):
        associations(table, table[["a"]])
    with pytest.raises(InputError, match="no column 'c'"):
        associations(table, angles={"c": "degrees"})
    with pytest.raises(InputError, match="no column 'B'"):
        associations(table, attributes=["a", "b"], angles={"B": "degrees"})
    for count in ("lags", "top", "degree", "max_size"):
        with pytest.raises(InputError, match=f"{count} must be a whole number"):
            associations(table, **{count: 1.5})
    with pytest.raises(InputError, match="read_table"):
        associations("table.csv")
    with pytest.raises(InputError, match="'b' holds complex"):
        associations(table.assign(b=1j))
    with pytest.raises(InputError, match="limit"):
        associations(np.ones((5, 1000)))
    assert associations(table[:5]).empty
