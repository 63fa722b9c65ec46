"""Saying why the first run is slow."""

import sys

from numba.core import event

COMPILING = "mmlseq: compiling the kernels, which takes up to about 15 s; later runs load them from a cache"


class _Announcer(event.Listener):
    """numba reports a compilation only when its cache has failed it."""

    announced = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith("mmlseq."):
            self.announced = True
            print(COMPILING, file=sys.stderr, flush=True)

    def on_end(self, compilation: event.Event) -> None:
        """There is nothing more to say."""


def announce_compiling() -> None:
    event.register("numba:compile", _Announcer())
