"""From a validated planar document to a `Description`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jaxsim._description import Attraction, Description, Figure, Findings, PlanarJoint, Rope, Spring
from jaxsim._formats.planar import constraints, forces, schema
from jaxsim._formats.planar.bodies import read_body, world_body
from jaxsim._formats.planar.stage import Place, Stage
from jaxsim._math import spatial
from jaxsim._math.spatial import Array

_TOUCHING = 1e-4  # m
_LEAST_SIZE = 0.01  # m, and the share of the scene's extent, taken for the size of a point.


def _effective(
    items: Sequence[schema.Choice],
    read: Callable[..., Any],
    why_idle: Callable[..., str | None],
    stage: Stage,
    within: Place,
) -> Iterator[Any]:
    """Reads and checks all the forces or constraints, and yields those that can have an effect."""
    for index, item in enumerate(items):
        place = within.at(index, item.kind)
        result = read(item, stage, place)
        if reason := why_idle(item, stage):
            place.warn(f"ignored: {reason}")
        else:
            yield result


def _extent(scene: Description) -> Array:
    """The longer side of a box round the bodies and the fixed points that act on them."""
    anchors = [node.centre for rope in scene.ropes for node in rope.nodes]
    spans: list[PlanarJoint | Spring] = [
        *scene.planar_joints,
        *(load for load in scene.loads if isinstance(load, Spring)),
    ]
    anchors += [end for span in spans for end in (span.a, span.b)]
    points = [anchor.point for anchor in anchors if anchor.body == 0]
    points += [at for load in scene.loads if isinstance(load, Attraction) for at, _ in load.fixed]
    points += [body.pose.position for body in scene.bodies[1:]]
    stacked = spatial.array(points)
    return (stacked.max(axis=0) - stacked.min(axis=0)).max()


def describe(scene: schema.Scene, untraced: schema.Scene, findings: Findings) -> Description:
    """`untraced` has the structure of `scene`, and decides how traced polygons are divided."""
    top, gravity = Place(findings), spatial.array(scene.world.gravity)
    message = "world.dt must be positive. Write the step in seconds, such as 0.001."
    top.at("world", "dt").require(scene.world.dt > 0, message)

    bodies = [world_body()]
    figures: list[Figure] = []
    for index, pair in enumerate(zip(scene.bodies, untraced.bodies, strict=True)):
        body, own = read_body(*pair, index + 1, gravity, top.at("bodies", index))
        bodies.append(body)
        figures += own

    stage = Stage(bodies)
    loads = _effective(scene.forces, forces.read_force, forces.why_idle, stage, top.at("forces"))
    readers = constraints.read_constraint, constraints.why_idle
    holds = list(_effective(scene.constraints, *readers, stage, top.at("constraints")))
    described = Description(
        scene.world.dt,
        bodies,
        shapes=[],
        joints=[],
        actuators=[],
        roots=[],
        ignoring=[frozenset(stage.rows[name] for name in pair) for pair in scene.ignore_collisions],
        figures=figures,
        planar_joints=[hold for hold in holds if isinstance(hold, PlanarJoint)],
        ropes=[hold for hold in holds if isinstance(hold, Rope)],
        loads=list(loads),
        touching=_TOUCHING,
    )
    extent = _extent(described)
    size = _LEAST_SIZE * spatial.where(extent > 1, extent, 1.0)
    sized = [dataclasses.replace(body, bare_radius=size) for body in bodies]
    return dataclasses.replace(described, bodies=sized)
