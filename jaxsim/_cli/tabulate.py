"""What `run` and `sweep` share: simulating, and printing or writing the table."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from jaxsim._base.files import PICTURES
from jaxsim._cli.console import printable, say
from jaxsim._cli.files import check_destination
from jaxsim._data import result_files
from jaxsim._scene.scene import Scene
from jaxsim._sweep import sweep
from jaxsim._sweep.destination import ENDINGS

if TYPE_CHECKING:
    import xarray

_PRINTED_ROWS = 40


def _print(dataset: xarray.Dataset) -> None:
    import pandas

    ends = [slice(None)]
    if dataset["status"].size > 2 * _PRINTED_ROWS:  # The runs between these would not be shown.
        ends = [slice(_PRINTED_ROWS), slice(-_PRINTED_ROWS, None)]
    table = pandas.concat(piece for runs in ends for piece in result_files.tables(dataset, runs))
    if "scene" in table:  # The errors have been said, and are too long for a column.
        table = table.drop(columns="error").assign(scene=table["scene"].map(printable))
    typer.echo(table.rename(columns=printable).to_string(index=False, max_rows=_PRINTED_ROWS))


def check_destinations(out: Path | None, plot: Path | None, *read: Path) -> None:
    check_destination("--out", out, ENDINGS, *read)
    check_destination("--plot", plot, PICTURES, *read)


def tabulate(scenes: Any, out: Path | None, plot: Path | None, **request: Any) -> None:
    """Exits with status 1 if any of many scenes could not run."""
    for label, scene in scenes.items() if isinstance(scenes, dict) else [("", scenes)]:
        for warning in scene.warnings if isinstance(scene, Scene) else ():
            say(f"warning: {label and f'{label}: '}{warning}")
    started = time.perf_counter()
    dataset = sweep(scenes, out=out, **request)
    runs, seconds = dataset["status"].size, time.perf_counter() - started
    say(f"{runs} run{'s' * (runs > 1)} in {seconds:.1f} s: {dataset.attrs['outcome']}")

    if out is None:
        _print(dataset)
    else:
        say(f"wrote {out}: {result_files.row_count(dataset)} rows")
    if plot is not None:
        from jaxsim._sweep.plot import plot_sweep  # Matplotlib is slow to import.

        plot_sweep(dataset, plot)
        say(f"wrote {plot}")
    if "error" in dataset.coords and any(dataset["error"].values):
        raise typer.Exit(1)
