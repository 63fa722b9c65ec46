"""Covariates and individuals: published fits, what the message chooses, how well its intervals cover, and speed.

The published fits need MMLSEQ_DATA. depmixS4 is timed if an Rscript that has it is on the PATH.
"""

import shutil
import subprocess
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit

import mmlseq
from experiments.common import option_parser, publish, real_data
from mmlseq.engine.tables import TableSource

Result = tuple[str, str, float, float]  # the case, the quantity, ours, and what it is compared with

ELK = {"step_km": mmlseq.Gamma(), "angle_rad": mmlseq.VonMises("radians")}
OFFERED = ["heat", "wind", "noise", "drift", "kind"]
STEP_SLOPES = np.array([[0, 0.8, 0.5], [-0.6, 0, 0.4], [-0.5, 0.6, 0]])
MEAN_SLOPE = 0.5
# depmixS4 has no von Mises family and no zeros, so it is given the positive steps alone: less work than ours.
DEPMIX = """
suppressMessages(library(depmixS4))
elk <- read.csv(commandArgs(TRUE)[1])
elk <- elk[!is.na(elk$step_km) & elk$step_km > 0, ]
elk$z <- as.numeric(scale(elk$dist_water))
seconds <- sapply(1:5, function(seed) {
  set.seed(seed)
  model <- depmix(log(step_km) ~ 1, elk, nstates = 2, transition = ~z, ntimes = as.numeric(table(elk$id)))
  c(system.time(capture.output(fit(model, verbose = FALSE)))[1], system.time(capture.output(multistart(model)))[1])
})
cat(apply(seconds, 1, median))
"""


def standardised(column: pd.Series) -> pd.Series:
    return (column - column.mean()) / column.std()


def by_rising(model: mmlseq.Model, attribute: str) -> mmlseq.Model:
    """With the classes named 1, 2, ... from the lowest mean up."""
    return model.renamed((model.summary()[f"{attribute} mean"].rank().astype(int)).tolist())


def against(name: str, model: mmlseq.Model, table: pd.DataFrame, ln_l: float, logits: dict[Any, float]) -> list[Result]:
    effects = model.effects(table)
    results = [(name, "ln L", model.log_likelihood(table), ln_l)]
    for key, value in logits.items():
        quantity = f"{key[0]}, {key[2]} {key[1]}"
        results.append((name, quantity, effects.loc[key, "estimate"], value))
        results.append((name, f"{quantity}: se", effects.loc[key, "se"], np.nan))
    return results


def track_log_likelihood(point: np.ndarray, tracks: pd.DataFrame, terms: np.ndarray) -> float:
    """Two states of gamma steps and von Mises turns, by the textbook's recursion. Columns: id, step and turn."""
    ids, steps, turns = (tracks[[column]].to_numpy() for column in tracks)
    means, shapes, directions, kappas, zeros = point[:10].reshape(5, 2)
    positive = stats.gamma.pdf(steps, np.exp(shapes), scale=np.exp(means - shapes)) * expit(-zeros)
    densities = np.where(np.isnan(steps), 1, np.where(steps == 0, expit(zeros), positive))
    densities *= np.where(np.isnan(turns), 1, stats.vonmises.pdf(turns, np.exp(kappas), directions))
    leaving = expit(terms @ point[11:].reshape(2, -1).T)
    total = 0.0
    second = 0.0
    for row, ((low, high), (up, down)) in enumerate(zip(densities.tolist(), leaving.tolist(), strict=True)):
        second = second * (1 - down) + (1 - second) * up if row and ids[row, 0] == ids[row - 1, 0] else expit(point[10])
        mass = (1 - second) * low + second * high
        second *= high / mass
        total += np.log(mass)
    return total


def likeliest_tracks(tracks: pd.DataFrame, covariates: pd.DataFrame) -> tuple[float, dict[Any, float]]:
    """The greatest log-likelihood and its slopes, found without mmlseq."""
    terms = np.column_stack([np.ones(len(tracks)), covariates.apply(standardised)])
    logits = np.tile(-2 * np.eye(terms.shape[1])[0], 2)
    start = np.r_[np.log(tracks.iloc[:, 1].quantile([0.3, 0.8])), 0, 0, np.pi, 0, 0, 0, -6, -6, 0, logits]
    found = minimize(lambda point: -track_log_likelihood(point, tracks, terms), start, method="L-BFGS-B")
    slopes = found.x[11:].reshape(2, -1)[:, 1:] / covariates.std().to_numpy()
    keys = [(name, f"to {3 - origin}", origin) for origin in (1, 2) for name in covariates]
    return -found.fun, dict(zip(keys, slopes.ravel(), strict=True))


def published(folder: Path) -> Iterator[Result]:
    speed = pd.read_csv(folder / "speed.csv").assign(z=lambda table: standardised(table["Pacc"]))
    model = by_rising(mmlseq.fit(speed, {"rt": mmlseq.Gaussian()}, n_classes=2, transitions_given=[("z", 1)]), "rt")
    yield from against("speed", model, speed, -44.2, {("z lag 1", "to 2", 1): 1.3924, ("z lag 1", "to 1", 2): -3.581})

    elk = read_elk(folder)
    model = by_rising(fit_elk(elk), "step_km")
    yield from against("elk", model, elk, -1892.95, {("z", "to 2", 1): -0.3598, ("z", "to 1", 2): 1.0778})
    likeliest = likeliest_tracks(elk[["id", *ELK]], elk[["z"]])
    yield from against("elk, recomputed", model, elk, *likeliest)

    haggis = pd.read_csv(folder / "haggis.csv").eval("square = slope ** 2")
    attributes = {"step": mmlseq.Gamma(), "angle": mmlseq.VonMises("radians")}
    given = ["temp", "slope", "square"]
    model = by_rising(mmlseq.fit(haggis, attributes, sequence="ID", transitions_given=given), "step")
    yield from against(
        "haggis", model, haggis, -3384.392, likeliest_tracks(haggis[["ID", *attributes]], haggis[given])[1]
    )

    balance = pd.read_csv(folder / "balance.csv")
    answers = {f"d{item}": mmlseq.Categorical() for item in range(1, 5)}
    model = mmlseq.fit(balance, answers, order=0, n_classes=3, starts_given=["age"])
    slopes = {("age", "abundance", 1): -0.677, ("age", "abundance", 2): -0.294}  # from depmixS4 1.5-1
    yield from against("balance", model, balance, -917.5, slopes)


def read_elk(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "elk.csv").assign(z=lambda table: standardised(table["dist_water"]))


def fit_elk(elk: pd.DataFrame) -> mmlseq.Model:
    return mmlseq.fit(elk, ELK, sequence="id", n_classes=2, transitions_given=["z"], threads=1)


def simulated(n_classes: int, seed: int, n_rows: int = 4000) -> pd.DataFrame:
    """Heat, which changes slowly, drives the transitions, and wind the mean. The other three do nothing."""
    random = np.random.default_rng([n_classes, seed])
    table = pd.DataFrame(random.normal(size=(n_rows, 4)), columns=OFFERED[:4])
    for slow in ("heat", "drift"):
        table[slow] = standardised(table[slow].ewm(alpha=0.1).mean())
    table["kind"] = random.choice(list("abc"), n_rows)
    ones = np.ones(n_classes)
    truth = mmlseq.Model.from_parameters(
        {"x": mmlseq.Gaussian(given=["wind"])},
        {"x": {"intercept": 3 * np.arange(n_classes), "sd": ones, "slope wind": MEAN_SLOPE * ones}},
        np.eye(n_classes) * 0.85 + 0.15 / n_classes,
        transitions_given={"heat": STEP_SLOPES[:n_classes, :n_classes]},
    )
    return table.assign(x=truth.sample(seed=int(random.integers(2**32)), covariates=table)["x"].round(2))


def choices(n_classes: int, count: int, n_covered: int, replicates: int) -> Iterator[Result]:
    """Intervals are checked in the first ``n_covered`` simulations, wherever the count and the term were found."""
    counted = chosen = 0
    hits: dict[str, list[bool]] = {"heat": [], "wind": []}
    for seed in range(count):
        table = simulated(n_classes, seed)
        model = by_rising(mmlseq.fit(table, covariates=OFFERED, threads=1), "x")
        used = {(term, on.split()[0]) for term, on, _ in model.effects().index if term != "intercept"}
        counted += model.n_classes == n_classes
        chosen += model.n_classes == n_classes and used == {("heat", "to"), ("wind", "x")}
        if seed >= n_covered or model.n_classes != n_classes:
            continue
        for (term, on, origin), row in model.effects(table, replicates=replicates, seed=seed).iterrows():
            if term == "heat" and on.startswith("to"):
                hits[term].append(row["low"] <= STEP_SLOPES[origin - 1, int(on[3:]) - 1] <= row["high"])
            elif (term, on, origin) == ("wind", "x", 1):
                hits[term].append(row["low"] <= MEAN_SLOPE <= row["high"])
    case = f"{n_classes} classes, five covariates"
    yield case, "true count", counted, count
    yield case, "true count, and just the true terms", chosen, count
    yield from ((case, f"intervals that cover, {term}", sum(own), len(own)) for term, own in hits.items())


def individuals(count: int) -> Iterator[Result]:
    truth = mmlseq.Model.from_parameters(
        {"x": mmlseq.Gaussian()}, {"x": {"mean": [0, 6], "sd": [1, 1]}}, [[0.9, 0.1], [0.1, 0.9]], sequence="id"
    )
    for spread in (1, 0):
        found = []
        for seed in range(count):
            table = truth.sample(lengths=[200] * 15, seed=seed)[["x", "id"]]
            table["x"] = (table["x"] + spread * np.random.default_rng([seed, 1]).normal(size=15)[table["id"]]).round(2)
            model = mmlseq.fit(table, sequence="id", threads=1)
            found.append((model.n_classes == 2, not model.effects().empty))
        case = f"15 individuals, offsets of {spread} sd"
        yield case, "two classes", sum(two for two, _ in found), count
        yield case, "offsets used", sum(used for _, used in found), count


def least_seconds(work: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        started = time.process_time()
        work()
        return time.process_time() - started

    return min(once() for _ in range(repeats))


def pass_seconds(n_classes: int, n_covariates: int, n_rows: int) -> float:
    """A pass of EM over one sequence of one normal attribute, where the steps have the largest share of the work."""
    random = np.random.default_rng(0)
    covariates = pd.DataFrame(random.normal(size=(n_rows, n_covariates))).add_prefix("z")
    model = mmlseq.Model.from_parameters(
        {"x": mmlseq.Gaussian(accuracy=0.01)},
        {"x": {"mean": 2 * np.arange(n_classes), "sd": np.ones(n_classes)}},
        np.eye(n_classes) * 0.8 + 0.2 / n_classes,
        transitions_given={name: random.normal(0, 0.5, (n_classes, n_classes)) for name in covariates},
    )
    shard = TableSource.of(model.sample(seed=0, covariates=covariates), threads=1).load(model.state.layout)
    return least_seconds(lambda: shard.sweep(model.state.hypothesis), 15)


def timings(folder: Path | None, n_rows: int) -> Iterator[Result]:
    for n_classes in (2, 4, 8):
        plain = pass_seconds(n_classes, 0, n_rows)
        for n_covariates in (1, 3):
            seconds = pass_seconds(n_classes, n_covariates, n_rows)
            case = f"pass, {n_classes} classes, {n_covariates} covariates"
            yield case, "ns a row, beside a plain pass", 1e9 * seconds / n_rows, 1e9 * plain / n_rows
    if folder is not None:
        elk = read_elk(folder)
        rough: dict[str, Any] = {
            "step_km": {"mean": [0.1, 1], "shape": [1, 1], "zero": [0.01, 0.01]},
            "angle_rad": {"mean": [np.pi, 0], "kappa": [1, 1]},
        }
        start = mmlseq.Model.from_parameters(
            ELK, rough, [[0.8, 0.2], [0.2, 0.8]], sequence="id", transitions_given={"z": np.zeros((2, 2))}
        )
        once, many = depmix_seconds(folder)
        yield "elk", "ln L from one start", start.refit(elk).log_likelihood(elk), fit_elk(elk).log_likelihood(elk)
        yield "elk", "seconds from one start, beside depmixS4's", least_seconds(lambda: start.refit(elk), 5), once
        yield "elk", "seconds to search, beside its multistart", least_seconds(lambda: fit_elk(elk), 5), many


def depmix_seconds(folder: Path) -> list[float]:
    if not shutil.which("Rscript"):
        return [np.nan] * 2
    done = subprocess.run(["Rscript", "-", str(folder / "elk.csv")], input=DEPMIX, capture_output=True, text=True)
    return [np.nan] * 2 if done.returncode else list(map(float, done.stdout.split()[-2:]))


def main(argv: list[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--simulations", type=int, default=100)
    parser.add_argument("--replicates", type=int, default=79)
    options = parser.parse_args(argv)
    folder = None if options.quick else real_data("series")
    count = 1 if options.quick else options.simulations
    results: list[Result] = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mmlseq.Notice)
        results += published(folder) if folder else ()
        for n_classes in (2,) if options.quick else (2, 3):
            results += choices(n_classes, count, count // (n_classes - 1) * (not options.quick), options.replicates)
        results += individuals(max(count // 5, 1))
        results += timings(folder, 2_000 if options.quick else 200_000)
    numbers = pd.DataFrame(results, columns=["case", "quantity", "ours", "reference"])
    print(numbers.round(3).to_string(index=False))
    publish(options, "covariates", numbers)


if __name__ == "__main__":
    main()
