"""How far a ray goes before it meets a shape."""

from __future__ import annotations

import functools

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, Pose, apply_transposed, divide, dot, where
from jaxsim._model.shapes import Shapes, wiring_of
from jaxsim._model.stacking import indices
from jaxsim._model.types import Model
from jaxsim._physics.collision import COLLIDERS, Placed, Scenery, solid
from jaxsim._physics.collision.fields import Field
from jaxsim._physics.collision.stretches import Stretch, below, both, slab
from jaxsim._physics.loops import fold, take, when


def _hull(
    model: Model | Scenery, index: Array, _: Shapes, start: Array, direction: Array
) -> list[Stretch]:
    hulls, runs = model.shapes.hulls, wiring_of(model.topology.shapes).runs[:, 2]
    assert hulls is not None
    first, count = take(runs, index)

    def cut(stretch: Stretch, face: Array) -> Stretch:
        normal, offset = take((hulls.normals, hulls.offsets), first + face)
        return both(stretch, below(dot(normal, start) - offset, dot(normal, direction)))

    whole, most = jnp.full_like(model.dt, np.inf), int(runs[:, 1].max())
    return [fold(cut, (-whole, whole), most, only=np.arange(most) < count)]


def _last_clear(field: Field, start: Array, direction: Array, stretch: Stretch) -> Stretch:
    """Follows a ray in the plan frame from face to face. Gives its stretch over the face that it
    ends under, which is reversed if there is none."""
    field, (start, direction, (first, last)) = (
        field.frozen(),
        lax.stop_gradient((start, direction, stretch)),
    )
    # The edges lie where a column, a row or their difference is whole.
    place, pace = field.in_cells(start + first * direction), direction[:2] / field.spacing
    place, pace = (jnp.append(own, own[0] - own[1]) for own in (place, pace))
    moves = jnp.abs(pace) > jnp.finfo(pace.dtype).eps
    strides = divide(1.0, jnp.abs(pace), moves)
    ahead = where(pace > 0, jnp.floor(place) + 1 - place, place - jnp.floor(place))
    most = 2 * field.cells.sum() + 4

    def advance(state: tuple[Array, ...]) -> tuple[Array, ...]:
        _, since, passed, _, count = state
        edges = where(moves, first + (ahead + passed) * strides, np.inf)
        until = jnp.minimum(edges.min(), last)
        point = start + until * direction
        is_under = point[2] <= field.surface(point)[0]
        return since, until, passed + (edges <= until), is_under, count + 1

    def goes_on(state: tuple[Array, ...]) -> Array:
        _, until, _, is_under, count = state
        return ~is_under & (until < last) & (count < most)

    begun = first, first, jnp.zeros_like(pace), jnp.array(False), jnp.int32(0)
    since, until, _, is_under, _ = lax.while_loop(goes_on, advance, begun)
    return where(is_under, since, np.inf), until


def _field(field: Field, start: Array, direction: Array) -> list[Stretch]:
    """Only where it first enters. The ray is given in the world."""
    start, direction = field.plan.to_local(start), field.turned_to_plan(direction)
    walls = both(*map(slab, start[:2], direction[:2], field.half))
    first, last = both(walls, below(start[2] - field.shape.half[1], direction[2]))
    passes = (first <= last) & (last > 0)
    first = where(passes & (first > 0), first, 0.0)
    entry = start + first * direction
    clearance = entry[2] - field.surface(entry)[0]
    # One that goes straight down never leaves, so it is followed to just under the surface.
    last = where(last < np.inf, last, first + jnp.abs(clearance) + field.spacing.sum())
    since, until = _last_clear(field, start, direction, (first, where(passes, last, first)))
    middle = lax.stop_gradient(where(since < np.inf, (since + until) / 2, first))
    point = start + middle * direction
    height, slopes = field.surface(point)
    fall = dot(slopes, direction[:2]) - direction[2]
    by_face = where(since < np.inf, middle + divide(point[2] - height, fall, fall > 0), np.inf)
    is_walled = (clearance < 0) & (walls[0] >= first) & (first > 0)
    enters = where(is_walled, first, where((clearance < 0) & (first == 0), -np.inf, by_face))
    return [(where(passes, enters, np.inf), jnp.full_like(enters, np.inf))]


def meets(kind: str, shape: Shapes, pose: Pose, start: Array, direction: Array) -> Array:
    """Whether a ray meets a primitive, or starts within it. `pose` is that of the shape's body."""
    placed = Placed.of(shape, pose)
    through = COLLIDERS[kind].ray
    assert through is not None
    found = through(shape, placed.to_local(start), apply_transposed(placed.axes, direction))
    return jnp.array([(enters <= leaves) & (leaves > 0) for enters, leaves in found]).any()


def _surface(kind: str, shape: Shapes, line: tuple[Array, Array], parts: list[Stretch]) -> Stretch:
    """Where a ray first crosses the surface, as a stretch of no length."""
    first, last = np.inf, -np.inf
    for enters, leaves in parts:
        first = where((enters <= leaves) & (enters < first), enters, first)
        last = where((enters <= leaves) & (leaves > last), leaves, last)
    if kind != "halfspace":
        return (where(first >= 0, first, last),) * 2
    faces = (first >= 0) & (first < np.inf)
    point = line[0] + where(faces, first, 0.0) * line[1]
    is_within = ((shape.half == 0) | (jnp.abs(point) <= shape.half)).all()
    return (where(faces & is_within, first, np.inf),) * 2


def cast(
    model: Model | Scenery,
    pose: Pose,
    start: Array,
    direction: Array,
    ignored: Array,
    *,
    hollow: bool = False,
) -> Array:
    """The distance to the first solid shape that is not the `ignored` link's.

    It is negative from inside one, and infinite if there is none. If they are `hollow`, it is to
    the far side from inside one, and a half-space is only the upper side of a rectangle.
    """

    def visit(kind: str, distance: Array, index: Array, link: Array, body: Array) -> Array:
        def meet(distance: Array) -> Array:
            shape = take(model.shapes.rows, index)
            placed = Placed.of(shape, take(pose, body))
            line = placed.to_local(start), apply_transposed(placed.axes, direction)
            parts = COLLIDERS[kind].ray or functools.partial(_hull, model, index)
            own = solid(model, table[:, 0], index, placed) if kind == "heightfield" else None
            found = _field(own, start, direction) if isinstance(own, Field) else parts(shape, *line)
            for enters, leaves in [_surface(kind, shape, line, found)] if hollow else found:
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
