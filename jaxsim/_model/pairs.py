"""Which shapes can collide, and which of those pairs share a pool of slots."""

from __future__ import annotations

import collections
import dataclasses
import hashlib
from collections.abc import Iterator

import numpy as np

from jaxsim._description import Description
from jaxsim._description.shapes import SHAPES
from jaxsim._math.spatial import Array
from jaxsim._model.forest import Forest
from jaxsim._model.materials import are_smooth, are_soft, resist_turning
from jaxsim._model.shapes import layers_meet
from jaxsim._model.stacking import indices
from jaxsim._model.topology import PairGroup, Pairs, PairSort, Topology

NEIGHBOURS = 26  # Those of a cube among cubes.
_LEAST_SAVING = 4  # In slots. A pool can overflow, and filling it takes time.


def _joined(scene: Description) -> dict[frozenset[int], list[int]]:
    """The joints that keep two bodies from colliding."""
    joined = collections.defaultdict(list)
    for index, joint in enumerate(scene.joints):
        if not joint.collides:
            joined[frozenset((joint.a.body, joint.b.body))].append(index)
    return joined


def _bodies_that_meet(scene: Description) -> np.ndarray:
    """(N, N) bool."""
    dynamic = np.array([body.kind == "dynamic" for body in scene.bodies])
    meet = (dynamic[:, None] | dynamic) & ~np.eye(len(dynamic), dtype=bool)
    linked = [
        (link.a.body, link.b.body) for link in scene.planar_joints if link.kind in ("pin", "rod")
    ]
    for_good = [
        bodies
        for bodies, joints in _joined(scene).items()
        if any(scene.joints[joint].break_impulse is None for joint in joints)
    ]
    for group in (*scene.ignoring, *linked, *for_good):
        meet[np.ix_(indices(list(group)), indices(list(group)))] = False
    return meet


def _candidate_pairs(scene: Description, forest: Forest) -> np.ndarray:
    """(P, 2) shapes that can collide, each pair in the order that its collision function takes."""
    shapes = scene.colliders
    if not shapes:
        return Pairs().shapes
    examples = {(shape.layer, shape.mask): shape for shape in shapes}
    numbers = {key: number for number, key in enumerate(examples)}
    filters = indices([numbers[shape.layer, shape.mask] for shape in shapes])
    passes = np.array([[layers_meet(a, b) for a in examples.values()] for b in examples.values()])
    owners = indices([shape.body for shape in shapes])
    meet = _bodies_that_meet(scene)[owners][:, owners] & passes[filters][:, filters]
    bodies = forest.body_of[owners]
    moves = np.isin(bodies, forest.bodies_of("dynamic"))
    for own in scene.pairings:
        meet[own.shapes] = meet[own.shapes[::-1]] = True
    meet &= (bodies[:, None] != bodies) & (moves[:, None] | moves)
    sensors = [index for index, shape in enumerate(scene.shapes) if shape.sensor is not None]
    meet[sensors] = meet[:, sensors] = False

    # What cannot move goes second, where the solver skips it and boxes prefer its face.
    ranks = indices([2 * list(SHAPES).index(own.kind) for own in shapes]) + ~moves
    pairs = indices(np.argwhere(np.triu(meet)))
    return np.where(ranks[pairs[:, :1]] < ranks[pairs[:, 1:]], pairs, pairs[:, ::-1])


def _classes(
    scene: Description, topology: Topology, pairs: np.ndarray
) -> Iterator[tuple[PairSort, np.ndarray]]:
    """The pairs that agree in their sort and their kinds."""
    bodies = indices([shape.body for shape in topology.shapes])[pairs]
    columns: list[Array] = [np.isin(bodies, list(topology.jointed_bodies)).any(axis=1)]
    if scene.is_inelastic:
        columns.append(np.isin(bodies[:, 1], topology.forest.bodies_of("static")))
        columns.append(are_smooth(scene, _listed(scene, pairs)))
    kinds = indices([sorted(SHAPES).index(shape.kind) for shape in topology.shapes])[pairs]
    keys = np.ravel_multi_index((*columns, *kinds.T), [2] * len(columns) + [len(SHAPES)] * 2)
    for key in np.unique(keys):
        chosen = keys == key
        yield PairSort(*(bool(own[chosen][0]) for own in columns)), pairs[chosen]


def _listed(scene: Description, pairs: np.ndarray) -> Pairs:
    pairing, of_pairings = _pairing_of(scene, pairs), np.full(len(scene.pairings), -1)
    of_pairings[pairing[pairing >= 0]] = np.flatnonzero(pairing >= 0)
    return Pairs(pairings=(*of_pairings.tolist(),), shapes=pairs)


def _pairing_of(scene: Description, pairs: np.ndarray) -> np.ndarray:
    """(P,) which of the scene's pairings each is, or -1."""
    found = np.full(len(pairs), -1, np.int32)
    for index, own in enumerate(scene.pairings):
        found[np.isin(pairs, own.shapes).all(axis=1)] = index
    return found


def find_pairs(scene: Description, topology: Topology, neighbours: int) -> Pairs:
    """`topology` need have no pairs yet. A pool has room for so many `neighbours` to a shape."""
    if not len(candidates := _candidate_pairs(scene, topology.forest)):
        return Pairs()
    joined = _joined(scene)
    owners = indices([shape.link for shape in topology.shapes])
    held = np.zeros((len(scene.bodies),) * 2, bool)
    for bodies in joined:
        held[np.ix_(list(bodies), list(bodies))] = True

    parts, groups = [Pairs().shapes], list[PairGroup]()
    for sort, pairs in _classes(scene, topology, candidates):
        a, b = (topology.shapes[shape].kind for shape in pairs[0])
        pooled = ~held[*owners[pairs].T] & (_pairing_of(scene, pairs) < 0)
        capacity = -(-neighbours * len(np.unique(pairs[pooled])) // 2)
        pooled &= pooled.sum() > _LEAST_SAVING * capacity
        for own, room in ((pairs[pooled], capacity), (pairs[~pooled], None)):
            if len(own):
                start = sum(map(len, parts))
                groups.append(PairGroup((a, b), sort, range(start, start + len(own)), room))
                parts.append(own)

    pairs = np.concatenate(parts)
    unless_joined_by = tuple(
        (pair, tuple(joined[frozenset(owners[pairs[pair]].tolist())]))
        for pair in np.flatnonzero(held[*owners[pairs].T]).tolist()
    )
    listed = _listed(scene, pairs)
    return dataclasses.replace(
        listed,
        groups=tuple(groups),
        unless_joined_by=unless_joined_by,
        digest=hashlib.sha256(pairs.data).hexdigest(),
        has_turning=resist_turning(scene, listed),
        has_soft=bool(are_soft(scene, listed).any()),
    )
