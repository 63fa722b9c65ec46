"""What each family's parameters cost, from the priors in the manual and a Fisher information found numerically."""

import math
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import mmlseq
from tests.message import formulas
from tests.message.formulas import block, information, kappa_prior, spread_prior

STEP = 1e-6
CIRCLE = np.linspace(-math.pi, math.pi, 200, endpoint=False)
TOLERANCE = 0.03  # nits for each class: less than 5% of the cheapest block


class Class(NamedTuple):
    parameters: dict
    memberships: np.ndarray

    @property
    def n(self):
        """The count times the share."""
        return (self.memberships**2).sum()

    @property
    def share(self):
        return self.n / self.memberships.sum()


class Spread(NamedTuple):
    """A location and a spread, with the information that a class has on each."""

    log_spread: float  # ln(sd / range)
    on_location: float  # with the range as the unit
    on_spread: float


def shorter_of(separate, shared, n_classes):
    """With several classes, a bit says whether they share a prior."""
    return separate if n_classes == 1 else math.log(2) + min(separate, shared)


def spreads_cost(spreads):
    separate = sum(block(spread_prior(s.log_spread), s.on_location * s.on_spread, 2) for s in spreads)
    centre = np.mean([s.log_spread for s in spreads])
    alike = 0.0
    on_centre = 0.0
    for spread in spreads:
        s = spread.on_spread * 0.2**2
        z = (spread.log_spread - centre) / 0.2
        alike += block(1, spread.on_location, 1) + z**2 / 2 + math.log1p(s) / 2 + formulas.ROUNDING * s / (1 + s)
        on_centre += s / (1 + s) / 0.2**2
    return shorter_of(separate, alike + block(spread_prior(centre), on_centre, 1), len(spreads))


def normal_spread(sd, n, extent):
    points, weight = np.linspace(-9 * sd, 9 * sd, 200, retstep=True)
    fisher = information(lambda x, m, s: stats.norm.logpdf(x, m, np.exp(s)), [0, math.log(sd)], points, weight)
    return Spread(math.log(sd / extent), n * fisher[0, 0] * extent**2, n * fisher[1, 1])


def gaussian(classes, x):
    return spreads_cost([normal_spread(k.parameters["sd"], k.n, np.ptp(x)) for k in classes])


def above_zero(classes, x):
    """Each class's positive values times its share, the range of their logs, and the cost of the masses at zero."""
    nits = 0.0
    for k in classes:
        if "zero" in k.parameters:
            counts = np.array([k.memberships[x == 0].sum(), k.memberships[x > 0].sum()])
            nits += formulas.symbol_cost(counts, [k.parameters["zero"], 1 - k.parameters["zero"]], k.share)
    sizes = [k.memberships[x > 0].sum() * k.share for k in classes]
    return sizes, np.ptp(np.log(x[x > 0])), nits


def log_normal(classes, x):
    sizes, extent, of_zeros = above_zero(classes, x)
    spreads = [normal_spread(k.parameters["log_sd"], n, extent) for k, n in zip(classes, sizes, strict=True)]
    return spreads_cost(spreads) + of_zeros


def gamma(classes, x):
    def log_density(log_x, log_mean, log_spread):
        shape = np.exp(-2 * log_spread)
        return stats.gamma.logpdf(np.exp(log_x), shape, scale=np.exp(log_mean) / shape) + log_x

    sizes, extent, of_zeros = above_zero(classes, x)
    spreads = []
    for k, n in zip(classes, sizes, strict=True):
        spread = k.parameters["shape"] ** -0.5
        fisher = information(log_density, [0, math.log(spread)], *np.linspace(-40, 5, 2000, retstep=True))
        spreads.append(Spread(math.log(spread / extent), n * fisher[0, 0] * extent**2, n * fisher[1, 1]))
    return spreads_cost(spreads) + of_zeros


def poisson(classes, x):
    nits = 0.0
    for k in classes:
        rate = k.parameters["rate"]
        fisher = information(stats.poisson.logpmf, [rate], np.arange(200), 1)
        nits += block(stats.expon.pdf(rate, scale=x.mean()), k.n * fisher[0, 0], 1)
    return nits


def negative_binomial(classes, x):
    def log_density(counts, mean, dispersion):
        size = dispersion**-2
        return stats.nbinom.logpmf(counts, size, size / (size + mean))

    nits = 0.0
    for k in classes:
        mean = k.parameters["mean"]
        dispersion = k.parameters["size"] ** -0.5
        fisher = k.n * information(log_density, [mean, dispersion], np.arange(3000), 1)
        nits += block(stats.expon.pdf(mean, scale=x.mean()), fisher[0, 0], 1)
        nits += block(stats.halfcauchy.pdf(dispersion), fisher[1, 1], 1)
    return nits


def categorical(classes, x):
    nits = 0.0
    for k in classes:
        probabilities = k.parameters["probabilities"]
        counts = np.bincount(x, k.memberships, len(probabilities))
        # Three symbols have only the uniform prior. Twenty have two sparse ones too.
        priors = {1: 1} if len(counts) == 3 else {1: 1 / 2, 1 / 6: 1 / 4, 1 / 36: 1 / 4}
        nits += min(formulas.symbol_cost(counts, probabilities, k.share, a) - math.log(w) for a, w in priors.items())
    return nits


def at_the_best_scale(cost, n_classes):
    scaled = min(cost(2**j) + math.log(j * (j + 1)) for j in range(1, 12))
    return shorter_of(cost(1), scaled, n_classes)


def angle_information(kappa):
    return information(lambda x, mean, k: stats.vonmises.logpdf(x, k, mean), [0, kappa], CIRCLE, math.pi / 100)


def von_mises(classes, x):
    kappas = [k.parameters["kappa"] for k in classes]
    fishers = [np.linalg.det(k.n * angle_information(k.parameters["kappa"])) for k in classes]

    def cost(scale):
        return sum(block(kappa_prior(k, scale) / (2 * math.pi), f, 2) for k, f in zip(kappas, fishers, strict=True))

    return at_the_best_scale(cost, len(classes))


def bivariate_von_mises(classes, x):
    torus = np.reshape(np.meshgrid(CIRCLE, CIRCLE), (2, -1))
    cell = (math.pi / 100) ** 2

    def log_density(points, first_mean, second_mean, first_kappa, second_kappa, rho):
        a = points[0] - first_mean
        b = points[1] - second_mean
        coupling = rho * math.sqrt(first_kappa * second_kappa)
        logs = first_kappa * np.cos(a) + second_kappa * np.cos(b) + coupling * np.sin(a) * np.sin(b)
        return logs - logsumexp(logs, b=cell)

    # Blocks of 2, 2 and 1 parameters. With this many rows, the ones in their ln(1 + ...) are negligible.
    rest = len(classes) * (2.5 + 2 * math.log(formulas.LATTICE[2]) + math.log(formulas.LATTICE[1]) / 2)
    for k in classes:
        kappas = k.parameters["kappa"]
        rho = k.parameters["coupling"] / math.sqrt(kappas.prod())
        fisher = np.linalg.det(k.n * information(log_density, [0, 0, *kappas, rho], torus, cell))
        rest += math.log(fisher) / 2 + math.log(2 * (2 * math.pi) ** 2)
    every_kappa = np.array([k.parameters["kappa"] for k in classes])
    return at_the_best_scale(lambda scale: rest - np.log(kappa_prior(every_kappa, scale)).sum(), len(classes))


def multivariate_gaussian(classes, x):
    size = x.shape[1]
    n_pairs = math.comb(size, 2)
    volume = {2: 2, 3: math.pi**2 / 2}[size]  # of the set of correlation matrices
    nits = 0.0
    for k in classes:
        covariance = k.parameters["covariance"]
        sds = np.sqrt(covariance.diagonal())
        for sd, extent in zip(sds, np.ptp(x, axis=0), strict=True):
            nits += spreads_cost([normal_spread(sd, k.n, extent)])
        determinant = np.linalg.det(covariance / np.outer(sds, sds))
        nits += block(1 / volume, (k.n + size) ** n_pairs / determinant ** (size + 2), n_pairs)
    return nits


SPARSE = np.kron(np.eye(2, 5), [0.4, 0.3, 0.2, 0.1]) * 0.9 + np.eye(1, 20, 19) * 0.1
CORRELATED = np.array([[1, 0.7, 0.3], [0.7, 1, -0.2], [0.3, -0.2, 1]])
PAIR = mmlseq.BivariateVonMises("radians", STEP)
CASES = {
    "Gaussian": (mmlseq.Gaussian(STEP), gaussian, {"mean": [0, 5, 14], "sd": [0.5, 2, 4]}),
    "Gaussian, like spreads": (mmlseq.Gaussian(STEP), gaussian, {"mean": [0, 3, 7], "sd": [1, 1, 1]}),
    "LogNormal": (mmlseq.LogNormal(STEP), log_normal, {"log_mean": [0, 2], "log_sd": [0.2, 1]}),
    "LogNormal, like spreads and zeros": (
        mmlseq.LogNormal(STEP),
        log_normal,
        {"log_mean": [0, 2], "log_sd": [0.5, 0.5], "zero": [0.1, 0.3]},
    ),
    "Gamma, zeros": (mmlseq.Gamma(STEP), gamma, {"mean": [1, 5], "shape": [2, 40], "zero": [0.3, 0.1]}),
    "Gamma, like spreads": (mmlseq.Gamma(STEP), gamma, {"mean": [1, 5], "shape": [12, 12]}),
    "Poisson": (mmlseq.Poisson(), poisson, {"rate": [2, 6, 15]}),
    "NegativeBinomial": (mmlseq.NegativeBinomial(), negative_binomial, {"mean": [6, 50], "size": [1, 3]}),
    "Categorical": (mmlseq.Categorical(), categorical, {"probabilities": [[0.8, 0.15, 0.05], [0.1, 0.3, 0.6]]}),
    "Categorical, sparse": (mmlseq.Categorical(), categorical, {"probabilities": SPARSE}),
    "VonMises": (mmlseq.VonMises("radians", STEP), von_mises, {"mean": [0, 2.5], "kappa": [1.5, 3]}),
    "VonMises, tight": (mmlseq.VonMises("radians", STEP), von_mises, {"mean": [0, 0.6], "kappa": [30, 50]}),
    "BivariateVonMises": (
        PAIR,
        bivariate_von_mises,
        {"mean": [[0, 0], [2, 2]], "kappa": [[2, 3], [3, 2]], "coupling": [1, -1.5]},
    ),
    "BivariateVonMises, tight": (
        PAIR,
        bivariate_von_mises,
        {"mean": [[0, 0], [0.5, 0.5]], "kappa": [[40, 30], [30, 50]], "coupling": [15, -20]},
    ),
    "MultivariateGaussian, 2 columns": (
        mmlseq.MultivariateGaussian(STEP),
        multivariate_gaussian,
        {"mean": [[0, 0], [3, 0]], "covariance": [CORRELATED[:2, :2], 3 * CORRELATED[1:, 1:]]},
    ),
    "MultivariateGaussian, 3 columns": (
        mmlseq.MultivariateGaussian(STEP),
        multivariate_gaussian,
        {"mean": [[0, 0, 0], [2, 0, 1]], "covariance": [CORRELATED, 2 * np.eye(3)]},
    ),
}


def simulated(family, parameters):
    """The true model, its one attribute's name, and a table from it."""
    first = np.array(next(iter(parameters.values())))
    is_group = first.ndim == 2 and not isinstance(family, mmlseq.Categorical)
    name = tuple("xyz"[: first.shape[1]]) if is_group else "x"
    transitions = 0.7 * np.eye(len(first)) + 0.3 / len(first)
    truth = mmlseq.Model.from_parameters({name: family}, {name: parameters}, transitions)
    return truth, name, truth.sample(4000, seed=0).drop(columns="class").round(6)


def expected_cost(oracle, model, name, table):
    memberships = np.asarray(model.memberships(table))
    classes = [
        Class({key: values[k] for key, values in model.parameters[name].items()}, memberships[:, k])
        for k in range(model.n_classes)
    ]
    return oracle(classes, table[list(name) if isinstance(name, tuple) else name].to_numpy())


@pytest.mark.parametrize("case", CASES)
def test_classes_pay_for_their_parameters(case):
    family, oracle, parameters = CASES[case]
    truth, name, table = simulated(family, parameters)
    if isinstance(family, mmlseq.Categorical):  # a probability of 0 would be known, and free
        truth, _, _ = simulated(family, {"probabilities": np.add(parameters["probabilities"], 1e-9)})
    model = truth.refit(table, tol=1e-7)
    assert model.significant.all(axis=None)
    expected = expected_cost(oracle, model, name, table)
    assert model.message_length.parts["parameters"] == pytest.approx(expected, abs=TOLERANCE * model.n_classes)


@pytest.mark.parametrize("case", CASES)
def test_the_population_pays_for_its_parameters(case):
    family, oracle, parameters = CASES[case]
    truth, name, table = simulated(family, {key: values[:1] for key, values in parameters.items()})
    model = mmlseq.fit(table, truth.attributes, n_classes=1)
    expected = expected_cost(oracle, model, name, table)
    assert model.message_length.parts["parameters"] == pytest.approx(expected, abs=TOLERANCE)


def test_classes_that_use_the_population_pay_for_it_once():
    family, _, parameters = CASES["Gaussian"]
    _, _, table = simulated(family, parameters)
    table["noise"] = np.random.default_rng(0).poisson(4, len(table))
    model = mmlseq.fit(table, {"x": mmlseq.Gaussian(STEP), "noise": mmlseq.Poisson()}, n_classes=3, order=1)
    assert not model.significant["noise"].any()
    population = Class({"rate": model.parameters["noise"]["rate"][0]}, np.ones(len(table)))
    expected = expected_cost(gaussian, model, "x", table) + poisson([population], table["noise"])
    assert model.message_length.parts["parameters"] == pytest.approx(expected, abs=TOLERANCE)


def fitted_with(family, parameters, frozen):
    _, _, table = simulated(family, {key: [value] for key, value in parameters.items()})
    known = mmlseq.Known(classes=["only"], parameters={"only": {"x": {frozen: parameters[frozen]}}})
    model = mmlseq.fit(table, {"x": family}, known=known, order=0)
    own = {key: values[0] for key, values in model.parameters["x"].items()}
    return model.message_length.parts["parameters"], own, table["x"]


@pytest.mark.parametrize("frozen", ["mean", "sd"])
def test_a_gaussian_pays_for_the_parameter_that_is_not_frozen(frozen):
    nits, own, x = fitted_with(mmlseq.Gaussian(STEP), {"mean": 1, "sd": 2}, frozen)
    spread = normal_spread(own["sd"], len(x), np.ptp(x))
    left = {"mean": block(spread_prior(spread.log_spread), spread.on_spread, 1), "sd": block(1, spread.on_location, 1)}
    assert nits == pytest.approx(left[frozen], abs=TOLERANCE)


@pytest.mark.parametrize("frozen", ["mean", "kappa"])
def test_an_angle_pays_for_the_parameter_that_is_not_frozen(frozen):
    nits, own, x = fitted_with(mmlseq.VonMises("radians", STEP), {"mean": 1, "kappa": 4}, frozen)
    on_mean, on_kappa = len(x) * angle_information(own["kappa"]).diagonal()
    left = {"mean": block(kappa_prior(own["kappa"]), on_kappa, 1), "kappa": block(1 / (2 * math.pi), on_mean, 1)}
    assert nits == pytest.approx(left[frozen], abs=TOLERANCE)
