"""Small stated models, and tables drawn from them."""

import itertools

import numpy as np
from scipy.stats import norm

import mmlseq as m

TRANSITIONS = [[0.9, 0.1], [0.2, 0.8]]
EVERY_FAMILY = {
    "x": (m.Gaussian(), {"mean": [0, 3], "sd": [1, 0.6]}),
    "n": (m.Poisson(), {"rate": [1, 6]}),
    "angle": (m.VonMises("degrees"), {"mean": [178, 20], "kappa": [3, 8]}),
    "symbol": (m.Categorical(list("abc")), {"probabilities": [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]}),
    "size": (m.LogNormal(), dict(zip(m.LogNormal().parameter_names, [[1, 2], [0.5, 0.3]], strict=False))),
    "gap": (m.Gamma(), dict(zip(m.Gamma().parameter_names, [[1, 4], [1.5, 2]], strict=False)) | {"zero": [0.2, 0.05]}),
    "burst": (m.NegativeBinomial(), dict(zip(m.NegativeBinomial().parameter_names, [[2, 9], [2, 3]], strict=True))),
    ("u", "v"): (
        m.MultivariateGaussian(),
        {"mean": [[0, 0], [2, 1]], "covariance": [[[1, 0.8], [0.8, 1]], [[1, -0.5], [-0.5, 2]]]},
    ),
    ("phi", "psi"): (
        m.BivariateVonMises("degrees"),
        {"mean": [[-60, -40], [-120, 170]], "kappa": [[9, 6], [4, 4]], "coupling": [-5, 2]},
    ),
}


def stated(*names, order=1, sequence="id"):
    chosen = {name: EVERY_FAMILY[name] for name in names or EVERY_FAMILY}
    families, parameters = ({name: entry[i] for name, entry in chosen.items()} for i in (0, 1))
    chain = (TRANSITIONS, None) if order else (None, [0.6, 0.4])
    return m.Model.from_parameters(families, parameters, *chain, sequence=sequence)


def drawn(model, lengths=(150, 100, 50), missing=0.15, seed=0):
    table = model.sample(seed=seed, lengths=lengths).drop(columns="class")
    holes = np.random.default_rng([seed, 1]).random(table.shape) < missing
    return table.mask(holes & (table.columns != "id"))


def path_posterior(model, x):
    """Every path of a model of the column x, and its probability, by enumeration."""
    paths = np.array(list(itertools.product(range(model.n_classes), repeat=len(x))))
    mean, sd = (model.parameters["x"][name][paths] for name in ("mean", "sd"))
    weights = model.initial[paths[:, 0]] * model.transitions[paths[:, :-1], paths[:, 1:]].prod(1)
    weights = weights * np.nanprod(norm.pdf(x, mean, sd), axis=1)
    return paths, weights / weights.sum()
