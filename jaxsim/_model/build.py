"""Builds the `Model` and the first `State` of a description."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from jaxsim import _spatial as spatial
from jaxsim._description import Actuator, Body, Description, Findings, Joint
from jaxsim._model import types
from jaxsim._model.assembly import Fitted, Motion, assemble
from jaxsim._model.mass import MassProperties, mass_properties, point_spread, turned
from jaxsim._model.pairs import combine_materials, find_pairs
from jaxsim._model.topology import ActuatorSpec, JointSpec, MimicSpec, ShapeSpec, Topology
from jaxsim._model.tree import Branch, beyond, grow_tree
from jaxsim._model.types import Memory, Model, Names, Options, State, Status
from jaxsim._spatial import Array, apply, dot, norm, origin, where, z_axis

_DRIVE_FREQUENCY = 2 * np.pi * 10  # rad/s, of a drive that states no gains.

T = TypeVar("T")


def _stack(rows: Sequence[T], example: T) -> T:
    """Rows of numbers as arrays; `example` gives the shapes when there are none."""
    if not rows:
        return jax.tree.map(lambda leaf: np.zeros((0, *np.shape(leaf))), example)
    return jax.tree.map(lambda *leaves: spatial.array(list(leaves)), *rows)


def _given(value: Array | None, default: Array) -> Array:
    return default if value is None else value


def _topology(scene: Description, branches: list[Branch]) -> Topology:
    in_tree = {branch.joint for branch in branches}

    def joint_spec(index: int, joint: Joint) -> JointSpec:
        ends = (joint.a.body, joint.b.body)
        rests_as_loaded = joint.kind == "spring" and joint.lower is None and joint.upper is None
        return JointSpec(
            joint.kind,
            *ends,
            has_lower=joint.lower is not None or rests_as_loaded,
            has_upper=joint.upper is not None or rests_as_loaded,
            is_damped=joint.damping is not None,
            can_break=joint.break_impulse is not None,
            may_be_redundant=joint.kind != "spring"
            and (index not in in_tree or any(scene.bodies[end].locks_rotation for end in ends)),
        )

    topology = Topology(
        tuple(body.kind for body in scene.bodies),
        tuple(ShapeSpec(shape.kind, shape.body) for shape in scene.shapes),
        (),
        tuple(joint_spec(index, joint) for index, joint in enumerate(scene.joints)),
        tuple(
            MimicSpec(i, joint.mimic.leader) for i, joint in enumerate(scene.joints) if joint.mimic
        ),
        tuple(
            ActuatorSpec(a.joint, a.mode, a.effort is not None, a.speed is not None)
            for a in scene.actuators
        ),
        any(body.retention is not None for body in scene.bodies),
    )
    return dataclasses.replace(
        topology, pairs=tuple(sorted(find_pairs(scene), key=topology.pair_class))
    )


def _body_row(body: Body, own: MassProperties) -> types.Bodies:
    zero = np.zeros((3, 3))
    if body.kind != "dynamic":
        return types.Bodies(0.0, 0.0, zero, zero, np.zeros(3), np.ones(2), own.size)
    inverse = (
        zero if body.locks_rotation else spatial.invert(own.spread / own.size**2) / own.size**2
    )
    return types.Bodies(
        own.mass,
        1 / own.mass,
        own.mass * own.spread,
        inverse / own.mass,
        body.gravity,
        _given(body.retention, np.ones(2)),
        own.size,
    )


def _joint_row(
    scene: Description, joint: Joint, fit: Fitted, masses: list[MassProperties]
) -> types.Joints:
    reaches = [
        norm(frame.position) + masses[end.body].size
        for end, frame in ((joint.a, fit.frame_a), (joint.b, fit.frame_b))
        if scene.bodies[end.body].kind == "dynamic"
    ]
    length = fit.position if joint.kind in ("distance", "spring") else 0.0
    # An absent bound is never read, but must differ from the other: equal ones make a rod.
    has_bound = joint.lower is not None or joint.upper is not None
    lower = _given(joint.lower, -1.0 if has_bound else length)
    upper = _given(joint.upper, 2 * abs(lower) + 1 if has_bound else length)
    return types.Joints(
        fit.frame_a,
        fit.frame_b,
        lower,
        upper,
        joint.stiffness,
        _given(joint.damping, 0.0),
        _given(joint.break_impulse, 0.0),
        sum(reaches) / len(reaches) + length,
    )


def _driven_inertia(
    joint: Joint,
    fit: Fitted,
    driven: list[int],
    motions: list[Motion],
    masses: list[MassProperties],
) -> Array:
    """The inertia, along or about a joint, of the `driven` bodies moving as one."""
    if joint.kind != "hinge":
        return sum(masses[body].mass for body in driven)
    pivot = motions[joint.a.body].pose.then(fit.frame_a)
    axis = spatial.rotate(pivot.rotation, z_axis())

    def about_axis(pose: spatial.Pose, own: MassProperties) -> Array:
        spread = turned(pose.rotation, own.spread) + point_spread(pose.position - pivot.position)
        return own.mass * dot(axis, apply(spread, axis))

    return sum(about_axis(motions[body].pose, masses[body]) for body in driven)


def _actuator_row(actuator: Actuator, position: Array, inertia: Array) -> types.Actuators:
    by_position = actuator.mode == "position"
    stiffness = _given(actuator.stiffness, inertia * _DRIVE_FREQUENCY**2)
    stiff = stiffness > 0
    critical = where(stiff, 2 * (where(stiff, stiffness, 1.0) * inertia) ** 0.5, 0.0)
    return types.Actuators(
        _given(actuator.target, position if by_position else 0.0),
        stiffness,
        _given(actuator.damping, critical),
        _given(actuator.effort, 0.0),
        _given(actuator.speed, 0.0),
    )


@dataclasses.dataclass(frozen=True)
class Built:
    """Its arrays are NumPy float64, except those that a traced value reaches."""

    model: Model
    state: State
    joints: dict[str, Fitted]


def build(scene: Description, findings: Findings) -> Built:
    masses = [
        mass_properties(body, [shape for shape in scene.shapes if shape.body == index], findings)
        for index, body in enumerate(scene.bodies)
    ]
    branches = grow_tree(scene)
    topology = _topology(scene, branches)
    motions, fitted = assemble(scene, branches, masses, findings)

    def actuator_row(actuator: Actuator) -> types.Actuators:
        joint, fit = scene.joints[actuator.joint], fitted[actuator.joint]
        ends = [branch.child for branch in branches if branch.joint == actuator.joint]
        ends += [end.body for end in (joint.a, joint.b) if scene.bodies[end.body].kind == "dynamic"]
        inertia = _driven_inertia(joint, fit, beyond(branches, ends[0]), motions, masses)
        return _actuator_row(actuator, fit.position, inertia)

    shapes = [
        types.Shapes(
            shape.pose.position - masses[shape.body].centre,
            spatial.matrix(shape.pose.rotation),
            shape.half,
            shape.radius,
        )
        for shape in scene.shapes
    ]
    bodies = list(map(_body_row, scene.bodies, masses))
    joints = [_joint_row(scene, *pair, masses) for pair in zip(scene.joints, fitted, strict=True)]
    mimics = [types.Mimics(j.mimic.multiplier, j.mimic.offset) for j in scene.joints if j.mimic]
    model = Model(
        spatial.array(scene.dt),
        _stack(bodies, bodies[0]),
        _stack(shapes, types.Shapes(z_axis(), np.eye(3), z_axis(), 0)),
        combine_materials([shape.material for shape in scene.shapes], topology),
        _stack(joints, types.Joints(origin(), origin(), 0, 0, 0, 0, 0, 0)),
        _stack(mimics, types.Mimics(0, 0)),
        _stack(list(map(actuator_row, scene.actuators)), types.Actuators(0, 0, 0, 0, 0)),
        topology,
        Options(),
        Names(
            *(tuple(x.id for x in rows) for rows in (scene.bodies, scene.joints, scene.actuators))
        ),
    )
    state = _first_state(scene, model, motions, fitted, findings.valid)
    return Built(model, state, {j.id: fit for j, fit in zip(scene.joints, fitted, strict=True)})


def _first_state(
    scene: Description, model: Model, motions: list[Motion], fitted: list[Fitted], valid: Any
) -> State:
    pose, velocity, spin = _stack(motions, motions[0])
    spin = where(np.array([[body.locks_rotation] for body in scene.bodies]), 0.0, spin)
    twist = spatial.namespace(velocity, spin).concatenate([velocity, spin], axis=1)
    memory = Memory(
        steps=np.int32(0),
        twist=twist,
        owed=np.float64(0),
        reported=twist,
        coordinates=spatial.array([fit.position for fit in fitted]),
        broken=np.zeros(len(fitted), bool),
        command=model.actuators.target,
        set_point=spatial.array([fitted[actuator.joint].position for actuator in scene.actuators]),
        loads=tuple(np.zeros(shape) for shape in model.topology.row_shapes),
        unconverged=np.int32(0),
        rounding=np.zeros((len(motions), 3)),
    )
    status = where(valid, np.int32(0), np.int32(Status.INVALID_PARAMETER))
    return State(np.float64(0), status, *pose, velocity, spin, memory)
