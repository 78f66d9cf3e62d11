"""In a pile, the solver's later rounds go only to the islands of bodies that need them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from rigs import G, body, close, floor, scene, sphere

import jaxsim
from jaxsim._physics.constraints.rows import Rows, Table
from jaxsim._physics.crowding import may_crowd
from jaxsim._physics.solver.coupling import Coupled
from jaxsim._physics.solver.islands import unconverged_islands

DT = 0.002
LOADS = np.array([1, 1, 3, 30, 100, 500.0])  # kg. The first columns converge at once.


def columns():
    """Of three balls each: a load on two of 1 kg."""
    balls = [
        body(f"{i}-{level}", (i, 0.1 + 0.2 * level, 0), sphere(), mass=mass)
        for i, load in enumerate(LOADS)
        for level, mass in enumerate((1, 1, load))
    ]
    return scene(floor(), *balls, dt=DT)


@pytest.mark.parametrize("may_rest", [True, False])
def test_only_what_is_tied_to_an_unconverged_row_stays_active(may_rest):
    model, _ = columns().compile()
    a, b, c, d, e, f = model.topology.forest.loose[:6]
    ground = model.topology.forest.bodies_of("static")[0]
    # The chain runs against the order of the rows. Neither the ground nor an idle row ties d to it.
    ends = np.array([(a, ground), (a, b), (b, c), (c, d), (d, ground), (e, f)], np.int32)
    corrections = jnp.array([0.9, 0.1, 2.0, np.nan, 0.3, 0.7])
    table = Table(Rows.between(model, ends, False, None), jnp.arange(6) != 3, jnp.zeros((6, 3)))
    coupled = Coupled(table, table.sparse, *[None] * 6)
    (left,), elsewhere = unconverged_islands(
        model.topology, [coupled], [corrections], jnp.ones(()), may_rest
    )
    assert np.flatnonzero(left.active.flags).tolist() == [0, 1, 2] + [4, 5] * (not may_rest)
    assert elsewhere == corrections[5] * may_rest


@pytest.mark.long
@pytest.mark.usefixtures("x64")
def test_columns_that_need_more_rounds_than_their_neighbours_bear_their_loads():
    world = columns()

    def forces(gravity):
        model, state = world.compile({"world.gravity.y": -gravity})
        assert may_crowd(model.topology)
        last = jaxsim.rollout(model, state, 20, 20).state
        return sum(own[:, 0].sum() for own in last.memory.loads), last

    (total, last), slope = forces(G), jax.grad(lambda gravity: forces(gravity)[0])(G)
    borne = (3 * LOADS + 3).sum()  # kg, on all three contacts of each column.
    close(last.velocity, 0, 1e-6)
    close([total / G, slope], borne, rtol=1e-6)


@pytest.mark.long
@pytest.mark.usefixtures("x64")
def test_columns_that_land_and_lean_have_the_gradients_of_their_values():
    """Rows come and go between direct passes, and must keep no adjoint from an earlier one."""
    aside = np.random.default_rng(0).normal(size=18) * 0.003
    balls = [
        body(
            f"{i}",
            (0.5 * (i // 3) + aside[i], 0.1 + 0.21 * (i % 3), 0),
            sphere(restitution=0.3 * (i % 2)),
            mass=1 + 10 * (i // 3) * (i % 3 == 2),
        )
        for i in range(18)
    ]
    world = scene(floor(), *balls, dt=DT)

    def spread(gravity):
        start = world.compile({"world.gravity.y": -gravity})
        return jaxsim.rollout(*start, 120, 120).state.position.sum()

    gravities = G + 0.1 * np.arange(-6, 7)
    differences = (jax.vmap(spread)(gravities + 1e-7) - jax.vmap(spread)(gravities - 1e-7)) / 2e-7
    # The direct pass stops after 16 iterations, but is differentiated as if it were exact.
    close(jax.vmap(jax.grad(spread))(gravities), differences, rtol=0.05)
