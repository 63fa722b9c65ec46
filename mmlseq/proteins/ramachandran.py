"""How usual a residue's angles are for its amino acid, whatever its neighbours' angles."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.sequences import Sequences
from mmlseq.families import BivariateVonMises, Categorical
from mmlseq.families.angles import radians
from mmlseq.loading import load
from mmlseq.model.fitting import fit
from mmlseq.model.model import Model
from mmlseq.proteins.backbones import BACKBONE, neighbours
from mmlseq.proteins.bundled import RAMACHANDRAN_FILE
from mmlseq.proteins.motifs import UNKNOWN
from mmlseq.proteins.torus import Torus

OUTLIER_PERCENTILE = 0.1
_AMINO_ACIDS = list("ACDEFGHIKLMNPQRSTVWY")
_CIS_PROLINE = "cis P"
_BEFORE_PROLINE = " before P"
_MOST_CIS_OMEGA = 30.0
_GRID = np.radians(np.arange(-179, 180, 2))


def are_cis(table: pd.DataFrame, unit: str) -> np.ndarray:
    """Whether the peptide bond before each residue is cis. One that is unknown is not."""
    if "omega" not in table:
        return np.zeros(len(table), bool)
    return np.cos(radians(table["omega"], unit)) > np.cos(np.radians(_MOST_CIS_OMEGA))


def residue_kinds(table: pd.DataFrame, runs: Sequences, unit: str) -> np.ndarray:
    """Each residue's amino acid, marked if it is a cis proline or comes before a proline; grouped by segment."""
    given = table["aa"].astype("string").str.upper() if "aa" in table else pd.Series(UNKNOWN, table.index)
    letters = runs.group(given.where(given.isin(_AMINO_ACIDS), UNKNOWN).to_numpy(object))
    is_proline = letters == "P"
    is_before_proline = neighbours(is_proline, runs, 1, False) & ~np.isin(letters, ["P", "G", UNKNOWN])
    is_cis_proline = is_proline & runs.group(are_cis(table, unit))
    return np.select([is_cis_proline, is_before_proline], [_CIS_PROLINE, letters + _BEFORE_PROLINE], letters)


class Ramachandran:
    """The density of phi and psi for each kind of residue, under a model of the two angles and ``kind``."""

    def __init__(self, model: Model) -> None:
        self._torus = Torus.of(model)
        self._abundances = model.abundances
        shares = model.abundances[:, None] * model.parameters["kind"]["probabilities"]
        kinds = model.attributes["kind"].levels  # type: ignore[attr-defined]
        self._weights = dict(zip(kinds, (shares / shares.sum(axis=0)).T, strict=True))
        self._grids = np.array([self._density(k, _GRID[:, None], _GRID).ravel() for k in range(model.n_classes)])

    def percentiles(self, angles: pd.DataFrame, kinds: np.ndarray) -> np.ndarray:
        """The percentage of residues of each one's kind whose angles, in degrees, have a lower density."""
        result = np.full(len(angles), np.nan)
        points = np.radians(angles[list(BACKBONE)].to_numpy())
        for kind, rows in pd.Series(kinds).groupby(kinds).indices.items():
            weights = self._weights.get(kind, self._abundances)
            levels = np.sort(weights @ self._grids)
            densities = sum(weights[k] * self._density(k, *points[rows].T) for k in np.flatnonzero(weights))
            result[rows] = 100 * np.interp(densities, np.r_[0, levels], np.r_[0, levels.cumsum() / levels.sum()])
        return result

    def _density(self, k: Any, phi: np.ndarray, psi: np.ndarray) -> np.ndarray:
        mean = self._torus.mean[k]
        return np.exp(self._torus.log_density(k, phi - mean[0], psi - mean[1]))


@cache
def bundled_ramachandran() -> Ramachandran:
    return Ramachandran(load(RAMACHANDRAN_FILE))


def fit_ramachandran(table: pd.DataFrame, **keywords: Any) -> Model:
    """The model behind the percentiles, from a table such as `read_dihedrals` gives. The keywords are those of `fit`.

    Deposited structures have errors, and a model that allowed for them would not point them out. So it is fitted twice,
    the second time without the outliers of the first.
    """
    runs = Sequences.of(table, "segment")
    residues = pd.DataFrame({name: runs.group(table[name].to_numpy()) for name in BACKBONE})
    residues["kind"] = residue_kinds(table, runs, "degrees")
    residues = residues[residues["kind"] != UNKNOWN].dropna()
    first = Ramachandran(_fit_mixtures(residues, **keywords))
    is_usual = first.percentiles(residues, residues["kind"].to_numpy()) >= OUTLIER_PERCENTILE
    return _fit_mixtures(residues[is_usual], **keywords)


def _fit_mixtures(residues: pd.DataFrame, **keywords: Any) -> Model:
    """Kinds whose backbones are hindered alike share classes, in proportions of their own.

    Each such mixture is fitted alone, so that glycine's freedom lends nothing to the others.
    """
    pair = BivariateVonMises("degrees", 0.1)
    shapes = []
    counts = []
    for _, alike in residues.groupby(residues["kind"].map(_hindrance)):
        kinds = sorted(set(alike["kind"]))
        model = fit(alike, {BACKBONE: pair, "kind": Categorical(kinds)}, order=0, plain=True, **keywords)
        shapes.append(model.parameters[BACKBONE])
        shares = model.abundances[:, None] * model.parameters["kind"]["probabilities"]
        counts.append(pd.DataFrame(len(alike) * shares, columns=kinds))
    joined = pd.concat(counts).fillna(0)
    sizes = joined.sum(axis=1).to_numpy()
    parameters = {
        BACKBONE: {name: np.concatenate([shape[name] for shape in shapes]) for name in shapes[0]},
        "kind": {"probabilities": joined.to_numpy() / sizes[:, None]},
    }
    attributes = {BACKBONE: pair, "kind": Categorical(list(joined))}
    return Model.from_parameters(attributes, parameters, initial=sizes / sizes.sum())


def _hindrance(kind: str) -> str:
    if kind in ("G", "P", _CIS_PROLINE):
        return kind
    if kind.endswith(_BEFORE_PROLINE):
        return "before proline"
    return "branched" if kind in ("I", "V") else "general"
