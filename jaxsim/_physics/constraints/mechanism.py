"""The joints that are rows, and the mimics, as one linear system, solved directly.

They are met at the end of the step: Newton's method, with one sparse factorisation, chooses the
kick whose drift lands on them. Positions are never projected afterwards, as that drains energy. A
direct solve is unaffected by mass ratios. Rows that repeat others are dropped. A joint that closes
a loop gives way by a relative 1e-8 (3e-4 in float32), and by more while it is open, so a loop that
cannot close stays bounded.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import (
    Array,
    apply,
    apply_transposed,
    clip,
    diagonal,
    divide,
    where,
    wrench_from,
)
from jaxsim._model.blocks import Blocks, blocks_of
from jaxsim._model.motion import Velocity
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._model.types import Model
from jaxsim._physics.constraints import cholesky
from jaxsim._physics.constraints.axes import Course
from jaxsim._physics.constraints.ends import (
    End,
    Place,
    Reach,
    coupling,
    own_coupling,
    place_of,
    pushed,
    rate_of,
    whitened_end,
)
from jaxsim._physics.constraints.joints import Geometry, survey_joints
from jaxsim._physics.dynamics.drift import drift
from jaxsim._physics.dynamics.inertia import Inertia, Whitened, unchanged
from jaxsim._physics.dynamics.kinematics import Twists, locate, spread
from jaxsim._physics.dynamics.momentum import response
from jaxsim._physics.loops import add_to, collect, fold, take, when

# Errors here are relative: radians, or metres per joint size.
# A pass that starts below this is the last. What it leaves limits how exactly a saved run goes on.
_NEWTON_TOLERANCE = {"float32": 1e-4, "float64": 1e-6}
_NEWTON_PASSES = 6
_NEWTON_FAILED = 3e-3
_RECOVERY = 0.02  # The most of a joint's error that one step mends after that.
_LOOP_CLOSING = 1e-3  # The most of an open loop's gap that one step tries to close.


@dataclasses.dataclass(frozen=True)
class Mechanism:
    """The factored system J M⁻¹ Jᵀ + compliance, at one posture, of B blocks with E ends."""

    model: Model
    inertia: Inertia
    geometry: Geometry
    hard: Array  # (B, R) bool: the equality rows in force.
    jacobian: Array  # (E, R, 6)
    ends: End  # The same, whitened.
    factors: Array
    error: Array  # (B, R) m or rad
    per_size: Array  # (B, R), makes an error relative.

    @property
    def blocks(self) -> Blocks:
        return blocks_of(self.model.topology)

    def rates(self, twists: Twists) -> Array:
        """(B, R)"""

        def add(rates: Array, end: Array, block: Array, body: Array) -> Array:
            return add_to(rates, block, apply(take(self.jacobian, end), take(twists.bodies, body)))

        return fold(add, jnp.zeros_like(self.error), self.blocks.moving_ends)

    def added_rates(self, change: Whitened) -> Array:
        def add(rates: Array, end: Array, block: Array, body: Array) -> Array:
            own = rate_of(take(self.ends, end), _place(self.model, body), change)
            return add_to(rates, block, own)

        return fold(add, jnp.zeros_like(self.error), self.blocks.dynamic_ends)

    def cancel(self, excess: Array, change: Whitened) -> tuple[Whitened, Array]:
        """The change once the rows' rates have fallen by `excess`, and the impulses that takes."""
        impulses = cholesky.solve(self.blocks, self.factors, -excess)

        def push(change: Whitened, end: Array, block: Array, body: Array) -> Whitened:
            place = _place(self.model, body)
            return pushed(take(self.ends, end), place, change, take(impulses, block))

        return fold(push, change, self.blocks.dynamic_ends), impulses

    def resist(self, change: Whitened) -> tuple[Whitened, Array]:
        """What the joints leave of a change of velocity, and their impulses."""
        return self.cancel(self.added_rates(change), change)

    def constrain(self, velocity: Velocity) -> tuple[Velocity, Array]:
        """What they leave of a velocity."""
        model, posture = self.model, self.inertia.posture
        excess = where(self.hard, self.rates(spread(model, posture, velocity)), 0.0)
        change, impulses = self.cancel(excess, unchanged(model))
        return velocity + response(model, self.inertia, change), impulses

    def worst(self, error: Array) -> Array:
        return jnp.abs(error * self.per_size).max()


def _reach(topology: Topology) -> Reach:
    return Reach.of(topology.forest, blocks_of(topology).dynamic_ends[:, 2])


def _place(model: Model, body: Array) -> Place:
    return place_of(model.topology.forest, _reach(model.topology), body)


def _mimicking(topology: Topology) -> np.ndarray:
    """(2, M): the places of the followers, and of their leaders, among the surveyed joints."""
    return topology.surveyed(topology.mimics).T


def _errors(model: Model, geometry: Geometry, hard: Array) -> Array:
    errors = geometry.error[: len(model.topology.row_joints)]
    if model.topology.mimics:
        follower, leader = geometry.coordinate[_mimicking(model.topology)]
        lag = follower - model.mimics.multiplier * leader - model.mimics.offset
        errors = jnp.concatenate([errors, jnp.tile(lag[:, None], (1, errors.shape[1]))])
    return where(hard, errors, 0.0)


def _in_force(model: Model, broken: Array) -> tuple[Array, Array]:
    """The hard and the soft rows that have not broken."""
    topology, blocks = model.topology, blocks_of(model.topology)
    intact = ~(broken & np.array([spec.can_break for spec in topology.joints]))
    coupled = intact[indices(topology.mimics).reshape(-1, 2)].all(axis=1)
    is_distance = np.array([spec.kind == "distance" for spec in topology.joints])
    rigid = ~is_distance | (model.joints.lower == model.joints.upper)
    rows = topology.row_joints
    hard = blocks.hard & jnp.append((intact & rigid)[rows], coupled)[:, None]
    return hard, blocks.soft & jnp.append(intact[rows], coupled)[:, None]


def _end_jacobians(model: Model, geometry: Geometry) -> Array:
    height = geometry.error.shape[1]
    ends = geometry.jacobian[: len(model.topology.row_joints)]
    ends = ends.reshape(-1, height, model.topology.freedoms)
    if not model.topology.mimics:
        return ends
    follower, leader = geometry.axis[_mimicking(model.topology)]
    rows = jnp.stack([follower, -model.mimics.multiplier[:, None, None] * leader], axis=1)
    return jnp.concatenate(
        [ends, jnp.pad(rows.reshape(-1, 1, 6), ((0, 0), (0, height - 1), (0, 0)))]
    )


def _inverse_masses(model: Model, ends: End) -> tuple[Array, Array]:
    """J M⁻¹ Jᵀ, and (B, R) the size of each row, of which joints in trees may leave nothing."""
    blocks, forest = blocks_of(model.topology), model.topology.forest
    count, height = blocks.hard.shape
    has_dofs = forest.tips < len(forest.dofs)

    def add_own(found: tuple[Array, Array], end: Array, block: Array, body: Array) -> Array:
        own, mass = own_coupling(take(ends, end)), take(model.tree_mass, body)
        size = take(model.joints.size, take(blocks.joint, block))
        heft = mass * where(take(blocks.linear, block), 1.0, size**2)
        usual = diagonal(own) + divide(1.0, heft, take(has_dofs, body) & (heft > 0))
        return add_to(found[0], block, jnp.triu(own)), add_to(found[1], block, usual)

    def add_shared(matrix: Array, entry: Array, *pair: Array) -> Array:
        one, other = ((take(ends, x), _place(model, take(blocks.ends[:, 2], x))) for x in pair)
        return add_to(matrix, entry, coupling(*one, *other))

    matrix = jnp.zeros((count + len(blocks.below), height, height), model.dt.dtype)
    matrix, sizes = fold(add_own, (matrix, jnp.zeros_like(matrix[:count, 0])), blocks.dynamic_ends)
    return fold(add_shared, matrix, blocks.couplings), sizes


def assemble(
    model: Model, geometry: Geometry, inertia: Inertia, broken: Array, compliance: Array | None
) -> Mechanism:
    """`compliance` is that of each joint's soft row. An impact has none: it meets only armature."""
    topology, blocks = model.topology, blocks_of(model.topology)
    hard, soft = _in_force(model, broken)
    if compliance is None:
        armature = model.joints.armature[blocks.joint]
        has_armature = np.array([topology.joints[j].has_armature for j in blocks.joint])
        soft &= (has_armature & (armature > 0))[:, None]
        compliance = divide(1.0, armature, armature > 0)
    jacobian = _end_jacobians(model, geometry)

    def whitened(end: Array) -> End:
        body, own = take((blocks.ends[:, 2], jacobian), end)
        return whitened_end(topology.forest, inertia, _reach(topology), body, own)

    ends = collect(
        whitened, len(jacobian), only=np.isin(blocks.ends[:, 0], blocks.dynamic_ends[:, 0])
    )
    matrix, sizes = _inverse_masses(model, ends)
    error = _errors(model, geometry, hard)
    per_size = where(blocks.linear, 1 / model.joints.size[blocks.joint][:, None], 1.0)

    def loosen(matrix: Array, block: Array) -> Array:
        raised = jnp.zeros_like(sizes[0])
        if blocks.redundant.any():
            # Rows that may repeat others give way a little, and more the further they are from met:
            # a loop that cannot close would otherwise pull straight and need an infinite force.
            unmet = jax.lax.stop_gradient(jnp.abs(take(error * per_size, block)).max())
            give = jnp.finfo(matrix.dtype).eps ** 0.5 + 16 * jnp.minimum(unmet, 0.01)
            raised = where(take(blocks.redundant, block), give, 0.0) * take(sizes, block)
        if blocks.soft.any():
            raised = where(take(soft, block), take(compliance, block), raised)
        return add_to(matrix, block, jnp.diag(raised))

    matrix = fold(loosen, matrix, indices(np.flatnonzero(blocks.redundant | blocks.soft.any(1))))
    factors = cholesky.factorise(blocks, matrix, sizes, hard | soft)
    return Mechanism(model, inertia, geometry, hard, jacobian, ends, factors, error, per_size)


def _tolerated(mechanism: Mechanism) -> Array:
    """The part of an open loop's error that is left for later steps."""
    redundant = mechanism.blocks.redundant[:, None]
    unmet = jnp.abs(mechanism.error * mechanism.per_size).max(axis=1, keepdims=True)
    far = redundant & (unmet > _LOOP_CLOSING)
    return mechanism.error * divide(unmet - _LOOP_CLOSING, unmet, far)


def first_excess(
    mechanism: Mechanism, old: Twists, start: Twists, soft_bias: Array | None
) -> Array:
    """(B, R) by how much the rows' rates are too high at the `start` of a kick, at a first guess.

    A joint that was met a step ago and is met now moved along a chord. If its rate along the next
    chord is the opposite of its rate at the `old` twists, it is met a step ahead, to third order.
    """
    blocks, before = mechanism.blocks, mechanism.rates(old)
    unmet = (mechanism.error - _tolerated(mechanism)) * (1 / mechanism.model.dt)
    bias = unmet + where(blocks.curved[:, None], before, 0.0)
    if soft_bias is not None:
        own = jnp.pad(soft_bias, (0, len(bias) - len(soft_bias)))[:, None]
        bias = where(blocks.soft, own - before, bias)
    return (before if start is old else mechanism.rates(start)) + bias


def further_passes(
    mechanism: Mechanism,
    course: Course,
    outcome: Callable[[Whitened], Velocity],
    change: Whitened,
    impulses: Array,
) -> tuple[Whitened, Array]:
    """Newton's method on the true end of the step, with the factors of its start.

    `outcome` gives the velocity that a change leads to.
    """
    model, inertia, tolerated = mechanism.model, mechanism.inertia, _tolerated(mechanism)
    if not mechanism.blocks.curved.any():
        return change, impulses

    def improve(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        change, impulses, last, _ = carry
        later = drift(model, course.configuration, outcome(change), model.dt)
        end = survey_joints(model, later, locate(model, later).pose, course.coordinates)
        error = _errors(model, end, mechanism.hard) - tolerated
        worst = mechanism.worst(error)
        closer = worst < last
        change, more = mechanism.cancel(error * where(closer, 1 / model.dt, 0.0), change)
        goes_on = closer & (worst > _NEWTON_TOLERANCE[worst.dtype.name])
        return change, impulses + more, worst, goes_on

    first = (change, impulses, jnp.array(np.inf, impulses.dtype), jnp.array(True))
    change, impulses, worst, _ = fold(lambda c, _: when(c[-1], improve, c), first, _NEWTON_PASSES)

    def give_up(carry: tuple[Whitened, Array]) -> tuple[Whitened, Array]:
        # Links are turning too fast for the step, and meeting the joints would feed them energy.
        # Keeping just the motion that the joints allow now can only take energy out.
        most = _RECOVERY / mechanism.per_size
        closing = clip(0.2 * (mechanism.error - tolerated), -most, most) / model.dt
        rates = mechanism.rates(spread(model, inertia.posture, outcome(carry[0])))
        excess = where(mechanism.hard, rates + closing, 0.0)
        change, more = mechanism.cancel(excess, carry[0])
        return change, carry[1] + more

    return when(worst > _NEWTON_FAILED, give_up, (change, impulses))


def wrenches(mechanism: Mechanism, impulses: Array, axial: Array) -> Array:
    """The impulse (rows, 6) of each joint that is a row on its body a, about the anchor.

    `axial`, for each surveyed joint, is what limits and drives add along the coordinate.
    """
    model, geometry = mechanism.model, mechanism.geometry
    count = len(model.topology.row_joints)
    if model.topology.mimics:
        (follower, leader), held = _mimicking(model.topology), impulses[count:, 0]
        axial = axial.at[follower].add(held).at[leader].add(-model.mimics.multiplier * held)

    def wrench(joint: Array) -> Array:
        own = take(geometry, joint)
        total = apply_transposed(take(mechanism.jacobian, 2 * joint), take(impulses, joint))
        return wrench_from(total + take(axial, joint) * own.axis[0], -own.arm)

    return collect(wrench, count)
