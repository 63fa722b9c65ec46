"""Runs the command line in this process: ``run("fit", path, "--json").json``."""

import contextlib
import io
import json
from typing import NamedTuple
from unittest import mock

import pandas as pd

from mmlseq.cli import execute
from mmlseq.engine.first_run import COMPILING


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def table(self):
        return pd.read_csv(io.StringIO(self.out))


def run(*arguments, status=0, stdin=""):
    """Check the exit status, and that a mistake (status 2) ends in one line of error."""
    out, err = io.StringIO(), io.StringIO()
    source = io.TextIOWrapper(io.BytesIO(stdin.encode()))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), mock.patch("sys.stdin", source):
        code = execute([str(argument) for argument in arguments])
    result = Result(code, out.getvalue(), err.getvalue().replace(COMPILING + "\n", ""))
    assert result.status == status, result.err
    if status == 2:
        assert result.err.splitlines()[-1].startswith("mmlseq: error: "), result.err
    return result
