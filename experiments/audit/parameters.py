"""How each family's parameters are stated, for a class whose members carry the information of ``n`` rows."""

import math
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from experiments.audit.channel import Description
from experiments.audit.grids import MESH, evenly, multistate, multistate_among, on_mesh
from mmlseq import (
    BivariateVonMises,
    Categorical,
    Family,
    Gamma,
    Gaussian,
    LogNormal,
    NegativeBinomial,
    Poisson,
    VonMises,
)
from mmlseq.families.angles import RADIANS_PER, log_kappa_prior, mean_resultant
from mmlseq.families.bivariate_von_mises.integrals import moments
from mmlseq.families.gaussian import ALIKE_SD, log_spread_prior
from mmlseq.families.negative_binomial import log_size_prior, size_information
from mmlseq.families.positive import Positive
from mmlseq.families.scale import Scale

_LOG_KAPPAS = np.linspace(math.log(1e-3), math.log(1e9), MESH)
_DOUBLINGS = np.arange(1, 31)
_LOG_SIZES = np.linspace(-8, 14, 400)
_MEAN_BANDS = np.arange(-25.5, 8)  # edges, in the log of a count's mean over its prior mean


class Estimate(NamedTuple):
    """What the sender alone knows of one attribute in one class."""

    parameters: np.ndarray
    statistics: np.ndarray  # scaled by the class's share of information, so only the sums among them keep their meaning


@singledispatch
def describe_parameters(family: Family, n: float, estimate: Estimate | None) -> Description:
    raise NotImplementedError(f"the audit has no code for {type(family).__name__}")


@describe_parameters.register
def _gaussian(family: Gaussian, n: float, estimate: Estimate | None, centre: float | None = None) -> Description:
    """``centre`` is the classes' usual ln(sd / range), where their spreads are alike."""
    mean, sd = (None, None) if estimate is None else estimate.parameters
    target = None if sd is None else math.log(sd / family.range)
    if centre is None:
        log_spread = yield from describe_log_spread(family, 2 * n, target)
    else:
        z = np.linspace(-6, 6, MESH)
        log_spread = yield from on_mesh(centre + ALIKE_SD * z, -(z**2) / 2, np.full(MESH, 2 * n), target)
    sd = family.range * math.exp(log_spread)
    return np.array([(yield from describe_mean(family, n / sd**2, mean)), sd])


@describe_parameters.register
def _positive(
    family: LogNormal | Gamma, n: float, estimate: Estimate | None, centre: float | None = None
) -> Description:
    """The share of zeros, which says how many rows are left, and then the rest as a Gaussian on the log scale."""
    zero = []
    if family.zeros:
        counts = None if estimate is None else np.maximum(estimate.statistics[[-1, 0]], 0)
        zero = [(yield from multistate(np.ones(2), n, counts))[0]]
    of_logs = None if estimate is None else Estimate(*family.as_gaussian(*estimate))
    location, spread = yield from _gaussian(family.on_log_scale, n * (1 - sum(zero)), of_logs, centre)
    return np.array([math.exp(location) if isinstance(family, Gamma) else location, spread**family.spread_power, *zero])


def describe_mean(family: Gaussian, information: float, target: float | None) -> Description:
    return evenly(family.low - family.accuracy / 2, family.range, information, target)


def describe_usual_spread(family: Family, sizes: np.ndarray, parameters: np.ndarray | None) -> Description:
    """The ``centre`` for classes with these (classes, parameters), of a family that ``can_be_alike``."""
    if Scale.of(family).circular:
        return _kappa_scale(None if parameters is None else family.named(parameters)["kappa"].ravel())
    gaussian, power = (family.on_log_scale, family.spread_power) if isinstance(family, Positive) else (family, 1)
    assert isinstance(gaussian, Gaussian)
    target = None if parameters is None else float(np.log(parameters[:, 1] ** (1 / power) / gaussian.range).mean())
    return describe_log_spread(gaussian, float((1 / (ALIKE_SD**2 + 0.5 / sizes)).sum()), target)


def _kappa_scale(kappas: np.ndarray | None) -> Description:
    scales, prior, best = 2.0**_DOUBLINGS, 1 / (_DOUBLINGS * (_DOUBLINGS + 1)), None
    if kappas is not None:
        log_densities = log_kappa_prior(kappas[:, None] / scales) - np.log(scales)
        best = int(np.argmax(np.maximum(log_densities, -30).sum(0) + np.log(prior)))
    return scales[(yield prior, best)]


def describe_log_spread(family: Gaussian, information: float, target: float | None) -> Description:
    mesh = np.linspace(math.log(family.accuracy / math.sqrt(12) / family.range), 0, MESH)
    return on_mesh(mesh, log_spread_prior(mesh), np.full(MESH, information), target)


@describe_parameters.register
def _poisson(family: Poisson, n: float, estimate: Estimate | None) -> Description:
    roots = np.linspace(1e-3, 20, 4 * MESH)  # of the rate over its prior mean
    target = None if estimate is None else math.sqrt(estimate.parameters[0] / family.prior_mean)
    information = np.full(len(roots), 4 * (n * family.prior_mean + 1))
    return np.array(
        [family.prior_mean * (yield from on_mesh(roots, np.log(roots) - roots**2, information, target)) ** 2]
    )


@describe_parameters.register
def _negative_binomial(family: NegativeBinomial, n: float, estimate: Estimate | None) -> Description:
    """Each parameter's precision depends on the other. So the mean's band comes first, and its place there last."""
    target, log_size = [None] * 2 if estimate is None else np.log(estimate.parameters / [family.prior_mean, 1])
    masses = -np.diff(np.exp(-np.exp(_MEAN_BANDS)))
    band = yield masses, None if target is None else int(np.searchsorted(_MEAN_BANDS[1:-1], target))
    mesh, sizes = np.linspace(_MEAN_BANDS[band], _MEAN_BANDS[band + 1], MESH), np.exp(_LOG_SIZES)
    means = family.prior_mean * np.exp(mesh)
    information = n * np.abs(size_information(np.median(means), sizes))
    size = math.exp((yield from on_mesh(_LOG_SIZES, log_size_prior(sizes), information, log_size)))
    log_prior = mesh - np.exp(mesh)
    log_mean = yield from on_mesh(mesh, log_prior - log_prior.max(), n / (1 / means + 1 / size), target)
    return np.array([family.prior_mean * math.exp(log_mean), size])


@describe_parameters.register
def _von_mises(family: VonMises, n: float, estimate: Estimate | None, centre: float = 1.0) -> Description:
    """``centre`` scales the prior of kappa."""
    mean, kappa = (None, None) if estimate is None else estimate.parameters
    kappa = yield from _concentration(n, kappa, centre)
    information = n * kappa * float(mean_resultant(np.array(kappa))[0])
    return np.array([(yield from _direction(family.unit, information, mean)), kappa])


@describe_parameters.register
def _bivariate(family: BivariateVonMises, n: float, estimate: Estimate | None, centre: float = 1.0) -> Description:
    """Each parameter is chosen to make up for the rounding of those before it."""
    wanted = [None] * 5 if estimate is None else list(estimate.parameters)
    kappas = np.empty(2)
    for i in range(2):
        kappas[i] = yield from _concentration(n, wanted[2 + i], centre)
    limit, correlations, best = math.sqrt(kappas.prod()), np.linspace(-1, 1, 401), None
    if estimate is not None:
        rivals = np.column_stack([np.tile([*wanted[:2], *kappas], (len(correlations), 1)), limit * correlations])
        best = correlations[family.misfit(rivals, np.tile(estimate.statistics, (len(rivals), 1))).argmin()]
    variances = moments(kappas[0], kappas[1], limit * correlations).covariance[:, 2, 2]
    coupling = limit * (yield from on_mesh(correlations, 0 * correlations, n * limit**2 * variances, best))
    shape = moments(kappas[0], kappas[1], np.array(coupling))
    own, cross = n * (kappas * shape.mean[:2] + coupling * shape.mean[2]), n * coupling * float(shape.cosine_product)
    first = yield from _direction(family.unit, abs(own[0] - cross**2 / own[1]), wanted[0])
    if estimate is not None:
        error = math.remainder(first - estimate.parameters[0], 2 * math.pi / RADIANS_PER[family.unit])
        wanted[1] = estimate.parameters[1] + error * cross / own[1]
    return np.array([first, (yield from _direction(family.unit, own[1], wanted[1])), *kappas, coupling])


@describe_parameters.register
def _categorical(family: Categorical, n: float, estimate: Estimate | None) -> Description:
    options, costs = family.priors
    counts = None if estimate is None else np.maximum(estimate.statistics[1:], 0)
    return (yield from multistate_among(options, np.exp(-costs), family.n_parameters, n, counts))


def _concentration(n: float, target: float | None, scale: float) -> Description:
    kappas = np.exp(_LOG_KAPPAS)
    log_prior = log_kappa_prior(kappas / scale) + np.log(kappas / scale)
    information = n * mean_resultant(kappas)[1] * kappas**2
    return math.exp(
        (yield from on_mesh(_LOG_KAPPAS, log_prior, information, None if target is None else math.log(target)))
    )


def _direction(unit: str, information: float, target: float | None) -> Description:
    turn = 2 * math.pi / RADIANS_PER[unit]
    return evenly(0, turn, information * RADIANS_PER[unit] ** 2, None if target is None else target % turn)
