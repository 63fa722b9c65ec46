"""A family with an input: a count whose mean is its class's rate times one more than the count before."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from mmlseq.base.coding import block_cost
from mmlseq.families import Family, Features, Input


def exposure(inputs):
    return 1 + np.nan_to_num(inputs[..., 0])


@dataclass(frozen=True)
class Exposed(Family):
    parameter_names = ("rate",)
    n_slots = 3  # the number of counts, their sum, and that of their exposures
    inputs = (Input(lag=1),)

    def features(self, values):
        present = ~np.isnan(values.own)
        return Features(present, linear=(values.own, exposure(values.inputs) * present))

    def log_constant(self, values, averaged):
        counts = np.nan_to_num(values.own)
        return counts * np.log(exposure(values.inputs)) - gammaln(counts + 1)

    def coefficients(self, parameters, averaged):
        return np.concatenate([0 * parameters, np.log(parameters), -parameters], axis=-1)

    def estimate(self, statistics):
        return (np.maximum(statistics[..., 1:2], 0) + 0.5) / (np.maximum(statistics[..., 2:], 0) + 1)

    def cost(self, parameters, statistics, certainty):
        rate = parameters[..., 0]
        return block_cost(-rate, np.log((np.maximum(statistics[..., 2], 0) * certainty + 1) / rate), 1)

    def sample(self, parameters, classes, random, inputs):
        return [random.poisson(parameters[classes, 0] * exposure(inputs))]
