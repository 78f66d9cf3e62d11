"""When impacts come too thick to be timed one by one.

Each impact that is timed solves its whole pile again, and their number grows with the pile. So a
scene is *crowded* while its moving bodies keep striking each other. A step in which nothing that is
near could bounce, or is fast for its size, then has *speculative* contacts, which close within the
kick. It times no impact at all: the kick's large accelerations would not hold until then.
"""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array
from jaxsim._model.topology import Topology
from jaxsim._model.types import Memory
from jaxsim._physics.constraints.rows import Gaps
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.loops import take, when
from jaxsim._physics.solver.coupling import Coupled

_FEWEST_LOOSE = 16  # Bodies without joints.
_FADING = 0.97  # In a step.
_CROWDED = 12  # Recent impacts: one in three steps, kept up.
_MOST_COUNTED = 4  # In a step.


def may_crowd(topology: Topology) -> bool:
    """A World scene's impacts are defined by its format, and an inelastic one times none."""
    is_exempt = topology.is_planar or topology.tight_contacts or topology.is_inelastic
    return len(topology.forest.loose) >= _FEWEST_LOOSE and bool(topology.pairs) and not is_exempt


def is_crowded(memory: Memory) -> Array:
    return memory.recent_impacts > _CROWDED


def may_speculate(topology: Topology, memory: Memory, gaps: Sequence[Gaps]) -> Array | None:
    """() bool, or None in a scene that never does."""
    if not may_crowd(topology):
        return None
    needed = jnp.array([own.haste.needs_timing for own in gaps if own.haste is not None])
    return is_crowded(memory) & ~needed.any()


def count_impacts(
    topology: Topology,
    tables: Sequence[Coupled],
    impulses: Sequence[Array],
    before: Twists,
    slow: Array,
) -> Array:
    """() int32: the contacts between two moving bodies that these impulses have stopped."""
    moves = np.isin(range(len(topology.bodies)), topology.forest.bodies_of("dynamic"))
    count, sets = jnp.int32(0), len(topology.contact_sets) * may_crowd(topology)
    for coupled, own in zip(tables[:sets], impulses, strict=False):
        rows = coupled.table.rows

        def add(count: Array, row: Array) -> Array:
            is_loaded = take(own, row)[0] > 0
            is_between = take(moves, rows.body(0, row)) & take(moves, rows.body(1, row))
            return when(
                is_loaded & is_between, lambda x: x + (rows.rate(row, before)[0] < -slow), count
            )

        count = coupled.over_active(add, count)
    return count


def with_impacts(memory: Memory, count: Array) -> Array:
    """`recent_impacts` after a step that had so many."""
    counted = jnp.minimum(count, _MOST_COUNTED).astype(memory.recent_impacts.dtype)
    return _FADING * memory.recent_impacts + counted
