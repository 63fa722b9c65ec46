"""The command that finds the classes."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
