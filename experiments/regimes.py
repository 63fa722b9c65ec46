"""Are regimes counted right in simulations, and do they agree with the labels of real recordings?

Without ``MMLSEQ_DATA`` only the simulations are run. Times are CPU seconds on one thread.
"""

import time
import warnings
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

import mmlseq
from experiments.common import option_parser, publish, real_data

SUITES = ("MoCap", "ActRecTut", "SKAB", "mocap6")
KINDS = ("one quick chain", "own classes", "shared classes")
_POOL = 10  # classes, from which regimes that share them each take a few
_SPACING = 4.0  # sds between neighbouring classes
Row = dict[str, Any]


def simulate(kind: str, seed: int, n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Two Gaussian columns, and each row's regime: 2 to 5 regimes of 3 to 8 classes, or just one."""
    random = np.random.default_rng(seed)
    sizes = random.integers(3, 9, 1 if kind == "one quick chain" else random.integers(2, 6))
    if kind == "shared classes":
        members = [random.choice(_POOL, size, replace=False) for size in sizes]
    else:
        members = np.split(np.arange(sizes.sum()), sizes.cumsum()[:-1])
    stay = random.choice([0, 0.5, 0.8])
    leaving = 1 / random.choice([100, 200, 500]) if len(sizes) > 1 else 0
    owners = np.repeat(np.arange(len(sizes)), sizes)
    transitions = leaving / max(len(sizes) - 1, 1) / sizes[owners] * (owners[:, None] != owners)
    for regime, size in enumerate(sizes):
        chain = stay * np.eye(size) + (1 - stay) * random.dirichlet(np.ones(size), size)
        transitions[np.ix_(owners == regime, owners == regime)] = (1 - leaving) * chain
    places = _SPACING * random.permutation(np.argwhere(np.ones((7, 7))))[np.concatenate(members)]
    parameters = {name: {"mean": places[:, axis], "sd": np.ones(len(places))} for axis, name in enumerate("xy")}
    truth = mmlseq.Model.from_parameters(dict.fromkeys("xy", mmlseq.Gaussian(0.01)), parameters, transitions)
    table = truth.sample(n_rows, seed)
    return table[["x", "y"]].round(2), owners[table["class"]]


def state_matching_score(labels: np.ndarray, found: np.ndarray) -> float:
    """The SMS of Chavelli et al. (2025): 1 less the rows in error, each run weighted by its kind."""
    overlaps = pd.crosstab(found, labels)
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    names = dict(zip(overlaps.index[rows], overlaps.columns[columns], strict=True))
    matched = np.array([names.get(state, -1 - state) for state in found])
    n = len(labels)
    boundaries = np.r_[0, np.flatnonzero(np.diff(labels)) + 1, n]
    penalty = 0.0
    for (state, wrong), run in groupby(range(n), lambda row: (matched[row], matched[row] != labels[row])):
        if wrong:
            block = list(run)
            first, last = block[0], block[-1]
            spanned = 1 + np.count_nonzero(np.diff(labels[first : last + 1]))
            distance = 2 * np.abs(boundaries - (first + last) / 2).min() / n
            prolongs = any(0 <= row < n and labels[row] == matched[row] == state for row in (first - 1, last + 1))
            within = 0.1 if prolongs else 0.8 * distance
            extra = within if spanned == 1 else 0.3 * distance if spanned == 2 else 0.5 * (1 - 1.5 / spanned)
            penalty += len(block) * (1 + extra)
    return 1 - penalty / n


def scored(table: pd.DataFrame, labels: np.ndarray, *arguments: Any, **keywords: Any) -> tuple[mmlseq.Regimes, Row]:
    started = time.process_time()
    regimes = mmlseq.fit_regimes(table, *arguments, threads=1, **keywords)
    seconds = time.process_time() - started
    found = regimes.decode(table).to_numpy()
    counts = {"true": len(set(labels)), "found": regimes.n_regimes, "seconds": seconds}
    scores = {"AMI": adjusted_mutual_info_score(labels, found), "ARI": adjusted_rand_score(labels, found)}
    return regimes, counts | scores | {"SMS": state_matching_score(labels, found)}


def simulations(repetitions: int, n_rows: int) -> Iterator[Row]:
    for kind in KINDS:
        for seed in range(repetitions):
            yield {"suite": kind, "case": seed} | scored(*simulate(kind, seed, n_rows))[1]


def recordings(folder: Path, seed: int) -> Iterator[Row]:
    for suite in SUITES:
        for file in sorted((folder / suite).glob("*.csv.gz")):
            table = pd.read_csv(file)
            labels = pd.factorize(table.pop("label"))[0]
            sequence = "sequence" if "sequence" in table else None
            yield {"suite": suite, "case": file.name} | scored(table, labels, sequence=sequence, seed=seed)[1]


def pentapeptide(file: Path, seed: int) -> Iterator[Row]:
    table = pd.read_parquet(file)
    labels = table["reference"].to_numpy()
    angles = dict.fromkeys(table.filter(regex="^(phi|psi)"), mmlseq.VonMises("degrees"))
    regimes, row = scored(table, labels, angles, "trajectory", seed=seed)
    slowest = regimes.timescales(table, [1, 5, 20])[1]
    yield {"suite": "pentapeptide", "case": "default"} | row | {f"lag {lag}": time for lag, time in slowest.items()}
    yield {"suite": "pentapeptide, 5 given", "case": 5} | scored(table, labels, n_regimes=5, start=regimes.model)[1]


def main(argv: Sequence[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="for the fits to real data")
    parser.add_argument("--only", choices=["simulations", "recordings", "pentapeptide"])
    options = parser.parse_args(argv)
    warnings.simplefilter("ignore", mmlseq.Notice)
    mmlseq.fit_regimes(simulate(KINDS[0], 0, 300)[0])  # so that no timing includes compiling
    parts = {"simulations": simulations(1, 600) if options.quick else simulations(30, 10_000)}
    if (data := real_data("")) is not None and not options.quick:
        parts["recordings"] = recordings(data / "labelled", options.seed)
        parts["pentapeptide"] = pentapeptide(data / "simulations/pentapeptide.parquet", options.seed)
    numbers = pd.DataFrame([row for name, rows in parts.items() if options.only in (None, name) for row in rows])
    publish(options, f"regimes_{options.only}" if options.only else "regimes", numbers)
    ratios = numbers["found"] / numbers["true"]
    marked = numbers.drop(columns="case").assign(right=ratios == 1, within_2=ratios.between(0.5, 2))
    print(marked.groupby("suite", sort=False).mean().round(3).to_string(na_rep=""))
    if len(real := marked[marked["suite"].isin(SUITES)]):
        print(f"mean AMI of the suites {real.groupby('suite')['AMI'].mean().mean():.3f}; ", end="")
        print(f"count within a factor of 2 in {real['within_2'].mean():.0%}; median {real['seconds'].median():.1f} s")


if __name__ == "__main__":
    main()
