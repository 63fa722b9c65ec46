"""Every python and sh block of the README and the manual runs, in order, in an empty folder."""

import os
import re
import subprocess
import sys
import types
from pathlib import Path
from unittest import mock

import matplotlib
import pytest

from mmlseq import Family

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SET_UP = re.compile(r"^\s*(make|pip|python3? -m pip)\b.*", re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MMLSEQ_DATA", raising=False)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")
    matplotlib.use("agg")
    module, text = types.ModuleType("example"), page.read_text("utf-8")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with mock.patch.dict(Family.registry):  # an example may define a family
        for block in BLOCK.finditer(text):
            code = "\n" * text.count("\n", 0, block.start(2)) + block[2]  # so that errors give the page's line
            if block[1] == "python":
                exec(compile(code, str(page), "exec"), vars(module))
            else:
                shell = ["sh", "-ec", SET_UP.sub("", code)]
                done = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, text=True)
                assert done.returncode == 0, block[2] + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
