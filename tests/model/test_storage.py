import contextlib
import copy
import json
import warnings
from pathlib import Path

import numpy as np
import pytest

import mmlseq
from mmlseq import InputError

FIXTURE = Path(__file__).with_name("version_1.json")
DAMAGE = [None, "x", -1, 0, 0.5, 1e308, 10**400, True, [], {}, [[]], ["x"], ...]


def test_a_version_1_file_still_opens():
    model = mmlseq.load(FIXTURE)
    assert list(model.classes) == ["rest", "walk"] and model.initial.tolist() == [1, 0]
    assert model.parameters["speed"]["mean"][0] == 0 and model.parameters["sound"]["probabilities"][0, 1] == 0
    assert model.message_length.total == pytest.approx(
        sum(json.loads(FIXTURE.read_text())["fitting"]["parts"].values())
    )
    table = model.sample(300, seed=0)
    assert (model.decode(table) == table["class"]).mean() > 0.95
    assert model.refit(table).parameters["speed"]["mean"][0] == 0


def test_cut_and_newer_files_give_one_line(tmp_path):
    text, path = FIXTURE.read_text(), tmp_path / "m.json"
    for damaged in [text[:end] for end in range(0, len(text) - 2, 97)] + ["[" * 100_000, "[]", "null"]:
        path.write_text(damaged)
        with pytest.raises(InputError, match=r"\A[^\n]*m\.json: [^\n]*\Z"):
            mmlseq.load(path)
    path.write_text(text.replace('"version": 1', '"version": 99'))
    with pytest.raises(InputError, match="version 99.*upgrade"):
        mmlseq.load(path)


def places(value, path=()):
    if path:
        yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 5 - 3 * ("moves" in path))):
            yield from places(value[key], (*path, key))


def use_damaged(document, place, damage, path, table):
    """Whether the file loads. If it does, nothing but an InputError may come of using it."""
    parent = damaged = copy.deepcopy(document)
    for key in place[:-1]:
        parent = parent[key]
    if damage is ...:
        del parent[place[-1]]
    else:
        parent[place[-1]] = damage
    path.write_text(json.dumps(damaged))
    try:
        model = mmlseq.load(path)
    except InputError as error:
        assert "\n" not in str(error) and path.name in str(error)
        return False
    assert repr(model) and len(model.summary()) == len(model.sample(2, seed=0)) == 2
    model.save(path)
    with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
        assert not np.isnan(model.code_lengths(table)).any() and len(model.decode(table)) == len(table)
        assert len(model.history) >= 0 and not np.isnan(model.refit(table, max_iter=1).message_length.total)
    return True


def test_an_edited_file_is_refused_or_works(tmp_path):
    document, table = json.loads(FIXTURE.read_text()), mmlseq.load(FIXTURE).sample(20, seed=0)
    random = np.random.default_rng(0)
    damages = [(place, DAMAGE[random.integers(len(DAMAGE))]) for place in places(document)]
    loaded = [use_damaged(document, place, damage, tmp_path / "m.json", table) for place, damage in damages]
    assert 0 < np.mean(loaded) < 0.5
