"""A joint breaks when the impulse that it has borne in one step is too great."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, linear, norm, where
from jaxsim._model.types import Model
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import with_rows
from jaxsim._physics.reports.reactions import reactions_of, row_impulses


class Borne(NamedTuple):
    """By the joints that are rows, in the parts of a step so far. None if none can break."""

    kicks: Array = None  # (rows, 3) N s
    jolts: Array = None  # (rows, 3) N s, in impacts.
    duration: Array = None  # () s of those kicks.
    elapsed: Array = None  # () s of the step.


def nothing_borne(model: Model) -> Borne:
    topology, zero = model.topology, jnp.zeros_like(model.dt)
    if not any(joint.can_break for joint in topology.joints):
        return Borne()
    impulses = jnp.zeros((len(topology.row_joints), topology.dimensions), zero.dtype)
    return Borne(impulses, impulses, zero, zero)


def bear(kick: Kick, jolts: Array, before: Borne) -> tuple[Array, Borne]:
    """Which joints (J,) are broken after a kick and its impacts' `jolts`, and the new sums."""
    model, broken, rows = kick.model, kick.memory.broken, kick.model.topology.row_joints
    if before.kicks is None:
        return broken, before
    own = linear(row_impulses(reactions_of(kick))), linear(jolts), kick.duration, model.dt
    borne = Borne(
        *(x + where(kick.step.is_begun, y, 0.0) for x, y in zip(own, before, strict=True))
    )
    impulses = borne.elapsed / borne.duration * borne.kicks + borne.jolts
    can_break = np.array([model.topology.joints[joint].can_break for joint in rows])
    snaps = can_break & (norm(impulses) > model.joints.break_impulse[rows])
    return with_rows(broken, rows, broken[rows] | snaps), borne
