"""The arrays of MuJoCo's `MjData` that Gymnasium observes, at one instant of an MJCF model.

There is a row for each body but the world. Each is in world axes and about the centre of mass of
its body's tree, with the angular part first.
"""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._math.spatial import Array, Pose, angular, cross, divide, dot, join, linear
from jaxsim._model.coordinates import layout_of
from jaxsim._model.types import Model, State
from jaxsim._physics.reports.equations_of_motion import world_inertias
from jaxsim._physics.reports.readings import Readings
from jaxsim._runtime.results import Observation, observation_at, parts_of

_ROWS, _COLUMNS = np.array([[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]], np.int32)  # In `cinert`.


def as_placed(model: Model, state: State) -> Observation:
    """For `qpos` and `qvel` alone. `observe` would take seconds to trace a force solve too."""
    return observation_at(model, state, Readings._make([None] * len(Readings._fields)))


def _of_bodies(seen: Observation, of_links: Array) -> Array:
    """The world has no name, and nor have the massless links between the joints of one body."""
    return of_links[np.flatnonzero([bool(name) for name in parts_of(seen)[0].bodies])]


def centre_of_mass(seen: Observation, links: np.ndarray | slice = np.s_[:]) -> Array:
    _, _, linkage, readings = parts_of(seen)
    mass = linkage.mass[links]
    moment = (mass[:, None] * readings.position[links]).sum(axis=0)
    return divide(moment, mass.sum(), mass.sum() > 0)


def _arms(seen: Observation) -> Array:
    """(N, 3) m, from the centre of each link's tree to its own."""
    _, topology, _, readings = parts_of(seen)
    tops, tree = np.unique(layout_of(topology).top, return_inverse=True)
    centres = [centre_of_mass(seen, np.flatnonzero(tree == own)) for own in range(len(tops))]
    return readings.position - jnp.stack(centres)[tree]


def cinert(seen: Observation) -> Array:
    """(bodies, 10): the inertia, the first moment and the mass."""
    _, _, linkage, readings = parts_of(seen)
    arm, mass = _arms(seen), linkage.mass[:, None]
    own = world_inertias(linkage, Pose(readings.position, readings.rotation))[:, _ROWS, _COLUMNS]
    spread = (
        jnp.where(_ROWS == _COLUMNS, dot(arm, arm)[:, None], 0) - arm[:, _ROWS] * arm[:, _COLUMNS]
    )
    return _of_bodies(seen, join(own + mass * spread, mass * arm, mass))


def cvel(seen: Observation) -> Array:
    """(bodies, 6)"""
    readings = parts_of(seen)[3]
    spin = readings.angular_velocity
    return _of_bodies(seen, join(spin, readings.velocity - cross(spin, _arms(seen))))


def cfrc_ext(seen: Observation) -> Array:
    """(bodies, 6) of the contacts."""
    wrench = parts_of(seen)[3].contact_wrench
    force = linear(wrench)
    return _of_bodies(seen, join(angular(wrench) + cross(_arms(seen), force), force))


def qfrc_actuator(seen: Observation) -> Array:
    """(nv,) what the actuators apply along each hinge and slider. A free body has zeros."""
    _, topology, _, readings = parts_of(seen)
    layout = layout_of(topology)
    if "ball" in layout.kind:
        raise SceneError(
            "qfrc_actuator is not known at a ball joint. "
            "Give include_qfrc_actuator_in_observation=False."
        )
    return jnp.append(readings.joint_effort, 0)[layout.joint[layout.qvel.link]]
