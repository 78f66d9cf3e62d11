"""What the sensor shapes detect."""

from __future__ import annotations

import collections

import jax.numpy as jnp

from jaxsim._math.spatial import Array, Pose, dot
from jaxsim._model.shapes import traits_of
from jaxsim._model.stacking import indices
from jaxsim._model.types import Model
from jaxsim._physics.collision import Outlook, Placed, collide, solid
from jaxsim._physics.loops import fold, put, take, when


def overlaps(model: Model, pose: Pose) -> Array:
    """For each sensor collider in turn, whether it overlaps any shape that it sees."""
    specs, zero = model.topology.shapes, jnp.zeros_like(model.dt)
    owners = indices([spec.body for spec in specs])
    groups = collections.defaultdict(list)
    for sensor, spec in enumerate(specs):
        for other in spec.sees or ():
            a, b = sorted((sensor, other), key=lambda index: specs[index].rank)
            groups[specs[a].kind, specs[b].kind].append((spec.trigger, a, b))

    def place(index: Array) -> tuple[Placed, Array]:
        shape = take(model.shapes.rows, index)
        return Placed.of(shape, take(pose, take(owners, index))), shape.corner + shape.radius

    found = jnp.zeros(len(model.topology.sensors_of("trigger")), bool)
    for kinds, table in ((kinds, indices(rows)) for kinds, rows in groups.items()):

        def visit(found: Array, row: Array, first: Array, second: Array) -> Array:
            (a, extent_a), (b, extent_b) = place(first), place(second)

            def test(found: Array) -> Array:
                solids = solid(model, table[:, 1], first, a), solid(model, table[:, 2], second, b)
                touch = collide(kinds, *solids, Outlook(zero, zero, zero))
                return put(found, row, (touch.valid & (touch.core_gap < a.radius + b.radius)).any())

            close = dot(a.centre - b.centre, a.centre - b.centre) < (extent_a + extent_b) ** 2
            return when(
                (close | traits_of(kinds)[1].is_bottomless) & ~take(found, row), test, found
            )

        found = fold(visit, found, table)
    return found
