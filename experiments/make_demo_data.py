"""Make the bundled data from the wwPDB entries and the economic series in some Debian packages.

apt-get download theseus-examples t-coffee-examples python-biopython-doc \\
    python3-prody-tests r-cran-bio3d pymol-data emboss-test python3-statsmodels
for package in *.deb; do dpkg -x "$package" unpacked; done
python -m experiments.make_demo_data unpacked
"""

import gzip
import re
import textwrap
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from Bio.Align import PairwiseAligner, substitution_matrices

from experiments.common import option_parser, output_folder
from mmlseq.base.errors import Notice
from mmlseq.base.files import replacing
from mmlseq.readers.bundled import DATA_FOLDER, example_structures
from mmlseq.readers.structures import iter_dihedrals
from mmlseq.readers.writing import write_table

RELATED = 60  # a local alignment score, which chance seldom reaches between two chains
SHORTEST_CHAIN = 50
MOST_TWISTED = 0.02  # the share of peptide bonds over 30° from planar, above which a model is poorly refined
# Only files named after an entry: the others are edited test cases, or pieces of a chain.
ENTRY_FILE = re.compile(r"(d|pdb)?(?P<entry>[1-9][A-Za-z0-9]{3})(_?[A-Z]|[a-z_]_)?\.(pdb|cif|ent)(\.gz)?")
# The reader is checked on these entries, which are kept apart from what is shipped.
HELD_OUT = {"1a8o", "1as5", "1ejg", "1lcd", "2xhe", "3jqh", "3mht", "6wqa"}
TUTORIAL_FILES = ["1A7G.cif.gz", "2BEG.pdb.gz", "4CUP.cif.gz", "4ZHL.cif.gz"]


def candidate_chains(files: list[Path]) -> dict[str, pd.DataFrame]:
    """The long, well refined chains by name, such as 1abcA. Of two copies the longer is kept."""
    chains: dict[str, pd.DataFrame] = {}
    with warnings.catch_warnings(action="ignore", category=Notice):
        for table in iter_dihedrals(files):
            entry = entry_of(Path(table["file"].iloc[0]))
            for chain, rows in table.groupby("chain"):
                name = f"{entry}{chain}"
                twisted = rows["omega"].abs().between(30, 150).mean()
                if len(rows) >= max(SHORTEST_CHAIN, len(chains.get(name, ())) + 1) and twisted <= MOST_TWISTED:
                    chains[name] = rows
    return chains


def entry_of(path: Path) -> str | None:
    match = ENTRY_FILE.fullmatch(path.name)
    return match["entry"].lower() if match else None


def unrelated(sequences: dict[str, str]) -> list[str]:
    """From the longest down, each chain that is related to none already taken. A search would learn kin by heart."""
    blosum = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(mode="local", substitution_matrix=blosum, open_gap_score=-12, extend_gap_score=-1)
    taken: list[str] = []
    for name in sorted(sequences, key=lambda name: (-len(sequences[name]), name)):
        if all(aligner.score(sequences[name], sequences[other]) < RELATED for other in taken):
            taken.append(name)
    return sorted(taken)


def demo_table(chains: dict[str, pd.DataFrame], names: list[str]) -> pd.DataFrame:
    table = pd.concat([chains[name].assign(chain=name) for name in names], ignore_index=True)
    table["segment"] = pd.factorize(table["segment"])[0] + 1
    return table[["chain", "segment", "resnum", "aa", "phi", "psi"]].round(1)


def economy(levels: pd.DataFrame) -> pd.DataFrame:
    """Changes from each quarter to the next."""
    quarters = pd.PeriodIndex.from_fields(year=levels["year"], quarter=levels["quarter"], freq="Q")
    growth = (100 * np.log(levels[["realgdp", "realcons"]]).diff()).round(2)
    changes = {"output": growth["realgdp"], "spending": growth["realcons"], "jobless": levels["unemp"].diff().round(1)}
    return pd.DataFrame({"date": quarters.to_timestamp().strftime("%Y-%m-%d"), **changes}).dropna()


def write_gzipped(path: Path, contents: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(gzip.compress(contents, mtime=0))


def main(argv: list[str] | None = None) -> None:
    parser = option_parser(__doc__)
    parser.add_argument("unpacked", type=Path, nargs="?", help="the folder that the packages were unpacked into")
    options = parser.parse_args(argv)
    if not options.unpacked and not options.quick:
        parser.error("name the folder that the packages were unpacked into")
    output = output_folder(options) if options.quick or options.output else DATA_FOLDER
    found = sorted((options.unpacked or example_structures()).rglob("*.*"))
    files = [path for path in found if entry_of(path) not in {None, *HELD_OUT}]

    chains = candidate_chains(files[:8] if options.quick else files)
    names = unrelated({name: "".join(rows["aa"]) for name, rows in chains.items()})
    table = demo_table(chains, names)
    write_gzipped(output / "proteins.csv.gz", table.to_csv(index=False, lineterminator="\n").encode())
    for path in files:
        if path.name in TUTORIAL_FILES:
            write_gzipped(output / "structures" / path.name.lower(), gzip.decompress(path.read_bytes()))
    for path in found:
        if path.name == "macrodata.csv":
            write_table(economy(pd.read_csv(path)), output / "economy.csv")
    print(f"{len(names)} of {len(chains)} chains, {len(table):,} residues:")
    print(textwrap.fill(" ".join(names), 114))


if __name__ == "__main__":
    main()
