"""Audit each family alone, on small simulated sets, where the cost of the parameters matters most."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import mmlseq
from experiments.audit.message import audit
from experiments.common import option_parser


class Case(NamedTuple):
    """Three classes, whose values are recorded to two decimals or are counts."""

    family: mmlseq.Family
    parameters: dict[str, Any]
    name: Hashable = "x"


def _covariances(size: int, correlations: list[float]) -> list[np.ndarray]:
    return [r ** np.abs(np.subtract.outer(range(size), range(size))) for r in correlations]


CASES = {
    "Gaussian": Case(mmlseq.Gaussian(0.01), {"mean": [0, 4, 9], "sd": [1, 0.4, 2]}),
    "LogNormal": Case(mmlseq.LogNormal(0.01), {"log_mean": [0, 2, 4], "log_sd": [0.5, 0.5, 0.5]}),
    "LogNormal with zeros": Case(
        mmlseq.LogNormal(0.01), {"log_mean": [0, 2, 5], "log_sd": [0.8, 0.2, 1], "zero": [0.4, 0, 0.1]}
    ),
    "Gamma": Case(mmlseq.Gamma(0.01), {"mean": [5, 40, 200], "shape": [1, 30, 8]}),
    "Gamma with zeros": Case(mmlseq.Gamma(0.01), {"mean": [1, 8, 50], "shape": [5, 5, 5], "zero": [0.4, 0, 0.1]}),
    "NegativeBinomial": Case(mmlseq.NegativeBinomial(), {"mean": [1, 25, 400], "size": [0.7, 1000, 4]}),
    "MultivariateGaussian, 2 columns": Case(
        mmlseq.MultivariateGaussian(0.01),
        {"mean": [[0, 0], [3, -1], [-2, 4]], "covariance": _covariances(2, [0.99, 0, -0.6])},
        ("x", "y"),
    ),
    "MultivariateGaussian, 5 columns": Case(
        mmlseq.MultivariateGaussian(0.01),
        {"mean": 4 * np.eye(3, 5), "covariance": _covariances(5, [0.95, 0, -0.6])},
        tuple("vwxyz"),
    ),
    "VonMises, tight": Case(mmlseq.VonMises("degrees", 0.01), {"mean": [-60, 20, 130], "kappa": [300, 80, 900]}),
    "BivariateVonMises": Case(
        mmlseq.BivariateVonMises("radians", 0.01),
        {"mean": [[-1, -1], [-2, 2.5], [1, 0.5]], "kappa": [[40, 30], [4, 6], [10, 1]], "coupling": [-28, 2, 0]},
        ("x", "y"),
    ),
}


def fitted_case(case: Case, n_rows: int, seed: int) -> tuple[mmlseq.Model, pd.DataFrame]:
    """A fit, and the table that it was given. A twentieth of the values are missing."""
    attributes = {case.name: case.family}
    truth = mmlseq.Model.from_parameters(attributes, {case.name: case.parameters}, 0.7 * np.eye(3) + 0.1)
    table = truth.sample(n_rows, seed=seed).drop(columns="class").round(2)
    table = table.mask(np.random.default_rng(seed).random(table.shape) < 0.05)
    return mmlseq.fit(table, attributes), table


def main(argv: Sequence[str] | None = None) -> None:
    options, rows, failed = option_parser(__doc__).parse_args(argv), [], []
    for name, case in CASES.items():
        for n_rows in [40] if options.quick else [40, 300]:
            for seed in range(1 if options.quick else 3):
                result = audit(*fitted_case(case, n_rows, seed))
                claimed, found = result.parameter_nits
                rows.append((name, n_rows, claimed, found, result.gap))
                failed += [f"{name}, {n_rows} rows, seed {seed} ({fault})" for fault in result.faults]
    results = pd.DataFrame(rows, columns=["family", "rows", "parameters claimed", "in the file", "gap"])
    groups = results.groupby(["family", "rows"], sort=False)
    print(groups.mean().assign(**{"greatest gap": groups["gap"].max()}).round(1).to_string())
    if failed:
        raise SystemExit(f"the file's length is not as claimed for: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
