"""Make the models of proteins that come with the package, from proteins/train.csv.gz under MMLSEQ_DATA.

This fits the structural alphabet with default settings, and the model behind the percentiles. It then learns what each
class says of helix and strand, groups the classes into letters, and replaces the four files in mmlseq/data. A quick
run, or one with --output, --chains or --max-classes, only fits an alphabet, and leaves the package alone.
Searches end in different places, so the bundled alphabet is kept unless the new one has the shorter message.
experiments.alphabet_checks measures the result.
"""

import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import mmlseq
from experiments.common import option_parser, output_folder, real_data
from mmlseq.base.files import write_text
from mmlseq.base.sequences import Sequences
from mmlseq.proteins import bundled, fit_structures
from mmlseq.proteins.backbones import backbone_degrees, rough_memberships
from mmlseq.proteins.letters import derive_letters, format_matrix
from mmlseq.proteins.ramachandran import fit_ramachandran
from mmlseq.proteins.structure import learn_votes

STRUCTURE_OF_DSSP = {**dict.fromkeys("HGI", "H"), **dict.fromkeys("EB", "E")}


def read(name: str) -> pd.DataFrame | None:
    path = real_data(f"proteins/{name}.csv.gz")
    if path is None:
        return None
    table = pd.read_csv(path, dtype={"chain": str})
    return table.assign(dssp=table["ss"].map(STRUCTURE_OF_DSSP).fillna("C"))


def first_chains(table: pd.DataFrame, n: int | None) -> pd.DataFrame:
    return table[table["chain"].isin(table["chain"].unique()[:n])]


def bundle(model: mmlseq.Model, train: pd.DataFrame) -> None:
    """Each file is written before the step that needs it: a class's usual structure rests on the votes."""
    model.save(bundled.ALPHABET_FILE)
    bundled.alphabet.cache_clear()
    model = bundled.alphabet()
    runs = Sequences.of(train, "segment")
    memberships = rough_memberships(model, backbone_degrees(model, train, runs), runs)
    votes = learn_votes(memberships, runs, runs.group(train["dssp"].to_numpy()))
    _write_classes(votes)
    classes, matrix = derive_letters(model)
    _write_classes(classes.join(votes))
    shares = pd.Series(model.abundances).groupby(classes["letter"]).sum()
    write_text(bundled.MATRIX_FILE, format_matrix(matrix, shares))
    bundled.alphabet_matrix.cache_clear()


def _write_classes(table: pd.DataFrame) -> None:
    write_text(bundled.CLASSES_FILE, table.to_csv(index_label="class", float_format="%.3f"))
    bundled.alphabet_classes.cache_clear()


def main(argv: Sequence[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--chains", type=int, help="fit only the first so many chains")
    parser.add_argument("--max-classes", type=int)
    parser.add_argument("--fitted", type=Path, help="bundle this alphabet, and fit nothing")
    options = parser.parse_args(argv)
    is_trial = options.quick or options.output or options.chains or options.max_classes
    train = read("train")
    if train is None:
        if not options.quick:
            parser.error("set MMLSEQ_DATA to the folder that holds proteins/, or use --quick")
        train = mmlseq.example_proteins()
    train = first_chains(train, options.chains or (2 if options.quick else None))
    if options.fitted:
        model = mmlseq.load(options.fitted)
    else:
        began = time.process_time()
        model = fit_structures(train, max_classes=options.max_classes or (3 if options.quick else None))
        print(f"Fitting took {time.process_time() - began:,.0f} CPU seconds.")
    print(model)
    if is_trial:
        model.save(output_folder(options) / "alphabet.json")
        return
    if not options.fitted:
        fit_ramachandran(train).save(bundled.RAMACHANDRAN_FILE)
        model = min(model, bundled.alphabet(), key=lambda each: each.message_length_on(train).total)
    bundle(model, train)


if __name__ == "__main__":
    main()
