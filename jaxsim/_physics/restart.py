"""The engine's memory, made to start afresh from the links' poses and velocities in `State`."""

from __future__ import annotations

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from jaxsim._math.spatial import Array
from jaxsim._model.stacking import indices
from jaxsim._model.types import Memory, Model, State

# What stands for the motion. With all of it zero, the next step takes that from `State`.
MOTION = (
    "is_placed",
    "is_warm",
    "configuration",
    "velocity",
    "owed",
    "trend",
    "strain",
    "doubt",
    "recent_impacts",
    "shown",
)


def recent_joint_positions(state: State) -> Array:
    """(J,) near enough to the present ones to count a hinge's turns."""
    return state.memory.coordinates


def _cleared(memory: Memory, *fields: str) -> Memory:
    zeros = {field: jax.tree.map(jnp.zeros_like, getattr(memory, field)) for field in fields}
    return memory._replace(**zeros)


def restarted(model: Model, state: State, joint_positions: Array) -> State:
    """The clock, the status, the commands, activations, work done and broken joints are kept."""
    of_solves = (
        "loads",
        "sliding",
        "jolts",
        "contact_jolts",
        "felt",
        "acceleration",
        "rounding",
        "unconverged",
    )
    memory = _cleared(state.memory, *MOTION, *of_solves)
    held = {kind: x._replace(step=jnp.full_like(x.step, -1)) for kind, x in memory.held.items()}
    memory = memory._replace(coordinates=joint_positions, held=held)
    if model.actuators.motors is None:
        driven = indices([own.joint for own in model.topology.actuators])
        memory = memory._replace(set_point=joint_positions[driven])
    return dataclasses.replace(state, memory=memory)


def misfits(memory: Memory, like: Memory) -> list[str]:
    """The fields whose shapes are not those of another's."""

    def shapes(part: Any) -> Any:
        return jax.tree.structure(part), [jnp.shape(x) for x in jax.tree.leaves(part)]

    pairs = zip(Memory._fields, memory, like, strict=True)
    return [field for field, x, y in pairs if shapes(x) != shapes(y)]


def refitted(memory: Memory, blank: Memory, fields: list[str]) -> Memory:
    """With these fields from a `blank` memory of the right shapes."""
    memory = memory._replace(**{field: getattr(blank, field) for field in fields})
    return memory if set(MOTION).isdisjoint(fields) else _cleared(memory, *MOTION)
