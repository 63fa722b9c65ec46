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
from tests.sharding import shard_rows

MODEL = Model.from_parameters(
    {"x": Gaussian()}, {"x": {"mean": [0, 5], "sd": [1, 1]}}, [[0.9, 0.1], [0.2, 0.8]], sequence="id"
).renamed(["low", "high"])
TABLE = MODEL.sample(lengths=[30] * 4, seed=0).round(1)
TABLE["seen"] = TABLE.pop("class").astype(str).where(TABLE.index % 5 == 0)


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
