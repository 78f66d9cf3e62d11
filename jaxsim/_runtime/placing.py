"""`place`: a state at given joint coordinates."""

from __future__ import annotations

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.arguments import numbers, require_shape
from jaxsim._base.errors import SceneError
from jaxsim._math.spatial import Array
from jaxsim._model.coordinates import layout_of
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._model.types import Model, Names, State
from jaxsim._physics.loops import with_rows
from jaxsim._physics.reports import joint_space
from jaxsim._physics.reports.joint_space import Motion
from jaxsim._physics.reports.linkage import Linkage, linkage_of
from jaxsim._physics.restart import recent_joint_positions, restarted
from jaxsim._runtime.coordinates import Coordinates, require_space
from jaxsim._runtime.engine import check_pair


def _checked(model: Model, array: str, given: Any, dtype: Any) -> Array | None:
    if given is None:
        return None
    values, layout = numbers(given, array), layout_of(model.topology)
    count, fix = len(getattr(layout, array).link), "; `scene.coordinates` says which is which."
    if values.ndim > 1 and values.shape[-1] == count:
        fix = ", and for a batch apply `place` with jax.vmap."
    require_shape(array, values, (count,), remedy=f"Give {count} numbers{fix}")
    if isinstance(values, np.ndarray) and not np.isfinite(values).all():
        index = int(np.isfinite(values).argmin())
        label = list(Coordinates(model.names, model.topology).units(array))[index]
        raise SceneError(f"{array}[{index}]: {label} is {values[index]}. Give a finite number.")
    return values.astype(dtype)


def _moved(
    topology: Topology, linkage: Linkage, motion: Motion, qpos: Array | None, qvel: Array | None
) -> Motion:
    if qvel is None:
        qvel = joint_space.qvel(topology, linkage, motion)
    if qpos is not None:
        motion = joint_space.posed(topology, linkage, motion, qpos)
    motion = joint_space.moving(topology, linkage, motion, qvel)
    return motion._replace(joint_position=joint_space.joint_positions(topology, linkage, motion))


@jax.jit
def _placed(model: Model, state: State, qpos: Array | None, qvel: Array | None) -> State:
    links = {field: getattr(state, field) for field in Motion._fields[:-1]}
    motion = Motion(**links, joint_position=recent_joint_positions(state))
    linkage = linkage_of(model)
    assert linkage is not None
    motion = _moved(model.topology, linkage, motion, qpos, qvel)
    state = dataclasses.replace(state, **{field: getattr(motion, field) for field in links})
    return restarted(model, state, motion.joint_position)


def _activated(model: Model, state: State, act: Any) -> State:
    rows = indices([i for i, own in enumerate(model.topology.actuators) if own.dynamics != "none"])
    values, names = numbers(act, "act"), [model.names.actuators[row] for row in rows]
    remedy = f"Give {len(rows)} numbers, one for each actuator that has an activation: {names}."
    require_shape("act", values, rows.shape, remedy=remedy)
    if isinstance(values, np.ndarray) and not np.isfinite(values).all():
        index = int(np.isfinite(values).argmin())
        raise SceneError(f"act[{index}]: {names[index]} is {values[index]}. Give a finite number.")
    held = jnp.asarray(state.memory.set_point)
    held = with_rows(held, rows, values.astype(held.dtype))
    return dataclasses.replace(state, memory=state.memory._replace(set_point=held))


def place(model: Model, state: State, qpos: Any = None, qvel: Any = None, act: Any = None) -> State:
    """Set a 3D scene's joint positions and velocities, without building the model again.

    Whatever is left out keeps its value. Quaternions are normalised, but limits, mimics, loops and
    locked rotations are not checked, so give values that meet them. The next step moves overlapping
    bodies apart.

    The solver's warm start, the sensors' held samples and the set points of speed-limited drives
    start afresh. The time, status, commands, static and kinematic bodies and the energy totals are
    kept, and a broken joint stays broken. To reset those too, place the state that `compile` gave.

    Args:
        qpos: Joint positions, laid out as `Run.qpos`.
        qvel: Joint velocities, laid out as `Run.qvel`.
        act: The activations of the MJCF actuators that have one, as in MuJoCo.
    """
    check_pair(model, state)
    require_space(model.topology, "place")
    dtype = state.position.dtype
    qpos, qvel = _checked(model, "qpos", qpos, dtype), _checked(model, "qvel", qvel, dtype)
    state = state if act is None else _activated(model, state, act)
    placed: State = _placed(dataclasses.replace(model, names=Names()), state, qpos, qvel)
    return placed
