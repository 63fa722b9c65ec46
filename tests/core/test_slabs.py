"""Rows that are laid out a slab at a time give what one slab gives, and memory stays within its room."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import mmlseq
from mmlseq.engine import slabs
from mmlseq.engine.tables import TableSource

ATTRIBUTES = {
    "real": mmlseq.Gaussian(),
    "angle": mmlseq.VonMises("degrees"),
    "symbol": mmlseq.Categorical(),
    ("phi", "psi"): mmlseq.BivariateVonMises("degrees"),
}


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    level = np.cumsum(random.random(70_000) < 0.05) % 2
    columns = {name: (random.normal(90 * level, 40)).round(1) for name in ("real", "angle", "phi", "psi")}
    table = pd.DataFrame(columns | {"symbol": random.binomial(3, 0.3 + 0.4 * level)})
    # Holes in the middle only, so that slabs differ in their columns.
    return table.mask((random.random(table.shape) < 0.1) & (abs(table.index - 40_000) < 9_000)[:, None])


@pytest.fixture(scope="module")
def model(table):
    return mmlseq.fit(table[:600], ATTRIBUTES, n_classes=2, order=1)


@pytest.mark.parametrize("lengths", [None, [175] * 400])
@pytest.mark.parametrize("room", [0, 1e6, 1e9])
def test_results_do_not_depend_on_slabs(monkeypatch, table, model, lengths, room):
    def results():
        refitted = model.refit(table, lengths=lengths, max_iter=1, tol=0)
        by_row = (call(table, lengths=lengths) for call in (model.decode, model.memberships, model.code_lengths))
        return refitted.message_length.total, refitted.transitions, *by_row

    whole = results()
    monkeypatch.setattr(slabs, "SLAB_ROWS", 17_000)
    monkeypatch.setattr(slabs, "ROOM", room)
    for ours, expected in zip(results(), whole, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-10, atol=1e-12)


def test_room_and_threads_change_no_bit(monkeypatch, table, model):
    monkeypatch.setattr(slabs, "SLAB_ROWS", 17_000)
    statistics = []
    for room, threads in ((1e9, 1), (0, 1), (1e6, 3)):
        monkeypatch.setattr(slabs, "ROOM", room)
        shard = TableSource.of(table, threads=threads).load(model.state.layout)
        statistics.append(shard.sweep(model.state.hypothesis).statistics.tobytes())
        assert len(shard.slabs.rows) > 2
    assert len(set(statistics)) == 1


def test_angles_past_the_room_take_little_more_than_their_values(monkeypatch):
    monkeypatch.setattr(slabs, "ROOM", 0)
    parameters = {name: {"mean": [0, 2], "kappa": [4, 4]} for name in (0, 1)}
    attributes = dict.fromkeys(parameters, mmlseq.VonMises("radians", 0.001))
    model = mmlseq.Model.from_parameters(attributes, parameters, [[0.9, 0.1], [0.1, 0.9]])
    rows = np.random.default_rng(0).uniform(-3, 3, (2_000_000, 2))
    model.refit(rows[:300_000], max_iter=1)
    tracemalloc.start()
    model.refit(rows, max_iter=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.2 * rows.nbytes  # the layout alone would take 2.6 times
