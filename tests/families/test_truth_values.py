import itertools

import numpy as np
import pandas as pd
import pytest

from mmlseq import Categorical, InputError, Model
from tests.cli_runner import run

SPELLINGS = [(False, True), (0, 1), ("FALSE", "TRUE"), ("false", "true"), ("0.0", "1.0")]


def coin(levels, probabilities=(0.2, 0.8), open=False):
    return Model.from_parameters({"x": Categorical(levels, open)}, {"x": {"probabilities": [probabilities]}})


@pytest.mark.parametrize(("fitted", "given"), list(itertools.product(SPELLINGS, repeat=2)))
def test_true_and_false_are_known_in_any_spelling(fitted, given):
    table = pd.DataFrame({"x": [given[1], None, given[0]]})
    np.testing.assert_allclose(np.exp(-coin(fitted).code_lengths(table)), [0.8, 1, 0.2])
    np.testing.assert_allclose(np.exp(-coin(fitted[::-1], (0.6, 0.3, 0.1), True).code_lengths(table)), [0.6, 1, 0.3])


@pytest.mark.parametrize(("levels", "symbol"), [((1, 2), True), (("True", "TRUE"), "true"), ((False, True), 2)])
def test_other_alphabets_and_symbols_are_taken_as_written(levels, symbol):
    with pytest.raises(InputError, match="not one of the model's levels"):
        coin(levels).decode(pd.DataFrame({"x": [symbol]}))


def test_a_model_of_booleans_reads_a_file_from_r(tmp_path):
    coin((False, True), (0.2, 0.8)).save(tmp_path / "coin.json")
    (tmp_path / "tosses.csv").write_text('"x"\nTRUE\nFALSE\n')
    assert len(run("classify", tmp_path / "coin.json", tmp_path / "tosses.csv").table) == 2
