"""Finding an alphabet's letters and their substitution scores, from chains that are drawn from the alphabet itself."""

import numpy as np
import pandas as pd
from scipy.special import xlogy

from mmlseq.base.sequences import Sequences
from mmlseq.families.angles import wrapped
from mmlseq.model.model import Model
from mmlseq.proteins.backbones import BACKBONE, rough_memberships, widened
from mmlseq.proteins.motifs import MOTIFS, motif_matches

_LENGTHS = [100] * 300
_LEAST_MATCH = 0.25  # the share of a class's residues that must have a letter's shape
_NITS_FOR_AGREEMENT = 1.0  # what it is worth that copies get the same letter, beside what letters tell
# The scale in degrees and the degrees of freedom of Student's t, which the differences between angles roughly follow:
# from one chain of a crystal to their common shape, and between aligned residues of distant relatives.
_COPY_NOISE = (5.0, 3)
_RELATIVE_NOISE = (30.0, 2)
_UNRELATED_SHARE = 0.3  # of the aligned residues of distant relatives, whose letters are taken to be independent


class Chains:
    """Chains drawn from a model, the same each time."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.runs = Sequences.from_lengths(_LENGTHS)
        drawn = widened(model, 0).sample(lengths=_LENGTHS, seed=0)
        self.angles = drawn[list(BACKBONE)]
        self._classes = drawn["class"].to_numpy()
        self.memberships = rough_memberships(model, self.angles, self.runs)

    def disturbed_memberships(self, noise: tuple[float, int], seed: int) -> np.ndarray:
        """Those of a copy in which each residue's two angles have moved."""
        scale, freedom = noise
        random = np.random.default_rng(seed)
        sizes = scale * np.sqrt(freedom / random.chisquare(freedom, len(self.angles)))
        moved = self.angles + sizes[:, None] * random.standard_normal(self.angles.shape)
        return rough_memberships(self._model, wrapped(moved, 360), self.runs)

    def class_means(self, values: np.ndarray) -> np.ndarray:
        """(classes, columns): the mean of each column over each class's residues."""
        # The memberships speak for a class that is too rare to have been drawn.
        weights = np.eye(self._model.n_classes)[self._classes] + 1e-3 * self.memberships
        return weights.T @ values / (weights.sum(axis=0)[:, None] + 1e-300)


def group_classes(chains: Chains) -> np.ndarray:
    """Each class's letter. Of those whose shape it often has, it takes the one that makes strings most reproducible.

    Each class in turn moves to its best letter, until none moves.
    """
    matches = chains.class_means(motif_matches(chains.angles, chains.runs).to_numpy(float))
    allowed = matches >= np.minimum(_LEAST_MATCH, matches.max(axis=1, keepdims=True))
    pairs = _pair_shares(*(chains.disturbed_memberships(_COPY_NOISE, seed) for seed in (1, 2)))
    pairs = (pairs + pairs.T) / 2
    choices = np.eye(len(MOTIFS))
    grouping = choices[matches.argmax(axis=1)]
    merit = _merit(grouping.T @ pairs @ grouping)
    has_moved = True
    while has_moved:
        has_moved = False
        for k, letter in np.argwhere(allowed):
            trial = grouping.copy()
            trial[k] = choices[letter]
            trial_merit = _merit(trial.T @ pairs @ trial)
            if trial_merit > merit + 1e-9:
                grouping = trial
                merit = trial_merit
                has_moved = True
    return np.array(list(MOTIFS))[grouping.argmax(axis=1)]


def likeliest_letters(memberships: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """For each residue, the letter whose classes together are most probable. ``letters`` has one for each class."""
    distinct = np.unique(letters)
    return distinct[(memberships @ (letters[:, None] == distinct)).argmax(axis=1)]


def substitution_scores(chains: Chains, letters: np.ndarray) -> pd.DataFrame:
    """In half bits: the log odds that two letters stand at one place in related chains, rather than meet by chance."""
    used = [letter for letter in MOTIFS if letter in letters]
    related = (chains.memberships, chains.disturbed_memberships(_RELATIVE_NOISE, seed=3))
    shares = _pair_shares(*((likeliest_letters(each, letters)[:, None] == used).astype(float) for each in related))
    # Noise gives some letters more often than real chains do, so each side is judged by its own shares.
    odds = shares / np.outer(shares.sum(axis=1), shares.sum(axis=0))
    odds = (odds + odds.T) / 2
    scores = 2 * np.log2((1 - _UNRELATED_SHARE) * odds + _UNRELATED_SHARE)
    return pd.DataFrame(scores.round().astype(int), used, used)


def _pair_shares(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How often each column of one table goes with each of the other. It adds up to 1."""
    counts = first.T @ second + 0.01
    return counts / counts.sum()


def _merit(shares: np.ndarray) -> float:
    """What one copy's letter tells of the other's, in nits, and a reward for their being the same."""
    margins = shares.sum(axis=0)
    information = xlogy(shares, shares).sum() - 2 * xlogy(margins, margins).sum()
    return float(information + _NITS_FOR_AGREEMENT * np.trace(shares))
