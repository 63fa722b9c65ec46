"""The waits that users feel. With --against, a checkout of another version is timed beside this one."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from experiments.bench._timing import show
from experiments.common import option_parser, real_data

HERE = Path(__file__).parent


def measure(checkout: Path, job: str, quick: bool) -> dict[str, float]:
    """In a process of its own, which imports mmlseq from the checkout."""
    with tempfile.TemporaryDirectory() as empty:
        cache = {"NUMBA_CACHE_DIR": empty} if job == "first_fit" else {}
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())} | cache
        command = [sys.executable, str(HERE / "_waits.py"), job, *["--quick"] * quick]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    return json.loads(done.stdout) if done.returncode == 0 else {}


def main(argv: Sequence[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="as from `git worktree add FOLDER COMMIT`")
    parser.add_argument(
        "jobs",
        nargs="*",
        default=["first_fit", "wide", "very_wide", "richer", "search_pass", "many_classes", "alphabet"],
    )
    options = parser.parse_args(argv)
    rows = []
    for job in options.jobs:
        if job == "alphabet" and (options.quick or real_data("") is None):
            continue
        ours = measure(HERE.parent.parent, job, options.quick)
        if not ours:
            raise SystemExit(f"{job} failed")
        theirs = measure(options.against, job, options.quick) if options.against else {}
        rows += [{"wait": name, "this version": value, "the other": theirs.get(name)} for name, value in ours.items()]
    show("Seconds, unless the name says otherwise", rows)


if __name__ == "__main__":
    main()
