"""What sensors measure, and when. None of it feeds back into the motion.

A sensor with a rate holds each sample until its next. Only the last before each of a run's own
samples can be seen, so the integrator stops for that one alone.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Collection
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, cross, linear, where
from jaxsim._model.topology import SENSED, Topology, indices
from jaxsim._model.types import Held, Model, Sensors, State
from jaxsim._physics.collision.overlaps import overlaps
from jaxsim._physics.collision.rays import cast
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import fill, fold, take
from jaxsim._physics.reports.needs import link_accelerations, needed_in
from jaxsim._physics.reports.reactions import on_links, reactions_of

_RINGS = (1, 6, 12)  # Rays on a cone's axis, halfway out, and on its edge.


def fields_of(kind: str) -> list[str]:
    """The fields of `Readings` that one kind of sensor fills."""
    return [f"{kind}_{key}" for key in SENSED[kind]]


def _kinds(topology: Topology, fields: Collection[str]) -> list[str]:
    present = dict.fromkeys(spec.kind for spec in topology.sensors)
    return [kind for kind in present if not set(fields).isdisjoint(fields_of(kind))]


def held_fields(topology: Topology) -> frozenset[str]:
    """Those that cannot be found from one state alone."""
    return frozenset(f for spec in topology.sensors if spec.has_rate for f in fields_of(spec.kind))


def most_stops(topology: Topology, fields: Collection[str]) -> int:
    """How many steps between two of a run's samples can be one at which a sensor `is_due`."""
    return sum(spec.has_rate and spec.kind in _kinds(topology, fields) for spec in topology.sensors)


def _latest(model: Model, kind: str, end: Array) -> Array:
    """The step of each sensor's last sample up to step `end`: the nearest to its time."""
    assert model.sensors is not None
    rows = model.topology.sensors_of(kind)
    period = 1 / (model.sensors.rate[rows] * model.dt)
    slower = np.array([model.topology.sensors[row].has_rate for row in rows]) & (period > 1)
    # Not quite a half, so that rounding does not settle the ties of a period such as 2.5 steps.
    count = jnp.floor((end + 0.501) / period)
    step = jnp.minimum(jnp.ceil(count * period - 0.501).astype(np.int32), end)
    return where(slower, step, end)


def is_due(model: Model, state: State, end: Array, fields: Collection[str]) -> Array:
    """Whether a sensor has yet to take, at this step, the sample that step `end` will show."""
    memory, due = state.memory, []
    for kind in _kinds(model.topology, fields):
        latest = _latest(model, kind, end)
        due.append(((memory.held[kind].step < latest) & (latest <= memory.steps)).any())
    return jnp.array(due).any()


class _Scene(NamedTuple):
    """What the sensors of one kind are in. A part that they have no use for is None."""

    model: Model
    state: State
    pose: Pose  # Of the bodies.
    accelerations: Array  # (N, 6) of the links.
    loads: Array  # (J, 6) N and N m of each joint on its link a, about the anchor.


def _imu(scene: _Scene, own: Sensors, link: Array) -> tuple[Array, ...]:
    state = scene.state
    rotation, spin, change = take(
        (state.rotation, state.angular_velocity, scene.accelerations), link
    )
    arm = spatial.rotate(rotation, own.pose.position)
    felt = linear(spatial.twist_at(change, arm)) - own.gravity + cross(spin, cross(spin, arm))
    return _seen_from(spatial.compose(rotation, own.pose.rotation), felt, spin)


def _seen_from(rotation: Array, *vectors: Array) -> tuple[Array, ...]:
    return tuple(spatial.rotate(spatial.inverse(rotation), vector) for vector in vectors)


def _frame(state: State, pose: Pose, link: Array) -> Pose:
    return take(Pose(state.position, state.rotation), link).then(pose)


def _wrench(scene: _Scene, own: Sensors, link: Array, joint: Array, a: Array) -> tuple[Array, ...]:
    """What the link exerts on its parent."""
    on_a, mount = take((scene.loads, scene.model.joints.frame_a), joint)
    frame, anchor = _frame(scene.state, own.pose, link), _frame(scene.state, mount, a).position
    load = spatial.wrench_from(where(a == link, -on_a, on_a), anchor - frame.position)
    return _seen_from(frame.rotation, linear(load), angular(load))


def _fan() -> np.ndarray:
    """Each ray's share of the cone's half-angle, and its direction across the axis."""
    rays = [(ring / 2, 2 * np.pi * i / n) for ring, n in enumerate(_RINGS) for i in range(n)]
    return np.array([(share, np.cos(around), np.sin(around)) for share, around in rays])


def _range(scene: _Scene, own: Sensors, link: Array, ends: Array, fans: Array) -> tuple[Array, ...]:
    model, state, pose = scene[:3]
    frame = _frame(state, own.pose, link)

    def nearer(distance: Array, index: Array) -> Array:
        ray = take(jnp.asarray(_fan(), distance.dtype), index)
        direction = jnp.append(jnp.sin(ray[0] * own.cone) * ray[1:], -jnp.cos(ray[0] * own.cone))
        found = cast(model, pose, frame.position, spatial.rotate(frame.rotation, direction), link)
        return where(found < distance, found, distance)

    count = sum(_RINGS) if any(spec.is_cone for spec in model.topology.sensors) else 1
    used = (np.arange(count) == 0) | (fans == 1)
    distance = fold(nearer, jnp.full_like(model.dt, np.inf), count, only=used)
    farthest = where(ends == 1, own.farthest, np.inf)
    hit = (distance <= farthest) & (distance < np.inf)
    # No ray meets anything in a run that has broken down, which must not read as a clear view.
    distance = where(jnp.isfinite(state.position).all(), distance, np.nan)
    return spatial.clip(distance, own.nearest, farthest), hit


_MEASURES: dict[str, Callable[..., Array]] = {"imu": _imu, "wrench": _wrench, "range": _range}


def _columns(topology: Topology, row: int) -> tuple[int, ...]:
    """What each kind's function takes, after the sensor's row of the model."""
    spec = topology.sensors[row]
    if spec.joint is not None:
        return spec.link, spec.joint, topology.joints[spec.joint].a
    return (spec.link, spec.has_end, spec.is_cone) if spec.kind == "range" else (spec.link,)


def sense(state: State, kick: Kick, end: Array, fields: Collection[str]) -> State:
    """The state with the samples that are due, on the way to step `end`. `kick` is its solve."""
    model, pose = dataclasses.replace(kick.model, dt=kick.step.dt), kick.posture.pose
    topology, steps, held = model.topology, state.memory.steps, dict(state.memory.held)
    for kind in _kinds(topology, fields):
        latest, rows = _latest(model, kind, end), topology.sensors_of(kind)
        if kind == "trigger":  # They have no rate, and are found all at once.
            held[kind] = Held(latest, (overlaps(model, pose),))
            continue
        due = (latest == steps) | ((held[kind].step < latest) & (latest < steps))
        accelerations, loads = link_accelerations(kick) if kind == "imu" else None, None
        if kind == "wrench":
            loads = on_links(reactions_of(kick), needed_in(kick)).joints / kick.duration
        scene = _Scene(model, state, pose, accelerations, loads)
        measure = functools.partial(_MEASURES[kind], scene)

        def sample(_: Array, row: Array, *columns: Array) -> Held:
            return Held(steps, measure(take(model.sensors, row), *columns))

        table = indices([(i, row, *_columns(topology, row)) for i, row in enumerate(rows)])
        held[kind] = fill(sample, held[kind], table, only=due)
    return dataclasses.replace(state, memory=state.memory._replace(held=held))
