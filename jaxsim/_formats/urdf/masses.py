"""Which links become bodies, and with what mass. URDF allows links without any, and Rig none."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsim._description import Findings
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.frames import Marker
from jaxsim._formats.urdf.robot import Inertial, Link
from jaxsim._math.spatial import origin

_DENSITY = 1000.0  # kg/m³, of the shapes of a link that needs a mass and states none.
_NEGLIGIBLE = 1e-6  # Of the heaviest link's mass and inertia: files write such numbers for none.
_TOKEN = 1e-4  # Of a neighbour's. Less would be lost to rounding in float32.
_NOMINAL = 0.1  # m, the size of what has none.

Components = dict[str, dict[str, Any]]


def _fields(own: Inertial) -> dict[str, Any]:
    entries = own.tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    return {"mass": own.mass, "centerOfMass": own.centre.tolist(), "inertia": entries.tolist()}


def _is_solid(own: Inertial) -> bool:
    least, _, most = np.linalg.eigvalsh(own.tensor)
    return bool(own.mass > 0 and least > 1e-12 * most)


def _solid(link: Link, own: Inertial, findings: Findings) -> Inertial:
    """A point mass or a thin rod is given a trace of the inertia that it lacks."""
    if _is_solid(own):
        return own
    moments, axes = np.linalg.eigh(own.tensor)
    if moments[0] < -1e-3 * moments[2]:
        message = f"the inertia of {link.name!r} has the principal moment {moments[0]:.3g}."
        raise link.element.error(f"{message} Correct it: none can be negative.")
    typical = max(moments[2], own.mass * own.centre @ own.centre) or own.mass * _NOMINAL**2
    least = _TOKEN * typical
    findings.warn(link.name, f"it has no inertia about some axis, so is given {least:.2g} kg m²")
    return own._replace(tensor=axes * np.maximum(moments, least) @ axes.T)


def _token(like: Inertial) -> Inertial:
    moments = np.linalg.eigvalsh(like.tensor)
    moment = moments.mean() if _is_solid(like) else like.mass * _NOMINAL**2
    return Inertial(_TOKEN * like.mass, np.zeros(3), _TOKEN * moment * np.eye(3))


def _welded_to(top: Link) -> dict[Link, Inertial]:
    """The links that move as one with `top`, each with its inertial in the frame of `top`."""
    poses = {top: origin()}
    for link in top.beyond()[1:]:
        if link.joint and link.is_welded and link.joint.parent in poses:
            poses[link] = poses[link.joint.parent].then(link.joint.origin)
    return {link: link.inertial.moved(pose) for link, pose in poses.items()}


def _weightless(
    top: Link, root: Link, shapes: list[Components], findings: Findings
) -> dict[str, Any]:
    """The body of a link that moves, though it has no mass, nor anything welded to it."""
    carried = [link.inertial for link in top.beyond() if link.inertial.mass > 0]
    if shapes and not carried:
        findings.warn(top.name, f"it has no mass, so its shapes are given {_DENSITY:g} kg/m³")
        for shape in shapes:
            shape[schema.Collider.key]["density"] = _DENSITY
        return {}
    others = [link.inertial for link in root.beyond() if link.inertial.mass > 0]
    own = Inertial(1.0, np.zeros(3), _NOMINAL**2 * np.eye(3))
    if others:
        own = _token(carried[0] if carried else min(others, key=lambda other: other.mass))
    findings.warn(top.name, f"it moves and has no mass, so is given {own.mass:.2g} kg")
    return _fields(own)


def weigh(
    root: Link, is_fixed: bool, shapes: Mapping[Link, list[Components]], findings: Findings
) -> dict[Link, Components]:
    """Each link's rigid body, or else its mark as a frame. Shapes may be given a density."""
    links = root.beyond()
    mass = _NEGLIGIBLE * max(link.inertial.mass for link in links)
    moment = _NEGLIGIBLE * max(link.inertial.tensor.trace() for link in links)

    def counts(own: Inertial) -> bool:
        return own.mass > mass or (own.mass > 0 and own.tensor.trace() > moment)

    found: dict[Link, Components] = {}
    for top in (link for link in links if not link.is_welded):
        group = _welded_to(top)
        if top is root and is_fixed:
            for link in group:
                own, fields = link.inertial, {"centerOfMass": link.inertial.centre.tolist()}
                fields = _fields(own) if _is_solid(own) else fields
                found[link] = {schema.Rigidbody.key: {"bodyType": "static", **fields}}
            continue

        bodies = {link: link.inertial for link in group if counts(link.inertial)}
        found |= {link: {Marker.key: {}} for link in group}
        if top not in bodies:  # It takes over the heaviest that is welded to it.
            lender = max(group, key=lambda link: link.inertial.mass)
            found[lender] = {Marker.key: {"centerOfMass": lender.inertial.centre.tolist()}}
            bodies.pop(lender, None)
            bodies[top] = group[lender]
        for link, own in bodies.items():
            if own.mass > 0:
                fields = _fields(_solid(link, own, findings))
            else:
                borne = [shape for member in group for shape in shapes[member]]
                fields = _weightless(top, root, borne, findings)
            found[link] = {schema.Rigidbody.key: fields}
    return found
