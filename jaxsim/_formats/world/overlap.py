"""Undoes the overlap that a scene starts with, at once and without giving any body speed.

The solver would take seconds to raise a body from the default pose, half under the ground.

Bodies are lifted from the ground, and pairs part in proportion to inverse mass, in 64 passes. If no
body would move by more than 2 |gravity| dt², the scene starts as written.
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, clip, divide, norm, unit, where

_PASSES = 64
_TRIFLE = 1e-4  # Of the bodies' size: less overlap than this is left to the solver.


class Boxes(NamedTuple):
    """N boxes along the world's axes, each grown by a radius. A sphere's box is a point."""

    half: Array  # (N, 3) m
    radius: Array  # (N,) m
    mobility: Array  # (N,) 1/kg; 0 if it is fixed.

    @property
    def size(self) -> Array:
        return self.half.min(axis=1) + self.radius


def lifted(position: Array, below: Array, ground: Array, moves: Array) -> Array:
    """`below` (N,) is how far each body reaches under its centre."""
    depth = ground + below - position[:, 1]
    return (
        position + where(moves & (depth > _TRIFLE * below), depth, 0.0)[:, None] * spatial.y_axis()
    )


def _pushes(position: Array, boxes: Boxes) -> Array:
    """(N, N, 3): the least shift of one body that frees it from another."""
    xp, order = spatial.namespace(position, boxes), np.arange(len(position), dtype=np.int32)
    apart = position[:, None] - position
    # Of two bodies at one place, the later goes on top.
    side = where(apart == 0, np.sign(order[:, None] - order)[..., None], xp.sign(apart))
    beyond = abs(apart) - (boxes.half[:, None] + boxes.half)
    outside = where(beyond > 0, beyond, 0.0)
    axes = np.array([1, 0, 2], np.int32)  # Y wins a tie.
    shallowest = axes == beyond[..., axes].argmax(axis=-1)[..., None]
    clear = (beyond > 0).any(axis=-1)
    normal = side * where(clear[..., None], unit(outside), shallowest)
    depth = boxes.radius[:, None] + boxes.radius - where(clear, norm(outside), beyond.max(axis=-1))
    least = _TRIFLE * xp.minimum(boxes.size[:, None], boxes.size)
    return where(depth > least, depth, 0.0)[..., None] * normal


def separated(position: Array, boxes: Boxes, ground: Array) -> Array:
    """Each pair parts in proportion to inverse mass, and nothing is left under the ground."""
    below, moves = boxes.half[:, 1] + boxes.radius, boxes.mobility > 0
    together = boxes.mobility[:, None] + boxes.mobility

    def improve(_: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        position, borne = carry
        pushes = _pushes(position, boxes)
        # What stands on the ground, or on what does, cannot sink: the upper body goes all the way.
        borne = borne | (position[:, 1] - below <= ground + _TRIFLE * below)
        borne = borne | (borne & (pushes[..., 1] > 0)).any(axis=1)
        held = (borne[:, None] & (pushes[..., 1] < 0))[..., None] & (spatial.y_axis() > 0)
        share = divide(boxes.mobility[:, None], together, together > 0)[..., None]
        share = where(held, 0.0, where(held.swapaxes(0, 1), moves[:, None, None], share))
        count = ((share * pushes) != 0).any(axis=-1).sum(axis=1, keepdims=True)
        shift = (share * pushes).sum(axis=1) / clip(count, 1, len(position))
        return lifted(position + shift, below, ground, moves), borne

    carry = lifted(position, below, ground, moves), np.zeros(len(position), bool)
    if spatial.namespace(position, boxes, ground) is not np:
        return jax.lax.fori_loop(0, _PASSES * (len(position) > 1), improve, carry)[0]
    for count in range(_PASSES):
        carry, last = improve(count, carry), carry
        if (carry[0] == last[0]).all():
            break
    return carry[0]
