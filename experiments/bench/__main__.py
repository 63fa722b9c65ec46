"""Run every benchmark, one at a time and each in a process of its own. The machine should be idle."""

import pkgutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from experiments.common import option_parser

HERE = Path(__file__).parent


def main(argv: Sequence[str] | None = None) -> None:
    known = [module.name for module in pkgutil.iter_modules([str(HERE)]) if not module.name.startswith("_")]
    parser = option_parser(__doc__)
    parser.add_argument("scripts", nargs="*", metavar="SCRIPT", help=f"by default all: {', '.join(known)}")
    options = parser.parse_args(argv)
    arguments = ["--quick"] * options.quick + (["--output", str(options.output.resolve())] if options.output else [])
    failed = []
    for script in options.scripts or known:
        print(f"== {script}", flush=True)
        command = [sys.executable, "-m", f"experiments.bench.{script}", *arguments]
        if subprocess.run(command, cwd=HERE.parent.parent).returncode:
            failed.append(script)
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
