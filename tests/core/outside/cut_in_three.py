"""A proposal for the search: cut the largest class in three."""

import numpy as np

from mmlseq.search import moves


def cut_in_three(racing, fit):
    pieces = np.where(np.arange(fit.n_classes) == fit.sums.masses[0].argmax(), 3, 1)
    start = moves.shatter(fit, racing.sample(fit.problem), racing.order, pieces, racing.random)
    rival = racing.race(fit.problem, start, target=fit.length)
    racing.note("cut in three", rival, fit)
    yield rival
