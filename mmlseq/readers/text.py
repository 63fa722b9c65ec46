"""The one place that opens an input file, and the one that turns bytes into text."""

import codecs
import gzip
import io
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bs4 import UnicodeDammit

from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike
from mmlseq.base.limits import MAX_LINE_BYTES

_CHUNK_BYTES = 2**20
_EMPTY = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_OTHER_FORMATS = {
    **dict.fromkeys([b"MATLAB 5.0 MAT-file", b"MATLAB 7.3 MAT-file"], "a MATLAB .mat file"),
    **dict.fromkeys([b"X\n\0\0\0", b"RDX2\nX\n", b"RDX3\nX\n"], "a file of R objects"),
    b"\xd0\xcf\x11\xe0": "an .xls workbook or one with a password",
    b"\x89HDF": "an HDF5 file",
}
_TRAJECTORY_MARKS = (b"\0\0\x07\xcb", b"\0\0\x07\xc9", b"T\0\0\0CORD")  # XTC, TRR and DCD
NO_BREAK_SPACE = "\u00a0"


def file_name(path: PathLike) -> str:
    """What messages call the file."""
    return "standard input" if path == "-" else str(path)


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put the file's name before the message of any `InputError` raised in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file_name(path)}: {error}") from None


def quoted(text: str, width: int = 60) -> str:
    """A piece of a file, short enough and safe to print in a one-line message."""
    return repr(text if len(text) <= width else text[:width] + "...")


def read_text(path: PathLike, *, max_bytes: int | None = None) -> str:
    """Read a text file, gzipped or not.

    Parameters
    ----------
    path : path-like
        The file, or ``"-"`` for standard input.
    max_bytes : int, optional
        A limit on the unzipped size, for formats that are not read by line. It replaces the limit on a line's length.

    Returns
    -------
    str
        The text, with ``"\\n"`` for every line end and accents composed (NFC).
    """
    data = read_bytes(path, max_bytes=max_bytes)
    with naming(path):
        return decode(data)


def read_bytes(path: PathLike, *, max_bytes: int | None = None) -> bytes:
    """The unzipped content of a file, refused as soon as it passes a limit. See `read_text`."""
    content = io.BytesIO()  # it grows in place, whereas joining the chunks would copy them all
    with naming(path), _opened(path) as stream:
        content.writelines(_chunks(stream, max_bytes))
    return content.getvalue()


def read_start(path: PathLike, n_bytes: int) -> bytes:
    """The first bytes of a file's unzipped content."""
    with naming(path), _opened(path) as stream:
        return stream.read(n_bytes)


@contextmanager
def _opened(path: PathLike) -> Iterator[io.BufferedIOBase]:
    try:
        with io.BufferedReader(io.BytesIO(sys.stdin.buffer.read())) if path == "-" else Path(path).open("rb") as stream:
            is_zipped = stream.peek(2).startswith(b"\x1f\x8b")
            yield gzip.GzipFile(fileobj=stream) if is_zipped else stream
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("the gzip file is damaged or cut short") from None
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None


def binary_format(data: bytes) -> str | None:
    """The kind of binary table that starts with these bytes, if any."""
    marks = {"xlsx": b"PK\x03\x04", "parquet": b"PAR1\x15", "npy": b"\x93NUMPY"}
    return next((kind for kind, mark in marks.items() if data.startswith(mark)), None)


def decode(data: bytes) -> str:
    """Text from UTF-8, Windows-1252, or any Unicode encoding with a byte-order mark."""
    if data in _EMPTY:  # which the library would log as a failure to decode
        return ""
    if other := next((kind for mark, kind in _OTHER_FORMATS.items() if data.startswith(mark)), None):
        raise InputError(f"this is {other}, which cannot be read; export the table as CSV")
    if data.startswith(_TRAJECTORY_MARKS):
        raise InputError("this is a trajectory; read_trajectory or `mmlseq dihedrals --topology` gives its angles")
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"line {line} holds a NUL byte, so the file is binary or damaged; save it as UTF-8 text")
    return unicodedata.normalize("NFC", text)


def plain_spelling(cell: str) -> str:
    """A cell as the readers give it: accents composed, ordinary spaces inside and none around."""
    return unicodedata.normalize("NFC", cell).replace(NO_BREAK_SPACE, " ").strip()


def _chunks(stream: io.BufferedIOBase, max_bytes: int | None) -> Iterator[bytes]:
    size = 0
    line_bytes = 0
    has_lines = max_bytes is None
    while chunk := stream.read(_CHUNK_BYTES):
        has_lines = has_lines and not (size == 0 and binary_format(chunk))
        size += len(chunk)
        if max_bytes is not None and size > max_bytes:
            raise InputError(f"the file is larger than the limit of {max_bytes:,} bytes")
        line_end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        line_bytes = line_bytes + len(chunk) if line_end < 0 else len(chunk) - line_end - 1
        if has_lines and line_bytes > MAX_LINE_BYTES:
            raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
        yield chunk
