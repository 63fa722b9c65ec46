"""Models and partitioned tables for the tests of Dask."""

import dask
import dask.dataframe as dd
import numpy as np

from mmlseq import Categorical, Gaussian, Model, VonMises


def three_classes(stay=0.9, sequence="id"):
    attributes = {"x": Gaussian(), "angle": VonMises("degrees"), "symbol": Categorical(["a", "b", "c"])}
    parameters = {
        "x": {"mean": [0, 2, 5], "sd": [1, 1, 2]},
        "angle": {"mean": [-60, 170, 60], "kappa": [4, 2, 1]},
        "symbol": {"probabilities": [[0.6, 0.3, 0.1], [0.2, 0.2, 0.6], [0.3, 0.4, 0.3]]},
    }
    transitions = np.eye(3) * stay + (1 - np.eye(3)) * (1 - stay) / 2
    return Model.from_parameters(attributes, parameters, transitions, [0.5, 0.3, 0.2], sequence=sequence)


def rows_of(model, lengths, seed=0):
    table = model.sample(seed=seed, lengths=lengths).drop(columns="class").round(2)
    table.loc[table.index[3::17], "x"] = np.nan
    return table


def partitioned(table, edges):
    edges = [0, *edges, len(table)]
    parts = [dask.delayed(table.iloc[a:b], traverse=False) for a, b in zip(edges[:-1], edges[1:], strict=True)]
    return dd.from_delayed(parts, table.iloc[:0])


def shard_rows(count):
    return dask.config.set({"mmlseq.shard-rows": count})


def write_parts(table, folder, size):
    folder.mkdir()
    for number, first in enumerate(range(0, len(table), size)):
        table.iloc[first : first + size].to_parquet(folder / f"part.{number}.parquet", index=False)
    return folder


def assert_same_model(found, expected, rtol=1e-9):
    np.testing.assert_allclose(found.message_length.total, expected.message_length.total, rtol=rtol)
    np.testing.assert_allclose(found.transitions, expected.transitions, rtol=rtol)
    np.testing.assert_allclose(found.initial, expected.initial, rtol=rtol)
    for name, named in expected.parameters.items():
        for key, values in named.items():
            np.testing.assert_allclose(found.parameters[name][key], values, rtol=rtol, atol=1e-13)
