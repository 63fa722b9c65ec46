"""The command line: a thin layer over the Python interface.

A command checks its outputs, loads a model, reads the files, calls the model and writes the result:

    def dwell_times(model_file: ModelFile, inputs: Inputs, output: Output = None) -> None:
        model, data = load_and_read(model_file, inputs, output)
        write_result(data.apply(model.dwell_times), output)

So that ``mmlseq --help`` answers at once, nothing that loads NumPy or pandas is imported before a command runs. The
names of ``mmlseq`` itself load on first use; any other such import goes inside the function.
"""

import atexit
import gc
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import typer

from mmlseq import __version__
from mmlseq.base.errors import InputError, Notice
from mmlseq.cli.commands import (
    associating,
    chains,
    classifying,
    demo,
    effects,
    examining,
    fitting,
    predicting,
    proteins,
    regimes,
    showing,
    simulations,
    visits,
)
from mmlseq.cli.groups import with_groups_spread
from mmlseq.cli.output import tell
from mmlseq.cli.stopping import discard, stop_signals, unfailing_stderr

_MODULES = [
    demo,
    fitting,
    classifying,
    showing,
    predicting,
    examining,
    effects,
    regimes,
    visits,
    chains,
    associating,
    proteins,
    simulations,
]

_MISTAKE = 2
_SIGNALLED = 128  # to which a shell adds the number of the signal
_BROKEN_PIPE = 141


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"mmlseq {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Find the classes in sequential data by Minimum Message Length. Try `mmlseq demo` first."""


def build_app() -> typer.Typer:
    """Every command, named after its function. A trailing underscore is dropped, for names such as ``filter``."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for module in _MODULES:
        for command in module.COMMANDS:
            name = command.__name__.rstrip("_").replace("_", "-")
            app.command(name)(with_groups_spread(command))
    return app


def main() -> None:
    # Imports make many objects and no garbage. Looking for some, then and at exit, took a fifth of a small fit's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.exit(execute(sys.argv[1:]))


def execute(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    with warnings.catch_warnings(), unfailing_stderr(), stop_signals() as received:
        warnings.simplefilter("default", Notice)
        warnings.showwarning = _show_warning
        status = _status_of(partial(_run, list(arguments) or ["--help"]))
        if flush_status := _status_of(sys.stdout.flush):
            discard(sys.stdout)
    if received:
        return _SIGNALLED + received[0]
    return status or flush_status


def _run(arguments: list[str]) -> None:
    command = typer.main.get_command(build_app())
    with command.make_context("mmlseq", arguments) as context:
        command.invoke(context)


def _status_of(step: Callable[[], object]) -> int:
    try:
        step()
    except typer.Exit as stop:
        return stop.exit_code
    except BrokenPipeError:
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        return _SIGNALLED + signal.SIGINT
    except (InputError, OSError, MemoryError, typer.TyperException) as error:
        tell(f"error: {_explain(error)}")
        return _MISTAKE
    return 0


def _explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "there is not enough memory for this job"
    if isinstance(error, typer.TyperException) and (context := getattr(error, "ctx", None)):
        return f"{error.format_message().rstrip('.')} (see '{context.command_path} --help')"
    return str(error)


def _show_warning(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
    kind = "note" if issubclass(category, Notice) else "warning"
    tell(f"{kind}: {message}")
