import runpy
import sys

import pandas as pd
import pytest

from experiments import __main__ as everything
from experiments.data_size import crossovers

SCRIPTS = everything.figure_scripts()


def test_the_seminars_experiments_are_found():
    assert {"audit", "auto_transition", "complexity", "data_size", "proteins", "twist"} <= set(SCRIPTS)


@pytest.mark.filterwarnings("ignore:.*found in sys.modules:RuntimeWarning")
@pytest.mark.parametrize("script", SCRIPTS)
def test_a_quick_run_writes_its_numbers(script, tmp_path, monkeypatch):
    monkeypatch.delenv("MMLSEQ_DATA", raising=False)
    monkeypatch.setattr(sys, "argv", [script, "--quick", "--output", str(tmp_path)])
    runpy.run_module(f"experiments.{script}", run_name="__main__")
    tables = list(tmp_path.glob("*.csv"))
    assert tables
    assert all(len(pd.read_csv(path)) for path in tables)
    assert all(path.with_suffix(".pdf").exists() == path.with_suffix(".png").exists() for path in tables)


def test_timings_run_last_and_a_failure_is_named(monkeypatch):
    started = []
    monkeypatch.setattr(everything, "run", lambda arguments, script: started.append(script) or script != "twist")
    with pytest.raises(SystemExit, match="failed: twist$"):
        everything.main(["--quick"])
    assert sorted(started) == SCRIPTS
    assert set(started[-len(everything.TIMED) :]) == set(everything.TIMED)


def test_the_crossover_of_a_symmetric_curve_is_its_middle():
    wins = {"log10_rows": [1, 2, 3, 4, 5], "wins": [0, 2, 5, 8, 10]}
    found = crossovers(pd.DataFrame({"separation": 2, "model": "M2C", "repetitions": 10, **wins})).iloc[0]
    assert found["log10_rows"] == pytest.approx(3)
    assert found["margin"] == pytest.approx(1.96 * (0.57 / 9) ** 0.5)
