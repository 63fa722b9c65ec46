"""Tables that help to read an alphabet: its classes against labels, and against each other."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from mmlseq.base.errors import InputError
from mmlseq.base.limits import MAX_CLASSES, refuse_above
from mmlseq.engine.tables import TableSource
from mmlseq.families import BivariateVonMises
from mmlseq.families.bivariate_von_mises.integrals import moments
from mmlseq.model.model import Model
from mmlseq.proteins.checks import check_residues
from mmlseq.proteins.torus import Torus


def cross_table(
    model: Model,
    table: pd.DataFrame,
    column: Hashable,
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> pd.DataFrame:
    """Classes by the labels in ``column``: the memberships of each label's rows, summed."""
    codes, labels = pd.factorize(TableSource.of(table).columns(column)[0], sort=True)
    if not len(labels):
        raise InputError(f"column {column!r} holds no labels")
    refuse_above(MAX_CLASSES, len(labels), f"labels in column {column!r}")
    check_residues(model, table, sequence, lengths)
    memberships = model.memberships(table, sequence=sequence, lengths=lengths).to_numpy()
    rows = np.flatnonzero(codes >= 0)
    indicator = csr_array((np.ones(len(rows)), (codes[rows], rows)), (len(labels), len(codes)))
    return pd.DataFrame((indicator @ memberships).T, model.classes, pd.Index(labels, name=column))


def enrichment(
    model: Model,
    table: pd.DataFrame,
    column: Hashable = "aa",
    *,
    sequence: Hashable | None = None,
    lengths: ArrayLike | None = None,
) -> pd.DataFrame:
    """Classes by labels: log2 of the count seen over the count expected if class and label were unrelated.

    One is added to both counts, which draws small ones towards no enrichment.
    """
    seen = cross_table(model, table, column, sequence=sequence, lengths=lengths)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.to_numpy().sum()
    return np.log2((seen + 1) / (expected + 1))


def divergences(model: Model, angles: Sequence[Hashable] | None = None) -> pd.DataFrame:
    """Classes by classes: the Kullback-Leibler divergence in nits of the column's two angles from the row's.

    It is what a residue of the row's class costs more when it is coded as one of the column's.
    """
    torus = Torus.of(model, angles)
    parameters = np.column_stack([torus.mean, torus.kappa, torus.coupling])
    coefficients = BivariateVonMises("radians").coefficients(parameters, averaged=False)
    # A log density is linear in the features, so its mean needs only theirs.
    own = moments(torus.kappa[:, 0], torus.kappa[:, 1], torus.coupling)
    sines = own.mean[:, 2]
    (first, second) = torus.mean.T
    resultants = np.column_stack([own.mean[:, :2], own.cosine_product - sines, own.cosine_product + sines])
    waves = resultants * np.exp(1j * np.column_stack([first, second, first + second, first - second]))
    fits = np.ascontiguousarray(waves).view(float) @ coefficients[:, 1:].T + coefficients[:, 0]
    return pd.DataFrame(np.maximum(fits.diagonal()[:, None] - fits, 0), model.classes, model.classes)
