"""Write docs/api.md from the docstrings: ``python docs/make_api.py``, or ``make docs``."""

import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from mmlseq import Family

PAGE = Path(__file__).with_name("api.md")
MODULES = [
    "mmlseq",
    "mmlseq.proteins",
    "mmlseq.plots.proteins",
    "mmlseq.plots.chains",
    "mmlseq.plots.checks",
    "mmlseq.plots.effects",
    "mmlseq.plots.ranking",
    "mmlseq.sklearn",
]
# What the package's layers use of each other.
INTERNAL = {
    "ChainMixture": ["state", "check_class", "sequences_of"],
    "Known": ["binds_order", "names", "rules"],
    "Model": ["state"],
}
INTRODUCTION = """\
# API reference

Every public name, under the module to import it from. `make docs` writes this page from the docstrings."""


def page() -> str:
    """The whole reference, as Markdown."""
    contents, sections = ["| Module | Names |", "|---|---|"], []
    for path in MODULES:
        module = importlib.import_module(path)
        names = sorted(module.__all__, key=str.lower)
        contents.append(f"| `{path}` | {', '.join(f'[{name}](#{name.lower()})' for name in names)} |")
        sections.append(f"## {path}")
        sections += [f"### {name}\n\n```text\n{_entry(name, getattr(module, name))}\n```" for name in names]
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *sections]) + "\n"


def _entry(name: str, thing: Any) -> str:
    members = _members(thing) if inspect.isclass(thing) else ()
    return "\n\n".join([_describe(name, thing), *(_describe(f"{name}.{key}", member) for key, member in members)])


def _members(cls: type) -> Iterator[tuple[str, Any]]:
    """The public methods and properties, less those that come from another library."""
    if Family in cls.__mro__[1:]:  # `Family` lists them once for all
        return
    seen = set(INTERNAL.get(cls.__name__, ()))
    for owner in cls.__mro__:
        if owner.__module__.startswith("mmlseq."):
            for name in vars(owner):
                member = getattr(cls, name, None)
                is_offered = inspect.isroutine(member) or isinstance(member, property | cached_property)
                if is_offered and not name.startswith("_") and name not in seen and _is_ours(member):
                    seen.add(name)
                    yield name, member


def _is_ours(member: Any) -> bool:
    function = getattr(member, "fget", getattr(member, "func", member))
    return getattr(function, "__module__", "").startswith("mmlseq.")


def _describe(name: str, thing: Any) -> str:
    text = inspect.getdoc(thing)
    if not text or text.startswith(f"{name}("):  # a dataclass without a docstring is given its signature
        raise ValueError(f"{name} has no docstring")
    text = re.sub(r"\n\n(\w[\w ]*)\n-{3,}\n", r"\n\1:\n", text).replace("``", "`").replace("\n\n", "\n")
    heading = textwrap.fill(name + _signature(thing), 120, subsequent_indent=" " * 8)
    return f"{heading}\n    " + text.replace("\n", "\n    ")


def _signature(thing: Any) -> str:
    """The parameters and their defaults. Annotations are left out, since they print differently in each Python."""
    function = thing.__init__ if inspect.isclass(thing) else inspect.unwrap(thing)
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return ""
    parameters = inspect.signature(thing if inspect.ismethod(thing) else function).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    if inspect.isclass(thing):
        if [each.name for each in plain] == ["state"]:  # made by fitting or loading
            return ""
        if issubclass(thing, Family):  # the keyword-only fields are read off the data
            plain = [each for each in plain if each.kind != each.KEYWORD_ONLY]
    return str(inspect.Signature(plain)).replace("<factory>", "{}")


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
