"""Box against box: the axis of greatest separation, then up to four points.

A slot belongs to one of the four long diagonals of the incident box. Every face has exactly one end
of each, so a corner keeps its slot, and its warm start, while the box tumbles.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import (
    Array,
    apply,
    apply_transposed,
    clip,
    cross,
    divide,
    dot,
    matmul,
    unit,
    where,
)
from jaxsim._physics.collision.rounded import nearest_on_line
from jaxsim._physics.collision.shapes import Placed, Touch, against_plane, choose
from jaxsim._physics.loops import when

_DIAGONALS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]], np.float32)

# Of the smallest half side. Ties within it keep to one choice, so stacked boxes do not flicker.
SLACK = 1e-3
# Of the same. Boxes that overlap by less, across the normal, only brush past each other.
BRUSH = 1e-2
# Edges whose common normal is within 3.6° of a face's are treated as that face, with four points.
_FACE_COSINE = 0.998


def _sign(x: Array) -> Array:
    return where(x < 0, -jnp.ones_like(x), 1.0)


def _best(scores: Array) -> Array:
    """Marks the greatest score."""
    return jnp.arange(scores.size).reshape(scores.shape) == scores.argmax()


def _choose(marked: Array, rows: Array) -> Array:
    return where(marked[:, None], rows, 0.0).sum(axis=0)


def box_box(a: Placed, b: Placed) -> Touch:
    slack = SLACK * jnp.minimum(a.half.min(), b.half.min())
    turn = lax.stop_gradient(matmul(b.axes.T, a.axes))  # a's axes in b's frame.
    shift = lax.stop_gradient(b.to_local(a.centre))
    off_b = jnp.abs(shift) - b.half - apply(jnp.abs(turn), a.half)
    off_a = (
        jnp.abs(apply_transposed(turn, shift)) - a.half - apply_transposed(jnp.abs(turn), b.half)
    )
    on_a = off_a.max() > off_b.max() + slack
    face = _best(where(on_a, off_a, off_b))

    across = cross(np.eye(3, dtype=turn.dtype)[:, None], turn.T[None])  # b's edge × a's edge.
    width_b = dot(jnp.abs(across), b.half)
    width_a = dot(jnp.abs(cross(turn[:, None], np.eye(3, dtype=turn.dtype)[None])), a.half)
    squared = dot(across, across)
    apart = lax.stop_gradient(jnp.abs(dot(across, shift)) - width_a - width_b)
    least = jnp.maximum(off_a.max(), off_b.max()) + slack
    # Gaps are compared by their signed squares, which spares boxes at rest nine roots.
    beats_faces = (squared > 1e-6) & (apart * jnp.abs(apart) > least * jnp.abs(least) * squared)
    face_normal = where(on_a, _choose(face, turn.T), face.astype(turn.dtype))

    def best_edges(_: tuple[Array, ...]) -> tuple[Array, ...]:
        edges = _best(where(beats_faces, apart * jnp.abs(apart) / squared, -np.inf))
        normal = unit(_choose(edges.ravel(), across.reshape(9, 3)))
        wins = jnp.abs(dot(normal, face_normal)) < _FACE_COSINE
        return wins, where(wins, normal, face_normal), edges.any(0), edges.any(1)

    none = np.False_, face_normal, np.zeros(3, bool), np.zeros(3, bool)
    by_edges, normal, *edges = when(beats_faces.any(), best_edges, none)

    def by_face() -> Touch:
        reference, incident = jax.tree.map(lambda x, y: where(on_a, x, y), (a, b), (b, a))
        touch = _face_touch(incident, reference, face, slack)
        return choose(on_a, touch.swapped(), touch)

    touch = lax.cond(by_edges, lambda: _edge_touch(a, b, *edges), by_face)
    # Without this, a box sliding over two flush tiles would trip on the side of the second.
    sideways = jnp.abs(jnp.append(normal, apply_transposed(turn, normal))) < 0.5
    brushes = (sideways & (jnp.append(off_b, off_a) > -slack * (BRUSH / SLACK))).any()
    return touch._replace(valid=touch.valid & ~brushes)


def box_halfspace(a: Placed, b: Placed) -> Touch:
    """The lower end of each diagonal."""
    arms = apply(a.axes, _DIAGONALS * a.half)
    lower = -_sign(dot(arms, b.axes[:, 1]))[:, None] * arms
    return against_plane(a.centre + lower, b.centre, b.axes[:, 1])


def _edge_touch(a: Placed, b: Placed, edge_a: Array, edge_b: Array) -> Touch:
    along_a, along_b = _choose(edge_a, a.axes.T), _choose(edge_b, b.axes.T)
    normal = unit(cross(along_b, along_a))
    normal = normal * _sign(dot(normal, a.centre - b.centre))
    middle_a = a.to_world(where(edge_a, 0.0, -_sign(apply_transposed(a.axes, normal)) * a.half))
    middle_b = b.to_world(where(edge_b, 0.0, _sign(apply_transposed(b.axes, normal)) * b.half))

    def closest(middle: Array, along: Array, half: Array, *other: Array) -> Array:
        return middle + along * clip(nearest_on_line(middle, along, *other), -half, half)

    on_a = closest(middle_a, along_a, dot(edge_a, a.half), middle_b, along_b)
    on_b = closest(middle_b, along_b, dot(edge_b, b.half), middle_a, along_a)
    return Touch._make([*(jnp.tile(x, (4, 1)) for x in (normal, on_a, on_b)), jnp.arange(4) == 0])


def _face_touch(incident: Placed, reference: Placed, face: Array, slack: Array) -> Touch:
    """The incident box's nearest face, cut down to the part over the reference face."""
    # Work in a frame whose Z is the reference face's outward normal.
    order = [jnp.roll(face, 1), jnp.roll(face, 2), face]
    x, y, z = (_choose(axis, reference.axes.T) for axis in order)
    z = z * _sign(dot(z, incident.centre - reference.centre))
    half = jnp.array([dot(axis, reference.half) for axis in order])
    frame = Placed(reference.centre, jnp.stack([x, y, z], axis=1), half, reference.radius)

    axes = matmul(frame.axes.T, incident.axes)
    facing = _best(jnp.abs(axes[2]))
    signs = _DIAGONALS * (dot(_DIAGONALS, facing) * -_sign(dot(axes[2], facing)))[:, None]
    arms = (signs * incident.half)[:, :, None] * axes.T  # (slot, axis, 3): centre to corner.
    corners = frame.to_local(incident.centre) + arms.sum(axis=1)
    over = (jnp.abs(corners[:, :2]) <= half[:2] + slack).all(axis=1)

    def cut(_: tuple[Array, Array]) -> tuple[Array, Array]:
        u, w = [-2 * jax.vmap(_choose, (None, 0))(jnp.roll(facing, n), arms) for n in (1, 2)]
        return jax.vmap(_stand_in, (0, 0, 0, None, None))(corners, u, w, half[:2], slack)

    points, valid = when(~over.all(), cut, (corners, over))
    below = jnp.concatenate([points[:, :2], jnp.full((4, 1), half[2])], axis=1)
    return Touch(jnp.tile(z, (4, 1)), frame.to_world(points), frame.to_world(below), valid)


def _stand_in(corner: Array, u: Array, w: Array, half: Array, slack: Array) -> tuple[Array, Array]:
    """The deepest vertex of the overlap near a corner, from which the sides `u` and `w` run.

    It is where one of those sides enters the reference face, or else a corner of that face.
    """
    outside = jnp.abs(corner[:2]) > half + slack

    def entry(side: Array) -> tuple[Array, Array]:
        inward = -_sign(corner[:2]) * side[:2]
        share = divide(jnp.abs(corner[:2]) - half, inward, outside & (inward > slack)).max()
        point = corner + share * side
        return point, (share <= 1) & (jnp.abs(point[:2]) <= half + slack).all()

    def area(p: Array, q: Array) -> Array:
        return p[0] * q[1] - p[1] * q[0]

    # Turned a little, so that faces at exactly 45° still give each slot a corner of its own.
    outward = -unit(u)[:2] - unit(w)[:2]
    outward = outward + 0.1 * jnp.array([-outward[1], outward[0]])
    target = _sign(outward) * half - corner[:2]
    shares = jnp.array([area(target, w), area(u, target)]) / area(u, w)
    covered = outside.any() & ((shares >= 0) & (shares <= 1)).all()
    point, valid = corner + shares[0] * u + shares[1] * w, covered

    # On a level face, every slot prefers the side that runs the same way round.
    first = area(u, w) > 0
    for side in (where(first, u, w), where(first, w, u)):
        candidate, usable = entry(side)
        better = usable & (~valid | (candidate[2] < point[2] - 0.01 * slack))
        point, valid = where(better, candidate, point), valid | usable
    return point, valid
