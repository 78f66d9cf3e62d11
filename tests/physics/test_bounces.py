"""Impacts and free motion against closed forms.

Flight under gravity is a parabola, which the step follows exactly, and impacts are dated exactly
on it. So most tolerances here are rounding, times the number of steps.
"""

import dataclasses

import jax
import numpy as np
import pytest
from rigs import (
    DT,
    G,
    body,
    box,
    capsule,
    close,
    entity,
    floor,
    joint,
    rotate,
    scene,
    sphere,
    total_energy,
    turn,
    weightless,
)

import jaxsim

pytestmark = pytest.mark.long


def apexes(run, name, rest_height):
    """Times and heights of the tops of a body's flights, from the sample just before each."""
    height, speed = (run.body(name)[key][:, 1] for key in ("position", "velocity"))
    (rising,) = np.nonzero((speed[:-1] > 1e-9) & (speed[1:] < 0))
    return run.t[rising] + speed[rising] / G, height[rising] + speed[rising] ** 2 / (
        2 * G
    ) - rest_height


def dropped_ball(restitution):
    return scene(floor(), body("ball", (0, 1.1, 0), sphere(restitution=restitution)))


def test_a_resting_ball_that_is_set_moving_into_the_floor_bounces():
    with jax.enable_x64():
        model, state = scene(floor(), body("ball", (0, 0.1, 0), sphere(restitution=0.5))).compile()
        state, ball = jaxsim.rollout(model, state, 50).state, model.names.bodies.index("ball")
        state = dataclasses.replace(state, velocity=state.velocity.at[ball, 1].set(-1.0))
        rising = jaxsim.rollout(model, state, 10).state.velocity[ball, 1]
    close(rising, 0.5 - 10 * G * DT, G * DT)  # An edit is of the velocity half a step before.


def test_an_elastic_ball_keeps_its_height_for_a_hundred_bounces():
    times, heights = apexes(dropped_ball(1).run(90.5), "ball", 0.1)
    assert len(times) == 100
    close(heights, 1, 1e-9)
    close(np.diff(times), 2 * np.sqrt(2 / G), 1e-9)


def test_an_inelastic_ball_loses_height_and_then_rests():
    run = dropped_ball(0.5).run(3)
    close(apexes(run, "ball", 0.1)[1][:3], [0.25, 0.0625, 0.015625], 1e-10)
    resting = run.body("ball")
    close(resting["velocity"][2000:], 0, 1e-12)
    close(resting["position"][2000:, 1], 0.1, G * DT**2)  # The skin.


def test_an_impact_below_the_threshold_does_not_bounce():
    ball = dropped_ball(1).replace({"ball.restitutionThreshold": 5.0})  # It lands at 4.4 m/s.
    close(ball.run(1).body("ball")["position"][-1, 1], 0.1, G * DT**2)


def test_a_cube_dropped_flat_on_a_narrower_post_does_not_spin():
    post = entity("post", (0, -0.5, 0), box(0.375, 0.5, 0.375))
    run = scene(post, body("cube", (0, 1.5, 0), box(0.5, restitution=1))).run(2.8)
    close(apexes(run, "cube", 0.5)[1], [1, 1, 1], 1e-8)
    # An impact is solved to 4e-10 m/s, and each bounce multiplies a tilt by about a hundred.
    close(run.body("cube")["angular_velocity"][:1000], 0, 1e-8)
    close(run.body("cube")["angular_velocity"], 0, 1e-5)


def test_a_row_of_balls_passes_the_motion_to_the_last():
    balls = [body(f"b{i}", (0.21 * i, 0, 0), sphere(restitution=1)) for i in range(5)]
    run = weightless(*balls).replace({"b0.velocity.x": 1}).run(0.1)
    close([run.body(f"b{i}")["velocity"][-1, 0] for i in range(5)], [0, 0, 0, 0, 1], 1e-12)


def test_a_blow_reaches_all_that_touch_and_nothing_else():
    # Out of order, so that one pass over the contacts cannot find the whole row.
    places = {"b0": -0.01, "b1": 0.8, "b2": 0.4, "b3": 0.6, "b4": 0.2, "c0": 2.0, "c1": 2.2}
    balls = [body(name, (x, 0, 0), sphere(restitution=0)) for name, x in places.items()]
    run = weightless(*balls).replace({"b0.velocity.x": 1}).run(0.02)
    speeds = np.array([run.body(name)["velocity"][:, 0] for name in places])
    shared = speeds[:, speeds[0] < 1]  # From the very first sample after the blow.
    assert shared.size
    close(shared[:5], 0.2, 1e-7)  # What the solver's last sweep leaves along a row this long.
    close(shared[5:], 0)


def test_a_spring_keeps_its_period_and_energy():
    spring = joint("spring", "spring", "mass", stiffness=100, min=1, max=1)
    run = weightless(body("mass", (1.1, 0, 0), sphere()), spring).run(63)
    stretch = run.body("mass")["position"][:, 0] - 1
    (before,) = np.nonzero((stretch[:-1] > 0) & (stretch[1:] <= 0))
    crossings = run.t[before] + DT * stretch[before] / (stretch[before] - stretch[before + 1])
    phase_step = 10 * DT  # ωh: the period is long by (ωh)²/12, and the energy ripples by (ωh)²/2.
    close(np.diff(crossings).mean(), 2 * np.pi / 10, rtol=phase_step**2 / 10)
    close(total_energy(run), 0.5, rtol=phase_step**2)


def test_a_spring_too_stiff_for_the_step_stays_bounded_and_is_not_ok():
    spring = joint("spring", "spring", "mass", stiffness=1e10, min=1, max=1)
    with pytest.warns(RuntimeWarning, match="step too long"):
        run = weightless(body("mass", (1.001, 0, 0), sphere()), spring).run(2)
    assert np.abs(run.body("mass")["position"][:, 0] - 1).max() <= 0.001 * (1 + 1e-6)


def test_a_free_body_precesses_and_keeps_its_momentum():
    inertia = np.array([2, 2, 3])
    run = weightless(body("top", spin=(1, 0, 10), inertia=[*inertia, 0, 0, 0])).run(2)
    rotation, spin = run.body("top")["rotation"], run.body("top")["angular_velocity"]
    in_body = rotate(rotation * [-1, -1, -1, 1], spin)
    expected = np.stack([np.cos(5 * run.t), np.sin(5 * run.t), 10 + 0 * run.t], axis=1)
    close(in_body, expected, 10 * (10 * DT) ** 2)  # Second order, over 10 rad of precession.
    close(rotate(rotation, inertia * in_body), [2, 0, 30], 1e-10)
    close(total_energy(run), 151, rtol=1e-8)


def test_a_capsule_has_the_inertia_of_its_solid():
    one = weightless(body("pill", shape=capsule(0.1, 0.6)))
    for axis, inertia in zip("xyz", (0.026625, 0.00475, 0.026625), strict=True):
        run = one.replace({f"pill.angularVelocityDegrees.{axis}": np.degrees(1)}).run(0)
        close(2 * run.energy()["kinetic"], inertia, 1e-15)


def test_plain_euler_follows_its_recurrence():
    run = scene(body("stone", shape=sphere())).run(0.5, integrator="semi_implicit_euler")
    n = np.arange(501)
    close(run.body("stone")["velocity"][:, 1], -G * DT * n, 1e-12)
    close(run.body("stone")["position"][:, 1], -G * DT**2 * n * (n + 1) / 2, 1e-12)


def test_drag_is_the_share_lost_in_a_second():
    stone = body(
        "stone", shape=sphere(), velocity=(2, 0, 0), spin=(0, 1, 0), drag=0.5, angularDrag=0.75
    )
    final = {key: value[-1] for key, value in scene(stone).run(1).body("stone").items()}
    rate = np.log(2)  # Second order in rate × step.
    close(final["velocity"], [1, -G / rate / 2, 0], rtol=(rate * DT) ** 2)
    close(final["position"][0], 1 / rate, rtol=(rate * DT) ** 2)
    close(final["angular_velocity"], [0, 0.25, 0], rtol=(2 * rate * DT) ** 2)


SOLIDS = {"sphere": sphere(0.15), "capsule": capsule(0.08, 0.5), "box": box(0.2, 0.1, 0.15)}


@pytest.mark.parametrize("kinds", [(a, b) for a in SOLIDS for b in SOLIDS if a <= b], ids="-".join)
def test_smooth_elastic_collisions_keep_momentum_and_energy(kinds):
    shapes = [
        {**SOLIDS[kind], "friction": 0, "restitution": 1, "restitutionThreshold": 0}
        for kind in kinds
    ]
    pair = weightless(body("a", (-0.6, 0, 0), shapes[0], mass=2), body("b", (0, 0, 0), shapes[1]))
    rng = np.random.default_rng(1)
    for _ in range(12):
        throw = {f"{name}.rotation": turn(rng.normal(size=3), rng.uniform(0, 360)) for name in "ab"}
        throw |= {
            "a.velocity": [2, *rng.normal(0, 0.2, 2)],
            "a.angularVelocityDegrees": rng.normal(0, 90, 3),
        }
        run = pair.replace(throw).run(0.5)
        a, b = run.body("a")["velocity"], run.body("b")["velocity"]
        assert np.linalg.norm(b[-1]) > 0.2
        close(2 * a + b, 2 * a[0], 1e-12)
        # Free tumbling at ω = 10 rad/s keeps energy to (ω dt)⁴ / 8 a step, for up to 250 steps.
        close(total_energy(run), total_energy(run)[0], rtol=250 * (10 * DT) ** 4 / 8)


@pytest.mark.parametrize(
    ("shape", "spin"), [(box(0.05, 0.1, 0.3), (100, 100, 100)), (capsule(0.01, 1), (10, 300, 0))]
)
def test_fast_tumbling_keeps_its_energy(shape, spin):
    energy = total_energy(weightless(body("b", shape=shape, spin=spin)).run(10, record_every=100))
    close(energy, energy[0], rtol=1e-5)  # The midpoint is found to 1e-9 or better, 10,000 times.


def test_an_elastic_bounce_with_friction_creates_no_energy():
    pill = body("pill", (0, 0.3, 0), capsule(0.05, 0.4, restitution=1), turn((0, 0, 1), 30))
    grid = {"pill.velocity.x": np.linspace(-3, 3, 25), "pill.velocity.y": [-2]}
    table = jaxsim.sweep(weightless(floor(), pill), grid, 0.3, ["energy.kinetic"], record_every=300)
    before, after = table["energy.kinetic"].values[:, 0].T
    assert (after <= before * (1 + 1e-6)).all()
    assert (after > 0.999 * before).any()


def test_a_hail_of_more_impacts_than_a_step_takes_is_caught_up_with():
    """Ten balls land in each of four steps. A stride strikes some up to half a step early."""
    speed, restitution, radius, until = 2.0, 0.5, 0.1, 10 * DT
    landings = DT * (1.05 + np.arange(40) / 10)
    surface = {"restitution": restitution, "friction": 0}
    balls = [
        body(f"{i}", (i, radius + speed * t, 0), sphere(radius, **surface), velocity=(0, -speed, 0))
        for i, t in enumerate(landings)
    ]
    run = scene(floor(**surface), *balls, gravity=(0, 0, 0)).run(until)
    assert run.status == "ok"
    ends = [run.body(f"{i}") for i in range(len(balls))]
    close([end["velocity"][-1, 1] for end in ends], restitution * speed, 1e-9)
    exact = radius + restitution * speed * (until - landings)
    close([end["position"][-1, 1] for end in ends], exact, (1 + restitution) * speed * DT / 2)
