"""Refusing sequences whose symbols show that a file was split in the wrong way."""

import re

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.base.looking.symbols import mostly_unique
from mmlseq.tabular.symbol_sequences import SymbolSequences

_LOG_TIME = re.compile(r"\[\d\d/\w{3}/\d{4}:\d\d:")
_MANY_SYMBOLS = 10
_SPLITTING = "if each is a whole sequence, split it with separator= of read_sequences (--separator)"


def refuse_misread(sequences: SymbolSequences) -> None:
    if not sequences.alphabet:
        raise InputError("every sequence is empty")
    counts = np.bincount(sequences.codes)
    is_log_time = np.array([bool(_LOG_TIME.search(symbol)) for symbol in sequences.alphabet])
    if counts[is_log_time].sum() > len(sequences) / 2:
        raise InputError("these are the lines of a web log; cut it into visits with read_sessions (mmlseq sessions)")
    example = sequences.alphabet[counts.argmin()][:40]
    if sequences.lengths.max() == 1 and len(counts) >= _MANY_SYMBOLS:
        raise InputError(f"no sequence has more than one symbol, such as {example!r}; {_SPLITTING}")
    # A few stray symbols among many sequences do no harm, even if they are most of the alphabet.
    n_single = int(np.count_nonzero(counts == 1))
    if mostly_unique(n_single, len(counts)) and n_single > len(sequences) / 2:
        raise InputError(
            f"{n_single:,} of the {len(counts):,} symbols occur only once, such as {example!r}: "
            f"if they are ids or times, leave them out; {_SPLITTING}"
        )
