"""Every python and sh block of the README and the manual runs, in order, in an empty folder."""

import os
import re
import runpy
import shlex
import subprocess
import sys
import types
from itertools import groupby
from pathlib import Path

import matplotlib
import pytest

from mmlseq.cli import build_app
from tests.cli_runner import run

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SET_UP = re.compile(r"^\s*(make|pip|python3? -m pip)\b.*", re.MULTILINE)
PLAIN_COMMAND = re.compile(r"mmlseq [^|<>$*;&`]*")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def run_shell(code):
    """Plain mmlseq commands run in this process, which saves a second's start-up on each."""
    lines = SET_UP.sub("", code.replace("\\\n", "")).splitlines()
    for is_plain, group in groupby(lines, lambda line: bool(PLAIN_COMMAND.fullmatch(line))):
        if is_plain:
            for line in group:
                run(*shlex.split(line, comments=True)[1:])
        else:
            script = "\n".join(group)
            done = subprocess.run(["sh", "-ec", script], stdin=subprocess.DEVNULL, capture_output=True, text=True)
            assert done.returncode == 0, script + done.stderr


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
    for block in BLOCK.finditer(text):
        code = "\n" * text.count("\n", 0, block.start(2)) + block[2]  # so that errors give the page's line
        if block[1] == "python":
            exec(compile(code, str(page), "exec"), vars(module))
        else:
            run_shell(block[2])


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_api.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run `make docs`"


def test_every_command_is_in_the_manual():
    page = (ROOT / "docs/command-line.md").read_text("utf-8")
    names = [command.name for command in build_app().registered_commands]
    assert [name for name in names if not re.search(f"`(mmlseq )?{name}[` ]", page)] == []
