"""Save a small model of every kind, with a simulated table and the model's answers on it.

The files here were written by running this with the package of commit 73bbbc1. They stand for users' files, so never
write them again with later code. `python make.py one-fit COMMIT` saves only the fit that two commits have both saved.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import mmlseq
from mmlseq import proteins

FOLDER = Path(__file__).parent
TRANSITIONS = [[0.9, 0.1], [0.2, 0.8]]
FAMILIES = {
    "x": (mmlseq.Gaussian(), {"mean": [0, 4], "sd": [1, 0.6]}),
    "calls": (mmlseq.Poisson(), {"rate": [1, 6]}),
    "burst": (mmlseq.NegativeBinomial(), {"mean": [2, 90], "size": [2, 3]}),
    "heading": (mmlseq.VonMises("degrees"), {"mean": [178, 20], "kappa": [3, 8]}),
    "turn": (mmlseq.VonMises("radians"), {"mean": [0, 2], "kappa": [40, 30]}),
    "colour": (mmlseq.Categorical(list("abc")), {"probabilities": [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]}),
    "size": (mmlseq.LogNormal(), {"log_mean": [1, 2], "log_sd": [0.5, 0.3]}),
    "rain": (mmlseq.LogNormal(), {"log_mean": [0, 2], "log_sd": [0.5, 0.5], "zero": [0.6, 0.1]}),
    "wait": (mmlseq.Gamma(), {"mean": [3, 9], "shape": [4, 6]}),
    "gap": (mmlseq.Gamma(), {"mean": [1, 4], "shape": [3, 5], "zero": [0.2, 0.05]}),
    "noise": (mmlseq.Gaussian(), {"mean": [0, 0], "sd": [1, 1]}),
    ("u", "v"): (
        mmlseq.MultivariateGaussian(),
        {"mean": [[0, 0], [2, 1]], "covariance": [[[1, 0.8], [0.8, 1]], [[1, -0.5], [-0.5, 2]]]},
    ),
    ("phi", "psi"): (
        mmlseq.BivariateVonMises("degrees"),
        {"mean": [[-60, -40], [-120, 170]], "kappa": [[9, 6], [4, 4]], "coupling": [-5, 2]},
    ),
}
ATTRIBUTES = {name: family for name, (family, _) in FAMILIES.items()}
PARAMETERS = {name: parameters for name, (_, parameters) in FAMILIES.items()}
GRAPH = "all: <rest>; quit: <end>; shop: cart, pay; start -> all; all, shop -> all, shop, quit"


def define_outside_family():
    """The manual's example. A model of it opens only where the class is defined."""
    from mmlseq.base.coding import block_cost
    from mmlseq.families import Features
    from mmlseq.families.columns import counts

    @dataclass(frozen=True)
    class Geometric(mmlseq.Family):
        parameter_names = ("success",)
        discrete = True
        n_slots = 2

        def read(self, columns):
            return counts(columns[0])

        def features(self, values):
            return Features(present=~np.isnan(values), linear=(values,))

        def coefficients(self, parameters, coded):
            return np.concatenate([np.log(parameters), np.log1p(-parameters)], axis=-1)

        def estimate(self, statistics):
            n = np.maximum(statistics[..., :1], 0)
            total = np.maximum(statistics[..., 1:], 0)
            return (n + 1) / (n + total + 1.5)

        def cost(self, parameters, statistics, share):
            p = parameters[..., 0]
            n = statistics[..., 0] * share
            return block_cost(log_prior=0, log_fisher=np.log((n + 1e-9) / (p**2 * (1 - p))), dimension=1)

        def sample(self, parameters, classes, random):
            return [random.geometric(parameters[classes, 0]) - 1]

    return Geometric


def table_for(name):
    """The stored rows that the model of this name was fitted to, or is judged on."""
    if name.startswith(("chains", "graph")):
        visits = pd.read_csv(FOLDER / "visits.csv")
        lists = [list(symbols)[:-1] for _, symbols in visits.groupby("session")["symbol"]]
        wide = pd.DataFrame([dict(enumerate(symbols)) for symbols in lists]).add_prefix("step")
        return {"chains-lists": lists, "chains-wide": wide}.get(name, visits)
    rows = pd.read_csv(FOLDER / "rows.csv")
    return rows[["x", "calls"]].to_numpy() if name == "array" else rows


def answers(model, table):
    """What a user can read off a model, as JSON holds it."""
    found = {
        "classes": list(model.classes),
        "abundances": model.abundances,
        "log_likelihood": model.log_likelihood(table),
        "decoded": np.asarray(model.decode(table)),
        "memberships": np.asarray(model.memberships(table))[:10],
    }
    if isinstance(model, mmlseq.Model):
        found |= {"order": model.order, "initial": model.initial, "transitions": model.transitions}
        found["significant"] = model.significant.to_numpy()
    if "stated" not in repr(model):
        code_lengths = np.asarray(model.code_lengths(table))
        found |= {"code_lengths": code_lengths[:10], "nits": code_lengths.sum()}
        found |= {"total": model.message_length.total, "history": model.history["length"].to_numpy()}
    return json.loads(json.dumps(found, default=lambda array: array.tolist()))


def write_tables():
    random = np.random.default_rng(0)
    truth = mmlseq.Model.from_parameters(ATTRIBUTES, PARAMETERS, TRANSITIONS, sequence="id")
    rows = truth.sample(lengths=[60, 39, 1, 20], seed=0).round(2)
    classes = rows.pop("class")
    rows = rows.mask((random.random(rows.shape) < 0.05) & (rows.columns != "id"))
    rows["seen"] = classes.map({0: "low", 1: "high"}).where(rows.index % 4 == 0)
    rows["lit"] = random.random(len(rows)) < 0.1 + 0.8 * classes
    rows["zeros"] = random.poisson(3 * classes)
    rows["segment"] = rows["id"]
    rows.to_csv(FOLDER / "rows.csv", index=False)

    habits = [["home", "news", "news"], ["home", "cart", "news", "pay"], ["help", "news", "cart", "cart"]]
    walks = [[page for page in habits[i % 3] if random.random() < 0.93] for i in range(90)]
    steps = [(session, page) for session, walk in enumerate(walks) for page in [*walk, "<end>"]]
    pd.DataFrame(steps, columns=["session", "symbol"]).to_csv(FOLDER / "visits.csv", index=False)


def one_fit():
    attributes = {"x": mmlseq.Gaussian(), "turn": mmlseq.VonMises("radians")}
    return mmlseq.fit(table_for("one-fit"), attributes, sequence="id", order=1)


def fitted_models(rows):
    x = {"x": mmlseq.Gaussian()}
    yield "every-family-order-1", mmlseq.fit(rows, ATTRIBUTES, sequence="id", order=1)
    yield "every-family-order-0", mmlseq.fit(rows, ATTRIBUTES, sequence="id", order=0)
    yield "one-class", mmlseq.fit(rows, ATTRIBUTES, n_classes=1)
    yield "chosen-families", mmlseq.fit(rows[["x", "calls", "rain", "colour", "lit"]])
    yield "open-alphabet", mmlseq.fit(rows, x | {"colour": mmlseq.Categorical(["a", "b"], open=True)}, sequence="id")
    yield "array", mmlseq.fit(table_for("array"))
    yield "outside-family", mmlseq.fit(rows, {"burst": define_outside_family()()}, sequence="id")
    yield "proteins", proteins.fit_structures(rows)
    yield "renamed", mmlseq.fit(rows, x, sequence="id", n_classes=2).renamed(["calm", "busy"])

    labelled = mmlseq.fit(rows, x, sequence="id", labels="seen")
    yield "labelled", labelled
    yield "labelled-renamed", labelled.renamed({"high": "top"})
    known = mmlseq.Known(
        classes=["low", "high", "late"],
        forbidden_transitions=[("late", "low")],
        forbidden_starts=["late"],
        forbidden_symbols={"late": {"colour": ["a"]}},
        parameters={"low": {"x": {"mean": 0}}},
        transitions={("low", "high"): 0.1},
        initial={"low": 0.5},
    )
    yield "known", mmlseq.fit(rows, x | {"colour": mmlseq.Categorical()}, sequence="id", known=known)
    known = mmlseq.Known(classes=["low"], others=True, divisible=["low"], parameters={"low": {"x": {"sd": 1}}})
    yield "known-divisible", mmlseq.fit(rows, x, sequence="id", known=known, order=0, n_classes=3)


def stated_models(rows):
    stated = mmlseq.Model.from_parameters(ATTRIBUTES, PARAMETERS, TRANSITIONS, [0.3, 0.7], sequence="id")
    yield "stated-order-1", stated
    yield "stated-order-0", mmlseq.Model.from_parameters(ATTRIBUTES, PARAMETERS, None, [0.6, 0.4])
    yield "frozen", mmlseq.fit(rows, start=stated, freeze=["x", "transitions"], known=mmlseq.Known(others=False))
    attributes = {"zeros": mmlseq.Poisson(), "gap": mmlseq.Gamma(), "turn": mmlseq.VonMises("radians")}
    parameters = {
        "zeros": {"rate": [0, 3, 1]},
        "gap": {"mean": [1, 4, 2], "shape": [3, 5, 1], "zero": [0.2, 0, 0.5]},
        "turn": {"mean": [0, 2, 0], "kappa": [40, 30, 0]},
    }
    transitions = [[0.9, 0.1, 0], [0.1, 0.8, 0.1], [0.2, 0.3, 0.5]]
    yield "stated-zeros", mmlseq.Model.from_parameters(attributes, parameters, transitions, [0.5, 0.5, 0])


def models_of_symbols(visits):
    yield "graph", mmlseq.fit_state_graph(visits, GRAPH)
    growth = mmlseq.grow_state_graph(visits)
    growth.graph.save(FOLDER / "graph-grown.txt")
    yield "graph-grown", growth.model
    for name in ("chains-long", "chains-wide", "chains-lists"):
        yield name, mmlseq.fit_chains(table_for(name))


def write_models():
    rows = table_for("rows")
    lines = []
    for name, model in (*fitted_models(rows), *stated_models(rows), *models_of_symbols(table_for("graph"))):
        model.save(FOLDER / f"{name}.json")
        lines.append(f'"{name}": {json.dumps(answers(model, table_for(name)))}')
    (FOLDER / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    mmlseq.fit(rows, {"x": mmlseq.Gaussian()}, sequence="id", checkpoint=FOLDER / "checkpoint.json")


if __name__ == "__main__":
    if sys.argv[1:2] == ["one-fit"]:
        one_fit().save(FOLDER / f"one-fit-{sys.argv[2]}.json")
    else:
        write_tables()
        write_models()
