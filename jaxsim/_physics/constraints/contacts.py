"""Turns the pairs of shapes that are near each other into rows."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._compiler import placeholder
from jaxsim._math import spatial
from jaxsim._math.spatial import (
    Array,
    Pose,
    angular,
    apply,
    cross,
    dot,
    linear,
    unit,
    where,
)
from jaxsim._model.materials import combine
from jaxsim._model.shapes import SLOTS, Kinds
from jaxsim._model.topology import VACANT, ContactSet, PairGroup, Pairs, indices
from jaxsim._model.types import Materials, Memory, Model, Surfaces
from jaxsim._physics.collision import Outlook, Placed, Solid, Touch, collide, seams, solid
from jaxsim._physics.collision.haste import Pairing, hastened, no_haste, thinner
from jaxsim._physics.collision.moving import Moving, may_touch, place_all, with_sides
from jaxsim._physics.constraints.rows import Gaps, Jacobian, Rows
from jaxsim._physics.constraints.tolerances import Tolerances
from jaxsim._physics.loops import fold, put, take, when

# Tangents are built across one of these. They are oblique, so that the switch between them, which
# costs a warm start, does not fall on a level floor or an upright wall.
_OBLIQUE = np.array([[0.6, 0.48, 0.64], [0.8, -0.36, -0.48]], np.float32)


class _Slots(NamedTuple):
    jacobian: Jacobian
    gap: Array
    bend: Array
    near: Array
    haste: Any = None  # The `Haste` of a whole set.
    # What is not known beforehand, if there are pools.
    surfaces: Surfaces | None = None
    pairs: Array | None = None
    bodies: tuple[Array, ...] = ()


def find_contacts(
    model: Model, pose: Pose, twist: Array, bends: Array | None, memory: Memory, small: Tolerances
) -> list[Gaps]:
    """One `Gaps` for each of the topology's contact sets."""
    topology = model.topology
    if not topology.contact_sets:
        return []

    def gaps(contacts: ContactSet, slots: _Slots, sliding: Array, pinches: Array) -> Gaps:
        pairs, bodies, surfaces = slots.pairs, slots.bodies, slots.surfaces
        if not contacts.has_pool:
            pairs = topology.pair_of_slot[contacts.slots]
            bodies = tuple(topology.pair_bodies[pairs].T)
        if isinstance(model.surfaces, Surfaces):
            surfaces = jax.tree.map(lambda values: values[contacts.slots], model.surfaces)
        possible = topology.pair_bodies[contacts.pairs]
        rows = Rows.between(model, possible, contacts.jointed, slots.jacobian)
        rows = dataclasses.replace(rows, bodies=bodies, pairs=pairs)
        return Gaps(
            rows, slots.gap, slots.bend, slots.near, surfaces, sliding, pinches, slots.haste
        )

    found = _collide_all(
        model, pose, twist, bends, memory.broken, memory.pools, memory.loads, small
    )
    sets = itertools.zip_longest(topology.contact_sets, found, memory.sliding, memory.pinches)
    return list(itertools.starmap(gaps, sets))


@jax.jit
def _collide_all(
    model: Model,
    pose: Pose,
    twist: Array,
    bends: Array | None,
    broken: Array,
    pools: tuple[Array, ...],
    loads: tuple[Array, ...],
    small: Tolerances,
) -> list[_Slots]:
    topology, shapes = model.topology, place_all(model, pose, twist, bends)

    def collide_group(borne: Array, slots: _Slots, placed: tuple[PairGroup, slice]) -> _Slots:
        group, span = placed
        pairs, count = topology.pairs.of(group), SLOTS[group.kinds]
        among = [np.unique(side) for side in pairs.T]

        def whole(side: int, index: Array) -> Moving:
            return with_sides(model, shapes[index], index, among[side])

        def visit(slots: _Slots, entry: Array, first: Array, second: Array, pair: Array) -> _Slots:
            a, b = shapes[first], shapes[second]
            reach = a.travel + b.travel + small.margin
            close = may_touch(group.kinds, a, whole(1, second) if topology.is_planar else b, reach)

            def solids(a: Placed, b: Placed) -> tuple[Solid, Solid]:
                return solid(model, among[0], first, a), solid(model, among[1], second, b)

            def find(slots: _Slots) -> _Slots:
                a, b = whole(0, first), whole(1, second)
                shift = jax.lax.stop_gradient(model.dt * linear(a.twist - b.twist))
                give = jax.lax.stop_gradient(small.give(thinner(a, b)))
                outlook = Outlook(shift, 2 * give, reach)
                found = _pair_rows(group.kinds, a, b, solids, outlook, model.dt)
                start, both = span.start + count * entry, solids(a.shape, b.shape)
                normals = found.jacobian.linear[:, 0]
                if seams.may_catch(topology, group.kinds):
                    is_fresh = jax.lax.dynamic_slice_in_dim(borne, start, count)[:, 0].max() <= 0
                    gap = seams.with_edges_recessed(
                        *both, normals, found.gap, found.near & is_fresh, give
                    )
                    found = found._replace(gap=gap)
                nearest = take(normals, where(found.near, found.gap, np.inf).argmin())
                pairing = Pairing(group.kinds, a, b, both, nearest, found.near.any())
                haste = hastened(slots.haste, pairing, small.skin, model.dt)
                found = _identified(model, found, slots, pair, first, second)
                return _with_near(slots._replace(haste=None), start, found)._replace(haste=haste)

            return when(close, find, slots)

        if group.capacity is None:
            table = indices(np.column_stack([range(len(pairs)), pairs, group.pairs]))
            return fold(visit, slots, table, only=_freed(topology.pairs, group, broken))
        pool = pools[topology.pools.index(group)]

        def visit_entry(slots: _Slots, entry: Array) -> _Slots:
            pair = take(pool, entry)
            first, second = take(tuple(pairs.T), pair - group.pairs.start)
            return visit(slots, entry, first, second, pair)

        return fold(visit_entry, slots, group.capacity, only=pool != VACANT)

    def collide_set(contacts: ContactSet, borne: Array) -> _Slots:
        groups = zip(contacts.groups, contacts.spans, strict=True)
        blank = _no_slots(model, contacts, twist)
        return functools.reduce(functools.partial(collide_group, borne), groups, blank)

    return list(map(collide_set, topology.contact_sets, loads))


def _with_near(slots: _Slots, start: Array, found: _Slots) -> _Slots:
    """One pair's slots put in place. The work for each sinks into a branch, which most skip."""
    if len(found.gap) == 1:
        return put(slots, start, found)
    for point in range(len(found.gap)):
        own = jax.tree.map(lambda x: x[point], found)
        slots = when(own.near, lambda slots: put(slots, start + point, own), slots)
    return slots


def _identified(
    model: Model, found: _Slots, like: _Slots, pair: Array, first: Array, second: Array
) -> _Slots:
    """One pair's slots, with whatever else those that they are `like` keep."""
    more: dict[str, Any] = {}
    if isinstance(model.surfaces, Materials):
        more["surfaces"] = combine(take(model.surfaces, first), take(model.surfaces, second))
    if like.pairs is not None:
        owners = indices([shape.body for shape in model.topology.shapes])
        more |= {"pairs": pair, "bodies": (take(owners, first), take(owners, second))}
    count = len(found.gap)
    return found._replace(**jax.tree.map(lambda x: jnp.broadcast_to(x, (count, *x.shape)), more))


def _freed(pairs: Pairs, group: PairGroup, broken: Array) -> Array | None:
    """Which pairs no longer have an intact joint that keeps them from colliding."""
    held = {pair: joints for pair, joints in pairs.unless_joined_by if pair in group.pairs}
    if not held:
        return None
    padded = np.full((len(group.pairs), max(map(len, held.values()))), len(broken), np.int32)
    for pair, joints in held.items():
        padded[pair - group.pairs.start, : len(joints)] = joints
    return jnp.append(broken, True)[padded].all(axis=1)


def _no_slots(model: Model, contacts: ContactSet, twist: Array) -> _Slots:
    def unset(*shape: int, dtype: Any = twist.dtype) -> Array:
        return placeholder((contacts.slot_count, *shape), dtype)

    near = jnp.zeros(contacts.slot_count, bool)
    size, turns = linear(twist).shape[1], angular(twist).shape[1]
    jacobian = Jacobian(unset(size, size), unset(2, size, turns))
    slots = _Slots(jacobian, unset(), unset(size), near, no_haste(twist.dtype))
    if isinstance(model.surfaces, Materials):
        static = unset() if model.topology.has_static_friction else None
        slots = slots._replace(surfaces=Surfaces(unset(), unset(), unset(), static))
    if contacts.has_pool:
        pairs, *bodies = (unset(dtype=np.int32) for _ in range(3))
        slots = slots._replace(pairs=pairs, bodies=tuple(bodies))
    return slots


def _frames(normal: Array) -> Array:
    """Each slot's normal and tangents, as rows."""
    if normal.shape[-1] == 2:
        return jnp.stack([normal, spatial.left(normal)], axis=1)
    aslant = jnp.abs(dot(normal, _OBLIQUE[0]))[:, None] < 0.9
    tangent = unit(cross(normal, where(aslant, _OBLIQUE[0], _OBLIQUE[1])))
    return jnp.stack([normal, tangent, cross(normal, tangent)], axis=1)


def _pair_rows(
    kinds: Kinds,
    a: Moving,
    b: Moving,
    solids: Callable[[Placed, Placed], tuple[Solid, Solid]],
    outlook: Outlook,
    dt: Array,
) -> _Slots:
    rolls = "cylinder" in kinds  # Its points of contact travel over it, with no core to stand in.

    def meet(*shapes: Placed) -> tuple[tuple[Array, ...], Touch]:
        touch = collide(kinds, *solids(*shapes), outlook)
        return touch[: 3 if rolls else 1], touch

    _, (swing, *rates), touch = jax.jvp(
        meet, (a.shape, b.shape), (a.rate(), b.rate()), has_aux=True
    )
    normal = touch.normal
    gap = touch.core_gap - a.shape.radius - b.shape.radius
    frame = _frames(normal)

    # Both bodies are pushed at one point, midway between the surfaces, to keep angular momentum.
    point = touch.on_a - (a.shape.radius + gap / 2)[:, None] * normal
    levers = [cross((point - a.pivot)[:, None], frame), cross(frame, (point - b.pivot)[:, None])]

    # The second derivative of the gap n·(on_a - on_b), with both points fixed in their bodies.
    # A normal that swings through more than half a radian in a step says nothing about that step.
    swing = where(dot(swing, swing)[:, None] * dt**2 < 0.25, swing, 0.0)
    slip = a.velocity(touch.on_a) - b.velocity(touch.on_b)
    change = a.acceleration(touch.on_a) - b.acceleration(touch.on_b)
    curving = 2 * dot(swing, slip) - dot(swing, swing) * touch.core_gap
    if rolls:  # Then it is the first derivative of n·slip, as the points move.
        change += a.passing(touch.on_a, rates[0], dt) - b.passing(touch.on_b, rates[1], dt)
        curving = dot(swing, slip)
    bend = apply(frame, change)
    bend = jnp.concatenate([bend[:, :1] + curving[:, None], bend[:, 1:]], axis=1)
    near = touch.valid & (gap < outlook.reach)
    return _Slots(Jacobian(frame, jnp.stack(levers, axis=1)), gap, bend, near)
