"""Class counts under the right family, the wrong one, and the message's own choice; and two published fits."""

import numpy as np
import pandas as pd

import mmlseq
from experiments.common import option_parser, publish, real_data
from mmlseq import Gamma, Gaussian, LogNormal, Model, MultivariateGaussian, VonMises

STICKY, MEMORYLESS = [[0.9, 0.1], [0.1, 0.9]], [[0.5, 0.5], [0.5, 0.5]]
LOG_NORMAL = {"x": LogNormal()}, {"x": {"log_mean": [0, 2], "log_sd": [0.5, 0.5]}}
CORRELATED = (
    {("x", "y"): MultivariateGaussian()},
    {("x", "y"): {"mean": [[0, 0], [2, -1]], "covariance": [[[1, 0.9], [0.9, 1]], [[1, 0.7], [0.7, 1]]]}},
)


def class_counts(n_seeds: int, n_rows: int) -> pd.DataFrame:
    separate = {"x": Gaussian(), "y": Gaussian()}
    trials: list[tuple[str, tuple, str, dict]] = [
        ("log-normal", LOG_NORMAL, "undeclared", {"x": None}),
        ("log-normal", LOG_NORMAL, "Gaussian", {"x": Gaussian()}),
        ("correlated", CORRELATED, "MultivariateGaussian", CORRELATED[0]),
        ("correlated", CORRELATED, "Gaussian", separate),
    ]
    rows = []
    for data, (attributes, parameters), label, fitted_as in trials:
        for dynamics, transitions in (("sticky", STICKY), ("memoryless", MEMORYLESS)):
            truth = Model.from_parameters(attributes, parameters, transitions)
            found = [mmlseq.fit(truth.sample(n_rows, seed=seed), fitted_as).n_classes for seed in range(n_seeds)]
            rows.append((data, dynamics, label, n_seeds, found.count(2), np.median(found)))
    return pd.DataFrame(rows, columns=["data", "dynamics", "fitted as", "seeds", "two classes", "median count"])


def published_fits() -> pd.DataFrame:
    """Beside depmixS4's fit of the speed data, and moveHMM's of the elk."""
    rows: list[tuple[str, str, float, float]] = []
    if (folder := real_data("series")) is not None:
        table = pd.read_csv(folder / "speed.csv")
        speed = mmlseq.fit(table, {"rt": Gaussian()}, sequence="series", n_classes=2)
        attributes = {"step_km": Gamma(), "angle_rad": VonMises("radians")}
        elk = mmlseq.fit(pd.read_csv(folder / "elk.csv"), attributes, sequence="id", n_classes=2)
        for data, model, column, name, published in [
            ("speed", speed, "rt", "mean", [6.385, 5.510]),
            ("speed", speed, "rt", "sd", [0.244, 0.192]),
            ("elk", elk, "step_km", "mean", [0.355, 3.364]),
            ("elk", elk, "angle_rad", "mean", [-2.996, 0.125]),
        ]:
            pairs = zip(model.parameters[column][name], published, strict=True)
            rows += [(data, f"{column} {name} {k}", *pair) for k, pair in enumerate(pairs)]
        rows.append(("speed", "ln L", speed.log_likelihood(table), -88.73))
        rows.append(("speed", "ln L as one series", speed.log_likelihood(table, lengths=[len(table)]), -88.73))
    return pd.DataFrame(rows, columns=["data", "quantity", "mmlseq", "published"])


def main(argv: list[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    counts = class_counts(1, 200) if options.quick else class_counts(20, 1000)
    for name, numbers in (("families", counts), ("families_published", published_fits())):
        if len(numbers):
            publish(options, name, numbers)
            print(numbers.to_string(index=False))


if __name__ == "__main__":
    main()
