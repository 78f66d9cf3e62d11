"""How far a ray goes before it meets a shape. All shapes are convex, so it passes through each
along one *stretch*: the distances at which it enters and leaves, reversed if it misses."""

from __future__ import annotations

import functools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, Pose, apply_transposed, divide, dot, where, y_axis
from jaxsim._model.shapes import Shapes, wiring_of
from jaxsim._model.topology import indices
from jaxsim._model.types import Model
from jaxsim._physics.collision import Placed
from jaxsim._physics.loops import fold, take, when

Stretch = tuple[Array, Array]


def _below(height: Array, climb: Array) -> Stretch:
    """Below a plane, for a ray that starts `height` above it and rises by `climb` a metre."""
    # A ray within rounding of parallel would meet the plane at a distance that means nothing.
    crosses = jnp.abs(climb) > 8 * jnp.finfo(climb.dtype).eps
    crossing, never = divide(-height, climb, crosses), ~crosses & (height > 0)
    enters = where(crosses & (climb < 0), crossing, where(never, np.inf, -np.inf))
    return enters, where(crosses & (climb > 0), crossing, np.inf)


def _within(start: Array, direction: Array, radius: Array) -> Stretch:
    """Within a ball about the origin, or a tube if both vectors lie across it."""
    speed = dot(direction, direction)
    moves = speed > jnp.finfo(speed.dtype).eps ** 2
    middle = divide(-dot(start, direction), speed, moves)
    nearest = start + middle * direction
    room = radius**2 - dot(nearest, nearest)
    cuts = moves & (room > 0)
    half = jnp.sqrt(where(cuts, divide(room, speed, cuts), 1.0))
    half = where(cuts, half, where(room > 0, np.inf, -np.inf))
    return middle - half, middle + half


def _both(one: Stretch, other: Stretch) -> Stretch:
    return where(other[0] > one[0], other[0], one[0]), where(other[1] < one[1], other[1], one[1])


def _slab(start: Array, direction: Array, half: Array) -> Stretch:
    return _both(_below(start - half, direction), _below(-start - half, -direction))


def _rod(start: Array, direction: Array, radius: Array, half: Array) -> Stretch:
    across = 1 - y_axis()
    tube = _within(across * start, across * direction, radius)
    return _both(tube, _slab(start[1], direction[1], half))


def _sphere(shape: Shapes, start: Array, direction: Array) -> list[Stretch]:
    return [_within(start, direction, shape.radius)]


def _capsule(shape: Shapes, start: Array, direction: Array) -> list[Stretch]:
    caps = [_within(start - end, direction, shape.radius) for end in (shape.half, -shape.half)]
    return [*caps, _rod(start, direction, shape.radius, shape.half[1])]


def _cylinder(shape: Shapes, start: Array, direction: Array) -> list[Stretch]:
    return [_rod(start, direction, shape.half[0], shape.half[1])]


def _box(shape: Shapes, start: Array, direction: Array) -> list[Stretch]:
    return [functools.reduce(_both, map(_slab, start, direction, shape.half))]


def _halfspace(shape: Shapes, start: Array, direction: Array) -> list[Stretch]:
    return [_below(start[1], direction[1])]


def _hull(model: Model, index: Array, _: Shapes, start: Array, direction: Array) -> list[Stretch]:
    hulls, runs = model.shapes.hulls, wiring_of(model.topology.shapes).runs[:, 2]
    assert hulls is not None
    first, count = take(runs, index)

    def cut(stretch: Stretch, face: Array) -> Stretch:
        normal, offset = take((hulls.normals, hulls.offsets), first + face)
        return _both(stretch, _below(dot(normal, start) - offset, dot(normal, direction)))

    whole, most = jnp.full_like(model.dt, np.inf), int(runs[:, 1].max())
    return [fold(cut, (-whole, whole), most, only=np.arange(most) < count)]


# The stretches of the parts that each kind of shape is the union of, in its own frame.
_PARTS: dict[str, Callable[[Shapes, Array, Array], list[Stretch]]] = {
    "sphere": _sphere,
    "capsule": _capsule,
    "cylinder": _cylinder,
    "box": _box,
    "halfspace": _halfspace,
}


def cast(model: Model, pose: Pose, start: Array, direction: Array, ignored: Array) -> Array:
    """The distance to the first solid shape that is not the `ignored` link's.

    It is negative from inside one, and infinite if there is none.
    """

    def visit(kind: str, distance: Array, index: Array, link: Array, body: Array) -> Array:
        def meet(distance: Array) -> Array:
            shape = take(model.shapes._replace(sides=None, hulls=None), index)
            placed = Placed.of(shape, take(pose, body))
            line = placed.to_local(start), apply_transposed(placed.axes, direction)
            parts = _PARTS.get(kind) or functools.partial(_hull, model, index)
            for enters, leaves in parts(shape, *line):
                nearer = (enters <= leaves) & (leaves > 0) & (enters < distance)
                distance = where(nearer, enters, distance)
            return distance

        return when(link != ignored, meet, distance)

    distance = jnp.full_like(model.dt, np.inf)
    solids = [(i, own) for i, own in enumerate(model.topology.shapes) if own.sees is None]
    for kind in dict.fromkeys(own.kind for _, own in solids):
        table = indices([(i, own.link, own.body) for i, own in solids if own.kind == kind])
        distance = fold(functools.partial(visit, kind), distance, table)
    return distance
