"""Random hidden Markov models with known class counts, and hmmlearn's ways of choosing a count for them."""

import logging
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import mmlseq

KINDS = ("Gaussian", "angular", "categorical", "mixed")
# The criterion and the search were tuned on seeds below this one. Reported figures use those from here on.
FIRST_REPORTED_SEED = 100_000
FRESH_ROWS = 5_000
MOST_CLASSES = 10
_ACCURACY = 0.001


@dataclass(frozen=True)
class Case:
    truth: mmlseq.Model
    table: pd.DataFrame
    fresh: pd.DataFrame
    separation: float
    sticky: bool

    def excess(self, log_likelihood: float) -> float:
        """Nits for each fresh row beyond what the true model needs."""
        return (self.truth.log_likelihood(self.fresh) - log_likelihood) / len(self.fresh)


def random_case(seed: int, kind: str = "Gaussian") -> Case:
    """1 to 8 classes, 1 to 4 attributes, 100 to 3,000 rows; each class 1.5 to 4 sd from its nearest neighbour."""
    random = np.random.default_rng([seed, KINDS.index(kind)])
    n_classes, n_attributes = int(random.integers(1, 9)), int(random.integers(1, 5))
    n_rows, separation, sticky = round(100 * 30 ** random.random()), random.uniform(1.5, 4), random.random() < 0.5
    transitions = random.dirichlet(np.ones(n_classes), n_classes)
    if sticky:
        stay = random.uniform(0.7, 0.95)
        transitions = stay * np.eye(n_classes) + (1 - stay) * transitions
    kinds = [kind] * n_attributes
    if kind == "mixed":
        kinds = list(random.permutation(["Gaussian", "angular", "categorical", "count"])[: max(n_attributes, 2)])
    means = spaced_means(random, n_classes, len(kinds), separation)
    attributes, parameters = {}, {}
    for i, name in enumerate(kinds):
        attributes[f"x{i}"], parameters[f"x{i}"] = _attribute(name, means[:, i], separation, random)
    truth = mmlseq.Model.from_parameters(attributes, parameters, transitions)
    table, fresh = (
        truth.sample(n, seed=2 * seed + i).drop(columns="class") for i, n in enumerate([n_rows, FRESH_ROWS])
    )
    return Case(truth, table.round(3), fresh.round(3), separation, sticky)


def spaced_means(random: np.random.Generator, n_classes: int, n_attributes: int, separation: float) -> np.ndarray:
    means = np.zeros((1, n_attributes))
    while len(means) < n_classes:
        direction = random.standard_normal(n_attributes)
        candidate = means[random.integers(len(means))] + separation * direction / np.linalg.norm(direction)
        if np.linalg.norm(means - candidate, axis=1).min() > 0.999 * separation:
            means = np.vstack([means, candidate])
    return means


def _attribute(kind: str, means: np.ndarray, separation: float, random: np.random.Generator) -> tuple[Any, Any]:
    """A family and its parameters, from means in units of a class's sd."""
    spreads = np.exp(random.normal(0, 0.15, len(means)))
    if kind == "Gaussian":
        return mmlseq.Gaussian(_ACCURACY), {"mean": means, "sd": spreads}
    if kind == "angular":
        sd = min(0.5, 2 * np.pi / (np.ptp(means) + separation))
        return mmlseq.VonMises("radians", _ACCURACY), {"mean": means * sd, "kappa": (sd * spreads) ** -2}
    if kind == "count":
        return mmlseq.Poisson(), {"rate": (1 + (means - means.min()) / 2) ** 2}
    n_levels = int(random.integers(4, 11))
    probabilities = random.dirichlet(np.full(n_levels, 0.8 / separation), len(means))
    return mmlseq.Categorical(range(n_levels)), {"probabilities": 0.98 * probabilities + 0.02 / n_levels}


def _quietly_fitted(model: Any, rows: np.ndarray) -> Any | None:
    """The model, or None where hmmlearn fails on these rows."""
    logging.getLogger("hmmlearn").setLevel(logging.CRITICAL)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return model if np.isfinite(model.fit(rows).score(rows)) else None
        except (ValueError, np.linalg.LinAlgError):
            return None


def hmmlearn_sweep(case: Case, n_starts: int = 5, most_classes: int = MOST_CLASSES) -> dict[str, Any]:
    """The Gaussian HMMs that BIC and AIC choose from ``n_starts`` fits at each class count."""
    from hmmlearn.hmm import GaussianHMM

    rows = case.table.to_numpy()
    fits = [
        _quietly_fitted(GaussianHMM(n, "diag", n_iter=100, implementation="scaling", random_state=start), rows)
        for n in range(1, most_classes + 1)
        for start in range(n_starts)
    ]
    models = [model for model in fits if model is not None]
    return {"BIC": min(models, key=lambda m: m.bic(rows)), "AIC": min(models, key=lambda m: m.aic(rows))}


def hmmlearn_variational(case: Case) -> Any | None:
    """One fit with more classes than it needs, which is meant to leave the spare ones empty."""
    from hmmlearn.vhmm import VariationalGaussianHMM

    model = VariationalGaussianHMM(MOST_CLASSES, "diag", n_iter=300, tol=1e-3, implementation="scaling", random_state=0)
    return _quietly_fitted(model, case.table.to_numpy())


def score_on_fresh_rows(model: Any, case: Case) -> float:
    """hmmlearn learns to start in the class of the one sequence that it saw, so it gets an even start instead."""
    model.implementation = "log"
    model.startprob_ = np.full(model.n_components, 1 / model.n_components)
    return float(model.score(case.fresh.to_numpy()))
