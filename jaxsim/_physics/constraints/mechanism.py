"""All joints and mimics of a scene as one linear system, solved directly."""

from __future__ import annotations

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import (
    Array,
    Pose,
    angular,
    apply,
    apply_transposed,
    clip,
    cross,
    diagonal,
    divide,
    join,
    linear,
    matmul,
    where,
)
from jaxsim._model.blocks import Blocks, blocks_of
from jaxsim._model.topology import Topology, indices
from jaxsim._model.types import Model
from jaxsim._physics.constraints import cholesky
from jaxsim._physics.constraints.joints import Geometry, coordinate_rates, joint_geometry
from jaxsim._physics.dynamics.bodies import Mobility, drift
from jaxsim._physics.loops import add_to, collect, fold, take, when

# Errors here are relative: radians, or metres per joint size.
# A pass that starts below this is the last. What it leaves limits how exactly a saved run goes on.
_NEWTON_TOLERANCE = {"float32": 1e-4, "float64": 1e-6}
_NEWTON_PASSES = 6
_NEWTON_FAILED = 3e-3
_RECOVERY = 0.02  # The most of a joint's error that one step mends after that.
_LOOP_CLOSING = 1e-3  # The most of an open loop's gap that one step tries to close.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Mechanism:
    """The factored system J M⁻¹ Jᵀ + compliance, at one pose, of B blocks with E ends."""

    topology: Topology = dataclasses.field(metadata={"static": True})
    geometry: Geometry
    hard: Array  # (B, R) bool: the equality rows in force.
    jacobian: Array  # (E, R, 6)
    mobility: Mobility
    factors: Array
    error: Array  # (B, R) m or rad
    per_size: Array  # (B, R), makes an error relative.

    @property
    def blocks(self) -> Blocks:
        return blocks_of(self.topology)

    @jax.jit
    def rates(self, twist: Array, moving: list[Array] | None = None) -> Array:
        """The rows' rates (B, ..., R) at twists (N, ..., 6), of which perhaps few are `moving`."""

        def add(rates: Array, end: Array, block: Array, body: Array) -> Array:
            def include(rates: Array) -> Array:
                return add_to(rates, block, apply(take(self.jacobian, end), take(twist, body)))

            return (
                include(rates)
                if moving is None
                else when((jnp.array(moving) == body).any(), include, rates)
            )

        count, height = self.error.shape
        return fold(
            add,
            jnp.zeros((count, *twist.shape[1:-1], height), twist.dtype),
            self.blocks.moving_ends,
        )

    @jax.jit
    def cancel(self, excess: Array, twist: Array, live: Array | None = None) -> tuple[Array, Array]:
        """The twists once the rows' rates have fallen by `excess`, and the impulses that takes."""
        impulses = cholesky.solve(self.blocks, self.factors, -excess, live)

        def push(twist: Array, end: Array, block: Array, body: Array) -> Array:
            impulse = apply_transposed(take(self.jacobian, end), take(impulses, block))
            return add_to(twist, body, take(self.mobility, body).respond(impulse))

        return fold(push, twist, self.blocks.dynamic_ends), impulses

    def constrain(self, twist: Array, moving: list[Array] | None = None) -> tuple[Array, Array]:
        """What the joints leave of a twist, and their impulses. `moving` is as for `rates`."""
        if moving is None:
            return self.cancel(self.rates(twist), twist)
        reach = self.blocks.reach(len(twist))
        live = jnp.stack([take(reach, body) for body in moving]).any(axis=0)
        return self.cancel(self.rates(twist, moving), twist, live)

    def worst(self, error: Array) -> Array:
        return jnp.abs(error * self.per_size).max()


def _errors(model: Model, geometry: Geometry, hard: Array) -> Array:
    errors = geometry.error
    if model.topology.mimics:
        follower, leader = geometry.coordinate[indices(model.topology.mimics).T]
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
    hard = blocks.hard & jnp.append(intact & rigid, coupled)[:, None]
    return hard, blocks.soft & jnp.append(intact, coupled)[:, None]


def _end_jacobians(model: Model, geometry: Geometry) -> Array:
    height = geometry.error.shape[1]
    ends = geometry.jacobian.reshape(-1, height, model.topology.freedoms)
    if not model.topology.mimics:
        return ends
    follower, leader = geometry.axis[indices(model.topology.mimics).T]
    rows = jnp.stack([follower, -model.mimics.multiplier[:, None, None] * leader], axis=1)
    return jnp.concatenate(
        [ends, jnp.pad(rows.reshape(-1, 1, 6), ((0, 0), (0, height - 1), (0, 0)))]
    )


def assemble(
    model: Model, geometry: Geometry, mobility: Mobility, broken: Array, compliance: Array | None
) -> Mechanism:
    """`compliance` (J,) is that of each joint's soft row. An impact, which is instant, has none."""
    blocks = blocks_of(model.topology)
    hard, soft = _in_force(model, broken)
    if compliance is None:
        soft = np.zeros_like(blocks.soft)
    jacobian = _end_jacobians(model, geometry)

    def coupling(row_end: Array, column_end: Array, body: Array) -> Array:
        response = take(mobility, body).respond(take(jacobian, column_end))
        return matmul(take(jacobian, row_end), response.T)

    def add_own(matrix: Array, end: Array, block: Array, body: Array) -> Array:
        return add_to(matrix, block, jnp.triu(coupling(end, end, body)))

    count, height = blocks.hard.shape
    matrix = jnp.zeros((count + len(blocks.below), height, height), jacobian.dtype)
    matrix = fold(add_own, matrix, blocks.dynamic_ends)
    matrix = fold(
        lambda m, entry, *ends: add_to(m, entry, coupling(*ends)), matrix, blocks.couplings
    )

    error = _errors(model, geometry, hard)
    per_size = where(blocks.linear, 1 / model.joints.size[blocks.joint][:, None], 1.0)

    def loosen(matrix: Array, block: Array) -> Array:
        raised = jnp.zeros(height, matrix.dtype)
        if blocks.redundant.any():
            # Rows that may repeat others give way a little, and more the further they are from met:
            # a loop that cannot close would otherwise pull straight and need an infinite force.
            unmet = jax.lax.stop_gradient(jnp.abs(take(error * per_size, block)).max())
            give = jnp.finfo(matrix.dtype).eps ** 0.5 + 16 * jnp.minimum(unmet, 0.01)
            raised = where(take(blocks.redundant, block), give, 0.0) * diagonal(take(matrix, block))
        if compliance is not None:
            raised = where(take(soft, block), take(compliance, take(blocks.joint, block)), raised)
        return add_to(matrix, block, jnp.diag(raised))

    matrix = fold(loosen, matrix, indices(np.flatnonzero(blocks.redundant | blocks.soft.any(1))))
    factors = cholesky.factorise(blocks, matrix, hard | soft)
    return Mechanism(model.topology, geometry, hard, jacobian, mobility, factors, error, per_size)


def _tolerated(mechanism: Mechanism) -> Array:
    """The part of an open loop's error that is left for later steps."""
    redundant = mechanism.blocks.redundant[:, None]
    unmet = jnp.abs(mechanism.error * mechanism.per_size).max(axis=1, keepdims=True)
    far = redundant & (unmet > _LOOP_CLOSING)
    return mechanism.error * divide(unmet - _LOOP_CLOSING, unmet, far)


def first_pass(
    model: Model, mechanism: Mechanism, old: Array, free: Array, soft_bias: Array
) -> tuple[Array, Array]:
    """What the `free` twists become, and the impulses, by a first guess at meeting the joints.

    A joint that was met a step ago and is met now moved along a chord. If its rate along the next
    chord is the opposite of its rate at the `old` twists, it is met a step ahead, to third order.
    """
    blocks = mechanism.blocks
    soft_bias = soft_bias - 2 * coordinate_rates(model, mechanism.geometry, old)
    unmet = (mechanism.error - _tolerated(mechanism)) * (1 / model.dt)
    bias = where(blocks.soft, soft_bias[blocks.joint][:, None], unmet)
    return mechanism.cancel(mechanism.rates(free + old) + bias, free)


def further_passes(
    model: Model, mechanism: Mechanism, pose: Pose, twist: Array, impulses: Array
) -> tuple[Array, Array]:
    """Newton's method on the true end of the step, with the factors of its start."""
    tolerated = _tolerated(mechanism)

    def improve(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        twist, impulses, last, _ = carry
        end = joint_geometry(
            model, drift(model, pose, twist, model.dt), mechanism.geometry.coordinate
        )
        error = _errors(model, end, mechanism.hard) - tolerated
        worst = mechanism.worst(error)
        closer = worst < last
        twist, more = mechanism.cancel(error * where(closer, 1 / model.dt, 0.0), twist)
        return twist, impulses + more, worst, closer & (worst > _NEWTON_TOLERANCE[twist.dtype.name])

    start = (twist, impulses, jnp.array(np.inf, twist.dtype), jnp.array(True))
    twist, impulses, worst, _ = fold(lambda c, _: when(c[-1], improve, c), start, _NEWTON_PASSES)

    def give_up(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        # Links are turning too fast for the step, and meeting the joints would feed them energy.
        # Keeping just the motion that the joints allow now can only take energy out.
        most = _RECOVERY / mechanism.per_size
        closing = clip(0.2 * (mechanism.error - tolerated), -most, most) / model.dt
        excess = where(mechanism.hard, mechanism.rates(carry[0]) + closing, 0.0)
        twist, more = mechanism.cancel(excess, carry[0])
        return twist, carry[1] + more

    return when(worst > _NEWTON_FAILED, give_up, (twist, impulses))


def wrenches(model: Model, mechanism: Mechanism, impulses: Array, axial: Array) -> Array:
    """Each joint's impulse (J, 6) on its body a, about the anchor.

    `axial` (J,) is what limits and drives add along the coordinate.
    """
    geometry, joints = mechanism.geometry, len(axial)
    if model.topology.mimics:
        follower, leader = indices(model.topology.mimics).T
        coupling = impulses[joints:, 0]
        axial = axial.at[follower].add(coupling).at[leader].add(-model.mimics.multiplier * coupling)

    def wrench(joint: Array) -> Array:
        own = take(geometry, joint)
        total = apply_transposed(take(mechanism.jacobian, 2 * joint), take(impulses, joint))
        total = total + take(axial, joint) * own.axis[0]
        return join(linear(total), angular(total) - cross(own.arm, linear(total)))

    return collect(wrench, joints)
