"""A fluid's drag on the links."""

from __future__ import annotations

import jax.numpy as jnp

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, apply, apply_transposed, join, linear, matmul
from jaxsim._model.stacking import indices
from jaxsim._model.types import Model
from jaxsim._physics.dynamics.links import arm_of
from jaxsim._physics.loops import fold, put, take


def find_drag(model: Model, pose: Pose, twists: Array) -> tuple[Array, Array]:
    """The wrenches (N, 6) on the links, and the fastest (1/s) that those change a velocity."""
    assert model.drags is not None
    wind, drags, links = model.drags.wind, model.drags._replace(wind=None), model.topology.dragged

    def add(found: tuple[Array, Array], row: Array, link: Array) -> tuple[Array, Array]:
        own, (body, arm) = take(drags, row), arm_of(model, pose, link)
        axes = matmul(spatial.matrix(take(pose.rotation, body)), own.axes)
        twist = spatial.twist_at(take(twists, body), arm)
        flow = join(*(apply_transposed(axes, x) for x in (wind - linear(twist), -angular(twist))))
        drag = (own.viscous + own.quadratic * jnp.abs(flow)) * flow
        wrench = join(apply(axes, linear(drag)), apply(axes, angular(drag)))
        rate = (own.rates[0] + 2 * own.rates[1] * jnp.abs(flow)).max()
        return put(found[0], link, wrench), jnp.maximum(found[1], rate)

    blank = jnp.zeros((len(model.topology.links), 6), twists.dtype), jnp.zeros_like(model.dt)
    return fold(add, blank, indices(list(enumerate(links))))
