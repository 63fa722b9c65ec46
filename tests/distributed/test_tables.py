"""Tables as pandas, Dask and Parquet writers really hand them over."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mmlseq
from mmlseq import Categorical, Gaussian, InputError, Known, Model
from mmlseq.base.errors import Notice
from mmlseq.base.sequences import Sequences
from mmlseq.distributed import applying
from tests.sharding import shard_rows, write_parts

MODEL = Model.from_parameters(
    {"x": Gaussian()}, {"x": {"mean": [0, 5], "sd": [1, 1]}}, [[0.9, 0.1], [0.2, 0.8]], sequence="id"
).renamed(["low", "high"])
TABLE = MODEL.sample(lengths=[30] * 4, seed=0).round(1)
TABLE["seen"] = TABLE.pop("class").astype(str).where(TABLE.index % 5 == 0)
CLASSES = list(MODEL.decode(TABLE))


@pytest.mark.parametrize("index", [np.arange(120), np.arange(120) // 7])
def test_a_result_lines_up_with_a_table_of_known_divisions(index):
    frame = dd.from_pandas(TABLE.set_axis(index), npartitions=4)
    for rows in (frame, frame[frame["id"] != 0], frame[frame["id"] != 1]):
        assert list(rows.assign(found=MODEL.decode(rows)).compute()["found"]) == list(MODEL.decode(rows.compute()))


@pytest.mark.filterwarnings("error:the index does not rise")
@pytest.mark.parametrize("kind", ["parquet", "csv", "filtered", "emptied"])
def test_a_result_lines_up_with_a_table_whose_index_restarts(tmp_path, kind):
    wide = TABLE.assign(**{f"spare {i}": 0.5 for i in range(20)})  # Dask joins partitions when few columns are read
    frame = dd.read_parquet(write_parts(wide, tmp_path / "rows", 10))
    if kind == "csv":
        wide.to_csv(tmp_path / "rows.csv", index=False)
        frame = dd.read_csv(tmp_path / "rows.csv", blocksize=1500, dtype={"seen": "string"})
    frame = {"filtered": frame[frame["x"] > 0.2], "emptied": frame[frame["id"] != 1]}.get(kind, frame)
    whole, found = frame.compute(), MODEL.decode(frame)
    joined = frame.assign(found=found, low=MODEL.memberships(frame)["low"])
    expected = whole.assign(found=MODEL.decode(whole).array, low=MODEL.memberships(whole)["low"].array)
    for columns in (["x", "found", "low"], ["found"]):
        pd.testing.assert_frame_equal(joined[columns].compute(), expected[columns], check_dtype=False)
    assert list(found.partitions[2].compute().index) == list(frame.partitions[2].compute().index)
    assert list(found.tail(3)) == list(expected["found"].tail(3))


@pytest.mark.parametrize("rows", [10, len(TABLE) // 2])
def test_a_result_lines_up_when_dask_reads_several_files_as_one(tmp_path, rows):
    wide = TABLE.assign(**{f"spare {i}": 0.5 for i in range(20)})
    frame = dd.read_parquet(write_parts(wide, tmp_path / "rows", rows))
    joined = frame.assign(found=MODEL.decode(frame["x"].to_frame(), lengths=[30] * 4))
    assert list(joined.compute()["found"]) == CLASSES


def test_twin_partitions_keep_their_own_results():
    half = dask.delayed(pd.DataFrame({"x": [2.6, 2.6, 5.0]}))
    frame = dd.from_delayed([half, half.copy()])
    with pytest.warns(Notice, match="index does not rise"):
        nits = MODEL.code_lengths(frame, lengths=[6]).compute()
    np.testing.assert_allclose(nits, MODEL.code_lengths(frame.compute(), lengths=[6]))


def test_a_result_too_large_to_line_up_is_pointed_out_and_can_be_mended(tmp_path, monkeypatch):
    monkeypatch.setattr(applying, "_SHARE_OF_MEMORY", 0)
    frame = dd.read_parquet(write_parts(TABLE, tmp_path / "rows", 40))
    with pytest.warns(Notice, match="index does not rise"):
        assert list(MODEL.decode(frame).compute()) == CLASSES
    frame = frame.assign(row=1)
    frame = frame.assign(row=frame["row"].cumsum()).set_index("row", sorted=True)
    assert list(frame.assign(found=MODEL.decode(frame)).compute()["found"]) == CLASSES


def test_rows_that_move_within_a_sequence_are_refused():
    random = np.random.default_rng(0)
    part = dask.delayed(lambda: TABLE.assign(x=random.permutation(TABLE["x"])))()
    with pytest.raises(InputError, match="changed between two readings"):
        MODEL.log_likelihood(dd.from_delayed([part], TABLE.iloc[:0]))


def test_class_names_keep_their_types():
    assert set(MODEL.renamed([0, "high"]).decode(dd.from_pandas(TABLE, npartitions=2)).compute()) == {0, "high"}


def test_ids_in_an_arrow_dictionary():
    ids = pd.Series(pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays([2, 0, 2], ["a", "b", "c"])))
    sequences = Sequences.from_ids(ids)
    assert (list(sequences.names), list(sequences.lengths)) == (["c", "a"], [2, 1])
    table = TABLE.assign(id=pd.arrays.ArrowExtensionArray(pa.array(TABLE["id"]).dictionary_encode()))
    assert MODEL.log_likelihood(dd.from_pandas(table, npartitions=3)) == pytest.approx(MODEL.log_likelihood(TABLE))


def test_ids_that_are_text_in_only_some_files_are_refused(tmp_path):
    TABLE[:50].to_parquet(tmp_path / "0.parquet")
    TABLE[50:].astype({"id": str}).to_parquet(tmp_path / "1.parquet")
    with pytest.raises(InputError, match="'id' holds numbers in some partitions and text in others"):
        MODEL.log_likelihood(tmp_path)


def test_the_folder_for_a_missing_key_is_not_a_symbol(tmp_path):
    TABLE.to_parquet(tmp_path, partition_cols=["seen"])
    assert mmlseq.fit(tmp_path, {"seen": Categorical()}, n_classes=1).attributes["seen"].levels == ("high", "low")


@pytest.mark.parametrize(
    "knowledge",
    [
        {"attributes": {"x": Gaussian()}, "labels": "seen", "known": Known(divisible=["low"])},
        {"start": MODEL, "freeze": ["x"]},
    ],
)
def test_prior_knowledge_over_partitions_and_from_a_checkpoint(tmp_path, knowledge):
    expected = mmlseq.fit(TABLE, sequence="id", **knowledge)
    options = {"sequence": "id", "checkpoint": tmp_path / "checkpoint", **knowledge}
    with shard_rows(70):
        found = mmlseq.fit(dd.from_pandas(TABLE, npartitions=3), **options)
    with pytest.warns(Notice, match="resuming"):
        resumed = mmlseq.fit(TABLE, **options)
    for model in (found, resumed):
        assert list(model.classes) == list(expected.classes)
        assert model.message_length.total == pytest.approx(expected.message_length.total, abs=0.01)
