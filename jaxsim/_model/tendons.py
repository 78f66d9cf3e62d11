"""The model's rows for tendons, and for the equalities between them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from jaxsim._description import Description, Site, Tendon
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, identity, join, rotate
from jaxsim._model.forest import Forest
from jaxsim._model.softness import give_of
from jaxsim._model.specs import EqualitySpec, TendonSpec
from jaxsim._model.stacking import given, stack
from jaxsim._model.types import Equalities, Tendons


def _spec(tendon: Tendon, forest: Forest) -> TendonSpec:
    dofs = [
        index
        for joint, _ in tendon.terms
        for index, x in enumerate(forest.dofs)
        if x.joint == joint
    ]
    return TendonSpec(
        tuple(dofs),
        tuple((strand.a.body, strand.b.body) for strand in tendon.strands),
        None if tendon.thrust is None else tendon.thrust.at.body,
        has_lower=tendon.lower is not None,
        has_upper=tendon.upper is not None,
        is_soft=tendon.softness is not None,
        is_sprung=tendon.stiffness is not None or tendon.damping is not None,
        has_friction=tendon.friction is not None,
    )


def tendon_specs(
    scene: Description, forest: Forest
) -> tuple[tuple[TendonSpec, ...], tuple[EqualitySpec, ...]]:
    equalities = tuple(EqualitySpec(own.follower, own.leader) for own in scene.equalities)
    return tuple(_spec(tendon, forest) for tendon in scene.tendons), equalities


def tendon_rows(
    scene: Description, inverse_masses: Array, in_body: Callable[[int, Pose], Pose]
) -> Tendons:
    """`in_body` takes a pose in a link's own frame to one from its body's centre of mass."""

    def placed(site: Site) -> Pose:
        return in_body(site.body, Pose(site.point, identity()))

    def thrust(site: Site, wrench: Array) -> Array:
        point, turn = placed(site)
        return spatial.wrench_from(join(rotate(turn, wrench[:3]), rotate(turn, wrench[3:])), point)

    def column(field: str) -> Array:
        return spatial.array([given(getattr(own, field), 0.0) for own in scene.tendons])

    factors = [spatial.array(x).reshape(-1) for own in scene.tendons for _, x in own.terms]
    strands = [strand for own in scene.tendons for strand in own.strands]
    gives = [give_of(x.softness, inverse_masses[i], scene.dt) for i, x in enumerate(scene.tendons)]
    equalities = []
    for follower, leader, origins, coefficients, softness in scene.equalities:
        ease = inverse_masses[follower] + (0.0 if leader is None else inverse_masses[leader])
        equalities.append(Equalities(origins, coefficients, give_of(softness, ease, scene.dt)))
    return Tendons(
        join(np.zeros(0), *factors),
        spatial.array([[placed(end).position for end in own[:2]] for own in strands]),
        spatial.array([own.share for own in strands]),
        spatial.array([thrust(*own.thrust) for own in scene.tendons if own.thrust is not None]),
        column("lower"),
        column("upper"),
        stack(gives, gives[0]),
        column("stiffness"),
        column("slack"),
        column("damping"),
        column("friction"),
        inverse_masses,
        stack(equalities, equalities[0]) if equalities else None,
    )
