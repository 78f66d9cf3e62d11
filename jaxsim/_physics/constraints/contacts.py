"""Turns the pairs of shapes that are near each other into rows."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._compiler import in_every_lane, placeholder
from jaxsim._math.spatial import (
    Array,
    Pose,
    angular,
    dot,
    linear,
    where,
)
from jaxsim._model.materials import combine, trimmed
from jaxsim._model.shapes import slots_of
from jaxsim._model.stacking import given, indices
from jaxsim._model.topology import VACANT, ContactSet, PairGroup, Pairs
from jaxsim._model.types import Materials, Memory, Model, Surfaces
from jaxsim._physics.collision import Outlook, Placed, Solid, seams, solid
from jaxsim._physics.collision.bounds import bounds_for, has_rims, needs_boxes, rims_may_touch
from jaxsim._physics.collision.haste import Pairing, glimpsed, hastened, no_haste, thinner
from jaxsim._physics.collision.moving import (
    Moving,
    may_touch,
    place_all,
    relative_travel,
    shifts_of,
    with_sides,
)
from jaxsim._physics.constraints.rows import Gaps, Jacobian, Rows
from jaxsim._physics.constraints.slots import Slots, pair_rows
from jaxsim._physics.constraints.tolerances import Tolerances
from jaxsim._physics.loops import Sparse, fold, put, take, when


def find_contacts(
    model: Model, pose: Pose, twist: Array, bends: Array | None, memory: Memory, small: Tolerances
) -> list[Gaps]:
    """One `Gaps` for each of the topology's contact sets."""
    topology = model.topology
    if not topology.contact_sets:
        return []

    def gaps(contacts: ContactSet, slots: Slots, sliding: Array, pinches: Array) -> Gaps:
        pairs, bodies, surfaces = slots.pairs, slots.bodies, slots.surfaces
        if not contacts.has_pool:
            pairs = topology.pair_of_slot[contacts.slots]
            bodies = tuple(topology.pair_bodies[pairs].T)
        if isinstance(model.surfaces, Surfaces):
            surfaces = jax.tree.map(lambda values: values[contacts.slots], model.surfaces)
        possible = topology.pair_bodies[contacts.pairs]
        rows = Rows.between(model, possible, contacts.sort.jointed, slots.jacobian)
        rows = dataclasses.replace(rows, bodies=bodies, pairs=pairs, points=slots.point)
        found = slots.gap, slots.bend, slots.near.flags, surfaces, sliding, pinches, slots.haste
        return Gaps(rows, *found, give=surfaces and surfaces.give, groups=slots.near.groups)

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
) -> list[Slots]:
    topology, shapes = model.topology, place_all(model, pose, twist, bends)
    margin = small.margin + given(model.berth, 0.0)

    def collide_group(
        contacts: ContactSet, borne: Array, slots: Slots, placed: tuple[PairGroup, slice]
    ) -> Slots:
        group, span = placed
        pairs, count = topology.pairs.of(group), slots_of(group.kinds)
        among = [np.unique(side) for side in pairs.T]
        bounds = bounds_for(topology, group)

        def whole(side: int, index: Array) -> Moving:
            return with_sides(model, shapes[index], index, among[side])

        def visit(slots: Slots, entry: Array, first: Array, second: Array, pair: Array) -> Slots:
            def reach() -> Array:
                a, b = shapes[first], shapes[second]
                if topology.is_inelastic and group.kinds[1] != "heightfield":
                    return margin + relative_travel(group.kinds, a, b, model.dt)
                return margin + a.travel + b.travel

            def solids(a: Placed, b: Placed) -> tuple[Solid, Solid]:
                return solid(model, among[0], first, a), solid(model, among[1], second, b)

            def find(slots: Slots) -> Slots:
                a, b = whole(0, first), whole(1, second)
                shift = jax.lax.stop_gradient(model.dt * linear(a.twist - b.twist))
                give = jax.lax.stop_gradient(small.give(thinner(a, b)))
                start, both = span.start + count * entry, solids(a.shape, b.shape)
                bore = jax.lax.dynamic_slice_in_dim(borne, start, count)[:, 0]
                outlook = Outlook(shift, 2 * give, reach(), shifts_of(a, b, model.dt), bore)
                found, slip, swing = pair_rows(group.kinds, a, b, solids, outlook, model.dt)
                surfaces = _surfaces(model, pair, contacts.slots.start + start)
                if surfaces.margin is not None:
                    found = found._replace(gap=found.gap - surfaces.margin)
                normals = found.jacobian.linear[:, 0]
                if topology.is_inelastic:  # No impact will turn it, so only its own course matters.
                    closing = jnp.maximum(-2 * model.dt * dot(normals, slip), 0)
                    found = found._replace(near=found.near & (found.gap < closing + small.margin))
                if seams.may_catch(topology, group.kinds):
                    is_fresh = bore.max() <= 0
                    gap = seams.with_edges_recessed(
                        *both, normals, found.gap, found.near & is_fresh, give
                    )
                    found = found._replace(gap=gap)
                nearest = take(normals, where(found.near, found.gap, np.inf).argmin())
                pairing = Pairing(group.kinds, a, b, both, nearest, found.near.any())
                if topology.is_inelastic:
                    haste = glimpsed(slots.haste, pairing, slip, swing, contacts.sort.jointed)
                else:
                    haste = hastened(
                        slots.haste, pairing, surfaces.restitution, small.skin, model.dt
                    )
                if contacts.sort.is_smooth:
                    jacobian = Jacobian(*(part[..., :1, :] for part in found.jacobian))
                    found = found._replace(jacobian=jacobian, bend=found.bend[:, :1])
                found = _identified(model, found, slots, surfaces, pair, first, second)
                return _with_near(slots._replace(haste=None), start, found)._replace(haste=haste)

            tests: list[Callable[[], Array]] = [
                functools.partial(test, shapes, first, second, margin) for test in bounds
            ]
            if needs_boxes(group.kinds, bounds):
                tests.append(
                    lambda: may_touch(group.kinds, shapes[first], whole(1, second), reach())
                )
            if has_rims(group.kinds):
                tests.append(
                    lambda: rims_may_touch(
                        group.kinds, shapes[first].shape, shapes[second].shape, reach()
                    )
                )
            return _if_all(tests, find, slots)

        if group.capacity is None:
            table = indices(np.column_stack([range(len(pairs)), pairs, group.pairs]))
            return fold(visit, slots, table, only=_freed(topology.pairs, group, broken))
        pool = pools[topology.pools.index(group)]

        def visit_entry(slots: Slots, entry: Array) -> Slots:
            pair = in_every_lane(take(pool, entry))
            first, second = take(tuple(pairs.T), pair - group.pairs.start)
            return visit(slots, entry, first, second, pair)

        is_own = Sparse.of(((pool >= 0) & (pool != VACANT))[:-1])
        return is_own.fold(visit_entry, slots)

    def collide_set(contacts: ContactSet, borne: Array) -> Slots:
        groups = zip(contacts.groups, contacts.spans, strict=True)
        blank = _no_slots(model, contacts, twist)
        return functools.reduce(functools.partial(collide_group, contacts, borne), groups, blank)

    return list(map(collide_set, topology.contact_sets, loads))


def _if_all(
    tests: Sequence[Callable[[], Array]], change: Callable[[Slots], Slots], slots: Slots
) -> Slots:
    """Each test is made only where those before it have passed."""
    if not tests:
        return change(slots)
    return when(tests[0](), lambda slots: _if_all(tests[1:], change, slots), slots)


def _with_near(slots: Slots, start: Array, found: Slots) -> Slots:
    """One pair's slots put in place. The work for each sinks into a branch, which most skip."""
    for point in range(len(found.gap)):
        own, slot = jax.tree.map(lambda x: x[point], found), start + point

        def enter(slots: Slots) -> Slots:
            filled = put(slots._replace(near=None), slot, own._replace(near=None))
            return filled._replace(near=slots.near.marked(slot, np.True_))

        slots = when(own.near, enter, slots)
    return slots


def _surfaces(model: Model, pair: Array, slot: Array) -> Surfaces:
    topology = model.topology
    if isinstance(model.surfaces, Surfaces):
        return take(model.surfaces, slot)
    first, second = take(tuple(topology.pairs.materials(len(topology.shapes)).T), pair)
    return trimmed(combine(take(model.surfaces, first), take(model.surfaces, second)), topology)


def _identified(
    model: Model,
    found: Slots,
    like: Slots,
    surfaces: Surfaces,
    pair: Array,
    first: Array,
    second: Array,
) -> Slots:
    """One pair's slots, with whatever else those that they are `like` keep."""
    more: dict[str, Any] = {}
    if isinstance(model.surfaces, Materials):
        more["surfaces"] = surfaces
    if like.pairs is not None:
        owners = indices([shape.body for shape in model.topology.shapes])
        more |= {"pairs": pair, "bodies": (take(owners, first), take(owners, second))}
    count, found = len(found.gap), found._replace(point=None if like.point is None else found.point)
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


def _no_slots(model: Model, contacts: ContactSet, twist: Array) -> Slots:
    def unset(*shape: int, dtype: Any = twist.dtype) -> Array:
        return placeholder((contacts.slot_count, *shape), dtype)

    near = Sparse.empty(contacts.slot_count)
    size, turns = linear(twist).shape[1], angular(twist).shape[1]
    directions = 1 if contacts.sort.is_smooth else size
    jacobian = Jacobian(unset(directions, size), unset(2, directions, turns))
    slots = Slots(jacobian, unset(), unset(directions), near, no_haste(twist.dtype))
    if isinstance(model.surfaces, Materials):
        like = _surfaces(model, np.int32(0), np.int32(0))
        slots = slots._replace(surfaces=jax.tree.map(lambda x: unset(*x.shape), like))
    if len(model.topology.gauges_of("touch")):
        slots = slots._replace(point=unset(size))
    if contacts.has_pool:
        pairs, *bodies = (unset(dtype=np.int32) for _ in range(3))
        slots = slots._replace(pairs=pairs, bodies=tuple(bodies))
    return slots
