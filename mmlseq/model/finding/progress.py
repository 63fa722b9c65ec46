"""A line on the terminal that follows the search."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mmlseq.search.descent import Fit
from mmlseq.search.record import Move


@contextmanager
def progress_display(wanted: bool | None) -> Iterator[Callable[[Move, Fit], None]]:
    """Yield a listener for the search. By default there is a display only if standard error is a terminal."""
    if not (sys.stderr is not None and sys.stderr.isatty() if wanted is None else wanted):
        yield lambda move, best: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task("reading the data", total=None)

        def listen(move: Move, best: Fit) -> None:
            text = f"best: {best.n_classes} classes, order {best.order}, {best.length:,.1f} nits"
            display.update(task, description=f"{text}; last move: {move.move} to {move.n_classes}")

        yield listen
