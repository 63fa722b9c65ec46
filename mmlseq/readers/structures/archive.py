"""Downloading entries of the Protein Data Bank, once each."""

import os
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from mmlseq.base import limits
from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike, replacing
from mmlseq.readers.structures.parsing import parse_structure

RCSB_URL = "https://files.rcsb.org/download"
TIMEOUT_SECONDS = 30


def fetch_entry(entry: str, cache: PathLike | None, base_url: str | None) -> Path:
    """The cached mmCIF file of an entry, downloaded first if need be."""
    path = Path(cache or _default_cache()).expanduser() / f"{entry}.cif.gz"
    if path.is_file():
        return path
    url = f"{(base_url or os.environ.get('MMLSEQ_PDB_URL') or RCSB_URL).rstrip('/')}/{path.name}"
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response, replacing(path) as scratch:
            scratch.write_bytes(response.read(limits.MAX_STRUCTURE_BYTES))
            parse_structure(scratch)  # an error page or half a file must not enter the cache
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"no such file, and downloading {url} failed: {error}") from None
    return path


def _default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "mmlseq" / "pdb"
