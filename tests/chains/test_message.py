"""The message's length beside those of codes that are worked out here, step by step or by enumeration."""

import math
from collections import Counter, defaultdict
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import comb, gammaln, logsumexp

import mmlseq

ROUNDING = (1 + math.log(math.pi / 6)) / 2


def steps_of(sequence, cutoffs):
    steps = list(pairwise([None, *sequence, None]))
    return steps[:-1] if len(sequence) in cutoffs else steps


def cutoff_nits(data, cutoffs):
    """To name the cutoffs, and then to say of each sequence in turn whether it stops at those that it reaches."""
    nits = math.log(2)
    for before, cutoff in pairwise([0, *cutoffs]):
        nits += math.log(2 * (cutoff - before) * (cutoff - before + 1))
        outcomes = Counter()
        for stops in [len(each) == cutoff for each in data if len(each) >= cutoff]:
            nits -= math.log((outcomes[stops] + 0.5) / (outcomes.total() + 1))
            outcomes[stops] += 1
        in_use = sum(n / (n + 1) for n in outcomes.values()) - outcomes.total() / (outcomes.total() + 1)
        nits += ROUNDING * in_use
    return nits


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
@example([list("aba"), list("bbb"), list("aab"), list("abc")] * 9)
@example([list("ab"), list("bb"), list("aabab"), list("bbaba"), list("ba"), list("abbbb")] * 20 + [["a"], []])
@given(st.lists(st.lists(st.sampled_from(["a", "b", "cé"]), max_size=9), min_size=1, max_size=12).filter(any))
def test_one_class_costs_what_it_takes_to_send_the_steps_in_turn(data):
    model = mmlseq.fit_chains(data, n_classes=1, threads=1)
    cutoffs = list(model.cutoffs.index)
    assert cutoffs or len(data) < 30
    steps = [step for each in data for step in steps_of(each, cutoffs)]
    symbols = {symbol for each in data for symbol in each}
    rows, escaped = pitman_yor(steps)
    targets, _ = pitman_yor([(0, target) for target in escaped])
    spelling = sum(len(symbol.encode()) + 1 for symbol in symbols) * math.log(256)
    rounding = ROUNDING * (len(set(steps)) - len({source for source, _ in steps}))
    parts = model.message_length.parts
    assert parts["alphabet"] == pytest.approx(spelling + math.log(len(symbols) + 1 + bool(cutoffs)))
    in_turn = rows + targets + rounding + cutoff_nits(data, cutoffs)
    # That code has two ways to stop at a cutoff, and uses only one. The message adds their probabilities.
    for each in data:
        if len(each) in cutoffs:
            in_turn -= math.log(model.next_probabilities(each[-1], len(each))[0, -1] / model.cutoffs[len(each)])
    assert parts["cutoffs"] + parts["population"] + parts["data"] == pytest.approx(in_turn)


def dirichlet_multinomial(counts, pseudocounts):
    """The log probability of events in a given order."""
    weight = pseudocounts.sum(-1)
    cells = (gammaln(counts + pseudocounts) - gammaln(pseudocounts)).sum(-1)
    return cells + gammaln(weight) - gammaln(weight + counts.sum(-1))


def best_possible_gain(data, n_classes, cutoffs):
    """What the ideal code for these priors saves over the population's chain, from every assignment to classes."""
    totals = Counter(step for each in data for step in steps_of(each, cutoffs))
    cells = defaultdict(lambda: defaultdict(lambda: np.zeros(len(data))))
    for i, each in enumerate(data):
        for source, target in steps_of(each, cutoffs):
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


def searched_length(model):
    """The search, like the ideal code here, sends every stop at a cutoff as cut off."""
    return model.history.query(f"n_classes == {model.n_classes}")["length"].min()


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("length", [4, 15, 60])
def test_classes_save_no_more_than_the_ideal_code_does(n_classes, length):
    for seed in range(3):
        data = habits(n_classes, length, seed)
        alone = mmlseq.fit_chains(data, n_classes=1, threads=1)
        model = mmlseq.fit_chains(data, n_classes=n_classes, threads=1)
        assert model.cutoffs.equals(alone.cutoffs)
        gain = searched_length(alone) - math.log(2) - searched_length(model)
        assert 0 < best_possible_gain(data, n_classes, model.cutoffs.index) - gain < 4 * n_classes
