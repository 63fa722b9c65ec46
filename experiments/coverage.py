"""How often the nominal 95% intervals of `Model.standard_errors` hold the true parameters."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import binomtest

import mmlseq
from experiments.common import option_parser, publish

ATTRIBUTES = {"x": mmlseq.Gaussian(), "count": mmlseq.Poisson(), "angle": mmlseq.VonMises("degrees")}
PARAMETERS: dict[str, dict[str, list[float]]] = {
    "x": {"mean": [0, 2], "sd": [1, 0.7]},
    "count": {"rate": [2, 5]},
    "angle": {"mean": [180, 30], "kappa": [1.5, 3]},
}
TRANSITIONS = np.array([[0.9, 0.1], [0.2, 0.8]])
LENGTHS, MISSING = [200] * 3, 0.1


def covered(truth: mmlseq.Model, seed: int, replicates: int) -> dict[tuple[str, int], bool]:
    """Simulate, fit from nothing, and see which intervals hold the truth."""
    table = truth.sample(seed=seed, lengths=LENGTHS)[list(ATTRIBUTES)]
    table = table.mask(np.random.default_rng([seed, 1]).random(table.shape) < MISSING)
    model = mmlseq.fit(table, ATTRIBUTES, lengths=LENGTHS, n_classes=2, order=1, seed=seed, threads=1)
    intervals = model.standard_errors(table, replicates=replicates, seed=seed, lengths=LENGTHS)
    ours, hits = np.argsort(model.parameters["x"]["mean"]), {}
    for k, own in enumerate(ours):
        true = {f"{name} {key}": values[k] for name, entry in truth.parameters.items() for key, values in entry.items()}
        true |= {"stay": truth.transitions[k, k], "abundance": truth.abundances[k]}
        for name, value in true.items():
            low, high = intervals.loc[(f"to {own}" if name == "stay" else name, own), ["low", "high"]]
            hits[name, k] = (value - low) % 360 <= high - low if name == "angle mean" else low <= value <= high
    del hits["abundance", 1]  # it is one less the other
    return hits


def main(argv: list[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--replicates", type=int, default=39)
    options = parser.parse_args(argv)
    n, replicates = (2, 39) if options.quick else (options.simulations, options.replicates)
    truth = mmlseq.Model.from_parameters(ATTRIBUTES, PARAMETERS, TRANSITIONS)
    hits = pd.DataFrame([covered(truth, seed, replicates) for seed in range(n)]).sum()
    numbers = pd.DataFrame(
        [(*key, n, replicates, count / n, *binomtest(count, n).proportion_ci()) for key, count in sorted(hits.items())],
        columns=["parameter", "class", "simulations", "replicates", "coverage", "low", "high"],
    )
    figure = Figure(figsize=(4.8, 3.6))
    ax, percent = figure.subplots(), numbers[["low", "coverage", "high"]].to_numpy().T * 100
    labels = numbers["parameter"] + ", class " + numbers["class"].astype(str)
    ax.errorbar(percent[1], labels, xerr=np.diff(percent, axis=0), fmt="o", markersize=4, linewidth=1)
    ax.axvline(95, color="0.4", linestyle=":", linewidth=1)
    ax.invert_yaxis()
    ax.set_xlabel(f"Intervals that hold the truth (% of {n}; bars are 95%)")
    publish(options, "coverage", numbers, figure, "Do 95% intervals hold the truth?")
    print(numbers.to_string(index=False), f"\noverall coverage {numbers['coverage'].mean():.1%}")


if __name__ == "__main__":
    main()
