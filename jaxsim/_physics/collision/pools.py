"""The broad phase: which pairs of a large group hold the slots of its pool in this step.

A pool lists its pairs in order, so the solver meets them as it would if each had its own slots.
Its last entry has no slots: a pair that lands there is an overflow.

Only large groups are pooled, such as that of 106 loose balls or more, because a pooled contact has
traced bodies, whose rows must be gathered. Bodies held apart by a joint that can break always keep
their own slots. The results are the same to rounding.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, Pose, dot, where
from jaxsim._model.shapes import BOTTOMLESS, SLOTS
from jaxsim._model.stacking import given, indices
from jaxsim._model.topology import VACANT, PairGroup, Topology
from jaxsim._model.types import Memory, Model
from jaxsim._physics.collision.moving import (
    Placements,
    boxes_may_touch,
    may_touch,
    place_all,
    with_sides,
)
from jaxsim._physics.loops import collect, fill, fold, put, rarely, take

_OF_SLOTS = ("loads", "sliding", "pinches", "contact_jolts")  # Fields of `Memory`.
_Filling = tuple[Array, Array]  # A pool, and its next free entry.


def _near_pairs(model: Model, group: PairGroup, shapes: Placements, margin: Array) -> Array:
    assert group.capacity is not None
    pairs, capacity = model.topology.pairs.of(group), group.capacity
    # Balls around the shapes, and around wherever they may go, rule out most pairs cheaply.
    radii = shapes.ball + margin / 2
    is_bounded = group.kinds[1] not in BOTTOMLESS
    is_round = group.kinds[0] in ("sphere", "disc")

    def visit(pool: _Filling, index: Array, first: Array, second: Array) -> _Filling:
        def enter(pool: _Filling) -> _Filling:
            a, b = shapes[first], shapes[second]
            if model.topology.is_planar:
                b = with_sides(model, b, second, pairs[:, 1])
            reach = a.travel + b.travel + margin
            close = may_touch(group.kinds, a, b, reach)
            if is_bounded and not is_round:
                close &= boxes_may_touch(a.shape, b.shape, reach)
            listed, count = pool
            entry = where(close, group.pairs.start + index, take(listed, count))
            return put(listed, count, entry), count + (close & (count < capacity))

        if not is_bounded:
            return enter(pool)
        (a, reach_a), (b, reach_b) = (take((shapes.centre, radii), i) for i in (first, second))
        return rarely(dot(a - b, a - b) < (reach_a + reach_b) ** 2, enter, pool)

    empty = jnp.full(capacity + 1, VACANT, np.int32), jnp.int32(0)
    return fold(visit, empty, np.column_stack([indices(range(len(pairs))), pairs]))[0]


def _former_entries(old: Array, new: Array) -> Array:
    """Where each pair of the pool `new` was in `old`, or -1."""
    capacity = len(old) - 1
    strides = indices(2 ** np.arange(capacity.bit_length())[::-1])

    def find(entry: Array) -> Array:
        pair = take(new, entry)

        def bisect(place: Array, stride: Array) -> Array:
            further = jnp.minimum(place + stride, capacity - 1)
            return where(take(old, further) <= pair, further, place)

        place = fold(bisect, jnp.int32(0), strides)
        return where(take(old, place) == pair, place, -1)

    return fill(find, jnp.full(capacity, -1, np.int32), capacity, only=new != VACANT)


def _moved(tables: tuple[Array, ...], table: int, slots: slice, former: Array) -> tuple[Array, ...]:
    """A pool's `slots` of one table follow their pairs. Those of a new pair get zeros."""
    if not tables:
        return tables
    whole = tables[table]
    old = whole[slots].reshape(len(former), -1, *whole.shape[1:])
    new = collect(lambda entry: take(old, take(former, entry)), len(former), only=former >= 0)
    whole = put(whole, slots.start, new.reshape(-1, *whole.shape[1:]))
    return (*tables[:table], whole, *tables[table + 1 :])


def refill(model: Model, pose: Pose, twist: Array, memory: Memory, margin: Array) -> Memory:
    """With the pairs that may meet in the coming step, and what is remembered of each."""
    topology = model.topology
    if not topology.pools:
        return memory
    model, pose, twist, margin = jax.lax.stop_gradient((model, pose, twist, margin))
    shapes, margin = place_all(model, pose, twist, None), margin + given(model.berth, 0.0)
    pools = list[Array]()
    kept = {name: getattr(memory, name) for name in _OF_SLOTS}
    for table, contacts in enumerate(topology.contact_sets):
        for group, slots in zip(contacts.groups, contacts.spans, strict=True):
            if group.capacity is not None:
                pool = _near_pairs(model, group, shapes, margin)
                former = _former_entries(memory.pools[len(pools)], pool)
                kept = {name: _moved(own, table, slots, former) for name, own in kept.items()}
                pools.append(pool)
    return memory._replace(pools=tuple(pools), **kept)


def pairs_in_slots(topology: Topology, memory: Memory) -> Array:
    pairs, start, pools = jnp.asarray(topology.pair_of_slot), 0, iter(memory.pools)
    for group in topology.pairs.groups:
        if group.capacity:
            pairs = put(pairs, start, jnp.repeat(next(pools)[:-1], SLOTS[group.kinds]))
        start += group.slot_count
    return pairs


def overflows(memory: Memory) -> Array:
    return jnp.array([pool[-1] != VACANT for pool in memory.pools], bool).any()
