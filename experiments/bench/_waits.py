"""One job of ``waits``, which prints its figures as JSON. It uses only what the released versions have too."""

import json
import math
import os
import resource
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import mmlseq

Figures = dict[str, float]


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return job(), time.perf_counter() - started


def counts(n_rows: int, n_columns: int) -> pd.DataFrame:
    random = np.random.default_rng(7)
    path = np.cumsum(random.random(n_rows) < 0.03) % 4
    rates = np.exp(random.normal(1, 0.7, n_columns) + random.normal(0, 0.3, (4, n_columns)))
    return pd.DataFrame(random.poisson(rates[path])).add_prefix("gene ")


def first_fit(quick: bool) -> Figures:
    return {"first fit after installing": timed(lambda: mmlseq.fit(counts(500, 2)))[1]}


def wide(quick: bool) -> Figures:
    mmlseq.fit(counts(200, 3))
    table = counts(1000, 30 if quick else 200)
    return {
        "200 count columns, undeclared": timed(lambda: mmlseq.fit(table))[1],
        "200 count columns, declared": timed(lambda: mmlseq.fit(table, dict.fromkeys(table, mmlseq.Poisson())))[1],
    }


def very_wide(quick: bool) -> Figures:
    small = counts(200, 3)
    mmlseq.fit(small).forecast_attributes(small)
    table = counts(1000, 50 if quick else 2000)
    model = mmlseq.fit(table, dict.fromkeys(table, mmlseq.Poisson()), n_classes=4)
    return {
        "2,000 columns, time_limit=1": timed(lambda: mmlseq.fit(table, time_limit=1))[1],
        "2,000 columns, printed summary": timed(lambda: repr(model.summary()))[1],
        "2,000 columns, forecast_attributes": timed(lambda: model.forecast_attributes(table))[1],
    }


def many_classes(quick: bool) -> Figures:
    random = np.random.default_rng(7)
    n = 16 if quick else 60
    parameters: Any = {i: {"mean": 1.5 * n**0.5 * random.standard_normal(n), "sd": np.ones(n)} for i in range(2)}
    attributes: Any = dict.fromkeys(parameters, mmlseq.Gaussian(0.001))
    transitions = 0.6 * np.eye(n) + 0.4 * random.dirichlet(np.full(n, 0.1), n)
    truth = mmlseq.Model.from_parameters(attributes, parameters, transitions, np.full(n, 1 / n))
    table = truth.sample(5000 if quick else 200_000, seed=0)
    mmlseq.fit(table[:300], attributes)
    model, seconds = timed(lambda: mmlseq.fit(table, attributes))
    excess = model.message_length.total - truth.refit(table).message_length.total
    return {"60 simulated classes": seconds, "its classes": model.n_classes, "its nits above the truth's": excess}


def _drifting(n_rows: int) -> pd.DataFrame:
    """Three classes of three columns, with noise that drifts, and a covariate that moves one column."""
    random = np.random.default_rng(7)
    path = np.cumsum(random.random(n_rows) < 0.02) % 3
    noise = lfilter([0.7], [1, -0.7], random.standard_normal((n_rows, 3)), axis=0)
    table = pd.DataFrame(4 * np.eye(3)[path] + noise, columns=list("xyz")).assign(heat=random.standard_normal(n_rows))
    return table.assign(x=table["x"] + table["heat"] / 2).round(3)


def richer(quick: bool) -> Figures:
    """What the released versions lack, at three sizes."""
    mmlseq.fit_regimes(_drifting(500))
    mmlseq.fit(_drifting(500), covariates=["heat"])
    figures = {}
    for n_rows in (1000,) if quick else (5000, 50_000, 500_000):
        table = _drifting(n_rows)
        figures[f"default fit, {n_rows:,} rows"] = timed(partial(mmlseq.fit, table[["y", "z"]]))[1]
        figures[f"with a covariate, {n_rows:,} rows"] = timed(partial(mmlseq.fit, table, covariates=["heat"]))[1]
        figures[f"regimes, {n_rows:,} rows"] = timed(partial(mmlseq.fit_regimes, table[["y", "z"]]))[1]
        figures[f"peak MB by {n_rows:,} rows"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return figures


def search_pass(quick: bool) -> Figures:
    """Nanoseconds a row, at the tolerance of a search."""
    from mmlseq.engine.tables import TableSource

    figures = {}
    lengths = np.full(20 if quick else 500, 200)
    for n in (2, 64) if quick else (2, 8, 64, 128, 200):
        random = np.random.default_rng(7)
        parameters: Any = {i: {"mean": n**0.5 * random.standard_normal(n), "sd": np.ones(n)} for i in range(2)}
        transitions = 0.8 * np.eye(n) + 0.2 * random.dirichlet(np.ones(n), n)
        model = mmlseq.Model.from_parameters(dict.fromkeys(parameters, mmlseq.Gaussian(0.001)), parameters, transitions)
        rows = model.sample(lengths=lengths, seed=1)
        state = model.refit(rows, lengths=lengths, max_iter=3).state
        sweep = partial(TableSource.of(rows, lengths=lengths).load(state.layout).sweep, state.hypothesis, 1e-4)
        figures[f"ns a row in a search, {n} classes"] = min(timed(sweep)[1] for _ in range(10)) / len(rows) * 1e9
    return figures


def alphabet(quick: bool) -> Figures:
    folder = Path(os.environ["MMLSEQ_DATA"]) / "proteins"
    train, test = (pd.read_csv(folder / f"{name}.csv.gz") for name in ("train", "test"))
    attributes = {("phi", "psi"): mmlseq.BivariateVonMises("degrees", 0.1)}
    mmlseq.fit(train[:300], attributes, sequence="segment")
    seed = int(os.environ.get("SEED", 0))
    model, seconds = timed(lambda: mmlseq.fit(train, attributes, sequence="segment", seed=seed))
    nits = model.code_lengths(test)[test[["phi", "psi"]].notna().all(axis=1)].mean()
    figures = {"the alphabet": seconds, "its classes ": model.n_classes, "its nits": model.message_length.total}
    return figures | {"its millibits a test residue": 1000 * nits / math.log(2)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(globals()[sys.argv[1]]("--quick" in sys.argv)))
