"""The metastable regimes of a simulated molecule: their populations, rates, telling angles and typical frames."""

import math
from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import chi2, entropy

from mmlseq.base.errors import InputError
from mmlseq.families import Family, VonMises
from mmlseq.families.angles import wrapped
from mmlseq.readers.trajectories import angle_columns
from mmlseq.regimes.kinetics import Kinetics
from mmlseq.regimes.regimes import Regimes

_ACCURACY = 0.1  # degrees; trajectories keep coordinates to 0.01 Å or so
_TAILS = [0.025, 0.975]
_BLOCKS = 25
_RESAMPLES = 1000
_BIN_WIDTH = 20  # degrees


def angle_attributes(frames: pd.DataFrame, chi: bool = False) -> dict[Hashable, Family | None]:
    """The attributes for a table from `read_trajectory`: its backbone angles and, with ``chi``, the rest."""
    names = angle_columns(frames, chi)
    if not names:
        raise InputError("the table has no angles named like phi_2 or psi_2; read_trajectory gives such a table")
    return dict.fromkeys(names, VonMises("degrees", _ACCURACY))


class Simulation:
    """What the regimes say of a simulation. Intervals are for 95%, and times are in ``unit``.

    Parameters
    ----------
    regimes : Regimes
    frames : DataFrame
        From `read_trajectory`.
    time_step : float, optional
        Picoseconds from row to row. By default that of the files. If they record none, times are in rows.
    """

    def __init__(self, regimes: Regimes, frames: pd.DataFrame, time_step: float | None = None) -> None:
        time_step = frames.attrs.get("time_step") if time_step is None else time_step
        if time_step is not None and not 0 < time_step < math.inf:
            raise InputError(f"the time step must be a positive number of picoseconds, not {time_step!r}")
        self.regimes = regimes
        self.frames = frames.reset_index(drop=True)
        self.unit = "rows" if time_step is None else "ns"
        self.step = 1.0 if time_step is None else time_step / 1000

    @cached_property
    def path(self) -> pd.Series:
        """Each frame's regime."""
        return self.regimes.decode(self.frames, sequence="trajectory")

    @cached_property
    def _kinetics(self) -> Kinetics:
        return self.regimes.kinetics(self.frames, sequence="trajectory")

    def populations(self) -> pd.DataFrame:
        """Each regime's share of the frames, its free energy in kT above the fullest regime's, and its visits.

        The interval comes from resampling 25 stretches of the frames, so it knows nothing of states never reached.
        """
        blocks = np.arange(len(self.path)) * _BLOCKS // len(self.path)
        counts = pd.crosstab(blocks, self.path)
        draws = np.random.default_rng(0).integers(len(counts), size=(_RESAMPLES, len(counts)))
        resampled = counts.to_numpy()[draws].sum(axis=1)
        low, high = np.quantile(resampled / resampled.sum(axis=1, keepdims=True), _TAILS, axis=0)
        rows = counts.sum()
        visits = self.path[self.path != self._regimes_before()].value_counts()
        return pd.DataFrame({"population": rows / rows.sum(), "low": low, "high": high}).assign(
            **{"free energy": np.log(rows.max() / rows), "visits": visits, "mean visit": self.step * rows / visits}
        )

    def rates(self) -> pd.DataFrame:
        """For each pair of regimes: the direct ``passages`` seen, and their ``rate`` over the time in the first.

        The interval takes the passages as a Poisson count. ``first passage`` is the mean time to arrive by any route.
        """
        before = self._regimes_before().dropna().astype(int)
        steps = pd.DataFrame({"from": before, "to": self.path[before.index]})
        first_passages = self._kinetics.passage_times()["time"]
        passages = steps.value_counts().reindex(first_passages.index, fill_value=0)
        time = self.step * before.value_counts().reindex(passages.index, level="from")
        columns = {
            "passages": passages,
            "rate": passages / time,
            "low": np.nan_to_num(chi2.ppf(_TAILS[0], 2 * passages)) / 2 / time,
            "high": chi2.ppf(_TAILS[1], 2 * passages + 2) / 2 / time,
            "first passage": self.step * first_passages,
        }
        return pd.DataFrame(columns)

    def timescales(self) -> pd.DataFrame:
        """As `Kinetics.timescales` gives them, with the lags and the timescales in ``unit``."""
        table = self._kinetics.timescales() * self.step
        return table.rename(index=lambda lag: lag * self.step, level="lag")

    def telling_angles(self) -> pd.Series:
        """For each angle, fitted or not: the share of the uncertainty about a frame's regime that it removes."""
        return self._telling_angles.copy()

    @cached_property
    def _telling_angles(self) -> pd.Series:
        uncertainty = entropy(self.path.value_counts())
        bins = [np.arange(-180, 181, _BIN_WIDTH), np.arange(self.regimes.n_regimes + 1)]
        shares = {}
        for name in angle_columns(self.frames):
            counts = np.histogram2d(wrapped(self.frames[name].to_numpy(float), 360), self.path, bins)[0]
            information = entropy(counts.sum(axis=0)) + entropy(counts.sum(axis=1)) - entropy(counts.ravel())
            shares[name] = max(information, 0) / uncertainty if uncertainty else 0.0
        return pd.Series(shares, name="share").rename_axis("angle").sort_values(ascending=False, kind="stable")

    def typical_frames(self) -> pd.DataFrame:
        """For each regime, the row of the table that lies nearest to the middle of the regime's commonest class."""
        classes = self.regimes.model.decode(self.frames, sequence="trajectory")
        fitted = [name for name in angle_columns(self.frames) if name in self.regimes.model.state.layout.columns]
        rows = {}
        for regime, own in classes.groupby(self.path):
            angles = self.frames.loc[own.index[own == own.mode()[0]], fitted]
            directions = np.nan_to_num(np.exp(1j * np.radians(angles.to_numpy(float))))
            rows[regime] = angles.index[(directions @ directions.mean(axis=0).conj()).real.argmax()]
        return self.frames.loc[list(rows.values())].set_axis(pd.Index(list(rows), name="regime"))

    def _regimes_before(self) -> pd.Series:
        return self.path.groupby(self.frames["trajectory"]).shift()
