"""A round shape that crosses a seam between flush tiles grazes the edge of the second.

Within the skin that could count as a blow, aslant. So an edge is met only once the shape has passed
a few skins beyond the plane of its face, which the neighbouring tile never allows.

Likewise two boxes do not touch while they overlap sideways by under 1 % of the smallest half side,
or about 0.1 % for hulls and cylinders. So a step lower than that is not felt.
"""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, dot, where
from jaxsim._model.shapes import Kinds, traits_of
from jaxsim._model.topology import Topology
from jaxsim._physics.collision.solids import Solid, separation
from jaxsim._physics.loops import take, when

_SKINS = 5  # A shape rests up to one deep, and an impact may be struck up to three early.


def may_catch(topology: Topology, kinds: Kinds) -> bool:
    flat = [own for own in topology.shapes if own.traits.has_edges or own.traits.is_bottomless]
    a, b = traits_of(kinds)
    return a.is_curved and b.has_edges and len(flat) > 1


def with_edges_recessed(
    a: Solid, b: Solid, normals: Array, gaps: Array, is_fresh: Array, skin: Array
) -> Array:
    """The gaps of a pair's slots. A pair that bears load rolls over its edge: none is fresh."""
    still, gap = lax.stop_gradient((normals, gaps))
    face = b.frozen().face_normal(take(still, where(is_fresh, gap, np.inf).argmin()))
    on_edge = is_fresh & (dot(still, face) < 1 - 16 * jnp.finfo(gap.dtype).eps)

    def recessed(gaps: Array) -> Array:
        least = separation(a, b, face) + _SKINS * skin
        return where(on_edge & (gaps < least), least, gaps)

    return when(on_edge.any(), recessed, gaps)
