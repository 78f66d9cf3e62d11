"""From a validated Rig document to a `Description`."""

from __future__ import annotations

import dataclasses
import difflib
import functools
from collections.abc import Mapping

from jaxsim._base.errors import suggest
from jaxsim._description import Description, Findings
from jaxsim._formats import limits
from jaxsim._formats.geometry import fixed_body
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.bodies import owner_of, read_body, read_shape, with_mass_scale
from jaxsim._formats.rig.clips import read_clips
from jaxsim._formats.rig.entities import Entity, Stage, in_outline_order
from jaxsim._formats.rig.frames import read_frames
from jaxsim._formats.rig.joints import read_actuator, read_joints
from jaxsim._formats.rig.meshes import Cut, Mesh, MeshExtension, colliding_meshes, in_pieces
from jaxsim._formats.rig.sensors import read_sensors
from jaxsim._formats.rig.visitors import cut_meshes
from jaxsim._math.spatial import origin


@functools.lru_cache(maxsize=1024)
def _meant(key: str) -> str | None:
    """Keys share long beginnings, so only a very near one counts."""
    return next(iter(difflib.get_close_matches(key, schema.COMPONENTS, n=1, cutoff=0.9)), None)


def _warn_of_other_components(entity: Entity, findings: Findings) -> None:
    if others := {key: _meant(key) for key in entity.components if key not in schema.COMPONENTS}:
        labels = (f"{key} (did you mean {near}?)" if near else key for key, near in others.items())
        warn = findings.misspelt if any(others.values()) else findings.warn
        warn(entity.id, f"not simulated: {', '.join(labels)}")


def _excluded(
    entity: Entity, stage: Stage, rows: dict[Entity | None, int], findings: Findings
) -> list[frozenset[int]]:
    def row(name: str) -> int:
        if name not in stage.entities or (owner := owner_of(stage.entities[name])) is None:
            bodies = [body.id for body in rows if body]
            message = f"no body has the id {name!r}. {suggest(name, bodies)}"
            raise findings.error(entity.place(schema.ArticulationExtension, "exclude"), message)
        return rows[owner]

    more = entity.get(schema.ArticulationExtension)
    return [frozenset(map(row, names)) for names in more.exclude] if more else []


def describe(
    stage: Stage, findings: Findings, cuts: Mapping[str, Cut] | None = None
) -> tuple[Description, Mapping[str, Cut]]:
    """Also how its meshes are cut. Give that again with traced numbers, which cannot decide it."""
    entities = list(stage.entities.values())
    owners = [entity for entity in entities if owner_of(entity) is entity]
    rows: dict[Entity | None, int] = {None: 0} | {owner: row for row, owner in enumerate(owners, 1)}
    bodies = [fixed_body("", origin()), *(read_body(owner, stage, findings) for owner in owners)]

    shapes, roots, ignoring, colliding = {}, [], [], colliding_meshes(stage)
    for entity in entities:
        _warn_of_other_components(entity, findings)
        if entity.has(Mesh) and entity not in colliding:
            findings.warn(entity.id, f"not simulated: {Mesh.key}")
        for extension in (schema.RigidbodyExtension, schema.MassExtension):
            if entity.has(extension) and not entity.has(schema.Rigidbody):
                message = f"{extension.key}: no effect without a {schema.Rigidbody.key}"
                findings.warn(entity.id, message)
        row = rows[owner_of(entity)]
        if shape := read_shape(entity, row, bodies[row].pose, stage, findings):
            shapes[entity] = shape
        if entity.has(MeshExtension) and not (shape and shape.hull):
            findings.warn(entity.id, f"{MeshExtension.key}: no effect without a mesh collider")
        if articulation := entity.get(schema.Articulation):
            roots.append(row)
            if articulation.fixed_base and not entity.has(schema.Rigidbody):
                findings.warn(entity.id, "fixedBase: no effect on an entity without a rigidbody")
            if not articulation.self_collide:
                ignoring.append(
                    frozenset(rows[link] for link in owners if entity in link.lineage())
                )

    for entity in entities:
        ignoring += _excluded(entity, stage, rows, findings)
    for row, owner in enumerate(owners, 1):
        if owner.has(schema.Rigidbody):
            own = (shape for shape in shapes.values() if shape.body == row)
            bodies[row] = with_mass_scale(owner, bodies[row], own, findings)

    joints = read_joints(stage, bodies, rows, findings)
    actuators = [read_actuator(entity, joints, stage.unit, findings) for entity in entities]
    dt = stage.settings.step_seconds
    scene = Description(dt, bodies, [], joints, list(filter(None, actuators)), roots, ignoring)
    cuts = cut_meshes(stage, scene, shapes, findings) if cuts is None else cuts
    for name, cut in cuts.items():
        for remark in cut.remarks:
            findings.warn(name, remark)
    pieces = {e: in_pieces(shape, e, cuts.get(e.id)) for e, shape in shapes.items()}
    riders, frames = read_frames(stage, rows, [e for e, own in pieces.items() for _ in own])
    solids = [piece for own in pieces.values() for piece in own]
    limits.check(len(solids), limits.SHAPES, "shapes, with its meshes' parts", "$", findings)
    scene = dataclasses.replace(scene, shapes=solids, frames=frames)
    clips = read_clips(stage, scene, findings)
    sensors = list(read_sensors(stage, bodies, rows, findings))
    outline = [rows[owner] for owner in in_outline_order(owners, stage)]
    return dataclasses.replace(
        scene, bodies=bodies + riders, clips=clips, sensors=sensors, outline=outline
    ), cuts
