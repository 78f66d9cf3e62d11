"""The shapes as they move, and cheap tests of whether two may touch within a step."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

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
    join,
    linear,
    matmul,
    norm,
    where,
)
from jaxsim._model.shapes import Kinds, traits_of
from jaxsim._model.stacking import indices
from jaxsim._model.types import Model
from jaxsim._physics.collision import Placed
from jaxsim._physics.dynamics.drift import wobble
from jaxsim._physics.loops import collect, fill, take


class Moving(NamedTuple):
    """A shape, and the motion of the body that carries it."""

    shape: Placed
    pivot: Array  # (3,) the centre of mass.
    twist: Array  # (6,)
    bend: Array  # (6,) the body's acceleration while no force acts.
    extent: Array  # () m, the radius of a ball around the shape.
    travel: Array  # () m, a bound on how far its surface advances in a step.
    arm: Array  # () m, a bound on its core's distance from the pivot.

    def velocity(self, points: Array) -> Array:
        return linear(self.twist) + cross(angular(self.twist), points - self.pivot)

    def acceleration(self, points: Array) -> Array:
        spin, arm = angular(self.twist), points - self.pivot
        return linear(self.bend) + cross(angular(self.bend), arm) + cross(spin, cross(spin, arm))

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


def relative_travel(kinds: Kinds, a: Moving, b: Moving, dt: Array) -> Array:
    """m, a bound on how far a gap closes in a step. It does not allow for an impact."""
    velocity, spin = (
        a.velocity(a.shape.centre) - b.velocity(a.shape.centre),
        angular(a.twist - b.twist),
    )
    speed = norm(velocity)
    if kinds[1] == "halfspace":
        speed = jnp.maximum(-dot(velocity, b.shape.axes[:, 1]), 0)
    return 1.25 * dt * (speed + norm(spin) * (a.extent - a.shape.radius))


def shifts_of(a: Moving, b: Moving, dt: Array) -> Callable[[Array], Array]:
    """For an `Outlook`."""
    return lambda points: dt * (a.velocity(points) - b.velocity(points))


@dataclasses.dataclass(frozen=True)
class Placements:
    """All the shapes. What only a pair that is near needs is left with the bodies until then."""

    model: Model
    centre: Array  # (S, 3)
    travel: Array  # (S,)
    # The radii of the ball and the rod that hold each through the step, and that rod's direction.
    ball: Array
    girth: Array
    spine: Array  # (S, 3)
    turn: Array  # (B, 3, 3)
    position: Array  # (B, 3)
    twist: Array  # (B, 6)
    bend: Array  # (B, 6)

    def __getitem__(self, index: Array) -> Moving:
        """One shape, without its sides."""
        topology, shapes = self.model.topology, self.model.shapes.rows
        shape, owner = take((shapes, indices([own.body for own in topology.shapes])), index)
        centre, travel = take((self.centre, self.travel), index)
        motion = take((self.position, self.twist, self.bend), owner)
        placed = Placed.turned(shape, motion[0], take(self.turn, owner))._replace(centre=centre)
        return Moving(placed, *motion, shape.corner + shape.radius, travel, shape.swing)


def place_all(model: Model, pose: Pose, twist: Array, bends: Array | None) -> Placements:
    """`bends` (B, 6) are those of the bodies in trees."""
    topology = model.topology
    owners = indices([shape.body for shape in topology.shapes])

    forest, bends = topology.forest, jnp.zeros_like(twist) if bends is None else bends

    def axes(body: Array) -> Array:
        return spatial.matrix(take(pose.rotation, body))

    def speeds(body: Array) -> Array:
        return jnp.array([norm(part(take(twist, body))) for part in (linear, angular)])

    def wobbling(body: Array) -> Array:
        own, rotation, motion = take((model.bodies, pose.rotation, twist), body)
        return join(jnp.zeros_like(linear(motion)), wobble(own, rotation, angular(motion)))

    def place(index: Array) -> tuple[Array, ...]:
        shape, owner = take((model.shapes.rows, owners), index)
        position, turn, (speed, spin) = take((pose.position, turns, paces), owner)
        travel = 1.25 * model.dt * (speed + spin * shape.swing)
        bounds = (
            shape.corner + shape.radius + travel,
            shape.girth + travel,
            apply(turn, shape.spine),
        )
        return Placed.turned(shape, position, turn).centre, travel, *bounds

    shaped, size = np.unique(owners), topology.dimensions
    turns = fill(axes, placeholder((len(twist), size, size), twist.dtype), shaped)
    moving = indices(np.intersect1d(shaped, forest.bodies_of("dynamic", "kinematic")))
    paces = fill(speeds, jnp.zeros_like(twist[:, :2]), moving)
    if not topology.is_planar:
        bends = fill(wobbling, bends, indices(np.intersect1d(shaped, forest.loose)))
    centre, travel, ball, girth, spine = collect(place, len(owners))
    return Placements(model, centre, travel, ball, girth, spine, turns, pose.position, twist, bends)


def with_sides(model: Model, own: Moving, index: Array, among: np.ndarray) -> Moving:
    """The shape `index`, with as many sides as any has that it is `among`."""
    most = max(model.topology.shapes[shape].sides for shape in np.unique(among))
    sides = jax.tree.map(lambda x: x[:most], take(model.shapes.sides, index))
    return own._replace(shape=own.shape._replace(sides=sides))


def boxes_may_touch(a: Placed, b: Placed, reach: Array) -> Array:
    """Whether no face of the box around either has the other more than `reach` outside it."""
    turn = jnp.abs(matmul(b.axes.T, a.axes))
    off_a = jnp.abs(a.to_local(b.centre)) - a.half - apply(turn.T, b.half)
    off_b = jnp.abs(b.to_local(a.centre)) - b.half - apply(turn, a.half)
    return jnp.append(off_b, off_a).max() < reach + a.radius + b.radius


def may_touch(kinds: Kinds, a: Moving, b: Moving, reach: Array) -> Array:
    """A ball around a against b's box and, before a search, box against box."""
    apart, (first, second) = a.shape.centre - b.shape.centre, traits_of(kinds)
    if kinds[1] == "heightfield":  # Box against box, of which the field's has no bottom.
        widths = apply(jnp.abs(matmul(b.shape.axes.T, a.shape.axes)), a.shape.half)
        local = b.shape.to_local(a.shape.centre)
        local = where(np.array([False, True, False]), local, jnp.abs(local))
        return (local - widths - b.shape.half).max() < reach + a.shape.radius
    if kinds[1] == "halfplane":
        normal = apply(b.shape.axes, b.shape.outline.normal[0])
        apart = jnp.maximum(dot(apart, normal), 0)[None]
    elif kinds[1] == "halfspace":
        apart = jnp.maximum(dot(apart, b.shape.axes[:, 1]), 0)[None]
    elif not second.is_ball:
        apart = jnp.abs(b.shape.to_local(a.shape.centre)) - b.shape.half
        apart = where(apart > 0, apart, 0.0)
    close = dot(apart, apart) < (a.extent + b.shape.radius + reach) ** 2
    if first.is_ball or not (first.is_searched or second.is_searched or kinds[1] == "halfspace"):
        return close
    if kinds[1] == "halfspace":
        widths = apply(jnp.abs(matmul(b.shape.axes.T, a.shape.axes)), a.shape.half)
        return close & (b.shape.to_local(a.shape.centre)[1] - widths[1] < reach + a.shape.radius)
    return close & boxes_may_touch(a.shape, b.shape, reach)
