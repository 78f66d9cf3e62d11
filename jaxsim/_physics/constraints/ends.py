"""One end of a row, in whitened coordinates: Y = J L⁻¹.

It is zero except at the root of its body and along the path of dofs from there. So the row's rate
is one short dot product, an impulse is one short update, and its inverse mass is |Y|².
"""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, angular, apply, apply_transposed, linear, matmul, where
from jaxsim._model.forest import Forest
from jaxsim._physics.dynamics.inertia import Inertia, Whitened
from jaxsim._physics.loops import fold, put, take

_MOST_UNROLLED = 4  # Dofs on a path.
_GATHER = lax.GatherDimensionNumbers((), (0,), (0,))
_SCATTER = lax.ScatterDimensionNumbers((), (0,), (0,))


class Reach(NamedTuple):
    """What the bodies at one end of some rows may be."""

    has_loose: bool
    has_trunk: bool  # At the root.
    depth: int

    @classmethod
    def of(cls, forest: Forest, bodies: np.ndarray) -> Reach:
        has_trunk = bool((forest.trunk_of[bodies] < len(forest.trunks)).any())
        has_loose = bool(np.isin(bodies, forest.loose).any())
        return cls(has_loose, has_trunk, forest.depth_of(forest.tips[bodies]))


class End(NamedTuple):
    """The D directions of a row. A part that is zero for all like rows is None."""

    root: Array | None  # (D, 6)
    path: Array | None  # (depth, D)


class Place(NamedTuple):
    """Where an end's parts lie in a `Whitened`."""

    slot: Array
    path: Array | None  # (depth,)


def place_of(forest: Forest, reach: Reach, body: Array, tip: Array | None = None) -> Place:
    """`tip` is the last dof of the path, unless that is the body's own last."""
    if not forest.dofs:
        return Place(body, None)
    tip = take(forest.tips, body) if tip is None else tip
    path = take(forest.paths[:, : reach.depth], tip) if reach.depth else None
    return Place(take(forest.slot_of, body), path)


def whitened_end(
    forest: Forest,
    inertia: Inertia,
    reach: Reach,
    body: Array,
    wrenches: Array,
    along: tuple[Array, Array] | None = None,
) -> End:
    """Of `wrenches` (D, 6) on a body, and perhaps a force `along` one of its dofs."""
    root, path, left = None, None, wrenches
    if reach.depth:
        tip = take(forest.tips, body) if along is None else along[0]
        steps = forest.paths[:, : reach.depth].ravel()

        def climb(found: tuple[Array, Array], level: Array) -> tuple[Array, Array]:
            dof = take(steps, tip * reach.depth + level)
            force = 0.0 if along is None else where(dof == tip, along[1], 0.0)
            part, left = inertia.pass_on(dof, found[0], force)
            return left, put(found[1], level, part)

        start = wrenches, jnp.zeros((reach.depth, len(wrenches)), wrenches.dtype)
        unroll = reach.depth <= _MOST_UNROLLED
        left, path = fold(climb, start, reach.depth, reverse=True, unroll=unroll)
    if reach.has_trunk:
        root = apply(inertia.trunk_factor(forest, body), left)
    if reach.has_loose:
        own = inertia.loosely(body, wrenches)
        root = own if root is None else root + own
    return End(root, path)


def rate_of(end: End, place: Place, change: Whitened) -> Array:
    """(D,) what a change of velocity adds to the row's rates, through this end."""
    rate: Array = 0.0
    if end.root is not None:
        # Two short sums are ready sooner than a long one, and the next row waits for this.
        own = take(change.roots, place.slot)
        rate = apply(linear(end.root), linear(own)) + apply(angular(end.root), angular(own))
    if end.path is not None and place.path is not None:
        own = lax.gather(change.dofs, place.path[:, None], _GATHER, (1,), mode="clip")
        rate += apply_transposed(end.path, own)
    return rate


def pushed(end: End, place: Place, change: Whitened, impulse: Array) -> Whitened:
    roots, dofs = change.roots, change.dofs
    if end.root is not None:
        own = sum(end.root * impulse[:, None], take(roots, place.slot))
        roots = put(roots, place.slot, own)
    if end.path is not None and place.path is not None:
        parts = apply(end.path, impulse)
        dofs = lax.scatter_add(dofs, place.path[:, None], parts, _SCATTER, mode="clip")
    return Whitened(roots, dofs)


def own_coupling(end: End) -> Array:
    """(D, D): Y Yᵀ."""
    parts = [] if end.root is None else [matmul(end.root, end.root.T)]
    return sum(parts + ([] if end.path is None else [matmul(end.path.T, end.path)]))


def coupling(one: End, here: Place, other: End, there: Place) -> Array:
    """The same between two ends, which meet only in what they share."""
    total: Array = 0.0
    if one.root is not None and other.root is not None:
        total = where(here.slot == there.slot, matmul(one.root, other.root.T), 0.0)
    if one.path is not None and other.path is not None:
        assert here.path is not None and there.path is not None
        depth = min(len(here.path), len(there.path))
        shared = where((here.path[:depth] == there.path[:depth])[:, None], one.path[:depth], 0.0)
        total += matmul(shared.T, other.path[:depth])
    return total
