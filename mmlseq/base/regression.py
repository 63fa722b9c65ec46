"""What the regression family and its kernel agree on: the kinds of density, and where each number lies."""

from typing import NamedTuple

import numpy as np

NORMAL, STUDENT, GAMMA, VON_MISES, COUNT, SYMBOL = range(6)

# An attribute's columns. After these come each term's value, and then each term's doubt.
PRESENT, RESPONSE, SHIFT, ROUNDING, LOG_BROAD, MAY_HOLD, LOG_HELD, DOUBTFUL = range(8)
N_FIXED_COLUMNS = 8
# A term's doubt is the number of rows by which its value is out of date, or else this.
UNKNOWN = -1.0

# Its coefficients. After these come three for each term, and then each predictor's level and slopes.
DISPERSION, SHAPE, AVERAGED, OUTLIER_RATE, HOLD_RATE = range(5)
N_FIXED_COEFFICIENTS = 5
CENTRE, SPREAD, WRAPS = range(3)

# Its sums. After these come each term's unknown rows, and then each predictor's products.
ORDINARY, LOG_DENSITY, DEVIANCE, SHAPE_SCORE, OUTLIERS, HELD, HOLDABLE, FACTOR_DOUBT = range(8)
N_FIXED_SUMS = 8


class RegressionRows(NamedTuple):
    """``columns`` are in the order above, with None for one that is 0 throughout.

    There is one predictor, or one for each level of a symbol. The hidden factor has a last slope, and no column.
    """

    kind: int
    n_terms: int
    room: int  # for terms, among the coefficients and the sums
    n_predictors: int
    has_factor: bool
    has_exceptions: bool  # outliers or held values
    columns: list[np.ndarray | None]


def n_products(n_slopes: int) -> int:
    """Of 1, the terms and the working residual, each with itself and those before it."""
    return (n_slopes + 2) * (n_slopes + 3) // 2
