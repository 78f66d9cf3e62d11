"""The model's rows for links, and for the bodies that welds make of them."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsim._description import Body, Description, Findings
from jaxsim._description.mass import MassProperties, point_spread, turned
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, divide, origin, where
from jaxsim._model.assembly import seat_of
from jaxsim._model.forest import Forest
from jaxsim._model.joints import Jointed
from jaxsim._model.stacking import given
from jaxsim._model.types import Bodies, Links

# The least moment about any axis, as a share of a loose body's mean. A rod has none about its own.
_THINNEST = 1e-9


class Welded(NamedTuple):
    links: list[Links]
    bodies: list[Bodies]


def _link_row(link: Body, own: MassProperties, seat: Pose) -> Links:
    if link.kind != "dynamic":
        nothing = np.zeros(own.spread.shape), np.zeros(len(own.centre))
        return Links(0.0, *nothing, np.ones(2), own.size, seat)
    retention = given(link.retention, np.ones(2))
    gravity = link.gravity if link.lift is None else link.gravity * (1 - link.lift)
    return Links(own.mass, own.mass * own.spread, gravity, retention, own.size, seat)


def _seats(scene: Description, forest: Forest, jointed: Jointed) -> list[Pose]:
    """Each link's pose in that of its body's lead."""
    seats = [origin(scene.dimensions)] * len(scene.bodies)
    for (joint, parent, child), kind, is_reversed in forest.hung:
        if kind == "fixed":
            fit = jointed.fitted[joint]
            above, below = (fit.frame_b, fit.frame_a)[:: -1 if is_reversed else 1]
            seats[child] = seats[parent].then(above.then(below.inverse()))
    for frame in scene.frames:
        seats[frame.body] = seats[frame.carrier].then(seat_of(frame, jointed.motions))
    return seats


def _as_one(parts: Sequence[Links]) -> tuple[MassProperties, Array]:
    """The mass properties and the gravity of links that move together. The first is the lead."""
    mass = sum(part.mass for part in parts)
    is_heavy = mass > 0
    shares = [divide(part.mass, mass, is_heavy) for part in parts]
    centre = sum(share * part.seat.position for share, part in zip(shares, parts, strict=True))
    inertia: Array = sum(
        turned(part.seat.rotation, part.inertia)
        + part.mass * point_spread(part.seat.position - centre)
        for part in parts
    )
    spread = divide(inertia, mass, is_heavy)
    size = where(spread.trace() > 0, spread.trace() / 2, parts[0].size ** 2) ** 0.5
    gravity = sum(share * part.gravity for share, part in zip(shares, parts, strict=True))
    return MassProperties(mass, centre, spread, size), where(is_heavy, gravity, parts[0].gravity)


def _body_row(
    lead: Links,
    own: MassProperties,
    gravity: Array,
    imbalance: Array,
    is_loose: bool,
    is_locked: bool,
) -> Bodies:
    inverse_mass = divide(1.0, own.mass, own.mass > 0)
    lightness = where(own.mass > 0, inverse_mass, 1.0) ** 0.5 if is_loose else 0.0
    whitening = np.zeros(own.spread.shape)
    if is_loose and not is_locked:
        # In units of its own size, which keeps the pivots in range.
        shape = own.spread / own.size**2
        whitening = spatial.whitening(shape, lambda _, x: 1 / where(x > _THINNEST, x, _THINNEST))
        whitening = whitening * (lightness / own.size)
    inverse_inertia = spatial.matmul(whitening.T, whitening)
    inertia = own.mass * own.spread
    return Bodies(
        own.mass,
        inverse_mass,
        inertia,
        inverse_inertia,
        lightness,
        whitening,
        gravity,
        imbalance,
        lead.retention,
        own.size,
    )


def weld(
    scene: Description,
    forest: Forest,
    jointed: Jointed,
    masses: Sequence[MassProperties],
    findings: Findings,
) -> Welded:
    links = list(map(_link_row, scene.bodies, masses, _seats(scene, forest, jointed)))
    members = collections.defaultdict(list)
    for link, body in enumerate(forest.body_of.tolist()):
        members[body].append(link)

    bodies, loose = [], set(forest.loose.tolist())
    for body, lead in enumerate(forest.leads.tolist()):
        own, gravity = masses[lead]._replace(mass=links[lead].mass), links[lead].gravity
        imbalance: Array = np.zeros((scene.dimensions,) * 2)
        if body in forest.compounds and forest.bodies[body] == "dynamic":
            others = [link for link in members[body] if forest.links[link] == "dynamic"]
            own, gravity = _as_one([links[x] for x in dict.fromkeys([lead, *others])])
            for link in members[body]:
                position, rotation = links[link].seat
                links[link] = links[link]._replace(seat=Pose(position - own.centre, rotation))
            parts = [links[link] for link in others]
            imbalance = sum(
                x.mass * (x.gravity - gravity)[:, None] * x.seat.position for x in parts
            )
        if body in loose:
            message = "it moves freely and has no mass. Give it one, or a joint that cannot break."
            findings.require(own.mass > 0, scene.bodies[lead].id, message)
        freedom = body in loose, lead in forest.locked
        bodies.append(_body_row(links[lead], own, gravity, imbalance, *freedom))
    return Welded(links, bodies)
