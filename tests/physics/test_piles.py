"""Piles in which many solids meet in each step."""

import dataclasses
import itertools

import jax
import numpy as np
import pytest
from kicks import kick_from, memory_after
from rigs import G, body, box, close, entity, floor, rotate, scene, sphere

import jaxsim
from bench.piles import poured, rig_of, stack
from jaxsim._physics.crowding import is_crowded

pytestmark = pytest.mark.long

DT = 0.002
CORNERS = np.array(np.meshgrid(*[(-1, 1)] * 3)).reshape(3, -1).T


def test_solids_that_are_poured_into_a_bin_lose_energy_and_stay_in_it():
    solids = poured()
    run = rig_of(solids).run(3.0, record_every=10, dtype="float64")
    assert run.status == "ok"
    energy = run.energy()["kinetic"] + run.energy()["potential"]
    assert np.diff(energy).max() < 1e-6 * energy[0]  # In free fall it is constant.
    assert energy[-1] < energy[0] / 3
    assert run.energy()["kinetic"][-1] < 1e-9
    # An impact is at most a step late, in which the fastest solid has come so far.
    late = DT * np.sqrt(2 * G * 0.95)
    for i, solid in enumerate(solids[:100]):
        if solid.kind == "box":
            body = run.body(f"solid{i}")
            turned = rotate(body["rotation"][:, None], CORNERS * solid.size)
            x, y, z = np.moveaxis(body["position"][:, None] + turned, -1, 0)
            assert y.min() > -late
            assert np.abs([x, z]).max() < 0.65 + late


@pytest.mark.usefixtures("x64")
def test_the_corners_of_tumbling_solids_do_not_split_the_steps_of_their_crowd():
    model, state = rig_of(poured()).compile()
    strains = []
    for _ in range(50):
        state = jaxsim.rollout(model, state, 10, 10).state
        strains += [state.memory.strain * DT**2] * bool(is_crowded(state.memory))
    assert len(strains) > 25
    assert np.mean(np.array(strains) > 1) < 0.2  # Each split is of all 100 solids.


def test_a_tall_stack_that_is_dropped_comes_to_rest():
    boxes = enumerate(stack(12))
    apart = [own._replace(position=(*np.add(own.position, (0, 0.002 * i, 0)),)) for i, own in boxes]
    run = rig_of(apart).run(3.0, dtype="float64")
    speeds = np.abs(run.body("solid11")["velocity"]).max(axis=1)
    assert speeds[1000:].max() < min(speeds[100:500].max(), 2e-5)
    close(run.body("solid11")["position"][-1], (0.01, 2.3, 0), 12 * G * DT**2)  # A skin for each.


@pytest.mark.usefixtures("x64")
def test_balls_that_rain_on_a_floor_each_land_at_their_own_instant():
    falls, speed, end = np.linspace(0.1, 0.2, 60), 0.5, 0.25  # All land within 30 steps.
    balls = [
        body(f"{i}", (0, 0.1 + fall, 0.5 * i), sphere(friction=1), velocity=(speed, 0, 0))
        for i, fall in enumerate(falls)
    ]
    last = jaxsim.rollout(*scene(floor(friction=1), *balls, dt=DT).compile(), 125, 125).state
    landings = np.sqrt(2 * falls / G)
    # Each rolls on at 5/7 of its speed.
    close(last.position[2:, 0], speed * (landings + 5 / 7 * (end - landings)), 1e-9)


GAPS, SPEED, END = np.linspace(0.02, 0.08, 60), 1.0, 0.12  # One pair meets in each half step.
MEETINGS, BOUNCY = GAPS / SPEED, 45


def meeting(restitution, *others):
    """Falling pairs, in which a ball catches up with one of its own mass. One pair may bounce."""
    balls = []
    for i, gap in enumerate(GAPS):
        shape = sphere(restitution=restitution * (i == BOUNCY), restitutionThreshold=0)
        balls.append(body(f"cue{i}", (0, 0, 0.5 * i), shape, mass=1, velocity=(SPEED, 0, 0)))
        balls.append(body(f"hit{i}", (0.2 + gap, 0, 0.5 * i), shape, mass=1))
    return scene(*balls, *others, dt=DT).with_neighbours(2)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("restitution", [0, 0.5])
def test_a_crowd_of_impacts_leaves_each_ball_where_the_textbook_has_it(restitution):
    model, state = meeting(restitution).compile()
    halfway = jaxsim.rollout(model, state, 30, 30).state
    assert is_crowded(halfway.memory)
    last = jaxsim.rollout(model, halfway, 30, 30).state
    speeds = SPEED / 2 * (1 + restitution * (np.arange(60) == BOUNCY))
    close(last.velocity[2::2, 0], speeds, 1e-9)
    close(last.position[2::2, 0], 0.2 + GAPS + speeds * (END - MEETINGS), G * DT**2)  # The skin.
    close(last.position[1:, 1], -G * END**2 / 2, 1e-9)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("mass", [1e3, 1e-3])
def test_a_crowd_splits_its_steps_for_a_ball_that_is_flung_but_not_for_one_that_is_stopped(mass):
    speed, changes = 8.0, {}
    for i, gap in enumerate(GAPS):
        changes[f"cue{i}.velocity.x"], changes[f"hit{i}.mass"] = speed, mass
        changes[f"hit{i}.position.x"] = 0.2 + speed * gap
    model, state = meeting(0).compile(changes)
    halfway = jaxsim.rollout(model, state, 30, 30).state
    assert is_crowded(halfway.memory)
    assert (halfway.memory.strain * DT**2 > 1) == (mass < 1)
    last, common = jaxsim.rollout(model, halfway, 30, 30).state, speed / (1 + mass)
    close(last.velocity[1:, 0], common, 1e-9)
    close(last.position[2::2, 0], 0.2 + speed * GAPS + common * (END - MEETINGS), G * DT**2)


@pytest.mark.usefixtures("x64")
def test_a_ball_that_is_stopped_in_a_crowd_stops_the_one_just_behind_it():
    speed, smooth = 15.0, sphere(friction=0)
    train = [
        body(name, (0.5 - 0.05 * speed - behind, 0, -3), smooth, mass=1, velocity=(speed, 0, 0))
        for name, behind in (("first", 0.01), ("second", 0.212))
    ]
    wall = entity("wall", (1.1, 0, -3), box(0.5, 2, 1, friction=0))
    model, state = meeting(0, *train, wall).compile()
    assert is_crowded(jaxsim.rollout(model, state, 25, 25).state.memory)
    path = jaxsim.rollout(model, state, 40, 1)
    first, second = (path.body(name)["position"][:, 0] for name in ("first", "second"))
    close(first[-1], 0.5, 0.005)
    assert (first - second).min() > 0.2 - 4 * G * DT**2  # A step at the solver's tolerance.


@pytest.mark.usefixtures("x64")
def test_a_crowd_of_impacts_keeps_their_gradients():
    model, state = meeting(0).compile()

    def travel(position):
        start = dataclasses.replace(state, position=position)
        return jaxsim.rollout(model, start, 60, 60).state.position[2::2, 0].sum()

    # Each pair ends together, about its centre of mass.
    close(jax.grad(travel)(state.position)[1:, 0], 0.5, 1e-6)


def test_a_crowd_of_impacts_is_in_the_books_and_the_events():
    run = meeting(0).run(END, dtype="float64")
    close(run.energy()["dissipated"][-1], 60 * SPEED**2 / 4, rtol=1e-6)
    began = [x for x in run.events if x["kind"] == "contact_begin"]
    assert [x["bodies"][0] for x in began] == [f"cue{i}" for i in range(60)]
    close([x["time"] for x in began], MEETINGS, 1e-9)


def test_a_heavy_box_rests_on_a_light_one_in_the_midst_of_a_crowd():
    light, heavy = (
        body("light", (5, 0.1, 0), box(), mass=1),
        body("heavy", (5, 0.301, 0), box(), mass=500),
    )
    heap = [
        body(f"{x}{y}{z}", (0.22 * x + 0.03 * y, 0.1 + 0.22 * y, 0.22 * z + 0.02 * y), sphere())
        for x, y, z in itertools.product(range(5), range(3), range(5))
    ]
    run = scene(floor(), light, heavy, *heap, dt=DT).run(1.5, dtype="float64")
    assert run.status == "ok"
    close(run.body("heavy")["position"][20:], (5, 0.3, 0), 4 * G * DT**2)  # Two skins for each.


def test_a_crowd_is_solved_more_finely_after_a_failed_step_but_judged_as_before():
    model, state = meeting(0).compile()
    crowd = jaxsim.rollout(model, state, 25, 25).state
    assert is_crowded(crowd.memory)

    @jax.jit
    def after(failed_steps, residual):
        """The tolerance and the residual are in units of the crowd's usual tolerance."""
        memory = crowd.memory._replace(unconverged=failed_steps)
        kick = kick_from(model, dataclasses.replace(crowd, memory=memory))
        kick = dataclasses.replace(kick, residual=residual * kick.small.slow)
        return kick.tolerance / kick.small.slow, memory_after(kick).unconverged

    close(after(np.int32(0), 1.5), (1, 0), 1e-6)
    tolerance, failed_steps = after(np.int32(1), 1.5)
    assert tolerance < 0.27
    assert failed_steps == 0
    assert after(np.int32(1), 10.0)[1] == 2


@pytest.mark.parametrize("speed", [0.005, 0.05])  # As a lasting contact, and as an impact a step.
def test_a_crowd_that_is_crushed_is_not_ok_though_a_fast_body_loosens_its_tolerance(speed):
    places = itertools.product(np.linspace(-0.45, 0.45, 4), repeat=2)
    balls = [body(f"ball{i}", (x, 0.1, z), sphere()) for i, (x, z) in enumerate(places)]
    fast = body("fast", (0, 0.1, 3), sphere(friction=0), velocity=(3, 0, 0))
    press = body("press", (0, 0.3, 0), box(1, 0.1, 1), bodyType="kinematic")
    crowd = scene(floor(), press, fast, *balls)
    assert crowd.run(2.0).status == "ok"
    with pytest.warns(RuntimeWarning, match="unconverged"):
        crowd.replace({"press.velocity.y": -speed}).run(2.0)
