import gc
import os
import subprocess
import sys

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core import event

from mmlseq.base.display import as_text
from mmlseq.cli import build_app
from mmlseq.cli.options import names
from mmlseq.engine import first_run
from tests.cli_runner import run
from tests.walk import walk_model


def test_help_loads_no_heavy_library():
    code = "import sys; from mmlseq.cli import execute; execute(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "classify" in loaded
    assert not {"numpy", "pandas", "rich", "numba", "matplotlib"} & set(loaded)


@pytest.mark.parametrize("name", [command.name for command in build_app().registered_commands])
def test_every_command_has_help(name):
    assert run(name, "--help").out.startswith(f"Usage: mmlseq {name}")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fti"], "fti"),
        (["fit"], "FILE"),
        (["fit", "x.csv", "--order", "one"], "--order"),
        (["fit", "absent.csv"], "absent.csv: No such file"),
        (["show", "absent\n.json"], "absent .json"),
    ],
)
def test_a_mistake_is_one_line(arguments, words):
    result = run(*arguments, status=2)
    assert words in result.err and result.err.count("\n") == 1 and not result.out


def test_a_closed_pipe_is_quiet(tmp_path):
    walk_model().save(tmp_path / "model.json")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "mmlseq", "show", tmp_path / "model.json"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr.replace(first_run.COMPILING + "\n", "")) == (141, "")


def test_compiling_is_announced_only_for_the_slow_kernel(capsys, monkeypatch):
    monkeypatch.setitem(event._registered, "numba:compile", [])
    first_run.announce_compiling()
    quick, slow = numba.njit(lambda: 0), numba.njit(lambda: 1)
    monkeypatch.setattr(first_run, "sweep", slow)
    for kernel, expected in [(quick, ""), (slow, first_run.COMPILING + "\n"), (slow, "")]:
        kernel()
        assert gc.isenabled()
        assert capsys.readouterr().err == expected


def test_names_may_be_quoted_and_repeated():
    assert names(['a, b,"c, d"', "e"]) == ["a", "b", "c, d", "e"]


@given(st.floats(-1e12, 1e12).filter(lambda x: abs(x) > 1e-30), st.floats(1.01, 5))
def test_shown_numbers_keep_three_digits(value, ratio):
    values = [value, value * ratio]
    shown = [float(text.replace(",", "")) for text in as_text(pd.DataFrame({"x": values}))["x"]]
    np.testing.assert_allclose(shown, values, rtol=0.016)


def test_close_numbers_far_from_zero_are_told_apart():
    assert as_text(pd.DataFrame({"x": [1000.001, 1000.002]}))["x"].nunique() == 2
