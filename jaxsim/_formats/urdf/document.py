"""The Rig document of a URDF robot, whose parameters keep URDF's names and its radians."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jaxsim._description import Description, Findings
from jaxsim._formats.document import Document
from jaxsim._formats.parameters import Edit, Field, Parameter
from jaxsim._formats.rig import RigDocument, schema
from jaxsim._formats.rig.bodies import owner_of
from jaxsim._formats.rig.entities import Entity
from jaxsim._formats.rig.frames import Marker
from jaxsim._formats.rig.parameters import with_edits
from jaxsim._formats.urdf.posing import posed
from jaxsim._math.spatial import Array, clip

_URDF_KEYS = {"min": "lower", "max": "upper", "mimicMultiplier": "multiplier"}
_URDF_KEYS |= {"mimicOffset": "offset"}
_MOTION = [(schema.Transform.key, key) for key in ("position", "rotation")]
_MOTION += [(schema.Rigidbody.key, key) for key in ("velocity", "angularVelocityDegrees")]
_ALL_FRICTION = ("world", schema.World.key, "friction")  # No field: it stands for every shape's.
_ANGLES = {
    schema.Joint.key: ("min", "max", "position", "velocity", "mimicOffset"),
    schema.Actuator.key: ("target", "maxSpeed"),
}


class UrdfDocument(RigDocument):
    def _per_unit(self, field: Field) -> float:
        """How many of Rig's units make one of URDF's."""

        def of_joint(entity: Entity) -> float:
            return math.degrees(1) if entity.components[schema.Joint.key]["kind"] == "hinge" else 1

        name, component, key = field.path
        entity = self._stage.entities[name]
        if key == "mimicMultiplier":
            leader = self._stage.entities[entity.components[component]["mimic"]]
            return of_joint(entity) / of_joint(leader)
        if key == "target" and entity.components[component].get("mode") == "effort":
            return 1
        return of_joint(entity) if key in _ANGLES.get(component, ()) else 1

    def _in_urdf_units(self, parameter: Parameter) -> Parameter:
        field = parameter.field
        if field.value is None or (factor := self._per_unit(field)) == 1:
            return parameter
        # Fifteen digits give back the number that the file has.
        shown = dataclasses.replace(field, value=float(f"{field.value / factor:.15g}"))
        if field.path[-1] in ("position", "velocity"):
            shown = dataclasses.replace(shown, unit=field.unit * factor)
        return dataclasses.replace(parameter, field=shown)

    def _in_rig_units(self, edits: Sequence[Edit]) -> list[Edit]:
        shared = [
            dataclasses.replace(edit, field=field)
            for edit in edits
            if edit.field.path == _ALL_FRICTION
            for field in self._frictions()
        ]
        converted = [
            dataclasses.replace(edit, number=edit.number * self._per_unit(edit.field))
            for edit in edits
            if edit.field.path != _ALL_FRICTION
        ]
        return [*self._restarts(converted), *shared, *converted]  # Of two edits, the later wins.

    def _frictions(self) -> list[Field]:
        limits = schema.Collider.model_fields["friction"].metadata
        return [
            Field((entity.id, shape.key, "friction"), shape.friction, limits=limits)
            for entity in self._stage.entities.values()
            if (shape := entity.get(schema.Collider))
        ]

    def _restarts(self, edits: Sequence[Edit]) -> Iterator[Edit]:
        """A joint that starts as near to zero as its limits allow does so within new ones too."""
        changes: dict[str, dict[str, Array]] = collections.defaultdict(dict)
        for edit in edits:
            name, component, key = edit.field.path
            if component == schema.Joint.key and key in ("min", "max"):
                changes[name][key] = edit.number

        def nearest_zero(joint: Mapping[str, Any]) -> Array:
            return clip(0.0, joint.get("min", -math.inf), joint.get("max", math.inf))

        for name, limits in changes.items():
            joint = self._stage.entities[name].components[schema.Joint.key]
            if "mimic" not in joint and joint["position"] == nearest_zero(joint):
                field = Field((name, schema.Joint.key, "position"), joint["position"])
                yield Edit(f"{name}.position", field, None, nearest_zero(joint | limits))

    def parameters(self, starts: Mapping[str, tuple[Any, Any]]) -> dict[str, Parameter]:
        entities = self._stage.entities.values()
        # A joint settles its child's pose and motion, unless it is planar.
        scene = self.description
        hung = {scene.bodies[joint.a.body].id for joint in scene.joints if joint.kind != "planar"}
        found: dict[str, Parameter] = {}
        for name, own in super().parameters(starts).items():
            owner, component, key = own.field.path
            if key in ("anchorA", "anchorB", "axis", "scale"):
                continue
            if owner in hung and (component, key) in _MOTION:
                continue
            own = self._in_urdf_units(own)
            found.setdefault(name, own)
            if component in (schema.Joint.key, schema.JointExtension.key) and own.part is None:
                # The short name is the joint's, even if its drive or a link has such a field.
                found[name] = found[f"{owner}.{key}"] = dataclasses.replace(own, listed=False)
                usual = dataclasses.replace(own, listed=own.value is not None)
                found[f"{owner}.{_URDF_KEYS.get(key, key)}"] = usual
        for entity in entities:
            marker, body = entity.get(Marker), owner_of(entity)
            if marker and body and marker.center_of_mass is not None:
                for key in ("mass", "massScale"):
                    lent = found[f"{entity.id}.{key}"] = found[f"{body.id}.{key}"]
                    found[f"{body.id}.{key}"] = dataclasses.replace(lent, listed=False)
        if frictions := self._frictions():
            first, is_shared = frictions[0], len({field.value for field in frictions}) == 1
            every = Field(_ALL_FRICTION, first.value if is_shared else None, limits=first.limits)
            # Unlisted, as it is only another way to set numbers that are listed.
            found.setdefault("world.friction", Parameter(every, None, listed=False))
        return found

    def describe(self, edits: Sequence[Edit], findings: Findings) -> Description:
        return super().describe(self._in_rig_units(edits), findings)

    def edited(self, edits: Sequence[Edit], findings: Findings) -> Document:
        content = with_edits(self.content, self._in_rig_units(edits), findings)
        stated = {
            e.field.path[0] for e in edits if e.field.path[1:] == (schema.Joint.key, "position")
        }
        return UrdfDocument(posed(content, stated), findings)
