"""MkDocs hooks. The site is laid out like the repository, so that a link works in both."""

import importlib
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
PUBLISHED = [
    "README.md",
    "CHANGELOG.md",
    "CITATION.cff",
    "docs/*.md",
    "docs/site.css",
    "docs/figures/*.png",
    "mmlseq/data/README.md",
    "paper_figures/*.png",
]


def on_files(files: Files, config: Any) -> Files:
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path.relative_to(ROOT).as_posix() for pattern in PUBLISHED for path in sorted(ROOT.glob(pattern))]
    return Files([*theme, *(File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths)])


def on_page_markdown(markdown: str, **_: Any) -> str:
    """``::: package.*`` stands for each of a package's public names."""
    return re.sub(r"^::: ([\w.]+)\.\*$", _each_name, markdown, flags=re.MULTILINE)


def _each_name(match: re.Match[str]) -> str:
    names = sorted(importlib.import_module(match[1]).__all__, key=str.lower)
    index = ", ".join(f"[{name}](#{match[1]}.{name})" for name in names)
    return "\n\n".join([index, *(f"::: {match[1]}.{name}" for name in names)])
