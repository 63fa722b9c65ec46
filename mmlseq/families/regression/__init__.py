"""Values that regress on their inputs."""

from typing import Any


def computing(family: Any) -> Any:
    return family
