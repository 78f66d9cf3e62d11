"""A pool of slots must give what a slot for every pair gives, as it keeps the pairs' order."""

import dataclasses

import jax
import numpy as np
import planes
import pytest
from rigs import G, balls, body, close, floor, scene, sphere

import jaxsim

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("x64")]

# Both take the same steps, but products may fuse into sums differently.
ROUNDING = 1e-9


def pools(world):
    return [group.capacity for group in world._loaded.built.model.topology.pools]


def agree(pooled, plain, until):
    assert pools(pooled) and not pools(plain)
    ours, theirs = pooled.run(until, 10), plain.run(until, 10)
    assert ours.status == theirs.status == "ok"
    jax.tree.map(lambda a, b: close(a, b, ROUNDING, ROUNDING), ours._readings, theirs._readings)
    for one, other in zip(ours.events, theirs.events, strict=True):
        assert one == other | {"time": pytest.approx(other["time"], abs=ROUNDING)}
    return ours


def test_only_large_groups_get_a_pool_and_it_grows_with_their_shapes():
    def row(count):
        return [body(f"{i}", (i, 0, 0), sphere()) for i in range(count)]

    assert pools(scene(*row(100))) == []
    large = scene(floor(), *row(200))
    assert pools(large) == [200 * 26 // 2]
    assert pools(large.with_neighbours(10).replace({"0.mass": 2})) == [200 * 10 // 2]
    assert pools(large.with_neighbours(200)) == []
    with pytest.raises(jaxsim.SceneError, match="whole number from 1"):
        large.with_neighbours(0)


def test_balls_move_and_report_as_with_their_own_slots():
    run = agree(balls().with_neighbours(2), balls(), 0.7)
    between_balls = {event["kind"] for event in run.events if "floor" not in event["bodies"]}
    assert between_balls >= {"contact_begin", "contact_end", "friction_slip"}


def test_planar_blocks_keep_their_sliding_as_the_pool_changes():
    rough = {"friction": [0.6, 0.2]}
    blocks = []
    for i in range(12):  # The upper ones of the first stacks slide off, and leave the pool.
        blocks.append(planes.box(f"under{i}", (2 * i, 0.1), mass=10, **rough))
        blocks.append(planes.box(f"over{i}", (2 * i, 0.29), velocity=(3 - i / 4, 0), **rough))
    world = planes.scene(planes.ground(**rough), *blocks)
    run = agree(world.with_neighbours(2), world, 0.6)
    assert {"contact_end", "friction_stick"} <= set(planes.kinds(run))


def test_stacks_on_a_lever_bear_their_weights():
    parts = [planes.box("lever", (0, -0.1), (16, 0.2), mass=1000)]
    for i in range(12):
        parts.append(planes.box(f"under{i}", (i - 5.5, 0.1), mass=10))
        parts.append(planes.box(f"over{i}", (i - 5.5, 0.3), mass=1 + abs(i - 5.5)))
    pivot = planes.pin(planes.on("lever"), {"fixed": (0, -0.1)})
    world = planes.scene(*parts, constraints=[pivot]).with_neighbours(2)
    assert pools(world) == [24]
    seen = jaxsim.observe(*world.compile())
    for i in (0, 4, 11):
        contact, weight = seen.contacts(f"over{i}", f"under{i}"), (1 + abs(i - 5.5)) * G
        close(contact["normal"], np.tile([0, 1], (2, 1)), 1e-12)
        close(contact["force"], np.tile([0, weight / 2], (2, 1)), 1e-6)  # What the sweeps leave.
        close(seen.contacts(f"under{i}", f"over{i}")["force"], -contact["force"])
    assert seen.contacts("over0", "under1")["force"].tolist() == [[0, 0]] * 2


def test_an_overflow_is_reported_and_leaves_other_runs_alone():
    crowded = balls(spacing=0.2)
    with pytest.warns(RuntimeWarning, match="too many contacts.*with_neighbours"):
        assert crowded.with_neighbours(2).run(0.02, 10).status == "too many contacts"

    model, apart = balls().with_neighbours(2).compile()
    squeezed = dataclasses.replace(apart, position=crowded.initial_state().position)
    last = jax.vmap(lambda state: jaxsim.rollout(model, state, 200, 200).state)
    mixed, alike = (
        last(jax.tree.map(lambda *own: np.stack(own), apart, other)) for other in (squeezed, apart)
    )
    assert mixed.status.tolist() == [0, jaxsim.Status.TOO_MANY_CONTACTS]
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a[0], b[0]), mixed, alike)


def test_the_gradient_of_an_impact_in_a_pool():
    bystanders = [body(f"{i}", (i, 5, 0), sphere()) for i in range(10)]
    cue = body("cue", (0, 0, 0), sphere(restitution=0.5), mass=1, velocity=(2, 0, 0))
    struck = body("struck", (0.2503, 0, 0), sphere(), mass=3)
    world = scene(*bystanders, cue, struck, gravity=(0, 0, 0)).with_neighbours(1)
    assert pools(world)

    def travel(values):
        return jaxsim.rollout(*world.compile(values), 100, 100).body("struck")["position"][-1, 0]

    slopes = jax.grad(travel)({"cue.velocity.x": 2.0, "cue.restitution": 0.5})
    # It moves (1 + e) (v T - gap) / 4. The motion is piecewise linear, so only rounding remains.
    close(slopes["cue.velocity.x"], 1.5 * 0.1 / 4, ROUNDING)
    close(slopes["cue.restitution"], (2 * 0.1 - 0.0503) / 4, ROUNDING)
    # The slower cue never arrives, but its pool holds the pair for the faster one.
    speeds = np.array([2.0, 0.1])
    slopes = jax.vmap(jax.grad(lambda x: travel({"cue.velocity.x": x})))(speeds)
    close(slopes, [1.5 * 0.1 / 4, 0], ROUNDING)


@pytest.mark.parametrize("shuffled", [False, True], ids=["sharing a pool", "outgrowing it"])
def test_runs_in_a_batch_give_the_bits_that_they_give_alone(shuffled):
    model, first = balls().with_neighbours(3).compile()
    random, others = np.random.default_rng(0), []
    for _ in range(4):
        velocity = first.velocity.at[2:].set(random.normal(size=(24, 3)) * [0.4, 0, 0.4])
        # Other balls then stand on each other, so the runs have next to no pair in common.
        places = 2 + (random.permutation(24) if shuffled else np.arange(24))
        position = first.position.at[2:].set(first.position[places])
        others.append(dataclasses.replace(first, position=position, velocity=velocity))

    def run(state):
        path = jaxsim.rollout(model, state, 200, 50)
        return path.state, path._readings, jaxsim.observe(model, path.state)._readings

    together = jax.vmap(run)(jax.tree.map(lambda *own: np.stack(own), *others))
    assert together[0].status.tolist() == [0] * 4
    assert len({pool.tobytes() for pool in np.asarray(together[0].memory.pools[0])}) > 1
    for i, state in enumerate(others):
        jax.tree.map(lambda a, b: np.testing.assert_array_equal(a[i], b), together, run(state))
