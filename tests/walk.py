"""A small stated model with awkward names and symbols, and rows drawn from it."""

from functools import cache

import mmlseq

SYMBOLS = ["010", "NA", "=1+1"]


def walk_model():
    attributes = {"speed": mmlseq.Gaussian(0.01), "turn": mmlseq.VonMises("degrees", 0.01)}
    attributes |= {"calls": mmlseq.Poisson(), "mark": mmlseq.Categorical(SYMBOLS)}
    parameters = {
        "speed": {"mean": [0, 8], "sd": [1, 1.5]},
        "turn": {"mean": [175, -40], "kappa": [6, 3]},
        "calls": {"rate": [1, 6]},
        "mark": {"probabilities": [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]},
    }
    return mmlseq.Model.from_parameters(attributes, parameters, [[0.95, 0.05], [0.1, 0.9]], sequence="id")


def walk_rows():
    """Three sequences, whose ids are the same as numbers, with the true class in ``class``."""
    rows = walk_model().sample(lengths=[100, 100, 100], seed=0).round(2)
    return rows.assign(id=rows["id"].map({0: "1", 1: "01", 2: "1.0"}), mark=rows["mark"].astype(str))


@cache
def fitted_walk():
    return mmlseq.fit(walk_rows(), dict(walk_model().attributes), sequence="id")
