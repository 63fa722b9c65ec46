"""Signs that data are not what a call takes them for."""

_FEWEST_TO_TELL = 30  # fewer could all differ by chance
_NEARLY_ALL = 0.9


def mostly_unique(n_unique: int, n_values: int) -> bool:
    """Whether so many of the values are unlike any other that they look like ids, times or unsplit text."""
    return n_values >= _FEWEST_TO_TELL and n_unique >= _NEARLY_ALL * n_values
