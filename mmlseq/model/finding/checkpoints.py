"""A file from which a fit that was killed carries on."""

import hashlib
import math
import pprint
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mmlseq.base.errors import InputError, notify
from mmlseq.base.files import PathLike
from mmlseq.engine.fingerprint import Fingerprint
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.problem import Problem
from mmlseq.engine.tables import Source
from mmlseq.model import storage
from mmlseq.search.descent import Fit
from mmlseq.search.record import Move, Settings

Listener = Callable[[Move, Fit], None]
_WRITING_SHARE = 0.05  # of the time, at most


@contextmanager
def checkpointing(
    path: PathLike | None, listener: Listener, source: Source, columns: list[Hashable], request: Mapping[str, Any]
) -> Iterator[Listener]:
    """Yield a listener that also keeps the file. ``request`` is whatever else, besides the data, decides the fit."""
    if path is None:
        yield listener
        return
    checkpoint = Checkpoint(path, listener, source.fingerprints(columns), request)
    try:
        yield checkpoint
    finally:
        checkpoint.write()


class Checkpoint:
    """The best hypothesis of each search in a fit. There are several if it chooses families or is given labels.

    A fit that resumes makes the same searches again, but each begins where it had got to.
    """

    def __init__(self, path: PathLike, listener: Listener, data: list[Fingerprint], request: Mapping[str, Any]) -> None:
        self._path, self._listener, self._data = path, listener, data
        self._request = {name: _digest(value) for name, value in request.items()}
        self._searches: dict[str, tuple[Hypotheses, int]] = {}
        self._begun: Counter[str] = Counter()
        self._current, self._due, self._changed = "", -math.inf, False
        if Path(path).exists():
            self._read()

    def _read(self) -> None:
        with storage.reading(self._path) as document:
            if document["kind"] != "checkpoint":
                raise InputError("this is a model, not a checkpoint; give another name, or use it as a start")
            for name, digest in self._request.items():
                if document["request"].get(name) != digest:
                    raise InputError(f"the checkpoint is of a fit that differs in {name}; delete it, or name another")
            saved = [Fingerprint(*pair) for pair in document["data"]]
            if not all(ours.matches(theirs, True) for ours, theirs in zip(self._data, saved, strict=True)):
                raise InputError("the checkpoint is of other data or sequences; delete it, or name another")
            for key, (arrays, n_rows) in document["searches"].items():
                fields = {name: None if array is None else np.array(array) for name, array in arrays.items()}
                self._searches[key] = Hypotheses(**fields), int(n_rows)  # type: ignore[arg-type]
        notify(f"resuming from {self._path}")

    def resume(self, problem: Problem, settings: Settings) -> tuple[Hypotheses, int] | None:
        attributes = [(a.name, type(a.family).__name__, a.family.n_parameters) for a in problem.layout.attributes]
        kind = _digest([attributes, problem.rules is None, problem.data.n_rows, replace(settings, time_limit=None)])
        self._begun[kind] += 1
        self._current = f"{kind}-{self._begun[kind]}"
        if (saved := self._searches.get(self._current)) and not _is_whole(saved[0], problem):
            raise InputError(f"{self._path}: the checkpoint is damaged; delete it")
        return saved

    def __call__(self, move: Move, best: Fit) -> None:
        # A search notes its start on all the rows, even if it then goes to a sample.
        if move.move != "start" and best.hypothesis is not self._searches.get(self._current, [None])[0]:
            self._searches[self._current] = best.hypothesis, round(best.sums.masses.sum())
            self._changed = True
        if time.monotonic() >= self._due:
            self.write()
        self._listener(move, best)

    def write(self) -> None:
        if not self._changed:
            return
        started = time.monotonic()
        searches = {key: [vars(hypothesis), n_rows] for key, (hypothesis, n_rows) in self._searches.items()}
        document = {"kind": "checkpoint", "request": self._request, "data": self._data, "searches": searches}
        storage.write(self._path, document)
        self._due, self._changed = started + min((time.monotonic() - started) / _WRITING_SHARE, 60), False


def _digest(value: Any) -> str:
    # At this width, sets and mappings are written in sorted order.
    return hashlib.sha256(pprint.pformat(value, width=1).encode()).hexdigest()[:16]


def _is_whole(hypothesis: Hypotheses, problem: Problem) -> bool:
    n, layout = np.size(hypothesis.initial), problem.layout
    shapes = {
        "parameters": (1, n, layout.n_parameters),
        "significant": (1, n, len(layout.attributes)),
        "initial": (1, n),
        "transitions": () if hypothesis.transitions is None else (1, n, n),
        "tied": (1,),
        "roles": (1, n),
    }
    return all(np.shape(getattr(hypothesis, name)) == shape for name, shape in shapes.items())
