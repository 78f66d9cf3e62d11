"""The readings of gauges, worked out from one sample, and only when they are asked for.

They are MuJoCo's numbers, so a quaternion here has its w first.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, apply, cross, dot, join, linear, where
from jaxsim._model.stacking import given, indices
from jaxsim._model.topology import Topology
from jaxsim._model.types import Gauges
from jaxsim._physics.collision import Scenery
from jaxsim._physics.collision.rays import cast
from jaxsim._physics.reports import joint_space
from jaxsim._physics.reports.equations_of_motion import world_inertias
from jaxsim._physics.reports.joint_space import Motion
from jaxsim._physics.reports.linkage import Linkage, inverted, rotated, rows, then
from jaxsim._physics.reports.motors import joint_starts, motor_fields, motor_readings
from jaxsim._physics.reports.readings import Readings
from jaxsim._physics.reports.solved_gauges import SOLVED


@dataclasses.dataclass(frozen=True)
class _Bank:
    """The n gauges of one kind, at one instant."""

    topology: Topology
    linkage: Linkage
    readings: Readings
    kind: str

    @property
    def gauges(self) -> Gauges:
        assert self.linkage.gauges is not None
        return self.linkage.gauges

    @property
    def chosen(self) -> np.ndarray:
        return self.topology.gauges_of(self.kind)

    def column(self, field: str) -> np.ndarray:
        return indices([getattr(self.topology.gauges[index], field) for index in self.chosen])

    @property
    def subjects(self) -> np.ndarray:
        """(n,) the joint, tendon or actuator of each."""
        return self.column("rows")[:, 0]

    def members(self, count: int) -> np.ndarray:
        """(n, count) bool: which of so many links or actuators each sums over."""
        specs = [self.topology.gauges[index] for index in self.chosen]
        return np.array([np.isin(range(count), own.rows) for own in specs])

    @property
    def motion(self) -> Motion:
        return Motion.of(self.readings)

    def pose(self, end: str = "link") -> Pose:
        """In the world, of each one's frame or of its "reference"."""
        local = self.gauges.pose if end == "link" else self.gauges.reference
        return then(rows(self.motion.pose, self.column(end)), rows(local, self.chosen))

    def twist(self, end: str = "link") -> Array:
        """(n, 6) that the link of that end has at the gauge's own frame."""
        links = self.column(end)
        arm = self.pose().position - self.motion.position[links]
        return spatial.twist_at(self.motion.twist[links], arm)

    def in_axes(self, vectors: Array, end: str = "link") -> Array:
        return rotated(inverted(self.pose(end)).rotation, vectors)

    def solved(self, field: str) -> Array:
        among = self.topology.gauges_of(*SOLVED[field].kinds)
        return getattr(self.readings, field)[np.searchsorted(among, self.chosen)]


def _of_joints(which: int, bank: _Bank) -> Array:
    """From `qpos`, or from `qvel`."""
    whole = (joint_space.qpos, joint_space.qvel)[which](bank.topology, bank.linkage, bank.motion)
    starts = joint_starts(bank.topology)
    first = indices([starts[joint][which] for joint in bank.subjects.tolist()])
    return whole[first[:, None] + np.arange(bank.column("width")[0])]


def _of_subjects(field: str, bank: _Bank) -> Array:
    return getattr(bank.readings, field)[bank.subjects]


def _of_motors(key: str, bank: _Bank) -> Array:
    if not bank.topology.has_motors:
        return jnp.zeros((), bank.readings.position.dtype)
    each = getattr(motor_readings(bank.topology, bank.linkage, bank.readings), key)
    return where(bank.members(len(each)), each, 0.0).sum(axis=1)


def _relative_position(bank: _Bank) -> Array:
    return bank.in_axes(bank.pose().position - bank.pose("reference").position, "reference")


def _relative_rotation(bank: _Bank) -> Array:
    return then(inverted(bank.pose("reference")), bank.pose()).rotation


def _axis(which: int, bank: _Bank) -> Array:
    return jax.vmap(spatial.matrix)(_relative_rotation(bank))[:, :, which]


def _relative_twist(part: Callable[[Array], Array], bank: _Bank) -> Array:
    return bank.in_axes(part(bank.twist() - bank.twist("reference")), "reference")


def _distances(bank: _Bank) -> Array:
    links, shapes = bank.motion.pose, bank.gauges.shapes
    zero = jnp.zeros((), links.position.dtype)

    def measure(ray: tuple[Pose, Array]) -> Array:
        if shapes is None:
            return zero + np.inf
        topology = dataclasses.replace(bank.topology, shapes=bank.topology.gauge_shapes)
        (start, turn), link = ray
        direction = spatial.matrix(turn)[:, 2]
        return cast(Scenery(zero, shapes, topology), links, start, direction, link, hollow=True)

    distance = lax.map(measure, (bank.pose(), bank.column("link")))
    # No ray meets anything in a run that has broken down, which must not read as a clear view.
    return where(jnp.isfinite(links.position).all(), where(distance < np.inf, distance, -1), np.nan)


def _subtree_mean(bank: _Bank, vectors: Array) -> Array:
    """By mass. A subtree that has none gives its first link's."""
    masses = where(bank.members(len(vectors)), bank.gauges.mass, 0.0)
    total, first = masses.sum(axis=1, keepdims=True), vectors[bank.column("link")]
    moment = (masses[..., None] * (vectors - first[:, None])).sum(axis=1)
    return first + spatial.divide(moment, total, total > 0)


def _subtree_momentum(bank: _Bank) -> Array:
    motion = bank.motion
    arm, velocity = (
        x - _subtree_mean(bank, x)[:, None] for x in (motion.position, motion.velocity)
    )
    each = apply(world_inertias(bank.linkage, motion.pose), motion.angular_velocity)
    each += bank.gauges.mass[:, None] * cross(arm, velocity)
    return where(bank.members(len(motion.position))[..., None], each, 0.0).sum(axis=1)


def _potential(bank: _Bank) -> Array:
    """With the weights that the ledger leaves out: of static links, and those that are borne."""
    linkage, gauges = bank.linkage, bank.gauges
    counted = linkage.gravity - given(linkage.lifts, 0.0)
    weights = gauges.mass[:, None] * gauges.gravity - linkage.mass[:, None] * counted
    return bank.readings.potential - dot(weights, bank.readings.position).sum()


class _Reader(NamedTuple):
    fields: tuple[str, ...] | None  # Of `Readings`, besides the poses. None stands for the motors'.
    read: Callable[[_Bank], Array]  # (n, width), or less what would broadcast to that.


def _recorded(field: str) -> _Reader:
    return _Reader((field,), functools.partial(_of_subjects, field))


def _solved(field: str, part: Callable[[Array], Array], *, is_local: bool = False) -> _Reader:
    def read(bank: _Bank) -> Array:
        values = part(bank.solved(field))
        return bank.in_axes(values) if is_local else values

    return _Reader((field,), read)


_TURNS, _TWISTS, _with = ("joint_position",), ("velocity", "angular_velocity"), functools.partial
_READERS = {
    **dict.fromkeys(("jointpos", "ballquat"), _Reader(_TURNS, _with(_of_joints, 0))),
    **dict.fromkeys(("jointvel", "ballangvel"), _Reader(_TWISTS, _with(_of_joints, 1))),
    "jointactuatorfrc": _recorded("joint_effort"),
    "tendonpos": _recorded("tendon_length"),
    "tendonvel": _recorded("tendon_velocity"),
    "actuatorpos": _Reader(None, _with(_of_motors, "length")),
    "actuatorvel": _Reader(None, _with(_of_motors, "velocity")),
    "actuatorfrc": _Reader(None, _with(_of_motors, "demand")),  # Its bounds clamp that.
    "tendonactuatorfrc": _Reader(None, _with(_of_motors, "force")),
    **dict.fromkeys(("jointlimitpos", "tendonlimitpos"), _solved("gauge_limit", lambda x: x[:, 0])),
    **dict.fromkeys(("jointlimitvel", "tendonlimitvel"), _solved("gauge_limit", lambda x: x[:, 1])),
    **dict.fromkeys(("jointlimitfrc", "tendonlimitfrc"), _solved("gauge_limit_force", jnp.asarray)),
    "framepos": _Reader((), _relative_position),
    "framequat": _Reader((), lambda bank: join((x := _relative_rotation(bank))[:, 3:], x[:, :3])),
    **{f"frame{axis}axis": _Reader((), _with(_axis, k)) for k, axis in enumerate("xyz")},
    "framelinvel": _Reader(_TWISTS, _with(_relative_twist, linear)),
    "frameangvel": _Reader(_TWISTS, _with(_relative_twist, angular)),
    "framelinacc": _solved("gauge_acceleration", linear),
    "frameangacc": _solved("gauge_acceleration", angular),
    "accelerometer": _solved("gauge_acceleration", linear, is_local=True),
    "gyro": _Reader(_TWISTS, lambda bank: bank.in_axes(angular(bank.twist()))),
    "velocimeter": _Reader(_TWISTS, lambda bank: bank.in_axes(linear(bank.twist()))),
    "magnetometer": _Reader(
        (), lambda bank: bank.in_axes(jnp.tile(bank.gauges.magnetic, (len(bank.chosen), 1)))
    ),
    "force": _solved("gauge_wrench", linear, is_local=True),
    "torque": _solved("gauge_wrench", angular, is_local=True),
    "touch": _solved("gauge_touch", jnp.asarray),
    "rangefinder": _Reader((), _distances),
    "subtreecom": _Reader((), lambda bank: _subtree_mean(bank, bank.readings.position)),
    "subtreelinvel": _Reader(_TWISTS[:1], lambda bank: _subtree_mean(bank, bank.readings.velocity)),
    "subtreeangmom": _Reader(_TWISTS, _subtree_momentum),
    "clock": _Reader(("time",), lambda bank: bank.readings.time),
    "e_kinetic": _Reader(("kinetic",), lambda bank: bank.readings.kinetic),
    "e_potential": _Reader(("potential",), _potential),
}


def gauge_fields(topology: Topology, *kinds: str) -> frozenset[str]:
    """Those of `Readings` that gauges of these kinds need."""
    needs = [_READERS[kind].fields for kind in kinds if kind != "unread"]
    return frozenset(("position", "rotation")).union(
        *(motor_fields(topology) if own is None else own for own in needs)
    )


def read_gauges(kind: str, topology: Topology, linkage: Linkage, readings: Readings) -> Array:
    """(n, width) for the gauges of one kind."""
    bank = _Bank(topology, linkage, readings, kind)
    values, bounds = _READERS[kind].read(bank), bank.gauges.bounds[bank.chosen]
    values = values if values.ndim == 2 else jnp.broadcast_to(values, len(bounds))[:, None]
    return spatial.clip(values, bounds[:, :1], bounds[:, 1:])


def sensordata(topology: Topology, linkage: Linkage, readings: Readings) -> Array:
    """All their numbers in order. Those of one that is not read are NaN."""
    widths = indices([own.width for own in topology.gauges])
    starts, data = (
        np.cumsum(widths) - widths,
        jnp.full(widths.sum(), np.nan, readings.position.dtype),
    )
    for kind in dict.fromkeys(own.kind for own in topology.gauges if own.kind != "unread"):
        values = read_gauges(kind, topology, linkage, readings)
        places = starts[topology.gauges_of(kind), None] + np.arange(values.shape[1])
        data = data.at[places].set(values, unique_indices=True)
    return data
