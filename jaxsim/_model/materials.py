"""How the materials of two shapes combine."""

from __future__ import annotations

import typing
from collections.abc import Callable

import jax
import numpy as np

from jaxsim._description import CombineRule, Description, Finish, Material, Softness
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, divide, where
from jaxsim._model.softness import give_of
from jaxsim._model.topology import Pairs, Topology
from jaxsim._model.types import Finishes, Materials, Surfaces

DEFAULT_THRESHOLD = 0.5  # m/s
_LEAST_EASE = 1e-10  # Keeps a soft contact without friction from counting as rigid.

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


def _deciding(a: Array, b: Array, priorities: tuple[Array, Array], tie: Array) -> Array:
    """The value of the surface with the higher priority."""
    ahead = priorities[0] - priorities[1]
    ahead = ahead.reshape((*ahead.shape, *(1,) * (a.ndim - ahead.ndim)))
    return where(ahead > 0, a, where(ahead < 0, b, tie))


def _with_finishes(plain: Surfaces, first: Materials, second: Materials) -> Surfaces:
    (a, b), xp = (first.finish, second.finish), spatial.namespace(first, second)
    assert a is not None and b is not None
    priorities = a.priority, b.priority

    def greater(one: Array, other: Array) -> Array:
        return _deciding(one, other, priorities, xp.maximum(one, other))

    directions = greater(a.directions, b.directions)
    friction = where(directions > 1, greater(first.friction, second.friction), 0.0)
    turning = where(directions[..., None] > np.array([3, 4]), greater(a.turning, b.turning), 0.0)
    are_times = (a.reference[..., :1] > 0) & (b.reference[..., :1] > 0)
    reference = (a.reference + b.reference) / 2
    reference = where(are_times, reference, xp.minimum(a.reference, b.reference))
    impedance = (a.impedance + b.impedance) / 2
    softness = Softness(
        _deciding(a.reference, b.reference, priorities, reference),
        _deciding(a.impedance, b.impedance, priorities, impedance),
    )
    # A pyramid's edges, two for each direction of friction, bear the load side by side.
    is_pyramid = (a.pyramid > 0) & (directions > 1)
    edges = divide(a.pyramid * friction**2 * (1 + friction**2), directions - 1, is_pyramid)
    ease = (a.inverse_mass + b.inverse_mass) * where(is_pyramid, edges + _LEAST_EASE, 1.0)
    give = give_of(softness, ease * greater(a.is_soft, b.is_soft), a.step)
    return plain._replace(friction=friction, margin=a.margin + b.margin, turning=turning, give=give)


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
    plain = Surfaces(kinetic, restitution, threshold, static)
    return plain if a.finish is None else _with_finishes(plain, a, b)


def _materials(scene: Description) -> list[Material]:
    return [*(own.material for own in scene.colliders), *(own.material for own in scene.pairings)]


def _finishes(scene: Description) -> list[Finish]:
    return [own.finish for own in _materials(scene) if own.finish is not None]


def _decided(scene: Description, pairs: Pairs, field: str) -> np.ndarray:
    """(P,) a field of `Finish` that is structure, for each pair."""
    if not (finishes := _finishes(scene)):
        return np.zeros(len(pairs))
    sides = pairs.materials(len(scene.shapes)).T
    priorities = np.array([own.priority for own in finishes])[sides]
    values = np.array([getattr(own, field) for own in finishes])[sides]
    return np.asarray(_deciding(values[0], values[1], (*priorities,), values.max(axis=0)))


def resist_turning(scene: Description, pairs: Pairs) -> tuple[int, ...]:
    return tuple(np.flatnonzero(_decided(scene, pairs, "directions") > 3).tolist())


def are_smooth(scene: Description, pairs: Pairs) -> np.ndarray:
    return np.equal(_decided(scene, pairs, "directions"), 1)


def are_soft(scene: Description, pairs: Pairs) -> np.ndarray:
    return _decided(scene, pairs, "is_soft") > 0


def widest_margin(scene: Description) -> Array | None:
    margins = spatial.array([own.margin for own in _finishes(scene)])
    return 2 * margins.max() if len(margins) else None


def _finish_rows(scene: Description, inverse_masses: Array) -> Finishes | None:
    if not (finishes := _finishes(scene)):
        return None

    def column(read: Callable[[Finish], Array]) -> Array:
        return spatial.array([read(own) for own in finishes])

    # A pairing is combined with itself, so it has half of whatever adds up.
    shapes = [(i, i) for i in range(len(scene.shapes))] + [own.shapes for own in scene.pairings]
    links = np.array([own.body for own in scene.shapes])[np.array(shapes)]
    pyramid = 0.0 if scene.pyramid_ratio is None else 1 / scene.pyramid_ratio
    return Finishes(
        column(lambda own: own.priority),
        column(lambda own: own.directions),
        column(lambda own: [own.torsion, own.rolling]),
        column(lambda own: own.margin) * where(np.arange(len(shapes)) < len(scene.shapes), 1, 0.5),
        column(lambda own: own.softness.reference),
        column(lambda own: own.softness.impedance),
        column(lambda own: own.is_soft),
        inverse_masses[links].mean(axis=1),
        pyramid * np.ones(len(shapes)),
        scene.dt * np.ones(len(shapes)),
    )


def gather_materials(
    scene: Description, topology: Topology, inverse_masses: Array
) -> Surfaces | Materials:
    """Combined for each slot, unless there are slots whose pairs change."""
    materials = _materials(scene)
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
        _finish_rows(scene, inverse_masses),
    )
    if topology.pools:
        return own
    sides = topology.pairs.materials(len(topology.shapes))[topology.pair_of_slot].T
    a, b = (jax.tree.map(lambda values: values[side], own) for side in sides)
    return trimmed(combine(a, b), topology)


def trimmed(surfaces: Surfaces, topology: Topology) -> Surfaces:
    """Without what no pair has."""
    return surfaces._replace(
        turning=surfaces.turning if topology.pairs.has_turning else None,
        give=surfaces.give if topology.pairs.has_soft else None,
    )
