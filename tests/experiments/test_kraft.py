"""Lengths belong to a code only if exp(-length) sums to at most 1 over everything that could be sent."""

import itertools
import math

import numpy as np
import pytest

import mmlseq


def kraft_sum(n_levels, shape, **settings):
    attributes = dict.fromkeys(range(shape[1]), mmlseq.Categorical(range(n_levels)))
    tables = (np.reshape(cells, shape) for cells in itertools.product(range(n_levels), repeat=math.prod(shape)))
    return sum(math.exp(-mmlseq.fit(table, attributes, threads=1, **settings).message_length.total) for table in tables)


@pytest.mark.parametrize("order", [0, 1, None])
@pytest.mark.parametrize(("n_levels", "shape"), [(2, (4, 1)), (3, (2, 1)), (2, (2, 2))])
def test_the_shortest_messages_form_a_code(n_levels, shape, order):
    assert 0.1 < kraft_sum(n_levels, shape, order=order) <= 1


@pytest.mark.parametrize("order", [0, 1])
def test_messages_with_two_classes_keep_within_their_share(order):
    # So few rows seldom choose two classes. Naming that count takes two bits, and naming the order one.
    assert 0.001 < kraft_sum(2, (4, 1), order=order, n_classes=2) <= 1 / 8
