import numpy as np
import pandas as pd
import pytest

import mmlseq
from tests.walk import walk_model, walk_rows

MODEL = walk_model().renamed(["slow", "fast"])


def test_results_follow_interleaved_rows_whose_labels_repeat():
    table = walk_rows().sample(frac=1, random_state=0).set_axis(np.arange(300) % 7)
    found = MODEL.classify(table, memberships=True, nits=True)
    assert list(found.columns[table.shape[1] :]) == ["class", "probability", "p(slow)", "p(fast)", "nits"]
    pd.testing.assert_frame_equal(found.iloc[:, : table.shape[1]], table.rename(columns={"class": "input class"}))
    assert list(found["class"]) == list(MODEL.decode(table))
    np.testing.assert_array_equal(found[["p(slow)", "p(fast)"]], MODEL.memberships(table))
    np.testing.assert_array_equal(found["nits"], MODEL.code_lengths(table))
    assert list(found["probability"]) == [row[f"p({row['class']})"] for _, row in found.iterrows()]


def test_a_row_may_have_a_likelier_class_than_that_of_the_best_path():
    """The three possible paths are 0 0, 1 1 and 1 2, with probabilities 0.4, 0.3 and 0.3."""
    transitions = [[1, 0, 0], [0, 0.5, 0.5], [0, 0, 1]]
    model = mmlseq.Model.from_parameters({0: mmlseq.Poisson()}, {0: {"rate": [2, 2, 2]}}, transitions, [0.4, 0.6, 0])
    counts = np.array([1, 3])
    np.testing.assert_allclose(model.classify(counts), [[1, 0, 0.4], [3, 0, 0.4]])
    np.testing.assert_allclose(model.classify(counts, marginal=True), [[1, 1, 0.6], [3, 0, 0.4]])


def test_no_column_is_lost_to_a_result():
    once = MODEL.classify(walk_rows())
    assert list(MODEL.classify(once).filter(like="class")) == ["input class", "input input class", "class"]
    assert list(MODEL.classify(once, classes=False, nits=True)) == [*once, "nits"]
    with pytest.raises(mmlseq.InputError, match="nits=True"):
        MODEL.classify(once, classes=False)
