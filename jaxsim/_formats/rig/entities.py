"""A validated document's entities, placed in the world."""

from __future__ import annotations

import dataclasses
import graphlib
from collections.abc import Collection, Iterator
from typing import Any, TypeVar

import numpy as np
from pydantic.alias_generators import to_camel

from jaxsim._description import Findings
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.validate import place_of
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, apply, matmul, norm, origin

C = TypeVar("C", bound=schema.Component)

STANDARD_GRAVITY = (0.0, -9.81, 0.0)


@dataclasses.dataclass(eq=False)
class Entity:
    index: int
    id: str
    components: dict[str, Any]
    parent: Entity | None = None
    pose: Pose = dataclasses.field(default_factory=origin)  # In the world, metres.
    basis: Array = None  # (3, 3): from its own units to the world's metres, scale included.
    body: Entity | None = None  # The nearest rigidbody or character at or above it.

    def get(self, component: type[C]) -> C | None:
        # Not validated again, since a parameter may have put a tracer in it.
        content = self.components.get(component.key)
        return None if content is None else component.model_construct(**content)

    def has(self, component: type[schema.Component]) -> bool:
        return component.key in self.components

    def place(self, component: type[schema.Component], field: str) -> str:
        return place_of(self.index, self.id, component.key, to_camel(field))

    def point(self, local: Any) -> Array:
        return self.pose.position + apply(self.basis, spatial.array(local))

    def local(self, point: np.ndarray) -> np.ndarray:
        """The inverse of `point`, as far as a scale of 0 leaves one."""
        return np.linalg.lstsq(self.basis, point - self.pose.position, rcond=None)[0]

    def lineage(self) -> Iterator[Entity]:
        """This entity, then each one above it."""
        entity: Entity | None = self
        while entity is not None:
            yield entity
            entity = entity.parent


def _top(unit: float) -> Entity:
    return Entity(-1, "", {}, basis=unit * np.eye(3))


def unused_id(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def warn_unused(
    entity: Entity, record: schema.Component, unused: Collection[str], why: str, findings: Findings
) -> None:
    stated = [to_camel(name) for name in sorted(record.model_fields_set) if name in unused]
    if stated:
        findings.warn(entity.id, f"{', '.join(stated)}: no effect {why}")


@dataclasses.dataclass(frozen=True)
class Stage:
    """The entities of the scene that runs."""

    entities: dict[str, Entity]
    unit: float  # Metres.
    world: Entity | None  # The one that holds, or would hold, `rig.sim.world`.

    @property
    def top(self) -> Entity:
        """What an entity with no parent, or a joint's end that is null, is placed in."""
        return _top(self.unit)

    @property
    def settings(self) -> schema.World:
        return (self.world and self.world.get(schema.World)) or schema.World.model_construct()

    @property
    def gravity(self) -> Array:
        stated = self.settings.gravity
        return np.array(STANDARD_GRAVITY) if stated is None else self.unit * spatial.array(stated)


def set_stage(document: Any, findings: Findings) -> Stage:
    name = document.get("document", {}).get("defaultUnit") or "m"
    unit = schema.METRES_PER_UNIT.get(name.strip().lower())
    if unit is None:
        unit = 1.0
        findings.warn("document", f"the unit {name!r} has no known size, so it is read as metres")

    entities = {
        raw["id"]: Entity(index, raw["id"], raw["components"])
        for index, raw in enumerate(document["entities"])
    }
    for entity in entities.values():
        if (link := entity.get(schema.Relationship)) and link.parent is not None:
            entity.parent = entities[link.parent]
    above = {entity: [entity.parent] if entity.parent else [] for entity in entities.values()}
    for entity in graphlib.TopologicalSorter(above).static_order():
        place(entity, unit, findings)
        is_body = entity.has(schema.Rigidbody) or entity.has(schema.Character)
        entity.body = entity if is_body else entity.parent and entity.parent.body

    roots = [e for e in entities.values() if e.parent is None and e.has(schema.Vertex)]
    for entity in list(entities.values()) if len(roots) > 1 else ():
        *_, root = entity.lineage()
        if root in roots[1:]:
            del entities[entity.id]
            findings.warn(entity.id, f"not simulated: only the first scene, {roots[0].id!r}, runs")
    worlds = [entity for entity in entities.values() if entity.has(schema.World)]
    for entity in worlds[1:]:
        findings.warn(entity.id, f"not simulated: {schema.World.key}, as {worlds[0].id!r} has one")
    return Stage(entities, unit, next(iter(worlds + roots), None))


def place(entity: Entity, unit: float, findings: Findings) -> None:
    """Works out its pose and basis, from those of its parent."""
    parent = entity.parent or _top(unit)
    entity.pose, entity.basis = parent.pose, parent.basis
    if (transform := entity.get(schema.Transform)) is None:
        return
    rotation = spatial.array(transform.rotation)
    findings.require(
        abs(norm(rotation) - 1) <= 1e-3,
        entity.place(schema.Transform, "rotation"),
        "its length is not 1. Write a unit quaternion, [x, y, z, w].",
    )
    findings.warn(entity.id, "not simulated: shear", only_if=any(transform.shear))
    rotation = spatial.unit(rotation, spatial.identity())
    entity.pose = Pose(
        parent.point(transform.position), spatial.compose(parent.pose.rotation, rotation)
    )
    entity.basis = matmul(parent.basis, spatial.matrix(rotation) * spatial.array(transform.scale))


def in_outline_order(entities: list[Entity], stage: Stage) -> list[Entity]:
    """Depth first through the hierarchy, with siblings in the order of the file."""
    places = {entity: place for place, entity in enumerate(stage.entities.values())}
    return sorted(entities, key=lambda own: [places[e] for e in own.lineage() if e in places][::-1])
