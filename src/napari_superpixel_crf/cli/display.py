"""The progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.console
import rich.progress

from ..progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on the error stream that vanishes when done, and is not drawn into a file or pipe."""
    console = rich.console.Console(stderr=True)
    columns = (
        rich.progress.BarColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),  # it shows file names
    )
    with rich.progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda done, step: bar.update(task, completed=done, description=step)
