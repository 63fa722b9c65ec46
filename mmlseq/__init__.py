"""Find the classes in sequential data by Minimum Message Length."""

import ast
import importlib
from pathlib import Path
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command line starts at once and nobody pays for what they do not call.
_STUB = ast.parse(Path(__file__).with_name("__init__.pyi").read_bytes())
_HOMES = {name.name: line.module for line in _STUB.body if isinstance(line, ast.ImportFrom) for name in line.names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mmlseq' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
