"""Estimating the sine model for many classes at once.

A point is (μ1, μ2, ln κ1, ln κ2, ρ), with ρ = λ / √(κ1 κ2). The estimate minimises the misfit plus a closed form for
the part of the parameters' cost that varies: ¾ ln(1 + 10 κ² / 3) for each κ, which has the von Mises cost's slope at
both ends, and -ln(1 - ρ²), which is exact for tight classes and keeps the density to one mode.
"""

import numpy as np

from mmlseq.base.coding import TINY
from mmlseq.families.bivariate_von_mises.integrals import moments
from mmlseq.families.family import side_by_side
from mmlseq.families.von_mises import estimate_kappa

_MOST_STEPS = 20
_SETTLED = 0.05  # nits that the last step may be expected to gain
_LOWEST = np.array([-np.inf, -np.inf, -20, -20, -1 + 1e-10])
_HIGHEST = np.array([np.inf, np.inf, 25, 25, 1 - 1e-10])


def estimate_sine_model(statistics: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
    """(classes, 9) statistics to (classes, 5) parameters: μ1 and μ2 in radians, κ1, κ2 and λ."""
    n = np.maximum(statistics[:, 0], 0) + 1e-9
    # As complex numbers, the means of exp(iφ), exp(iψ), exp(i(φ + ψ)) and exp(i(φ - ψ)) turn by multiplication.
    waves = np.ascontiguousarray(statistics[:, 1:]).view(complex) / n[:, None]
    # Extrapolation can take one outside the unit circle. Clipping it would give a spike, so it is reflected.
    waves *= np.r_[shrinkages, [shrinkages.prod()] * 2] / np.maximum(np.abs(waves), 1) ** 2
    point = _first_guess(n, waves)
    best = point.copy()
    shortest = np.full(len(n), np.inf)
    active = np.arange(len(n))
    for _ in range(_MOST_STEPS):
        here = point[active]
        length, step, gain = _scoring_step(here, n[active], waves[active], shrinkages)
        better = length <= shortest[active]
        best[active[better]] = here[better]
        shortest[active[better]] = length[better]
        onward = np.minimum(np.maximum(here + step, _LOWEST), _HIGHEST)
        point[active] = np.where(better[:, None], onward, (here + 2 * best[active]) / 3)
        active = active[~(better & (gain < _SETTLED))]
        if not len(active):
            break
    point[active] = best[active]
    point[:, :2] = np.angle(np.exp(1j * point[:, :2]))
    point[:, 2:4] = np.exp(point[:, 2:4])
    point[:, 4] *= np.sqrt(point[:, 2] * point[:, 3])
    return point


def _turned(waves: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The waves of a = φ - μ1 and b = ψ - μ2."""
    return waves * np.exp(-1j * (means @ np.array([[1.0, 0, 1, 1], [0, 1, 1, -1]])))


def _first_guess(n: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """From the moments of a wrapped normal distribution. It is the answer for a tight class."""
    means = np.angle(waves[:, :2])
    resultants = np.maximum(np.abs(waves[:, :2]), 1e-12)
    turned = _turned(waves, means).real
    covariance = np.arcsinh((turned[:, 3] - turned[:, 2]) / (2 * resultants.prod(1)))
    # A broad class cannot be as closely correlated as a tight one, and the shorter resultant is near its limit.
    limit = resultants.min(1)
    spare = np.maximum(n - 3, 0)
    correlation = np.minimum(np.maximum(covariance / (2 * np.sqrt(np.log(resultants).prod(1))), -limit), limit)
    rho = 2 * correlation * spare / (n + 2 + np.sqrt(np.abs((n + 2) ** 2 - 20 * correlation**2 * spare)))
    kappa = estimate_kappa((n + 5 * rho**2)[:, None], resultants) / (1 - rho**2)[:, None]
    return np.minimum(np.maximum(np.column_stack([means, np.log(kappa), rho]), _LOWEST), _HIGHEST)


def _scoring_step(
    point: np.ndarray, n: np.ndarray, waves: np.ndarray, shrinkages: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The length at each point, a step from it, and the nits that the step should gain."""
    kappa = np.exp(point[:, 2:4])
    rho = point[:, 4]
    scale = np.sqrt(kappa.prod(1))
    coupling = rho * scale
    turned = _turned(waves, point[:, :2])
    cosines = turned[:, :2].real
    # Extrapolated statistics may be those of no data. Held to the possible, they have a finite estimate.
    most = np.sqrt(np.abs(shrinkages**2 - cosines**2).prod(1))
    sines = np.minimum(np.maximum((turned[:, 3] - turned[:, 2]).real / 2, -most), most)
    model = moments(kappa[:, 0], kappa[:, 1], coupling)
    swell = 1 + kappa**2 * (10 / 3)
    misfit = model.log_normaliser + np.vecdot(kappa, 1 - cosines) - coupling * sines
    length = n * misfit + 0.75 * np.log(swell.prod(1)) - np.log1p(-(rho**2))

    jacobian = shape_jacobian(kappa, coupling)
    slope = ((model.mean - np.column_stack([cosines, sines]))[:, None] @ jacobian)[:, 0] * n[:, None]
    curvature = jacobian.swapaxes(1, 2) @ model.covariance @ jacobian * n[:, None, None]
    penalty_slope = 5 * kappa**2 / swell
    slope[:, :2] += penalty_slope
    curvature[:, [0, 1], [0, 1]] += 2 * penalty_slope / swell
    shape_step, shape_gain = _shape_step(slope, curvature, rho)
    mean_step, mean_gain = _mean_step(kappa, coupling, turned)
    return length, np.column_stack([mean_step, shape_step]), shape_gain + n * mean_gain


def shape_jacobian(kappa: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """The derivatives of (κ1, κ2, λ) by (ln κ1, ln κ2, ρ)."""
    jacobian = np.zeros((*coupling.shape, 3, 3))
    jacobian[..., 0, 0] = kappa[..., 0]
    jacobian[..., 1, 1] = kappa[..., 1]
    jacobian[..., 2, :] = side_by_side(coupling / 2, coupling / 2, np.sqrt(kappa.prod(-1)))
    return jacobian


def _solve(diagonal: np.ndarray, off: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Symmetric 2 by 2 systems, made positive definite if they are not."""
    product = diagonal.prod(1)
    bound = np.sqrt(product) * (1 - 1e-12)
    off = np.minimum(np.maximum(off, -bound), bound)
    return (diagonal[:, ::-1] * right - off[:, None] * right[:, ::-1]) / (product - off**2 + TINY)[:, None]


def _mean_step(kappa: np.ndarray, coupling: np.ndarray, turned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Newton's step for the means, and its gain for each row."""
    of_sum = coupling * turned[:, 2] / 2
    of_difference = coupling * turned[:, 3] / 2
    # The real parts are curvatures and the imaginary parts slopes. Their modulus is a safe curvature far from the top.
    pull = kappa * turned[:, :2] + np.column_stack([of_difference - of_sum, of_difference.conj() - of_sum])
    step = _solve(np.abs(pull), -(of_sum + of_difference).real, pull.imag)
    step /= np.maximum(2 * np.abs(step).max(1, keepdims=True), 1)
    return step, np.vecdot(step, pull.imag) / 2


def _shape_step(slope: np.ndarray, curvature: np.ndarray, rho: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The step in (ln κ1, ln κ2, ρ), and its gain. It is quadratic but for the barrier that ρ is heading towards."""
    diagonal = np.abs(curvature[:, [0, 1], [0, 1]])
    off = curvature[:, 0, 1]
    cross = curvature[:, :2, 2]
    alone = _solve(diagonal, off, slope[:, :2])
    following = _solve(diagonal, off, cross)
    force = np.vecdot(cross, alone) - slope[:, 2]
    stiffness = np.maximum(curvature[:, 2, 2] - np.vecdot(cross, following), 0)
    net = force - 2 * rho / (1 - rho**2)
    side = np.copysign(1, force + stiffness * rho)
    near = 1 - side * rho
    far = 1 + side * rho
    stiffness += 1 / far**2
    # The gap left to the near barrier solves: stiffness gap² + slack gap = 1.
    slack = side * force + 1 / far - stiffness * near
    root = np.sqrt(slack**2 + 4 * stiffness) + np.abs(slack)
    move = side * (near - np.minimum(np.where(slack > 0, 2 / root, root / (2 * stiffness)), 1 + near / 2))
    step = np.column_stack([-alone - following * move[:, None], move])
    step /= np.maximum(np.abs(step).max(1, keepdims=True), 1)
    return step, (np.vecdot(alone, slope[:, :2]) + net * move) / 2
