"""A fit's result outlives a signal, a closed terminal and a full disk."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import mmlseq
from experiments.surprises import simulated_visits
from mmlseq.model import storage
from mmlseq.search.descent import Descent
from mmlseq.search.record import Record
from tests.cli_runner import run
from tests.walk import fitted_walk, walk_rows

pytest.importorskip("termios")  # Windows has neither these signals nor such terminals

FIT = ["fit", "walk.csv", "--sequence", "id", "--real", "speed"]
# Each command that fits, the file that it saves, and some words that it prints.
COMMANDS = {
    "fit": ([*FIT, "-o", "out.json"], "out.json", "order 1"),
    "chains": (["chains", "visits.csv", "-o", "out.json"], "out.json", "typical"),
    "surprises": (["surprises", "visits.csv", "--grow", "--save-model", "out.json"], "out.json", "prefix"),
    "revise": (["revise", "m.json", "walk.csv", "-o", "out.json"], "out.json", "2 classes"),
    "counts": (["counts", "m.json", "walk.csv", "--counts", "2,3", "-o", "out"], "out/2-classes.json", "total"),
    "demo": (["demo", "--max-classes", "2", "-o", "out"], "out/model.json", "one class"),
}

# The terminal closes in mid-search. Only if it controls the process does the system also send SIGHUP.
CLOSING_TERMINAL = """
import os, sys
from mmlseq.cli import main
from mmlseq.search.record import Record

terminal, screen = os.openpty()
os.login_tty(screen) if sys.argv.pop() == "controlling" else (os.dup2(screen, 1), os.dup2(screen, 2))
check_time = Record.check_time

def close(record):
    if Record.check_time is close and record.shortest and record.best.n_classes > 1:
        Record.check_time = check_time
        os.close(terminal)

Record.check_time = close
main()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mmlseq.write_table(walk_rows(), "walk.csv")
    mmlseq.write_table(simulated_visits(200, 0), "visits.csv")
    fitted_walk().save("m.json")
    few = mmlseq.example_proteins().head(300)
    monkeypatch.setattr(mmlseq, "example_proteins", lambda: few)


@pytest.fixture(autouse=True)
def default_handlers():
    """The tests may themselves run under nohup."""
    before = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGHUP, signal.SIGTERM)}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def send(monkeypatch, number, owner, method, when=lambda *_: True):
    """Send this process a signal whenever the method is called and the condition holds."""
    original = getattr(owner, method)

    def signalling(*arguments):
        if when(*arguments):
            assert signal.getsignal(number) != signal.SIG_DFL, "the signal would kill the process"
            signal.raise_signal(number)
        return original(*arguments)

    monkeypatch.setattr(owner, method, signalling)


def has_split(record):
    return bool(record.shortest) and record.best.n_classes > 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_signal_saves_and_prints_the_best_so_far(monkeypatch, command, number):
    arguments, file, words = COMMANDS[command]
    if command == "revise":
        send(monkeypatch, number, Descent, "step")
    elif command == "counts":
        send(monkeypatch, number, Record, "check_time", lambda record: record.settings.n_classes == 3)
    else:
        send(monkeypatch, number, Record, "check_time", lambda record: command == "chains" or has_split(record))
    result = run(*arguments, status=128 + number)
    assert words in result.out and f"the best model so far is in {file}" in result.err
    assert mmlseq.load(file).stopped == ("converged" if command == "counts" else "interrupted")
    assert signal.getsignal(number) == signal.SIG_DFL


def test_a_second_signal_does_not_cut_the_save_short(monkeypatch):
    send(monkeypatch, signal.SIGTERM, Record, "check_time", has_split)
    send(monkeypatch, signal.SIGHUP, storage, "write")
    run(*FIT, "-o", "out.json", status=143)
    assert mmlseq.load("out.json").n_classes == 2


def test_under_nohup_the_fit_goes_on(monkeypatch):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    send(monkeypatch, signal.SIGHUP, Record, "check_time")
    assert run(*FIT, "--json").json["stopped"] == "converged"


@pytest.mark.parametrize(("kind", "stopped"), [("controlling", "interrupted"), ("disowned", "converged")])
def test_a_terminal_that_closes_under_the_progress_line_loses_nothing(kind, stopped):
    command = [sys.executable, "-c", CLOSING_TERMINAL, *FIT, "-o", "out.json", kind]
    done = subprocess.run(command, env=os.environ | {"TERM": "xterm"}, timeout=120)
    assert done.returncode == (129 if kind == "controlling" else 2)
    model = mmlseq.load("out.json")
    assert (model.stopped, model.n_classes) == (stopped, 2)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_model_that_cannot_be_saved_is_printed(monkeypatch, command):
    def full_disk(path, document):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    arguments, file, words = COMMANDS[command]
    monkeypatch.setattr(storage, "write", full_disk)
    result = run(*arguments, status=2)
    assert words in result.out and f"{file}: No space left" in result.err


def test_a_model_whose_folder_became_a_file_is_printed_whole(monkeypatch):
    monkeypatch.setattr(Record, "check_time", lambda _: Path("models").touch())
    summary = run(*FIT, "-o", "models/out.json", "--json", status=2).json
    assert summary["n_classes"] == len(summary["transitions"]) == 2
