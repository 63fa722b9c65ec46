"""Make every figure. Scripts run two at a time, and then those that take timings run alone."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from experiments.common import option_parser

HERE = Path(__file__).parent
# The alphabet has commands of its own, since they replace files of the package and need real data.
NOT_FIGURES = {"__main__", "alphabet", "alphabet_checks", "bench", "common"}
TIMED = ("complexity",)
# Starting with the longest keeps both cores busy to the end.
LONGEST = ("class_count", "proteins", "audit", "data_size")


def figure_scripts() -> list[str]:
    """The modules and packages here, benchmarks aside, that publish something."""
    publishers = [path for path in HERE.rglob("*.py") if " publish(" in path.read_text(encoding="utf-8")]
    return sorted({Path(path.relative_to(HERE).parts[0]).stem for path in publishers} - NOT_FIGURES)


def run(arguments: list[str], script: str) -> bool:
    started = time.perf_counter()
    command = [sys.executable, "-m", f"experiments.{script}", *arguments]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=HERE.parent, env=environment, capture_output=True, text=True)
    verdict = "FAILED" if done.returncode else "done"
    print(f"== {script}: {verdict} in {time.perf_counter() - started:.0f} s\n{done.stdout}{done.stderr}", flush=True)
    return not done.returncode


def main(argv: Sequence[str] | None = None) -> None:
    parser, known = option_parser(__doc__), figure_scripts()
    parser.add_argument("scripts", nargs="*", metavar="SCRIPT", help=f"by default all: {', '.join(known)}")
    options = parser.parse_args(argv)
    if unknown := set(options.scripts) - set(known):
        parser.error(f"no such script: {', '.join(sorted(unknown))}")
    scripts = [script for script in dict.fromkeys([*LONGEST, *known]) if script in (options.scripts or known)]
    arguments = ["--quick"] * options.quick + (["--output", str(options.output.resolve())] if options.output else [])
    shared = [script for script in scripts if script not in TIMED]
    with ThreadPoolExecutor(2) as pool:
        passed = dict(zip(shared, pool.map(partial(run, arguments), shared), strict=True))
    passed |= {script: run(arguments, script) for script in scripts if script in TIMED}
    if not all(passed.values()):
        raise SystemExit(f"failed: {', '.join(script for script in passed if not passed[script])}")


if __name__ == "__main__":
    main()
