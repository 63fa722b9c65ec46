"""Worker processes that listen only on this machine."""

import json
import os
import signal
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest

import mmlseq
from mmlseq.cli import execute
from mmlseq.distributed.data import ShardedData
from mmlseq.distributed.scheduling import cluster
from tests.sharding import assert_same_model, partitioned, rows_of, shard_rows, three_classes, write_parts

MODEL = three_classes()
TABLE = rows_of(MODEL, [700, 1, 1200, 99])
SEARCH = {"attributes": dict(MODEL.attributes), "sequence": "id", "order": 1}

KILLED_CLIENT = """
import os, signal, sys
from mmlseq.cli import execute
from mmlseq.model.finding.checkpoints import Checkpoint

write = Checkpoint.write

def write_and_die(checkpoint):
    write(checkpoint)
    if os.path.exists(sys.argv[-1]) and any(h.n_classes > 1 for h, _ in checkpoint._searches.values()):
        os.kill(os.getpid(), signal.SIGKILL)

Checkpoint.write = write_and_die
execute(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def client():
    with cluster(workers=2) as client, shard_rows(1000):
        yield client


@pytest.fixture(scope="module")
def in_memory():
    return mmlseq.fit(TABLE, **SEARCH)


def run(client, *arguments):
    return execute([*map(str, arguments), "--scheduler", client.scheduler.address])


def test_the_cluster_listens_only_on_loopback(client):
    processes = [psutil.Process(pid) for pid in [os.getpid(), *client.run(os.getpid).values()]]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.parametrize(
    "rows, edges", [(TABLE, [0, 1, 700, 700, 1999]), (TABLE.sample(frac=1, random_state=0), [900])]
)
def test_refitting_agrees_however_rows_are_partitioned(client, rows, edges):
    assert_same_model(*(MODEL.refit(table, max_iter=5, tol=0) for table in (partitioned(rows, edges), rows)))


def test_a_search_agrees_and_its_shards_stay_spread_over_the_workers(client, in_memory, monkeypatch):
    sweep, holders = ShardedData.sweep, []

    def watched(data, *given):
        holders[:] = holders or [client.who_has(data.shards)]
        return sweep(data, *given)

    monkeypatch.setattr(ShardedData, "sweep", watched)
    found = mmlseq.fit(dd.from_pandas(TABLE, npartitions=7), **SEARCH)
    assert found.n_classes == in_memory.n_classes == 3
    assert found.message_length.total == pytest.approx(in_memory.message_length.total, rel=1e-4)
    assert len({worker for workers in holders[0].values() for worker in workers}) == 2


def test_a_killed_client_resumes(client, in_memory, tmp_path, capsys):
    folder, checkpoint = write_parts(TABLE, tmp_path / "rows", 600), tmp_path / "fit.checkpoint"
    arguments = [
        "fit",
        str(folder),
        "--sequence=id",
        "--real=x",
        "--degrees=angle",
        "--categorical=symbol",
        "--order=1",
    ]
    remote = ["--scheduler", client.scheduler.address, "--checkpoint", str(checkpoint)]
    assert subprocess.run([sys.executable, "-c", KILLED_CLIENT, *arguments, *remote]).returncode == -signal.SIGKILL
    with shard_rows(2000):
        assert execute([*arguments, *remote, "-o", str(tmp_path / "model.json")]) == 0
    assert "resuming from" in capsys.readouterr().err
    model = mmlseq.load(tmp_path / "model.json")
    assert model.history["n_classes"].iloc[0] > 1 and model.n_classes == 3
    assert model.message_length.total == pytest.approx(in_memory.message_length.total, rel=1e-4)


def test_classify_and_score_write_what_they_would_from_one_file(client, in_memory, tmp_path, capsys):
    table = TABLE.assign(note="kept")
    model, folder, file = tmp_path / "model.json", write_parts(table, tmp_path / "rows", 900), tmp_path / "rows.parquet"
    in_memory.save(model)
    table.to_parquet(file)
    for command, flags in [("classify", ["--memberships"]), ("score", []), ("score", ["--per-sequence"])]:
        ours, theirs = (tmp_path / f"{name}{len(flags)}{command}.parquet" for name in "ab")
        assert run(client, command, model, folder, "-o", ours, *flags) == 0
        printed = capsys.readouterr().out
        assert execute([command, str(model), str(file), "-o", str(theirs), *flags]) == 0
        assert printed == capsys.readouterr().out
        found, expected = pd.read_parquet(ours), pd.read_parquet(theirs)
        assert list(found) == list(expected)
        results = [name for name in expected if expected[name].dtype.kind in "fi"]
        np.testing.assert_allclose(found[results], expected[results], rtol=1e-9, atol=1.1e-6)
    assert run(client, "score", model, folder, "--json") == 0
    assert json.loads(capsys.readouterr().out)["nits"] == pytest.approx(in_memory.message_length.data, rel=1e-11)


def test_outputs_replace_only_earlier_outputs(client, tmp_path, capsys):
    model, folder = tmp_path / "model.json", write_parts(TABLE[:100], tmp_path / "rows", 50)
    MODEL.save(model)
    other = write_parts(TABLE[:10], tmp_path / "other", 10)
    for output, cause in [(folder, "input"), (folder / "in", "input"), (other, "did not write"), ("a.csv", "folder")]:
        assert run(client, "classify", model, folder, "-o", output) == 2
        assert cause in capsys.readouterr().err
    assert run(client, "classify", model, folder, "-o", tmp_path / "out") == 0
    assert run(client, "score", model, other, "-o", tmp_path / "out") == 0
    TABLE[:5].assign(symbol="?").to_parquet(folder / "part.2.parquet")
    assert run(client, "classify", model, folder, "-o", tmp_path / "out") == 2
    assert "part.2.parquet: row 1, column 'symbol'" in capsys.readouterr().err
    assert len(pd.read_parquet(tmp_path / "out")) == 10
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.json", "other", "out", "rows"]


def test_dihedrals_are_the_same_from_workers_and_in_a_stream(client, tmp_path, capsys):
    (broken := tmp_path / "broken.cif").write_text("nothing")
    files = [str(broken), str(mmlseq.example_structures())]
    assert run(client, "dihedrals", *files, "-o", tmp_path / "angles") == 0
    assert f"skipped {broken}" in capsys.readouterr().err
    assert execute(["dihedrals", *files, "-o", str(tmp_path / "angles.parquet")]) == 0
    for name in ("angles", "angles.parquet"):
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / name), mmlseq.read_dihedrals(files[1:]).round(3))
    assert run(client, "dihedrals", broken, "-o", tmp_path / "none") == 2
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_workers_outlast_a_signal_to_the_whole_job(client, number):
    pids = client.run(os.getpid)
    for pid in pids.values():
        os.kill(pid, number)
    assert MODEL.log_likelihood(partitioned(TABLE, [900])) == pytest.approx(MODEL.log_likelihood(TABLE))
    assert client.run(os.getpid) == pids


def test_a_killed_worker_changes_no_bit(client, monkeypatch):
    frame, sweep, passes = partitioned(TABLE, [300, 1500]), ShardedData.sweep, []
    undisturbed = MODEL.refit(frame, max_iter=6, tol=0)
    pids = client.run(os.getpid)

    def disturbed(data, *given):
        passes.append(1)
        if len(passes) == 4:
            holder = client.who_has(data.shards)[data.shards[1].key][0]
            os.kill(pids[holder], signal.SIGKILL)
        return sweep(data, *given)

    monkeypatch.setattr(ShardedData, "sweep", disturbed)
    found = MODEL.refit(frame, max_iter=6, tol=0)
    assert set(pids) - set(client.nthreads())
    assert found.message_length.total == undisturbed.message_length.total
    assert np.array_equal(found.state.hypothesis.parameters, undisturbed.state.hypothesis.parameters)
