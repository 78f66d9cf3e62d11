"""What sensors measure, and when. None of it feeds back into the motion.

A sensor with a rate holds each sample until its next. Only the last before each of a run's own
samples can be seen, so the integrator stops for that one alone.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, cross, linear, where
from jaxsim._model.specs import FEELING, SENSED
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._model.types import Held, Model, Sensors, State
from jaxsim._physics.collision.overlaps import overlaps
from jaxsim._physics.collision.rays import cast
from jaxsim._physics.dynamics.links import link_poses
from jaxsim._physics.dynamics.loads import WholeStep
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


def _sample_step(model: Model, kind: str, end: Array, later: int) -> Array:
    """The step of each sensor's last sample up to step `end`, or of one so many `later`."""
    assert model.sensors is not None
    rows = model.topology.sensors_of(kind)
    period = 1 / (model.sensors.rate[rows] * model.dt)
    slower = np.array([model.topology.sensors[row].has_rate for row in rows]) & (period > 1)
    # It is the nearest to its time. Not quite a half, so that rounding does not settle the ties of
    # a period such as 2.5 steps.
    count = jnp.floor((end + 0.501) / period) + later
    return where(slower, jnp.ceil(count * period - 0.501).astype(np.int32), end + later)


def _latest(model: Model, kind: str, end: Array) -> Array:
    return jnp.minimum(_sample_step(model, kind, end, 0), end)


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
    pose: Pose  # Of the bodies.
    links: Pose
    spins: Array  # (N, 3)
    accelerations: Array  # (N, 6) of the links.
    loads: Array  # (J, 6) N and N m of each joint on its link a, about the anchor.


def specific_force(change: Array, spin: Array, arm: Array, gravity: Array) -> Array:
    """At `arm` from the centre of mass of a link whose twist has this `change`."""
    return linear(spatial.twist_at(change, arm)) - gravity + cross(spin, cross(spin, arm))


def _imu(scene: _Scene, own: Sensors, link: Array) -> tuple[Array, ...]:
    rotation, spin, change = take((scene.links.rotation, scene.spins, scene.accelerations), link)
    arm = spatial.rotate(rotation, own.pose.position)
    felt = specific_force(change, spin, arm, own.gravity)
    return _seen_from(spatial.compose(rotation, own.pose.rotation), felt, spin)


def _seen_from(rotation: Array, *vectors: Array) -> tuple[Array, ...]:
    return tuple(spatial.rotate(spatial.inverse(rotation), vector) for vector in vectors)


def _frame(scene: _Scene, pose: Pose, link: Array) -> Pose:
    return take(scene.links, link).then(pose)


def _wrench(scene: _Scene, own: Sensors, link: Array, joint: Array, a: Array) -> tuple[Array, ...]:
    """What the link exerts on its parent."""
    on_a, mount = take((scene.loads, scene.model.joints.frame_a), joint)
    frame, anchor = _frame(scene, own.pose, link), _frame(scene, mount, a).position
    load = spatial.wrench_from(where(a == link, -on_a, on_a), anchor - frame.position)
    return _seen_from(frame.rotation, linear(load), angular(load))


def _fan() -> np.ndarray:
    """Each ray's share of the cone's half-angle, and its direction across the axis."""
    rays = [(ring / 2, 2 * np.pi * i / n) for ring, n in enumerate(_RINGS) for i in range(n)]
    return np.array([(share, np.cos(around), np.sin(around)) for share, around in rays])


def _range(scene: _Scene, own: Sensors, link: Array, ends: Array, fans: Array) -> tuple[Array, ...]:
    model, pose, links = scene[:3]
    frame = _frame(scene, own.pose, link)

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
    distance = where(jnp.isfinite(links.position).all(), distance, np.nan)
    return spatial.clip(distance, own.nearest, farthest), hit


_MEASURES: dict[str, Callable[..., Array]] = {"imu": _imu, "wrench": _wrench, "range": _range}


def _columns(topology: Topology, row: int) -> tuple[int, ...]:
    """What each kind's function takes, after the sensor's row of the model."""
    spec = topology.sensors[row]
    if spec.joint is not None:
        return spec.link, spec.joint, topology.joints[spec.joint].a
    return (spec.link, spec.has_end, spec.is_cone) if spec.kind == "range" else (spec.link,)


def _table(topology: Topology, kind: str) -> np.ndarray:
    rows = enumerate(topology.sensors_of(kind))
    return indices([(index, row, *_columns(topology, row)) for index, row in rows])


def _for_step(felt: Held, step: Array) -> tuple[Array, ...]:
    return tuple(where(felt.step == step, own, 0.0) for own in felt.values)


def feel(
    felt: dict[str, Held], model: Model, step: WholeStep, pose: Pose, jolts: Array, loads: Array
) -> dict[str, Held]:
    """With an impact's `jolts` (N, 6) of the links and `loads` (J, 6) of the joints.

    It is kept in the world's axes, and spread over the steps for which the next sample is held.
    """
    model, more = dataclasses.replace(model, dt=step.dt), {}
    scene = _Scene(model, pose, link_poses(model, pose), 0 * angular(jolts), jolts, loads)
    for kind, earlier in felt.items():
        coming, after = (_sample_step(model, kind, step.index, later) for later in (1, 2))

        def add(index: Array, row: Array, *columns: Array) -> Held:
            assert model.sensors is not None
            own, (first, last) = take(model.sensors, row), take((coming, after), index)
            impulses = _MEASURES[kind](scene, own._replace(gravity=0.0), *columns)
            span = (last - first).astype(step.dt.dtype) * step.dt
            rotation = _frame(scene, own.pose, columns[0]).rotation
            spread = tuple(spatial.rotate(rotation, x / span) for x in impulses)
            return Held(first, tuple(map(jnp.add, spread, _for_step(take(earlier, index), first))))

        more[kind] = fill(add, earlier, _table(model.topology, kind))
    return more


def sense(state: State, kick: Kick, end: Array, fields: Collection[str]) -> State:
    """The state with the samples that are due, on the way to step `end`. `kick` is its solve."""
    model, pose = dataclasses.replace(kick.model, dt=kick.step.dt), kick.posture.pose
    topology, steps, held = model.topology, state.memory.steps, dict(state.memory.held)
    for kind in _kinds(topology, fields):
        latest = _latest(model, kind, end)
        if kind == "trigger":  # They have no rate, and are found all at once.
            held[kind] = Held(latest, (overlaps(model, pose),))
            continue
        due = (latest == steps) | ((held[kind].step < latest) & (latest < steps))
        accelerations, loads = link_accelerations(kick) if kind == "imu" else None, None
        if kind == "wrench":
            loads = on_links(reactions_of(kick), needed_in(kick)).joints / kick.duration
        links = Pose(state.position, state.rotation)
        scene = _Scene(model, pose, links, state.angular_velocity, accelerations, loads)

        def sample(index: Array, row: Array, *columns: Array) -> Held:
            assert model.sensors is not None
            own = take(model.sensors, row)
            values = _MEASURES[kind](scene, own, *columns)
            if kind in FEELING:
                felt = _for_step(take(state.memory.felt[kind], index), steps)
                rotation = _frame(scene, own.pose, columns[0]).rotation
                values = tuple(map(jnp.add, values, _seen_from(rotation, *felt)))
            return Held(steps, values)

        held[kind] = fill(sample, held[kind], _table(topology, kind), only=due)
    return dataclasses.replace(state, memory=state.memory._replace(held=held))
