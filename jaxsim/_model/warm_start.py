"""Between the engine's memory and a `WarmStart`, for a scene of loose bodies."""

from __future__ import annotations

import dataclasses

import numpy as np

from jaxsim._description import WarmStart
from jaxsim._math.spatial import where
from jaxsim._model.shapes import slots_of
from jaxsim._model.topology import VACANT, Topology
from jaxsim._model.types import Memory, State


def warm_start_of(topology: Topology, state: State) -> WarmStart | None:
    """None for a scene that no World file could hold."""
    if topology.joints or topology.is_planar or topology.is_inelastic:
        return None
    memory, forces, pools = state.memory, {}, iter(state.memory.pools)
    for contacts, loads in zip(topology.contact_sets, memory.loads, strict=True):
        for group, span in zip(contacts.groups, contacts.spans, strict=True):
            pairs = next(pools) if group.capacity else group.pairs
            own = loads[span].reshape(-1, slots_of(group.kinds), 3)
            for entry, point in np.argwhere(own[..., 0] > 0).tolist():
                a, b = topology.pairs.shapes[pairs[entry]].tolist()
                forces[a, b, point] = own[entry, point]
    shown = np.hstack([state.velocity, state.angular_velocity])
    lags = memory.velocity.roots[topology.forest.body_of] - shown
    return WarmStart(float(memory.owed), float(memory.strain), lags, forces)


def warmed(topology: Topology, memory: Memory, warm: WarmStart) -> Memory:
    """A first memory. Forces that the scene has no slots for are left for the solver to find."""
    loads, pools = [np.zeros_like(own) for own in memory.loads], []
    wanted = [a * len(topology.shapes) + b for a, b, _ in warm.forces]
    for contacts, table in zip(topology.contact_sets, loads, strict=True):
        for group, span in zip(contacts.groups, contacts.spans, strict=True):
            count, pairs = slots_of(group.kinds), topology.pairs.of(group)
            keys = pairs[:, 0] * len(topology.shapes) + pairs[:, 1]
            loaded = np.flatnonzero(np.isin(keys, wanted))[: group.capacity]
            entries = range(len(loaded)) if group.capacity else loaded
            for entry, (a, b) in zip(entries, pairs[loaded].tolist(), strict=True):
                for point in range(count):
                    table[span.start + entry * count + point] = warm.forces.get((a, b, point), 0)
            if group.capacity:
                pools.append(np.full(group.capacity + 1, VACANT, np.int32))
                pools[-1][: len(loaded)] = group.pairs.start + loaded
    lags = where(warm.applies, warm.lags[topology.forest.leads], 0.0)
    return memory._replace(
        is_warm=warm.applies,
        owed=where(warm.applies, warm.owed, 0.0),
        strain=where(warm.applies, warm.strain, 0.0),
        velocity=dataclasses.replace(memory.velocity, roots=lags),
        loads=tuple(where(warm.applies, own, 0.0) for own in loads),
        pools=tuple(pools),
    )
