"""Run the manual's examples, and refresh what its pages show of them.

A block marked ``output`` gets what the example before it printed. A picture ``figures/NAME.png`` gets the file
``NAME.png``, if the page's examples saved one.
"""

import argparse
import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import types
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from unittest import mock

import matplotlib

from mmlseq.base.files import write_text
from mmlseq.cli import execute

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|sh|output)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PICTURE = re.compile(r"\]\(((?:docs/)?figures/[\w-]+\.png)\)")
PLAIN_COMMAND = re.compile(r"mmlseq [^|<>$*;&`]*")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_page(page: Path) -> str:
    """Run each python and sh block in the working folder. Returns the page with today's outputs."""
    text = page.read_text("utf-8")
    module = types.ModuleType("example")
    printed = io.StringIO()

    def run(block: re.Match[str]) -> str:
        nonlocal printed
        if block[1] == "output":
            return "```output\n" + "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines()) + "```"
        with contextlib.redirect_stdout(printed := io.StringIO()):
            if block[1] == "sh":
                run_shell(block[2])
            else:
                code = "\n" * text.count("\n", 0, block.start(2)) + block[2]  # so that errors give the page's line
                exec(compile(code, str(page), "exec"), vars(module))
        return block[0]

    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    sys.modules[module.__name__] = module
    matplotlib.use("agg")
    with mock.patch.dict(os.environ, PATH=path, MPLBACKEND="agg", MMLSEQ_DATA="", COLUMNS="120"):
        return BLOCK.sub(run, text)


def run_shell(code: str) -> None:
    """Plain mmlseq commands run in this process, which saves a second's start-up on each."""
    lines = re.sub(r"^\s*(make|pip|python3? -m pip)\b.*", "", code.replace("\\\n", ""), flags=re.MULTILINE).splitlines()
    for is_plain, group in groupby(lines, lambda line: bool(PLAIN_COMMAND.fullmatch(line))):
        if not is_plain:
            subprocess.run(["sh", "-ec", "\n".join(group)], stdin=subprocess.DEVNULL, check=True)
            continue
        for line in group:
            if status := execute(shlex.split(line, comments=True)[1:]):
                raise RuntimeError(f"`{line}` ended with status {status}")


def refresh(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        text = run_page(page)
        for link in PICTURE.findall(text):
            if (drawn := Path(Path(link).name)).exists():
                shutil.copyfile(drawn, page.parent / link)
    write_text(page, text)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, metavar="PAGE", help="by default all")
    for page in parser.parse_args(argv).pages or PAGES:
        refresh(page.resolve())


if __name__ == "__main__":
    main()
