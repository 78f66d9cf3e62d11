"""A scene's hulls, one after another in flat tables: their numbers, and how they are joined."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsim._math import spatial
from jaxsim._math.hulls import Faces, Hull
from jaxsim._math.spatial import Array, dot


class Hulls(NamedTuple):
    """V vertices and F faces, each in its shape's axes and about the centre of its box."""

    vertices: Array  # (V, 3) m
    normals: Array  # (F, 3) outward.
    offsets: Array  # (F,) m: the face is where `normal · point` has this value.


class Wiring(NamedTuple):
    """Indices into `Hulls`. A *run* is a first index and a count."""

    runs: np.ndarray  # (S, 3, 2) each shape's vertices, edges and faces.
    edges: np.ndarray  # (E, 4) two vertices, and the two faces that meet there.
    loops: np.ndarray  # (F, 2) each face's run of `corners`.
    corners: np.ndarray  # The faces' vertices, in turn. Each face ends with its first again.


@functools.lru_cache(maxsize=64)
def wiring(shapes: tuple[Faces, ...]) -> Wiring:
    """From the faces of each shape; one that is no hull has none."""
    tables: list[list[Any]] = [[] for _ in Wiring._fields]
    (runs, edges, loops, corners), first = tables, 0
    for faces in shapes:
        closed = [[first + vertex for vertex in (*face, face[0])] for face in faces]
        left = {
            side: index
            for index, face in enumerate(closed, len(loops))
            for side in itertools.pairwise(face)
        }
        own = [(a, b, face, left[b, a]) for (a, b), face in left.items() if a < b]
        count = len({vertex for face in faces for vertex in face})
        runs.append([(first, count), (len(edges), len(own)), (len(loops), len(faces))])
        for face in closed:
            loops.append((len(corners), len(face) - 1))
            corners += face
        edges += own
        first += count
    return Wiring(*(np.array(table, np.int32) for table in tables))


def inner_radius(hull: Hull) -> Array:
    normals, offsets = hull.planes()
    return (offsets - dot(normals, hull.vertices.mean(axis=0))).min()


def hull_rows(hulls: Sequence[Hull | None]) -> Hulls | None:
    """From each shape's hull, centred on its box."""
    rows = [(hull.vertices, *hull.planes()) for hull in hulls if hull is not None]
    if not rows:
        return None
    columns = (spatial.namespace(own).concatenate(own) for own in zip(*rows, strict=True))
    return Hulls._make(columns)
