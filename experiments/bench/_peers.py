"""One EM pass in each peer, set up with the parameters of one of our models."""

import logging
import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import mmlseq

logging.getLogger("hmmlearn").setLevel(logging.CRITICAL)
_ITERATIONS = 2


class Contender(NamedTuple):
    log_likelihood: float
    run: Callable[[], Any]
    n_passes: int = 1


def _arrays(model: mmlseq.Model) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    means, sds = (np.array([p[name] for p in model.parameters.values()]).T.copy() for name in ("mean", "sd"))
    return np.array(model.initial), np.array(model.transitions), means, sds


def as_hmmlearn(model: mmlseq.Model) -> Any:
    from hmmlearn.hmm import CategoricalHMM, GaussianHMM

    options = {"n_iter": _ITERATIONS, "tol": -math.inf, "init_params": "", "implementation": "scaling"}
    if "probabilities" in model.parameters[0]:
        peer = CategoricalHMM(model.n_classes, **options)
        peer.emissionprob_ = np.array(model.parameters[0]["probabilities"])
    else:
        peer, (_, _, means, sds) = GaussianHMM(model.n_classes, "diag", **options), _arrays(model)
        peer.n_features, peer.means_, peer.covars_ = means.shape[1], means, sds**2
    peer.startprob_, peer.transmat_ = np.array(model.initial), np.array(model.transitions)
    return peer


def hmmlearn(model: mmlseq.Model, rows: np.ndarray, lengths: np.ndarray) -> Contender:
    return Contender(
        as_hmmlearn(model).score(rows, lengths), lambda: as_hmmlearn(model).fit(rows, lengths), _ITERATIONS
    )


def dynamax(model: mmlseq.Model, rows: np.ndarray, lengths: np.ndarray) -> Contender:
    """The expectation step alone, jitted and mapped over the sequences."""
    import jax

    jax.config.update("jax_enable_x64", True)
    from dynamax.hidden_markov_model import DiagonalGaussianHMM

    initial, transitions, means, sds = map(jax.numpy.asarray, _arrays(model))
    peer = DiagonalGaussianHMM(*means.shape)
    parameters, _ = peer.initialize(
        initial_probs=initial, transition_matrix=transitions, emission_means=means, emission_scale_diags=sds
    )
    batch = jax.numpy.asarray(rows.reshape(len(lengths), -1, rows.shape[1]))
    step = jax.jit(jax.vmap(peer.e_step, in_axes=(None, 0)))
    return Contender(float(step(parameters, batch)[1].sum()), lambda: jax.block_until_ready(step(parameters, batch)))


def pomegranate(model: mmlseq.Model, rows: np.ndarray, lengths: np.ndarray) -> Contender:
    """The expectation step alone."""
    import torch
    from pomegranate.distributions import Normal
    from pomegranate.hmm import DenseHMM

    torch.set_default_dtype(torch.float64)
    initial, transitions, means, sds = map(torch.tensor, _arrays(model))
    classes = [Normal(mean, sd**2, covariance_type="diag") for mean, sd in zip(means, sds, strict=True)]
    peer = DenseHMM(classes, transitions, initial, torch.full_like(initial, 0.5), check_data=False)
    batch = torch.tensor(rows.reshape(len(lengths), -1, rows.shape[1]))
    ends = len(lengths) * math.log(0.5)
    return Contender(float(peer.log_probability(batch).sum()) - ends, lambda: peer.summarize(batch))


def deeptime(model: mmlseq.Model, rows: np.ndarray, lengths: np.ndarray) -> Contender:
    from deeptime.markov.hmm import GaussianOutputModel, HiddenMarkovModel, MaximumLikelihoodHMM

    initial, transitions, means, sds = _arrays(model)
    sequences = np.split(rows[:, 0], np.cumsum(lengths)[:-1])

    def run() -> Any:
        start = HiddenMarkovModel(transitions, GaussianOutputModel(len(initial), means[:, 0], sds[:, 0]), initial)
        with warnings.catch_warnings(action="ignore"):
            estimator = MaximumLikelihoodHMM(start, 1, reversible=False, accuracy=-math.inf, maxit=2 * _ITERATIONS)
            return estimator.fit(sequences).fetch_model()

    return Contender(float(run().likelihoods[0]), run, 2 * _ITERATIONS)
