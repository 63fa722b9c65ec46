"""Passes that work in logs, row by row: random paths, and whatever the fast kernel's scaling cannot vouch for."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mmlseq.engine.blocks import BACKWARD, FORWARD
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.passes import Pass
from mmlseq.kernels.paths import add_log_counts, draw_backward, log_propagate
from mmlseq.kernels.sweep import FILTERED, GIVEN, STATISTICS

if TYPE_CHECKING:
    from mmlseq.engine.shard import Shard


class ImpossibleRow(Exception):
    """No path of classes reaches this row of the shard."""

    def __init__(self, row: int) -> None:
        super().__init__(row)
        self.row = row


def chain_of(hypotheses: Hypotheses, model: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The start distribution and transition matrix. Independent rows are a chain whose rows are all the same."""
    initial = np.array(hypotheses.initial[model])
    if hypotheses.transitions is None:
        return initial, np.tile(initial, (len(initial), 1))
    return initial, np.array(hypotheses.transitions[model], order="C")


def log_of(probabilities: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def _propagate(
    log_densities: np.ndarray, restarts: np.ndarray, matrix: np.ndarray, fresh: np.ndarray, incoming: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    messages, masses = np.empty((len(log_densities) + 1, len(matrix))), np.empty(len(log_densities))
    arrays = (np.array(array, order="C") for array in (log_densities, restarts, matrix, fresh, incoming))
    return messages, masses, log_propagate(*arrays, messages, masses)


def _forward_block(
    run: Pass, model: int, block: int, incoming: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A block's log densities, its log predictions (with one for the row after), and each row's log mass."""
    first, end = run.shard.edges[block : block + 2]
    initial, transitions = chain_of(run.hypotheses, model)
    densities = run.class_log_densities(model, block)
    restarts = run.shard.restarts[first : end + 1]
    predicted, masses, stuck = _propagate(densities, restarts, transitions, log_of(initial), incoming)
    if stuck >= 0:
        raise ImpossibleRow(int(first + stuck))
    return densities, predicted, masses


def forward_blocks(
    run: Pass, model: int, incoming: np.ndarray | None = None
) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
    """For each block: its rows, their filtered log memberships, their log masses, and the message for the next row."""
    message = log_of(run.hypotheses.initial[model]) if incoming is None else incoming
    for block in range(len(run.shard.blocks)):
        densities, predicted, masses = _forward_block(run, model, block, message)
        message = predicted[-1].copy()
        yield slice(*run.shard.edges[block : block + 2]), predicted[:-1] + densities - masses[:, None], masses, message


def exact_pass(run: Pass, model: int, stage: int) -> None:
    """Replace one model's results in a pass. Only a message for each block is stored, not one for each row."""
    shard, n = run.shard, run.hypotheses.n_classes
    initial, transitions = chain_of(run.hypotheses, model)
    linked = len(run.incoming) > 0
    before = run.incoming[model, 0, FORWARD] if linked else np.full(n, np.nan)
    after = run.incoming[model, -1, BACKWARD] if linked else np.full(n, np.nan)
    messages, log_likelihood = [log_of(initial) if np.isnan(before).any() else before], 0.0
    for rows, filtered, masses, message in forward_blocks(run, model, messages[0]):
        messages.append(message)
        log_likelihood += (masses if shard.weights is None else masses * shard.weights[rows]).sum()
        if len(run.log_densities):
            run.log_densities[rows] = masses
        if stage == FILTERED and len(run.kept):
            run.kept[rows] = np.exp(filtered)
    run.restart(model)
    run.set_log_likelihood(model, log_likelihood)

    following = np.zeros(n) if np.isnan(after).any() else after
    for block in reversed(range(len(shard.blocks) if stage != FILTERED else 0)):
        first, end = shard.edges[block : block + 2]
        restarts = shard.restarts[first : end + 1]
        densities, predicted, _ = _forward_block(run, model, block, messages[block])
        extended = np.vstack([densities, following])
        flipped, masses, stuck = _propagate(
            extended[::-1], np.r_[True, restarts[::-1]], transitions.T, np.zeros(n), np.zeros(n)
        )
        if stuck >= 0:
            raise ImpossibleRow(int(end - stuck))
        backward = flipped[-2::-1]
        arriving = extended + backward - masses[::-1, None]
        joint = predicted[:-1] + densities
        scale = np.logaddexp.reduce(joint + backward[:-1], axis=1, keepdims=True)
        memberships, following = np.exp(joint + backward[:-1] - scale), arriving[0]
        if len(run.kept):
            run.kept[first:end] = memberships
        if stage == STATISTICS:
            run.sweep_block(model, block, GIVEN, kept=memberships)
        if stage == STATISTICS and run.hypotheses.order:
            counts = run.counts[run.place_of(model)]
            add_log_counts(
                joint - scale, np.ascontiguousarray(arriving[1:]), log_of(transitions), ~restarts[1:], counts
            )
    if linked:
        run.outgoing[model, -1, FORWARD], run.outgoing[model, 0, BACKWARD] = messages[-1], following


def draw_paths(
    shard: "Shard", hypothesis: Hypotheses, count: int, random: np.random.Generator, coded: bool, tolerance: float
) -> np.ndarray:
    """(count, rows) paths drawn from the posterior."""
    filtered, paths = shard.filtered(hypothesis, coded, tolerance), np.empty((count, shard.n_rows), np.int64)
    into = np.ascontiguousarray(chain_of(hypothesis)[1].T)
    restarts = shard.restarts if hypothesis.order else np.ones_like(shard.restarts)
    for path in paths:
        draw_backward(filtered, restarts, into, random.random(shard.n_rows), path)
    return paths
