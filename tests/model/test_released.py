"""Models that commit 73bbbc1 saved open whole, and give the answers that they gave then."""

import json
import shutil

import numpy as np
import pytest

import mmlseq
from tests.model.released.make import FOLDER, answers, define_outside_family, table_for

ANSWERS = json.loads((FOLDER / "answers.json").read_text())


def released(name):
    if name == "outside-family":
        define_outside_family()
    return mmlseq.load(FOLDER / f"{name}.json")


def assert_answers(model, name):
    found = answers(model, table_for(name))
    for key, expected in ANSWERS[name].items():
        if key in ("classes", "decoded", "significant"):
            assert found[key] == expected, key
        else:
            np.testing.assert_allclose(found[key], expected, rtol=1e-9, atol=1e-9, err_msg=key)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_released_model_gives_the_same_answers(name):
    assert_answers(released(name), name)


@pytest.mark.parametrize("name", ANSWERS)
def test_saving_it_again_loses_nothing(name, tmp_path):
    released(name).save(tmp_path / "again.json")
    assert_answers(mmlseq.load(tmp_path / "again.json"), name)


def test_rules_still_hold_under_refit():
    model = released("known").refit(table_for("known"))
    assert list(model.classes) == ["low", "high", "late"]
    assert model.transitions[2, 0] == 0
    assert model.transitions[0, 1] == pytest.approx(0.1)
    assert model.initial == pytest.approx([0.5, 0.5, 0])
    assert model.parameters["x"]["mean"][0] == 0
    assert model.parameters["colour"]["probabilities"][2, 0] == 0


def test_frozen_values_still_hold_under_refit():
    model = released("frozen").refit(table_for("frozen"))
    assert model.parameters["x"]["sd"] == pytest.approx([1, 0.6])
    np.testing.assert_allclose(model.transitions, [[0.9, 0.1], [0.2, 0.8]])


def test_stated_zeros_still_hold_under_refit():
    model = released("stated-zeros").refit(table_for("stated-zeros"))
    assert model.transitions[0, 2] == 0
    assert model.initial[2] == 0
    assert model.parameters["zeros"]["rate"][0] == 0
    assert model.parameters["gap"]["zero"][1] == 0


@pytest.mark.parametrize(("name", "expected"), [("labelled", "high"), ("labelled-renamed", "top")])
def test_labels_are_still_read(name, expected):
    table = table_for(name).assign(seen="high")
    assert set(released(name).given_labels().decode(table)) == {expected}


def test_a_saved_graph_has_the_states_and_arrows_of_its_model():
    grown = released("graph-grown")
    model = mmlseq.fit_state_graph(table_for("graph"), mmlseq.read_state_graph(FOLDER / "graph-grown.txt"))
    assert list(model.classes) == list(grown.classes)
    np.testing.assert_array_equal(model.transitions > 0, grown.transitions > 0)


def test_a_checkpoint_resumes(tmp_path):
    checkpoint = shutil.copy(FOLDER / "checkpoint.json", tmp_path)
    with pytest.warns(mmlseq.Notice, match="resuming"):
        model = mmlseq.fit(table_for("rows"), {"x": mmlseq.Gaussian()}, sequence="id", checkpoint=checkpoint)
    assert model.n_classes == 2


@pytest.mark.parametrize("commit", ["25d6782", "73bbbc1"])
def test_one_fit_opens_whichever_commit_saved_it(commit):
    model = released(f"one-fit-{commit}")
    assert np.sum(model.code_lengths(table_for("one-fit"))) == pytest.approx(model.message_length.data)


def test_totals_that_were_priced_by_different_rules_are_compared_only_afresh():
    models = [released(f"one-fit-{commit}") for commit in ("25d6782", "73bbbc1")]
    with pytest.raises(mmlseq.InputError, match="different versions"):
        mmlseq.compare(models)
    assert mmlseq.compare(models, table=table_for("one-fit"))["excess"].max() < 1
