"""Running serial kernels on several threads. Unlike numba's own threading, this survives a fork."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from mmlseq.kernels.lanes import aligned_empty

Task = TypeVar("Task")

_local = threading.local()


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix=f"mmlseq-{process}")


def in_parallel(work: Callable[[Task], None], tasks: Sequence[Task], threads: int) -> None:
    """The first task to fail raises its error. The caller's thread takes its share, rather than wake one more."""
    for start in range(0, len(tasks), threads):
        first, *others = tasks[start : start + threads]
        futures = [_pool(os.getpid(), threads - 1).submit(work, task) for task in others]
        work(first)
        for future in futures:
            future.result()


def scratch(purpose: str, size: int) -> np.ndarray:
    """This thread's working memory. It is kept, since touching fresh pages costs more than a small sweep."""
    if len(getattr(_local, purpose, ())) < size:
        setattr(_local, purpose, aligned_empty(size + size // 4))
    return getattr(_local, purpose)
