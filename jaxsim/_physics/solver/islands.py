"""Which rows an impact can reach, through the bodies that touch. The others need no solving."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array
from jaxsim._model.topology import Topology
from jaxsim._physics.constraints.rows import Table
from jaxsim._physics.loops import put, take

_FEWEST_LOOSE = 4  # Bodies without joints. With fewer, the search costs more than it saves.

_Search = tuple[Array, Array]  # The bodies (B,) that are reached, and whether they have grown.


def within_reach(
    topology: Topology, tables: Sequence[Table], seeds: Sequence[Array], is_struck: Array
) -> list[Table]:
    """The tables, active only in the `seeds` (C,) and in what a chain of active rows ties to them.

    All that is jointed counts as reached. Unless `is_struck`, nothing is.
    """
    bodies = np.arange(len(topology.bodies))
    dynamic = np.isin(bodies, topology.forest.bodies_of("dynamic"))
    jointed = dynamic & np.isin(bodies, list(topology.jointed_bodies))
    if (dynamic & ~jointed).sum() < _FEWEST_LOOSE:
        return [table.only(lambda _: is_struck) for table in tables]

    def ends(table: Table, row: Array) -> list[Array]:
        return [table.rows.body(side, row) for side in table.rows.sides]

    def is_reached(reached: Array, table: Table, seeded: Array, row: Array) -> Array:
        touching = (take(reached, body) for body in ends(table, row))
        return functools.reduce(operator.or_, touching, take(seeded, row))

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
