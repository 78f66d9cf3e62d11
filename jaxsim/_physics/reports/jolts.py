"""What a step's impacts add to the forces and accelerations that are reported at its end.

An impact takes no time, so its impulse is spread over the step. Only impacts write here, and they
say which sample is meant, so a step without any has nothing to clear.
"""

from __future__ import annotations

from typing import TypeVar

import jax
import jax.numpy as jnp

from jaxsim._math.spatial import Array, apply_transposed, linear, where
from jaxsim._model.types import Books, Jolts
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.dynamics.links import link_twists
from jaxsim._physics.dynamics.loads import WholeStep
from jaxsim._physics.loops import put, take
from jaxsim._physics.reports import sensors
from jaxsim._physics.reports.needs import link_momenta
from jaxsim._physics.reports.reactions import Reactions, on_links
from jaxsim._physics.solver.coupling import Coupled

T = TypeVar("T")


def _if(condition: Array, values: T) -> T:
    return jax.tree.map(lambda x: where(condition, x, jnp.zeros_like(x)), values)


def _with_contacts(jolts: Array, coupled: Coupled, impulses: Array) -> Array:
    def add(jolts: Array, row: Array) -> Array:
        frame, own, (normal, earlier) = take((coupled.table.rows.jacobian[0], impulses, jolts), row)
        normal = where(own[0] > 0, frame[0], normal)
        return put(jolts, row, jnp.stack([normal, earlier + apply_transposed(frame, own)]))

    return coupled.over_active(add, jolts)


def with_jolt(books: Books, reactions: Reactions, jolt: Twists, step: WholeStep) -> Books:
    """`jolt` is the whole change of the twists in one impact."""
    model, pose, shown_at = reactions.model, reactions.pose, step.index + 1
    old, contacts = _if(books.jolts.step == shown_at, (books.jolts, books.contact_jolts))
    links = link_twists(model, pose, jolt.bodies)
    loaded = on_links(reactions, link_momenta(model, pose, jolt.bodies), frames=True)
    sums = old.links + links, old.forces + linear(loaded.links), old.joints + loaded.joints
    return books._replace(
        jolts=Jolts(shown_at, *sums),
        contact_jolts=tuple(map(_with_contacts, contacts, reactions.tables, reactions.impulses)),
        felt=sensors.feel(books.felt, model, step, pose, links, loaded.joints),
    )


def per_second(jolts: Jolts, step: WholeStep, values: Array) -> Array:
    """What some of the jolts add to the sample at the start of this step."""
    return where(jolts.step == step.index, values / step.dt, 0.0)
