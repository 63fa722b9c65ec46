"""Shards against the table in memory, on Dask's default scheduler."""

import pickle

import dask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mmlseq
from mmlseq import Categorical, Gaussian, InputError, Model
from mmlseq.distributed import stored
from mmlseq.distributed.source import PartitionedSource
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.tables import TableSource, adapted
from tests.sharding import assert_same_model, partitioned, rows_of, shard_rows, three_classes, write_parts

MODEL = three_classes()


def both(model, table, edges, sequence="id"):
    sources = PartitionedSource(partitioned(table, edges), sequence, None, 1), TableSource.of(table, sequence)
    layout = adapted(sources[1], model.attributes)
    return [source.load(layout) for source in sources], model.state.laid_out_as(layout).hypothesis


def assert_same_sums(found, expected):
    for ours, array in zip(found.arrays(), expected.arrays(), strict=True):
        np.testing.assert_allclose(ours, array, rtol=1e-9, atol=1e-9)


def assert_same_rows(model, table, frame, **keywords):
    for method in ("memberships", "decode", "code_lengths"):
        found, expected = getattr(model, method)(frame, **keywords).compute(), getattr(model, method)(table, **keywords)
        assert found.index.equals(expected.index)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-10)
    assert model.log_likelihood(frame, **keywords) == pytest.approx(model.log_likelihood(table, **keywords), rel=1e-11)


@settings(max_examples=20)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.integers(1, 12), st.booleans(), st.data())
def test_a_pass_is_the_same_however_rows_are_cut_or_mixed(lengths, n_shards, mixed, data):
    table = rows_of(MODEL, lengths)
    table = table.sample(frac=1, random_state=0) if mixed else table
    edges = sorted(data.draw(st.lists(st.integers(0, len(table)), max_size=4)))
    with shard_rows(-(-len(table) // n_shards)):
        (shards, whole), hypothesis = both(MODEL, table, edges)
    batch = Hypotheses.join([hypothesis, hypothesis.with_classes(np.array([2, 0, 1]))])
    assert_same_sums(shards.sweep(batch), whole.sweep(batch))
    assert (shards.n_rows, shards.n_sequences) == (whole.n_rows, whole.n_sequences)
    columns = ["x", "symbol"]
    found = PartitionedSource(partitioned(table, edges), "id", None, 1).fingerprints(columns)
    for ours, theirs in zip(found, TableSource.of(table, "id").fingerprints(columns), strict=True):
        assert ours.matches(theirs, True) if mixed else ours == theirs


def faint(transitions, initial):
    """Classes so alike that the rows hardly tell them apart."""
    return Model.from_parameters({"x": Gaussian(0.01)}, {"x": {"mean": [0, 0.05], "sd": [1, 1]}}, transitions, initial)


@pytest.mark.parametrize(
    "model",
    [
        faint([[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]], [0.5, 0.5]),
        faint([[1, 0], [0, 1]], [0.5, 0.5]),
        faint([[0, 1], [1, 0]], [1, 0]),
        faint([[0.999, 0.001], [0, 1]], [1, 0]),
        faint(None, [0.48, 0.52]),
    ],
    ids=["sticky", "frozen", "alternating", "left to right", "independent"],
)
def test_chains_that_never_forget_are_exact(model):
    table = rows_of(model, [900], seed=3)
    with shard_rows(150):
        (shards, whole), hypothesis = both(model, table, [400], None)
        assert len(shards.cuts) == 5
        if model.order:
            batch = Hypotheses.join([faint([[0.5, 0.5], [0.4, 0.6]], [0.5, 0.5]).state.hypothesis, hypothesis])
            assert_same_sums(shards.sweep(batch), whole.sweep(batch))
        assert_same_rows(model, table, partitioned(table, [400]))


def test_shards_of_several_blocks_need_one_visit_each(monkeypatch):
    table, visits, visit = rows_of(MODEL, [54_000]), [], stored.StoredShard.visit
    monkeypatch.setattr(stored.StoredShard, "visit", lambda *given: visits.append(1) or visit(*given))
    with shard_rows(18_000):
        (shards, whole), hypothesis = both(MODEL, table, [20_000])
    assert_same_sums(shards.sweep(hypothesis), whole.sweep(hypothesis))
    assert len(visits) == 3


def test_short_memory_and_moved_shards_change_no_bit(monkeypatch):
    with shard_rows(300):
        (shards, _), hypothesis = both(MODEL, rows_of(MODEL, [900]), [])
    roomy = shards.sweep(hypothesis)
    held = dask.compute(*shards.shards)
    assert all(shard.ready.slabs.kept for shard in held)
    assert pickle.loads(pickle.dumps(held[0])).ready is None
    monkeypatch.setattr(stored, "memory_in_use", lambda: 0.65)
    for _ in range(2):
        assert np.array_equal(shards.sweep(hypothesis).statistics, roomy.statistics)
    assert not any(shard.ready.slabs.kept for shard in held)


def test_every_family_is_the_same_in_shards():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(1, 30, (600, 9)).astype(float)).mask(random.random((600, 9)) < 0.05)
    attributes = {
        0: mmlseq.Poisson(),
        1: mmlseq.NegativeBinomial(),
        2: mmlseq.Gamma(),
        3: mmlseq.LogNormal(),
        4: mmlseq.VonMises("degrees"),
        (5, 6): mmlseq.MultivariateGaussian(),
        (7, 8): mmlseq.BivariateVonMises("degrees"),
    }
    table[300:] *= 3
    model = mmlseq.fit(table, attributes, n_classes=2, order=1)
    with shard_rows(250):
        assert_same_model(*(model.refit(rows, max_iter=2, tol=0) for rows in (partitioned(table, [99]), table)), 1e-8)


@pytest.mark.parametrize("digits, size", [(1, 2), ("single", 4), (15, 8)])
def test_values_are_stored_without_loss(digits, size):
    values = np.random.default_rng(0).uniform(-180, 180, (70_000, 2))
    values = values.astype(np.float32).astype(float) if digits == "single" else values.round(digits)
    values[5] = np.nan
    compact = stored.Compact.of(values)
    assert compact.codes.itemsize == size
    np.testing.assert_array_equal(compact[:], values)


@pytest.mark.parametrize("size", [300, 5000])
def test_samples_are_those_of_the_table_in_memory(size):
    with shard_rows(400):
        datas, _ = both(MODEL, rows_of(MODEL, [700, 30, 1270]), [5, 1000])
    found, expected = (data.sample(size, np.random.default_rng(1)) for data in datas)
    for ours, theirs in zip([found.restarts, *found.values], [expected.restarts, *expected.values], strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_results_return_to_rows_that_were_mixed():
    table = rows_of(MODEL, [100, 150, 50]).sample(frac=1, random_state=1)
    with shard_rows(110):
        assert_same_rows(MODEL, table, partitioned(table, [0, 1, 120]))


def test_lengths_span_partitions():
    table, lengths = rows_of(MODEL, [300]).drop(columns="id"), [120, 1, 179]
    frame = partitioned(table, [50, 121])
    with shard_rows(70):
        assert_same_model(*(MODEL.refit(rows, lengths=lengths, max_iter=2) for rows in (frame, table)))
    with pytest.raises(InputError, match="lengths add up to 10, but the table has 300 rows"):
        MODEL.refit(frame, lengths=[10])


def test_priors_and_alphabets_come_from_every_file_in_natural_order(tmp_path):
    table = rows_of(MODEL, [600])
    table.loc[599, ["x", "symbol"]] = 40.125, "z"
    folder = write_parts(table, tmp_path / "rows", 50)
    (folder / "_SUCCESS").touch()
    attributes = {"x": Gaussian(), "symbol": Categorical()}
    source, whole = PartitionedSource(folder, "id", None, 1), TableSource.of(table, "id")
    assert adapted(source, attributes).families == adapted(whole, attributes).families
    assert source.fingerprints(["x"]) == whole.fingerprints(["x"])


def test_folders_named_by_a_key_give_its_column(tmp_path):
    table = rows_of(MODEL, [40, 60, 30])
    table.to_parquet(tmp_path / "rows", partition_cols=["id"])
    assert MODEL.log_likelihood(tmp_path / "rows") == pytest.approx(MODEL.log_likelihood(table), rel=1e-12)


def test_mistakes_name_their_place(tmp_path):
    table = rows_of(MODEL, [100])
    table.loc[52, "x"] = np.inf
    folder = write_parts(table, tmp_path / "rows", 50)
    with pytest.raises(InputError, match=r"part\.1\.parquet: row 3, column 'x': inf is infinite"):
        mmlseq.fit(folder, sequence="id")
    with pytest.raises(InputError, match="no column 'angel'; did you mean 'angle'"):
        mmlseq.fit(folder, {"angel": Gaussian()})
    with pytest.raises(InputError, match="no sequence column 'chain'"):
        mmlseq.fit(folder, sequence="chain")
    with pytest.raises(InputError, match="no rows"):
        mmlseq.fit(partitioned(table.iloc[:0], [0]), sequence="id")
    (folder / "part.2.parquet").write_text("cut short")
    with pytest.raises(InputError, match=r"part\.2\.parquet: cannot be read as Parquet"):
        mmlseq.fit(folder)
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="holds no .parquet files"):
        mmlseq.fit(tmp_path / "empty")


def test_a_row_that_only_an_earlier_shard_rules_out_is_named():
    symbols = {"s": {"probabilities": [[0.5, 0.5, 0], [0, 0.5, 0.5]]}}
    model = Model.from_parameters({"s": Categorical("abc")}, symbols, np.eye(2), [0.5, 0.5])
    frame = partitioned(pd.DataFrame({"s": list("a" + "b" * 98 + "c")}), [50])
    with shard_rows(20):
        with pytest.raises(InputError, match="row 100, .* is impossible"):
            model.log_likelihood(frame)
        with pytest.raises(InputError, match="impossible"):
            model.refit(frame)


def test_rows_that_change_between_readings_are_refused():
    table, random = rows_of(MODEL, [30, 30]), np.random.default_rng(0)
    frame = partitioned(table, []).map_partitions(lambda part: part.sample(frac=1, random_state=random), meta=table[:0])
    with pytest.raises(InputError, match="changed between two readings"):
        MODEL.refit(frame)
