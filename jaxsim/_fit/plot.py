"""A picture of a fit: each column's data and fit against time, over their difference."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxsim._base.errors import SceneError
from jaxsim._base.files import PICTURES, destination_fault, replacing
from jaxsim._fit.curves import Curve, Curves
from jaxsim._view.figures import MOST_PANELS, panel_grid, picture


def _draw(curves: Curves, curve: Curve, recording: int, upper: Any, lower: Any) -> None:
    windows = curves.recording == recording
    # A NaN after each window breaks the line there.
    t, measured, predicted = (
        np.pad(x[windows], ((0, 0), (0, 1)), constant_values=np.nan).ravel()
        for x in (curves.t, curve.measured, curve.predicted)
    )
    size = 5 if len(t) < 300 else 2
    upper.plot(t, measured, ".", color="0.45", markersize=size, label="measured")
    upper.plot(t, predicted, color="C3", linewidth=1.1, label="fitted")
    unit = f" ({curve.unit})" if curve.unit else ""
    upper.set_ylabel(f"{curve.name}{unit}")
    upper.tick_params(labelbottom=False)
    if len(curves.sources) > 1:
        upper.set_title(f"{recording}: {curves.sources[recording][-40:]}", fontsize="medium")
    lower.axhline(0, color="C3", linewidth=0.8)
    lower.plot(t, measured - predicted, ".", color="0.45", markersize=size)
    lower.set(xlabel="Time (s)", ylabel=f"residual{unit}")


def plot_fit(
    curves: Curves, title: str, notes: list[str], path: str | os.PathLike[str] | None
) -> Figure:
    if path is not None and (fault := destination_fault(Path(path), PICTURES)):
        raise SceneError(f"{os.fspath(path)}: {fault}")
    panels = [(curve, index) for index in range(len(curves.sources)) for curve in curves.columns]
    if len(panels) > MOST_PANELS:
        notes = [*notes, f"the first {MOST_PANELS} of {len(panels)} panels"]
        panels = panels[:MOST_PANELS]
    rows, columns = panel_grid(len(panels))
    with picture(3 + 4 * columns, 4 * rows + 0.8) as figure:
        grid = figure.add_gridspec(2 * rows, columns, height_ratios=[3, 1] * rows)
        for index, panel in enumerate(panels):
            row, column = divmod(index, columns)
            upper = figure.add_subplot(grid[2 * row, column])
            _draw(
                curves, *panel, upper, figure.add_subplot(grid[2 * row + 1, column], sharex=upper)
            )
        figure.legend(handles=upper.lines, loc="outside lower center", ncols=2)
        summary = "; ".join(note.replace(" ", "\N{NO-BREAK SPACE}") for note in notes)
        figure.suptitle(f"{title}\n{summary}", wrap=True)
        if path is not None:
            with replacing(path) as draft:
                figure.savefig(draft)
    return figure
