"""How usual a residue's angles are for its amino acid, whatever its neighbours' angles."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mmlseq.base.sequences import Sequences
from mmlseq.families import BivariateVonMises, Categorical
from mmlseq.families.angles import radians
from mmlseq.model.fitting import fit
from mmlseq.model.model import Model
from mmlseq.proteins.backbones import BACKBONE, neighbours
from mmlseq.proteins.bundled import ramachandran_model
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


def percentiles(angles: pd.DataFrame, kinds: np.ndarray) -> np.ndarray:
    """The percentage of residues of each one's kind whose angles, in degrees, have a lower density."""
    result = np.full(len(angles), np.nan)
    points = np.radians(angles[list(BACKBONE)].to_numpy())
    for kind, rows in pd.Series(kinds).groupby(kinds).indices.items():
        levels, shares_below = _contours(kind)
        weights = _weights(kind)
        density = sum(weights[k] * _class_density(k, *points[rows].T) for k in np.flatnonzero(weights))
        result[rows] = 100 * np.interp(density, levels, shares_below, left=0)
    return result


def _weights(kind: str) -> np.ndarray:
    """Each class's share of the residues of a kind, or of all residues if the model does not know it."""
    model = ramachandran_model()
    kinds = list(model.attributes["kind"].levels)  # type: ignore[attr-defined]
    if kind not in kinds:
        return model.abundances
    weights = model.abundances * model.parameters["kind"]["probabilities"][:, kinds.index(kind)]
    return weights / weights.sum()


@cache
def _contours(kind: str) -> tuple[np.ndarray, np.ndarray]:
    """The densities at the points of a grid, in rising order, and the probability that lies below each."""
    levels = np.sort(_weights(kind) @ _grid_densities())
    return levels, levels.cumsum() / levels.sum()


@cache
def _grid_densities() -> np.ndarray:
    return np.array([_class_density(k, _GRID[:, None], _GRID).ravel() for k in range(ramachandran_model().n_classes)])


def _class_density(k: Any, phi: np.ndarray, psi: np.ndarray) -> np.ndarray:
    torus = _torus()
    return np.exp(torus.log_density(k, phi - torus.mean[k, 0], psi - torus.mean[k, 1]))


@cache
def _torus() -> Torus:
    return Torus.of(ramachandran_model())


def fit_ramachandran(table: pd.DataFrame, **keywords: Any) -> Model:
    """The model behind the percentiles, from a table such as `read_dihedrals` gives. The keywords are those of `fit`.

    Kinds of residue whose backbones are hindered alike share a mixture of classes, in proportions of their own. The
    mixtures are fitted one by one, so that glycine's freedom lends nothing to the others, and then joined.
    """
    runs = Sequences.of(table, "segment")
    residues = pd.DataFrame({name: runs.group(table[name].to_numpy()) for name in BACKBONE})
    residues["kind"] = residue_kinds(table, runs, "degrees")
    residues = residues[residues["kind"] != UNKNOWN].dropna()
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
