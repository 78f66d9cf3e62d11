"""All that joint space needs to know of the engine's memory."""

from __future__ import annotations

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, join, where
from jaxsim._model.topology import indices
from jaxsim._model.types import Model, State


def recent_joint_positions(state: State) -> Array:
    """(J,) near enough to the present ones to count a hinge's turns."""
    return state.memory.coordinates


def restarted(model: Model, state: State, joint_positions: Array) -> State:
    """With a memory that starts afresh from the links' poses and velocities, and from these (J,).

    The clock, the status, the commands, the books and which joints are broken are kept.
    """
    topology, memory = model.topology, state.memory
    twist = join(state.velocity, state.angular_velocity)
    is_static = np.array([[kind == "static"] for kind in topology.bodies])
    # Euler's first kick is a whole step long. At step 0 the integrator sees to that itself.
    is_euler = model.options.integrator == "semi_implicit_euler"
    memory = memory._replace(
        twist=where(is_static, 0.0, twist),
        reported=twist,
        owed=where(is_euler & (memory.steps > 0), model.dt / 2, 0.0),
        coordinates=joint_positions,
        set_point=joint_positions[indices([own.joint for own in topology.actuators])],
        held={
            kind: own._replace(step=jnp.full_like(own.step, -1))
            for kind, own in memory.held.items()
        },
        **{
            field: jax.tree.map(jnp.zeros_like, getattr(memory, field))
            for field in ("loads", "sliding", "acceleration", "unconverged", "rounding")
        },
    )
    return dataclasses.replace(state, memory=memory)
