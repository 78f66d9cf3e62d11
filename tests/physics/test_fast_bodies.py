"""Fast bodies, which cross many times their own width in a step, pass through nothing."""

import jax
import numpy as np
import planes
import pytest
from rigs import DT, body, box, capsule, close, entity, floor, sphere, turn
from scipy.spatial.transform import Rotation
from solids import die, scene

import jaxsim

pytestmark = pytest.mark.long

SHAPES = {
    "box": box(0.01, 0.02, 0.005),
    "capsule": capsule(0.005, 0.04),
    "hull": die("tetrahedron", 0.01),
}


WALLS = {"near": -1.01, "far": 1.01}


def gallery(shape, friction=0.0):
    """A bullet at the origin, between two walls whose inner faces are at x = -1 and 1."""
    surface = {"restitution": 0.5, "friction": friction}
    walls = [entity(name, (x, 0, 0), box(0.01, 5, 5, **surface)) for name, x in WALLS.items()]
    bullet = body("bullet", (0.035, 0, 0), shape | {"friction": friction})
    return scene(*walls, bullet, gravity=(0, 0, 0))


def end(world, values, until):
    run = world.replace(values).run(until, backend="fused")
    assert run.status == "ok"
    return {name: run.body(name)["position"][-1] for name in world.bodies}


def test_a_bullet_bounces_off_a_thin_wall():
    world = gallery(sphere(0.01))
    assert world.warnings == []
    ends = end(world, {"bullet.velocity.x": 50, "near.position.x": -5}, 0.1)
    close(ends["bullet"], [-1.0325, 0, 0], 1e-12)


def test_a_bullets_bounce_has_the_derivatives_of_its_closed_form(x64):
    world = gallery(sphere(0.01)).replace({"near.position.x": -5})

    def place(numbers):
        names = ("bullet.velocity.x", "far.restitution", "bullet.position.x")
        model, state = world.compile(dict(zip(names, numbers, strict=True)))
        return jaxsim.rollout(model, state, 100, 100).state.position[-1, 0]

    # x = 0.99 - e (0.1 v - (0.99 - start))
    close(jax.jit(jax.jacfwd(place))(np.array([50, 0.6, 0.035])), [-0.06, -4.045, -0.6], 1e-9)


def test_a_bullet_bounces_several_times_in_one_step():
    values = {"bullet.velocity.x": 2000, "far.restitution": 1, "near.restitution": 1}
    values |= {"bullet.position.x": 0, "near.position.x": -0.12, "far.position.x": 0.12}
    # Ten crossings of 0.2 m a step: in 3 steps, 15 round trips.
    close(end(gallery(sphere(0.01)), values, 3 * DT)["bullet"], 0, 1e-9)


def test_a_bullet_that_bounces_too_often_stays_inside_and_says_so():
    values = {"bullet.velocity.x": 2000, "far.restitution": 1, "near.restitution": 1}
    values |= {"bullet.position.x": 0, "near.position.x": -0.021, "far.position.x": 0.021}
    with pytest.warns(RuntimeWarning, match="too many impacts"):
        run = gallery(sphere(0.01)).replace(values).run(10 * DT, backend="fused")
    assert np.abs(run.body("bullet")["position"]).max() < 0.001 + 1e-9


def test_a_bullet_that_misses_a_corner_flies_on():
    values = {"bullet.velocity": (700, 700, 0), "bullet.position": (0.2, 4.2 + 0.035, 0)}
    close(end(gallery(sphere(0.01)), values, 0.01)["bullet"], [7.2, 11.235, 0], 1e-12)


@pytest.mark.parametrize("kind", SHAPES)
def test_spinning_shapes_fired_aslant_at_a_small_thin_plate_never_pass_it(kind):
    shots, rng = 256, np.random.default_rng(0)
    plate = {"far.halfExtents.x": 0.001, "far.halfExtents.y": 0.2, "far.halfExtents.z": 0.2}
    world = gallery(SHAPES[kind], friction=0.3).replace(plate | {"near.position.x": -500})
    start = np.array([0.3, 0, 0]) + rng.uniform(-1, 1, (shots, 3)) * [0.2, 0.6, 0.6]
    way = np.array([1.01, 0, 0]) + rng.uniform(-0.05, 0.05, (shots, 3)) * [0, 1, 1] - start
    velocity = way / np.linalg.norm(way, axis=1, keepdims=True) * rng.uniform(50, 1000, (shots, 1))
    columns = {
        "position": start,
        "velocity": velocity,
        "rotation": Rotation.random(shots, rng).as_quat(),
        "angularVelocityDegrees": rng.normal(0, 1e4, (shots, 3)),
    }
    values = {
        f"bullet.{name}.{axis}": column
        for name, rows in columns.items()
        for axis, column in zip("xyzw", rows.T, strict=False)
    }
    ends = jaxsim.sweep(world, values, 0.05, ["bullet.position.x"], paired=True, backend="fused")
    # A blow can set one spinning by 50 rad a step beside the plate, which is past following.
    assert (ends["status"] == "ok").mean() > 0.9
    assert (ends["bullet.position.x"] < 1.01).all()


def pair():
    balls = [body(name, shape=sphere(0.01, restitution=1, friction=0)) for name in "ab"]
    return scene(entity("wall", (1.001, 0, 0), box(0.001, 1, 1)), *balls, gravity=(0, 0, 0))


def test_two_bullets_whose_paths_cross_meet():
    # They touch after 1.5 steps, with their centres in line along X, and swap that velocity.
    values = {"a.position": (-0.47, -0.6, 0), "a.velocity": (300, 400, 0)}
    values |= {"b.position": (0.15, 0, 0.75), "b.velocity": (-100, 0, -500)}
    ends = end(pair(), values, 3 * DT)
    close(ends["a"], [-0.17, 0.6, 0], 1e-6)
    close(ends["b"], [0.45, 0, -0.75], 1e-6)


def test_a_body_at_rest_that_is_struck_meets_a_wall_in_the_same_step():
    values = {"a.position.x": 0.28, "a.velocity.x": 1000, "b.position.x": 0.5}
    # b covers 0.49 m to the wall in 0.49 ms, and has 0.31 ms to come back.
    ends = end(pair(), values, DT)
    close([ends["a"][0], ends["b"][0]], [0.48, 0.68], 1e-9)


def lively(shape):
    return shape | {"restitution": 1, "friction": 0}


def thin_wall(*balls):
    wall = entity("wall", shape=lively(box(0.001, 0.5, 0.5)))
    shots = [body(name, at, lively(sphere(0.005)), velocity=speed) for name, at, speed in balls]
    return scene(wall, *shots, gravity=(0, 0, 0))


def flat_wall(*balls):
    shots = [planes.disc(x, at[:2], 0.005, velocity=v[:2], restitution=1) for x, at, v in balls]
    return planes.scene(
        planes.slab("wall", (0, 0), (0.002, 1), restitution=1), *shots, gravity=(0, 0)
    )


@pytest.mark.parametrize("make", [thin_wall, flat_wall])
def test_a_ball_beside_a_thin_wall_that_is_struck_comes_back_to_rest(make):
    run = make(("ball", (-0.008, 0, 0), (0, 0, 0)), ("bat", (-0.069, 0, 0), (10, 0, 0))).run(
        0.02, 1
    )
    close(run.body("ball")["position"][-1, 0], -0.008, 1e-9)
    close([run.body(name)["velocity"][-1, 0] for name in ("ball", "bat")], [0, -10], 1e-6)


@pytest.mark.parametrize("make", [thin_wall, flat_wall])
def test_a_ball_that_skims_past_an_edge_bounces_off_the_face(make):
    for height in np.linspace(0.58, 0.6, 9):
        run = make(("ball", (-0.01525, height, 0), (4.465, -49.8, 0))).run(0.01, 1)
        close(run.body("ball")["velocity"][-1, :2], [-4.465, -49.8], 1e-9)
        assert planes.kinds(run) == ["contact_begin", "contact_end"]


@pytest.mark.parametrize("make", [thin_wall, flat_wall])
def test_a_glancing_blow_of_fast_balls_is_struck_along_their_line_of_centres(make):
    for start in np.linspace(1.1, 1.15, 6):
        run = make(("ball", (1, 0.006, 0), (0, 0, 0)), ("bat", (start, 0, 0), (-50, 0, 0))).run(
            0.005, 1
        )
        close(run.body("ball")["velocity"][-1, :2], [-32, 24], 1e-4)


def test_a_needle_rolls_past_a_card_though_it_turns_a_radian_in_each_step():
    radius, speed, lying = 0.001, 1.0, turn((1, 0, 0), 90)
    rolling = {"velocity": (speed, 0, 0), "spin": (0, 0, -speed / radius)}
    needle = body("needle", (0, radius, 0), capsule(radius, 0.2), lying, **rolling)
    card = entity("card", (0.05, 0.001, 0.12), box(0.045, 0.001, 0.015))
    close(end(scene(floor(), card, needle), {}, 0.1)["needle"], [0.1 * speed, radius, 0], 1e-9)
