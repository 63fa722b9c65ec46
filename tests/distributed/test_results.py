"""Each row keeps its own result, whatever the index and however Dask divides the table."""

import copy

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from mmlseq import Gaussian, InputError, Model
from tests.sharding import partitioned, shard_rows, write_parts

pytestmark = pytest.mark.filterwarnings("error::mmlseq.Notice")

MODEL = Model.from_parameters(
    {"x": Gaussian(0.1)}, {"x": {"mean": [0, 3], "sd": [1, 1]}}, [[0.9, 0.1], [0.2, 0.8]], sequence="id"
).renamed(["low", "high"])
TABLE = MODEL.sample(lengths=[30] * 4, seed=0).round(1).astype({"class": str})
WIDE = TABLE.assign(**{f"spare {i}": 0.5 for i in range(20)})  # Dask joins partitions when few columns are read


def parquet(folder, **reading):
    dd.from_pandas(WIDE, npartitions=4).to_parquet(folder / "rows")
    return dd.read_parquet(folder / "rows", **reading)


def restarting(folder):
    return dd.read_parquet(write_parts(WIDE, folder / "rows", 14))


def csv(folder):
    WIDE.to_csv(folder / "rows.csv", index=False)
    return dd.read_csv(folder / "rows.csv", blocksize=1500)


def numbered(folder):
    rows = restarting(folder).assign(row=1)
    return rows.assign(row=rows["row"].cumsum()).set_index("row", sorted=True)


def without_second_sequence(rows):
    return rows[rows["id"] != 1]


LINED_UP = {
    "from pandas": lambda _: dd.from_pandas(TABLE, npartitions=4),
    "with an empty partition": lambda _: without_second_sequence(dd.from_pandas(TABLE, npartitions=4)),
    "parquet with divisions": lambda folder: parquet(folder, calculate_divisions=True),
    "numbered": numbered,
}
NOT_LINED_UP = {
    "parquet": parquet,
    "restarting": restarting,
    "two columns": lambda folder: restarting(folder)[["x", "id"]],
    "filtered": lambda folder: without_second_sequence(restarting(folder)),
    "csv": csv,
    "repeated labels": lambda _: dd.from_pandas(TABLE.set_axis(np.arange(120) // 7), npartitions=4),
    "twin partitions": lambda _: partitioned(pd.concat([TABLE[:9], TABLE[:9]]), [9]),
}
TABLES = LINED_UP | NOT_LINED_UP

JOINS = {
    "assign": lambda rows, found: rows.assign(found=found),
    "persist": lambda rows, found: rows.assign(found=found.persist()),
    "persist both": lambda rows, found: rows.persist().assign(found=dask.persist(found)[0]),
    "derived": lambda rows, found: rows.assign(found=found.to_frame().loc[:, "class"].str.lower()),
    "join": lambda rows, found: rows.join(found.rename("found")),
    "join to it": lambda rows, found: found.to_frame("found").join(rows),
    "merge": lambda rows, found: rows.merge(found.to_frame("found"), left_index=True, right_index=True),
    "concat": lambda rows, found: dd.concat([rows, found.rename("found")], axis=1),
}


@pytest.mark.parametrize("kind", TABLES)
def test_classify_gives_the_table_of_memory(tmp_path, kind):
    rows = TABLES[kind](tmp_path)
    expected = MODEL.classify(rows.compute(), memberships=True, nits=True)
    with shard_rows(50):
        found = MODEL.classify(rows, memberships=True, nits=True)
    assert list(found.columns) == list(expected.columns)
    pd.testing.assert_frame_equal(found.compute(), expected, check_index_type=False)
    pd.testing.assert_frame_equal(found.persist()[["x", "class"]].compute(), expected[["x", "class"]])


def test_classify_takes_a_folder_of_interleaved_sequences(tmp_path):
    mixed = TABLE.sample(frac=1, random_state=0, ignore_index=True)
    with shard_rows(50):
        found = MODEL.classify(write_parts(mixed, tmp_path / "rows", 25), marginal=True).compute()
    assert list(found["x"]) == list(mixed["x"])
    assert list(found["class"]) == list(MODEL.memberships(mixed).idxmax(axis=1))


@pytest.mark.parametrize("kind", LINED_UP)
def test_a_bare_result_joins_a_table_of_known_divisions_in_order(tmp_path, kind):
    rows = LINED_UP[kind](tmp_path)
    whole = rows.compute()
    expected = list(zip(whole["x"], MODEL.decode(whole), strict=True))
    found = MODEL.decode(rows)
    for name, join in JOINS.items():
        joined = join(rows, found)
        for table in (joined.compute(), joined[["x", "found"]].compute()):
            assert list(zip(table["x"], table["found"], strict=True)) == expected, name


@pytest.mark.parametrize("kind", NOT_LINED_UP)
def test_any_other_bare_result_is_computed_but_never_joined(tmp_path, kind):
    rows = NOT_LINED_UP[kind](tmp_path)
    found = MODEL.decode(rows)
    pd.testing.assert_series_equal(found.compute(), MODEL.decode(rows.compute()))
    for join in JOINS.values():
        with pytest.raises(InputError, match="classify"):
            join(rows, found)


def test_a_result_meets_no_other_collection(tmp_path):
    rows = restarting(tmp_path)
    nits = MODEL.code_lengths(rows)
    for combine in (
        lambda: rows[nits > 3],
        lambda: rows["x"] + nits,
        lambda: nits + rows["x"],
        lambda: nits - MODEL.code_lengths(rows),
        lambda: nits.groupby(rows["id"]),
        lambda: rows.assign(low=MODEL.memberships(rows)["low"]),
        lambda: rows.assign(nits=MODEL.code_lengths(tmp_path / "rows")),
        lambda: rows.assign(nits=copy.copy(nits)),
        lambda: rows.assign(nits=np.exp(nits)),
    ):
        with pytest.raises(InputError, match="classify"):
            combine()


def test_a_result_that_cannot_be_joined_can_be_summarised(tmp_path):
    rows = restarting(tmp_path)
    for summary in (
        lambda table: MODEL.decode(table).value_counts().max(),
        lambda table: MODEL.memberships(table).mean(),
        lambda table: (nits := MODEL.code_lengths(table))[nits > nits.mean()],
        lambda table: np.exp(-MODEL.code_lengths(table)).sum(),
        lambda table: (1 - MODEL.memberships(table)["low"]).max(),
    ):
        np.testing.assert_allclose(summary(rows).compute(), summary(TABLE))
    found = MODEL.decode(rows)
    assert isinstance(found, dd.Series) and len(found) == 120 and "Dask Series" in repr(found)
    assert list(found.head(3)) == list(MODEL.decode(TABLE).head(3))


def test_sequences_that_span_shards_have_their_totals():
    with shard_rows(25):
        found = MODEL.sequence_code_lengths(partitioned(TABLE, [7, 70]))
    expected = MODEL.code_lengths(TABLE).groupby(TABLE["id"]).sum()
    assert found["nits"].to_dict() == pytest.approx(expected.to_dict())
    assert list(found["rows"]) == [30] * 4
