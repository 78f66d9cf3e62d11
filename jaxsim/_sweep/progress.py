"""A progress bar on standard error."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Collection, Iterator

from rich import progress
from rich.console import Console

from jaxsim._base import notices


@contextlib.contextmanager
def progress_bar(
    total: int, shown: bool | None
) -> Iterator[Callable[[int, Collection[str]], None]]:
    """Yields a function to call with each count of finished runs, and the names of the devices so
    far. None shows it in a terminal."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda count, devices: None
        return
    console = Console(stderr=True)
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    in_place = console.is_interactive or console.is_jupyter
    with progress.Progress(
        "{task.description}", *columns, console=console, disable=not in_place
    ) as bar:
        task, done, runs = bar.add_task("compiling", total=total), 0, "runs"

        def report(count: int, devices: Collection[str]) -> None:
            nonlocal done, runs
            done += count
            runs = f"runs on {', '.join(sorted(devices))}" if devices else "runs"
            bar.update(task, description=runs, completed=done)
            # A log cannot be redrawn, so it gets a line for each tenth.
            if not in_place and 10 * done // total > 10 * (done - count) // total:
                console.print(f"{done}/{total} {runs} ({done / total:.0%})", highlight=False)

        def announce(text: str | None) -> None:
            bar.update(task, description="compiling" if text or not done else runs)

        with notices.shown_by(announce):
            yield report
