"""All that a kick is solved from: the forces, the inertia and the rows at one state."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable

import jax.numpy as jnp

from jaxsim._math.spatial import Array
from jaxsim._model.motion import Velocity
from jaxsim._model.types import Memory, Model, State
from jaxsim._physics.collision.pools import refill
from jaxsim._physics.constraints import drives, mechanism
from jaxsim._physics.constraints.drives import Drives
from jaxsim._physics.constraints.holding import Revision, find_holding
from jaxsim._physics.constraints.lasting import closing, lasting
from jaxsim._physics.constraints.mechanism import Mechanism
from jaxsim._physics.constraints.rigging import Rigging, rig
from jaxsim._physics.constraints.rows import Table
from jaxsim._physics.constraints.survey import Survey, survey
from jaxsim._physics.constraints.tolerances import Tolerances, tolerances
from jaxsim._physics.constraints.turning import turning_tables
from jaxsim._physics.crowding import may_speculate
from jaxsim._physics.dynamics.applied import Applied, GivenPushes, added_inertia, find_applied
from jaxsim._physics.dynamics.inertia import (
    Inertia,
    factorise,
)
from jaxsim._physics.dynamics.kinematics import (
    Posture,
    Twists,
    locate,
    spread,
)
from jaxsim._physics.dynamics.loads import Purpose, WholeStep
from jaxsim._physics.solver.coupling import Coupled, couple


@dataclasses.dataclass(frozen=True)
class Problem:
    """All that a kick is solved from."""

    model: Model
    step: WholeStep
    memory: Memory  # The state's, with its pools and what goes with them as in these rows.
    applied: Applied
    pushes: GivenPushes
    small: Tolerances
    survey: Survey
    inertia: Inertia
    drives: Drives | None
    rigging: Rigging | None
    mechanism: Mechanism | None
    tables: list[Coupled]  # As in `Topology.tables`.
    speculates: Array | None  # () bool, in a scene that may be crowded.

    @property
    def duration(self) -> Array:
        """s, from the time of the lagging velocity to half a step after the poses."""
        return self.memory.owed + self.model.dt / 2

    @property
    def posture(self) -> Posture:
        return self.inertia.posture

    @property
    def lagging(self) -> Twists:
        return self.survey.course.twists

    @property
    def may_touch(self) -> Array:
        """() bool: the row of some gap is active."""
        gaps = self.tables[: len(self.survey.gaps)]
        return jnp.array([False, *(table.is_needed for table in gaps)]).any()

    def twists(self, velocity: Velocity) -> Twists:
        return spread(self.model, self.posture, velocity)


def pose_problem(
    model: Model,
    state: State,
    step: WholeStep,
    command: Array,
    pushes: GivenPushes,
    purpose: Array,
    revision: Revision | None,
) -> Problem:
    topology, memory = model.topology, state.memory
    posture = locate(model, memory.configuration)
    lagging = spread(model, posture, memory.velocity)
    applied = find_applied(model, state, posture, lagging, step, purpose)
    small = tolerances(model, posture.pose, lagging.bodies, applied.falling, step.dt)
    memory = refill(model, posture.pose, lagging.bodies, memory, small.margin)
    seen = survey(model, memory.configuration, posture, memory.velocity, lagging, memory, small)
    gaps = zip(seen.gaps, memory.loads, strict=False)
    speculates = may_speculate(topology, memory, seen.gaps)
    sort: Callable[..., Table] = functools.partial(lasting, model, speculates=speculates)
    sort = closing if topology.is_inelastic else sort
    tables, rigging = [sort(*own, lagging, memory.owed, small, model.dt) for own in gaps], None

    added, driving, joints = added_inertia(model, applied.loading, seen.stiffness), None, None
    if drives.are_driven(topology):
        actuation = drives.find_actuation(model, memory, command, seen.course, seen.strung)
        holds = find_holding(model, memory, seen.gaps, actuation, revision)
        laws = drives.find_laws(
            model, memory, actuation, seen.course, holds, purpose == Purpose.MOVE
        )
        stiffen = functools.partial(drives.stiffening, model, memory, laws)
        inertia = factorise(model, posture, added, stiffen)
        driving = drives.find_drives(model, memory, laws, seen.course, inertia)
        tables += driving.tables
        if seen.strung is not None:
            rigging = rig(model, memory, seen.strung, actuation, lagging)
            tables += rigging.tables
    else:
        inertia = factorise(model, posture, added)
    tables += turning_tables(model, memory, seen.gaps, tables)
    if topology.has_mechanism:
        assert seen.course.geometry is not None
        compliance = None if driving is None else driving.compliance
        joints = mechanism.assemble(model, seen.course.geometry, inertia, memory.broken, compliance)
    coupled = [couple(model, own, inertia, joints, applied.twists) for own in tables]
    return Problem(
        model,
        step,
        memory,
        applied,
        pushes,
        small,
        seen,
        inertia,
        driving,
        rigging,
        joints,
        coupled,
        speculates,
    )
