"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

# numba checks only a function's own file for changes, so every cache entry is named after the whole folder.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]
# fastmath=True would delete the tests for infinity that impossible paths rely on.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}


class _ForgivingCache(FunctionCache):
    """A damaged entry, or a full disk, costs only the time to compile again."""

    def load_overload(self, *signature: Any) -> Any:
        try:
            return super().load_overload(*signature)
        except Exception:  # unpickling a damaged file can raise nearly anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(*compiled)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """An entry point, called from Python. It releases the GIL and is cached on disk."""
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no cache folder is writable
        compiled._cache = _ForgivingCache(function)
    return compiled


def bare_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that makes no arrays, and so need not count references to them."""
    return kernel(function, _nrt=False)


def routine(function: Callable[..., Any]) -> Any:
    """A part of a kernel. It neither makes nor returns arrays, so it can skip their atomic reference counts."""
    return numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function)


def allocating(function: Callable[..., Any]) -> Any:
    """A part of a kernel that makes arrays."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A routine that is too short to be worth a call."""
    return numba.njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def spliced(function: Callable[..., Any]) -> Any:
    """A routine that one other calls, just once. numba would otherwise optimise all that it calls twice over.

    In a kernel that counts references it does so too, so it should then run only once for each block.
    """
    return numba.njit(_nrt=False, inline="always", **_OPTIONS)(function)
