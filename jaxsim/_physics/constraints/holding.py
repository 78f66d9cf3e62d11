"""Which drives with a limit on their force are taken to *hold* in a kick, and so are no rows.

An actuator within its effort is a spring and a damper, and a joint that dry friction holds is a
weld. The factors of the trees solve those exactly, where the iterative solver would take hundreds
of sweeps. So whatever held in the last step is taken to hold again. If that needs too much force,
the kick is *revised*: solved again with that drive as a row, which is right either way.

Outside a tree such a drive is always a row. So is the friction of all joints that bear a contact,
while any of them slides: legs on the ground form loops, whose forces locked joints would share at
random.
"""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array
from jaxsim._model.specs import TableSpec
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._model.types import Memory, Model
from jaxsim._physics.constraints.actuators import Actuation
from jaxsim._physics.constraints.rows import Gaps
from jaxsim._physics.dynamics.kinematics import inwards
from jaxsim._physics.loops import put, take

MOST_REVISIONS = 3  # In the last, all are rows.


class Revision(NamedTuple):
    released: Array  # (C,) bool: the drives that did not hold.
    count: Array  # () int32


def holding_table(topology: Topology) -> tuple[int, TableSpec] | None:
    """That of the drives on dofs, and its place."""
    return next((own for own in topology.tables_of("drives").items() if own[1].is_on_dofs), None)


def unrevised(topology: Topology) -> Revision | None:
    table = holding_table(topology)
    return table and Revision(jnp.zeros(table[1].rows, bool), jnp.int32(0))


def greatest_forces(model: Model, spec: TableSpec) -> Array:
    actuators = indices(spec.actuators)
    rubbing = indices(spec.joints[len(actuators) :])
    return jnp.append(model.actuators.effort[actuators], model.joints.friction[rubbing])


def _bearing(model: Model, memory: Memory, gaps: list[Gaps]) -> Array:
    """(B,) bool: the bodies that have a load on a contact, or on one beyond them."""
    bears = jnp.zeros(len(model.topology.forest.bodies), bool)
    for own, loads in zip(gaps[: len(model.topology.contact_sets)], memory.loads, strict=False):

        def mark(bears: Array, row: Array) -> Array:
            for body in take(own.rows.bodies, row):
                bears = put(bears, body, take(bears, body) | (take(loads, row)[0] > 0))
            return bears

        bears = own.nearby.fold(mark, bears)

    def pass_on(bears: Array, _: Array, parent: Array, body: Array) -> Array:
        return put(bears, parent, take(bears, parent) | take(bears, body))

    return inwards(model, pass_on, bears)


def find_holding(
    model: Model,
    memory: Memory,
    gaps: list[Gaps],
    actuation: Actuation,
    revision: Revision | None,
) -> Array | None:
    """(C,) bool."""
    if (table := holding_table(model.topology)) is None or revision is None:
        return None
    (index, spec), dofs = table, model.topology.forest.dofs_of(table[1].joints)
    most = greatest_forces(model, spec)
    # An impact sets joints moving, whatever their friction.
    momentum = model.dofs.heft[dofs] * jnp.abs(memory.velocity.rates[dofs])
    is_actuator = np.arange(spec.rows) < len(spec.actuators)
    holds = jnp.abs(memory.loads[index][:, 0]) < 0.999 * most
    if actuation.saturates is not None and spec.actuators:
        saturates, is_clamped = (
            jnp.pad(jnp.asarray(own)[indices(spec.actuators)], (0, spec.rows - len(spec.actuators)))
            for own in (actuation.saturates, actuation.is_clamped)
        )
        holds = (holds | is_clamped) & ~saturates
    holds &= (is_actuator | (momentum < most * model.dt)) & ~revision.released
    if is_actuator.all() or not model.topology.contact_sets:
        return holds
    # Where moving limbs close a loop through the ground, welds would share its load at random.
    rubs = ~is_actuator & _bearing(model, memory, gaps)[model.topology.forest.dof_table[dofs, 2]]
    return holds & ~(rubs & (rubs & ~holds).any())


def revised(revision: Revision, overloaded: Array) -> Revision:
    count = revision.count + 1
    return Revision(revision.released | overloaded | (count == MOST_REVISIONS), count)
