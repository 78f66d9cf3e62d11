"""Frames: massless bodies that ride on others. They are only reported, so no step visits them."""

from __future__ import annotations

from jaxsim._math.spatial import Array, Pose, angular, cross, join, linear
from jaxsim._model.topology import indices
from jaxsim._model.types import Model
from jaxsim._physics.loops import fold, put, take


def follow_carriers(model: Model, pose: Pose, twist: Array) -> tuple[Pose, Array]:
    """Every body's pose and twist, with those of the frames brought up to date."""

    def follow(motions: tuple[Pose, Array], index: Array, body: Array, carrier: Array) -> Array:
        base, own = take(motions, carrier)
        assert model.frames is not None
        moved = base.then(take(model.frames, index))
        velocity = linear(own) + cross(angular(own), moved.position - base.position)
        return put(motions, body, (moved, join(velocity, angular(own))))

    table = indices([(i, own.body, own.carrier) for i, own in enumerate(model.topology.frames)])
    return fold(follow, (pose, twist), table)
