"""The strain of single contacts."""

from __future__ import annotations

import functools

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, angular, divide, linear, norm, where
from jaxsim._physics.constraints.rows import Gaps, Jacobian
from jaxsim._physics.crowding import may_crowd
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import take, when
from jaxsim._physics.strains.measuring import MOST_PARTS, trusted

_PRESS = 0.02  # Of two bodies' speed. Where their contact ends, half as much may be in error.
_LOST_PRESS = 0.1  # The same, for the sake of the status: it peaks as edges pass through parallel.
_ROUGH_PRESS = 0.25  # The same, where impacts are not timed. From 0.5 on, energy can be gained.
_JOLT = 0.06  # rad of the spin that an impact may give: the root of `SWERVE`.
_OFF_CENTRE = 1e-3  # Of a body's size.
_SINK = 0.002  # Of the smallest body's size.
_STALLED = 3  # Steps in a row.


def _pressing(kick: Kick, gaps: Gaps, row: Array) -> Array:
    """1/s: how hard the motion itself presses a contact, for its bodies' speed."""
    bodies = [gaps.rows.body(side, row) for side in gaps.rows.sides]
    twists = [take(kick.lagging.bodies, body) for body in bodies]
    sizes = [take(kick.model.bodies.size, body) for body in bodies]
    speed = norm(linear(functools.reduce(jnp.subtract, twists)))
    speed += sum(norm(angular(own)) * size for own, size in zip(twists, sizes, strict=True))
    return divide(-take(gaps.bend, row)[0], speed, speed > kick.small.slow)


def _is_in_crowd(kick: Kick, gaps: Gaps, row: Array) -> Array:
    """() bool: the step is speculative, and each of the contact's bodies is loose or static."""
    if kick.speculates is None:
        return np.False_
    forest, bodies = kick.model.topology.forest, range(len(kick.model.topology.bodies))
    is_plain = np.isin(bodies, [*forest.loose, *forest.bodies_of("static")])
    one, other = (take(is_plain, gaps.rows.body(side, row)) for side in (0, 1))
    return kick.speculates & one & other


def _jolting(kick: Kick, gaps: Gaps, row: Array) -> Array:
    """rad/s: about the most spin that its impact gives, if that is in this step."""
    rows, most = gaps.rows, jnp.zeros_like(kick.duration)
    assert isinstance(rows.jacobian, Jacobian)
    speed = -rows.rate(row, kick.lagging)[0]
    for side in rows.reaches:
        body = take(kick.model.bodies, rows.body(side, row))
        # A loose ball may spin as it likes.
        is_turned = norm(take(rows.jacobian.angular, row)[side, 0]) > _OFF_CENTRE * body.size
        matters = (is_turned | rows.jointed) & (body.mass > 0)
        most = jnp.maximum(most, divide(speed, body.size, matters))
    return where(take(gaps.gap, row) < speed * kick.model.dt, most, 0.0)


def of_fast_contacts(kick: Kick) -> Array:
    """A contact that bends a body's course, as a corner does, acts for a whole kick or not at all.

    And after an impact, the rest of the step goes without the forces of the spin that it gave. A
    pile has too many impacts to be split for that, and a crowd too many corners that press.
    """
    zero, topology = jnp.zeros_like(kick.duration), kick.model.topology
    count = len(topology.contact_sets)

    def measure(_: Array) -> Array:
        rates = zero, zero
        for gaps, coupled in zip(kick.gaps[:count], kick.tables, strict=False):

            def visit(most: tuple[Array, Array], row: Array) -> tuple[Array, Array]:
                is_closed = take(coupled.table.active, row)
                is_followed = is_closed & ~_is_in_crowd(kick, gaps, row)
                pressing = when(is_followed, lambda _: _pressing(kick, gaps, row), zero)
                is_timed = ~is_closed & (not may_crowd(topology))
                jolting = when(is_timed, lambda _: _jolting(kick, gaps, row), zero)
                return jnp.maximum(most[0], pressing), jnp.maximum(most[1], jolting)

            rates = gaps.nearby.fold(visit, rates)
        pressed = trusted(kick, (rates[0] / _PRESS) ** 2, MOST_PARTS)
        jolted = trusted(kick, (rates[1] / _JOLT) ** 2)
        return jnp.maximum(jnp.maximum(pressed, jolted), (rates[0] / _LOST_PRESS) ** 2)

    is_fast = jnp.array([own.haste.crossing > 0 for own in kick.gaps if own.haste]).any()
    return when(is_fast, measure, zero)


def of_pressed_contacts(kick: Kick) -> Array:
    """Slow bodies too can press each other hard, as two rods do that cross at a narrow angle."""
    topology, most = kick.model.topology, jnp.zeros_like(kick.duration)
    sets = zip(kick.gaps[: len(topology.contact_sets)], kick.tables, kick.impulses, strict=False)
    for gaps, coupled, impulses in sets:

        def visit(most: Array, row: Array) -> Array:
            bend, impulse = take((gaps.bend, impulses), row)
            counts = (bend[0] * kick.model.dt < -kick.small.slow) & (impulse[0] > 0)
            counts &= gaps.is_rigid(row) & ~_is_in_crowd(kick, gaps, row)
            return when(counts, lambda x: jnp.maximum(x, _pressing(kick, gaps, row)), most)

        most = coupled.over_active(visit, most)
    return trusted(kick, (most / (_ROUGH_PRESS if topology.is_inelastic else _PRESS)) ** 2)


def of_stalls(kick: Kick) -> Array:
    """Bodies sink into each other at what the solver leaves. Parts give it more sweeps for that."""
    model = kick.model

    def sinking(_: Array) -> Array:
        size = model.bodies.size[model.topology.forest.bodies_of("dynamic")].min()
        return trusted(kick, (kick.residual / size) ** 2 * _SINK**-2)

    return when(kick.memory.unconverged >= _STALLED, sinking, jnp.zeros_like(kick.residual))
