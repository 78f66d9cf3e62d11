"""Which shapes can collide, and with what combined material."""

from __future__ import annotations

import collections
import itertools
import typing
from collections.abc import Sequence

import numpy as np

from jaxsim import _spatial as spatial
from jaxsim._description import CombineRule, Description, Material
from jaxsim._model.shapes import KINDS, layers_meet
from jaxsim._model.topology import PairSpec, Topology, indices
from jaxsim._model.types import Surfaces
from jaxsim._spatial import Array, where

DEFAULT_THRESHOLD = 0.5  # m/s

_RULES: tuple[CombineRule, ...] = typing.get_args(CombineRule)


def find_pairs(scene: Description) -> list[PairSpec]:
    shapes = scene.colliders
    ignoring = scene.ignoring + [
        frozenset((link.a.body, link.b.body)) for link in scene.links if link.kind in ("pin", "rod")
    ]
    joined = collections.defaultdict(list)
    for index, joint in enumerate(scene.joints):
        if not joint.collides:
            joined[frozenset((joint.a.body, joint.b.body))].append(index)

    def order(index: int) -> tuple[int, bool, int]:
        # What cannot move goes second, where the solver skips it and boxes prefer its face.
        shape = shapes[index]
        is_fixed = scene.bodies[shape.body].kind != "dynamic"
        return KINDS.index(shape.kind), is_fixed, -index

    pairs = []
    sensors = {index for index, shape in enumerate(scene.shapes) if shape.sensor is not None}
    for pair in itertools.combinations(sorted(set(range(len(shapes))) - sensors), 2):
        a, b = (shapes[index] for index in pair)
        bodies = frozenset((a.body, b.body))
        joints = joined.get(bodies, [])
        if (
            len(bodies) == 2
            and any(scene.bodies[body].kind == "dynamic" for body in bodies)
            and layers_meet(a, b)
            and not any(bodies <= group for group in ignoring)
            and all(scene.joints[joint].break_impulse is not None for joint in joints)
        ):
            first, second = sorted(pair, key=order)
            pairs.append(PairSpec(first, second, tuple(joints)))
    return pairs


def _combine(
    values: Array, rules: Sequence[CombineRule | None], default: CombineRule, pairs: np.ndarray
) -> Array:
    ranks = indices([-1 if rule is None else _RULES.index(rule) for rule in rules])[pairs].max(1)
    ranks = np.where(ranks < 0, _RULES.index(default), ranks)
    a, b = values[pairs.T]
    xp = spatial.namespace(values)
    results = {"average": (a + b) / 2, "multiply": a * b}
    # At a tie each gets half the derivative, so that raising both together counts once.
    results |= {"minimum": xp.minimum(a, b), "maximum": xp.maximum(a, b)}
    return sum(where(ranks == rank, results[rule], 0.0) for rank, rule in enumerate(_RULES))


def combine_materials(materials: Sequence[Material], topology: Topology) -> Surfaces:
    pairs = topology.slot_shapes
    restitution = spatial.array([material.restitution for material in materials])
    stated = spatial.array([-np.inf if m.threshold is None else m.threshold for m in materials])
    threshold = stated[pairs].max(axis=1)

    def friction(values: list[Array]) -> Array:
        rules = [material.friction_rule for material in materials]
        return _combine(spatial.array(values), rules, "average", pairs)

    kinetic, static = friction([material.friction for material in materials]), None
    if topology.has_static_friction:
        # Kinetic friction that can cancel a slip holds too.
        static = friction([material.static_friction for material in materials])
        static = where(static > kinetic, static, kinetic)
    return Surfaces(
        kinetic,
        _combine(restitution, [m.restitution_rule for m in materials], "maximum", pairs),
        where(threshold == -np.inf, DEFAULT_THRESHOLD, threshold),
        static,
    )
