"""No class forms because values are tied, whatever arithmetic they went through."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import mmlseq
from mmlseq import Gamma, Gaussian, LogNormal, VonMises, fit
from mmlseq.families.columns import Survey

UPPER = np.arange(2000) // 50 % 2


def random(seed=0):
    return np.random.default_rng(seed)


def walk(start=0.0):
    return np.round(start + random().normal(0, 0.2, 2000).cumsum(), 1)


def half_in_single_precision(scale=1.0):
    x = np.round(random().normal(20, 0.3, 2000), 1)
    x[::2] = x[::2].astype(np.float32)
    return x * scale


def with_cells(x, count, value):
    x = np.array(x, float)
    x[random(1).choice(len(x), count, replace=False)] = value
    return x


@pytest.mark.parametrize(
    ("x", "step"),
    [
        (np.diff(walk()), 0.1),
        (np.diff(walk(900).astype(np.float32)), 0.1),
        (np.diff(walk(1.7e9)), 0.1),
        (half_in_single_precision(), 0.1),
        (half_in_single_precision(2.54), 0.254),
    ],
)
def test_errors_of_arithmetic_do_not_set_the_step(x, step):
    model = fit(x, {0: Gaussian()})
    assert (model.n_classes, model.attributes[0].accuracy) == (1, pytest.approx(step, rel=1e-3))


WHOLE = np.round(random().normal(3 + 6 * UPPER, 1.2))
COUNTS = random().poisson(2 + 10 * UPPER)


@pytest.mark.parametrize(
    "x",
    [
        with_cells(WHOLE, 1, WHOLE.mean()),
        with_cells(WHOLE, 12, random().uniform(2, 10, 12)),
        with_cells(COUNTS, 1, 0.5),
        with_cells(COUNTS, 3, COUNTS.mean()),
    ],
)
def test_most_values_set_the_step(x):
    model = fit(x)
    assert (model.n_classes, getattr(model.attributes[0], "accuracy", 1)) == (2, 1)


@pytest.mark.parametrize("family", [None, Gaussian(), LogNormal(), Gamma()])
@pytest.mark.parametrize("transform", [np.log1p, lambda counts: np.sqrt(counts + 0.375)])
def test_steps_may_be_uneven(transform, family):
    x = transform(random().poisson(6 + 34 * UPPER))
    model = fit(x, {0: family})
    assert model.n_classes == 2 if family is None else model.n_classes <= 5  # a declared family cannot fit the skew
    assert pd.Series(x).groupby(model.sample_paths(x, seed=0)[0]).nunique().min() > 3


def test_some_values_may_be_rounded_further_than_others():
    x = random().normal(10 + 8 * UPPER, 1.5)
    assert fit(np.where(random(1).random(2000) < 0.4, x.round(), x.round(2))).n_classes == 2


def test_angles_between_pixels_are_unevenly_stepped():
    steps = np.round(random().normal([[4], [0]], 1.5, (2, 3000)))
    assert fit(np.arctan2(steps[1], steps[0]), {0: VonMises("radians")}).n_classes <= 3


def test_a_wide_step_is_charged_no_less_than_its_exact_cost_and_is_saved(tmp_path):
    x = np.log1p(random().poisson(6, 500))
    fit(x, {0: Gaussian()}, n_classes=1).save(tmp_path / "model.json")
    model = mmlseq.load(tmp_path / "model.json")
    value, step = np.log(4), np.log(5 / 4)
    own = norm(*[model.parameters[0][name][0] for name in ("mean", "sd")])
    exact = -np.log(own.cdf(value + step / 2) - own.cdf(value - step / 2))
    assert exact <= model.code_lengths(np.array([value])).iloc[0] <= exact + 0.05


@pytest.mark.parametrize(
    ("x", "step"),
    [
        (random().normal(1e4 * (np.arange(2000) % 4)).round(), 1),
        (random().normal(1e9 * UPPER).round(2), 0.01),
        (random().gamma(2, 2, 2000).round(2) * (random(1).random(2000) < 0.3), 0.01),
        (random().normal(50, 40, 2000).round(2).clip(0, 100), 0.01),
        (np.where(UPPER * (np.arange(2000) < 400), random().normal(0.3, 0.03, 2000).round(3), WHOLE + 20), 0.001),
    ],
    ids=["tight classes", "far classes", "zeros", "limits", "one finer class"],
)
def test_digits_that_were_measured_are_kept(x, step):
    assert Survey.of_numbers(x, distinct=True).step == step


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
@pytest.mark.parametrize("fill", [9.96921e36, -3.4e38, 1e99])
def test_a_fill_value_leaves_the_classes_alone(fill):
    x = with_cells(random().normal(4 * UPPER).round(2), 1, fill)
    assert fit(x, {0: Gaussian()}).parameters[0]["sd"][:2] == pytest.approx([1, 1], abs=0.06)


@pytest.mark.parametrize(
    "attributes", [{"a": VonMises("degrees")}, {("a", "b"): mmlseq.BivariateVonMises("degrees")}], ids=["one", "pair"]
)
def test_360_among_signed_angles_is_missing(attributes):
    table = pd.DataFrame(np.degrees(random().vonmises(-1, 9, (400, 2))).round(1), columns=["a", "b"])
    table.loc[::20, "a"] = None
    model = fit(table.fillna(360.0), attributes)
    assert model.message_length.total == pytest.approx(fit(table, attributes).message_length.total)
    assert model.log_likelihood(table.head(1).fillna(360.0)) == model.log_likelihood(table.head(1))


def test_360_among_compass_bearings_is_north():
    bearings = np.round(np.degrees(random().vonmises(0, 9, 400)) % 360, -1)
    assert fit(bearings, {0: VonMises("degrees")}).code_lengths(bearings).min() > 1


def test_radians_are_not_taken_for_degrees():
    with pytest.raises(mmlseq.InputError, match='in "radians", not "degrees"'):
        fit(random().vonmises(3, 2, 400), {0: VonMises("degrees")})
    with pytest.warns(mmlseq.Notice, match="if they are radians"):
        fit(random().vonmises(1, 20, 400), {0: VonMises("degrees")})
