"""Which rows an impact can reach, through the bodies that touch. The others need no solving."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array
from jaxsim._model.topology import Topology
from jaxsim._physics.constraints.rows import Table
from jaxsim._physics.loops import fold, put, take, when

_FEWEST_LOOSE = 4  # Bodies without joints. With fewer, the search costs more than it saves.


def within_reach(
    topology: Topology, tables: Sequence[Table], seeds: Sequence[Array]
) -> list[Table]:
    """The tables, active only in the `seeds` (C,) and in what a chain of active rows ties to them.

    All that is jointed counts as reached.
    """
    bodies = np.arange(len(topology.bodies))
    dynamic = np.isin(bodies, topology.forest.bodies_of("dynamic"))
    jointed = dynamic & np.isin(bodies, list(topology.jointed_bodies))
    if (dynamic & ~jointed).sum() < _FEWEST_LOOSE:
        return list(tables)

    def spread(search: tuple[Array, list[Array], Array]) -> tuple[Array, list[Array], Array]:
        reached, waiting, grew = search[0], [], jnp.array(False)
        for table, seeded, left in zip(tables, seeds, search[1], strict=True):

            def visit(carry: tuple[Array, ...], row: Array) -> tuple[Array, ...]:
                ends = [take(table.rows.bodies[side], row) for side in table.rows.sides]

                def join(carry: tuple[Array, ...]) -> tuple[Array, ...]:
                    reached = carry[0]
                    for body in ends:
                        reached = put(reached, body, take(dynamic, body))
                    return reached, put(carry[1], row, jnp.array(False)), jnp.array(True)

                touches = functools.reduce(operator.or_, [take(carry[0], body) for body in ends])
                return when(touches | take(seeded, row), join, carry)

            reached, left, grew = fold(visit, (reached, left, grew), len(left), only=left)
            waiting.append(left)
        return reached, waiting, grew

    start = jnp.asarray(jointed), [table.active for table in tables], jnp.array(True)
    _, apart, _ = lax.while_loop(lambda search: search[2], spread, start)
    return [
        dataclasses.replace(table, active=table.active & ~own)
        for table, own in zip(tables, apart, strict=True)
    ]
