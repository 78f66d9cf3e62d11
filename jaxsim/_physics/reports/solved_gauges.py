"""What gauges need of a force solve. `gauges.py` makes their readings of it afterwards."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, angular, join, where, wrench_from
from jaxsim._model.specs import GaugeSpec
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._model.types import State
from jaxsim._physics.collision.rays import meets
from jaxsim._physics.constraints.axes import limit_scales
from jaxsim._physics.dynamics.kinematics import Twists
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import add_to, collect, fold, take, when
from jaxsim._physics.reports.needs import inertial_wrenches, link_accelerations
from jaxsim._physics.reports.reactions import on_links, reactions_of
from jaxsim._physics.reports.sensors import specific_force
from jaxsim._physics.reports.tendons import tendon_wrenches


class Solution(NamedTuple):
    """One instant, with its force solve."""

    state: State
    kick: Kick
    twists: Twists
    joint_position: Array  # (J,)
    joint_velocity: Array


def _specs(topology: Topology, field: str) -> list[GaugeSpec]:
    return [topology.gauges[row] for row in topology.gauges_of(*SOLVED[field].kinds)]


def _arms(now: Solution, field: str) -> Callable[[Array], tuple[Array, Array]]:
    """Gives the link of each of a field's gauges, and its place from that link's centre."""
    topology, gauges = now.kick.model.topology, now.kick.model.gauges
    assert gauges is not None
    links = indices([own.link for own in _specs(topology, field)])
    rows = topology.gauges_of(*SOLVED[field].kinds)

    def arm(index: Array) -> tuple[Array, Array]:
        link, row = take((links, rows), index)
        return link, spatial.rotate(take(now.state.rotation, link), take(gauges.pose.position, row))

    return arm


def _accelerations(now: Solution) -> Array:
    """Each one's specific force, and how fast its spin changes, in world axes."""
    model, arm_of = now.kick.model, _arms(now, "gauge_acceleration")
    assert model.gauges is not None
    links = link_accelerations(now.kick), now.state.angular_velocity, model.gauges.gravity

    def feel(index: Array) -> Array:
        link, arm = arm_of(index)
        change, spin, gravity = take(links, link)
        return join(specific_force(change, spin, arm, gravity), angular(change))

    return collect(feel, len(_specs(model.topology, "gauge_acceleration")))


def _wrenches(now: Solution) -> Array:
    """What each one's parent exerts on its subtree, about the gauge and in world axes.

    This is a sum over the subtree, as a link that is static or free has no joint to ask. As in
    MuJoCo, drag, thrust and any weight that is borne count as coming through the joints.
    """
    kick, model, centres = now.kick, now.kick.model, now.state.position
    assert model.gauges is not None
    weights = model.gauges.mass[:, None] * model.gauges.gravity
    needs = inertial_wrenches(kick) - join(weights, jnp.zeros_like(weights))
    needs -= on_links(reactions_of(kick), None).links.sum(axis=1) / kick.duration
    needs -= kick.pushes.mean(kick.memory) + tendon_wrenches(kick).get("tension", 0.0)
    specs, arm_of = _specs(model.topology, "gauge_wrench"), _arms(now, "gauge_wrench")

    def add(totals: Array, index: Array, member: Array) -> Array:
        link, arm = arm_of(index)
        apart = take(centres, member) - take(centres, link) - arm
        return add_to(totals, index, wrench_from(take(needs, member), apart))

    table = indices([(index, member) for index, own in enumerate(specs) for member in own.rows])
    return fold(add, jnp.zeros((len(specs), 6), needs.dtype), table)


def _touches(now: Solution) -> Array:
    """The normal forces on each one's link, at points from which the way out meets its zone."""
    kick, model, topology = now.kick, now.kick.model, now.kick.model.topology
    specs, links = _specs(topology, "gauge_touch"), Pose(now.state.position, now.state.rotation)
    assert model.gauges is not None and model.gauges.shapes is not None
    shapes, totals = model.gauges.shapes.rows, jnp.zeros(len(specs), model.dt.dtype)
    by_kind: dict[str, list[tuple[int, ...]]] = {}
    for index, own in enumerate(specs):
        kind = topology.gauge_shapes[own.rows[0]].kind
        by_kind.setdefault(kind, []).append((index, own.link, *own.rows))

    for table, coupled in enumerate(kick.tables[: len(topology.contact_sets)]):
        rows = coupled.table.rows

        def press(totals: Array, row: Array) -> Array:
            found = rows.pairs, rows.points, rows.jacobian[0], kick.impulses[table]
            pair, point, axes, impulse = take(found, row)
            a, b = take(topology.pair_links, pair)

            def feel(kind: str, totals: Array, index: Array, link: Array, zone: Array) -> Array:
                def add(totals: Array) -> Array:
                    outwards = where(link == a, -axes[0], axes[0])
                    is_felt = meets(kind, take(shapes, zone), take(links, link), point, outwards)
                    return add_to(totals, index, where(is_felt, impulse[0], 0.0))

                return when((link == a) | (link == b), add, totals)

            for kind, own in by_kind.items():
                totals = fold(functools.partial(feel, kind), totals, indices(own))
            return totals

        totals = coupled.over_active(press, totals)
    return totals / kick.duration


def _limits(now: Solution) -> Array:
    """The distance to the limit that each is past, which is negative, and its rate; or zeros."""
    model, strung, found = now.kick.model, now.kick.survey.strung, []
    for own in _specs(model.topology, "gauge_limit"):
        (row,), is_joint = own.rows, own.kind.startswith("joint")
        spec = (model.topology.joints if is_joint else model.topology.tendons)[row]
        if is_joint:
            place, rate = now.joint_position[row], now.joint_velocity[row]
            lower, upper = model.joints.lower[row], model.joints.upper[row]
        else:
            assert strung is not None and model.tendons is not None
            place, rate = strung.length[row], strung.rates(now.twists)[row]
            lower, upper = model.tendons.lower[row], model.tendons.upper[row]
        above = where(spec.has_upper & (place > upper), jnp.stack([upper - place, -rate]), 0.0)
        found.append(
            where(spec.has_lower & (place < lower), jnp.stack([place - lower, rate]), above)
        )
    return jnp.stack(found)


def _limit_forces(now: Solution) -> Array:
    kick, topology = now.kick, now.kick.model.topology
    specs = _specs(topology, "gauge_limit_force")
    totals = jnp.zeros(len(specs), kick.duration.dtype)
    for kind, gauge in (("limits", "jointlimitfrc"), ("tendon limits", "tendonlimitfrc")):
        for table, spec in topology.tables_of(kind).items():
            scales = limit_scales(kick.model, spec) if kind == "limits" else np.ones(spec.rows, int)
            for index, own in enumerate(specs):
                for row in np.flatnonzero(np.isin(spec.joints, own.rows) & (own.kind == gauge)):
                    impulse = abs(scales[row]) * kick.impulse(table, np.int32(row))[0]
                    totals = totals.at[index].add(impulse)
    return totals / kick.duration


class Solved(NamedTuple):
    kinds: tuple[str, ...]  # Of the gauges that have a row of it.
    shape: tuple[int, ...]  # Of one row.
    find: Callable[[Solution], Array]


# By their fields of `Readings`.
SOLVED: dict[str, Solved] = {
    "gauge_acceleration": Solved(
        ("accelerometer", "framelinacc", "frameangacc"), (6,), _accelerations
    ),
    "gauge_wrench": Solved(("force", "torque"), (6,), _wrenches),
    "gauge_touch": Solved(("touch",), (), _touches),
    "gauge_limit": Solved(
        ("jointlimitpos", "jointlimitvel", "tendonlimitpos", "tendonlimitvel"), (2,), _limits
    ),
    "gauge_limit_force": Solved(("jointlimitfrc", "tendonlimitfrc"), (), _limit_forces),
}
