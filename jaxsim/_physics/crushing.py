"""Bodies that are crushed into each other, where the solver's residual does not show it.

That is so in an impact, and under the loose tolerance of a pile or an inelastic scene.
"""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, where
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import take, when

_DEEP = 0.05  # Of the smaller body's size.


def is_crushed(kick: Kick) -> Array:
    """() bool: a rigid contact is deeper than a late impact leaves it, and is not eased out."""
    model, small, found = kick.model, kick.small, jnp.array(False)
    dt, ahead = kick.step.dt, kick.twists(kick.new)
    for gaps in kick.gaps[: len(model.topology.contact_sets)]:

        def visit(found: Array, row: Array) -> Array:
            rows, gap = gaps.rows, take(gaps.gap, row)

            def stays(depth: Array) -> Array:
                bodies = [take(model.bodies, rows.body(side, row)) for side in rows.sides]
                size = jnp.array([where(own.mass > 0, own.size, np.inf) for own in bodies]).min()
                rate = rows.rate(row, ahead)[0] + take(gaps.bend, row)[0] * model.dt / 2
                late = -2 * dt * jnp.minimum(rows.rate(row, kick.lagging)[0], 0)
                is_deep = depth > _DEEP * size + late
                return is_deep & (rate < small.push_out / 4) & gaps.is_rigid(row)

            depth = -gap - small.slow * small.parts * dt
            return when(~found & (depth > 0), lambda _: stays(depth), found)

        found = gaps.nearby.fold(visit, found)
    return found
