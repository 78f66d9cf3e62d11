"""Signs that a step is too long for its scene, each with a step that would do.

They are worked out in NumPy, outside the kernel, so they cost a run nothing and key no compilation.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from jaxsim._description import Anchor, Description, PlanarJoint, Spring
from jaxsim._math import spatial
from jaxsim._math.spatial import dot, norm
from jaxsim._model.types import Model, State
from jaxsim._physics.reports.readings import Readings

# An explicit spring blows up from 2 rad a step. At 1 its energy already swings by a quarter.
_WILD_PHASE = 1.0
_SPARE = 0.3  # The share of a limit that a suggested step uses.
_CHUNK = 2**18  # Pairs times samples that are held at once.


class Hazard(NamedTuple):
    excess: float = 0.0  # The step, as a multiple of the longest that is safe.
    cause: str = ""
    dt: float = 0.0

    @property
    def warning(self) -> str | None:
        if not 1 < self.excess < math.inf:
            return None
        longest = _SPARE * self.dt / self.excess
        decade = 10.0 ** math.floor(math.log10(longest))
        step = max(digit * decade for digit in (0.5, 1, 2, 5) if digit * decade <= longest)
        return f"{self.cause}. Use a step of {step:g} s or less, as in dt={step:g} (--dt {step:g})."


def _arm(scene: Description, anchor: Anchor) -> np.ndarray:
    return np.asarray(spatial.rotate(scene.bodies[anchor.body].pose.rotation, anchor.point))


def _along(scene: Description, span: Spring | PlanarJoint) -> np.ndarray:
    a, b = (scene.bodies[end.body].pose.point(end.point) for end in (span.a, span.b))
    return np.asarray(spatial.unit(a - b, (1, 0)))


def _row(
    scene: Description, span: Spring | PlanarJoint, direction: np.ndarray | None
) -> np.ndarray:
    """(N, 3): how fast each freedom parts the two ends along a direction, or else turns them."""
    row = np.zeros((len(scene.bodies), 3))
    for sign, end in ((1, span.a), (-1, span.b)):
        if direction is None:
            row[end.body, 2] += sign
        else:
            row[end.body] += sign * np.append(direction, spatial.cross(_arm(scene, end), direction))
    return row


def _held(scene: Description, link: PlanarJoint) -> list[np.ndarray | None]:
    if link.kind == "rail":
        angle = scene.bodies[link.b.body].pose.rotation[2] + link.value
        return [np.array([-np.sin(angle), np.cos(angle)])]
    if link.kind == "orientation":
        return [None]
    return [_along(scene, link)] if link.kind == "rod" else list(np.eye(2))


def _frequencies(scene: Description, springs: list[Spring], dt: float) -> np.ndarray:
    """For each spring, a bound in rad/s on the vibrations that it takes part in."""
    lightness = np.zeros((len(scene.bodies), 3))
    for row, body in zip(lightness, scene.bodies, strict=True):
        if body.kind == "dynamic" and body.mass is not None and body.inertia is not None:
            row[:2] = body.mass**-0.5
            row[2] = 0.0 if body.locks_rotation else body.inertia[0, 0] ** -0.5

    def weighted(rows: list[np.ndarray]) -> np.ndarray:
        return (np.reshape(rows, (-1, *lightness.shape)) * lightness).reshape(-1, lightness.size)

    along = [_along(scene, spring) for spring in springs]
    # A spring may swing round. In that direction only outright instability counts.
    pulls = [
        weighted([share * own.stiffness**0.5 * _row(scene, own, way) for own, way in pairs])
        for share, pairs in (
            (1.0, zip(springs, along, strict=True)),
            (_WILD_PHASE / 2, zip(springs, map(spatial.left, along), strict=True)),
        )
    ]

    def bounds(pulls: list[np.ndarray]) -> np.ndarray:
        """Gershgorin's, which is exact for a lone spring."""
        return np.asarray(np.max([np.sqrt(abs(x) @ abs(x).sum(axis=0)) for x in pulls], axis=0))

    if not scene.planar_joints or not _WILD_PHASE < bounds(pulls).max() * dt < np.inf:
        return bounds(pulls)
    # Joints can only slow a vibration, as when a light hook is pinned to a heavy block.
    held = weighted(
        [_row(scene, own, way) for own in scene.planar_joints for way in _held(scene, own)]
    )
    _, strengths, modes = np.linalg.svd(spatial.unit(held, [0]), full_matrices=False)
    forbidden = modes[strengths > 1e-9]
    return bounds([rows - rows @ forbidden.T @ forbidden for rows in pulls])


@np.errstate(all="ignore")
def stiff_spring(scene: Description, dt: float) -> Hazard:
    """Only planar springs are explicit. Rig's springs and drives are stable at any gain."""
    springs = [load for load in scene.loads if isinstance(load, Spring) and load.stiffness > 0]
    if not springs:
        return Hazard()
    frequencies = _frequencies(scene, springs, dt)
    spring, fastest = springs[frequencies.argmax()], float(frequencies.max())
    names = (scene.bodies[end.body].id for end in (spring.a, spring.b))
    ends = " and ".join(repr(name) if name else "a fixed point" for name in names)
    cause = (
        f"the spring of {spring.stiffness:g} N/m between {ends} is too stiff for a step of "
        f"{dt:g} s: it can vibrate at {fastest / math.tau:.3g} Hz, and may blow up"
    )
    return Hazard(fastest * dt / _WILD_PHASE, cause, dt)


def _exposed_pairs(model: Model) -> np.ndarray:
    """(P, 2) shapes that could pass through each other. Nothing gets behind a half-space."""
    shapes, pairs = model.topology.shapes, model.topology.pairs.shapes
    is_safe = [own.continuous or own.kind in ("halfspace", "halfplane") for own in shapes]
    return pairs[~np.array(is_safe, bool)[pairs].any(axis=1)]


def is_exposed(model: Model) -> bool:
    """Whether some values could make this structure a hazard."""
    return bool(model.topology.loads.springs or len(_exposed_pairs(model)))


def _half_thickness(model: Model) -> np.ndarray:
    shapes, kinds = model.shapes, np.array([own.kind for own in model.topology.shapes])
    core = shapes.half.min(axis=1)
    if shapes.hulls is not None:
        core = np.where(kinds == "hull", shapes.hulls.inner, core)
    if shapes.sides is not None:  # A slanted polygon is much thinner than its box.
        sides = zip(shapes.sides.normal, shapes.sides.start, strict=True)
        core = np.array([np.ptp(normal @ start.T, axis=1).min() / 2 for normal, start in sides])
    return np.asarray(core + shapes.radius)


@np.errstate(all="ignore")
def tunnelling(model: Model, seen: Readings | State, dt: float, unseen: float) -> Hazard:
    """Whether a step can carry one shape past the middle of another that is within its reach.

    `seen` is a run's samples, or its start. Bodies may fall for `unseen` seconds after each.
    """
    if not len(pairs := _exposed_pairs(model)):
        return Hazard()
    owners = np.array([shape.link for shape in model.topology.shapes])
    position, velocity, spin = (
        np.reshape(x, (-1, *x.shape[-2:]))
        for x in (seen.position, seen.velocity, seen.angular_velocity)
    )
    gravity, swing, spin = model.links.gravity, model.shapes.swing, norm(spin)
    outer, thickness = swing + model.shapes.radius, _half_thickness(model)
    pairs = pairs[thickness[pairs].sum(axis=1) > 0]  # Two points are not meant to meet.
    room, gained = thickness[pairs].sum(axis=1), norm(gravity).max() * unseen

    def speeds(chosen: np.ndarray) -> np.ndarray:
        (a, b), (own, other) = chosen.T, owners[chosen.T]
        apart = position[:, other] - position[:, own]
        now = norm(velocity[:, own] - velocity[:, other])
        drop = np.maximum(dot(gravity[own], apart), -dot(gravity[other], apart)).clip(0)
        speed = np.fmin(np.sqrt(now**2 + 2 * drop), now + gained)
        is_near = norm(apart) - outer[a] - outer[b] <= speed * unseen
        speed += spin[:, own] * swing[a] + spin[:, other] * swing[b]
        return np.asarray((is_near * speed).max(axis=0))

    # Each shape's own top speed clears most pairs, without a look at every sample.
    if len(position) > 1:
        top = norm(velocity).max(axis=0)[owners] + spin.max(axis=0)[owners] * swing
        doubtful = (top[pairs].sum(axis=1) + gained) * dt > room
        pairs, room = pairs[doubtful], room[doubtful]
    if not len(pairs):
        return Hazard()
    chunks = np.array_split(pairs, min(len(pairs) * len(position) // _CHUNK + 1, len(pairs)))
    travel = dt * np.concatenate(list(map(speeds, chunks)))
    worst = int((travel / room).argmax())
    kinds, pace = model.topology.links, norm(velocity).max(axis=0)
    slow, fast = sorted(owners[pairs[worst]], key=lambda row: (kinds[row] != "static", pace[row]))
    cause = (
        f"{model.names.bodies[fast]!r} may pass through {model.names.bodies[slow]!r}: it can move "
        f"{travel[worst]:.3g} m in a step of {dt:g} s, and the two are {2 * room[worst]:.3g} m "
        "thick together"
    )
    return Hazard(float(travel[worst] / room[worst]), cause, dt)
