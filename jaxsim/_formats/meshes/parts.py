"""The separate bodies that a mesh is made of, whether or not its file names them.

A part is a closed shell, or a set of open triangles that hang together. Closed parts may touch.
Open ones that touch are one part, since files also divide a body by its materials. A mesh of over
1,000 parts counts as one.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxsim._formats.meshes.wrapping import Wrapped, wrap
from jaxsim._math.hulls import Solid, enclosed, span

_MOST_PARTS = 1000  # More are the crumbs of one surface, such as a scan gives.


class Surface(NamedTuple):
    """What a file gives as one object."""

    points: np.ndarray  # (N, 3)
    faces: np.ndarray  # (T, 3) indices of points. Without any, it is a cloud.


@dataclasses.dataclass(eq=False)
class Part:
    points: np.ndarray  # (N, 3)
    faces: np.ndarray  # (T, 3)
    cavities: list[np.ndarray] = dataclasses.field(default_factory=list)  # A point in each.

    @property
    def triangles(self) -> np.ndarray:
        return self.points[self.faces]

    @functools.cached_property
    def wrapped(self) -> Wrapped:
        return wrap(self.points, self.triangles)

    @functools.cached_property
    def is_closed(self) -> bool:
        """Whether it bounds a volume, with all its triangles wound the same way."""
        sides = np.stack([self.faces, np.roll(self.faces, 1, axis=1)]).astype(np.int64)
        there, back = (np.sort(a * len(self.points) + b, None) for a, b in (sides, sides[::-1]))
        if not len(there) or (there != back).any() or span(self.points) < 3:
            return False
        # A sheet that is drawn on both sides encloses only rounding.
        return abs(self.volume) > 1e-9 * np.ptp(self.points, axis=0).prod()

    @functools.cached_property
    def volume(self) -> float:
        """If it is closed. Negative if it is wound inside out, as a cavity is."""
        return float(np.linalg.det(self.triangles - self.points[0]).sum() / 6)

    def solid(self) -> Solid:
        if not self.is_closed:
            return self.wrapped.hull.solid()
        return enclosed(middle := self.points.mean(axis=0), self.triangles - middle)

    def holds(self, point: np.ndarray) -> bool:
        """Whether it is closed around this point, by the solid angle of its triangles."""
        a, b, c = rays = np.moveaxis(self.triangles - point, 1, 0)
        la, lb, lc = np.linalg.norm(rays, axis=-1)
        below = la * lb * lc + np.vecdot(a, b) * lc + np.vecdot(b, c) * la + np.vecdot(c, a) * lb
        return bool(abs(np.arctan2(np.vecdot(a, np.cross(b, c)), below).sum()) > np.pi)


def joined(surfaces: Sequence[Surface | Part]) -> Surface:
    firsts = np.cumsum([0, *(len(own.points) for own in surfaces)])
    faces = [own.faces + first for own, first in zip(surfaces, firsts, strict=False)]
    return Surface(np.concatenate([own.points for own in surfaces]), np.concatenate(faces))


def _grouped(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their rows, with triangles that share vertices together; and where each such set starts.

    The sets are in the order of their first triangles.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = faces[:, :2].ravel(), faces[:, 1:].ravel()
    graph = coo_array((np.ones(len(links[0]), bool), links), shape=(faces.max() + 1,) * 2)
    labels = connected_components(graph, directed=False)[1][faces[:, 0]]
    _, firsts, labels = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(firsts[labels], kind="stable")
    return order, np.flatnonzero(np.diff(labels[order], prepend=-1))


def _merged(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct points, and the row of each point among them. `np.unique` is slow on rows."""
    order = np.lexsort(points.T[::-1])
    is_new = np.append(True, np.diff(points[order], axis=0).any(axis=1))
    rows = np.empty(len(points), int)
    rows[order] = np.cumsum(is_new) - 1
    return points[order[is_new]], rows


def _shells(points: np.ndarray, stated: np.ndarray, faces: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of each closed shell of one object. `faces` is `stated`, with equal points merged.

    Blocks that touch share corners, and an STL file has no indices to tell them apart. But it
    lists one block after another, and a block is complete once each edge has been met twice. That
    is when the edges' random tags cancel.
    """
    tags = np.random.default_rng(0).integers(2**64, size=len(points), dtype=np.uint64) | 1
    rims = np.bitwise_xor.reduce(tags[faces] * tags[np.roll(faces, 1, axis=1)], axis=1)
    order, starts = _grouped(stated)
    sizes = np.diff(starts, append=len(order))
    is_shut = np.bitwise_xor.reduceat(rims[order], starts) == 0
    runs = [order[start : start + size] for start, size in np.c_[starts, sizes][is_shut]]
    rest = order[np.repeat(~is_shut, sizes)]
    runs += np.split(rest, np.flatnonzero(np.bitwise_xor.accumulate(rims[rest]) == 0) + 1)[:-1]
    # A face that is drawn on both sides cancels too.
    yield from (run for run in runs if len(run) > 3 and span(points[faces[run].ravel()]) == 3)


def _with_cavities(parts: list[Part]) -> list[Part]:
    """A shell that lies in another, and faces inwards, is part of that one. Largest first."""
    found: list[Part] = []
    for part in parts:
        hosts = (
            host
            for host in found
            if host.volume * part.volume < 0 and host.is_closed and part.is_closed
            if (host.points.min(axis=0) < part.points.min(axis=0)).all()
            and (part.points.max(axis=0) < host.points.max(axis=0)).all()
            and host.holds(part.points[0])
        )
        if (host := next(hosts, None)) is None:
            found.append(part)
        else:
            cavities = [*host.cavities, part.solid().centre]
            found[found.index(host)] = Part(*joined([host, part]), cavities)
    return found


def parts_of(surfaces: Sequence[Surface]) -> list[Part]:
    """Each closed shell, and each set of the other triangles that hang together. Largest first.

    Open objects that meet are one part, since files also divide a body by its materials.
    """
    whole = joined(surfaces)
    points, merged = _merged(whole.points)
    faces = merged[whole.faces]
    is_left = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    owners = np.repeat(np.arange(len(surfaces)), [len(own.faces) for own in surfaces])
    groups = []
    for owner in np.unique(owners[is_left]):
        rows = np.flatnonzero(is_left & (owners == owner))
        groups += [rows[shell] for shell in _shells(points, whole.faces[rows], faces[rows])]
    for group in groups:
        is_left[group] = False
    groups += [np.flatnonzero(is_left)] * bool(is_left.any())

    parts = [Part(*own) for own in surfaces if len(own.points) and not len(own.faces)]
    for group in groups:
        order, starts = _grouped(faces[group])
        if len(parts) + len(starts) > _MOST_PARTS:
            return [Part(points, faces)]
        for rows in np.split(group[order], starts[1:]):
            used, own = np.unique(faces[rows], return_inverse=True)
            parts.append(Part(points[used], own.reshape(-1, 3)))
    parts = [part for part in parts if span(part.points) > 1]  # A line has nothing to touch.
    parts.sort(key=lambda part: -np.linalg.norm(np.ptp(part.points, axis=0)))
    return _with_cavities(parts)
