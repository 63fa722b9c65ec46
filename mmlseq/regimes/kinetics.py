"""How slowly the rows move between regimes, counted from the decoded paths at a lag."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mmlseq.base.errors import InputError, require_count
from mmlseq.model.tree import groups_at
from mmlseq.regimes.chains import Chains

_RESAMPLES = 200
_BLOCKS = 25  # stretches of equal length, which the bootstrap draws with replacement
_USUAL_LAGS = (1, 2, 5, 10, 20, 50, 100)
_SLOW_DIVISION = 0.1  # of a visit
_FAIR_SHARE = 0.1
_NEVER = 1 - 1e-12  # an eigenvalue past this belongs to sets that are never left
Lags = Iterable[int] | int | None


def divided_classes(chains: Chains) -> np.ndarray:
    """(regimes, classes): the state for which each pair counts. That is its class, unless the class straddles.

    One class with a fair share of its rows on each side of a slow division would make that division seem quick.
    """
    linkage = chains.linkage
    sides = groups_at(linkage, 1 + int(sum(linkage[:, 2] > _SLOW_DIVISION * chains.code.visit)))
    rows = np.eye(sides.max() + 1)[sides].T @ chains.class_rows
    kept = np.where(rows[sides] > _FAIR_SHARE * rows.sum(0), sides[:, None], rows.argmax(0))
    return np.unique(np.arange(rows.shape[1]) * len(rows) + kept, return_inverse=True)[1].reshape(kept.shape)


@dataclass(frozen=True, eq=False, repr=False)
class Kinetics:
    """A table's paths of classes and regimes. Get one from `Regimes.kinetics`. All times are in rows.

    Each result has columns ``low`` and ``high``, from a bootstrap over 25 stretches of the rows. Where a regime was
    visited only a few times they are rough, since no resample can hold a passage that was never seen.
    """

    classes: np.ndarray
    regimes: np.ndarray
    n_regimes: int
    offsets: np.ndarray
    level: float = 0.95
    seed: int | None = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.level, Real) and 0 < self.level < 1):
            raise InputError(f"level must be between 0 and 1, not {self.level!r}")

    def timescales(self, lags: Lags = None, n: int | None = None, *, of: str = "classes") -> pd.DataFrame:
        """The implied timescales, -lag / ln |eigenvalue|, by lag and process. They level off where a chain fits.

        Parameters
        ----------
        lags : list of int, optional
            By default 1, 2, 5, ... 100, as far as a fifth of the longest sequence.
        n : int, optional
            How many processes, from the slowest. By default one fewer than the regimes, and at least one.
        of : {"classes", "regimes"}
            Whose steps are counted. The classes' are free of the smoothing that decoding regimes brings, but they
            cannot show a change between regimes that have the same classes. A class that straddles two regimes which
            otherwise mix slowly counts as two.
        """
        count = self._n_processes(n)
        path = self._path(of)
        frames = {
            lag: self._with_intervals("timescale", path, lag, lambda counts, lag: _timescales(counts, lag, count))
            for lag in self._lags(lags)
        }
        processes = pd.RangeIndex(1, count + 1, name="process")
        return pd.concat({lag: frame.set_axis(processes) for lag, frame in frames.items()}, names=["lag"])

    def timescale_estimates(self, lags: Lags = None, n: int | None = None, *, of: str = "classes") -> pd.DataFrame:
        """The same without intervals, as lags by processes."""
        count = self._n_processes(n)
        lags = self._lags(lags)
        rows = [_timescales(self._counts(self._path(of), lag).sum(0), lag, count) for lag in lags]
        return pd.DataFrame(rows, pd.Index(lags, name="lag"), pd.RangeIndex(1, count + 1, name="process"))

    def passage_times(self, lag: int = 1) -> pd.DataFrame:
        """The mean time from each regime to the first arrival in each other; infinite if it might never come."""
        frame = self._with_intervals("time", self.regimes, self._lags([lag])[0], _passage_times)
        frame.index = pd.MultiIndex.from_product([range(self.n_regimes)] * 2, names=["from", "to"])
        return frame[~np.eye(self.n_regimes, dtype=bool).ravel()]

    def chapman_kolmogorov(self, lag: int = 1, steps: int = 5) -> pd.DataFrame:
        """The probability of each regime after 1 to ``steps`` lags: as one lag's chain predicts, and as counted.

        If the regimes follow a Markov chain at this lag, ``predicted`` lies between ``low`` and ``high``.
        """
        require_count(steps, "steps")
        self._lags([lag, lag * steps])
        matrix = _probabilities(self._counts(self.regimes, lag).sum(0), lag)
        pairs = pd.MultiIndex.from_product([range(self.n_regimes)] * 2, names=["from", "to"])
        frames = {}
        for step in range(1, steps + 1):
            frame = self._with_intervals("counted", self.regimes, lag * step, _probabilities).set_axis(pairs)
            predicted = np.linalg.matrix_power(np.nan_to_num(matrix), step) + 0 * matrix
            frames[lag * step] = frame.assign(predicted=predicted.ravel())
        return pd.concat(frames, names=["lag"])

    def to_deeptime(self, lag: int = 1, *, of: str = "classes") -> Any:
        """deeptime's reversible Markov state model at this lag, for its fluxes, committors and PCCA+."""
        try:
            from deeptime.markov.msm import MaximumLikelihoodMSM
        except ImportError:
            raise InputError("this needs deeptime; install it with: pip install 'mmlseq[kinetics]'") from None
        paths = np.split(self._path(of), self.offsets[1:-1])
        return MaximumLikelihoodMSM(lagtime=self._lags([lag])[0]).fit_fetch(paths)

    def _path(self, of: str) -> np.ndarray:
        if of not in ("classes", "regimes"):
            raise InputError(f"of= is 'classes' or 'regimes', not {of!r}")
        return self.classes if of == "classes" else self.regimes

    def _n_processes(self, n: int | None) -> int:
        n = max(self.n_regimes - 1, 1) if n is None else n
        require_count(n, "n")
        return n

    def _lags(self, lags: Lags) -> list[int]:
        longest = int(np.diff(self.offsets).max())
        if lags is None:
            lags = [lag for lag in _USUAL_LAGS if lag <= max(longest / 5, 1)]
        lags = list(lags) if isinstance(lags, Iterable) else [lags]
        for lag in lags:
            require_count(lag, "a lag")
            if lag >= longest:
                raise InputError(f"no two rows are {lag:,} apart: the longest sequence has {longest:,}")
        if not lags:
            raise InputError("give at least one lag")
        return list(dict.fromkeys(map(int, lags)))

    def _counts(self, path: np.ndarray, lag: int) -> np.ndarray:
        """(blocks, states, states): every pair of rows that are ``lag`` apart in one sequence."""
        n = self.n_regimes if path is self.regimes else path.max() + 1
        rows = np.flatnonzero(np.arange(len(path)) + lag < np.repeat(self.offsets[1:], np.diff(self.offsets)))
        blocks = np.arange(len(rows)) * _BLOCKS // len(rows)
        cells = (blocks * n + path[rows]) * n + path[rows + lag]
        return np.bincount(cells, minlength=_BLOCKS * n * n).reshape(_BLOCKS, n, n).astype(float)

    def _with_intervals(
        self, name: str, path: np.ndarray, lag: int, statistic: Callable[[np.ndarray, int], np.ndarray]
    ) -> pd.DataFrame:
        counts = self._counts(path, lag)
        draws = np.random.default_rng(self.seed).multinomial(_BLOCKS, np.full(_BLOCKS, 1 / _BLOCKS), _RESAMPLES)
        resampled = pd.DataFrame([statistic(np.tensordot(draw, counts, 1), lag).ravel() for draw in draws])
        low = resampled.quantile((1 - self.level) / 2, interpolation="lower")
        high = resampled.quantile((1 + self.level) / 2, interpolation="higher")
        return pd.DataFrame({name: statistic(counts.sum(0), lag).ravel(), "low": low, "high": high})


def _probabilities(counts: np.ndarray, lag: int) -> np.ndarray:
    """NaN from a state that no pair starts in."""
    totals = counts.sum(1, keepdims=True)
    return counts / np.where(totals > 0, totals, np.nan)


def _timescales(counts: np.ndarray, lag: int, n: int) -> np.ndarray:
    """In the largest set of states that steps join, less any from which no step was seen. NaN past the last."""
    parts = connected_components(counts, connection="weak")[1]
    kept = parts == np.bincount(parts, counts.sum(1)).argmax()
    while (ends := kept & ~counts[:, kept].any(1)).any():
        kept &= ~ends
    eigenvalues = np.linalg.eigvals(_probabilities(counts[np.ix_(kept, kept)], lag))
    sizes = np.sort(np.abs(eigenvalues))[::-1][1 : n + 1]
    with np.errstate(divide="ignore"):
        times = np.where(sizes < _NEVER, -lag / np.log(sizes), np.inf)
    return np.pad(times, (0, n - len(times)), constant_values=np.nan)


def _passage_times(counts: np.ndarray, lag: int) -> np.ndarray:
    """(from, to). NaN from a state that no pair starts in."""
    n = len(counts)
    matrix = _probabilities(counts, lag)
    times = np.full((n, n), np.inf)
    for target in range(n):
        others = np.arange(n) != target
        steps = (counts > 0) & others[:, None]
        reaches = np.linalg.matrix_power(steps | np.eye(n, dtype=bool), n)
        sure = others & ~reaches[:, ~reaches[:, target]].any(1)
        times[sure, target] = np.linalg.solve(np.eye(sure.sum()) - matrix[np.ix_(sure, sure)], np.full(sure.sum(), lag))
    return times + 0 * matrix
