"""How an impulse in one row changes the velocity, with the answer of the joints that are rows."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np

from jaxsim._compiler import placeholder
from jaxsim._math.spatial import Array, apply_transposed, cross, divide, dot
from jaxsim._model.topology import Topology
from jaxsim._model.types import Model
from jaxsim._physics.constraints.ends import End, pushed, rate_of
from jaxsim._physics.constraints.mechanism import Mechanism
from jaxsim._physics.constraints.rows import Rows, Table
from jaxsim._physics.dynamics.inertia import Inertia, Whitened, unchanged
from jaxsim._physics.dynamics.kinematics import Twists, upper
from jaxsim._physics.loops import Sparse, add_to, collect, fold, put, take

T = TypeVar("T")

_FLATTEST = 1e-4  # The least eigenvalue of a block that is inverted, as a share of the greatest.


def _push_freely(rows: Rows, ends: list[End], change: Whitened, row: Array, impulse: Array) -> Any:
    for end, place in zip(ends, rows.places(row), strict=True):
        change = pushed(end, place, change, impulse)
    return change


def _rate(rows: Rows, ends: list[End], change: Whitened, row: Array) -> Array:
    return sum(rate_of(*own, change) for own in zip(ends, rows.places(row), strict=True))


@dataclasses.dataclass(frozen=True)
class Coupled:
    """A table, made ready to solve. W is a row's own (D, D) block of J M⁻¹ Jᵀ."""

    table: Table
    active: Sparse
    reached: np.ndarray | None  # The slots that an impulse can move, if it meets a mechanism.
    ends: list[End]  # (C, ...)
    response: Whitened | None  # (C, D, ...) to a unit impulse, if it does.
    own: Array  # (C, D): the first column of W.
    steps: Array  # (C, 2): impulse per rate, for the normal and the tangents; 0 if it cannot move.
    inverse: Array | None  # (C, D, D) of W, for contacts on limbs; 0 if it has none.
    offset: Array = None  # (C, D) m/s: each row's rate and bias before any change, once `aimed`.

    @property
    def is_needed(self) -> Array:
        return self.active.any()

    def over_active(self, visit: Callable[[T, Array], T], value: T) -> T:
        return self.active.fold(visit, value)

    def scaled(self, values: Array, factor: Array, into: Array) -> Array:
        """`into` (C, D), with its active rows set from the `values`."""
        return self.over_active(lambda x, row: put(x, row, factor * take(values, row)), into)

    def zeroed(self, values: Array) -> Array:
        """In its active rows."""
        return self.over_active(lambda x, row: put(x, row, jnp.zeros_like(x[0])), values)

    def unset(self) -> Array:
        """(C, D) for impulses, of which only the rows that are then set may be read."""
        return placeholder(self.table.bias.shape, self.table.bias.dtype)

    def aimed(self, start: Twists, bias: Callable[[Array], Array] | None = None) -> Coupled:
        """With its table's bias, or else `bias(row)`."""
        table = self.table

        def offset(row: Array) -> Array:
            return table.rows.rate(row, start) + (bias(row) if bias else take(table.bias, row))

        found = collect(offset, len(table.rows), only=self.active, blank=placeholder)
        return dataclasses.replace(self, offset=found)

    def push_freely(self, change: Whitened, row: Array, impulse: Array) -> Whitened:
        """As if no joint were a row."""
        moved: Whitened = _push_freely(self.table.rows, take(self.ends, row), change, row, impulse)
        return moved

    def push(self, change: Whitened, row: Array, impulse: Array) -> Whitened:
        if self.response is None or self.reached is None:
            return self.push_freely(change, row, impulse)
        _, directions, slots, width = self.response.roots.shape
        responses = self.response.roots.reshape(-1, width)

        def move(roots: Array, slot: Array) -> Array:
            own = (
                take(responses, (row * directions + d) * slots + slot) for d in range(directions)
            )
            return add_to(roots, slot, apply_transposed(jnp.stack(list(own)), impulse))

        dofs = change.dofs + apply_transposed(take(self.response.dofs, row), impulse)
        return Whitened(fold(move, change.roots, self.reached), dofs)

    def excess(self, change: Whitened, row: Array, impulse: Array) -> Array:
        """What a change adds to the row's rate, plus what its compliance gives way."""
        rate = _rate(self.table.rows, take(self.ends, row), change, row) + jnp.zeros_like(impulse)
        if self.table.compliance is None:
            return rate
        return rate.at[0].add(take(self.table.compliance, row) * impulse[0])


def blank_impulses(topology: Topology, tables: Sequence[Coupled]) -> tuple[Array, ...]:
    """Zeros, but that the `sparse_tables` are unset."""
    return tuple(
        own.unset() if index in topology.sparse_tables else jnp.zeros_like(own.table.bias)
        for index, own in enumerate(tables)
    )


def push_all(tables: Sequence[Coupled], change: Whitened, impulses: Sequence[Array]) -> Whitened:
    for coupled, own in zip(tables, impulses, strict=True):
        change = coupled.over_active(lambda x, row: coupled.push(x, row, take(own, row)), change)
    return change


def _inverse(block: Array) -> Array:
    """Of a symmetric (3, 3), or zero if it is nearly singular."""
    block = upper(block)
    cofactors = upper(cross(jnp.roll(block, -1, 0), jnp.roll(block, -2, 0)))
    volume = dot(block[0], cofactors[0])
    is_regular = volume > _FLATTEST * jnp.trace(block) * jnp.trace(cofactors)
    return cofactors * divide(1.0, volume, is_regular)


def couple(
    model: Model,
    table: Table,
    inertia: Inertia,
    mechanism: Mechanism | None,
    start: Twists | None = None,
) -> Coupled:
    """Given the twists to `start` from, it is `aimed` while its rows are at hand."""
    rows, topology, forest = table.rows, model.topology, model.topology.forest
    directions, dtype = table.bias.shape[1], table.bias.dtype
    mechanism, reached = mechanism if rows.jointed else None, None
    if mechanism is not None:
        floating = np.intersect1d([*topology.jointed_bodies, *rows.members], forest.roots)
        reached = forest.slot_of[np.intersect1d(floating, forest.bodies_of("dynamic"))]
    # What is left of W along a direction that the joints forbid: their own give, or rounding.
    eps = jnp.finfo(dtype).eps
    gives = mechanism is not None and mechanism.blocks.redundant.any()
    noise = 4 * eps**0.5 if gives else 256 * eps
    is_on_limbs = directions == 3 and any(reach.depth for reach in rows.reaches.values())

    def prepare(row: Array) -> tuple[Any, ...]:
        ends, response = rows.whitened(inertia, row), None
        own = rows.inverse_mass(row, ends) + jnp.zeros((directions, directions), dtype)
        free = own + rows.least_inverse_mass(model, row) * jnp.eye(directions, dtype=dtype)
        if mechanism is not None:

            def respond(direction: Array) -> tuple[Whitened, Array]:
                unit = (direction == np.arange(directions)).astype(dtype)
                left = mechanism.resist(_push_freely(rows, ends, unchanged(model), row, unit))[0]
                return left, _rate(rows, ends, left, row) + jnp.zeros_like(unit)

            response, own = collect(respond, directions)
        normal = own[0, 0] if table.compliance is None else own[0, 0] + take(table.compliance, row)
        # The tangents share one step, or sliding would veer. This one is the same for every choice
        # of tangents, and stable even if the joints forbid one of them.
        sliding = own[1:, 1:]
        can_slide = jnp.trace(sliding) > noise * jnp.trace(free[1:, 1:])
        steps = [
            divide(1.0, normal, normal > noise * free[0, 0]),
            divide(jnp.trace(sliding), (sliding**2).sum(), can_slide),
        ]
        inverse = _inverse(own.at[0, 0].set(normal)) if is_on_limbs else None
        offset = None if start is None else rows.rate(row, start) + take(table.bias, row)
        return ends, response, own[:, 0], jnp.array(steps), inverse, offset

    active = table.sparse
    prepared = collect(prepare, len(rows), only=active, blank=placeholder)
    return Coupled(table, active, reached, *prepared)
