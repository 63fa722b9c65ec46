"""Running tasks on the active Dask client or, if there is none, on Dask's default scheduler."""

import logging
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import dask
import psutil
from dask.delayed import Delayed
from distributed import Client, Future, KilledWorker, LocalCluster, Worker, WorkerPlugin, get_client, get_worker, wait
from distributed.system import MEMORY_LIMIT

from mmlseq.base.errors import InputError, notify
from mmlseq.distributed.partitions import task
from mmlseq.kernels.threads import available_threads

_CONNECTION_SECONDS = 10


def compute(tasks: Sequence[Any]) -> list[Any]:
    # Fusing tasks would give one key different meanings in different graphs.
    return list(dask.compute(*tasks, optimize_graph=False))


def memory_in_use() -> float:
    """This process's share of the memory that it is allowed."""
    try:
        limit = get_worker().memory_manager.memory_limit
    except ValueError:
        limit = None
    return psutil.Process().memory_info().rss / (limit or MEMORY_LIMIT)


class Workers:
    """Whatever runs the tasks. ``slots`` has a worker's address, or None, for each thread."""

    def __init__(self) -> None:
        try:
            self.client: Client | None = get_client()
        except ValueError:
            self.client = None
        threads = self.client.nthreads() if self.client else {}
        if self.client and not threads:
            notify("the Dask cluster has no workers yet; waiting for one")
            self.client.wait_for_workers(1)
            threads = self.client.nthreads()
        turns = sorted((turn, address) for address, count in threads.items() for turn in range(count))
        self.slots: list[str | None] = [address for _, address in turns] or [None] * available_threads()
        some = self.client.scheduler_info()["workers"].values() if self.client else ()
        shares = [(worker["memory_limit"] or MEMORY_LIMIT) / worker["nthreads"] for worker in some]
        self.thread_bytes = int(min(shares, default=MEMORY_LIMIT / available_threads()))
        self._latest: list[Future] = []

    def preferring(self, number: int) -> Any:
        """A context in which tasks are dealt to the threads in turn. Any worker may stand in for one that dies."""
        address = self.slots[number % len(self.slots)]
        return dask.annotate(workers=[address], allow_other_workers=True) if address else nullcontext()

    def hold(self, tasks: list[Delayed], n_bytes: int) -> list[Any]:
        """Keep the tasks' results. One process cannot spill, so there what is too large is read again when needed."""
        if self.client is None:
            return list(dask.persist(*tasks, optimize_graph=False)) if n_bytes < MEMORY_LIMIT / 2 else tasks
        futures = self.client.compute(tasks, optimize_graph=False)
        wait(futures)
        for future in futures:
            if future.status == "error":
                future.result()
        return futures

    def map(self, function: Callable[..., Any], held: list[Any], *arguments: list[Any]) -> list[Any]:
        """``function(held[i], *[argument[i] ...])`` for each i, in order."""
        jobs = [_Job(function, own) for own in zip(*arguments, strict=True)]
        if self.client is None or not isinstance(held[0], Future):
            return compute([task(visit, item, job=job) for item, job in zip(held, jobs, strict=True)])
        # Releasing the last round's futures only now keeps that message from delaying this round's.
        self._latest = self.client.map(visit, held, jobs, pure=False)
        return self.client.gather(self._latest)


class _Job:
    """A call that Dask does not look inside."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.function = function
        self.arguments = arguments


def visit(item: Any, job: _Job) -> Any:
    return job.function(item, *job.arguments)


class _OutlastInterrupt(WorkerPlugin):
    """A signal to stop reaches every process of the job, but the workers are needed to price the best model so far."""

    def setup(self, worker: Worker) -> None:
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), signal.SIG_IGN)


@contextmanager
def cluster(workers: int | None = None, scheduler: str | None = None, **options: Any) -> Iterator[Client]:
    """A client of a running scheduler, or of single-thread worker processes that listen only on this machine."""
    try:
        with _client(workers, scheduler, options) as client:
            yield client
    except KilledWorker:
        raise InputError("workers keep dying, probably for want of memory; use fewer, or smaller row groups") from None


@contextmanager
def _client(workers: int | None, scheduler: str | None, options: dict[str, Any]) -> Iterator[Client]:
    if scheduler is not None:
        try:
            client = Client(scheduler, timeout=_CONNECTION_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
        with client:
            yield client
        return
    local: dict[str, Any] = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    local["silence_logs"] = logging.CRITICAL  # a task's error reaches the client, and need not be logged as well
    with LocalCluster(n_workers=workers, threads_per_worker=1, **local | options) as started, Client(started) as client:
        client.register_plugin(_OutlastInterrupt())
        yield client
