"""The message's length beside those of codes that are worked out here, step by step or by enumeration."""

import math
from collections import Counter, defaultdict
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import comb, gammaln, logsumexp

import mmlseq

ROUNDING = (1 + math.log(math.pi / 6)) / 2


def steps_of(sequence):
    return list(pairwise([None, *sequence, None]))


def pitman_yor(events):
    """The least nits to send (row, kind) events in turn, the settings included; and those that were new to a row."""
    concentration, discount = 2.0 ** np.arange(-4, 16)[:, None], np.arange(10) / 10
    rows, nits, escaped = defaultdict(Counter), math.log(200), []
    for row, kind in events:
        seen = rows[row]
        escaped += [kind] * (kind not in seen)
        weight = seen[kind] - discount if kind in seen else concentration + discount * len(seen)
        nits = nits - np.log(weight / (seen.total() + concentration))
        seen[kind] += 1
    return nits[concentration[:, 0] <= max(seen.total() for seen in rows.values())].min(), escaped


@settings(max_examples=20)
@given(st.lists(st.lists(st.sampled_from(["a", "b", "cé"]), max_size=9), min_size=1, max_size=12).filter(any))
def test_one_class_costs_what_it_takes_to_send_the_steps_in_turn(data):
    steps, symbols = [step for each in data for step in steps_of(each)], {s for each in data for s in each}
    rows, escaped = pitman_yor(steps)
    targets, _ = pitman_yor([(0, target) for target in escaped])
    spelling = sum(len(symbol.encode()) + 1 for symbol in symbols) * math.log(256) + math.log(len(symbols) + 1)
    rounding = ROUNDING * (len(set(steps)) - len(symbols) - 1)
    parts = mmlseq.fit_chains(data, n_classes=1, threads=1).message_length.parts
    assert parts["alphabet"] == pytest.approx(spelling)
    assert parts["population"] + parts["data"] == pytest.approx(rows + targets + rounding)


def dirichlet_multinomial(counts, pseudocounts):
    """The log probability of events in a given order."""
    weight = pseudocounts.sum(-1)
    cells = (gammaln(counts + pseudocounts) - gammaln(pseudocounts)).sum(-1)
    return cells + gammaln(weight) - gammaln(weight + counts.sum(-1))


def best_possible_gain(data, n_classes):
    """What the ideal code for these priors saves over the population's chain, from every assignment to classes."""
    totals = Counter(step for each in data for step in steps_of(each))
    cells = defaultdict(lambda: defaultdict(lambda: np.zeros(len(data))))
    for i, each in enumerate(data):
        for source, target in steps_of(each):
            cells[source][target if totals[source, target] > 1 else "rare"][i] += 1
    rows = [np.transpose(list(row.values())) for row in cells.values() if len(row) > 1]
    subsets = np.array(list(product([0, 1], repeat=len(data))))
    levels, gains = 2.0 ** np.arange(-4, 15)[:, None, None], []
    for row in rows:
        counts, mean = subsets @ row, row.sum(0) / row.sum()
        gains.append(dirichlet_multinomial(counts, levels * mean) - counts @ np.log(mean))
    own = np.array(list(product([0, 1], repeat=len(rows))))
    flags = -np.log((len(rows) + 1) * comb(len(rows), own.sum(1)) * len(levels))
    of_subset = logsumexp(np.tensordot(own, gains, 1) + flags[:, None, None], (0, 1))
    members = np.array(list(product(range(n_classes), repeat=len(data))))[:, None] == np.arange(n_classes)[:, None]
    options = np.array([1 / 8, 1, 8, 64, 512])[:, None, None] * np.ones(n_classes)
    shares = logsumexp(dirichlet_multinomial(members.sum(2), options), 0, np.array([[3], [8], [3], [1], [1]]) / 16)
    gain = logsumexp(shares + of_subset[members @ 2 ** np.arange(len(data))[::-1]].sum(1))
    return gain - n_classes * math.log(2)


def habits(n_classes, length, seed):
    """Six sequences, each from one of a few chains over three symbols."""
    random = np.random.default_rng(seed)
    chains, data = random.dirichlet([0.3] * 3, (n_classes, 3)), []
    for i in range(6):
        codes = [0]
        for _ in range(random.poisson(length)):
            codes.append(random.choice(3, p=chains[i % n_classes, codes[-1]]))
        data.append(["abc"[code] for code in codes])
    return data


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("length", [4, 15, 60])
def test_classes_save_no_more_than_the_ideal_code_does(n_classes, length):
    for seed in range(3):
        data = habits(n_classes, length, seed)
        alone = mmlseq.fit_chains(data, n_classes=1, threads=1).message_length.parts
        total = mmlseq.fit_chains(data, n_classes=n_classes, threads=1).message_length.total
        gain = alone["alphabet"] + alone["population"] + alone["data"] - total
        assert 0 < best_possible_gain(data, n_classes) - gain < 4 * n_classes
