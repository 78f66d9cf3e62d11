"""A planar document's bodies and their shapes."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from jaxsim._base.errors import backticked
from jaxsim._description import Body, Figure, Material
from jaxsim._description.shapes import FigureKind
from jaxsim._formats.planar import polygons, schema
from jaxsim._formats.planar.polygons import Lamina
from jaxsim._formats.planar.stage import Place
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose


class _Part(NamedTuple):
    kind: FigureKind
    corners: Array
    normals: Array
    radius: Array = 0.0


def ignored_keys(body: schema.Body) -> dict[str, str]:
    """The keys that mean nothing for this body, each with the reason."""
    reasons: dict[str, str] = {}
    if body.kind == "static":
        keys = ("mass", "velocity", "angular_velocity", "inertia")
        reasons |= dict.fromkeys(keys, "a static body never moves")
    if body.kind == "particle":
        keys_of_turning = ("angular_velocity", "inertia")
        reasons |= dict.fromkeys(keys_of_turning, 'a particle does not turn, unlike a "rigid" body')
    if body.shape.halfplane:
        reasons |= dict.fromkeys(("position", "angle"), "`normal` and `offset` place a half-plane")
    return reasons


def centroid_offset(body: schema.Body) -> Array:
    """From the body's `position` to its centre of mass, in its frame."""
    vertices = body.shape.polygon
    return np.zeros(2) if vertices is None else polygons.lamina(spatial.array(vertices)).centroid


def _circle(radius: Array, place: Place) -> tuple[Lamina, list[_Part]]:
    place.require(radius >= 0, "its radius must not be negative. Write 0 for a point.")
    disc = _Part("disc", np.zeros((1, 2)), np.zeros((1, 2)), radius)
    return Lamina(np.zeros(2), radius * radius / 2), [disc]


def _rectangle(sides: Array, place: Place) -> tuple[Lamina, list[_Part]]:
    place.require((sides >= 0).all(), "its sides must not be negative. Write [width, height].")
    corners = sides / 2 * np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])
    normals = np.array([[0.0, -1.0], [1.0, 0.0], [0.0, 1.0], [-1.0, 0.0]])
    return Lamina(np.zeros(2), spatial.dot(sides, sides) / 12), [_Part("polygon", corners, normals)]


def _polygon(given: Any, untraced: Any, place: Place) -> tuple[Lamina, list[_Part]]:
    place.require(len(given) >= 3, "a polygon needs at least three vertices. Add more.")
    vertices, is_traced = spatial.array(given), spatial.namespace(given) is not np
    try:
        split = polygons.split(tuple(map(tuple, untraced if is_traced else given)))
    except polygons.OutlineError as error:
        raise place.error(f"{error}. List the vertices in order round the edge.") from None
    if is_traced:
        place.require(split.holds(vertices), "its vertices no longer fit its convex parts.")
    lamina = polygons.lamina(vertices)
    outlines = split.corners(vertices - lamina.centroid)
    return lamina, [_Part("polygon", each, polygons.outward_normals(each)) for each in outlines]


def _halfplane(plane: schema.HalfPlane, frame: Pose, place: Place) -> tuple[Lamina, list[_Part]]:
    given = spatial.array(plane.normal)
    message = "its normal has no direction. Point it away from the solid side."
    place.at("normal").require(spatial.norm(given) > 0, message)
    normal, back = spatial.unit(given), frame.inverse()
    corner, normal = back.point(normal * plane.offset), spatial.rotate(back.rotation, normal)
    return Lamina(np.zeros(2), 0.0), [_Part("halfplane", corner[None], normal[None])]


def _material(body: schema.Body, place: Place) -> Material:
    static, kinetic = body.friction
    message = "friction must not be negative. Write [static, kinetic]."
    place.at("friction").require((static >= 0) & (kinetic >= 0), message)
    message = "restitution must not be negative. Write 0 for no bounce."
    place.at("restitution").require(body.restitution >= 0, message)
    return Material(kinetic, body.restitution, 0.0, "maximum", "minimum", static_friction=static)


def _mass_and_inertia(body: schema.Body, lamina: Lamina, place: Place) -> tuple[Array, Array]:
    if body.kind == "static":
        return 1.0, lamina.spread
    message = 'a half-plane cannot move. Make it "static", or use a rectangle.'
    place.at("kind").require(body.shape.halfplane is None, message)
    if body.mass is None:
        raise place.at("mass").error('it needs a mass. Add one in kilograms, or make it "static".')
    place.at("mass").require(body.mass > 0, "mass must be positive. Write kilograms, above 0.")
    if body.kind == "particle":
        return body.mass, body.mass * lamina.spread
    if body.inertia is None:
        message = 'a rigid body of no size has no inertia. Give `inertia`, or make it a "particle".'
        place.at("shape").require(lamina.spread > 0, message)
        return body.mass, body.mass * lamina.spread
    message = "inertia must be positive. Leave it out to use the shape's."
    place.at("inertia").require(body.inertia > 0, message)
    return body.mass, body.inertia


def read_body(
    body: schema.Body, untraced: schema.Body, row: int, gravity: Array, place: Place
) -> tuple[Body, list[Figure]]:
    place = dataclasses.replace(place, subject=f"body {backticked(body.id)}: ")
    ignored = ignored_keys(body)
    for key, reason in ignored.items():
        if (value := getattr(body, key)) is not None:
            is_given = (spatial.array(value) != 0).any()
            place.findings.warn(body.id, f"`{key}` is ignored: {reason}", only_if=is_given)

    frame = Pose(spatial.array(body.position), spatial.in_plane(spatial.array(body.angle)))
    shape, within = body.shape.inside, place.at("shape", body.shape.kind)
    match body.shape.kind:
        case "circle":
            lamina, parts = _circle(shape, within)
        case "rectangle":
            lamina, parts = _rectangle(spatial.array(shape), within)
        case "polygon":
            lamina, parts = _polygon(shape, untraced.shape.polygon, within)
        case _:
            lamina, parts = _halfplane(shape, frame, within)
    message = "its size is too extreme to compute with. Check the exponents."
    within.require(lamina.spread < np.inf, message)
    mass, inertia = _mass_and_inertia(body, lamina, place)
    material = _material(body, place)
    return Body(
        body.id,
        "static" if body.kind == "static" else "dynamic",
        Pose(frame.point(lamina.centroid), frame.rotation),
        spatial.array([0.0, 0.0] if "velocity" in ignored else body.velocity),
        spatial.array([0.0 if "angular_velocity" in ignored else body.angular_velocity]),
        np.zeros(2) if body.kind == "static" else gravity,
        mass,
        np.zeros(2),
        spatial.array([[inertia]]),
        locks_rotation=body.kind == "particle",
    ), [Figure(body=row, material=material, **part._asdict()) for part in parts]


def world_body() -> Body:
    still = (np.zeros(2), np.zeros(1), np.zeros(2))
    return Body("", "static", spatial.origin(2), *still, 1.0, np.zeros(2), np.zeros((1, 1)))
