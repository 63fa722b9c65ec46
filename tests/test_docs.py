"""Every example of the README and the manual runs, in order, in an empty folder; and the site builds."""

import re
import subprocess
import sys

import pytest
from bs4 import BeautifulSoup

import mmlseq
from experiments.manual import BLOCK, PAGES, ROOT, run_page
from mmlseq.cli import build_app


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "```output\n```" not in run_page(page)


def test_a_page_gets_what_its_example_printed_and_a_failed_command_stops_it(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nprint(6 * 7)\n```\n\n```output\nstale\n```\n")
    assert run_page(page).endswith("```output\n42\n```\n")
    page.write_text("```sh\nmmlseq show absent.json\n```\n")
    with pytest.raises(RuntimeError, match="status 2"):
        run_page(page)


def test_the_site_builds_with_no_broken_link_and_every_public_name(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    reference = BeautifulSoup((tmp_path / "docs/api.html").read_text("utf-8"), "html.parser")
    assert set(mmlseq.__all__) <= {name.text for name in reference.select("h3 .doc-object-name")}


def test_every_public_name_has_a_docstring():
    assert [name for name in mmlseq.__all__ if not getattr(mmlseq, name).__doc__] == []


def test_every_command_is_in_the_manual():
    page = (ROOT / "docs/command-line.md").read_text("utf-8")
    names = [command.name for command in build_app().registered_commands]
    assert [name for name in names if not re.search(f"`(mmlseq )?{name}[` ]", page)] == []


def test_a_notice_shows_the_caller_s_line():
    with pytest.warns(mmlseq.Notice, match="left out") as notices:
        mmlseq.fit(mmlseq.example_economy().reset_index(), n_classes=1, plain=True)
    assert {notice.filename for notice in notices} == {__file__}
