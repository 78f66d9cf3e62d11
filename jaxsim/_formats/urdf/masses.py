"""Which links become bodies, and with what mass. A link may have none, or no inertia."""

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
_SINGULAR = 1e-12  # Of the greatest principal moment: one this small is 0, but for arithmetic.
_ROUNDING = 1e-3  # Of the greatest moment: what entries written to three digits can be off by.
# m² of inertia per unit mass. Moving an inertia to the centre of mass in float64 leaves less than
# this of a point mass, with either sign.
_RESIDUE = 1e-14

Components = dict[str, dict[str, Any]]


def _fields(own: Inertial) -> dict[str, Any]:
    entries = own.tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    return {"mass": own.mass, "centerOfMass": own.centre.tolist(), "inertia": entries.tolist()}


def _is_solid(own: Inertial) -> bool:
    least, _, most = np.linalg.eigvalsh(own.tensor)
    return bool(own.mass > 0 and least > _SINGULAR * most)


def _without_negative_moments(link: Link, own: Inertial) -> Inertial:
    """One that rounding explains is 0, and any other is refused."""
    moments, axes = np.linalg.eigh(own.tensor)
    if moments[0] < -max(_ROUNDING * moments[2], _RESIDUE * own.mass):
        message = f"the inertia of {link.name!r} has the principal moment {moments[0]:.3g}."
        raise link.element.error(f"{message} Correct it: none can be negative.")
    if moments[2] <= _RESIDUE * own.mass:
        return own._replace(tensor=np.zeros((3, 3)))
    if moments[0] >= -_SINGULAR * moments[2]:
        return own
    return own._replace(tensor=axes * np.maximum(moments, 0) @ axes.T)


def _body(link: Link, own: Inertial) -> Components:
    """Of a moving link that has mass. `link` states it."""
    if _is_solid(own):
        return {schema.Rigidbody.key: _fields(own)}
    fields = _fields(_without_negative_moments(link, own))
    singular = {"inertia": fields.pop("inertia")}
    return {schema.Rigidbody.key: fields, schema.RigidbodyExtension.key: singular}


def _welded_to(top: Link) -> dict[Link, Inertial]:
    """The links that move as one with `top`, each with its inertial in the frame of `top`."""
    poses = {top: origin()}
    for link in top.beyond()[1:]:
        if link.joint and link.is_welded and link.joint.parent in poses:
            poses[link] = poses[link.joint.parent].then(link.joint.origin)
    return {link: link.inertial.moved(pose) for link, pose in poses.items()}


def _weightless(top: Link, shapes: list[Components], findings: Findings) -> Components:
    """The body of a link that moves, though it has no mass, nor anything welded to it."""
    if shapes and not any(link.inertial.mass > 0 for link in top.beyond()):
        findings.warn(top.name, f"it has no mass, so its shapes are given {_DENSITY:g} kg/m³")
        for shape in shapes:
            shape[schema.Collider.key]["density"] = _DENSITY
        return {schema.Rigidbody.key: {}}
    return {
        schema.Rigidbody.key: {"centerOfMass": [0.0] * 3},
        schema.RigidbodyExtension.key: {"mass": 0.0, "inertia": [0.0] * 6},
    }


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
        lender = top
        if top not in bodies:  # It takes over the heaviest that is welded to it.
            lender = max(group, key=lambda link: link.inertial.mass)
            found[lender] = {Marker.key: {"centerOfMass": lender.inertial.centre.tolist()}}
            bodies.pop(lender, None)
            bodies[top] = group[lender]
        for link, own in bodies.items():
            if own.mass > 0:
                found[link] = _body(lender if link is top else link, own)
            else:
                borne = [shape for member in group for shape in shapes[member]]
                found[link] = _weightless(top, borne, findings)
    return found
