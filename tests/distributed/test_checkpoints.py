import json

import pytest

import mmlseq
from mmlseq import InputError, Notice
from mmlseq.search import search
from tests.sharding import partitioned, rows_of, three_classes

MODEL = three_classes()
TABLE = rows_of(MODEL, [200, 300, 100])


def fit(path, table=TABLE, **keywords):
    return mmlseq.fit(table, MODEL.attributes, checkpoint=path, **{"sequence": "id", "order": 1} | keywords)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "fit.json"
    return fit(path), path.read_text()


@pytest.fixture
def path(finished, tmp_path):
    (tmp_path / "fit.json").write_text(finished[1])
    return tmp_path / "fit.json"


def test_keeping_a_checkpoint_changes_nothing(finished):
    assert finished[0].message_length.total == fit(None).message_length.total


def test_a_checkpoint_serves_the_same_rows_in_partitions(finished, path):
    with pytest.warns(Notice) as notices:
        resumed = fit(path, partitioned(TABLE, [77]), time_limit=0)
    assert "resuming from" in str(notices[0].message)
    assert resumed.message_length.total == pytest.approx(finished[0].message_length.total, rel=1e-9)


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
def test_a_search_that_had_reached_all_the_rows_does_not_go_back_to_samples(path, monkeypatch):
    monkeypatch.setattr(search, "_FIRST_SAMPLE", 20)
    assert fit(path).history["n_classes"].iloc[:2].tolist() == [3, 3]


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"seed": 1}, "differs in seed"),
        ({"n_classes": 2}, "differs in n_classes"),
        ({"table": TABLE.iloc[1:]}, "other data"),
        ({"table": TABLE.iloc[::-1]}, "other data"),
        ({"sequence": None}, "other data or sequences"),
    ],
)
def test_the_checkpoint_of_another_fit_is_refused_and_kept(finished, path, change, cause):
    with pytest.raises(InputError, match=cause):
        fit(path, **change)
    assert path.read_text() == finished[1]


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
def test_other_files_are_not_overwritten(finished, path):
    document = json.loads(finished[1])
    next(iter(document["searches"].values()))[0]["initial"] = [[1.0]]
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        fit(path)
    MODEL.save(path)
    with pytest.raises(InputError, match="a model, not a checkpoint"):
        fit(path)
    assert mmlseq.load(path).n_classes == 3
