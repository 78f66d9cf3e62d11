"""The separate forces on one body, each with the point at which it acts."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxsim._description import Couple, Push, Spring
from jaxsim._loaded.run_record import RunRecord
from jaxsim._math.spatial import cross, norm, unit
from jaxsim._physics.reports.readings import Readings
from jaxsim._runtime.results import FORCE_KINDS
from jaxsim._view import graphs, statics
from jaxsim._view.contacts import contacts_of
from jaxsim._view.film import Film, readings_at
from jaxsim._view.labels import shortened
from jaxsim._view.statics import Acting, source_name

_MOST_SOLVED = 8  # Bodies whose forces are solved for together. With more, each stands alone.
_MOST_APART = 6  # Forces of one kind, beyond which the slightest are summed.
_LEFT_OVER = 2e-3  # Of the forces of a kind: less of their sum than this is not missed.
_FAINT = 1e-6  # Of the usual force: what a solver leaves of zero.


class Force(NamedTuple):
    name: str
    kind: str
    force: np.ndarray  # (F, D) N
    arm: np.ndarray  # (F, D) m from the centre of mass to where it acts.


def _of_joints(run: RunRecord, seen: Readings, film: Film, bodies: list[int]) -> Iterator[Acting]:
    joints = run.scene.built.model.joints
    for index, spec in enumerate(run.topology.joints):
        if spec.a not in bodies and spec.b not in bodies:
            continue
        at_a, force = film.point(spec.a, joints.frame_a.position[index]), seen.joint_force[:, index]
        at_b = at_a
        if spec.traits.is_cord:
            at_b = film.point(spec.b, joints.frame_b.position[index])
        own = {"pin": "pivot", "rail": "slot"}.get(spec.kind, spec.kind)
        own = own if run.topology.is_planar else run.names.joints[index] or "weld"
        yield Acting(spec.a, spec.traits.force, source_name(film, spec.b, own), force, at_a)
        yield Acting(spec.b, spec.traits.force, source_name(film, spec.a, own), -force, at_b)


def _of_loads(film: Film) -> Iterator[Acting]:
    for load in film.scene.description.loads:
        if isinstance(load, Push):
            start = -np.inf if load.start is None else load.start
            is_on = (film.t >= start) & (film.t < (np.inf if load.end is None else load.end))
            yield Acting(
                load.at.body, "applied", "", is_on[:, None] * load.force, film.point(*load.at)
            )
        elif isinstance(load, Spring):
            a, b = film.point(*load.a), film.point(*load.b)
            stretch = norm(b - a) - load.rest_length
            stretch = np.minimum(stretch, 0) if load.pushes_only else stretch
            pull = load.stiffness * stretch[:, None] * unit(b - a)
            yield Acting(load.a.body, "spring", source_name(film, load.b.body, "anchor"), pull, a)
            yield Acting(load.b.body, "spring", source_name(film, load.a.body, "anchor"), -pull, b)


def _sum(run: RunRecord, seen: Readings, body: int, kind: str) -> np.ndarray:
    kinds, forces = run.topology.force_kinds, seen.force[:, body]
    return np.nan_to_num(forces[:, kinds.index(kind)] if kind in kinds else 0 * forces[:, 0])


def _in_plane(run: RunRecord, seen: Readings, film: Film, row: int) -> Iterator[Acting]:
    scene = run.scene.description
    bodies = [index for index, body in enumerate(scene.bodies) if body.kind == "dynamic"]
    bodies = bodies if len(bodies) <= _MOST_SOLVED else [row]
    yield from (known := [*_of_joints(run, seen, film, bodies), *_of_loads(film)])
    sums = {x: np.stack([_sum(run, seen, x, kind) for kind in statics.KINDS], 1) for x in bodies}
    torques = {
        body: statics.inertia_of(scene.bodies[body]) * seen.angular_acceleration[:, body, 0]
        for body in bodies
        if not scene.bodies[body].locks_rotation
    }
    for body, kind, _, force, point in known:
        if body in sums and kind in statics.KINDS:
            sums[body][:, statics.KINDS.index(kind)] -= force
        if body in torques:
            torques[body] -= cross(point - film.position[:, body], force)[:, 0]
    couples = [(x.body, x.torque[0]) for x in scene.loads if isinstance(x, Couple)]
    for spec, torque in zip(run.topology.joints, seen.joint_torque[..., 0].T, strict=True):
        couples += [(spec.a, torque), (spec.b, -torque)]
    for body, torque in couples:
        if body in torques:
            torques[body] -= torque
    touches = collections.defaultdict(list)  # A concave body touches another in many pieces.
    for part in statics.solved(film, seen.velocity, sums, torques):
        if part.kind == "tension":
            yield part
        elif part.body == row:
            touches[part.kind, part.source].append(part)
    yield from map(_merged, touches.values())


def _touches(run: RunRecord, seen: Readings, film: Film, row: int) -> Iterator[Acting]:
    """In space: the force of each body that touches it, at the middle of their points."""
    scene, kinds = run.scene.description, ("normal", "friction")
    # The contacts of a massless link are found on its carrier, and recorded on itself.
    shared = {body for own in scene.frames if own.shapes for body in (own.body, own.carrier)}
    if row in shared or not any(_sum(run, seen, row, kind).any() for kind in kinds):
        return
    frames, links, points = contacts_of(film)
    if len(np.unique(links)) > _MOST_SOLVED:
        frames, links, points = (x[(links == row).any(axis=1)] for x in (frames, links, points))
        shared = set(range(len(scene.bodies))) - {row}
    pairs, columns = np.unique(np.sort(links, axis=1), axis=0, return_inverse=True)
    if row not in pairs:
        return
    totals = np.zeros((len(film.t), len(pairs), 4))
    np.add.at(totals, (frames, columns.ravel()), np.c_[points, np.ones(len(points))])
    bodies = [x for x in np.unique(pairs) if scene.bodies[x].kind == "dynamic" and x not in shared]
    bodies = bodies or [row]
    signs = (pairs == np.array(bodies)[:, None, None]) @ np.array([1.0, -1.0])
    for kind in kinds:
        sums = np.stack([_sum(run, seen, body, kind) for body in bodies], axis=1)
        forces = statics.settled(signs * (totals[:, None, :, 3] > 0), sums)
        for column, side in np.argwhere(pairs == row):
            source = source_name(film, pairs[column, 1 - side], "ground")
            point = totals[:, column, :3] / totals[:, column, 3:]
            yield Acting(row, kind, source, (1 - 2 * side) * forces[:, column], point)


def _merged(parts: list[Acting]) -> Acting:
    """At the mean of their points, by size."""
    sizes = np.array([norm(part.force) for part in parts])[..., None] + 1e-300
    point = (sizes / sizes.sum(axis=0) * [part.point for part in parts]).sum(axis=0)
    return parts[0]._replace(force=np.sum([part.force for part in parts], axis=0), point=point)


def _names(kind: str, sources: list[str]) -> list[str]:
    if len(sources) == 1:
        return [kind]
    counts: collections.Counter[str] = collections.Counter()
    names = []
    for source in sources:
        counts[source] += 1
        own = shortened(source, 16) + f" {counts[source]}" * (sources.count(source) > 1)
        names.append(f"{kind}: {own}" if source else kind + own)
    return names


def _of_kind(
    kind: str, total: np.ndarray, parts: list[Acting], centre: np.ndarray, least: float
) -> Iterator[Force]:
    """They add up to the `total` that was recorded: what cannot be placed acts at the centre."""
    parts = [part._replace(force=np.nan_to_num(part.force)) for part in parts]
    parts = [part for part in parts if norm(part.force).max() > least]
    sizes = np.array([norm(part.force).sum() for part in parts])
    parts = [parts[index] for index in np.sort(np.argsort(-sizes)[:_MOST_APART])]
    rest = total - sum(part.force for part in parts)
    is_missed = norm(rest) > _LEFT_OVER * sum(norm(part.force) for part in parts) + least
    if len(parts) == 1:
        yield Force(kind, kind, total, np.nan_to_num(parts[0].point - centre) * ~is_missed[:, None])
        return
    for name, part in zip(_names(kind, [part.source for part in parts]), parts, strict=True):
        yield Force(name, kind, part.force, np.nan_to_num(part.point - centre))
    if is_missed.any():
        name = f"{kind}: the rest" if parts else f"net {kind}" if kind in statics.KINDS else kind
        yield Force(name, kind, rest * is_missed[:, None], 0 * total)


@np.errstate(all="ignore")
def forces_acting(run: RunRecord, row: int, film: Film) -> list[Force]:
    """Those that ever act in a film of the run."""
    seen = readings_at(run, film.t)
    if run.topology.is_planar:
        found = list(_in_plane(run, seen, film, row))
    else:
        found = [*_of_joints(run, seen, film, [row]), *_touches(run, seen, film, row)]
    own = [part for part in found if part.body == row]
    totals = {kind: _sum(run, seen, row, kind) for kind in FORCE_KINDS}
    sizes = np.nan_to_num([norm(force) for force in (*totals.values(), *(x.force for x in own))])
    least = _FAINT * graphs.usual(sizes.max(axis=0))
    return [
        force
        for kind, total in totals.items()
        for force in _of_kind(
            kind, total, [x for x in own if x.kind == kind], film.position[:, row], least
        )
    ]
