"""The whole search with default settings, against Factor Snob and against hmmlearn's sweep over class counts."""

import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mmlseq
from experiments import suite
from experiments.bench._timing import show, timed
from experiments.common import option_parser, real_data


def _snob_fit(path: Path) -> tuple[int, float, float]:
    import snob

    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # its C library reports every cycle
    sample = mmlseq.read_snob(path)
    kinds = {"real": "real", "binary": "binary", "multistate": "multi-state"}
    peer = snob.SNOBClassifier(attrs={v.name: v.unit or kinds[v.kind] for v in sample.variables})
    _, taken = timed(partial(peer.fit, sample.table[~sample.excluded].reset_index(drop=True)))
    classes = peer.get_classes()
    return len(classes) - len({each["parent"] for each in classes} - {-1}), classes[0]["costs"]["total"], taken


def snob_fit(path: Path) -> tuple[int, float, float]:
    """Factor Snob's number of leaf classes, its nits and its seconds. Now and then it crashes, and is run again."""
    for _ in range(2):
        with suppress(BrokenProcessPool):
            return _apart(path)
        print(f"Snob crashed on {path.name}")
    return _apart(path)


def _apart(path: Path) -> tuple[int, float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        return apart.submit(_snob_fit, path).result()


def against_snob(folder: Path, quick: bool) -> float:
    """Returns Snob's seconds on the protein angles."""
    results = []
    for path in sorted(folder.glob("sd1.s" if quick else "*.s")):
        classes, nits, theirs = snob_fit(path)
        result = {"sample": path.stem, "Snob's classes": classes, "Snob's nits": nits, "Snob's seconds": theirs}
        model, ours = timed(partial(mmlseq.fit_snob, path, order=0, progress=False))
        results.append(result | {"classes": model.n_classes, "nits": model.message_length.total, "seconds": ours})
    return float(show("Snob's own samples, as independent rows", results)["Snob's seconds"].max())


def monash(path: Path, snob_seconds: float, n_seeds: int) -> None:
    table, angle, results = pd.read_csv(path), mmlseq.VonMises("radians", 0.001), []
    for order, seed in [(order, seed) for order in (0, None) for seed in range(n_seeds)]:
        job = partial(mmlseq.fit, table, {"phi": angle, "psi": angle}, sequence="segment", progress=False)
        model, taken = timed(partial(job, order=order, seed=seed))
        result = {"order": model.order, "seed": seed, "classes": model.n_classes, "nits": model.message_length.total}
        results.append(result | {"seconds": taken, "Snob's time / ours": snob_seconds / taken})
    show("The Monash angles, at order 0 and by default", results)


def against_the_sweep(n_cases: int) -> None:
    ours = theirs = 0.0
    for i in range(n_cases):
        case = suite.random_case(suite.FIRST_REPORTED_SEED + i)
        ours += timed(partial(mmlseq.fit, case.table, case.truth.attributes, progress=False))[1]
        theirs += timed(partial(suite.hmmlearn_sweep, case))[1]
    result = {"cases": n_cases, "mmlseq": ours / n_cases, "hmmlearn": theirs / n_cases, "ratio": theirs / ours}
    show("Seconds for a case of the Gaussian suite", [result])


def many_and_rare(n_rows: int) -> None:
    random, results = np.random.default_rng(1), []
    grid = 8.0 * np.array([(i, j) for i in range(6) for j in range(5)]) + random.normal(0, 0.5, (30, 2))
    for name, shares in (("30 classes", np.full(30, 1 / 30)), ("one class of 0.2%", np.r_[0.5, 0.3, 0.198, 0.002])):
        n = len(shares)
        parameters: dict[Any, Any] = {i: {"mean": grid[:n, i], "sd": np.ones(n)} for i in range(2)}
        attributes = dict.fromkeys(parameters, mmlseq.Gaussian(0.001))
        truth = mmlseq.Model.from_parameters(attributes, parameters, 0.7 * np.eye(n) + 0.3 * shares)
        model, taken = timed(partial(mmlseq.fit, truth.sample(n_rows, seed=0), attributes, progress=False))
        results.append({"data": name, "classes": n, "found": model.n_classes, "seconds": taken})
    show(f"Well-separated classes in {n_rows:,} rows", results)


def main(argv: Sequence[str] | None = None) -> None:
    quick = option_parser(__doc__).parse_args(argv).quick
    mmlseq.fit(suite.random_case(1).table, progress=False)  # compiles
    many_and_rare(10_000 if quick else 100_000)
    against_the_sweep(1 if quick else 30)
    samples, angles = real_data("snob"), real_data("proteins/monash.csv")
    if samples is None or angles is None:
        print("Set MMLSEQ_DATA for the comparison with Snob.")
        return
    monash(angles, against_snob(samples, quick), 1 if quick else 5)


if __name__ == "__main__":
    main()
