"""Keeping what a fit has found, when the command is stopped, its terminal closes or a file cannot be saved."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any, Self, TextIO, TypeVar

from mmlseq.base.errors import InputError, Interrupted
from mmlseq.cli.output import tell

Found = TypeVar("Found")

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Keeper:
    """A block that fits, saves and prints. An interruption or a failed save ends the command only after the block."""

    def __init__(self) -> None:
        self.interrupted = False
        self._saved: list[str] = []
        self._failures: list[Exception] = []

    def __enter__(self) -> Self:
        return self

    def fit(self, call: Callable[..., Found], /, *arguments: Any, **keywords: Any) -> Found:
        """What the call returns or, if it is interrupted, the best that it had found."""
        try:
            return call(*arguments, **keywords)
        except Interrupted as interruption:
            self.interrupted = True
            return interruption.model

    def save(self, write: Callable[[str], object], path: str | None) -> None:
        """Write a file, if one was asked for."""
        if path is None:
            return
        try:
            write(path)
            self._saved.append(path)
        except (OSError, InputError) as failure:
            self._failures.append(failure)

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if self._failures:
            raise self._failures[0]
        if self.interrupted and self._saved:
            tell(f"interrupted; the best model so far is in {', '.join(self._saved)}")
        elif self.interrupted:
            tell("interrupted; this is the best model so far")
        if self.interrupted and error is None:
            raise KeyboardInterrupt


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """Let SIGTERM and SIGHUP act as Ctrl-C does. Yields a list, to which each that arrives is added."""
    received: list[int] = []

    def interrupt(number: int, frame: Any) -> None:
        received.append(number)
        if len(received) == 1:  # they often come in pairs, and the second must not cut the saving short
            raise KeyboardInterrupt

    may_listen = threading.current_thread() is threading.main_thread()
    # Under nohup, SIGHUP stays ignored.
    fatal = [number for number in _STOP_SIGNALS if may_listen and signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, interrupt)
    try:
        yield received
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def discard(stream: TextIO) -> None:
    """Send the rest of a stream that has failed nowhere, or Python's last flush would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Unfailing:
    """A stream that drops what it cannot write."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            discard(self._stream)
        return len(text)

    def flush(self) -> None:
        self.write("")


def unfailing_stderr() -> redirect_stderr[Any]:
    """A block in which progress that has nowhere to go, as once the terminal has closed, does not end the fit."""
    return redirect_stderr(sys.stderr and _Unfailing(sys.stderr))
