import pytest

import mmlseq
from experiments.regimes import simulate


@pytest.fixture(scope="session")
def recording():
    """Two regimes with their own classes, in three sequences: the table, each row's true regime, and the fit."""
    table, truth = simulate("own classes", 11, 3000)
    table = table.assign(run=table.index // 1000)
    return table, truth, mmlseq.fit_regimes(table, sequence="run")
