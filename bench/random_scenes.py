"""Seeded random scenes of every joint and shape, for `bench.properties`.

Masses, sizes, speeds and stiffnesses are each drawn over six decades. A `Family` fixes the
structure, so its scenes share one compilation.
"""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from jaxsim._math.hulls import platonic

DT, G = 1e-3, 9.81
SHAPES = ("sphere", "capsule", "box", "cylinder", "hull")
JOINTS = ("fixed", "hinge", "slider", "ball", "planar", "rod", "rope", "spring")
FIGURES = ("point", "disc", "box", "triangle")
TIES = ("pin", "rod", "rope", "spring", "slot", "gravitation")


@dataclasses.dataclass
class Draw:
    """The scales of one scene. Its lengths and speeds lie within a decade of them."""

    random: np.random.Generator
    size: float  # m
    speed: float  # m/s
    gravity: float  # m/s²
    room: float | None = None  # m from the origin to each wall.

    @classmethod
    def of(cls, seed: tuple[int, ...]) -> "Draw":
        random = np.random.default_rng(seed)
        size, speed = 10 ** random.uniform(-3, 3, 2)
        return cls(random, size, speed, G * random.integers(2))

    def decades(self, middle: float, count: float = 6) -> float:
        return middle * 10 ** self.random.uniform(-count / 2, count / 2)

    def lengths(self, count: int) -> list[float]:
        return (self.size * self.random.uniform(0.2, 0.55, count)).tolist()

    def vector(self, scale: float, count: int = 3) -> np.ndarray:
        return scale * self.random.normal(size=count) / count**0.5

    def surface(self) -> dict[str, float]:
        friction, restitution = np.clip(self.random.uniform(-0.2, 1.2, 2), 0, 1)
        return {"friction": friction, "restitution": restitution}


@dataclasses.dataclass(frozen=True)
class Family:
    name: str
    write: Callable[[Draw], dict[str, Any]]
    is_closed: bool = False  # Nothing outside acts on it, so it keeps its momentum.


def _entity(name: str, at: Any = None, rotation: Any = None, **parts: Any) -> dict[str, Any]:
    components = {key if "." in key else f"rig.sim.{key}": own for key, own in parts.items()}
    if at is not None:
        pose = {"position": at} | ({} if rotation is None else {"rotation": rotation})
        components["rig.spatial.transform"] = pose
    return {"id": name, "components": components}


def _collider(draw: Draw, kind: str) -> dict[str, Any]:
    """It lies within `draw.size` of its centre."""
    half, surface = draw.lengths(3), draw.surface()
    if kind == "hull":
        points = platonic("octahedron").vertices * np.array(half)
        mesh = {"positions": points.ravel(), "mode": "lines"}
        return {"collider": {"kind": "mesh", **surface}, "rig.geometry.mesh": mesh}
    fields = {
        "sphere": {"kind": "sphere", "radius": half[0]},
        "box": {"kind": "box", "halfExtents": half},
    }.get(kind, {"kind": "capsule", "radius": half[0], "height": half[1] + 2 * half[0]})
    if kind == "cylinder":
        fields["height"] = 2 * half[1]
        return {"collider": fields | surface, "x.jaxsim.collider": {"kind": "cylinder"}}
    return {"collider": fields | surface}


def _body(draw: Draw, name: str, kind: str, at: Any, velocity: Any) -> dict[str, Any]:
    spin = np.degrees(draw.vector(draw.speed / draw.size))
    motion = {"mass": draw.decades(1), "velocity": velocity, "angularVelocityDegrees": spin}
    rotation = Rotation.random(rng=draw.random).as_quat()
    return _entity(name, at, rotation, rigidbody=motion, **_collider(draw, kind))


def _rig(draw: Draw, entities: list[dict[str, Any]]) -> dict[str, Any]:
    world = _entity("world", world={"gravity": [0, -draw.gravity, 0], "stepSeconds": DT})
    return {"rig": "1.0.0", "document": {"defaultUnit": "m"}, "entities": [world, *entities]}


def _walls(draw: Draw, room: float, dimensions: int) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """The name, centre and half sides of each wall of a closed room. They may be very thin."""
    draw.room, thin = room * draw.size, draw.decades(draw.size / 30, 3)
    return [
        (
            f"wall{axis}{side:+}",
            side * (draw.room + thin) * way,
            np.where(way, thin, draw.room + 2 * thin),
        )
        for (axis, way), side in itertools.product(enumerate(np.eye(dimensions)), (-1, 1))
    ]


def _room(draw: Draw, room: float) -> list[dict[str, Any]]:
    return [
        _entity(name, at, collider={"kind": "box", "halfExtents": half, **draw.surface()})
        for name, at, half in _walls(draw, room, 3)
    ]


def _meeting(draw: Draw, dimensions: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The places and velocities of two bodies that head roughly for each other."""
    way = np.eye(dimensions)[0]
    return [
        (
            draw.size * (side * way + (1 - way) * draw.random.uniform(-0.3, 0.3, dimensions)),
            draw.vector(draw.speed / 3, dimensions) - side * draw.speed * way,
        )
        for side in (-1, 1)
    ]


def shapes(kinds: tuple[str, str], *, walled: bool) -> Family:
    def write(draw: Draw) -> dict[str, Any]:
        draw.gravity *= walled
        starts = zip(kinds, _meeting(draw, 3), strict=True)
        bodies = [_body(draw, f"b{i}", kind, *start) for i, (kind, start) in enumerate(starts)]
        return _rig(draw, bodies + (_room(draw, 2) if walled else []))

    return Family(f"{' and '.join(kinds)}{' in a room' * walled}", write, not walled)


def _joint(draw: Draw, kind: str, a: str, b: str | None, as_row: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {"kind": kind, "a": a, "b": b, "anchorA": draw.vector(draw.size)}
    more = {"x.jaxsim.joint": {"kind": "planar"}} if kind == "planar" else {}
    if kind in ("hinge", "slider", "planar"):
        fields |= {"kind": "slider" if kind == "slider" else "hinge", "axis": draw.vector(1)}
    if kind == "slider":
        fields |= {"min": -draw.size, "max": draw.size, "position": 0}
    if kind in ("rod", "rope", "spring"):
        fields |= {"anchorA": draw.vector(draw.size / 3), "anchorB": draw.vector(draw.size / 3)}
    if kind in ("rod", "rope"):
        fields |= {"kind": "distance", "max": 2.5 * draw.size}
    if kind == "rod":
        fields["min"] = fields["max"]
    if kind == "spring":
        fields |= {"stiffness": draw.decades(1e3), "damping": 0}
    if as_row:
        fields["breakForce"] = 1e30
    return _entity(f"joint-{a}", joint=fields, **more)


def mechanism(kinds: tuple[str, ...], place: str, *, as_rows: bool = False) -> Family:
    """A chain, whose `place` is "free", "hung" from the world, or "in a room"."""

    def write(draw: Draw) -> dict[str, Any]:
        draw.gravity *= place != "free"
        names = [f"b{index}" for index in range(len(kinds) + (place != "hung"))]
        first = 1 if place == "hung" else -len(kinds) / 2
        bodies = [
            _body(
                draw,
                name,
                SHAPES[i % 3],
                [(first + i) * 2 * draw.size, 0, 0],
                draw.vector(draw.speed),
            )
            for i, name in enumerate(names)
        ]
        parents = [None, *names] if place == "hung" else names
        links = zip(kinds, names[-len(kinds) :], parents, strict=False)
        joints = [_joint(draw, *link, as_rows) for link in links]
        return _rig(draw, bodies + joints + (_room(draw, 4.5) if place == "in a room" else []))

    name = f"{', '.join(kinds)}{' as rows' * as_rows}, {place}"
    return Family(name, write, place == "free")


def _rough(draw: Draw) -> dict[str, Any]:
    own = draw.surface()
    return own | {"friction": [1.2 * own["friction"], own["friction"]]}


def _figure(draw: Draw, name: str, kind: str, at: Any, velocity: Any) -> dict[str, Any]:
    x, y = draw.lengths(2)
    shape = {
        "point": {"circle": 0},
        "disc": {"circle": x},
        "box": {"rectangle": [2 * x, 2 * y]},
        "triangle": {"polygon": [[-x, -y / 2], [x, -y / 2], [0, y]]},
    }[kind]
    body = {"id": name, "kind": "particle" if kind == "point" else "rigid", "shape": shape}
    body |= {"position": at, "velocity": velocity, "mass": draw.decades(1), **_rough(draw)}
    spin = draw.random.normal() * draw.speed / draw.size
    return body if kind == "point" else body | {"angular_velocity": spin}


def _tie(draw: Draw, kind: str, bodies: list[dict[str, Any]]) -> dict[str, Any]:
    ends = [
        {"id": own["id"], "local": draw.vector(draw.size / 3, 2) * (own["kind"] == "rigid")}
        for own in bodies
    ]
    a, b = ({"body": end} for end in ends)
    if kind == "spring":
        return {"forces": [{kind: {"a": a, "b": b, "stiffness": draw.decades(1e3)}}]}
    if kind == "gravitation":
        constant = draw.speed**2 * draw.size / sum(own["mass"] for own in bodies)
        return {"forces": [{kind: {"constant": constant * draw.decades(1, 2)}}]}
    if kind == "pin":
        for end, own in zip(ends, bodies, strict=True):
            end["local"] = -own["position"]
    knots = [{"attach": {"body": end["id"], "local": end["local"]}} for end in ends]
    fields = {
        "rope": {"nodes": knots, "length": 3 * draw.size},
        "slot": {"body": "b0", "origin": bodies[0]["position"], "direction": draw.vector(1, 2)},
    }.get(kind, {"a": a, "b": b})
    return {"constraints": [{kind: fields}]}


def planar(kinds: tuple[str, str], tie: str | None, *, walled: bool) -> Family:
    def write(draw: Draw) -> dict[str, Any]:
        draw.gravity *= walled
        starts = zip(kinds, _meeting(draw, 2), strict=True)
        bodies = [_figure(draw, f"b{i}", kind, *start) for i, (kind, start) in enumerate(starts)]
        ties = _tie(draw, tie, bodies) if tie else {}
        for name, at, half in _walls(draw, 2, 2) if walled else ():
            shape = {"kind": "static", "shape": {"rectangle": 2 * half}}
            bodies.append({"id": name, "position": at, **shape, **_rough(draw)})
        world = {"gravity": [0, -draw.gravity], "dt": DT}
        return {"schema": 1, "title": "Random", "world": world, "bodies": bodies, **ties}

    name = f"planar {' and '.join(kinds)}{f' with a {tie}' * bool(tie)}{' in a room' * walled}"
    return Family(name, write, not walled and tie != "slot")


def _in_turn(kinds: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each with the next."""
    return list(zip(kinds, (*kinds[1:], kinds[0]), strict=True))


FAMILIES = {
    family.name: family
    for family in (
        *(shapes(own, walled=False) for own in itertools.combinations_with_replacement(SHAPES, 2)),
        *(shapes(own, walled=True) for own in _in_turn(SHAPES)),
        *(mechanism(own, "free") for own in _in_turn(JOINTS)[::2]),
        *(mechanism(own, "hung") for own in _in_turn(JOINTS)[1::2]),
        *(mechanism(own, "hung", as_rows=True) for own in _in_turn(JOINTS)[:4:2]),
        *(mechanism((own,), "in a room") for own in ("hinge", "ball", "rod", "spring")),
        *(planar(own, None, walled=True) for own in _in_turn(FIGURES)),
        *(planar(("box", "disc"), tie, walled=x) for tie in TIES for x in (False, True)),
    )
}
