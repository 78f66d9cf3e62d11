"""How an impulse in one row changes the bodies' twists, with the joints' answer included."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from jaxsim._compiler import placeholder
from jaxsim._math.spatial import Array, apply_transposed, divide, matmul
from jaxsim._model.topology import indices
from jaxsim._model.types import Model
from jaxsim._physics.constraints.mechanism import Mechanism
from jaxsim._physics.constraints.rows import Rows, Table
from jaxsim._physics.dynamics.bodies import Mobility
from jaxsim._physics.loops import add_to, collect, fold, put, take


def push_freely(rows: Rows, mobility: Mobility, twist: Array, row: Array, impulse: Array) -> Array:
    """Apply one row's impulse (..., D) as if there were no joints."""
    for body, directions in rows.ends(row):
        change = take(mobility, body).respond(apply_transposed(directions, impulse))
        twist = add_to(twist, body, change)
    return twist


@dataclasses.dataclass(frozen=True)
class Coupled:
    """A table, made ready to solve. W is a row's own (D, D) block of J M⁻¹ Jᵀ."""

    table: Table
    reached: np.ndarray | None  # The bodies that an impulse can move, if it travels through joints.
    response: Array  # (C, N, D, 6) of every body if so, and otherwise of the row's own ends.
    own: Array  # (C, D): the first column of W.
    steps: Array  # (C, 2): impulse per rate, for the normal and the tangents; 0 if it cannot move.
    among: Array | None = None  # (N,) bool: of the `reached`, the only ones that `push` moves.

    def push(self, twist: Array, row: Array, impulse: Array) -> Array:
        count, places, *shape = self.response.shape
        responses = self.response.reshape(count * places, *shape)

        def move(twist: Array, body: Array, place: Array) -> Array:
            changes = take(responses, row * places + place) * impulse[:, None]
            return put(twist, body, sum(changes, take(twist, body)))

        if self.reached is not None:
            return fold(
                lambda twist, body: move(twist, body, body), twist, self.reached, only=self.among
            )
        for place, (body, _) in enumerate(self.table.rows.ends(row)):
            twist = move(twist, body, place)
        return twist

    def excess(self, twist: Array, row: Array, impulse: Array) -> Array:
        """The row's rate, plus what its compliance gives way."""
        rate = self.table.rows.rate(row, twist)
        if self.table.compliance is None:
            return rate
        return rate + take(self.table.compliance, row) * impulse


def push_all(tables: Sequence[Coupled], twist: Array, impulses: Sequence[Array]) -> Array:
    for coupled, own in zip(tables, impulses, strict=True):
        twist = fold(
            lambda twist, row: coupled.push(twist, row, take(own, row)),
            twist,
            len(own),
            only=coupled.table.active,
        )
    return twist


def bodies_in_play(tables: Sequence[Coupled], count: int) -> Array:
    """(N,) bool: those that some active row acts on directly."""
    found = jnp.zeros(count, bool)
    for table in (coupled.table for coupled in tables):

        def note(found: Array, row: Array) -> Array:
            for body, _ in table.rows.ends(row):
                found = put(found, body, jnp.array(True))
            return found

        found = fold(note, found, len(table.rows), only=table.active)
    return found


def couple(model: Model, table: Table, mobility: Mobility, mechanism: Mechanism | None) -> Coupled:
    rows, topology = table.rows, model.topology
    directions, dtype = table.bias.shape[1], table.bias.dtype
    rest = jnp.zeros((len(topology.bodies), directions, topology.freedoms), dtype)
    dynamic = set(topology.bodies_of("dynamic").tolist())
    reached = None
    if rows.jointed and mechanism is not None:
        reached = indices(sorted(topology.jointed_bodies | (dynamic & rows.members)))
    # What is left of W along a direction that the joints forbid: their own give, or rounding.
    eps = jnp.finfo(dtype).eps
    gives = any(joint.may_be_redundant for joint in topology.joints)
    noise = 4 * eps**0.5 if gives and rows.jointed else 256 * eps

    def prepare(row: Array) -> tuple[Array, Array, Array]:
        ends = rows.ends(row)
        response = jnp.stack([take(mobility, body).respond(d) for body, d in ends])
        free: Array = sum(matmul(d, response[place].T) for place, (_, d) in enumerate(ends))
        own = free
        if rows.jointed and mechanism is not None:
            pushed = push_freely(rows, mobility, rest, row, jnp.eye(directions, dtype=dtype))
            response = mechanism.constrain(pushed, [body for body, _ in ends])[0]
            own = sum(matmul(d, take(response, body).T) for body, d in ends)
        normal = own[0, 0] if table.compliance is None else own[0, 0] + take(table.compliance, row)
        # The tangents share one step, or sliding would veer. This one is the same for every choice
        # of tangents, and stable even if the joints forbid one of them.
        sliding = own[1:, 1:]
        can_slide = jnp.trace(sliding) > noise * jnp.trace(free[1:, 1:])
        steps = [
            divide(1.0, normal, normal > noise * free[0, 0]),
            divide(jnp.trace(sliding), (sliding**2).sum(), can_slide),
        ]
        return response, own[:, 0], jnp.array(steps)

    prepared = collect(prepare, len(rows), only=table.active, blank=placeholder)
    return Coupled(table, reached, *prepared)
