"""From a validated World scene to a `Description`."""

from __future__ import annotations

import dataclasses

import numpy as np

from jaxsim._description import (
    Body,
    Camera,
    Description,
    Findings,
    Material,
    Presentation,
    Shape,
)
from jaxsim._description.convex import reach_below
from jaxsim._description.shapes import ShapeKind
from jaxsim._formats.geometry import fixed_body
from jaxsim._formats.world import overlap, schema, solver_state
from jaxsim._formats.world.solids import half_extents, rotation_of
from jaxsim._math import spatial
from jaxsim._math.hulls import platonic
from jaxsim._math.spatial import Array, Pose, identity, norm, origin, where, y_axis

_MOST_RESTITUTION = 0.6


def _shape(kind: ShapeKind, body: int, surface: schema.Surface, rigid: bool) -> Shape:
    """One with no size yet."""
    material = Material(
        friction=surface.friction if rigid else 0.0,
        restitution=spatial.clip(surface.restitution, 0.0, _MOST_RESTITUTION),
        threshold=0.0,  # Tight contacts have the format's own, 2 g dt, at whatever step is run.
        friction_rule="average",
        restitution_rule="minimum",
    )
    return Shape(kind, body, origin(), np.zeros(3), 0.0, None, material, layer=0, mask=-1)


def _true_solid(row: int, node: schema.Node, surface: schema.Surface) -> Shape:
    shape, half = _shape("box", row, surface, rigid=True), half_extents(node)
    if node.solid == "sphere":
        return dataclasses.replace(shape, kind="sphere", radius=half.max())
    if node.solid == "hexahedron":
        return dataclasses.replace(shape, half=half)
    hull = platonic(node.solid)
    hull = hull._replace(vertices=half * np.array(hull.vertices))
    return dataclasses.replace(shape, kind="hull", half=half, hull=hull)


def _body_shape(row: int, node: schema.Node, sim: schema.Sim, rigid: bool) -> Shape:
    body, half = sim.bodies[row - 1], half_extents(node)
    if rigid:
        return _true_solid(row, node, body)
    shape = _shape("box", row, body, rigid)
    if (body.shape or node.solid) == "sphere":
        return dataclasses.replace(shape, kind="sphere", radius=half.max())
    # The box keeps to the world's axes, however its node is turned.
    upright = Pose(np.zeros(3), spatial.inverse(rotation_of(node.pose)))
    return dataclasses.replace(shape, pose=upright, half=half)


def _clear_positions(
    sim: schema.Sim,
    nodes: list[schema.Node],
    shapes: list[Shape],
    rigid: bool,
    is_resumed: Array,
    findings: Findings,
) -> Array:
    written = spatial.array([[node.pose.x, node.pose.y, node.pose.z] for node in nodes])
    mobility = spatial.array([1 / body.mass if body.awake else 0.0 for body in sim.bodies])
    if rigid:
        ups = (spatial.matrix(rotation_of(node.pose))[1] for node in nodes)
        below = list(map(reach_below, shapes, ups))
        clear = overlap.lifted(written, spatial.array(below), sim.ground.y, mobility > 0)
    else:
        half, radius = ([getattr(shape, key) for shape in shapes] for key in ("half", "radius"))
        boxes = overlap.Boxes(spatial.array(half), spatial.array(radius), mobility)
        clear = overlap.separated(written, boxes, sim.ground.y)
    # A run leaves overlaps this slight, so a scene saved from it must start as it is written.
    slight = norm(clear - written).max() <= 2 * norm(spatial.array(sim.gravity)) * sim.dt * sim.dt
    clear = where(slight | is_resumed, written, clear)
    for body, shift in zip(sim.bodies, norm(clear - written), strict=True):
        message = "it overlaps the ground or another body, so it starts clear of them"
        findings.warn(body.id, message, only_if=shift > 0)
    return clear


def _body(body: schema.Body, pose: Pose, sim: schema.Sim, rigid: bool) -> Body:
    if not body.awake:
        return fixed_body(body.id, pose)
    spin = np.pi / 180 * spatial.array(body.angular_velocity) if rigid else np.zeros(3)
    velocity, gravity = spatial.array(body.velocity), spatial.array(sim.gravity)
    return Body(
        body.id, "dynamic", pose, velocity, spin, gravity, body.mass, locks_rotation=not rigid
    )


def describe(scene: schema.Scene, rigid: bool, findings: Findings) -> Description:
    sim, nodes = scene.sim, [scene.nodes[index] for index in scene.moved]
    bodies = [fixed_body("", origin())]
    shapes = [_body_shape(row, node, sim, rigid) for row, node in enumerate(nodes, 1)]
    warm = solver_state.read(scene, rigid)
    if nodes:
        positions = _clear_positions(
            sim, nodes, shapes, rigid, warm is not None and warm.applies, findings
        )
        for body, node, position in zip(sim.bodies, nodes, positions, strict=True):
            bodies.append(_body(body, Pose(position, rotation_of(node.pose)), sim, rigid))
        ground = _shape("halfspace", 0, sim.ground, rigid)
        shapes.append(dataclasses.replace(ground, pose=Pose(sim.ground.y * y_axis(), identity())))
    return Description(sim.dt, bodies, shapes, [], [], [], [], tight_contacts=True, warm_start=warm)


def present(scene: schema.Scene, described: Description) -> Presentation:
    """Every node is drawn as its true solid, whatever it collides as."""
    rows = {index: row for row, index in enumerate(scene.moved, 1)}
    looks, props = [shape for shape in described.shapes if shape.body == 0], {}
    for index, node in enumerate(scene.nodes):
        solid = _true_solid(rows.get(index, 0), node, scene.sim.ground)
        if index in rows:
            looks.append(solid)
        else:
            position = np.array([node.pose.x, node.pose.y, node.pose.z])
            props[node.id] = dataclasses.replace(solid, pose=Pose(position, rotation_of(node.pose)))
    eye, target, up = map(np.array, (scene.camera.eye, scene.camera.target, scene.camera.up))
    return Presentation(camera=Camera(eye, target, up, scene.camera.fov), looks=looks, props=props)
