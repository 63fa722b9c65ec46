"""What the benchmarks share."""

import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import mmlseq


def seconds(job: Callable[[], Any], at_least: float = 0.6, most_runs: int = 30) -> float:
    """The quickest of several runs, after one that is left out because it may compile."""
    job()
    times: list[float] = []
    while len(times) < 2 or (sum(times) < at_least and len(times) < most_runs):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return job(), time.perf_counter() - started


def gaussian_model(n_classes: int, n_attributes: int, seed: int = 0) -> mmlseq.Model:
    """Overlapping classes of unit sd, each of which stays with probability a little above 0.8."""
    random = np.random.default_rng(seed)
    spread = n_classes ** (1 / n_attributes)
    parameters: dict[Any, Any] = {
        i: {"mean": spread * random.standard_normal(n_classes), "sd": np.ones(n_classes)} for i in range(n_attributes)
    }
    transitions = 0.8 * np.eye(n_classes) + 0.2 * random.dirichlet(np.ones(n_classes), n_classes)
    return mmlseq.Model.from_parameters(dict.fromkeys(parameters, mmlseq.Gaussian(0.001)), parameters, transitions)


def rows_of(model: mmlseq.Model, lengths: Any) -> np.ndarray:
    return np.array(model.sample(lengths=lengths, seed=1).drop(columns="class"), order="C")


def show(title: str, rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    text = table.to_string(index=False, na_rep="", float_format=lambda x: f"{x:,.0f}" if abs(x) >= 100 else f"{x:.3g}")
    print(f"\n{title} ({os.cpu_count()} cores)\n{text}", flush=True)
    return table
