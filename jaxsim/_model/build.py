"""Builds the `Model` and the first `State` of a description."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsim._description import Body, Description, Findings
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, origin, where
from jaxsim._model import clips, types
from jaxsim._model.assembly import Fitted, seat_of
from jaxsim._model.coordinates import grow_mounts
from jaxsim._model.joints import Jointed, fit_joints
from jaxsim._model.loads import gather_loads
from jaxsim._model.mass import MassProperties, mass_properties
from jaxsim._model.materials import gather_materials
from jaxsim._model.pairs import NEIGHBOURS, find_pairs
from jaxsim._model.planar_joints import fit_planar_joints
from jaxsim._model.ropes import Laid, lay_ropes
from jaxsim._model.sensors import Mounted, mount_sensors, nothing_held
from jaxsim._model.shapes import shape_rows, shape_specs
from jaxsim._model.stacking import given, stack
from jaxsim._model.topology import (
    VACANT,
    ActuatorSpec,
    ClipSpec,
    LoadSpecs,
    MimicSpec,
    Pairs,
    Topology,
)
from jaxsim._model.types import Books, Memory, Model, Names, Options, State, Status


def _topology(
    scene: Description,
    jointed: Jointed,
    ropes: Laid,
    loads: LoadSpecs,
    clip: ClipSpec,
    sensors: Mounted,
    neighbours: int,
) -> Topology:
    topology = Topology(
        tuple(body.kind for body in scene.bodies),
        shape_specs(scene),
        Pairs(),
        tuple(jointed.specs),
        tuple(
            MimicSpec(i, joint.mimic.leader) for i, joint in enumerate(scene.joints) if joint.mimic
        ),
        tuple(
            ActuatorSpec(a.joint, a.mode, a.effort is not None, a.speed is not None)
            for a in scene.actuators
        ),
        any(body.retention is not None for body in scene.bodies),
        any(shape.material.static_friction is not None for shape in scene.colliders),
        scene.dimensions,
        ropes.specs,
        loads,
        clip,
        sensors.specs,
        frames=tuple(scene.frames),
        tight_contacts=scene.tight_contacts,
        mounts=grow_mounts(scene),
    )
    return dataclasses.replace(topology, pairs=find_pairs(scene, topology, neighbours))


def _body_row(body: Body, own: MassProperties) -> types.Bodies:
    zero = np.zeros(own.spread.shape)
    if body.kind != "dynamic":
        return types.Bodies(0.0, 0.0, zero, zero, np.zeros(len(own.centre)), np.ones(2), own.size)
    inverse = (
        zero if body.locks_rotation else spatial.invert(own.spread / own.size**2) / own.size**2
    )
    return types.Bodies(
        own.mass,
        1 / own.mass,
        own.mass * own.spread,
        inverse / own.mass,
        body.gravity,
        given(body.retention, np.ones(2)),
        own.size,
    )


@dataclasses.dataclass(frozen=True)
class Built:
    """Its arrays are NumPy float64, except those that a traced value reaches."""

    model: Model
    state: State
    joints: dict[str, Fitted]
    centres: list[Array]  # Of mass, each in its body's frame.


def build(
    scene: Description, findings: Findings, clip: str | None = None, neighbours: int = NEIGHBOURS
) -> Built:
    """`clip` names the one to play, and `neighbours` sizes the pools of contacts."""
    masses = [
        mass_properties(body, [shape for shape in scene.shapes if shape.body == index], findings)
        for index, body in enumerate(scene.bodies)
    ]
    cued = (
        clips.Cued() if clip is None else clips.cue(clips.find_clip(scene, clip, findings), masses)
    )
    scene = clips.with_first_velocities(scene, cued)
    in_space = scene.dimensions == 3
    jointed = fit_joints(scene, masses, findings) if in_space else fit_planar_joints(scene, masses)
    jointed = jointed._replace(motions=clips.moved_to_start(scene, cued, jointed.motions))
    ropes, (load_specs, loads) = lay_ropes(scene), gather_loads(scene)
    sensors = mount_sensors(scene, masses, findings)
    topology = _topology(scene, jointed, ropes, load_specs, cued.spec, sensors, neighbours)

    bodies = list(map(_body_row, scene.bodies, masses))
    mimics = [types.Mimics(j.mimic.multiplier, j.mimic.offset) for j in scene.joints if j.mimic]
    named: tuple[Sequence[Any], ...] = (
        scene.bodies,
        scene.joints or scene.planar_joints,
        scene.actuators,
    )
    ids = [*(tuple(row.id for row in rows) for rows in named), sensors.ids]
    frame = origin(scene.dimensions)
    seats = [seat_of(own, jointed.motions) for own in scene.frames]
    model = Model(
        spatial.array(scene.dt),
        stack(bodies, bodies[0]),
        shape_rows(scene, masses),
        gather_materials([shape.material for shape in scene.colliders], topology),
        stack(jointed.rows, types.Joints(frame, frame, 0, 0, 0, 0, 0, 0, 0)),
        stack(mimics, types.Mimics(0, 0)),
        stack(jointed.actuators, types.Actuators(0, 0, 0, 0, 0)),
        ropes.strands,
        ropes.lengths,
        loads,
        spatial.array(scene.touching),
        cued.playback,
        sensors.rows,
        topology,
        Options(),
        Names(*ids),
        frames=stack(seats, frame) if seats else None,
        centres=spatial.array([own.centre for own in masses]) if in_space else None,
    )
    state = _first_state(scene, model, jointed, ropes.headings, findings.valid)
    fitted = dict(zip(model.names.joints, jointed.fitted, strict=True))
    return Built(model, state, fitted, [own.centre for own in masses])


def _first_state(
    scene: Description, model: Model, jointed: Jointed, headings: Array, valid: Any
) -> State:
    topology, fitted = model.topology, jointed.fitted
    count, dimensions = len(scene.bodies), scene.dimensions
    pose, velocity, spin = stack(jointed.motions, jointed.motions[0])
    spin = where(np.array([[body.locks_rotation] for body in scene.bodies]), 0.0, spin)
    twist = spatial.join(velocity, spin)
    jolted = count * topology.is_planar
    sticking = topology.contact_sets if topology.has_static_friction else []
    memory = Memory(
        steps=np.int32(0),
        twist=where(np.array([[body.kind == "static"] for body in scene.bodies]), 0.0, twist),
        owed=np.float64(0),
        reported=twist,
        coordinates=spatial.array([fit.position for fit in fitted]),
        broken=np.zeros(len(fitted), bool),
        command=model.actuators.target,
        set_point=spatial.array(
            [given(a.set_point, fitted[a.joint].position) for a in scene.actuators]
        ),
        loads=tuple(np.zeros(shape) for shape in topology.row_shapes),
        sliding=tuple(np.zeros(contacts.slot_count, bool) for contacts in sticking),
        headings=headings,
        acceleration=np.zeros((count * topology.loads.has_quadratic_drag, dimensions)),
        books=Books(
            np.zeros(2),
            np.zeros((jolted, topology.freedoms)),
            np.zeros((jolted, len(topology.reaction_kinds), dimensions)),
        ),
        held=nothing_held(topology),
        unconverged=np.int32(0),
        rounding=np.zeros((count, dimensions)),
        pools=tuple(np.full((own.capacity or 0) + 1, VACANT, np.int32) for own in topology.pools),
    )
    status = where(valid, np.int32(0), np.int32(Status.INVALID_PARAMETER))
    return State(np.float64(0), status, *pose, velocity, spin, memory)
