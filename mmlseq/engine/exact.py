"""Passes that work in logs, row by row: for filters, and for whatever the fast kernel's scaling cannot vouch for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mmlseq.engine.cuts import BACKWARD, FORWARD
from mmlseq.engine.passes import Pass
from mmlseq.engine.tilting import tally_rows
from mmlseq.kernels.paths import add_log_counts, log_propagate
from mmlseq.kernels.sweep import FILTERED, GIVEN, STATISTICS


class ImpossibleRow(Exception):
    """No path of classes reaches this row of the shard."""

    def __init__(self, row: int) -> None:
        super().__init__(row)
        self.row = row


def log_of(probabilities: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def _propagate(
    log_densities: np.ndarray, restarts: np.ndarray, matrices: np.ndarray, fresh: np.ndarray, incoming: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    messages = np.empty((len(log_densities) + 1, len(fresh)))
    masses = np.empty(len(log_densities))
    arrays = (np.array(array, order="C") for array in (log_densities, restarts, matrices, fresh, incoming))
    return messages, masses, log_propagate(*arrays, messages, masses)


def _forward_block(
    run: Pass, model: int, block: int, incoming: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A block's log densities, its log predictions (with one for the row after), and each row's log mass."""
    first, end = run.shard.edges[block : block + 2]
    steps = run.states.steps(run.shard.drivers[first:end], model)
    densities = run.state_log_densities(model, block)
    restarts = run.shard.restarts[first : end + 1]
    predicted, masses, stuck = _propagate(densities, restarts, steps, log_of(run.states.initial[model]), incoming)
    if stuck >= 0:
        raise ImpossibleRow(int(first + stuck))
    return densities, predicted, masses


class Forward(NamedTuple):
    """One block of a forward pass. All but ``rows`` are logs."""

    rows: slice
    densities: np.ndarray  # (rows, states)
    predicted: np.ndarray  # (rows + 1, states): each row's state given the rows before it, and then the next row's
    masses: np.ndarray  # (rows,): each row's density given the rows before it

    @property
    def filtered(self) -> np.ndarray:
        return self.predicted[:-1] + self.densities - self.masses[:, None]


def forward_blocks(run: Pass, model: int, incoming: np.ndarray | None = None) -> Iterator[Forward]:
    message = log_of(run.states.initial[model]) if incoming is None else incoming
    for block in range(len(run.shard.blocks)):
        forward = Forward(slice(*run.shard.edges[block : block + 2]), *_forward_block(run, model, block, message))
        message = forward.predicted[-1].copy()
        yield forward


def exact_pass(run: Pass, model: int, stage: int) -> None:
    """Replace one model's results in a pass. Only a message for each block is stored, not one for each row."""
    weights = run.shard.weights
    messages = [_received(run, model, 0, FORWARD, log_of(run.states.initial[model]))]
    log_likelihood = 0.0
    for forward in forward_blocks(run, model, messages[0]):
        messages.append(forward.predicted[-1].copy())
        log_likelihood += (forward.masses if weights is None else forward.masses * weights[forward.rows]).sum()
        if len(run.log_densities):
            run.log_densities[forward.rows] = forward.masses
        if stage == FILTERED and len(run.kept):
            run.kept[forward.rows] = np.exp(forward.filtered)
    run.restart(model)
    run.set_log_likelihood(model, log_likelihood)
    following = _received(run, model, -1, BACKWARD, np.zeros(run.n_states))
    if stage != FILTERED:
        for block in reversed(range(len(run.shard.blocks))):
            following = _smooth_block(run, model, block, messages[block], following, stage)
    if len(run.incoming):
        run.outgoing[model, -1, FORWARD] = messages[-1]
        run.outgoing[model, 0, BACKWARD] = following


def _received(run: Pass, model: int, block: int, direction: int, default: np.ndarray) -> np.ndarray:
    """The message from a neighbouring shard, if there is one."""
    if not len(run.incoming) or np.isnan(run.incoming[model, block, direction]).any():
        return default
    return run.incoming[model, block, direction]


def _smooth_block(
    run: Pass, model: int, block: int, before: np.ndarray, following: np.ndarray, stage: int
) -> np.ndarray:
    """Go back through a block, given the messages from either side. Returns the one for the block before."""
    first, end = run.shard.edges[block : block + 2]
    restarts = run.shard.restarts[first : end + 1]
    steps = run.states.steps(run.shard.drivers[first:end], model)
    densities, predicted, _ = _forward_block(run, model, block, before)
    extended = np.vstack([densities, following])
    even = np.zeros(run.n_states)
    flipped, masses, stuck = _propagate(extended[::-1], np.r_[True, restarts[::-1]], steps[::-1].mT, even, even)
    if stuck >= 0:
        raise ImpossibleRow(int(end - stuck))
    backward = flipped[-2::-1]
    arriving = extended + backward - masses[::-1, None]
    joint = predicted[:-1] + densities
    scale = np.logaddexp.reduce(joint + backward[:-1], axis=1, keepdims=True)
    memberships = np.exp(joint + backward[:-1] - scale)
    if len(run.kept):
        run.kept[first:end] = memberships
    if stage == STATISTICS:
        run.sweep_block(model, block, GIVEN, kept=memberships)
        _tally_starts(run, model, slice(first, end), memberships)
    if stage == STATISTICS and run.hypotheses.order:
        counts = np.zeros(steps.shape)
        add_log_counts(joint - scale, np.ascontiguousarray(arriving[1:]), log_of(steps), ~restarts[1:], counts)
        _tally_steps(run, model, slice(first, end), counts, steps)
    return arriving[0]


def _tally_starts(run: Pass, model: int, rows: slice, memberships: np.ndarray) -> None:
    if not len(run.starts.slopes):
        return
    shard = run.shard
    drivers = shard.drivers[rows]
    weights = np.ones(len(drivers)) if shard.weights is None else shard.weights[rows]
    seen = memberships * (weights * (shard.restarts[rows] | (not run.hypotheses.order)))[:, None]
    terms = drivers[:, len(shard.layout.drivers.transitions) :]
    tally_rows(run.starts, run.place_of(model), terms, seen[:, None], run.states.starts(drivers, model)[:, None], 0.0)


def _tally_steps(run: Pass, model: int, rows: slice, counts: np.ndarray, steps: np.ndarray) -> None:
    if not len(run.steps.slopes):
        run.counts[run.place_of(model)] += counts[0]
        return
    classes = np.arange(run.n_states) // run.states.per_class
    staying = (steps * (classes[:, None] == classes)).sum(2, keepdims=True)
    terms = run.shard.drivers[rows, : len(run.shard.layout.drivers.transitions)]
    tally_rows(run.steps, run.place_of(model), terms, counts, steps, staying)
