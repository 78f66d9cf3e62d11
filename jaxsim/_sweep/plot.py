"""A picture of a sweep: lines against one parameter or time, heat maps against two.

It draws up to 12 components. A heat map needs two parameters with over six values each. Further
parameters are held at their middle value, which the title states. Draws and rows are plotted
against their first parameter, as dots if there are others. Runs that are not ok are left blank.
"""

from __future__ import annotations

import math
import os
import textwrap
from typing import Any

import numpy as np
import xarray
from matplotlib.figure import Figure

from jaxsim._base.errors import SceneError
from jaxsim._base.files import replacing
from jaxsim._data.result_files import split_vectors
from jaxsim._view.figures import MOST_PANELS, panel_grid, picture

_MOST_LINES = 6  # With more values than this, a second parameter is drawn as a heat map.
_LABEL_WIDTH = 42  # Letters along a panel's height.
_MOST_POINTS = 1_000_000  # In a line or a heat map.
_MOST_NAMED = 20  # More scenes than this are numbered.


def _label(variable: xarray.DataArray) -> str:
    unit = variable.attrs.get("units")
    return textwrap.fill(f"{variable.name} ({unit})" if unit else str(variable.name), _LABEL_WIDTH)


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _places(axis: Any, values: xarray.DataArray) -> np.ndarray:
    if values.name != "scene":
        return values.values
    if len(values) <= _MOST_NAMED:
        axis.set_ticks(range(len(values)), values.values, rotation=90 * (axis.axis_name == "x"))
    return np.arange(len(values))


def _draw(
    figure: Figure, axes: Any, values: xarray.DataArray, across: str, down: str | None = None
) -> None:
    axes.set_xlabel(_label(values[across]))
    values = values.sortby([name for name in (across, down) if name not in (None, "scene")])
    if down is not None and values.sizes[down] > _MOST_LINES:
        grid = values.transpose(down, across).values
        x, y = _places(axes.xaxis, values[across]), _places(axes.yaxis, values[down])
        figure.colorbar(axes.pcolormesh(x, y, grid, shading="nearest"), ax=axes)
        axes.set(ylabel=_label(values[down]), title=_label(values))
        return
    axes.set_ylabel(_label(values))
    style = "o-" if values.sizes[across] <= 20 else "-"
    if across == "scene" or sum(own.dims == (across,) for own in values.coords.values()) > 1:
        style = "."  # More than one number changes from point to point, so no curve joins them.
    places = _places(axes.xaxis, values[across])
    if down is None:
        axes.plot(places, values, style)
        return
    lines = [axes.plot(places, line, style)[0] for line in values.transpose(down, across)]
    axes.legend(lines, list(map(_shown, values[down].values)), title=down)


def _cut(values: xarray.DataArray, notes: list[str]) -> xarray.DataArray:
    """At most two dimensions, the one to draw across first. Only that much is read from disk."""
    sizes = values.sizes
    order = sorted(
        map(str, sizes), key=lambda name: (name != "t", sizes[name] == 1, name == "scene")
    )
    if len(order) > 1 and order[0] != "t" and sizes[order[0]] <= _MOST_LINES:
        order[:2] = sorted(order[:2], key=lambda name: -sizes[name] * (name != "scene"))
    is_map = len(order) > 1 and sizes[order[1]] > _MOST_LINES
    most = math.isqrt(_MOST_POINTS) if is_map else _MOST_POINTS
    steps = {name: math.ceil(sizes[name] / most) for name in order[:2]}
    values = values.isel({name: sizes[name] // 2 for name in order[2:]})
    notes += [f"{name} = {_shown(values[name].item())}" for name in order[2:]]
    notes += [f"one {name} in {step}" for name, step in steps.items() if step > 1]
    thinned = values.isel({name: slice(None, None, step) for name, step in steps.items()})
    return thinned.compute().transpose(*order[:2])


def plot_sweep(dataset: xarray.Dataset, path: str | os.PathLike[str]) -> None:
    """Runs that cannot be trusted are left blank. The title says what else is not shown."""
    flat = split_vectors(dataset.drop_vars("error", errors="ignore"))
    names, status = list(flat.data_vars)[:-1], flat["status"].variable
    if not names:
        raise SceneError(f"{path}: nothing in the scene moves. Name what to plot with --output.")
    if not flat.dims:
        raise SceneError(f"{path}: nothing varies, so there is nothing to plot. Give --vary.")
    flat = flat.assign_coords(status=status)
    for shared in {"run", "sample"} & set(flat.dims):  # The first of its parameters stands for it.
        first = next(name for name, own in flat.coords.items() if own.dims == (shared,))
        flat = flat.swap_dims({shared: first})

    notes: list[str] = []
    panels = []
    for name in [name for name in names if flat[name].dims][:MOST_PANELS]:
        values = _cut(flat[name], notes)
        trusted = values["status"].variable == "ok"
        notes += [f"{int((~trusted).sum())} runs that are not ok are blank"] * (not trusted.all())
        panels.append(values.drop_vars("status").astype(float).where(trusted))
    notes += [f"the first {MOST_PANELS} of {len(names)} outputs"] * (len(names) > MOST_PANELS)

    rows, columns = panel_grid(len(panels))
    with picture(4.6 * columns, 3.6 * rows + 0.4) as figure:
        for index, values in enumerate(panels, 1):
            _draw(figure, figure.add_subplot(rows, columns, index), values, *map(str, values.dims))
        when = "" if "t" in flat.dims else f", after {np.round(dataset.attrs['until'], 9):g} s"
        when = f", at {dataset.attrs['at']}" if "at" in dataset.attrs else when
        title = [f"{dataset.attrs['scene']}{when}", *dict.fromkeys(notes)]
        figure.suptitle("; ".join(title), wrap=True)
        with replacing(path) as draft:
            figure.savefig(draft, dpi=110)
