"""The contact points in each frame of a film in space. A run records none, so they are found anew
from its poses, by the engine's own tests of shapes."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from scipy.spatial.transform import Rotation

from jaxsim._math.spatial import Pose, dot, norm
from jaxsim._model.topology import PairGroup
from jaxsim._physics.collision.touching import Encounter, touching_points
from jaxsim._runtime.kernels import evaluate
from jaxsim._view.film import Film

_BATCH = 512  # Encounters in one call. A fixed number, so that films of any length share a kernel.
_SUNK = 0.004  # Of a shape's inner radius: a gap that counts as none, besides a step's fall.


class Contacts(NamedTuple):
    """P of them, in the order of their frames."""

    frames: np.ndarray  # (P,)
    links: np.ndarray  # (P, 2)
    points: np.ndarray  # (P, 3) in the world.


def _reaches(film: Film) -> np.ndarray:
    """(pairs,) m: the widest gap at which each counts as touching."""
    scene, model = film.scene.description, film.scene.built.model
    pairs = model.topology.pairs
    materials = [own.material for own in scene.shapes] + [own.material for own in scene.pairings]
    margins = np.array([own.finish.margin if own.finish else 0.0 for own in materials])
    margins[len(scene.shapes) :] /= 2  # That of a pairing is the whole pair's.
    fall = norm(model.links.gravity).max() * film.scene.dt**2
    sunk = _SUNK * model.shapes.inner[pairs.shapes[:, 0]]
    return np.asarray(margins[pairs.materials(len(scene.shapes))].sum(axis=1) + fall + sunk)


def _near(film: Film, group: PairGroup, reaches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frames and the pairs in which a ball round one shape meets the other's."""
    model = film.scene.built.model
    shapes, pairs = model.shapes, model.topology.pairs
    links = np.array([spec.link for spec in model.topology.shapes])
    seats = model.links.seat.rotation[links]
    back = Rotation.from_quat(seats).inv()
    offsets = back.apply(shapes.offset - model.links.seat.position[links])
    normals = back.apply(np.array(shapes.axes[:, :, 1]))
    (a, b), radii = pairs.of(group).T, shapes.corner + shapes.radius
    room = radii[a] + reaches[group.pairs.start : group.pairs.stop]
    held = [(pair, list(joints)) for pair, joints in pairs.unless_joined_by if pair in group.pairs]
    found = []
    for position, turn, broken in zip(film.position, film.rotation, film.joint_broken, strict=True):
        centres = position[links] + np.einsum("sij,sj->si", turn[links], offsets)
        apart = centres[a] - centres[b]
        if group.kinds[1] in ("halfspace", "heightfield"):
            above = dot(apart, np.einsum("sij,sj->si", turn[links], normals)[b])
            is_near = above < room + shapes.half[b, 1] * (group.kinds[1] == "heightfield")
        else:
            is_near = dot(apart, apart) < (room + radii[b]) ** 2
        for pair, joints in held:
            is_near[pair - group.pairs.start] &= broken[joints].all()
        found.append(group.pairs.start + np.flatnonzero(is_near))
    return np.repeat(np.arange(len(found)), [len(own) for own in found]), np.concatenate(found)


def _of_group(film: Film, index: int, reaches: np.ndarray) -> Iterator[Contacts]:
    model = film.scene.built.model
    topology = model.topology
    frames, pairs = _near(film, topology.pairs.groups[index], reaches)
    meet = jax.vmap(functools.partial(evaluate, touching_points, model))
    for start in range(0, len(pairs), _BATCH):
        rows = np.minimum(start + np.arange(_BATCH), len(pairs) - 1)
        links = topology.pair_links[pairs[rows]]
        position = film.position[frames[rows, None], links]
        turns = film.rotation[frames[rows, None], links].reshape(-1, 3, 3)
        origin = position[:, :1]  # So that single precision serves however far they have gone.
        poses = Pose(position - origin, Rotation.from_matrix(turns).as_quat().reshape(-1, 2, 4))
        met = Encounter(index, topology.pairs.shapes[pairs[rows]], poses, reaches[pairs[rows]])
        points = (origin + np.asarray(meet(met)))[: len(pairs) - start]
        row, slot = np.nonzero(np.isfinite(points).all(axis=-1))
        yield Contacts(frames[rows[row]], links[row], points[row, slot])


def contacts_of(film: Film) -> Contacts:
    if film.contacts is not None:
        return Contacts(*film.contacts)
    groups = film.scene.built.model.topology.pairs.groups
    found = [Contacts(np.zeros(0, int), np.zeros((0, 2), int), np.zeros((0, 3)))]
    if groups:
        reaches = _reaches(film)
        found += [own for index in range(len(groups)) for own in _of_group(film, index, reaches)]
    frames, links, points = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(frames, kind="stable")
    return Contacts(frames[order], links[order], points[order])
