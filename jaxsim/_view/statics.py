"""The force of each contact and each strand of rope in the plane.

A run records only their sums on each body. Their directions follow from the poses, so their sizes
solve a linear system. One that the sums leave open, as between two walls, is not given.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxsim._description import Body, Figure
from jaxsim._math.spatial import cross, dot, left, norm, tangent_between, unit
from jaxsim._view.film import Film

KINDS = ("normal", "friction", "tension")
_TORQUE_WEIGHT = 1e-2  # Torques only settle what the forces leave open, being less exact.
_SINGULAR = 1e-5
_LEVEL = 1e-3  # Of a figure's size: a gap, or a corner's lead over the next, that counts as none.


class Acting(NamedTuple):
    """One force on one body, in F frames."""

    body: int
    kind: str
    source: str  # What exerts it.
    force: np.ndarray  # (F, D) N
    point: np.ndarray  # (F, D) in the world.


class _Unknown(NamedTuple):
    ends: list[Acting]  # For each newton of it. Their force is zero while it cannot act.
    half_width: np.ndarray | None = None  # (F,) m of two faces that touch, for a normal force.


def source_name(film: Film, body: int, otherwise: str) -> str:
    return film.scene.description.bodies[body].id or otherwise


def inertia_of(body: Body) -> float:
    return float(np.asarray(body.inertia).item())


def _strands(film: Film) -> Iterator[_Unknown]:
    segment, ropes = 0, film.scene.description.ropes
    for rope in ropes:
        ends: list[Acting] = []
        for index, nodes in enumerate(itertools.pairwise(rope.nodes), 2):
            (a, b), (ra, rb) = (
                (film.point(*x.centre) for x in nodes),
                (x.radius or 0.0 for x in nodes),
            )
            along, length = tangent_between(b - a, rb - ra)
            pull = along * (film.rope_slack[:, segment] <= _LEVEL * length)[:, None]
            points = a + ra * left(along), b + rb * left(along)
            for node, other, point, sign in zip(nodes, nodes[::-1], points, (1, -1), strict=True):
                source = source_name(film, other.centre.body, "pulley" if other.radius else "peg")
                ends.append(Acting(node.centre.body, "tension", source, sign * pull, point))
            if nodes[1].grips or index == len(rope.nodes):
                yield _Unknown(ends)
                ends, segment = [], segment + 1


def _parting(film: Film, a: Figure, b: Figure) -> tuple[np.ndarray, np.ndarray]:
    """(F, 2) the direction from a to b that best parts them, and (F,) their gap along it."""
    first, second = (film.points(own.body, own.corners) for own in (a, b))
    axes = [a.normals @ film.rotation[:, a.body].swapaxes(1, 2)] * (a.kind != "disc")
    if a.kind != "halfplane":
        axes += [-b.normals @ film.rotation[:, b.body].swapaxes(1, 2)] * (b.kind != "disc")
        axes += [unit(second - first)] if "disc" in (a.kind, b.kind) else []
    tried = np.concatenate(axes, axis=1)
    gaps = (tried @ second.swapaxes(1, 2)).min(axis=2) - (tried @ first.swapaxes(1, 2)).max(axis=2)
    frames, best = np.arange(len(tried)), gaps.argmax(axis=1)
    return tried[frames, best], gaps[frames, best] - a.radius - b.radius


def _face(film: Film, figure: Figure, outward: np.ndarray, along: np.ndarray) -> np.ndarray:
    """(3, F): how far it reaches `outward`, and from where to where it does so `along` that."""
    corners = film.points(figure.body, figure.corners)
    heights, places = dot(corners, outward[:, None]), dot(corners, along[:, None])
    top = heights.max(axis=1)
    if figure.kind == "halfplane":
        return np.array([top, top - np.inf, top + np.inf])
    is_level = heights >= top[:, None] - _LEVEL * norm(figure.corners).max()
    low, high = (
        np.where(is_level, places, np.inf).min(1),
        np.where(is_level, places, -np.inf).max(1),
    )
    return np.array([top + figure.radius, low, high])


def _contact(film: Film, velocity: np.ndarray, a: Figure, b: Figure) -> Iterator[_Unknown]:
    """Only `a` may be a half-plane."""
    size = norm(b.corners).max() + b.radius
    # The sample after an impact has its force, and the bodies have had a step to part.
    parted = 2 * film.scene.dt * norm(velocity[:, a.body] - velocity[:, b.body])
    reach = max(_LEVEL * size, film.scene.description.touching) + parted
    apart = norm(film.position[:, a.body] - film.position[:, b.body]) - size - reach
    if a.kind != "halfplane" and not (apart < norm(a.corners).max() + a.radius).any():
        return
    normal, gap = _parting(film, a, b)
    if not (touches := gap < reach).any():
        return
    own, other = _face(film, a, normal, left(normal)), _face(film, b, -normal, left(normal))
    low, high = np.maximum(own[1], other[1]), np.minimum(own[2], other[2])
    point = own[0, :, None] * normal + (low + high)[:, None] / 2 * left(normal)
    for kind, direction in (("normal", normal), ("friction", left(normal))):
        ends = [
            Acting(
                on.body,
                kind,
                source_name(film, by.body, ""),
                sign * touches[:, None] * direction,
                point,
            )
            for on, by, sign in ((a, b, -1), (b, a, 1))
        ]
        yield _Unknown(ends, touches * np.maximum(high - low, 0) / 2 if kind == "normal" else None)


def _contacts(film: Film, velocity: np.ndarray, bodies: Sequence[int]) -> Iterator[_Unknown]:
    scene = film.scene.description
    figures = sorted(scene.figures, key=lambda figure: figure.kind != "halfplane")
    theirs = [index for index, figure in enumerate(figures) if figure.body in bodies]
    for i, j in sorted({(min(i, j), max(i, j)) for i in theirs for j in range(len(figures))}):
        pair = {figures[i].body, figures[j].body}
        if len(pair) == 2 and not any(pair <= group for group in scene.ignoring):
            yield from _contact(film, velocity, figures[i], figures[j])


def settled(system: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """(F, U, K) that solve (F, E, U) for (F, E, K), or 0 where the equations leave a choice."""
    inverse = np.linalg.pinv(system := np.nan_to_num(system), _SINGULAR)
    is_settled = np.einsum("fue,feu->fu", inverse, system) > 1 - 1e-4
    return is_settled[..., None] * (inverse @ np.nan_to_num(sums))


def solved(
    film: Film,
    velocity: np.ndarray,
    sums: Mapping[int, np.ndarray],
    torques: Mapping[int, np.ndarray],
) -> Iterator[Acting]:
    """From the `sums` (F, 3, 2) of the `KINDS` on some bodies, and the `torques` (F,) that they
    add up to on those that can turn."""
    rows = {body: row for row, body in enumerate(sums)}
    unknowns = [*_strands(film), *_contacts(film, velocity, list(sums))]
    unknowns = [own for own in unknowns if any(end.body in rows for end in own.ends)]
    if not (count := len(unknowns)):
        return
    # A body has 7 equations. Each unknown has a second column, for its moment about its point.
    system = np.zeros((len(film.t), len(rows), 7, 2 * count))
    known = np.zeros(system.shape[:3])
    weights = dict.fromkeys(rows, 0.0)
    for body, row in rows.items():
        known[:, row, :6] = sums[body].reshape(-1, 6)
        if body in torques:
            own = film.scene.description.bodies[body]
            weights[body] = _TORQUE_WEIGHT / np.sqrt(inertia_of(own) / np.asarray(own.mass))
            known[:, row, 6] = weights[body] * torques[body]
    for column, (ends, half_width) in enumerate(unknowns):
        for side, (body, kind, _, force, point) in enumerate(ends):
            if body in rows:
                equations, first = system[:, rows[body]], 2 * KINDS.index(kind)
                equations[:, first : first + 2, column] += force
                torque = cross(point - film.position[:, body], force)[:, 0]
                equations[:, 6, column] += weights[body] * torque
                if half_width is not None:
                    equations[:, 6, count + column] += weights[body] * half_width * (2 * side - 1)
    frames = len(film.t)
    found = settled(system.reshape(frames, -1, 2 * count), known.reshape(frames, -1, 1))[..., 0]
    for (ends, half_width), size, moment in zip(unknowns, found.T, found.T[count:], strict=False):
        shift = np.zeros((frames, 1))
        if half_width is not None:  # To where its pressure is centred.
            share = np.clip(np.nan_to_num(moment / size), -1, 1)
            shift = -(share * half_width)[:, None] * left(ends[1].force)
        size = size if ends[0].kind == "friction" else np.maximum(size, 0)
        for end in ends:
            yield end._replace(force=size[:, None] * end.force, point=end.point + shift)
