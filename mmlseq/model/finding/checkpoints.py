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
from mmlseq.engine.dynamics import Independent, Markov
from mmlseq.engine.fingerprint import Fingerprint
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.problem import Problem
from mmlseq.engine.tables import Source
from mmlseq.engine.tilts import ByCell, no_tilts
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
        self._path = path
        self._listener = listener
        self._data = data
        self._request = {name: _digest(value) for name, value in request.items()}
        self._searches: dict[str, tuple[Hypotheses, int]] = {}
        self._begun: Counter[str] = Counter()
        self._current = ""
        self._due = -math.inf
        self._changed = False
        self._layout: Any = None
        self._chain: Any = None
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
                self._searches[key] = _hypothesis_of(arrays), int(n_rows)
        notify(f"resuming from {self._path}")

    def resume(self, problem: Problem, settings: Settings) -> tuple[Hypotheses, int] | None:
        attributes = [(a.name, type(a.family).__name__, a.family.n_parameters) for a in problem.layout.attributes]
        kind = _digest(
            [attributes, problem.constraints.are_none, problem.data.n_rows, replace(settings, time_limit=None)]
        )
        self._layout = problem.layout
        self._chain = problem.chain
        self._begun[kind] += 1
        self._current = f"{kind}-{self._begun[kind]}"
        if (saved := self._searches.get(self._current)) and not _is_whole(saved[0], problem):
            raise InputError(f"{self._path}: the checkpoint is damaged; delete it")
        return saved

    def __call__(self, move: Move, best: Fit) -> None:
        # A search notes its start on all the rows, even if it then goes to a sample.
        same_kind = best.problem.layout is self._layout and best.problem.chain is self._chain
        if move.move != "start" and same_kind and best.hypothesis is not self._searches.get(self._current, [None])[0]:
            self._searches[self._current] = best.hypothesis, round(best.sums.masses.sum())
            self._changed = True
        if time.monotonic() >= self._due:
            self.write()
        self._listener(move, best)

    def write(self) -> None:
        if not self._changed:
            return
        started = time.monotonic()
        searches = {key: [_arrays_of(hypothesis), n_rows] for key, (hypothesis, n_rows) in self._searches.items()}
        document = {"kind": "checkpoint", "request": self._request, "data": self._data, "searches": searches}
        storage.write(self._path, document)
        self._due = started + min((time.monotonic() - started) / _WRITING_SHARE, 60)
        self._changed = False


def _digest(value: Any) -> str:
    # At this width, sets and mappings are written in sorted order.
    return hashlib.sha256(pprint.pformat(value, width=1).encode()).hexdigest()[:16]


def _arrays_of(hypothesis: Hypotheses) -> storage.Document:
    dynamics = hypothesis.dynamics
    return {
        "parameters": hypothesis.parameters,
        "significant": hypothesis.significant,
        "initial": dynamics.initial,
        "transitions": getattr(dynamics, "transitions", None),
        "tied": getattr(dynamics, "tied", [False]),
        "dynamics": storage.dynamics_entry(dynamics),
        "roles": hypothesis.rule_numbers,
        "outlier_rates": hypothesis.outlier_rates,
        "tilts": None if hypothesis.tilts is None else vars(hypothesis.tilts),
    }


def _hypothesis_of(entry: storage.Document) -> Hypotheses:
    arrays: dict[str, Any] = {name: None if value is None else np.array(value) for name, value in entry.items()}
    chain = arrays["initial"], arrays["transitions"], arrays["tied"]
    dynamics = storage.dynamics_of(Independent(chain[0]) if chain[1] is None else Markov(*chain), entry.get("dynamics"))
    tilts = ByCell(*[np.array(array, float) for array in entry["tilts"].values()]) if entry.get("tilts") else None
    return Hypotheses(
        arrays["parameters"], arrays["significant"], dynamics, arrays["roles"], arrays.get("outlier_rates"), tilts
    )


def _is_whole(hypothesis: Hypotheses, problem: Problem) -> bool:
    n = np.size(hypothesis.dynamics.initial)
    layout = problem.layout
    shapes = [
        (hypothesis.parameters, (1, n, layout.n_parameters)),
        (hypothesis.significant, (1, n, len(layout.attributes))),
        (hypothesis.dynamics.initial, (1, n)),
        (hypothesis.rule_numbers, (1, n)),
    ]
    if layout.drivers or hypothesis.tilts is not None:
        saved: list[Any] = [None, None] if hypothesis.tilts is None else hypothesis.tilts.arrays()
        shapes += zip(saved, map(np.shape, no_tilts(layout.drivers, 1, n).arrays()), strict=True)
    if isinstance(hypothesis.dynamics, Markov):
        shapes += [(hypothesis.dynamics.transitions, (1, n, n)), (hypothesis.dynamics.tied, (1,))]
    return all(np.shape(array) == shape for array, shape in shapes)
