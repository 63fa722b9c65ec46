"""Time every public function and method on a small input, a usual one and ten times the usual.

Tracks have two attributes and three classes; visits have eight symbols; the protein functions get one structure of 115
residues for each thousand rows, and the shipped alphabet. Plots are timed without being rendered.
"""

import contextlib
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import mmlseq
from experiments.bench._inputs import ATTRIBUTES, print_markdown, tracks, visits, write_files
from experiments.bench._timing import timed
from experiments.common import option_parser
from mmlseq import proteins
from mmlseq.plots import chains as chain_plots
from mmlseq.plots import checks, ranking
from mmlseq.plots import proteins as protein_plots
from mmlseq.sklearn import SequenceMixture

SIZES = (500, 5_000, 50_000)
Jobs = Iterator[partial[Any]]


def each(functions: Sequence[Callable[..., Any]], *arguments: Any, **keywords: Any) -> Jobs:
    return (partial(function, *arguments, **keywords) for function in functions)


def file_jobs(n_rows: int) -> Jobs:
    yield partial(mmlseq.read_table, "rows.csv")
    yield partial(mmlseq.write_table, tracks(n_rows), "written.csv")
    yield partial(mmlseq.read_sequences, "visits.txt")
    yield partial(mmlseq.read_sessions, "access.log")
    yield partial(mmlseq.read_dihedrals, "structures")
    yield partial(mmlseq.read_snob, "rows.s")
    yield from each([mmlseq.snob_attributes, mmlseq.fit_snob], mmlseq.read_snob("rows.s"))
    yield from each([mmlseq.example_economy, mmlseq.example_proteins, mmlseq.example_structures])


def model_jobs(n_rows: int) -> Jobs:
    table = tracks(n_rows)
    yield partial(mmlseq.fit, table, ATTRIBUTES, sequence="track")
    m = mmlseq.fit(table, ATTRIBUTES, sequence="track", n_classes=3)
    yield from each([m.memberships, m.decode, m.filter, m.code_lengths, m.sequence_code_lengths], table)
    yield from each([m.log_likelihood, m.message_length_on, m.information_criteria, m.refit, m.impute], table)
    yield from each([m.residuals, m.dwell_times], table)
    yield from each([m.forecast, m.forecast_attributes, m.sample_paths], table, 5)
    yield partial(m.split, table, 0)
    yield partial(m.merge, table, 0, 1)
    yield partial(m.best_by_count, table, 4)
    yield partial(m.standard_errors, table, replicates=39)
    yield partial(m.sample, n_rows, seed=0)
    yield partial(mmlseq.compare, [m, m.merge(table, 0, 1)], table=table)
    yield from each([m.summary, m.stream])
    stream = m.stream()
    yield partial(stream.update, table)
    yield from each([stream.forecast, stream.reset], sequence=0)
    yield partial(m.renamed, ["rest", "walk", "run"])
    yield partial(mmlseq.fit(table[:300], ATTRIBUTES, labels="class", max_classes=4).given_labels)
    yield partial(mmlseq.Model.from_parameters, m.attributes, m.parameters, m.transitions)
    yield from each([m.save, mmlseq.load], "model.json")
    yield from each([mmlseq.plot_transitions, mmlseq.plot_lengths, mmlseq.plot_message_parts, mmlseq.plot_search], m)
    yield partial(mmlseq.plot_attribute, m, "speed", table)
    yield from each([mmlseq.plot_memberships, checks.plot_qq, checks.plot_autocorrelation], m, table)
    yield from each([checks.plot_dwell_times, checks.check_figure, mmlseq.report_html], m, table)
    yield partial(mmlseq.write_report, m, table, "report.html")


def table_jobs(n_rows: int) -> Jobs:
    table = tracks(n_rows).dropna()
    features, labels = table[["speed", "turn"]], table["class"] == 2
    s = SequenceMixture(n_classes=3)
    methods: list[Callable[..., Any]] = [
        s.fit,
        s.fit_predict,
        s.fit_transform,
        s.predict,
        s.predict_proba,
        s.transform,
        s.score,
    ]
    yield from each(methods, features[["speed"]], groups=table["track"])
    yield from each([mmlseq.associations, mmlseq.polynomial_summary], features)
    yield partial(mmlseq.polynomial_summary(features).sum, lambda x, y: np.exp(x * y / 1e4), ["speed", "turn"])
    ranker = mmlseq.fit_ranker(features, labels)
    yield from each([mmlseq.fit_ranker, ranker.auc], features, labels)
    yield partial(ranker.score, features)
    yield partial(ranking.plot_roc, ranker.score(features), labels)


def symbol_jobs(n_rows: int) -> Jobs:
    table = visits(n_rows)
    yield partial(mmlseq.fit_chains, table, "symbol", "session")
    c = mmlseq.fit_chains(table, "symbol", "session", n_classes=2)
    yield from each([c.memberships, c.decode, c.code_lengths, c.log_likelihood, c.unusual, c.sequences_of], table)
    yield from each([c.summary, c.distinguishing_transitions, c.typical_paths, c.next_probabilities])
    yield partial(c.transition_table, 0)
    yield partial(c.predict_next, ["a", "b"])
    yield partial(c.sample, n_rows // 10, seed=0)
    yield partial(c.save, "chains.json")
    yield from each([chain_plots.plot_chain, chain_plots.plot_chains], c)
    yield partial(chain_plots.write_chain_dot, c, 0, "chain.dot")
    sessions = mmlseq.read_sessions("access.log")
    yield partial(mmlseq.fit_state_graph, sessions)
    yield partial(mmlseq.grow_state_graph, sessions, max_classes=4)
    states = mmlseq.fit_state_graph(sessions)
    yield partial(mmlseq.surprising_prefixes, states, sessions, 0.01)
    yield partial(mmlseq.plot_state_graph, states)
    yield partial(mmlseq.write_dot, states, "states.dot")
    yield partial(mmlseq.StateGraph.starting)
    yield from each([mmlseq.StateGraph.starting().save, mmlseq.read_state_graph], "graph.txt")
    yield partial(mmlseq.StateGraph.parse, Path("graph.txt").read_text())


def protein_jobs(n_rows: int) -> Jobs:
    p, plots, table, model = proteins, protein_plots, mmlseq.read_dihedrals("structures"), proteins.alphabet()
    yield partial(p.alphabet)
    yield partial(p.class_letters, model.n_classes)
    yield partial(p.fit_structures, table, max_classes=4)
    yield from each([p.classify_residues, p.fasta, p.surprising_windows, p.enrichment], model, table)
    yield from each([p.predict_angles, p.sample_angles, plots.plot_ramachandran, plots.plot_enrichment], model, table)
    yield from each([p.cross_table, plots.plot_cross_table], model, table, "aa")
    yield from each([p.divergences, plots.plot_class_tree, plots.plot_transition_graph], model)
    first = table[table["file"] == table["file"].iloc[0]]
    yield partial(plots.plot_class_strip, model, first)
    yield partial(p.write_b_factors, "structures/copy0.cif.gz", first, "phi", "coloured.cif")


GROUPS = (file_jobs, model_jobs, table_jobs, symbol_jobs, protein_jobs)


def name_of(job: partial[Any]) -> str:
    owner = getattr(job.func, "__self__", None)
    return (
        job.func.__qualname__
        if owner is None or isinstance(owner, type)
        else f"{type(owner).__name__}.{job.func.__name__}"
    )


def milliseconds(n_rows: int) -> dict[str, float]:
    times = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_files(Path(folder), n_rows)
        for group in GROUPS:
            for job in group(n_rows):
                times[name_of(job)] = 1e3 * timed(job)[1]
                plt.close("all")
    return times


def main(argv: Sequence[str] | None = None) -> None:
    quick = option_parser(__doc__).parse_args(argv).quick
    sizes = SIZES[:1] if quick else SIZES
    with warnings.catch_warnings(action="ignore", category=mmlseq.Notice):
        if not quick:
            milliseconds(sizes[0])  # imports, and loads the kernels
        runs = [milliseconds(n_rows) for n_rows in sizes]
    print_markdown("Function", sizes, {name: [run[name] for run in runs] for name in runs[0]}, "ms")


if __name__ == "__main__":
    main()
