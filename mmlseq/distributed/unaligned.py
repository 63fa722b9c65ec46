"""A lazy result that can be computed and summarised, but not put beside a table.

Dask lines two collections up by their index. Unless it knows each partition's range of labels it shuffles the rows, and
where labels repeat it pairs the wrong ones.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.dataframe as dd
from dask.dataframe.dask_expr import Scalar

from mmlseq.base.errors import InputError

_REFUSAL = (
    "this result can be computed by itself, but Dask cannot line it up with other rows; "
    "model.classify(table) gives the table with its results attached"
)
_BINARY_OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]
_COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
_OTHER_OPERATORS = ["neg", "abs", "invert", "bool", "len", "iter", "getitem", "setitem", "array", "array_ufunc", "repr"]


class Unaligned:
    """Stands for a Dask DataFrame or Series, with all its methods. What they return is guarded in the same way."""

    def __init__(self, guarded: Any, origin: Any = None) -> None:
        self._guarded = guarded
        self._origin = guarded if origin is None else origin

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Dask then treats this as one of its own, and so meets the refusal below."""
        return type(self._guarded)

    def __reduce__(self) -> tuple[Any, ...]:
        return Unaligned, (self._guarded, self._origin)

    def __getattr__(self, name: str) -> Any:
        # Dask needs one of these before it can combine a collection with another.
        if name in ("expr", "_meta", "__dask_graph__"):
            raise InputError(_REFUSAL)
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._guarded, name)
        return partial(self._call, name) if callable(value) else self._guard(value)

    def _call(self, method: str, /, *arguments: Any, **keywords: Any) -> Any:
        keywords = {name: self._admit(value) for name, value in keywords.items()}
        return self._guard(getattr(self._guarded, method)(*self._admit(arguments), **keywords))

    def _admit(self, argument: Any) -> Any:
        """A result may meet what was made from it, as in ``nits[nits > 9]``, but no other collection."""
        if type(argument) in (list, tuple):
            return type(argument)(map(self._admit, argument))
        if isinstance(argument, Unaligned) and argument._origin is self._origin:
            return argument._guarded
        if isinstance(argument, dd.DataFrame | dd.Series):
            raise InputError(_REFUSAL)
        return argument

    def _guard(self, value: Any) -> Any:
        is_lazy = type(value).__module__.startswith("dask.")
        return Unaligned(value, self._origin) if is_lazy and not isinstance(value, Scalar) else value


def _forwarding(method: str) -> Callable[..., Any]:
    return lambda self, *arguments, **keywords: self._call(method, *arguments, **keywords)


# Python looks for operators on the class, and never asks __getattr__.
for _operator in [*_BINARY_OPERATORS, *(f"r{name}" for name in _BINARY_OPERATORS), *_COMPARISONS, *_OTHER_OPERATORS]:
    setattr(Unaligned, f"__{_operator}__", _forwarding(f"__{_operator}__"))
