"""Saying why the first run is slow."""

import gc
import sys

from numba.core import event

from mmlseq.kernels.sweep import sweep

COMPILING = "mmlseq: compiling the kernels, which takes up to about 20 s; later runs load them from a cache"


class _Compilations(event.Listener):
    """numba reports a compilation only when its cache has failed it. Any kernel but the sweep takes under a second."""

    _collecting = False

    def on_start(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"] is sweep:
            print(COMPILING, file=sys.stderr, flush=True)
            # The compiler makes millions of objects that all stay alive, so looking for garbage only slows it.
            self._collecting = gc.isenabled()
            gc.disable()

    def on_end(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"] is sweep and self._collecting:
            gc.enable()


def announce_compiling() -> None:
    event.register("numba:compile", _Compilations())
