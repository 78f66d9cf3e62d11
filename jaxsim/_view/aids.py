"""What the player's switches show in space: collision shapes, joint axes, contacts and forces."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._math.spatial import matrix, norm
from jaxsim._view import meshes, space
from jaxsim._view.contacts import Contacts, contacts_of
from jaxsim._view.drawing import Aids, Layer, Scatter, Solid
from jaxsim._view.film import Film
from jaxsim._view.labels import quantity

_SHAPE, _HINGE, _SLIDER = "#f08c2e", "#17a8b8", "#8a63d2"
_AXIS = 0.09  # These are lengths, as shares of the size of the mechanism that they are on.
_ARROW = 0.3  # Of a usual force.
_DOT = 0.012
_LOOSE = 2.5  # Times the size of a loose body, which counts as that of its mechanism.
_LONGEST = 4  # Times the usual force.


def _collision_shapes(scene: LoadedScene) -> list[Solid]:
    """None if they are what is drawn anyway. Boundless ones always are."""
    shapes = scene.description.shapes
    if scene.appearance.looks is shapes:
        return []
    solids = []
    for shape in (own for own in shapes if not own.traits.is_bottomless):
        vertices, triangles = meshes.hull(meshes.shape_points(shape))
        placed = space.on_body(scene, shape, vertices)
        solids.append(
            Solid(Layer.BODIES, shape.body, placed, triangles, _SHAPE, meshes.is_round(shape))
        )
    return solids


def _joint_axes(scene: LoadedScene, sizes: np.ndarray) -> Iterator[Solid]:
    """An arrow for each hinge and slider, the way that it counts as positive; three for a ball."""
    for joint, (in_a, _) in zip(scene.description.joints, space.joint_frames(scene), strict=True):
        axes = matrix(in_a.rotation).T
        count = {"angle": 1, "slide": 1, "swing": 3}.get(joint.traits.coordinate or "", 0)
        length = _AXIS * max(sizes[joint.a.body], sizes[joint.b.body])
        for axis in axes[3 - count :]:
            arrow = meshes.arrow(in_a.position - 0.3 * length * axis, in_a.position + length * axis)
            own = _HINGE if joint.traits.is_angular else _SLIDER
            yield Solid(Layer.MARKS, joint.a.body, *arrow, own)


def _scatter(frames: np.ndarray, rows: np.ndarray, count: int) -> Scatter:
    return Scatter(np.searchsorted(frames, np.arange(count + 1)), rows)


def _forces(film: Film, contacts: Contacts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each body that moves and is touched: the frame, the middle of its points, and the sum of
    the contact forces on it."""
    assert film.contact_force is not None
    scene, count = film.scene.description, film.position.shape[1]
    forces = film.contact_force.copy()
    for rider in scene.frames:  # The forces on its shapes are recorded as its own.
        forces[:, rider.carrier] += forces[:, rider.body]
    keys, rows = np.unique(
        (contacts.frames[:, None] * count + contacts.links).ravel(), return_inverse=True
    )
    middles = np.zeros((len(keys), 3))
    np.add.at(middles, rows, contacts.points.repeat(2, axis=0))
    middles /= np.bincount(rows, minlength=len(keys))[:, None]
    frames, links = np.divmod(keys, count)
    moves = np.array([body.kind == "dynamic" for body in scene.bodies])
    kept = moves[links] & (norm(forces[frames, links]) > 0)
    return frames[kept], middles[kept], forces[frames, links][kept]


def aids_of(films: list[Film]) -> list[Aids]:
    """For each of these, with one scale of forces. An impact's arrow is cut short."""
    sizes = [space.mechanisms(film).size for film in films]
    contacts = [contacts_of(film) for film in films]
    forces = [_forces(*both) for both in zip(films, contacts, strict=True)]
    newtons = np.concatenate([norm(vectors) for _, _, vectors in forces])
    usual = float(f"{np.percentile(newtons, 75):.1g}") if len(newtons) else 1.0
    size = float(np.median(sizes[0][sizes[0] > 0])) if sizes[0].any() else 1.0
    size *= 1 if films[0].scene.description.joints else _LOOSE
    length = float(f"{_ARROW * size:.1g}")
    scale = f"An arrow of {quantity(length, 'm')} is {quantity(usual, 'N')}"
    scale += f", and none shows over {quantity(_LONGEST * usual, 'N')}"
    found = []
    for film, own, touches, (frames, tails, vectors) in zip(
        films, sizes, contacts, forces, strict=True
    ):
        arrows = length * vectors / np.maximum(usual, norm(vectors) / _LONGEST)[:, None]
        shapes, axes = _collision_shapes(film.scene), list(_joint_axes(film.scene, own))
        points = _scatter(touches.frames, touches.points, len(film.t))
        pushes = _scatter(frames, np.c_[tails, arrows], len(film.t))
        found.append(Aids(shapes, axes, points, pushes, _DOT * size, scale))
    return found


def _merged(scatters: list[Scatter]) -> Scatter:
    count = len(scatters[0].starts) - 1
    frames = np.concatenate([np.repeat(np.arange(count), np.diff(own.starts)) for own in scatters])
    order = np.argsort(frames, kind="stable")
    return _scatter(frames[order], np.concatenate([own.rows for own in scatters])[order], count)


def overlaid(films: list[Film]) -> Aids:
    """Of these films on one stage, where the bodies of each follow those of the last."""
    each, shapes, axes, offset = aids_of(films), [], [], 0
    for own, film in zip(each, films, strict=True):
        shapes += [solid._replace(body=solid.body + offset) for solid in own.shapes]
        axes += [solid._replace(body=solid.body + offset) for solid in own.axes]
        offset += film.position.shape[1]
    points, forces = _merged([own.points for own in each]), _merged([own.forces for own in each])
    return each[0]._replace(shapes=shapes, axes=axes, points=points, forces=forces)
