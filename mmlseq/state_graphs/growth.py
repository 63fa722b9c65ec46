"""The analyst's loop, run automatically: surprising prefixes propose states, and the message length decides."""

import contextlib
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import Interrupted, notify
from mmlseq.criticism.prefixes import DEFAULT_MAX_LENGTH, Hidden, Visits, check_epsilon, surprises
from mmlseq.model.model import Model
from mmlseq.readers.state_graphs import StateGraph
from mmlseq.search.descent import Fit
from mmlseq.search.record import OutOfTime, Record, Settings
from mmlseq.state_graphs.edits import proposals
from mmlseq.state_graphs.fitting import Fitter, Machine

_LEAST_ERRORS = 2.5  # a prefix that is off by fewer sampling errors proposes nothing
_LEAST_INTEREST = 1e-3
_PATIENCE = 10  # prefixes in a row whose proposals are all rejected


@dataclass(frozen=True, eq=False)
class Growth:
    """What `grow_state_graph` found.

    Attributes
    ----------
    model, graph
        The final model and its graph.
    shortest : Model
        The model that message length alone chose, before any target was pursued.
    steps : DataFrame
        Each accepted proposal: its ``prefix``, that prefix's ``interest``, the new ``states``, the ``nits`` by which
        the message changed, and whether it was ``forced`` by the target.
    """

    model: Model
    graph: StateGraph
    shortest: Model
    steps: pd.DataFrame

    @property
    def target_cost(self) -> float:
        """Nits by which reaching the target lengthened the message."""
        return self.model.message_length.total - self.shortest.message_length.total

    def __repr__(self) -> str:
        return (
            f"<Growth: {self.model.n_classes} states, {self.model.message_length!r}; target {self.target_cost:+,.1f}>"
        )


class _Grower:
    def __init__(self, fitter: Fitter, settings: Settings) -> None:
        self.fitter, self.record = fitter, Record(settings)
        self.visits = Visits.of(fitter.column, fitter.source.sequences, fitter.symbols)
        self.codes = {symbol: code for code, symbol in enumerate(fitter.symbols)}
        machine, fit = fitter.first(settings.seed)
        self.machine = replace(machine, cost=math.log(2))  # the bit that ends the list of edits
        self.fit = replace(fit, parts=fit.parts | {"structure": fit.parts["structure"] + math.log(2)})
        self.record.note("start", self.fit, True)
        self.steps: list[tuple[Any, ...]] = []
        self.rejected: set[tuple[Any, ...]] = set()
        self.stopped, self.capped = "converged", False

    def surprises(self, epsilon: float) -> pd.DataFrame:
        machine = self.machine
        hidden = Hidden(self.fitter.symbols, machine.arrows[-1], machine.emissions[:, :-1], machine.arrows[:-1])
        return surprises(hidden, self.visits, epsilon, DEFAULT_MAX_LENGTH)

    def shorten(self) -> None:
        """Accept proposals while they shorten the message."""
        failures, epsilon = 0, max(_LEAST_INTEREST, 3 / self.fitter.problem.data.n_sequences)
        while failures < _PATIENCE:
            table = self.surprises(epsilon)
            table = table.assign(errors=table["interest"] / table["error"]).query(f"errors >= {_LEAST_ERRORS}")
            for row, offers in self._offers(table.sort_values("errors", ascending=False, kind="stable"), self.rejected):
                if self._consider(row, offers, forced=False):
                    failures = 0
                    break
                self.rejected.add(row.prefix)
                if (failures := failures + 1) == _PATIENCE:
                    break
            else:
                break

    def reach(self, epsilon: float) -> None:
        """Give the worst prefix a path of its own, whatever that costs, until none is off by ``epsilon``."""
        while offer := next(self._offers(self.surprises(epsilon), set()), None):
            row, offers = offer
            self._consider(row, offers, forced=True)

    def _offers(self, table: pd.DataFrame, skipped: set[tuple[Any, ...]]) -> Iterator[tuple[Any, list[Machine]]]:
        for row in table.itertuples():
            if row.prefix not in skipped:
                offers = list(proposals(self.machine, [self.codes[s] for s in row.prefix], self.fitter.symbols))
                allowed = [offer for offer in offers if len(offer.names) <= self.record.settings.most]
                self.capped |= len(allowed) < len(offers)
                if allowed:
                    yield row, allowed

    def _consider(self, row: Any, offers: list[Machine], forced: bool) -> bool:
        fits: list[tuple[Machine, Fit]] = []
        for offer in offers:
            self.record.check_time()
            fits.append(self.fitter.fit(offer, 30, 0.05))
        machine, fit = min(fits, key=lambda pair: pair[1].length)
        shorter = fit.length < self.fit.length
        if forced and not shorter:
            machine, fit = fits[-1]
        self.record.note("split", fit, shorter or forced)
        if shorter or forced:
            added = machine.names[len(self.machine.names) :]
            self.steps.append((row.prefix, row.interest, added, fit.length - self.fit.length, not shorter))
            self.machine, self.fit = machine, fit
        return shorter

    @contextlib.contextmanager
    def in_time(self) -> Iterator[None]:
        try:
            yield
        except OutOfTime:
            self.stopped = "time limit"
        except KeyboardInterrupt:
            self.stopped = "interrupted"

    def model(self) -> Model:
        return self.fitter.model(self.machine, self.fit, self.record.moves, self.stopped)


def grow_state_graph(
    visits: Any,
    graph: StateGraph | str | None = None,
    *,
    target: float | None = None,
    symbol: Hashable = "symbol",
    sequence: Hashable | None = "session",
    lengths: ArrayLike | None = None,
    max_classes: int | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    time_limit: float | None = None,
) -> Growth:
    """Add the states that surprising prefixes call for, while they shorten the message. Each is paid for.

    Parameters
    ----------
    visits, graph, symbol, sequence, lengths, seed, threads
        As for `fit_state_graph`. The graph is where growth begins.
    target : float, optional
        Then go on until no prefix is off by this much, even if the message grows.
    max_classes : int, optional
        A cap on the states (200 by default).
    time_limit : float, optional
        Seconds after which the graph so far is returned.

    Returns
    -------
    Growth
    """
    if target is not None:
        check_epsilon(target)
    settings = Settings(max_classes=max_classes, seed=seed, time_limit=time_limit)
    grower = _Grower(Fitter(visits, graph, symbol, sequence, lengths, threads), settings)
    with grower.in_time():
        grower.shorten()
    shortest = grower.model()
    if target is not None and grower.stopped != "interrupted":
        with grower.in_time():
            grower.reach(target)
    steps = pd.DataFrame(grower.steps, columns=["prefix", "interest", "states", "nits", "forced"])
    growth = Growth(grower.model(), grower.fitter.graph_of(grower.machine), shortest, steps)
    if grower.stopped == "interrupted":
        raise Interrupted(growth)
    cause = "time ran out" if grower.stopped != "converged" else "max_classes was reached" if grower.capped else ""
    if target is not None and len(left := grower.surprises(target)):
        notify(f"a prefix is still off by {left['interest'][0]:.3g}: {cause or 'the sequences are too few'}")
    elif cause:
        notify(f"{cause}; this is the best graph so far")
    return growth
