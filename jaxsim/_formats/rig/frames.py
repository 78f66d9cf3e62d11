"""Entities without mass that are reported as bodies, such as a robot's tool frame."""

from __future__ import annotations

import dataclasses

from jaxsim._description import Body, Frame
from jaxsim._formats.geometry import fixed_body
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.bodies import owner_of
from jaxsim._formats.rig.entities import Entity, Stage


class Marker(schema.Component):
    key = "x.jaxsim.frame"
    center_of_mass: schema.Vector | None = None  # Of a link whose mass its body has taken over.


def read_frames(
    stage: Stage, rows: dict[Entity | None, int], colliders: list[Entity]
) -> tuple[list[Body], list[Frame]]:
    """Bodies to follow those in `rows`, and what each rides on. `colliders` gave the shapes."""
    marked = {e: m for e in stage.entities.values() if e not in rows and (m := e.get(Marker))}
    holders = [next((e for e in c.lineage() if e in marked or e in rows), None) for c in colliders]
    bodies, frames = [], []
    for row, (entity, marker) in enumerate(marked.items(), len(rows)):
        stated = marker.center_of_mass
        centre = None if stated is None else entity.pose.inverse().point(entity.point(stated))
        bodies.append(dataclasses.replace(fixed_body(entity.id, entity.pose), centre=centre))
        shapes = tuple(index for index, holder in enumerate(holders) if holder is entity)
        frames.append(Frame(row, rows[owner_of(entity)], shapes))
    return bodies, frames
