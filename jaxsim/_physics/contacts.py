"""Turns the pairs of shapes that are near each other into rows."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim import _spatial as spatial
from jaxsim._fused import placeholder
from jaxsim._model.shapes import SLOTS, Kinds, is_continuous
from jaxsim._model.topology import ContactSet, PairGroup, indices
from jaxsim._model.types import Memory, Model
from jaxsim._physics.bodies import Mobility, angular_momentum
from jaxsim._physics.collision import Outlook, Placed, Solid, Touch, collide, separation, solid
from jaxsim._physics.loops import collect, fold, put, take, when
from jaxsim._physics.rows import Gaps, Jacobian, Rows
from jaxsim._physics.tolerances import Tolerances
from jaxsim._spatial import (
    Array,
    Pose,
    angular,
    apply,
    cross,
    divide,
    dot,
    linear,
    norm,
    unit,
    where,
)

# Tangents are built across one of these. They are oblique, so that the switch between them, which
# costs a warm start, does not fall on a level floor or an upright wall.
_OBLIQUE = np.array([[0.6, 0.48, 0.64], [0.8, -0.36, -0.48]], np.float32)

_DEPTH = 0.25  # Of the balls inside two shapes: how far a continuous one may sink in unseen.


class _Moving(NamedTuple):
    """A shape, and the motion of the body that carries it."""

    shape: Placed
    pivot: Array  # (3,) the centre of mass.
    twist: Array  # (6,)
    spin_up: Array  # (3,) rad/s², of the free body.
    extent: Array  # () m, the radius of a ball around the shape.
    travel: Array  # () m, a bound on how far its surface advances in a step.
    arm: Array | None  # () m, a bound on its core's distance from the pivot, if any is continuous.

    def velocity(self, points: Array) -> Array:
        return linear(self.twist) + cross(angular(self.twist), points - self.pivot)

    def acceleration(self, points: Array) -> Array:
        spin, arm = angular(self.twist), points - self.pivot
        return cross(self.spin_up, arm) + cross(spin, cross(spin, arm))

    def passing(self, points: Array, rates: Array, dt: Array) -> Array:
        """What points add to their acceleration by moving at `rates`, rather than with the body."""
        # One that crosses the shape in a step says nothing about that step.
        steady = norm(rates - linear(self.twist)) * dt < self.extent / 2 + self.travel
        return cross(
            angular(self.twist), where(steady[:, None], rates - self.velocity(points), 0.0)
        )

    def rate(self) -> Placed:
        turning = cross(angular(self.twist), self.shape.axes.T).T
        still = jax.tree.map(jnp.zeros_like, self.shape)
        return still._replace(centre=self.velocity(self.shape.centre), axes=turning)


class _Slots(NamedTuple):
    jacobian: Jacobian
    gap: Array
    bend: Array
    near: Array
    horizon: Array | None = None


def find_contacts(
    model: Model, pose: Pose, twist: Array, mobility: Mobility, memory: Memory, small: Tolerances
) -> list[Gaps]:
    """One `Gaps` for each of the topology's contact sets."""
    sets = model.topology.contact_sets
    if not sets:
        return []
    found = _collide_all(model, pose, twist, mobility, memory.broken, small.margin, small.skin)
    return [
        Gaps(
            Rows.between(model, contacts.bodies, contacts.jointed, slots.jacobian),
            slots.gap,
            slots.bend,
            slots.near,
            jax.tree.map(lambda values: values[contacts.slots], model.surfaces),
            sliding,
            slots.horizon,
        )
        for contacts, slots, sliding in itertools.zip_longest(sets, found, memory.sliding)
    ]


@jax.jit
def _collide_all(
    model: Model,
    pose: Pose,
    twist: Array,
    mobility: Mobility,
    broken: Array,
    margin: Array,
    skin: Array,
) -> list[_Slots]:
    topology = model.topology
    owners = indices([shape.body for shape in topology.shapes])
    shapes = collect(
        lambda shape: _place(model, pose, twist, mobility, shape, take(owners, shape)), len(owners)
    )

    def collide_group(slots: _Slots, group: PairGroup) -> _Slots:
        pairs = topology.pairs[group.pairs.start : group.pairs.stop]
        count = SLOTS[group.kinds]
        table = indices([(i, pair.a, pair.b) for i, pair in enumerate(pairs)])
        freed = _freed([pair.unless_joined_by for pair in pairs], broken)

        is_swept = np.array([any(topology.shapes[i].continuous for i in row[1:]) for row in table])

        def whole(side: int, index: Array) -> _Moving:
            most = max(topology.shapes[shape].sides for shape in table[:, 1 + side])
            sides = jax.tree.map(lambda x: x[:most], take(model.shapes.sides, index))
            own = take(shapes, index)
            return own._replace(shape=own.shape._replace(sides=sides))

        def visit(slots: _Slots, pair: Array, first: Array, second: Array) -> _Slots:
            a, b = take(shapes, first), take(shapes, second)
            reach = a.travel + b.travel + margin
            close = _may_touch(group.kinds, a, whole(1, second) if topology.is_planar else b, reach)

            def solids(a: Placed, b: Placed) -> tuple[Solid, Solid]:
                return solid(model, table[:, 1], first, a), solid(model, table[:, 2], second, b)

            def find(slots: _Slots) -> _Slots:
                a, b = whole(0, first), whole(1, second)
                shift = jax.lax.stop_gradient(model.dt * linear(a.twist - b.twist))
                outlook = Outlook(shift, 2 * skin, reach)
                found = _pair_rows(group.kinds, a, b, solids, outlook, model.dt)
                horizon = slots.horizon
                if is_swept.any() and group.kinds[1] != "halfspace":
                    own = _horizon(a, b, *solids(a.shape, b.shape), found, skin, model.dt)
                    horizon = where(take(is_swept, pair) & (own < horizon), own, horizon)
                slots = put(slots._replace(horizon=None), group.first_slot + count * pair, found)
                return slots._replace(horizon=horizon)

            return when(close, find, slots)

        return fold(visit, slots, table, only=freed)

    return [
        functools.reduce(collide_group, contacts.groups, _no_slots(model, contacts, twist))
        for contacts in topology.contact_sets
    ]


def _freed(joints: list[tuple[int, ...]], broken: Array) -> Array | None:
    """Which pairs no longer have an intact joint that keeps them from colliding."""
    most = max(map(len, joints))
    if most == 0:
        return None
    padded = indices([[*own, *[len(broken)] * (most - len(own))] for own in joints])
    return jnp.append(broken, True)[padded].all(axis=1)


def _no_slots(model: Model, contacts: ContactSet, twist: Array) -> _Slots:
    def unset(*shape: int) -> Array:
        return placeholder((len(contacts.bodies), *shape), twist.dtype)

    near = jnp.zeros(len(contacts.bodies), bool)
    size, turns = linear(twist).shape[1], angular(twist).shape[1]
    jacobian = Jacobian(unset(size, size), unset(2, size, turns))
    horizon = jnp.full((), np.inf, twist.dtype) if is_continuous(model.topology.shapes) else None
    return _Slots(jacobian, unset(), unset(size), near, horizon)


def _place(
    model: Model, pose: Pose, twist: Array, mobility: Mobility, index: Array, owner: Array
) -> _Moving:
    shape = take(model.shapes._replace(sides=None, hulls=None), index)
    body, (position, rotation), own, inverse = take((model.bodies, pose, twist, mobility), owner)
    placed, spin = Placed.of(shape, Pose(position, rotation)), angular(own)
    spin_up = jnp.zeros_like(spin)
    if not model.topology.is_planar:
        spin_up = apply(inverse.angular, cross(angular_momentum(body, rotation, spin), spin))
    travel = 1.25 * model.dt * (norm(linear(own)) + norm(spin) * shape.swing)
    arm = shape.swing if is_continuous(model.topology.shapes) else None
    return _Moving(placed, position, own, spin_up, shape.corner + shape.radius, travel, arm)


def _frames(normal: Array) -> Array:
    """Each slot's normal and tangents, as rows."""
    if normal.shape[-1] == 2:
        return jnp.stack([normal, spatial.left(normal)], axis=1)
    aslant = jnp.abs(dot(normal, _OBLIQUE[0]))[:, None] < 0.9
    tangent = unit(cross(normal, where(aslant, _OBLIQUE[0], _OBLIQUE[1])))
    return jnp.stack([normal, tangent, cross(normal, tangent)], axis=1)


def _may_touch(kinds: Kinds, a: _Moving, b: _Moving, reach: Array) -> Array:
    """The broad phase: a ball around a against b's box and, before a search, box against box."""
    apart = a.shape.centre - b.shape.centre
    if kinds[1] == "halfplane":
        normal = apply(b.shape.axes, b.shape.outline.normal[0])
        apart = jnp.maximum(dot(apart, normal), 0)[None]
    elif kinds[1] == "halfspace":
        apart = jnp.maximum(dot(apart, b.shape.axes[:, 1]), 0)[None]
    elif kinds[1] not in ("sphere", "disc"):
        apart = jnp.abs(b.shape.to_local(a.shape.centre)) - b.shape.half
        apart = where(apart > 0, apart, 0.0)
    close = dot(apart, apart) < (a.extent + b.shape.radius + reach) ** 2
    if kinds[0] == "sphere" or {"hull", "cylinder"}.isdisjoint(kinds):
        return close
    turn = jnp.abs(spatial.matmul(b.shape.axes.T, a.shape.axes))
    local, widths = b.shape.to_local(a.shape.centre), apply(turn, a.shape.half)
    if kinds[1] == "halfspace":
        return close & (local[1] - widths[1] < reach)
    off_a = jnp.abs(a.shape.to_local(b.shape.centre)) - a.shape.half - apply(turn.T, b.shape.half)
    off = jnp.append(jnp.abs(local) - b.shape.half - widths, off_a)
    return close & (off.max() < reach + a.shape.radius)


def _pair_rows(
    kinds: Kinds,
    a: _Moving,
    b: _Moving,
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


def _horizon(
    a: _Moving, b: _Moving, first: Solid, second: Solid, found: _Slots, skin: Array, dt: Array
) -> Array:
    """How long a pair may move before it must be looked at again.

    Its slots may not be where it will meet. But the gap along any normal bounds the distance, so
    sliding may just close that, and turning may go a little deeper.
    """
    nearest = where(found.near, found.gap, np.inf).argmin()
    normal = take(found.jacobian.linear[:, 0], nearest)
    gap, depth = separation(first, second, normal), _DEPTH * (first.inner + second.inner)
    sliding = dot(normal, linear(b.twist - a.twist))
    turning, unturned = 0.0, gap
    for own, whole, way in ((a, first, -normal), (b, second, normal)):
        rate = norm(cross(angular(own.twist), normal)) * own.arm
        most = own.arm - dot(way, whole.support(way) - own.pivot)  # That any turn could add.
        turning, unturned = turning + rate, unturned - where(rate > 0, most, 0.0)

    def time(room: Array, speed: Array) -> Array:
        soon = (speed > 0) & (speed * dt > room)
        return where(soon, divide(room, speed, soon), np.inf)

    wait = time(where(gap > 0, gap, 0.0) + depth, sliding + turning)
    however_turned = where(unturned + depth > 0, time(unturned + depth, sliding), 0.0)
    wait = where(however_turned > wait, however_turned, wait)
    closes = (gap > skin) & (sliding * dt > gap + depth)
    return where(closes & (time(gap, sliding) < wait), time(gap, sliding), wait)
