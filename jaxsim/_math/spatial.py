"""Vectors and rotations, in space or in the plane. The lengths of the arrays say which.

|           | Vector | Angular vector | Rotation                    |
|-----------|--------|----------------|-----------------------------|
| In space  | 3      | 3              | a quaternion, (x, y, z, w)  |
| In plane  | 2      | 1              | (cosine, sine, whole angle) |

Every function takes NumPy or JAX arrays and answers in kind, so a scene's derived quantities are
plain float64 at load and traced only where a parameter reaches them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

Array = Any  # A NumPy array, a JAX array or tracer, or a Python number.

_NUMPYS = frozenset((np.ndarray, np.float64, np.bool_, float, int, bool))
# The other two axes, in cyclic order.
_NEXT, _LAST = np.array([1, 2, 0], np.int32), np.array([2, 0, 1], np.int32)


# These are functions because JAX remembers the type it gave a NumPy array by the array's identity:
# a 64-bit constant that one precision has seen breaks tracing in the other.
def identity() -> Array:
    return np.array([0.0, 0.0, 0.0, 1.0])


def y_axis() -> Array:
    return np.array([0.0, 1.0, 0.0])


def z_axis() -> Array:
    return np.array([0.0, 0.0, 1.0])


def namespace(*arrays: Any) -> Any:
    """`jax.numpy` if any of the (nested) arguments is JAX's, and otherwise `numpy`."""
    if _NUMPYS.issuperset(map(type, arrays)):  # Building a scene asks this thousands of times.
        return np
    return jnp if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(arrays)) else np


def array(items: Any) -> Array:
    return namespace(items).asarray(items, dtype=float)


def where(condition: Array, if_true: Array, if_false: Array) -> Array:
    return namespace(condition, if_true, if_false).where(condition, if_true, if_false)


def dot(u: Array, v: Array) -> Array:
    return (u * v).sum(axis=-1)


def left(v: Array) -> Array:
    """A vector in the plane, turned a quarter turn counter-clockwise."""
    return namespace(v).stack([-v[..., 1], v[..., 0]], axis=-1)


def cross(u: Array, v: Array) -> Array:
    match u.shape[-1], v.shape[-1]:
        case 2, 2:
            return dot(left(u), v)[..., None]
        case 1, 1:
            return 0 * u * v
        case 1, 2:
            return u * left(v)
    if namespace(u, v) is np:  # NumPy's own is slow for short vectors, of which loading has many.
        return u[..., _NEXT] * v[..., _LAST] - u[..., _LAST] * v[..., _NEXT]
    return jnp.cross(u, v)


def join(*parts: Array) -> Array:
    return namespace(parts).concatenate(parts, axis=-1)


def linear(twist: Array) -> Array:
    """The first part of a velocity and a spin, or of a force and a torque, joined in one vector."""
    return twist[..., : twist.shape[-1] // 3 + 1]


def angular(twist: Array) -> Array:
    return twist[..., twist.shape[-1] // 3 + 1 :]


# Products are written as sums because a GPU would round `@` to TF32.
def apply(matrix: Array, vector: Array) -> Array:
    return dot(matrix, vector[..., None, :])


def apply_transposed(matrix: Array, vector: Array) -> Array:
    return (matrix * vector[..., :, None]).sum(axis=-2)


def matmul(first: Array, second: Array) -> Array:
    return (first[..., :, :, None] * second[..., None, :, :]).sum(axis=-2)


def diagonal(matrix: Array) -> Array:
    # JAX's own picks its method by platform, which the fused kernel has no rule for.
    return where(np.eye(len(matrix), dtype=bool), matrix, 0.0).sum(axis=-1)


def _is_negligible(squared: Array) -> Array:
    # Below this the derivative of the root overflows. Written so that NaN is not negligible.
    return squared <= float(np.finfo(squared.dtype).tiny) ** 0.6


def norm(v: Array) -> Array:
    """Length along the last axis, with zero gradient at the zero vector."""
    if v.shape[-1] == 1:
        return where(v == 0, 0.0, abs(v))[..., 0]
    squared = dot(v, v)
    zero = _is_negligible(squared)
    return where(zero, 0.0, namespace(v).sqrt(where(zero, 1.0, squared)))


def longest(vectors: Array) -> Array:
    """The greatest `norm`, for one root. Unlike that, it has no gradient at zero."""
    return namespace(vectors).sqrt(dot(vectors, vectors).max())


def unit(v: Array, fallback: Array = (0, 1, 0)) -> Array:
    """The direction of `v`, or `fallback` if it has none."""
    squared = dot(v, v)[..., None]
    zero = _is_negligible(squared)
    scale = 1 / namespace(v).sqrt(where(zero, 1.0, squared))
    return where(zero, np.array(fallback[: v.shape[-1]], squared.dtype), v * scale)


def divide(numerator: Array, denominator: Array, usable: Array) -> Array:
    """The quotient where `usable`, and elsewhere zero with zero gradient."""
    return where(usable, numerator / where(usable, denominator, 1.0), 0.0)


def clip(x: Array, low: Array, high: Array) -> Array:
    """Like NumPy's, but keeps the whole derivative of a value that lies exactly on a bound."""
    return where(x < low, low, where(x > high, high, x))


def minmod(x: Array, y: Array) -> Array:
    """The one nearer to zero, or zero if their signs differ."""
    return where(x * y > 0, where(abs(x) < abs(y), x, y), 0.0)


def angle_of(y: Array, x: Array) -> Array:
    """`arctan2`, with zero gradient at the origin."""
    return namespace(y, x).arctan2(y, where((x == 0) & (y == 0), 1.0, x))


def nearest_turn(angle: Array, reference: Array) -> Array:
    """`angle` plus the whole turns that bring it nearest to `reference`."""
    turns = namespace(angle, reference).round((reference - angle) / (2 * np.pi))
    return angle + 2 * np.pi * turns


def _quaternion(vector: Array, scalar: Array) -> Array:
    return namespace(vector, scalar).concatenate([vector, scalar[None]])


def in_plane(angle: Array) -> Array:
    """The rotation in the plane by `angle` radians, counter-clockwise."""
    xp = namespace(angle)
    return xp.stack([xp.cos(angle), xp.sin(angle), angle * 1.0])


def is_planar(rotation: Array) -> bool:
    return bool(rotation.shape[-1] == 3)


def compose(p: Array, q: Array) -> Array:
    """The rotation `q`, then `p`."""
    if is_planar(p):
        return join(rotate(p, q[:2]), p[2:] + q[2:])
    vector = p[3] * q[:3] + q[3] * p[:3] + cross(p[:3], q[:3])
    return _quaternion(vector, p[3] * q[3] - dot(p[:3], q[:3]))


def inverse(q: Array) -> Array:
    return join(q[:1], -q[1:]) if is_planar(q) else join(-q[:3], q[3:])


def rotate(q: Array, v: Array) -> Array:
    if is_planar(q):
        return q[0] * v + q[1] * left(v)
    twice = 2 * cross(q[:3], v)
    return v + q[3] * twice + cross(q[:3], twice)


def matrix(q: Array) -> Array:
    """The rotation matrix: its columns are the rotated axes."""
    if is_planar(q):
        return namespace(q).stack([q[:2], left(q[:2])], axis=1)
    twice = q[:3] + q[:3]
    squares, products, turns = twice * q[:3], twice[_NEXT] * q[_LAST], twice * q[3]
    parts = [1 - squares[_NEXT] - squares[_LAST], products + turns, products - turns]
    return namespace(q).concatenate(parts)[np.array([[0, 8, 4], [5, 1, 6], [7, 3, 2]])]


def about(axis: Array, angle: Array) -> Array:
    """The rotation by `angle` radians about a unit axis."""
    xp = namespace(angle)
    return _quaternion(axis * xp.sin(angle / 2), xp.cos(angle / 2))


def from_z(axis: Array) -> Array:
    """A rotation that takes +Z to the unit vector `axis`."""
    # The shortest arc is singular at -Z, so the lower half goes there first, by a half turn.
    lower = axis[2] < 0
    upper = where(lower, -axis, axis)
    arc = unit(_quaternion(cross(z_axis(), upper), 1 + upper[2]), identity())
    return where(lower, compose(arc, np.array([1.0, 0.0, 0.0, 0.0])), arc)


def tangent_between(apart: Array, growth: Array) -> tuple[Array, Array]:
    """The direction and length of a rope from one circle to another, whose centre is `apart`.

    A radius is positive if the rope goes round it clockwise, and `growth` is the second less the
    first. Circles too close for such a tangent give it no length.
    """
    squared = dot(apart, apart) - growth**2
    none = _is_negligible(squared)
    length = where(none, 0.0, namespace(squared).sqrt(where(none, 1.0, squared)))
    return unit(length[..., None] * apart + growth * left(apart), (0, 0)), length


class Pose(NamedTuple):
    position: Array  # m
    rotation: Array

    def point(self, local: Array) -> Array:
        return self.position + rotate(self.rotation, local)

    def then(self, local: Pose) -> Pose:
        """The pose of a frame that has the pose `local` within this one."""
        return Pose(self.point(local.position), compose(self.rotation, local.rotation))

    def inverse(self) -> Pose:
        back = inverse(self.rotation)
        return Pose(-rotate(back, self.position), back)


def origin(dimensions: int = 3) -> Pose:
    return Pose(np.zeros(dimensions), identity() if dimensions == 3 else in_plane(0.0))


def twist_at(twist: Array, offset: Array) -> Array:
    """The same rigid motion, with the velocity of the point at `offset` from the present one."""
    return join(linear(twist) + cross(angular(twist), offset), angular(twist))


def wrench_from(wrench: Array, offset: Array) -> Array:
    """A wrench (..., 6) that is given about the point at `offset`, about the present point."""
    return join(linear(wrench), angular(wrench) + cross(offset, linear(wrench)))


def by_vector(turn: Array) -> Array:
    """The rotation by the length of an angular vector, in radians, about its direction."""
    if len(turn) == 1:
        return in_plane(turn[0])
    half, xp = norm(turn) / 2, namespace(turn)
    scale = where(half > 0, divide(xp.sin(half), half, half > 0), 1.0) / 2
    return _quaternion(scale * turn, xp.cos(half))


def as_vector(rotation: Array) -> Array:
    """The inverse of `by_vector` in space, with a length of at most π."""
    vector = where(rotation[3] < 0, -rotation[:3], rotation[:3])
    sine, cosine = norm(vector), abs(rotation[3])
    return 2 * vector * where(sine > 0, divide(angle_of(sine, cosine), sine, sine > 0), 1.0)


def whitening(matrix: Array, inverse: Callable[[int, Array], Array]) -> Array:
    """The lower triangle G with GᵀG = `matrix`⁻¹, of which only the upper triangle is read.

    `inverse(k, pivot)` is the reciprocal of each pivot in turn, or 0 to leave that row out.
    """
    size, xp = len(matrix), namespace(matrix)
    rest = xp.concatenate([xp.triu(matrix), xp.eye(size, dtype=matrix.dtype)], axis=1)
    rows = []
    for k in range(size):
        scale, row = inverse(k, rest[k, k]), rest[k]
        rest = rest - where(np.arange(size) > k, scale * row[:size], 0.0)[:, None] * row
        rows.append(row[size:] * where(scale == 0, 0.0, xp.sqrt(where(scale == 0, 1.0, scale))))
    return xp.stack(rows)


def spin_of(inertia: Array, momentum: Array) -> Array:
    """That has this angular momentum. Point masses in a line get no spin of their own about it."""
    least = np.finfo(momentum.dtype).eps ** 0.5 * diagonal(inertia).sum()
    factor = whitening(inertia, lambda _, pivot: divide(1.0, pivot, pivot > least))
    return apply_transposed(factor, apply(factor, momentum))
