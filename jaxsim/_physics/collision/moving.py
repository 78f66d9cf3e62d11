"""The shapes as they move, and cheap tests of whether two may touch within a step."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import (
    Array,
    Pose,
    angular,
    apply,
    cross,
    dot,
    linear,
    matmul,
    norm,
    where,
)
from jaxsim._model.shapes import Kinds, is_continuous
from jaxsim._model.topology import indices
from jaxsim._model.types import Model
from jaxsim._physics.collision import Placed
from jaxsim._physics.dynamics.bodies import Mobility, angular_momentum
from jaxsim._physics.loops import collect, take


class Moving(NamedTuple):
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


def place_all(model: Model, pose: Pose, twist: Array, mobility: Mobility | None) -> Moving:
    """A row for each shape, without its sides. Without `mobility`, nothing spins up."""
    topology = model.topology
    owners = indices([shape.body for shape in topology.shapes])

    def place(index: Array) -> Moving:
        shape, owner = take((model.shapes._replace(sides=None, hulls=None), owners), index)
        body, (position, rotation), own = take((model.bodies, pose, twist), owner)
        placed, spin = Placed.of(shape, Pose(position, rotation)), angular(own)
        spin_up = jnp.zeros_like(spin)
        if mobility is not None and not topology.is_planar:
            torque = cross(angular_momentum(body, rotation, spin), spin)
            spin_up = apply(take(mobility, owner).angular, torque)
        travel = 1.25 * model.dt * (norm(linear(own)) + norm(spin) * shape.swing)
        arm = shape.swing if is_continuous(topology.shapes) else None
        return Moving(placed, position, own, spin_up, shape.corner + shape.radius, travel, arm)

    return collect(place, len(owners))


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
    if kinds[1] == "halfspace":
        widths = apply(jnp.abs(matmul(b.shape.axes.T, a.shape.axes)), a.shape.half)
        return close & (b.shape.to_local(a.shape.centre)[1] - widths[1] < reach)
    return close & boxes_may_touch(a.shape, b.shape, reach)
