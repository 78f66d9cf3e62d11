"""Builds the `Model` and the first `State` of a description."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsim._description import Description, Findings
from jaxsim._description.mass import mass_properties
from jaxsim._description.weights import InverseWeights, inverse_weights
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, origin, where
from jaxsim._model import clips, types
from jaxsim._model.actuators import actuate
from jaxsim._model.assembly import Fitted, seat_of
from jaxsim._model.bodies import weld
from jaxsim._model.coordinates import grow_mounts
from jaxsim._model.dofs import alignment_of, carried_masses, dof_rows, find_forest, stack_dofs
from jaxsim._model.fluid import drag_rows, dragged_links
from jaxsim._model.forest import Forest
from jaxsim._model.gauges import about_centre, gauge_rows, gauge_structure, marker_rows
from jaxsim._model.joints import Jointed, fit_joints
from jaxsim._model.loads import gather_loads
from jaxsim._model.materials import gather_materials, widest_margin
from jaxsim._model.memory import blank_memory
from jaxsim._model.overlap import warn_of_overlap
from jaxsim._model.pairs import NEIGHBOURS, find_pairs
from jaxsim._model.planar_joints import fit_planar_joints
from jaxsim._model.ropes import Laid, lay_ropes
from jaxsim._model.sensors import Mounted, mount_sensors
from jaxsim._model.shapes import shape_rows, shape_specs
from jaxsim._model.softness import give_of
from jaxsim._model.specs import ActuatorSpec, ClipSpec, LoadSpecs, MimicSpec
from jaxsim._model.stacking import given, stack
from jaxsim._model.tendons import tendon_rows, tendon_specs
from jaxsim._model.topology import Pairs, Topology
from jaxsim._model.types import Model, Names, Options, State, Status
from jaxsim._model.warm_start import warmed


def _topology(
    scene: Description,
    forest: Forest,
    jointed: Jointed,
    actuators: tuple[ActuatorSpec, ...],
    ropes: Laid,
    loads: LoadSpecs,
    clip: ClipSpec,
    sensors: Mounted,
    neighbours: int,
) -> Topology:
    tendons, equalities = tendon_specs(scene, forest)
    topology = Topology(
        forest,
        shape_specs(scene, forest.body_of.tolist()),
        Pairs(),
        tuple(jointed.specs),
        tuple(
            MimicSpec(i, joint.mimic.leader) for i, joint in enumerate(scene.joints) if joint.mimic
        ),
        actuators,
        any(body.retention is not None for body in scene.bodies),
        any(shape.material.static_friction is not None for shape in scene.colliders),
        scene.dimensions,
        ropes.specs,
        loads,
        clip,
        sensors.specs,
        tight_contacts=scene.tight_contacts,
        mounts=grow_mounts(scene),
        is_inelastic=scene.is_inelastic,
        tendons=tendons,
        equalities=equalities,
        dragged=dragged_links(scene),
        **gauge_structure(scene),
    )
    return dataclasses.replace(topology, pairs=find_pairs(scene, topology, neighbours))


def _ease(scene: Description, topology: Topology) -> InverseWeights:
    """Zero, unless something is soft."""
    if topology.pairs.has_soft or scene.tendons or any(own.is_soft for own in topology.joints):
        return inverse_weights(scene)
    return InverseWeights(np.zeros(len(scene.bodies)), np.zeros(len(scene.joints)), np.zeros(0))


def _lifts(scene: Description) -> Array | None:
    if all(body.lift is None for body in scene.bodies):
        return None
    return spatial.array([body.gravity * given(body.lift, 0.0) for body in scene.bodies])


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
    forest = find_forest(scene, jointed.specs)
    actuated = actuate(scene, jointed, masses)
    parts = jointed, actuated.specs, ropes, load_specs, cued.spec, sensors
    topology = _topology(scene, forest, *parts, neighbours)

    mimics = [types.Mimics(j.mimic.multiplier, j.mimic.offset) for j in scene.joints if j.mimic]
    named: tuple[Sequence[Any], ...] = (
        scene.bodies,
        scene.joints or scene.planar_joints,
        scene.actuators,
    )
    ids = [*(tuple(row.id for row in rows) for rows in named), sensors.ids]
    ids += [(*(x.id for x in scene.tendons),), (*scene.markers,), (*(x.id for x in scene.gauges),)]
    frame = origin(scene.dimensions)
    links, bodies = weld(scene, forest, jointed, masses, findings)

    def in_body(link: int, pose: Pose) -> Pose:
        return links[link].seat.then(pose) if forest.body_of[link] in forest.compounds else pose

    joint_frames = [
        (in_body(spec.a, row.frame_a), in_body(spec.b, row.frame_b))
        for spec, row in zip(jointed.specs, jointed.rows, strict=True)
    ]

    def from_centre(link: int, pose: Pose) -> Pose:
        return in_body(link, about_centre(link, pose, masses))

    placed = [from_centre(own.body, own.pose) for own in scene.shapes]
    ease, stops = _ease(scene, topology), None
    if any(spec.is_soft for spec in topology.joints):
        gives = [give_of(x.softness, ease.joints[j], scene.dt) for j, x in enumerate(scene.joints)]
        stops = stack(gives, gives[0])
    seats = [seat_of(own, jointed.motions) for own in scene.frames]
    carried = carried_masses(forest, bodies)
    dofs = dof_rows(forest, jointed.rows, joint_frames, bodies, carried, ids[1], findings)
    for trunk in forest.trunks:
        message = "it floats, and neither it nor what hangs from it has mass. Give one a mass."
        findings.require(carried[trunk] > 0, ids[0][forest.leads[trunk]], message)
    model = Model(
        spatial.array(scene.dt),
        stack(links, links[0]),
        stack(bodies, bodies[0]),
        spatial.array([carried[root] for root in forest.root_of]),
        stack_dofs(dofs, scene.dimensions),
        shape_rows(scene, placed),
        gather_materials(scene, topology, ease.bodies),
        stack(jointed.rows, types.Joints(frame, frame, 0, 0, 0, 0, 0, 0, 0, 0, 0)),
        stack(joint_frames, (frame, frame)),
        stack(mimics, types.Mimics(0, 0)),
        actuated.rows,
        ropes.strands,
        ropes.lengths,
        loads,
        spatial.array(scene.touching),
        cued.playback,
        sensors.rows,
        topology,
        Options(),
        Names(*ids),
        alignment_of(scene, forest, dofs),
        frames=stack(seats, frame) if seats else None,
        centres=spatial.array([own.centre for own in masses]) if in_space else None,
        lifts=_lifts(scene),
        berth=widest_margin(scene),
        stops=stops,
        tendons=tendon_rows(scene, ease.tendons, from_centre) if scene.tendons else None,
        drags=drag_rows(scene, links),
        markers=marker_rows(list(scene.markers.values()), masses),
        gauges=gauge_rows(scene, masses),
    )
    state = _first_state(scene, model, jointed, actuated.set_points, ropes.headings, findings.valid)
    warn_of_overlap(scene, model, state, findings)
    fitted = dict(zip(model.names.joints, jointed.fitted, strict=True))
    return Built(model, state, fitted, [own.centre for own in masses])


def _first_state(
    scene: Description,
    model: Model,
    jointed: Jointed,
    set_points: Array,
    headings: Array,
    valid: Any,
) -> State:
    fitted = jointed.fitted
    pose, velocity, spin = stack(jointed.motions, jointed.motions[0])
    spin = where(np.array([[body.locks_rotation] for body in scene.bodies]), 0.0, spin)
    memory = blank_memory(model.topology)._replace(
        coordinates=spatial.array([fit.position for fit in fitted]),
        command=model.actuators.target,
        set_point=set_points,
        headings=headings,
    )
    if scene.warm_start is not None:
        memory = warmed(model.topology, memory, scene.warm_start)
    status = where(valid, np.int32(0), np.int32(Status.INVALID_PARAMETER))
    return State(np.float64(0), status, *pose, velocity, spin, memory)
