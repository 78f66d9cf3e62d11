"""Turns the ways of writing controls into one row of commands for each step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.arguments import numbers, require_shape
from jaxsim._base.errors import SceneError, suggest
from jaxsim._math.spatial import Array
from jaxsim._model.types import Commands, Model


class Controls(NamedTuple):
    columns: dict[int, Array]  # By actuator: a number, or one for each step or for each time.
    times: Array | None


def read_controls(controls: Any, actuators: Sequence[str], steps: int) -> Controls:
    if controls is None:
        return Controls({}, None)
    if not hasattr(controls, "keys"):
        table = numbers(controls, "controls")
        width = len(actuators)
        remedy = (
            f"Give a column for each of {list(actuators)}, in one row or in a row for each step."
        )
        require_shape("controls", table, (width,), (None, width), remedy=remedy)
        controls = {name: table[..., index] for index, name in enumerate(actuators)}

    given = {name: numbers(controls[name], f"controls[{name!r}]") for name in controls}
    clock = next((name for name in ("t", "time") if name in given and name not in actuators), None)
    times = given.pop(clock) if clock else None
    if times is not None and not _is_rising(times):
        raise SceneError(f"controls[{clock!r}]: give a list of times that rise.")
    rows, each = (steps, "step") if times is None else (len(times), "time")
    for name, column in given.items():
        if name not in actuators:
            raise SceneError(f"controls: no actuator named {name!r}. {suggest(name, actuators)}")
        remedy = f"Give one number, or {rows}: one for each {each}."
        require_shape(f"controls[{name!r}]", column, (), (rows,), remedy=remedy)
        if isinstance(column, np.ndarray) and not np.isfinite(column).all():
            raise SceneError(f"controls[{name!r}]: a value is missing or infinite. Give numbers.")
    return Controls({actuators.index(name): column for name, column in given.items()}, times)


def _is_rising(times: Array) -> bool:
    if times.ndim != 1 or times.size == 0:
        return False
    return isinstance(times, jax.Array) or bool(
        np.isfinite(times).all() and (np.diff(times) > 0).all()
    )


def commands(model: Model, controls: Controls, start: Array, steps: int) -> Commands:
    """One row if constant, else one a step from time `start`. The rest keep their targets."""
    targets = jnp.asarray(model.actuators.target)
    given = np.isin(np.arange(len(targets)), list(controls.columns))
    columns = [controls.columns.get(index, target) for index, target in enumerate(targets)]
    if controls.times is not None:
        # A command holds for a whole step, so it takes the value at the step's middle.
        middles = start + (jnp.arange(steps + 1) + 0.5) * model.dt
        columns = [jnp.interp(middles, controls.times, c) if c.ndim else c for c in columns]
    if not columns or any(column.size == 0 for column in columns):
        return Commands(targets[None], given)
    rows = jnp.atleast_2d(jnp.stack(jnp.broadcast_arrays(*columns), axis=-1))
    flows = None if controls.times is None or len(rows) == 1 else np.True_
    return Commands(rows.astype(targets.dtype), given, flows=flows)


def with_pushes(rows: Commands, model: Model, pushes: Any, steps: int) -> Commands:
    """`pushes` gives each of some bodies a wrench, or one for each step."""
    if pushes is None:
        return rows
    names, width = model.names.bodies, model.topology.freedoms
    if not isinstance(pushes, Mapping):
        raise SceneError(
            f"pushes: found {pushes!r:.40}. Give a dict, from bodies to {width} numbers."
        )
    forest, wrenches = model.topology.forest, []
    for name, given in pushes.items():
        place = f"pushes[{name!r}]"
        if name not in (known := list(filter(None, names))):
            raise SceneError(f"pushes: no body named {name!r}. {suggest(name, known)}")
        link = names.index(name)
        if "dynamic" not in (forest.links[link], forest.bodies[forest.body_of[link]]):
            raise SceneError(f"{place}: no force can move it. Push a dynamic body.")
        wrenches.append(wrench := numbers(given, place))
        remedy = f"Give a force and a torque as {width} numbers, or a row of them for each step."
        require_shape(place, wrench, (width,), (steps, width), remedy=remedy)
        if isinstance(wrench, np.ndarray) and not np.isfinite(wrench).all():
            raise SceneError(f"{place}: a value is missing or infinite. Give numbers.")
    if not wrenches or not steps:
        return rows
    table = jnp.stack(jnp.broadcast_arrays(*map(jnp.atleast_2d, wrenches)), axis=1)
    links = np.array([names.index(name) for name in pushes], np.int32)
    return rows._replace(pushed=links, pushes=table.astype(rows.rows.dtype))
