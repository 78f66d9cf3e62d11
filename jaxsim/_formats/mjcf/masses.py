"""Each body's mass, centre and inertia, by the rules of MuJoCo's compiler."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jaxsim._description.mass import point_spread, turned
from jaxsim._formats.mjcf.geoms import geom_solid, lacks_mesh, may_weigh, uses_mesh
from jaxsim._formats.mjcf.parts import Part, is_traced
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._math import spatial
from jaxsim._math.hulls import Solid
from jaxsim._math.spatial import Array, where

_ROUNDING = 1e-9  # Of the greatest moment. A flat plate's is exactly the sum of the other two.
EQUAL_MOMENTS = 1e-12  # Of the sum of the three: a smaller difference, or product, is rounding.
_PLANES = ((0, 1), (0, 2), (1, 2))
_TURNS = 12  # Of Jacobi's method, which then has converged to rounding.


class Mass(NamedTuple):
    mass: Array
    centre: Array  # (3,) body frame.
    inertia: Array  # (3, 3) about the centre, body axes.
    axes: Array | None = None  # The rotation of its principal axes, if that is known.


def inertials(spec: Spec) -> dict[int, int]:
    """By body, the index of its <inertial>."""
    found: dict[int, int] = {}
    for index, part in enumerate(spec["inertial"]):
        if found.setdefault(part.body, index) != index:
            raise spec.error(part, "its body has another. Keep one.")
    return found


def weighing_geoms(spec: Spec, body: int, has_inertial: bool) -> list[int]:
    """Those that the body takes its mass from."""
    rule = spec.compiler["inertiafromgeom"]
    if not body or rule == "false" or (rule == "auto" and has_inertial):
        return []
    found = [index for index in spec.geoms_of[body] if may_weigh(spec, spec["geom"][index])]
    if spec.moves[body] or has_total(spec):
        return found
    return [index for index in found if not lacks_mesh(spec, spec["geom"][index])]


def has_total(spec: Spec) -> bool:
    return is_traced(total := spec.compiler["settotalmass"]) or total > 0


def weighed(spec: Spec, geoms: list[int]) -> list[tuple[Array, Solid]]:
    """Each one's mass and solid."""
    parts = [spec["geom"][index] for index in geoms]
    solids = [geom_solid(spec, part) for part in parts]
    return [
        (part["mass"] if "mass" in part else part["density"] * solid.volume, solid)
        for part, solid in zip(parts, solids, strict=True)
    ]


def _of_geoms(spec: Spec, body: Part, geoms: list[int]) -> Mass:
    parts = weighed(spec, geoms)
    total = sum(mass for mass, _ in parts)
    shares = [(spatial.divide(mass, total, total > 0), solid) for mass, solid in parts]
    if len(parts) == 1:
        centre, spread = parts[0][1].centre, parts[0][1].spread
    else:
        centre = sum(share * solid.centre for share, solid in shares)
        spread = sum(share * (x.spread + point_spread(x.centre - centre)) for share, x in shares)
    mass = body.values.get("mass", total)  # A parameter, which scales all of its geoms.
    first = spec["geom"][geoms[0]]
    # A round geom has many principal axes, and a fluid drags along those of its own frame.
    is_own = len(geoms) == 1 and not uses_mesh(first)
    return Mass(mass, centre, mass * spread, spec.pose(first).rotation if is_own else None)


def diagonalised(inertia: Array) -> tuple[Array, Array]:
    """It in its principal axes, and their rotation, by Jacobi's method, which a kernel can run.

    Each turn takes out the greatest product of inertia, which leads to the axes that MuJoCo has.
    """
    axes, least = spatial.identity(), EQUAL_MOMENTS * inertia.trace()
    for _ in range(_TURNS):
        product, gap, about = 0.0, 1.0, np.zeros(3)
        for i, j in _PLANES:
            is_greatest = (abs(inertia[i, j]) >= abs(product)) & (abs(inertia[i, j]) > least)
            product = where(is_greatest, inertia[i, j], product)
            gap = where(is_greatest, inertia[i, i] - inertia[j, j], gap)
            about = where(is_greatest, np.cross(np.eye(3)[i], np.eye(3)[j]), about)
        angle = spatial.angle_of(where(gap > 0, 2.0, -2.0) * product, abs(gap)) / 2
        turn = spatial.about(about, angle)
        inertia, axes = turned(spatial.inverse(turn), inertia), spatial.compose(axes, turn)
    return inertia, axes


def _is_semidefinite(tensor: Array) -> Array:
    """Whether no eigenvalue is negative by more than rounding, by the signs of its invariants."""
    a, b, c = tensor = tensor / where(is_some := tensor.trace() > 0, tensor.trace(), 1.0)
    second, third = 1 - (tensor**2).sum(), spatial.dot(a, spatial.cross(b, c))
    least = -100 * np.finfo(tensor.dtype).eps
    return where(is_some, (second >= least) & (third >= least), (tensor == 0).all())


def _bounded(spec: Spec, part: Part, own: Mass, needs_axes: bool) -> Mass:
    """Within the compiler's bounds. One that is still no body's is refused."""
    lightest, least = spec.compiler["boundmass"], spec.compiler["boundinertia"]
    balances = spec.compiler["balanceinertia"] == "true"
    if own.axes is None and (needs_axes or least or balances):
        own = own._replace(axes=diagonalised(own.inertia)[1])
    if least or balances:
        moments = spatial.diagonal(turned(spatial.inverse(own.axes), own.inertia))
        moments = where(moments < least, least, moments)
        if balances:
            is_possible = 2 * moments.max() <= (1 + _ROUNDING) * moments.sum()
            moments = where(is_possible, moments, moments.sum() / 3)
        own = own._replace(inertia=turned(own.axes, moments * np.eye(3)))
    if part.tag == "inertial":
        message = "one principal moment is above the sum of the other two, which no body has. "
        is_possible = _is_semidefinite(own.inertia.trace() / 2 * np.eye(3) - own.inertia)
        spec.require(is_possible, part, message + 'Correct it, or set balanceinertia="true".')
    return own._replace(mass=where(own.mass < lightest, lightest, own.mass)) if lightest else own


def _as_stated(spec: Spec, part: Part) -> Mass:
    for attribute in ("pos", "mass"):
        spec.require(attribute in part, part, f"it has no {attribute}. Add it.")
    centre, turn = spec.pose(part)
    if "fullinertia" not in part:
        return Mass(
            part["mass"], centre, turned(turn, part.vector("diaginertia") * np.eye(3)), turn
        )
    inertia = part.vector("fullinertia")[np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])]
    message = "its fullinertia has a principal moment that is negative. Correct it."
    spec.require(_is_semidefinite(inertia), part, message)
    return Mass(part["mass"], centre, turned(turn, inertia))


def body_masses(spec: Spec, needs_axes: bool) -> list[Mass]:
    stated = inertials(spec)
    found = [Mass(0.0, np.zeros(3), np.zeros((3, 3)))]
    for index, part in enumerate(spec["body"][1:], 1):
        if geoms := weighing_geoms(spec, index, index in stated):
            own = _of_geoms(spec, part, geoms)
        elif index in stated:
            own = _as_stated(spec, part := spec["inertial"][stated[index]])
        else:  # What `boundmass` then gives it lies as far from it as it is from its parent.
            centre = part.vector("pos") if spec.compiler["boundmass"] else np.zeros(3)
            own = Mass(np.float64(0), centre, np.zeros((3, 3)), spatial.identity())
        own = _bounded(spec, part, own, needs_axes)
        found.append(own if needs_axes else own._replace(axes=None))
    if has_total(spec):
        total = sum(own.mass for own in found)
        scale = spatial.divide(spec.compiler["settotalmass"], total, total > 0)
        found = [x._replace(mass=x.mass * scale, inertia=x.inertia * scale) for x in found]
    return found
