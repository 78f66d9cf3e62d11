"""How the materials of two shapes combine."""

from __future__ import annotations

import typing
from collections.abc import Sequence

import jax
import numpy as np

from jaxsim._description import CombineRule, Material
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, where
from jaxsim._model.topology import Topology
from jaxsim._model.types import Materials, Surfaces

DEFAULT_THRESHOLD = 0.5  # m/s

_RULES: tuple[CombineRule, ...] = typing.get_args(CombineRule)  # A later one prevails.


def _rank(rule: CombineRule | None) -> float:
    return -1.0 if rule is None else float(_RULES.index(rule))


def _by_rule(a: Array, b: Array, rank_a: Array, rank_b: Array, default: CombineRule) -> Array:
    rank = where(rank_a > rank_b, rank_a, rank_b)
    rank = where(rank < 0, _rank(default), rank)
    xp = spatial.namespace(a)
    results = {"average": (a + b) / 2, "multiply": a * b}
    # At a tie each gets half the derivative, so that raising both together counts once.
    results |= {"minimum": xp.minimum(a, b), "maximum": xp.maximum(a, b)}
    return sum(where(rank == _rank(rule), results[rule], 0.0) for rule in _RULES)


def combine(a: Materials, b: Materials) -> Surfaces:
    """Of one pair, or of as many as there are rows."""
    rules = a.friction_rule, b.friction_rule
    kinetic, static = _by_rule(a.friction, b.friction, *rules, "average"), None
    if a.static_friction is not None:
        # Kinetic friction that can cancel a slip holds too.
        static = _by_rule(a.static_friction, b.static_friction, *rules, "average")
        static = where(static > kinetic, static, kinetic)
    rules = a.restitution_rule, b.restitution_rule
    restitution = _by_rule(a.restitution, b.restitution, *rules, "maximum")
    stated = [where(own.has_threshold > 0, own.threshold, -np.inf) for own in (a, b)]
    threshold = spatial.namespace(a.threshold).maximum(*stated)
    threshold = where(threshold == -np.inf, DEFAULT_THRESHOLD, threshold)
    return Surfaces(kinetic, restitution, threshold, static)


def gather_materials(materials: Sequence[Material], topology: Topology) -> Surfaces | Materials:
    """Combined for each slot, unless there are slots whose pairs change."""
    own = Materials(
        spatial.array([m.friction for m in materials]),
        spatial.array([m.restitution for m in materials]),
        spatial.array([0.0 if m.threshold is None else m.threshold for m in materials]),
        spatial.array([m.static_friction for m in materials])
        if topology.has_static_friction
        else None,
        np.array([_rank(m.friction_rule) for m in materials]),
        np.array([_rank(m.restitution_rule) for m in materials]),
        np.array([m.threshold is not None for m in materials], float),
    )
    if topology.pools:
        return own
    sides = topology.pairs.shapes[topology.pair_of_slot].T
    return combine(*(jax.tree.map(lambda values: values[side], own) for side in sides))
