"""Which rows an impact or an error can reach, through the bodies that touch.

The others need no solving.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, where
from jaxsim._model.topology import Topology
from jaxsim._physics.constraints.rows import Table
from jaxsim._physics.loops import Sparse, put, take, when
from jaxsim._physics.solver.coupling import Coupled

_FEWEST_LOOSE = 4  # Bodies without joints. With fewer, the search costs more than it saves.

Seeds = Callable[[Array], Array]  # Whether an active row of a table is one.
_Search = tuple[Array, Array]  # The bodies (B,) that are reached, and whether they have grown.


def within_reach(
    topology: Topology, tables: Sequence[Table], seeds: Sequence[Seeds], is_struck: Array
) -> list[Table]:
    """The tables, active only in the `seeds` and in what a chain of active rows ties to them.

    All that is jointed counts as reached. Unless `is_struck`, nothing is.
    """
    bodies = np.arange(len(topology.bodies))
    dynamic = np.isin(bodies, topology.forest.bodies_of("dynamic"))
    jointed = dynamic & np.isin(bodies, list(topology.jointed_bodies))
    if (dynamic & ~jointed).sum() < _FEWEST_LOOSE:
        return [table.only(lambda _: is_struck) for table in tables]

    def ends(table: Table, row: Array) -> list[Array]:
        return [table.rows.body(side, row) for side in table.rows.sides]

    def is_reached(reached: Array, table: Table, seeded: Seeds, row: Array) -> Array:
        touching = (take(reached, body) for body in ends(table, row))
        return functools.reduce(operator.or_, touching, seeded(row))

    def spread(search: _Search) -> _Search:
        search = search[0], jnp.array(False)
        for table, seeded in zip(tables, seeds, strict=True):

            def visit(search: _Search, row: Array) -> _Search:
                reached, grew = search
                joins = is_reached(reached, table, seeded, row)
                for body in ends(table, row):
                    was = take(reached, body)
                    is_new = joins & take(dynamic, body) & ~was
                    reached, grew = put(reached, body, was | is_new), grew | is_new
                return reached, grew

            search = table.sparse.fold(visit, search)
        return search

    reached, _ = lax.while_loop(lambda own: own[1], spread, (jnp.asarray(jointed), is_struck))
    return [
        table.only(lambda row: is_struck & is_reached(reached, table, seeded, row))
        for table, seeded in zip(tables, seeds, strict=True)
    ]


def unconverged_islands(
    topology: Topology,
    tables: Sequence[Coupled],
    corrections: Sequence[Array],
    tolerance: Array,
    may_rest: Array,
) -> tuple[list[Coupled], Array]:
    """The tables, active only within reach of the `corrections` (C,) that exceed the tolerance, and
    the greatest correction elsewhere. Unless some rows `may_rest`, all stay active."""
    zero = jnp.zeros_like(tolerance)

    def exceeds(own: Array, row: Array) -> Array:
        return ~(take(own, row) <= tolerance)

    def narrow(_: tuple[list[Sparse], Array]) -> tuple[list[Sparse], Array]:
        seeds, elsewhere = [functools.partial(exceeds, own) for own in corrections], zero
        reached = within_reach(topology, [own.table for own in tables], seeds, np.True_)
        for coupled, table, own in zip(tables, reached, corrections, strict=True):

            def visit(most: Array, row: Array) -> Array:
                return jnp.maximum(most, where(take(table.active, row), 0.0, take(own, row)))

            elsewhere = coupled.over_active(visit, elsewhere)
        return [table.sparse for table in reached], elsewhere

    rows, elsewhere = when(may_rest, narrow, ([own.active for own in tables], zero))
    pairs = zip(tables, rows, strict=True)
    return [dataclasses.replace(own, active=active) for own, active in pairs], elsewhere
