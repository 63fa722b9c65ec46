"""Sequences with a known class count and one trait that the seminar's model cannot express."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from experiments.suite import spaced_means

TRAITS = (
    "drifting noise",
    "switching autoregression",
    "t tails",
    "outliers",
    "correlated columns",
    "Poisson-like durations",
    "held values",
    "copied column",
    "random walk",
)


class Case(NamedTuple):
    table: pd.DataFrame
    n_classes: int


def trait_case(trait: str, seed: int) -> Case:
    """2 to 4 classes, each 4 to 6 sd from its nearest neighbour, in 800 to 6,000 rows of 1 to 3 columns."""
    random = np.random.default_rng([seed, TRAITS.index(trait)])
    n_classes = int(random.integers(2, 5))
    n_rows = round(800 * 7.5 ** random.random())
    n_columns = int(random.integers(2, 5) if trait == "correlated columns" else random.integers(1, 4))
    noise = random.standard_normal((n_rows, n_columns))
    if trait == "random walk":
        return Case(_table(noise.cumsum(0)), 1)
    path = _path(random, n_classes, n_rows, poisson=trait == "Poisson-like durations")
    means = spaced_means(random, n_classes, n_columns, separation=random.uniform(4, 6))
    levels = means[path] + random.uniform(-10, 30, n_columns)
    values = levels + _noise(trait, noise, path, random)
    if trait == "switching autoregression":
        slopes = random.uniform(0.2, 0.8, (n_classes, n_columns))[path]
        values = levels + np.sqrt(1 - slopes**2) * noise
        for row in range(1, n_rows):
            values[row] += slopes[row] * (values[row - 1] - levels[row])
    return Case(_table(_recorded(trait, values, random)), n_classes)


def _path(random: np.random.Generator, n_classes: int, n_rows: int, poisson: bool) -> np.ndarray:
    classes = random.integers(1, n_classes, n_rows).cumsum() % n_classes
    means = random.uniform(*((6, 25) if poisson else (15, 50)), n_classes)[classes]
    return classes.repeat(1 + random.poisson(means - 1) if poisson else random.geometric(1 / means))[:n_rows]


def _noise(trait: str, noise: np.ndarray, path: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if trait == "drifting noise":
        slope = random.uniform(0.5, 0.95)
        return lfilter([np.sqrt(1 - slope**2)], [1, -slope], noise, axis=0)
    if trait == "t tails":
        return random.standard_t(random.uniform(3, 6), noise.shape)
    if trait == "correlated columns":
        # Each class has its own correlations, or all have the same.
        size = noise.shape[1]
        mixing = random.standard_normal((path.max() + 1, size, size))[path * random.integers(2)]
        return np.matvec(mixing / np.linalg.norm(mixing, axis=2, keepdims=True), noise)
    return noise


def _recorded(trait: str, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    n_rows, n_columns = values.shape
    together = (n_rows, n_columns if random.integers(2) else 1)  # single values, or whole rows
    if trait == "outliers":
        wild = values.mean(0) + random.uniform(-1, 1, values.shape) * random.uniform(15, 60)
        return np.where(random.random(together) < 0.01, wild, values)
    if trait == "held values":
        held = (random.random(together) < random.uniform(0.2, 0.6)) & (np.arange(n_rows) > 0)[:, None]
        return pd.DataFrame(np.where(held, np.nan, values)).ffill().to_numpy()
    if trait == "copied column":
        return np.column_stack(
            [values, values[:, 0].round(3) * random.choice([1.8, 2.54, 0.3048]) + 32 * random.integers(2)]
        )
    return values


def _table(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values.round(3)).add_prefix("x")
