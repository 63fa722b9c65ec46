"""Time the search for associations and the ranker against their budgets of ten seconds."""

import time
from collections.abc import Sequence
from functools import partial

import numpy as np

import mmlseq
from experiments.common import option_parser

BUDGET_SECONDS = 10


def main(argv: Sequence[str] | None = None) -> None:
    shrink = 100 if option_parser(__doc__).parse_args(argv).quick else 1
    rng = np.random.default_rng(0)
    table = rng.normal(size=(100_000 // shrink, 30))
    table[:, 2] = table[:, 0] * table[:, 1] + 0.05 * table[:, 2]
    labels = rng.random(1_000_000 // shrink) < 0.01
    features = rng.normal(size=(len(labels), 20)) + 0.3 * labels[:, None]
    jobs = {
        f"associations, {len(table):,} rows by 30 attributes": partial(mmlseq.associations, table),
        f"fit_ranker, {len(labels):,} rows by 20 features": partial(mmlseq.fit_ranker, features, labels),
    }
    for name, job in jobs.items():
        start = time.perf_counter()
        job()
        seconds = time.perf_counter() - start
        print(f"{name}: {seconds:.2f} s, {seconds / BUDGET_SECONDS:.2f} of the budget")


if __name__ == "__main__":
    main()
