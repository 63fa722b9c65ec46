"""Time fit_chains against a BIC sweep of plain EM, and on a million sequences against 2 minutes and 2 GB."""

import resource
import sys
import time
from collections.abc import Sequence

import numpy as np

import mmlseq
from experiments.chain_baselines import bic_sweep, simulate, transition_counts
from experiments.common import option_parser

BUDGET_SECONDS, BUDGET_GB = 120, 2


def against_bic(counts: range, n_sequences: int, restarts: int) -> None:
    ours = theirs = 0.0
    for true in counts:
        random = np.random.default_rng(true)
        table, _ = simulate(true, n_sequences, 10, 15, random)
        start = time.perf_counter()
        model = mmlseq.fit_chains(table)
        ours += time.perf_counter() - start
        matrix = transition_counts([each[:-1] for each in model.sequences_of(table)], model.symbols[:-1])
        start = time.perf_counter()
        bic_sweep(matrix, random, most=counts.stop + 1, restarts=restarts)
        theirs += time.perf_counter() - start
    print(f"{n_sequences:,} sequences: {ours:.2f} s, BIC sweep {theirs:.2f} s, {ours / theirs:.3f} of its time")


def at_scale(n_sequences: int, n_symbols: int, n_classes: int) -> None:
    table, _ = simulate(n_classes, n_sequences, n_symbols, 10, np.random.default_rng(0), successors=8)
    start = time.perf_counter()
    model = mmlseq.fit_chains(table)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(
        f"{n_sequences:,} sequences over {n_symbols:,} symbols: {model.n_classes} classes of {n_classes}; "
        f"{seconds:.1f} s, {seconds / BUDGET_SECONDS:.2f} of the budget; {peak:.2f} GB, {peak / BUDGET_GB:.2f} of it"
    )


def main(argv: Sequence[str] | None = None) -> None:
    quick = option_parser(__doc__).parse_args(argv).quick
    mmlseq.fit_chains(simulate(2, 200, 5, 10, np.random.default_rng(0))[0])  # loads the kernels
    at_scale(*((5_000, 50, 2) if quick else (1_000_000, 5_000, 5)))
    for n_sequences in (200,) if quick else (1_000, 10_000):
        against_bic(range(1, 3 if quick else 9), n_sequences, 2 if quick else 10)


if __name__ == "__main__":
    main()
