"""How easily each body, joint and tendon is moved, with the scene as it is posed.

Whatever is soft gives way in proportion to these, as in MuJoCo. The scene's bodies state their mass
properties, and each joint of a tree has a `reference` and its child for its end a.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsim._description import Description, Joint, Site, Tendon
from jaxsim._description.mass import turned
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, apply, cross, dot, join, linear, matmul, unit, where


class InverseWeights(NamedTuple):
    """In 1/kg, or 1/(kg m²) about an axis. Each is the mean over its directions."""

    bodies: Array  # (N,) at the centre of mass.
    joints: Array  # (J,)
    tendons: Array  # (T,)


class _Freedoms(NamedTuple):
    screws: Array  # (n, 6) the twist of a unit rate, at the world's origin.
    armature: Array  # (n,)
    joints: np.ndarray  # (n,) or -1 for a free body's.
    moves: np.ndarray  # (N, n) bool


def _screws(joint: Joint) -> Array:
    local = np.eye(3) if joint.kind == "ball" else joint.axis[None]
    axes = matmul(local, spatial.matrix(joint.a.frame.rotation).T)
    return (
        join(axes, 0 * axes) if joint.kind == "slider" else join(cross(joint.a.anchor, axes), axes)
    )


def _freedoms(scene: Description) -> _Freedoms:
    hung = {own.a.body: j for j, own in enumerate(scene.joints) if not own.closes_loop}
    screws, armature, joints, owners = [np.zeros((0, 6))], list[Array](), [], []
    for index, body in enumerate(scene.bodies):
        joint = scene.joints[hung[index]] if index in hung else None
        if body.kind == "dynamic" and (joint is None or joint.kind != "fixed"):
            screws.append(np.eye(6) if joint is None else _screws(joint))
            armature += [0.0 if joint is None else joint.armature] * len(screws[-1])
            joints += [hung.get(index, -1)] * len(screws[-1])
            owners += [index] * len(screws[-1])

    def lineage(body: int) -> list[int]:
        found = [body]
        while found[-1] in hung:
            found.append(scene.joints[hung[found[-1]]].b.body)
        return found

    moves = np.array([np.isin(owners, lineage(body)) for body in range(len(scene.bodies))])
    whole = spatial.namespace(screws).concatenate(screws)
    return _Freedoms(whole, spatial.array(armature), np.array(joints), moves)


def _at(freedoms: _Freedoms, body: int, point: Array) -> Array:
    """(6, n) the Jacobian of a point of a body, given in the world."""
    return (spatial.twist_at(freedoms.screws, point) * freedoms.moves[body][:, None]).T


def _along(scene: Description, freedoms: _Freedoms, tendon: Tendon) -> Array:
    """(n,) the Jacobian of its length."""

    def placed(site: Site) -> tuple[Array, Array]:
        point = scene.bodies[site.body].pose.point(site.point)
        return point, _at(freedoms, site.body, point).T

    total: Array = np.zeros(len(freedoms.joints))
    for joint, factor in tendon.terms:
        places = np.eye(len(total))[:, freedoms.joints == joint]
        total = total + dot(places, factor)
    for strand in tendon.strands:
        (a, of_a), (b, of_b) = placed(strand.a), placed(strand.b)
        total = total + strand.share * dot(linear(of_b - of_a), unit(b - a))
    if tendon.thrust is not None:
        site, wrench = tendon.thrust
        axes = spatial.matrix(scene.bodies[site.body].pose.rotation)
        total = total + dot(placed(site)[1], join(apply(axes, wrench[:3]), apply(axes, wrench[3:])))
    return total


def _scan(turn: Callable[[Array, Any], tuple[Array, Array]], value: Array, *rows: Array) -> Any:
    """`lax.scan` if any of these is traced, which keeps the code small, and else a plain loop."""
    if spatial.namespace(value, rows) is not np:
        return jax.lax.scan(turn, spatial.namespace(value, rows).asarray(value), rows)
    found = []
    for row in zip(*rows, strict=True):
        value, own = turn(value, row)
        found.append(own)
    return value, np.array(found)


def _inverse(matrix: Array) -> Array:
    """By Gauss-Jordan elimination in place. A freedom that moves no mass is left out."""

    def eliminate(rest: Array, chosen: tuple[Array]) -> tuple[Array, Array]:
        column = apply(rest, chosen[0])
        pivot = dot(column, chosen[0])
        scale, reduced = spatial.divide(1.0, pivot, pivot > 0), column - chosen[0]
        return rest - scale * reduced[:, None] * reduced - 2 * chosen[0][:, None] * chosen[0], pivot

    return -_scan(eliminate, matrix, np.eye(len(matrix)))[0]


def inverse_weights(scene: Description) -> InverseWeights:
    freedoms = _freedoms(scene)
    if not (count := len(freedoms.joints)):
        return InverseWeights(
            *(np.zeros(len(x)) for x in (scene.bodies, scene.joints, scene.tendons))
        )
    twists, momenta = [], []
    for index, body in enumerate(scene.bodies):
        if body.kind != "dynamic":
            twists.append(np.zeros((6, count)))
            momenta.append(twists[-1])
            continue
        twists.append(own := _at(freedoms, index, body.pose.point(body.centre)))
        spin = matmul(turned(body.pose.rotation, body.inertia), own[3:])
        momenta.append(join(body.mass * own[:3].T, spin.T).T)
    rows = [spatial.array(own).reshape(-1, count) for own in (twists, momenta)]
    geared = np.eye(count) * freedoms.armature
    inverse = _inverse(
        _scan(lambda sum, row: (sum + row[0][:, None] * row[1], 0), geared, *rows)[0]
    )

    def ease(rows: Array) -> Array:
        return _scan(lambda same, row: (same, dot(row[0], apply(same, row[0]))), inverse, rows)[1]

    bodies = ease(spatial.array([own[:3] for own in twists]).reshape(-1, count)).reshape(-1, 3)
    shares = freedoms.joints == np.arange(len(scene.joints))[:, None]
    joints = dot(
        where(shares, 1 / shares.sum(1, keepdims=True).clip(1), 0.0), spatial.diagonal(inverse)
    )
    tendons = [_along(scene, freedoms, own) for own in scene.tendons]
    return InverseWeights(
        bodies.mean(axis=1), joints, ease(spatial.array(tendons)) if tendons else np.zeros(0)
    )
