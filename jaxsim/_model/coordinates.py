"""Where each joint and free body lies in `qpos` and `qvel`, which are laid out as in MuJoCo.

Every link has one *mount*, whose frame a moves in its frame b: its joint, or else a free joint to
the world, or a weld. Whatever its kind, a mount's state is a choice from the same few numbers.
"""

from __future__ import annotations

import collections
import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from jaxsim._description import Description
from jaxsim._description.joints import JOINTS
from jaxsim._model.specs import NO_JOINT, Mount
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._model.tree import grow_tree

# Of frame a in frame b: its origin in b's axes, its rotation, and its angle about their Z.
PLACES = ("x", "y", "z", "qw", "qx", "qy", "qz", "angle")
# The velocity of that origin in b's axes, and the spin in a's.
RATES = ("vx", "vy", "vz", "wx", "wy", "wz")


def _choices(kind: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those of the `PLACES` and of the `RATES` that are a mount's state."""
    if kind == "free":
        return PLACES[:7], RATES
    motions = JOINTS[kind].motions or ()
    places = [PLACES[axis] for motion, axis in motions if motion == "slider"]
    places += PLACES[3:7] * (("ball", 0) in motions) + PLACES[7:] * (("hinge", 2) in motions)
    return tuple(places), tuple(RATES[axis + 3 * (motion != "slider")] for motion, axis in motions)


def grow_mounts(scene: Description) -> tuple[Mount, ...]:
    """Those of the dynamic bodies, depth first. Siblings keep the order of the file."""
    if scene.dimensions == 2:
        return ()
    firm = [index for index, joint in enumerate(scene.joints) if joint.traits.motions is not None]
    branches = grow_tree(dataclasses.replace(scene, joints=[scene.joints[j] for j in firm]))
    hung = {own.child: Mount(own.child, own.parent, firm[own.joint]) for own in branches}
    is_dynamic = [body.kind == "dynamic" for body in scene.bodies]
    children = collections.defaultdict(list)
    for link in scene.outline or range(len(scene.bodies)):
        if is_dynamic[link]:
            mount = hung.get(link, Mount(link, 0, NO_JOINT))
            children[mount.parent if is_dynamic[mount.parent] else 0].append(mount)
    mounts, waiting = [], children[0][::-1]
    while waiting:
        mounts.append(waiting.pop())
        waiting += children[mounts[-1].link][::-1]
    return tuple(mounts)


class Entries(NamedTuple):
    """Each entry of `qpos`, or of `qvel`."""

    link: np.ndarray  # Whose mount it belongs to.
    part: np.ndarray  # Its index in `PLACES`, or in `RATES`.


class Span(NamedTuple):
    """Where a joint, or a free body, lies in each of the two arrays."""

    qpos: slice
    qvel: slice


class Layout(NamedTuple):
    """Tables for N links. A *tree* is all that hangs from one free body or one fixed mount."""

    qpos: Entries
    qvel: Entries
    spans: dict[Mount, Span]  # Of the mounts that have coordinates, in order.
    kind: np.ndarray  # (N,) text: a joint's, "free", or "fixed" for all that is not dynamic.
    joint: np.ndarray  # (N,) or `NO_JOINT`.
    parent: np.ndarray  # (N,). A static or kinematic body is its own.
    is_reversed: np.ndarray  # (N,) bool: the link is its joint's end b.
    top: np.ndarray  # (N,) the first link of its tree.
    # (log₂ depth, N): its ancestors 1, 2, 4... links up its tree, or 0 beyond the top.
    ancestors: np.ndarray
    # (N,) each: numbered depth first, a link and all that hang from it are `start` to `stop`.
    start: np.ndarray
    stop: np.ndarray


def _entries(topology: Topology, kinds: list[str], which: int) -> Entries:
    parts = (PLACES, RATES)[which]
    found = [
        (mount.link, parts.index(part))
        for mount in topology.mounts
        for part in _choices(kinds[mount.link])[which]
    ]
    return Entries(*indices(found).reshape(-1, 2).T)


def _spans(topology: Topology, kinds: list[str]) -> dict[Mount, Span]:
    spans, nq, nv = {}, 0, 0
    for mount in topology.mounts:
        places, rates = map(len, _choices(kinds[mount.link]))
        if places:
            spans[mount] = Span(slice(nq, nq + places), slice(nv, nv + rates))
        nq, nv = nq + places, nv + rates
    return spans


def _numbered(topology: Topology, above: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`start` and `stop`. A massless frame counts as its carrier, and what no mount moves as -1."""
    start = np.full(len(above), -1, np.int32)
    start[[mount.link for mount in topology.mounts]] = range(len(topology.mounts))
    stop = start + 1
    for mount in reversed(topology.mounts):
        if parent := above[mount.link]:
            stop[parent] = max(stop[parent], stop[mount.link])
    for frame in topology.forest.frames:
        start[frame.body] = start[frame.carrier]
    return start, stop


@functools.lru_cache(maxsize=64)
def layout_of(topology: Topology) -> Layout:
    count = len(topology.links)
    kinds, joint = ["fixed"] * count, np.full(count, NO_JOINT, np.int32)
    parent, top = indices(range(count)), indices(range(count))
    above, is_reversed = np.zeros(count, np.int32), np.zeros(count, bool)
    riders = [Mount(frame.body, frame.carrier, NO_JOINT) for frame in topology.forest.frames]
    for link, holder, index in (*topology.mounts, *riders):
        parent[link], joint[link] = holder, index
        if topology.links[holder] == "dynamic":
            above[link], top[link] = holder, top[holder]
        if index != NO_JOINT:
            kinds[link] = topology.joints[index].kind
            is_reversed[link] = topology.joints[index].b == link
        elif topology.links[link] == "dynamic":
            kinds[link] = "free"
    ancestors = [above]
    while (further := ancestors[-1][ancestors[-1]]).any():
        ancestors.append(further)
    return Layout(
        _entries(topology, kinds, 0),
        _entries(topology, kinds, 1),
        _spans(topology, kinds),
        np.array(kinds),
        joint,
        parent,
        is_reversed,
        top,
        np.array(ancestors),
        *_numbered(topology, above),
    )
