"""A picture of a sweep: lines against one parameter or time, heat maps against two."""

from __future__ import annotations

import math
import os
from typing import Any

import matplotlib
import numpy as np
import xarray
from matplotlib.figure import Figure

from jaxsim._errors import SceneError
from jaxsim._files import replacing
from jaxsim._tables import split_vectors

MOST_PANELS = 12
_MOST_LINES = 6  # With more values than this, a second parameter is drawn as a heat map.
_COLUMNS = 3


def _label(variable: xarray.DataArray) -> str:
    unit = variable.attrs.get("units")
    return f"{variable.name} ({unit})" if unit else str(variable.name)


def _draw(
    figure: Figure, axes: Any, values: xarray.DataArray, across: str, down: str | None
) -> None:
    axes.set_xlabel(_label(values[across]))
    values = values.sortby([name for name in (across, down) if name])
    if down is not None and values.sizes[down] > _MOST_LINES:
        grid = values.transpose(down, across).values
        mesh = axes.pcolormesh(values[across], values[down], grid, shading="nearest")
        figure.colorbar(mesh, ax=axes)
        axes.set(ylabel=_label(values[down]), title=_label(values))
        return
    axes.set_ylabel(_label(values))
    style = "o-" if values.sizes[across] <= 20 else "-"
    if sum(own.dims == (across,) for own in values.coords.values()) > 1:
        style = "."  # Other parameters change from point to point, so no curve joins them.
    if down is None:
        axes.plot(values[across], values, style)
        return
    for line in values.transpose(down, across):
        axes.plot(line[across], line, style, label=f"{float(line[down]):g}")
    axes.legend(title=down)


def plot_sweep(dataset: xarray.Dataset, path: str | os.PathLike[str]) -> None:
    """Runs that cannot be trusted are left blank. The title says what else is not shown."""
    flat = split_vectors(dataset)
    if len(flat.data_vars) == 1:
        raise SceneError(f"{path}: nothing in the scene moves. Name what to plot with --output.")
    trusted = flat["status"] == "ok"
    notes = [] if trusted.all() else [f"{int((~trusted).sum())} runs that are not ok are blank"]
    flat = flat.drop_vars("status").astype(float).where(trusted)
    for shared in {"run", "sample"} & set(flat.dims):  # The first of its parameters stands for it.
        first = next(name for name, own in flat.coords.items() if own.dims == (shared,))
        flat = flat.swap_dims({shared: first})

    order = sorted(map(str, flat.dims), key=lambda name: (name != "t", flat.sizes[name] == 1))
    if len(order) > 1 and order[0] != "t" and flat.sizes[order[0]] <= _MOST_LINES:
        order[:2] = sorted(order[:2], key=lambda name: -flat.sizes[name])
    across, down, others = order[0], order[1] if len(order) > 1 else None, order[2:]
    flat = flat.isel({name: flat.sizes[name] // 2 for name in others})
    notes += [f"{name} = {float(flat[name]):g}" for name in others]
    panels = list(flat.data_vars.values())
    if len(panels) > MOST_PANELS:
        notes.append(f"the first {MOST_PANELS} of {len(panels)} outputs")
        panels = panels[:MOST_PANELS]

    columns = min(len(panels), _COLUMNS if len(panels) != 4 else 2)
    rows = math.ceil(len(panels) / columns)
    with matplotlib.rc_context({"text.parse_math": False}):  # Ids and titles are not formulas.
        figure = Figure((4.6 * columns, 3.6 * rows + 0.4), dpi=110, layout="constrained")
        for index, values in enumerate(panels, 1):
            _draw(figure, figure.add_subplot(rows, columns, index), values, across, down)
        when = "" if "t" in flat.dims else f", after {np.round(dataset.attrs['until'], 9):g} s"
        figure.suptitle("; ".join([f"{dataset.attrs['scene']}{when}", *notes]), wrap=True)
        with replacing(path) as draft:
            figure.savefig(draft)
