"""Row-by-row recursions on log densities: exact forward and backward passes, and random paths.

Logs cannot lose a path however unlikely it becomes. Arrays are (rows, classes); ``restarts`` marks each row that begins
a sequence, and has one more entry for whatever follows the last row. Of an array of matrices, each is for the step out
of its row, and the last also serves any later rows; so a chain that never changes needs only one.
"""

import math

import numpy as np

from mmlseq.kernels.compiling import kernel, routine

_SAFE_SUM = 1e-280


@routine
def _log_sum(logs: np.ndarray, scaled: np.ndarray) -> float:
    """The log of a sum of exponentials, each of which is left in ``scaled`` as a share of that sum."""
    top = -math.inf
    for k in range(len(logs)):
        top = max(top, logs[k])
    if top == -math.inf:
        return top
    mass = 0.0
    for k in range(len(logs)):
        scaled[k] = math.exp(logs[k] - top)
        mass += scaled[k]
    for k in range(len(logs)):
        scaled[k] /= mass
    return top + math.log(mass)


@kernel
def log_propagate(
    log_densities: np.ndarray,
    restarts: np.ndarray,
    matrices: np.ndarray,
    fresh: np.ndarray,
    incoming: np.ndarray,
    messages: np.ndarray,
    log_masses: np.ndarray,
) -> int:
    """Write the log message that reaches each row, and after them the one that leaves the last.

    ``matrices[row, i, j]`` carries class i of a row to class j of the next. ``fresh`` is the log message at a restart.
    Returns the first row that no path can reach, or -1.
    """
    n = matrices.shape[1]
    joint = np.empty(n)
    shares = np.empty(n)
    sums = np.empty(n)
    terms = np.empty(n)
    for k in range(n):
        messages[0, k] = fresh[k] if restarts[0] else incoming[k]
    for row in range(len(log_densities)):
        for k in range(n):
            joint[k] = messages[row, k] + log_densities[row, k]
            sums[k] = 0.0
        log_masses[row] = log_mass = _log_sum(joint, shares)
        if log_mass == -math.inf:
            return row
        if restarts[row + 1]:
            for j in range(n):
                messages[row + 1, j] = fresh[j]
            continue
        matrix = matrices[min(row, len(matrices) - 1)]
        _carry(shares, matrix, sums)
        for j in range(n):
            if sums[j] > _SAFE_SUM:
                messages[row + 1, j] = math.log(sums[j])
            else:
                messages[row + 1, j] = _log_reaching(joint, matrix, j, terms, shares) - log_mass
    return -1


@routine
def _carry(shares: np.ndarray, matrix: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(matrix)):
        if shares[i] > 0:
            for j in range(len(matrix)):
                sums[j] += shares[i] * matrix[i, j]


@routine
def _log_reaching(joint: np.ndarray, matrix: np.ndarray, j: int, terms: np.ndarray, spare: np.ndarray) -> float:
    """The same for one class, in logs throughout."""
    for i in range(len(matrix)):
        possible = matrix[i, j] > 0 and joint[i] > -math.inf
        terms[i] = joint[i] + math.log(matrix[i, j]) if possible else -math.inf
    return _log_sum(terms, spare)


@kernel
def add_log_counts(
    leaving: np.ndarray, arriving: np.ndarray, log_transitions: np.ndarray, linked: np.ndarray, counts: np.ndarray
) -> None:
    """Add ``exp(leaving[row, i] + log_transitions[row, i, j] + arriving[row, j])``, for each ``linked`` row.

    ``counts`` has as many matrices as ``log_transitions``.
    """
    n = counts.shape[1]
    for row in range(len(leaving)):
        at = min(row, len(counts) - 1)
        for i in range(n):
            if not linked[row] or leaving[row, i] == -math.inf:
                continue
            for j in range(n):
                log_count = leaving[row, i] + log_transitions[at, i, j] + arriving[row, j]
                if log_count > -100:
                    counts[at, i, j] += math.exp(log_count)


@kernel
def draw_backward(
    filtered: np.ndarray, restarts: np.ndarray, into: np.ndarray, uniforms: np.ndarray, path: np.ndarray
) -> None:
    """Draw a path from its posterior, given each row's filtered probabilities. ``into`` is transitions transposed.

    ``path`` has one more entry than there are rows: the state of the row after them, if that begins no sequence.
    """
    n = into.shape[1]
    cumulative = np.empty(n)
    for row in range(len(filtered) - 1, -1, -1):
        at = min(row, len(into) - 1)
        mass = 0.0
        for k in range(n):
            mass += filtered[row, k] * (1.0 if restarts[row + 1] else into[at, path[row + 1], k])
            cumulative[k] = mass
        path[row] = _pick(cumulative, uniforms[row] * mass)


@kernel
def draw_forward(restarts: np.ndarray, cumulative: np.ndarray, uniforms: np.ndarray, path: np.ndarray) -> None:
    """Draw a path from the chain. ``path`` begins with the state of the row before these.

    ``cumulative[row]`` has the running sums of each row of the transitions into that row, and then of its start.
    """
    for row in range(len(restarts)):
        origin = cumulative.shape[1] - 1 if restarts[row] else path[row]
        path[row + 1] = _pick(cumulative[min(row, len(cumulative) - 1), origin], uniforms[row])


@routine
def _pick(cumulative: np.ndarray, target: float) -> int:
    chosen = 0
    for k in range(len(cumulative) - 1):
        chosen += cumulative[k] <= target
    return chosen
