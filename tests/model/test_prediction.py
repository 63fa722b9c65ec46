import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mmlseq as m
from tests.model_builder import EVERY_FAMILY, TRANSITIONS, drawn, path_posterior, stated

VALUES = st.lists(st.one_of(st.just(np.nan), st.floats(-3, 6)), min_size=1, max_size=6)


@pytest.fixture(scope="module", params=[0, 1])
def everything(request, tmp_path_factory):
    """Every family, re-estimated, saved and loaded; and a table with missing values and interleaved sequences."""
    truth, path = stated(order=request.param), tmp_path_factory.mktemp("model") / "model.json"
    table = drawn(truth)
    table = table.iloc[np.argsort(table.groupby("id").cumcount().to_numpy(), kind="stable")]
    truth.refit(table, max_iter=3).save(path)
    return m.load(path), table


def test_later_rows_move_the_smoothed_probability_but_not_the_filtered():
    parameters = {0: {"mean": [0, 5], "sd": [1, 1]}}
    model = m.Model.from_parameters({0: m.Gaussian()}, parameters, [[0.9, 0.1], [0.1, 0.9]], [0.5, 0.5])
    for values, smoothed in (([0, 2.5], 0.1), ([0, 2.5, 5, 5], 0.5)):
        assert model.filter(values).loc[1, 1] == pytest.approx(0.1, abs=1e-4)
        assert model.memberships(values).loc[1, 1] == pytest.approx(smoothed, abs=1e-4)


@given(VALUES, st.sampled_from([0, 1]))
def test_filter_forecast_and_impute_match_enumeration(x, order):
    model, table = stated("x", order=order, sequence=None), pd.DataFrame({"x": x})
    paths, weights = path_posterior(model, [*x, np.nan, np.nan])
    upper = weights @ paths
    assert model.filter(table).iloc[-1, 1] == pytest.approx(upper[-3])
    assert model.forecast(table, 2)[1].tolist() == pytest.approx(upper[-2:])
    assert model.impute(table)["x"].tolist() == pytest.approx(np.where(np.isnan(x), 3 * upper[:-2], x))


def test_appending_rows_changes_no_bit_of_the_filter(everything):
    model, table = everything
    table = pd.concat([table.dropna().head(5), table])  # so that the first missing value comes later
    whole = model.filter(table)
    for n in (1, 2, 5, 6, 7, 9, 33, 200):
        assert np.array_equal(model.filter(table.head(n)), whole.head(n))


def test_the_filter_is_the_same_across_blocks():
    model = stated("x", "angle")
    table = drawn(model, [20_000])
    whole = model.filter(table)
    assert np.array_equal(model.filter(table.head(9001)), whole.head(9001))
    assert np.allclose(whole.iloc[8192], model.memberships(table.head(8193)).iloc[-1])


def test_the_filter_ends_where_the_memberships_do(everything):
    model, table = everything
    last = table.groupby("id").tail(1).index
    assert np.allclose(model.filter(table).loc[last], model.memberships(table).loc[last], rtol=1e-8, atol=0)


def test_a_stream_gives_what_the_filter_does(everything):
    model, table = everything
    stream, expected = model.stream(), model.filter(table)
    singly = [stream.update(row) for row in table.head(8).to_dict("records")] + [stream.update(table.iloc[8])]
    assert np.allclose(singly, expected.head(9), rtol=1e-12)
    with pytest.raises(m.InputError, match="not a number"):
        stream.update(table.iloc[9:].assign(x="?"))
    pd.testing.assert_frame_equal(stream.update(table.iloc[9:]), expected.iloc[9:])
    pd.testing.assert_frame_equal(stream.forecast(3, sequence=1), model.forecast(table, 3).loc[1])
    with pytest.raises(m.InputError, match="several sequences"):
        stream.forecast()
    stream.reset(0)
    assert np.allclose(stream.update(table.iloc[0]), expected.iloc[0])


def test_a_stream_of_one_column_takes_numbers_and_arrays():
    model, x = m.Model.from_parameters({0: m.Gaussian()}, {0: stated("x").parameters["x"]}, TRANSITIONS), [0.5, 2, 1]
    stream = model.stream()
    assert np.array_equal(np.vstack([stream.update(x[0]), stream.update(x[1:])]), model.filter(x))
    with pytest.raises(m.InputError, match="one row or one column"):
        stream.update(pd.Series(x))


def test_an_impossible_row_is_named():
    parameters = {"s": {"probabilities": np.eye(2)}}
    model = m.Model.from_parameters({"s": m.Categorical(["a", "b"])}, parameters, [[0.5, 0.5], [0, 1]], [1, 0])
    table = pd.DataFrame({"s": list("aba")})
    for call in (model.filter, model.forecast, model.impute, model.residuals, model.stream().update):
        with pytest.raises(m.InputError, match="row 2 of sequence 0 is impossible"):
            call(table)


def test_predictive_intervals_match_simulation():
    model = stated()
    table = drawn(model, [5], seed=3)
    forecast = model.forecast_attributes(table, 2, level=0.8).loc[2]
    mixture = m.Model.from_parameters(model.attributes, model.parameters, initial=model.forecast(table, 2).loc[2])
    draws = mixture.sample(40_000, seed=0)
    for column in ("x", "size", "gap", "n", "burst", "u", "v"):
        expected = [draws[column].mean(), *draws[column].quantile([0.1, 0.9], interpolation="lower")]
        assert forecast[[f"{column} {k}" for k in ("mean", "low", "high")]].tolist() == pytest.approx(
            expected, 0.03, 0.04
        )
    for column in ("angle", "phi", "psi"):
        mean, low, high = forecast[[f"{column} {k}" for k in ("mean", "low", "high")]]
        assert mean == pytest.approx(stats.circmean(draws[column], 180, -180), abs=2)
        assert ((draws[column] - low) % 360 < (high - low) % 360).mean() == pytest.approx(0.8, abs=0.01)
    shares = draws["symbol"].value_counts(normalize=True)
    assert forecast["symbol likeliest"] == shares.index[0]
    assert forecast["symbol probability"] == pytest.approx(shares.iloc[0], abs=0.01)


def test_imputation_fills_only_the_holes(everything):
    model, table = everything
    filled = model.impute(table.assign(note=np.nan))
    assert filled.pop("note").isna().all() and filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled.mask(table.isna()), table)


def test_imputed_angles_are_circular_means():
    parameters = {"a": {"mean": [170, -170], "kappa": [5, 5]}}
    model = m.Model.from_parameters({"a": m.VonMises("degrees")}, parameters)
    assert abs(model.impute(pd.DataFrame({"a": [np.nan]}))["a"][0]) == pytest.approx(180)


@pytest.mark.parametrize("group", [name for name in EVERY_FAMILY if isinstance(name, tuple)])
def test_a_partly_missing_group_is_conditioned_on_the_rest(group):
    model, circular = stated(group, order=0, sequence=None), group[0] == "phi"
    grid = np.arange(-180, 180, 6.0) if circular else np.arange(-8, 10, 0.3)
    seen = -90.0 if circular else 1.5
    for first, second in (group, group[::-1]):
        density = np.exp([model.log_likelihood(pd.DataFrame({first: [seen], second: [y]})) for y in grid])
        mean = (
            np.angle(density @ np.exp(1j * np.radians(grid)), deg=True) if circular else density @ grid / sum(density)
        )
        assert model.impute(pd.DataFrame({first: [seen], second: [None]}))[second][0] == pytest.approx(mean, abs=1e-4)


@pytest.mark.parametrize("order", [0, 1])
def test_paths_are_drawn_from_the_posterior(order):
    model, x = stated("x", order=order, sequence=None), [1.8, np.nan, 2.0]
    paths = model.sample_paths(pd.DataFrame({"x": x}), 4000, seed=0)
    counts = np.bincount([4, 2, 1] @ paths.to_numpy(), minlength=8)
    assert stats.chisquare(counts, 4000 * path_posterior(model, x)[1]).pvalue > 0.001


def test_each_sequence_has_the_code_length_that_it_has_alone(everything):
    model, table = everything
    lengths = model.sequence_code_lengths(table)
    assert lengths["rows"].tolist() == [150, 100, 50]
    assert lengths["nits"].tolist() == pytest.approx([model.code_lengths(t).sum() for _, t in table.groupby("id")])


def test_a_model_is_immutable_and_survives_copying(everything):
    model, table = everything
    for twin in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin.log_likelihood(table) == model.log_likelihood(table)
        for change in (lambda m: setattr(m, "_state", None), lambda m: delattr(m, "_state")):
            with pytest.raises(AttributeError, match="immutable"):
                change(twin)
        with pytest.raises(ValueError, match="read-only"):
            twin.state.hypothesis.parameters[0] = 0


def test_the_summary_prints_every_column(everything):
    summary = everything[0].summary()
    assert "..." not in str(summary) and all(column in str(summary) for column in summary)


@pytest.mark.parametrize("arguments", [(0,), (1.5,), (10**12,), (1, 95)])
def test_bad_steps_and_levels_are_refused(arguments):
    with pytest.raises(m.InputError):
        stated("x").forecast_attributes(drawn(stated("x")), *arguments)


@pytest.mark.parametrize(
    ("given", "filled"), [("Int64", "Float64"), ("Float64", "Float64"), ("int64[pyarrow]", "double[pyarrow]")]
)
def test_imputing_keeps_a_column_nullable(given, filled):
    column = stated("x").impute(pd.DataFrame({"x": pd.array([1, None, 3], given), "id": 0}))["x"]
    assert column.dtype == filled and column.notna().all() and list(column[::2]) == [1, 3]


@pytest.mark.parametrize(("yes", "no"), [(1.0, 0.0), ("TRUE", "FALSE"), (True, False)])
def test_an_imputed_truth_is_spelt_as_its_column_is(yes, no):
    model = m.Model.from_parameters({"x": m.Categorical([False, True])}, {"x": {"probabilities": [[0.2, 0.8]]}})
    filled = model.impute(pd.DataFrame({"x": [yes, no, None]}))["x"]
    assert list(map(str, filled)) == list(map(str, [yes, no, yes]))
