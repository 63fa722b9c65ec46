"""Reading trajectories into a table of dihedral angles, with a row for each frame."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.errors import InputError, notify, require_count
from mmlseq.base.files import PathLike
from mmlseq.readers.structures.dihedrals import chain_names
from mmlseq.readers.structures.geometry import Floats
from mmlseq.readers.structures.sources import Paths
from mmlseq.readers.text import naming
from mmlseq.readers.trajectories.dihedrals import KINDS, Dihedrals
from mmlseq.readers.trajectories.files import Trajectories, find_files, times_of


def read_trajectory(
    paths: Paths,
    topology: PathLike | None = None,
    *,
    chains: str | Iterable[str] | None = None,
    chi: bool = True,
    stride: int = 1,
) -> pd.DataFrame:
    """Read the dihedral angles in each frame of one or more simulations of a molecule. This needs mdtraj.

    Molecules that are wrapped into a periodic box are made whole. Peptide bonds are found in the first frame, so caps
    and cyclic peptides give their angles. The coordinates are read a piece at a time, and need not fit in memory;
    only a PDB or mmCIF file is read whole.

    Parameters
    ----------
    paths : str, Path or a list of them
        Files or glob patterns: XTC, DCD, TRR, NetCDF, PDB or mmCIF of many models, or any other that mdtraj reads.
    topology : path, optional
        The file that names the atoms, such as a PDB, GRO, PSF or PRMTOP file. PDB, GRO and HDF5 files are their own.
    chains : str or list of str, optional
        The chains to keep, as in ``"A,B"``.
    chi : bool
        Whether to give the side-chain angles. The last angle of a symmetric side chain is taken modulo 180°: from 0°
        for Phe and Tyr, and from -90° for Asp and Glu.
    stride : int
        Keep one frame in this many.

    Returns
    -------
    DataFrame
        ``trajectory`` numbers the files and ``frame`` each file's frames, both from 0. The angles follow, in degrees,
        named by kind and residue number: ``phi_2``, ``psi_2``, ``chi1_2``. If chains share numbers, they are
        ``phi_A_2`` and so on, and any that still repeat are ``phi_2``, ``phi_2#2``. ``attrs`` has the ``files``,
        the ``topology`` and the ``time_step``: the picoseconds from row to row, or None unless the files record it.
    """
    reading = _Reading(paths, topology, chains=chains, chi=chi, stride=stride)
    table = pd.concat(reading, ignore_index=True)
    table.attrs = {
        "files": reading.files,
        "topology": topology and os.fspath(topology),
        "time_step": reading.time_step(),
    }
    return table


def iter_trajectory(paths: Paths, topology: PathLike | None = None, **options: Any) -> Iterator[pd.DataFrame]:
    """Yield the table of `read_trajectory`, whose arguments it takes, a piece at a time."""
    return iter(_Reading(paths, topology, **options))


def angle_columns(frames: pd.DataFrame, chi: bool = True) -> list[str]:
    """The names of the angles in a table from `read_trajectory`, with or without those of the side chains."""
    prefixes = tuple(f"{kind}_" for kind in (KINDS if chi else KINDS[:2]))
    return [name for name in frames if str(name).startswith(prefixes)]


class _Reading:
    """Iterates over the rows of each piece of each file, and keeps account of the time between frames."""

    def __init__(
        self,
        paths: Paths,
        topology: PathLike | None,
        *,
        chains: str | Iterable[str] | None = None,
        chi: bool = True,
        stride: int = 1,
    ) -> None:
        require_count(stride, "the stride")
        self.files = find_files(paths)
        self._stride = stride
        self._trajectories = Trajectories(topology, self.files[0])
        self._times: list[Floats] = []
        first = next(self._trajectories.pieces(self.files[0]), None)
        with naming(self.files[0]):
            if first is None:
                raise InputError("it has no frames")
            self._dihedrals = Dihedrals.of(first[0], chain_names(chains), chi)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for number, file in enumerate(self.files):
            for table in self._tables_of(file):
                table.insert(0, "trajectory", number)
                yield table

    def _tables_of(self, file: str) -> Iterator[pd.DataFrame]:
        n_frames = 0
        n_missing = 0
        times = []
        for piece in self._trajectories.pieces(file):
            frames = n_frames + np.arange(len(piece))
            kept = frames % self._stride == 0
            n_frames += len(piece)
            times.append(times_of(file, piece)[kept])
            angles = self._dihedrals.measure(piece)[kept]
            n_missing += np.isnan(angles).sum()
            table = pd.DataFrame(angles, columns=self._dihedrals.names)
            table.insert(0, "frame", frames[kept])
            yield table
        if not n_frames:
            raise InputError(f"{file}: it has no frames")
        self._times.append(np.concatenate(times))
        if n_missing:
            notify(
                f"{file}: {n_missing:,} angles are missing, because their atoms are too far apart to be bonded; check "
                "that the topology is this trajectory's, and that a wrapped molecule comes with its box"
            )

    def time_step(self) -> float | None:
        steps = np.concatenate([np.diff(times) for times in self._times])
        if np.isnan(steps).any() or not (steps > 0).any():
            return None
        # Times are kept in single precision, which is coarse late in a long run.
        tolerance = 0.01 * np.median(steps) + 3e-7 * np.abs(np.concatenate(self._times)).max()
        if np.ptp(steps) > tolerance:
            notify(f"the frames are from {steps.min():g} to {steps.max():g} ps apart, but are taken as evenly spaced")
            return None
        return float(f"{steps.mean():.5g}")
