"""The numbers of a Rig document that can be set by name."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from jaxsim._description import Description, Findings
from jaxsim._formats.parameters import Edit, Field, Parameter, add_names, new_values, spellings
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.bodies import owner_of
from jaxsim._formats.rig.entities import Entity, Stage, unused_id
from jaxsim._formats.rig.joints import EXTENDED_KINDS, coordinate_unit
from jaxsim._formats.rig.sensors import settings

_LABELS = {3: "xyz", 4: "xyzw", 6: "012345"}


def _entity_fields(
    entity: Entity, stage: Stage, scene: Description, starts: Mapping[str, tuple[Any, Any]]
) -> Iterator[Field]:
    def fields(record: schema.Component, *names: str, **implied: Any) -> Iterator[Field]:
        for name in (*names, *implied):
            stated = getattr(record, name)
            value = implied.get(name) if stated is None else stated
            path, limits = (
                (entity.id, record.key, to_camel(name)),
                type(record).model_fields[name].metadata,
            )
            yield Field(
                path, value, blanks.get(name), limits, name == "step_seconds", units.get(name, 1.0)
            )

    gravity, origin = (stage.gravity / stage.unit).tolist(), [0.0] * 3
    blanks = {"center_of_mass": origin, "anchor_a": origin, "anchor_b": origin, "gravity": gravity}
    blanks["inertia"] = [None] * 6
    units = dict.fromkeys(("position", "velocity"), stage.unit)
    units["angular_velocity_degrees"] = math.radians(1)
    if entity is stage.world:
        yield from fields(stage.settings, "step_seconds", gravity=gravity)
    if entity.has(schema.Transform) or owner_of(entity) is entity:
        transform = entity.get(schema.Transform) or schema.Transform.model_construct()
        yield from fields(transform, "position", "rotation", "scale")
    if character := entity.get(schema.Character):
        sizes = () if entity.has(schema.Collider) else ("radius", "height")
        yield from fields(character, "velocity", *sizes)
    elif (body := entity.get(schema.Rigidbody)) and body.body_type != "static":
        yield from fields(body, "velocity", "angular_velocity_degrees")
        if body.body_type == "dynamic":
            shapes = (shape for shape in scene.shapes if scene.bodies[shape.body].id == entity.id)
            mass = 1.0 if all(shape.density is None for shape in shapes) else None
            singular = entity.get(schema.RigidbodyExtension)
            yield from fields(body, "center_of_mass")
            yield from fields(singular or body, "inertia")
            yield from fields(body, "drag", "angular_drag", "gravity", "gravity_scale")
            yield from fields(
                singular if singular and singular.mass is not None else body, mass=mass
            )
            denser = entity.get(schema.MassExtension) or schema.MassExtension.model_construct()
            yield from fields(denser, "mass_scale")
    collider = entity.get(schema.Collider)
    if collider:
        surface = ["friction", "restitution", "restitution_threshold"]
        owner = owner_of(entity) or entity
        weighed = owner.get(schema.Rigidbody), owner.get(schema.RigidbodyExtension)
        # A stated mass leaves a density without effect.
        if all(own is None or own.mass is None for own in weighed):
            surface.append("density")
        yield from fields(collider, *schema.SIZE_FIELDS.get(collider.kind, ()), "offset", *surface)
    for sensor, names in settings(entity):
        yield from fields(sensor, *names)

    joints = {joint.id: joint for joint in scene.joints}

    def start(joint: str) -> list[float]:
        return [float(x) / coordinate_unit(joints[joint].kind, stage.unit) for x in starts[joint]]

    if (joint := entity.get(schema.Joint)) and entity.id in joints:
        own, implied = schema.JOINT_FIELDS[joint.kind], {}
        if "position" in own:
            units["position"] = units["velocity"] = coordinate_unit(joint.kind, stage.unit)
            implied = dict(zip(("position", "velocity"), start(entity.id), strict=True))
        if "damping" in own:
            implied["damping"] = 0.0
        coupling = ("mimic_multiplier", "mimic_offset") if joints[entity.id].mimic else ()
        plain = [name for name in own if name not in implied]
        yield from fields(
            joint, "anchor_a", "anchor_b", "break_force", *plain, *coupling, **implied
        )
        if joint.kind in EXTENDED_KINDS["friction"]:
            more = entity.get(schema.JointExtension) or schema.JointExtension.model_construct()
            yield from fields(more, friction=0.0, armature=0.0)
    drive = entity.get(schema.Actuator)
    if drive and drive.joint and any(actuator.id == entity.id for actuator in scene.actuators):
        target = start(drive.joint)[0] if drive.mode == "position" else 0.0
        yield from fields(drive, "effort", *schema.ACTUATOR_FIELDS[drive.mode], target=target)


def _needs_mass_scale(entity: Entity) -> bool:
    """An inertia that is not stated follows `mass` by itself."""
    stated = entity.get(schema.RigidbodyExtension) or entity.get(schema.Rigidbody)
    return entity.has(schema.MassExtension) or (stated is not None and stated.inertia is not None)


def find_parameters(
    stage: Stage, scene: Description, starts: Mapping[str, tuple[Any, Any]]
) -> dict[str, Parameter]:
    entities = list(stage.entities.values())
    if stage.world is None:
        entities.append(world := Entity(-1, unused_id("world", stage.entities), {}))
        stage = dataclasses.replace(stage, world=world)

    parameters: dict[str, Parameter] = {}
    for entity in entities:
        own = list(_entity_fields(entity, stage, scene, starts))
        sharing = collections.Counter(field.path[2] for field in own)
        for field in own:
            _, component, key = field.path
            full = f"{entity.id}.{component.rpartition('.')[2]}.{key}"
            usual = f"{entity.id}.{key}" if sharing[key] == 1 else full
            is_listed = component != schema.MassExtension.key or _needs_mass_scale(entity)
            for name in dict.fromkeys((usual, full)):
                labels = _LABELS.get(field.length or 0, "")
                add_names(parameters, spellings(name, field, labels, is_listed and name == usual))
    return parameters


def with_edits(document: Any, edits: Sequence[Edit], findings: Findings) -> Any:
    """A copy of the document with the numbers written in; the rest is shared, not copied."""
    entities = {entity["id"]: entity for entity in document["entities"]}
    for (identifier, key, name), value in new_values(edits).items():
        if isinstance(value, list) and any(number is None for number in value):
            message = f"the file states no {name}, so set all {len(value)} of its numbers."
            raise findings.error(f"parameter '{identifier}.{name}'", message)
        components = entities.get(identifier, {}).get("components", {})
        changed = {**components, key: {**components.get(key, {}), name: value}}
        entities[identifier] = {"id": identifier, "components": changed}
    return {**document, "entities": list(entities.values())}
