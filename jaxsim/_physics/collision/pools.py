"""The broad phase: which pairs of a large group hold the slots of its pool in this step.

A pool lists its pairs in order, so the solver meets them as it would if each had its own slots.
Its last entry has no slots: a pair that lands there is an overflow.

Only large groups are pooled, such as that of 106 loose balls or more. Bodies held apart by a joint
that can break always keep their own slots. The results are the same to rounding.

The runs in one register keep the same pairs in the same entries, so that a row has the same bodies
in all. Where a pair is near only in others, a run has a *guest*, `~pair`, whose slots stay empty.
No guest is left in what a call returns.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._compiler import in_any_lane, in_every_lane, outgrows_sharing, placeholder
from jaxsim._math.spatial import Array, Pose, dot, where
from jaxsim._model.shapes import slots_of, traits_of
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
from jaxsim._physics.loops import Sparse, collect, fold, put, take, when

T = TypeVar("T")

_OF_SLOTS = ("loads", "sliding", "pinches", "contact_jolts")  # Fields of `Memory`.
_Filling = tuple[Array, Array]  # A pool, and its next free entry.


class _Place(NamedTuple):
    """Where a pool's slots lie."""

    group: PairGroup
    table: int
    start: int  # Within that table.

    def among_all(self, topology: Topology) -> int:
        """Its start within all the scene's slots."""
        return int(topology.contact_sets[self.table].slots.start + self.start)


class _Move(NamedTuple):
    """From one filling of a pool to another."""

    pool: Array  # The new one.
    former: Array  # (capacity,) the entry that each pair had, or -1.
    in_use: Sparse  # The entries that either has filled.


def _places(topology: Topology) -> Iterator[_Place]:
    for table, contacts in enumerate(topology.contact_sets):
        for group, slots in zip(contacts.groups, contacts.spans, strict=True):
            if group.capacity is not None:
                yield _Place(group, table, slots.start)


def _pair_in(entry: Array) -> Array:
    """Whether or not it is a guest."""
    return where(entry < 0, ~entry, entry)


def _near_pairs(model: Model, group: PairGroup, shapes: Placements, margin: Array) -> Array:
    assert group.capacity is not None
    pairs, capacity = model.topology.pairs.of(group), group.capacity
    # Balls around the shapes, and around wherever they may go, rule out most pairs cheaply.
    radii = shapes.ball + margin / 2
    is_bounded = not traits_of(group.kinds)[1].is_bottomless
    is_round = traits_of(group.kinds)[0].is_ball

    def visit(pool: _Filling, index: Array, first: Array, second: Array) -> _Filling:
        def test(balls_meet: Array, pool: _Filling) -> _Filling:
            a, b = shapes[first], shapes[second]
            if model.topology.is_planar:
                b = with_sides(model, b, second, pairs[:, 1])
            reach = a.travel + b.travel + margin
            close = balls_meet & may_touch(group.kinds, a, b, reach)
            if is_bounded and not is_round:
                close &= boxes_may_touch(a.shape, b.shape, reach)

            def enter(pool: _Filling) -> _Filling:
                pair, count = group.pairs.start + index, in_every_lane(pool[1])
                fits = ~outgrows_sharing(count == capacity)
                return put(pool[0], count, where(close, pair, ~pair)), count + fits

            return when(in_any_lane(close), enter, pool)

        if not is_bounded:
            return test(np.True_, pool)
        (a, reach_a), (b, reach_b) = (take((shapes.centre, radii), i) for i in (first, second))
        balls_meet = dot(a - b, a - b) < (reach_a + reach_b) ** 2
        return when(in_any_lane(balls_meet), functools.partial(test, balls_meet), pool)

    empty = jnp.full(capacity + 1, VACANT, np.int32), jnp.int32(0)
    return fold(visit, empty, np.column_stack([indices(range(len(pairs))), pairs]))[0]


def _move(old: Array, new: Array) -> _Move:
    capacity = len(old) - 1
    strides = indices(2 ** np.arange(capacity.bit_length())[::-1])

    def find(entry: Array) -> Array:
        pair = take(new, entry)

        def bisect(place: Array, stride: Array) -> Array:
            further = jnp.minimum(place + stride, capacity - 1)
            return where(_pair_in(take(old, further)) <= pair, further, place)

        place = fold(bisect, jnp.int32(0), strides)
        return where((take(old, place) == pair) & (pair >= 0) & (pair != VACANT), place, -1)

    in_use = Sparse.of(((old != VACANT) | (new != VACANT))[:-1])
    return _Move(new, collect(find, capacity, only=in_use, blank=placeholder), in_use)


def _parting_with_guests(pool: Array) -> _Move:
    def keep(found: tuple[Array, ...], entry: Array) -> tuple[Array, ...]:
        return *put(found[:2], found[2], (take(pool, entry), entry)), found[2] + 1

    capacity, is_filled = len(pool) - 1, pool[:-1] != VACANT
    empty = jnp.full_like(pool, VACANT), jnp.full(capacity, -1, np.int32), jnp.int32(0)
    own, former, _ = fold(keep, empty, capacity, only=is_filled & (pool[:-1] >= 0))
    return _Move(put(own, capacity, pool[-1]), former, Sparse.of(is_filled))


def _moved(rows: T, start: int, group: PairGroup, move: _Move) -> T:
    """A pool's slots, from `start` on, follow their pairs. Those of a new pair get zeros."""
    count = slots_of(group.kinds)

    def fetch(entry: Array) -> Any:
        former = take(move.former, entry)
        first = start + count * jnp.maximum(former, 0)
        own = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, first, count), rows)
        return jax.tree.map(lambda x: where(former < 0, jnp.zeros_like(x), x), own)

    fetched = collect(fetch, len(move.former), only=move.in_use, blank=placeholder)
    return move.in_use.fold(
        lambda x, entry: put(x, start + count * entry, take(fetched, entry)), rows
    )


def _rearranged(topology: Topology, memory: Memory, moves: list[_Move]) -> Memory:
    kept = {name: list(getattr(memory, name)) for name in _OF_SLOTS}
    turning = dict(zip(topology.turning_slots, topology.tables_of("turning"), strict=True))
    for (group, table, start), move in zip(_places(topology), moves, strict=True):

        def moved(rows: Array) -> Array:
            return _moved(rows, start, group, move)

        for name, tables in kept.items():
            if name == "contact_jolts":  # Only a run that keeps books has any.
                tables[table] = when(memory.jolts.step > 0, moved, tables[table])
            elif tables:
                tables[table] = moved(tables[table])
        if start in (slots := topology.turning_slots.get(table, ())):
            loads, first = kept["loads"], int(np.searchsorted(slots, start))
            loads[turning[table]] = _moved(loads[turning[table]], first, group, move)
    fields: dict[str, Any] = {name: tuple(tables) for name, tables in kept.items()}
    return memory._replace(pools=tuple(move.pool for move in moves), **fields)


def refill(model: Model, pose: Pose, twist: Array, memory: Memory, margin: Array) -> Memory:
    """With the pairs that may meet in the coming step, and what is remembered of each."""
    topology = model.topology
    if not topology.pools:
        return memory
    model, pose, twist, margin = jax.lax.stop_gradient((model, pose, twist, margin))
    shapes, margin = place_all(model, pose, twist, None), margin + given(model.berth, 0.0)
    pools = (_near_pairs(model, group, shapes, margin) for group in topology.pools)
    return _rearranged(topology, memory, list(map(_move, memory.pools, pools)))


def with_pools_of(memory: Memory, refilled: Memory) -> Memory:
    """Once the old arrangement is let go, a kernel makes the new one in its place."""
    return memory._replace(**{name: getattr(refilled, name) for name in ("pools", *_OF_SLOTS)})


def without_guests(topology: Topology, memory: Memory) -> Memory:
    return _rearranged(topology, memory, list(map(_parting_with_guests, memory.pools)))


def slots_without_guests(topology: Topology, memory: Memory, rows: T) -> T:
    """The same for arrays with a row for each of the scene's slots, and zeros where it is idle."""
    for place, pool in zip(_places(topology), memory.pools, strict=True):
        rows = _moved(rows, place.among_all(topology), place.group, _parting_with_guests(pool))
    return rows


def pairs_in_slots(topology: Topology, memory: Memory) -> Array:
    pairs = jnp.asarray(topology.pair_of_slot)
    for place, pool in zip(_places(topology), memory.pools, strict=True):
        own = jnp.repeat(pool[:-1], slots_of(place.group.kinds))
        pairs = put(pairs, place.among_all(topology), own)
    return pairs


def overflows(memory: Memory) -> Array:
    return jnp.array([pool[-1] != VACANT for pool in memory.pools], bool).any()
