"""What a scene in space looks like. It is worked out when the scene is first drawn."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsim._description import Description, Material, Shape
from jaxsim._description.shapes import ShapeKind
from jaxsim._formats.xml_file import Node
from jaxsim._math.spatial import Pose

Rgba = tuple[float, float, float, float]  # Each from 0 to 1, in sRGB.

TOO_LARGE = "it is too large or too far out. Check its exponents."
_FARTHEST = 1e12  # m, as for the vertices of a mesh.


@dataclasses.dataclass(frozen=True, eq=False)
class Triangles:
    """A mesh as its file has it. It is compared by identity, as it keys what is made of it."""

    points: np.ndarray  # (N, 3) m
    faces: np.ndarray  # (T, 3), wound either way.


@dataclasses.dataclass(frozen=True)
class Look(Shape):
    """A shape as its file paints it. With a `mesh` it is a "hull" that has no `hull`."""

    rgba: Rgba | None = None
    mesh: Triangles | None = None


class Cord(NamedTuple):
    """How a tendon is drawn."""

    rgba: Rgba | None
    radius: float  # m


class Appearance(NamedTuple):
    looks: Sequence[Shape]
    cords: Mapping[int, Cord] = {}  # By tendon.
    omissions: Sequence[str] = ()  # What could not be drawn, each with the reason.
    up: int = 1  # The axis that is vertical where no gravity says.


def look(kind: ShapeKind, body: int, pose: Pose, **fields: Any) -> Look:
    """One that stands for nothing that collides."""
    blank = Material(0.0, 0.0, None, None, None)
    return dataclasses.replace(
        Look(kind, body, pose, np.zeros(3), 0.0, None, blank, 0, 0), **fields
    )


def read_rgba(text: str | None) -> Rgba | None:
    """None unless it is three or four numbers, from 0 to about 1."""
    try:
        red, green, blue, alpha = [*map(float, (text or "").split()), 1.0][:4]
    except ValueError:
        return None
    if not all(0 <= part < 2 for part in (red, green, blue, alpha)):
        return None
    return min(red, 1.0), min(green, 1.0), min(blue, 1.0), min(alpha, 1.0)


def colour_faults(nodes: Iterable[Node]) -> list[str]:
    stated = ((node, node.attributes.get("rgba", "").strip()) for node in nodes)
    return [
        f"{node.place}: rgba is {text!r:.40}. Write four numbers from 0 to 1, between spaces."
        for node, text in stated
        if text and read_rgba(text) is None
    ]


def is_drawable(shape: Look) -> bool:
    lengths = [
        shape.pose.position,
        shape.half,
        shape.radius,
        shape.mesh.points if shape.mesh else 0,
    ]
    return all(np.abs(own).max() < _FARTHEST for own in lengths)


def is_dressed(shape: Shape) -> bool:
    """Whether its file says more of its look than where it collides."""
    return isinstance(shape, Look) and (shape.rgba is not None or shape.mesh is not None)


def joined_groups(scene: Description, *, only_welded: bool) -> np.ndarray:
    """(N,) a number for each body, which it shares with those that it is joined to.

    Those that are fixed in the world are one group, which the world itself is no part of.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    riders = {frame.body: frame.carrier for frame in scene.frames}
    fixed = [row for row, body in enumerate(scene.bodies) if body.kind == "static" and row]
    fixed = [row for row in fixed if row not in riders]
    joints = (joint for joint in scene.joints if joint.kind == "fixed" or not only_welded)
    ties = [(joint.a.body, joint.b.body) for joint in joints] + list(riders.items())
    ties += zip(fixed, fixed[1:] if only_welded else (), strict=False)
    ends = np.array([tie for tie in ties if all(tie)], int).reshape(-1, 2)
    graph = coo_array((np.ones(len(ends)), tuple(ends.T)), shape=(len(scene.bodies),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1])
