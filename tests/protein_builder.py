"""A small stated alphabet: a helix, a strand that lies across 180°, and a left-handed turn."""

import numpy as np

from mmlseq import BivariateVonMises, Categorical, Model, VonMises

MEAN, KAPPA = np.array([[-63.0, -43], [-120, 175], [60, 35]]), np.array([[90.0, 70], [12, 15], [40, 30]])
TRANSITIONS = [[0.9, 0.05, 0.05], [0.1, 0.8, 0.1], [0.4, 0.5, 0.1]]


def small_alphabet(correlation=-0.7, unit="degrees", amino_acids=False):
    """With a correlation of None, the angles are two attributes."""
    scale = 1 if unit == "degrees" else np.pi / 180
    if correlation is None:
        attributes = dict.fromkeys(["phi", "psi"], VonMises(unit, 0.1 * scale))
        parameters = {name: {"mean": MEAN[:, i] * scale, "kappa": KAPPA[:, i]} for i, name in enumerate(attributes)}
    else:
        attributes = {("phi", "psi"): BivariateVonMises(unit, 0.1 * scale)}
        coupling = correlation * np.sqrt(KAPPA.prod(1))
        parameters = {("phi", "psi"): {"mean": MEAN * scale, "kappa": KAPPA, "coupling": coupling}}
    if amino_acids:
        attributes["aa"], parameters["aa"] = Categorical(list("AVG")), {"probabilities": 0.01 + 0.97 * np.eye(3)}
    return Model.from_parameters(attributes, parameters, TRANSITIONS, sequence="segment")


def many_classes(n):
    """Tight classes that follow one another round a circle of phi."""
    parameters = {"phi": {"mean": np.arange(n) * 360 / n, "kappa": 1e5}, "psi": {"mean": np.zeros(n), "kappa": 50}}
    angles = dict.fromkeys(parameters, VonMises("degrees", 0.01))
    return Model.from_parameters(angles, parameters, np.roll(np.eye(n), 1, axis=1) * 0.99 + 0.01 / n)
