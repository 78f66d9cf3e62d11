"""Mass, centre of mass and inertia, from a body's shapes unless it states them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim._description import Body, Findings, Shape
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, dot, matmul


class MassProperties(NamedTuple):
    mass: Array
    centre: Array  # (3,) body frame.
    spread: Array  # (3, 3) m²: inertia per unit mass, about the centre, body axes.
    size: Array  # m: the radius of gyration about the centre, or a nominal one for a point.


def turned(rotation: Array, tensor: Array) -> Array:
    axes = spatial.matrix(rotation)
    return matmul(matmul(axes, tensor), axes.T)


def point_spread(offset: Array) -> Array:
    """The inertia of a unit mass at `offset`."""
    return dot(offset, offset) * np.eye(3) - offset[:, None] * offset


def solid_of(shape: Shape) -> tuple[Array, Array, Array]:
    """A shape's volume, and in its body's frame its centroid and its inertia per unit mass."""
    if shape.hull is None:
        volume, moments = shape.traits.bulk(shape.half, shape.radius)
        return volume, shape.pose.position, turned(shape.pose.rotation, moments * np.eye(3))
    volume, centre, spread = shape.solid or shape.hull.solid()
    return volume, shape.pose.point(centre), turned(shape.pose.rotation, spread)


def mass_properties(body: Body, shapes: Sequence[Shape], findings: Findings) -> MassProperties:
    mass: Array = 1.0
    centre: Array = np.zeros(3)
    spread: Array = 0.4 * body.bare_radius**2 * np.eye(3)
    shapes = [x for x in shapes if x.sensor is None and not x.traits.is_bottomless]
    if shapes and any(stated is None for stated in (body.mass, body.centre, body.inertia)):
        weights, centres, spreads = zip(*map(solid_of, shapes), strict=True)
        if body.mass is None and any(shape.density is not None for shape in shapes):
            densities = [0.0 if shape.density is None else shape.density for shape in shapes]
            weights = tuple(map(lambda volume, density: volume * density, weights, densities))
            mass = sum(weights)
            if any(shape.density is None for shape in shapes):
                findings.warn(body.id, "its shapes without a density weigh nothing")
        shares = [weight / sum(weights) for weight in weights] if len(shapes) > 1 else [1.0]
        parts = list(zip(shares, centres, spreads, strict=True))
        centre = sum(share * middle for share, middle, _ in parts)
        spread = sum(share * (own + point_spread(middle - centre)) for share, middle, own in parts)
    elif body.inertia is None and body.kind == "dynamic" and not body.locks_rotation:
        message = (
            f"no shape and no inertia, so it turns like a ball of radius {body.bare_radius:g} m"
        )
        findings.warn(body.id, message)
    mass = mass if body.mass is None else body.mass
    spread = spread if body.inertia is None else body.inertia / spatial.where(mass > 0, mass, 1.0)
    squared = spread[0, 0] if len(spread) == 1 else spread.trace() / 2
    size = spatial.where(squared == 0, body.bare_radius**2, squared) ** 0.5
    return MassProperties(mass, centre if body.centre is None else body.centre, spread, size)
