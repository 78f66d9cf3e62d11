"""What a result says of how it was made, and what a checkpoint must match.

The record is JSON. Later releases keep its layout, and may add to it. It has the `format`, the
`versions` of jaxsim, JAX, NumPy and SciPy, the call's `arguments`, the source text of its
`measure`, and `scenes`. Each scene has its `source`, or else its `error`, and can be made again:

- A planar, World, Rig or MJCF scene by `from_dict(document, rigid=rigid)`.
- A scenario also by `scenario(scenario).replace(values)`.
- A URDF robot by `load(source).replace(values)`, with the same options. `as_rig` is the document
  that was simulated.
- With `.with_neighbours(neighbours)` as well, if it has that key.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._base.releases import DISTRIBUTION, release
from jaxsim._formats.urdf import UrdfDocument
from jaxsim._jobs.digests import digest
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._model.pairs import NEIGHBOURS
from jaxsim._runtime.controllers import read_controller, tunable_gains
from jaxsim._scenarios.document import ScenarioDocument
from jaxsim._sweep.plan import Wishes

FORMAT = 1  # Of result files and of this record. `tests/checkpoints` keeps samples of each.
_MOST_LISTED = 10_000  # Values of a parameter. More are left to the result's own coordinates.


def _scene(scene: LoadedScene | SceneError) -> dict[str, Any]:
    if isinstance(scene, SceneError):
        return {"error": str(scene)}
    document = scene.document
    found: dict[str, Any] = {"source": scene.source}
    if scene.neighbours != NEIGHBOURS:
        found["neighbours"] = scene.neighbours
    if isinstance(document, UrdfDocument):
        # Not as `document`: read as a Rig file, it would take the swept radians for degrees.
        return found | {"values": scene.listed_values(), "as_rig": document.content}
    found |= {"document": document.content, "rigid": bool(document.rigid)}
    if isinstance(document, ScenarioDocument):
        found |= {"scenario": document.scenario.id, "values": document.values | document.fields}
    return found


def _source(function: Any) -> Any:
    if isinstance(function, Mapping):
        return {name: _source(own) for name, own in function.items()}
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return getattr(function, "__qualname__", type(function).__name__)


def _plain(value: Any) -> Any:
    """Whatever JSON has no word for is an array, a number of NumPy's or a table."""
    if hasattr(value, "keys"):
        return {name: value[name] for name in value}
    return np.asarray(value).tolist()


def run_arguments(wishes: Wishes, dtype: str) -> dict[str, Any]:
    """Those of `sweep` that say how to run and what to keep."""
    shared = ("until", "outputs", "record_every", "at", "controls")
    found = {name: getattr(wishes, name) for name in shared}
    if callable(wishes.controls):
        found["control_every"] = wishes.control_every
    return found | {"gradient": wishes.gradient or None, "dtype": dtype} | wishes.options


def provenance(
    scenes: Mapping[str, LoadedScene | SceneError],
    wishes: Wishes,
    dtype: str,
    draws: dict[str, Any],
) -> str:
    """JSON, whose `arguments` are those of `sweep`."""
    arguments: dict[str, Any] = {}
    for name, (dimension, values) in wishes.grid.axes.items():
        if dimension != "sample":
            own = values if len(values) <= _MOST_LISTED else {"digest": digest(values)}
            arguments.setdefault("rows" if dimension == "run" else "parameters", {})[name] = own
    arguments |= draws | run_arguments(wishes, dtype)
    controller = read_controller(wishes.controls, wishes.control_every)[0]
    if controller is not None:
        gains = tunable_gains(controller)
        arguments["controls"] = {"law": _source(controller.law), "gains": gains}
    record = {
        "format": FORMAT,
        "versions": {name: release(name) for name in (DISTRIBUTION, "jax", "numpy", "scipy")},
        "arguments": {name: value for name, value in arguments.items() if value is not None},
        "measure": None if wishes.measure is None else _source(wishes.measure),
        "scenes": {label: _scene(scene) for label, scene in scenes.items()},
    }
    return json.dumps(record, default=_plain)
