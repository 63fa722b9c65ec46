"""One EM pass through ``Model.refit`` against the peers, and the other calls against hmmlearn's."""

import itertools
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import mmlseq
from experiments.bench import _peers
from experiments.bench._timing import gaussian_model, rows_of, seconds, show
from experiments.common import option_parser

N_PASSES = 20


def our_pass(model: mmlseq.Model, rows: np.ndarray, lengths: Any, threads: int | None = None) -> float:
    """Nanoseconds a row. The whole call is charged: reading the table, and the passes before the first iteration."""
    job = partial(model.refit, rows, lengths=lengths, max_iter=N_PASSES, tol=0, threads=threads)
    return seconds(job) / N_PASSES / len(rows) * 1e9


def contest(model: mmlseq.Model, lengths: np.ndarray, peers: list[Callable[..., Any]]) -> dict[str, float]:
    rows = rows_of(model, lengths)
    times, ours = {}, our_pass(model, rows, lengths)
    for peer in peers:
        contender = peer(model, rows, lengths)
        np.testing.assert_allclose(contender.log_likelihood, model.log_likelihood(rows, lengths=lengths), rtol=1e-7)
        times[peer.__name__] = seconds(contender.run, 0.3) / contender.n_passes / len(rows) * 1e9
    return {"mmlseq": ours, "ratio": min(times.values()) / ours, **times}


def matrix_product_peak() -> float:
    """Floating-point operations in a nanosecond, from NumPy's BLAS on all cores."""
    square = np.random.default_rng(0).random((2000, 2000))
    return 2 * len(square) ** 3 / seconds(lambda: square @ square) / 1e9


def against_all(n_rows: int, class_counts: Sequence[int]) -> None:
    results: list[dict[str, Any]] = []
    for n in class_counts:
        # pomegranate steps through a sequence in Python, so it is no rival on a long one; deeptime takes one attribute.
        many = contest(
            gaussian_model(n, 2), np.full(n_rows // 200, 200), [_peers.hmmlearn, _peers.dynamax, _peers.pomegranate]
        )
        long = contest(gaussian_model(n, 1), np.array([n_rows]), [_peers.hmmlearn, _peers.dynamax, _peers.deeptime])
        results += [{"classes": n, "data": "many", **many}, {"classes": n, "data": "one long", **long}]
    peak = matrix_product_peak()
    for result in results:  # three products of a row's messages with the transition matrix
        result["% of peak"] = 100 * 6 * result["classes"] ** 2 / result["mmlseq"] / peak
    show(f"Nanoseconds a row for one pass; matrix products peak at {peak:.0f} GFLOP/s", results)


def symbol_model(n_classes: int) -> mmlseq.Model:
    probabilities = np.random.default_rng(0).dirichlet(np.ones(20), n_classes)
    transitions = gaussian_model(n_classes, 2).transitions
    return mmlseq.Model.from_parameters({0: mmlseq.Categorical()}, {0: {"probabilities": probabilities}}, transitions)


def other_data(n_rows: int) -> None:
    random, even, results = np.random.default_rng(0), np.full(n_rows // 200, 200), []
    ragged = random.integers(1, 2001, n_rows // 1000)
    for n in (8, 32):
        plain = gaussian_model(n, 2)
        for name, model, lengths in (
            ("ragged", plain, ragged),
            ("20 attributes", gaussian_model(n, 20), even),
            ("20 symbols", symbol_model(n), even),
        ):
            results.append({"classes": n, "data": name, **contest(model, lengths, [_peers.hmmlearn])})
        holed = np.where(random.random((n_rows, 2)) < 0.2, np.nan, rows_of(plain, even))
        results.append({"classes": n, "data": "20% missing", "mmlseq": our_pass(plain, holed, even)})
    show("The same on other data", results)


def other_calls(sizes: Sequence[int]) -> None:
    results = []
    for n, kind in itertools.product((2, 8, 32), ("one real", "two reals", "a symbol")):
        model = symbol_model(n) if kind == "a symbol" else gaussian_model(n, 1 + (kind == "two reals"))
        peer = _peers.as_hmmlearn(model)
        for size in sizes:
            rows, drawn = rows_of(model, [size]), min(size, 10_000)  # hmmlearn draws row by row, at a steady rate
            result: dict[str, Any] = {"classes": n, "attributes": kind, "rows": size}
            for ours, theirs in (("decode", "predict"), ("memberships", "predict_proba"), ("code_lengths", "score")):
                calls = partial(getattr(peer, theirs), rows), partial(getattr(model, ours), rows)
                result[ours] = seconds(calls[0], 0.2, 200) / seconds(calls[1], 0.2, 200)
            result["sample"] = (
                seconds(partial(peer.sample, drawn), 0) / drawn * size / seconds(partial(model.sample, size), 0.1)
            )
            results.append(result)
    show("Times as fast as hmmlearn's equivalent, on one sequence", results)


def large(n_rows: int) -> None:
    results, lengths = [], np.full(n_rows // 2000, 200)
    for n in (2, 8, 32):
        model = gaussian_model(n, 2)
        one, two = (our_pass(model, rows_of(model, lengths), lengths, threads) for threads in (1, 2))
        results.append({"classes": n, "one thread": one, "two": two, "ratio": one / two})
    show(f"Nanoseconds a row on {lengths.sum():,} rows", results)
    waves: dict[Any, Any] = {i: {"mean": p["mean"] % 3, "kappa": 9 / p["sd"]} for i, p in model.parameters.items()}
    angular = mmlseq.Model.from_parameters(dict.fromkeys(waves, mmlseq.VonMises("radians")), waves, model.transitions)
    for name, each in (("reals", model), ("angles", angular)):
        rows = rows_of(each, [n_rows])
        tracemalloc.start()
        each.refit(rows, max_iter=2, tol=0)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        print(f"Refitting {n_rows:,} rows of two {name} with 32 classes: {peak:.0f} MB above the input")
        tracemalloc.stop()


def main(argv: Sequence[str] | None = None) -> None:
    quick = option_parser(__doc__).parse_args(argv).quick
    large(100_000 if quick else 10_000_000)
    other_calls([10_000] if quick else [10_000, 100_000, 500_000])
    other_data(10_000 if quick else 100_000)
    against_all(10_000 if quick else 100_000, [2] if quick else [2, 8, 32, 64])


if __name__ == "__main__":
    main()
