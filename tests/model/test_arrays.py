"""An array is read without pandas where it can be, and must give what its DataFrame does."""

import numpy as np
import pandas as pd
import pytest

from mmlseq import Categorical, Gaussian, InputError, Model, Poisson

CHAIN = [[0.9, 0.1], [0.2, 0.8]]
SYMBOLS = {"probabilities": [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]}
FAMILIES = {
    "real": (Gaussian(0.1), {"mean": [0, 2], "sd": [1, 1]}),
    "count": (Poisson(), {"rate": [0.5, 2]}),
    "numbered symbols": (Categorical(), SYMBOLS),
    "symbols in another order": (Categorical([2, 0, 1]), SYMBOLS),
    "open symbols": (Categorical([0, 1], open=True), SYMBOLS),
}


def outcome(method, table):
    try:
        return method(table).to_csv()
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("kind", FAMILIES)
@pytest.mark.parametrize("last", [1, -1, 3, 2**32 + 1, np.nan, np.inf, 0.5])
def test_an_array_gives_what_its_frame_does(kind, last):
    family, parameters = FAMILIES[kind]
    model = Model.from_parameters({1: family}, {1: parameters}, CHAIN)
    rows = np.c_[np.zeros(7, int), [0, 0, 1, 2, 2, 0, last]]
    for array in (rows, rows.astype(rows.dtype.newbyteorder()), np.asfortranarray(rows), rows[:, 1]):
        frame = pd.DataFrame(array.astype(rows.dtype))
        for method in (model.decode, model.memberships, model.code_lengths):
            assert outcome(method, array) == outcome(method, frame)
