"""What a fit gives back."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxsim._fit.curves import Curves
from jaxsim._runtime.controllers import Controller
from jaxsim._scene.scene import Scene

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The result of `fit`. Print it for a summary.

    The standard errors are first order. They treat the residuals as independent noise, whose size
    is estimated for each column, and leave out errors of the model, the calibration and the time
    step.

    Attributes:
        values: The fitted parameters by name, in the file's units.
        errors: Their standard errors. One is infinite if the data leave its value open.
        correlations: Between the parameters.
        initial: The fitted initial values, by recording and window.
        initial_errors: Their standard errors.
        residuals: Measured minus fitted, in SI units and radians, by recording, window and `t`.
        rms: Of all the residuals, unweighted. The summary gives one for each column.
        converged: Whether the search ended at a minimum, which may be a local one.
        warnings: The reasons for doubt. Each is also issued as a Python warning.
        scene: The scene with the fitted values, and a single recording's first initial values.
        controller: The controller with the fitted gains, if the fit had one.
    """

    values: dict[str, float]
    errors: dict[str, float]
    correlations: pandas.DataFrame
    initial: pandas.DataFrame
    initial_errors: pandas.DataFrame
    residuals: pandas.DataFrame
    rms: float
    converged: bool
    warnings: list[str]
    scene: Scene
    controller: Controller | None
    _curves: Curves
    _units: Sequence[str | None]  # Of each column of `residuals`.
    _is_interrupted: bool

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """Plot the data, the fit and the residuals against time, in up to 12 panels.

        With a `path` that ends in `.png`, `.svg` or `.pdf`, the figure is saved too.
        """
        from jaxsim._fit.plot import plot_fit  # Matplotlib is slow to import.

        notes = [f"{name} = {with_error(x, self.errors[name])}" for name, x in self.values.items()]
        if self.warnings:
            notes.append(f"{len(self.warnings)} warning{'s' * (len(self.warnings) > 1)}")
        return plot_fit(self._curves, self.scene.title, notes, path)

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        from jaxsim._view.summary import card

        return card(self._heading(), self._rows() | {"Warnings": "\n\n".join(self.warnings)})

    def _lines(self) -> list[str]:
        rows = self._rows()
        width = max(map(len, rows))
        return [
            self._heading(),
            *(f"  {name:{width}}  {text}" for name, text in rows.items()),
            *(f"warning: {warning}" for warning in self.warnings),
        ]

    def _heading(self) -> str:
        windows, recordings = len(self._curves.t), len(self._curves.sources)
        counts = {"row": len(self.residuals), "recording": recordings}
        counts |= {"window": windows} if windows > recordings else {}
        extent = ", ".join(f"{count} {word}{'s' * (count != 1)}" for word, count in counts.items())
        return f"Fit of {self.scene.title!r} to {extent}"

    def _rows(self) -> dict[str, str]:
        rows = {name: with_error(value, self.errors[name]) for name, value in self.values.items()}
        for name, own in self.initial.items():
            span = f"{own.min():.6g} to {own.max():.6g}"
            lone = with_error(own.iloc[0], self.initial_errors[name].iloc[0])
            rows[f"initial {name}"] = lone if len(own) == 1 else span
        for (name, own), unit in zip(self.residuals.items(), self._units, strict=True):
            if own.count():
                rows[f"rms of {name}"] = f"{np.sqrt((own**2).mean()):.3g} {unit or ''}".rstrip()
        return rows


def with_error(value: float, error: float) -> str:
    """With as many digits as two of the error justify, up to nine."""
    if not 0 < error < abs(value):
        return f"{value:.3g} ± {error:.2g}" if error < math.inf else f"{value:.6g}, undetermined"
    digits = min(math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2, 9)
    return f"{value:#.{digits}g} ± {error:#.2g}".replace(". ", " ").rstrip(".")
