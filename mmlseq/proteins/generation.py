"""Angles for residues that lack them: the mean prediction, or draws from the posterior."""

from collections.abc import Hashable
from string import ascii_uppercase

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.errors import InputError
from mmlseq.engine.inputs import columns_of
from mmlseq.families.angles import RADIANS_PER, radians, wrapped
from mmlseq.families.bivariate_von_mises.integrals import draw, draw_other
from mmlseq.model.model import Model
from mmlseq.proteins.checks import check_residues
from mmlseq.proteins.torus import Torus


def predict_angles(
    model: Model, residues: pd.DataFrame | str, *, sequence: Hashable | None = None, lengths: ArrayLike | None = None
) -> pd.DataFrame:
    """Fill in each missing angle with its mean direction, given everything that is known of its segment.

    Parameters
    ----------
    residues : DataFrame or str
        A table, which need have no columns of angles; or one chain's amino acids, such as ``"MKTAYIAK"``, for a model
        that was fitted with them.
    """
    angles = list(Torus.of(model).columns)
    table = _with_attributes(model, residues)
    check_residues(model, table, sequence, lengths)
    table[angles] = model.impute(table, sequence=sequence, lengths=lengths)[angles]
    return table


def sample_angles(
    model: Model,
    residues: pd.DataFrame | str,
    n: int = 1,
    seed: int | None = None,
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> pd.DataFrame:
    """``n`` copies of the residues, with a path of classes and the missing angles drawn given what is known.

    ``residues`` is as for `predict_angles`. For chains drawn with nothing given, use ``model.sample``. If the model's
    angles regress on earlier residues', as the bundled alphabet's do, each residue is still drawn from its class alone.

    Returns
    -------
    DataFrame
        With the columns ``sample``, from 0, and ``class``. Each copy's segments have numbers of their own.
    """
    torus = Torus.of(model)
    (path_seed, angle_seed) = np.random.SeedSequence(seed).generate_state(2)
    table = _with_attributes(model, residues)
    random = np.random.default_rng(angle_seed)
    check_residues(model, table, sequence, lengths)
    paths = model.sample_paths(table, n, int(path_seed), sequence=sequence, lengths=lengths).to_numpy().T.ravel()
    classes = model.classes.get_indexer(paths)
    copies = table.iloc[np.tile(np.arange(len(table)), n)].reset_index(drop=True)
    copies["sample"] = np.arange(n).repeat(len(table))
    copies["class"] = paths
    given = np.column_stack([radians(copies[c], unit) for c, unit in zip(torus.columns, torus.units, strict=True)])
    mean = torus.mean[classes]
    kappa = torus.kappa[classes]
    coupling = torus.coupling[classes]
    offsets = np.where(np.isnan(given), np.transpose(draw(kappa[:, 0], kappa[:, 1], coupling, random)), given - mean)
    for i, column in enumerate(torus.columns):
        drawn = draw_other(coupling * np.sin(offsets[:, 1 - i]), kappa[:, i], random)
        drawn = wrapped(mean[:, i] + np.where(np.isnan(given[:, 1 - i]), offsets[:, i], drawn))
        copies[column] = pd.to_numeric(copies[column]).fillna(pd.Series(drawn / RADIANS_PER[torus.units[i]]))
    if lengths is None and (ids := model.state.sequence_column(sequence, lengths)) is not None:
        copies[ids] = copies.groupby(["sample", ids], sort=False).ngroup()
    return copies


def _with_attributes(model: Model, residues: pd.DataFrame | str) -> pd.DataFrame:
    modelled = [column for name in model.attributes for column in columns_of(name)]
    if isinstance(residues, str):
        letters = list("".join(residues.split()).upper())
        if strange := [letter for letter in letters if not "A" <= letter <= "Z"]:
            raise InputError(f"{strange[0]!r} is not an amino acid's letter; give the sequence alone, with no header")
        residues = pd.DataFrame({"resnum": np.arange(len(letters)) + 1, "aa": letters})
        if model.sequence is not None:
            residues[model.sequence] = 0
    if not any(column in residues for column in modelled):
        raise InputError(
            f"the model knows only {', '.join(map(str, modelled))}; "
            "to predict from amino acids, fit one with fit_structures(table, amino_acids=True)"
        )
    if "aa" in residues and (levels := getattr(model.attributes.get("aa"), "levels", None)):
        given = residues["aa"].dropna()
        if len(given) and not (given.isin(levels) | given.isin(list(ascii_uppercase))).any():
            raise InputError(f"the model writes amino acids like {levels[0]!r}, not {given.iloc[0]!r}")
    return residues.reindex(columns=[*residues, *(column for column in modelled if column not in residues)])
