"""The things that textbook problems are made of, as parts of a planar document.

Keyword `fields` are a body's own, such as `velocity` or `restitution`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from jaxsim._math.spatial import Array, namespace, where
from jaxsim._scenarios.problem import Json

Vector = tuple[Array, Array]

LEVEL, UPRIGHT = (1, 0), (0, 1)
BLOCK = (0.8, 0.5)  # m: the width and height of a block that slides on the ground.


def direction(degrees: Array) -> Vector:
    """The cosine and sine of an angle."""
    xp, radians = namespace(degrees), degrees * (np.pi / 180)
    return xp.cos(radians), xp.sin(radians)


def at_least(value: Array, least: Array) -> Array:
    return where(value < least, least, value)


def _moving(id: str, kind: str, shape: Json, mass: Array, at: Vector | None, fields: Json) -> Json:
    position = {} if at is None else {"position": at}
    return {"id": id, "kind": kind, "shape": shape, "mass": mass, **position, **fields}


def ball(id: str, mass: Array, radius: Array, at: Vector, **fields: Any) -> Json:
    """A particle: it slides, and never turns."""
    return _moving(id, "particle", {"circle": radius}, mass, at, fields)


def disc(id: str, mass: Array, radius: Array, at: Vector | None = None, **fields: Any) -> Json:
    return _moving(id, "rigid", {"circle": radius}, mass, at, fields)


def box(id: str, mass: Array, size: Vector, at: Vector | None = None, **fields: Any) -> Json:
    return _moving(id, "rigid", {"rectangle": size}, mass, at, fields)


def static(id: str, shape: Json, **fields: Any) -> Json:
    return {"id": id, "kind": "static", "shape": shape, **fields}


def ground(**fields: Any) -> Json:
    return static("ground", {"halfplane": {"normal": UPRIGHT, "offset": 0}}, **fields)


def floor(height: Array) -> Json:
    shape = {"halfplane": {"normal": UPRIGHT, "offset": height}}
    return static("floor", shape, friction=(0.5, 0.4))


def slab(id: str, x: Vector, y: Vector, **fields: Any) -> Json:
    """A static rectangle that spans the intervals `x` and `y`."""
    corners = [(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])]
    return static(id, {"polygon": corners}, **fields)


def wall(id: str = "wall") -> Json:
    return slab(id, (-0.3, 0), (0, 1))


def incline(base: float, degrees: Array, **fields: Any) -> Json:
    """A wedge that slopes down from an apex above the origin to the point (base, 0)."""
    cos, sin = direction(degrees)
    return static("incline", {"polygon": [(0, 0), (base, 0), (0, base * sin / cos)]}, **fields)


def near_apex(base: float, degrees: Array, clearance: float) -> Vector:
    """The point `clearance` off the face of an `incline`, a metre down from its apex."""
    cos, sin = direction(degrees)
    return cos + clearance * sin, base * sin / cos - sin + clearance * cos


def fixed(x: Array, y: Array) -> Json:
    return {"fixed": (x, y)}


def on(body: str, local: Vector | None = None) -> Json:
    return {"body": {"id": body} | ({} if local is None else {"local": local})}


def applied(body: str, force: Vector, **fields: Any) -> Json:
    return {"applied": {"body": body, "force": force, **fields}}


def spring(a: Json, b: Json, stiffness: Array, rest_length: float, **fields: Any) -> Json:
    return {
        "spring": {"a": a, "b": b, "stiffness": stiffness, "rest_length": rest_length, **fields}
    }


def pin(a: Json, b: Json) -> Json:
    return {"pin": {"a": a, "b": b}}


def rail(body: str, through: Vector, along: Vector = LEVEL) -> Json:
    return {"slot": {"body": body, "origin": through, "direction": along}}


def kept_level(body: str) -> Json:
    return {"fixed_angle": {"body": body, "angle": 0}}


def rope(*nodes: Json, **fields: Any) -> Json:
    return {"rope": {"nodes": nodes, **fields}}


def knot(body: str, local: Vector | None = None) -> Json:
    return {"attach": {"body": body} | ({} if local is None else {"local": local})}


def peg(x: Array, y: Array) -> Json:
    return {"peg": (x, y)}


def over_pulley(centre: Vector, radius: float) -> Json:
    return {"pulley": {"center": centre, "radius": radius, "wrap": "clockwise"}}


def over_wheel(body: str, radius: Array) -> Json:
    return {"wheel": {"body": body, "radius": radius, "wrap": "clockwise"}}


def on_contact(a: str, b: str, **fields: float) -> Json:
    return {"when": {"contact": (a, b)}, **fields}


def on_rest() -> Json:
    return {"when": {"rest": 0.5}}


def showing(x: Vector, y: Vector) -> Json:
    """A view of the intervals `x` and `y`, with a margin."""
    width, height = abs(x[1] - x[0]), abs(y[1] - y[0])
    margin = 0.08 * max(width, height)
    return {
        "center": ((x[0] + x[1]) / 2, (y[0] + y[1]) / 2),
        "half_height": height / 2 + margin,
        "half_width": width / 2 + margin,
    }
