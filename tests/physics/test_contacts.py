"""Friction and lasting contact against closed forms.

Forces are solved to 1e-4 of the speed that gravity adds in four steps, and then refined from step
to step. Bodies rest within a skin of g dt² of touching.
"""

import numpy as np
import pytest
from rigs import (
    DT,
    G,
    body,
    box,
    capsule,
    close,
    drive,
    entity,
    floor,
    joint,
    scene,
    shipped,
    sphere,
    total_energy,
    turn,
    weightless,
)

import jaxsim

SKIN = G * DT**2


def block(**fields):
    return body("block", (0, 0.02, 0), box(0.1, 0.02, 0.1, **fields))


def test_a_block_does_not_creep_on_a_slope():
    angle = np.radians(20)
    slope = scene(floor(), block(), gravity=(G * np.sin(angle), -G * np.cos(angle), 0))
    run = slope.run(60, record_every=1000)
    close(run.body("block")["position"], [0, 0.02, 0], 1e-8)
    close(run.force("block", "friction")[-1], [-3.355218, 0, 0], 1e-6)
    close(run.force("block", "normal")[-1], [0, 9.218385, 0], 1e-6)


@pytest.mark.parametrize("heading", [0, 17, 45, 90, 200])
def test_a_sliding_block_stops_in_a_straight_line(heading):
    direction = np.array([np.cos(np.radians(heading)), 0, np.sin(np.radians(heading))])
    sliding = scene(floor(friction=0.3), block(friction=0.3)).replace(
        {"block.velocity": 2 * direction}
    )
    final = sliding.run(1).body("block")["position"][-1]
    close(final - [0, 0.02, 0], 4 / (2 * 0.3 * G) * direction, 0.3 * G * DT**2)  # The last step.


@pytest.mark.parametrize("heavy", [100, 1000])
def test_a_heavy_box_rests_on_a_light_one(heavy):
    stack = scene(
        floor(), body("light", (0, 0.1, 0), box()), body("heavy", (0, 0.3, 0), box(), mass=heavy)
    )
    run = stack.run(5, record_every=10)
    close(run.body("heavy")["position"], [0, 0.3, 0], 1e-6)
    close(run.body("light")["position"], [0, 0.1, 0], 1e-6)
    close(run.force("heavy", "normal")[-1], [0, heavy * G, 0], 1e-6 * heavy * G)
    close(run.force("floor", "normal")[-1], [0, -(heavy + 1) * G, 0], 1e-6 * heavy * G)


def test_a_stack_in_float32_does_not_tremble():
    masses = {"box0.mass": np.linspace(0.9, 1.1, 16) * shipped("stack5").parameters()["box0.mass"]}
    table = jaxsim.sweep(shipped("stack5"), masses, until=2, record_every=50, dtype="float32")
    fastest = abs(table["box4.velocity"].sel(t=slice(1, 2))).max(["t", "axis"])
    assert fastest.median() < 2e-6  # m/s. A warm start that is not damped leaves 7e-6.


def pinch(force, shape):
    parts = [body("cube", (0, 0, 0), shape, mass=0.1), entity("floor", (0, -2, 0), box(1))]
    for name, side in (("left", -1), ("right", 1)):
        parts += [
            body(name, (0.03 * side, 0, 0), box(0.01, 0.03, 0.03), mass=0.2),
            joint(f"{name}-rail", "slider", name, axis=(1, 0, 0)),
            drive(f"{name}-motor", f"{name}-rail", mode="effort", target=-force * side),
        ]
    return scene(*parts)


@pytest.mark.long
def test_a_pinched_cube_is_held_by_friction(x64):
    model, state = pinch(5, box(0.02)).compile()
    state = jaxsim.rollout(model, state, 1000, 1000).state
    seen = jaxsim.observe(model, state)
    close(seen.body("cube")["position"], 0, 1e-8)
    close(seen.force("cube", "normal") + seen.force("cube", "friction"), [0, 0.981, 0], 1e-8)
    close(seen.contacts("cube", "left")["force"].sum(axis=0)[0], 5, 1e-8)
    for unused in seen.contacts("cube", "floor").values():
        assert len(unused) == 4
        close(unused, 0)


def test_a_weak_pinch_lets_a_ball_slide():
    velocity = pinch(0.5, sphere(0.02)).run(0.05).body("cube")["velocity"][-1]
    close(velocity, [0, -(G - 2 * 0.5 * 0.5 / 0.1) * 0.05, 0], 1e-5)


def test_a_sphere_centred_inside_a_box_leaves_by_the_nearest_face(x64):
    buried = scene(floor(), body("grain", (0.3, -0.008, 0.1), sphere(0.005)))
    contact = jaxsim.observe(*buried.compile()).contacts("grain", "floor")
    close(contact["depth"], [0.013], 1e-15)
    close(contact["normal"], [[0, 1, 0]], 1e-15)
    run = buried.run(2)
    close(run.body("grain")["position"][-1], [0.3, 0.005, 0.1], 1.01 * SKIN)
    assert run.body("grain")["velocity"][:, 1].max() < 1.1 * G * DT


def test_balls_roll_on_a_pushed_slab():
    direction = np.array([0.6, 0, 0.8])
    # The push is given as the slab's own gravity. The combine rules pick the case's coefficients.
    slab = box(5, 0.05, 5, friction=0.8)
    balls = [
        body(f"ball{i}", (i // 5 - 2, 0.2, i % 5 - 2), sphere(friction=0.8, layer=1, mask=1))
        for i in range(25)
    ]
    pushed = body("slab", (0, 0.05, 0), slab, mass=10, gravity=15 * direction + [0, -9.8, 0])
    ground = floor(friction=0.4, frictionCombine="minimum", mask=1)
    run = scene(ground, pushed, *balls, gravity=(0, -9.8, 0)).run(1, record_every=1000)
    exact = (150 - 0.4 * 35 * 9.8) / (10 + 25 * 2 / 7)
    close(exact, 0.746667, 1e-6)
    close(run.body("slab")["velocity"][-1], exact * direction, 1e-4)
    for i in range(25):
        close(run.body(f"ball{i}")["velocity"][-1], exact * 2 / 7 * direction, 1e-4)


def test_a_ball_leaves_a_smooth_dome_at_two_thirds_of_its_height():
    dome = entity("dome", shape=sphere(0.9, friction=0))
    start = np.radians(5)
    run = scene(dome, body("ball", (np.sin(start), np.cos(start), 0), sphere(friction=0))).run(1.4)
    last = np.flatnonzero(run.force("ball", "normal")[:, 1] > 0)[-1]
    close(run.body("ball")["position"][last, 1], 2 / 3 * np.cos(start), 2.6 * DT)  # At 2.6 m/s.
    close(total_energy(run), total_energy(run)[0], G * SKIN)


def test_a_box_topples_about_its_edge_without_slipping_or_losing_energy():
    tilt = np.radians(30)
    centre = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]]) @ [-0.1, 0.3]
    tall = body("tall", (*centre, 0), box(0.1, 0.3, 0.1, friction=2), turn((0, 0, 1), -30))
    run = scene(floor(friction=2), tall).run(0.3)
    close(np.linalg.norm(run.body("tall")["position"], axis=1), np.hypot(0.1, 0.3), SKIN / 10)
    close(total_energy(run), total_energy(run)[0], G * SKIN)
    assert run.energy()["kinetic"][-1] > 0.1


LYING = turn((0, 0, 1), 90)
ALONG_Z = turn((1, 0, 0), 90)
RESTS = {
    "box turned on a box": (
        [entity("under", (0, -0.1, 0), box())],
        box(),
        turn((0, 1, 0), 45),
        0.1,
    ),
    "plank across a rail": (
        [entity("under", (0, -0.1, 0), box(0.02, 0.1, 1))],
        box(0.5, 0.02, 0.1),
        turn((0, 1, 0), 30),
        0.02,
    ),
    "box on two edges": (
        [
            entity(f"under{x}", (x, -0.1 * 2**0.5, 0), box(0.1, 0.1, 1), turn((0, 0, 1), 45))
            for x in (-0.3, 0.3)
        ],
        box(0.5, 0.02, 0.1),
        None,
        0.02,
    ),
    "capsule over both edges of a table": (
        [entity("under", (0.05, -0.1, 0), box())],
        capsule(),
        LYING,
        0.05,
    ),
    "capsule across two capsules": (
        [entity(f"under{x}", (x, -0.05, 0), capsule(), ALONG_Z) for x in (-0.1, 0.1)],
        capsule(),
        LYING,
        0.05,
    ),
    "capsule along two capsules": (
        [entity(f"under{x}", (x, -0.03, 0.1), capsule(), ALONG_Z) for x in (-0.06, 0.06)],
        capsule(),
        ALONG_Z,
        0.05,
    ),
    "sphere between two capsules": (
        [entity(f"under{x}", (x, -0.03, 0), capsule(), ALONG_Z) for x in (-0.06, 0.06)],
        sphere(0.05),
        None,
        0.05,
    ),
}


@pytest.mark.parametrize("name", RESTS)
def test_shapes_come_to_rest_on_each_other(name):
    supports, shape, rotation, height = RESTS[name]
    run = scene(*supports, body("top", (0, height + 0.01, 0), shape, rotation)).run(
        3, record_every=100
    )
    close(run.body("top")["position"][-1], [0, height, 0], 2 * SKIN)
    close(run.body("top")["angular_velocity"][-1], 0, 1e-6)
    close(run.force("top", "normal")[-1] + run.force("top", "friction")[-1], [0, G, 0], 1e-5)


def test_crossed_edges_meet_where_they_cross(x64):
    under = entity("under", (0, 0, 0), box(0.1, 0.1, 1), turn((0, 0, 1), 45))
    top = body("top", (0.2, 0.2 * 2**0.5 - 0.003, 0.3), box(1, 0.1, 0.1), turn((1, 0, 0), 45))
    contact = jaxsim.observe(*scene(under, top).compile()).contacts("top", "under")
    close(contact["depth"], [0.003, 0, 0, 0], 1e-14)
    close(contact["normal"][0], [0, 1, 0], 1e-14)


def test_a_kinematic_body_pushes_and_is_not_slowed():
    ram = body("ram", (-0.5, 0, 0), box(), bodyType="kinematic", velocity=(1, 0, 0))
    run = weightless(ram, body("ball", shape=sphere(restitution=0.5), mass=50)).run(1)
    close(run.body("ram")["position"][-1], [0.5, 0, 0], 1e-12)
    close(run.body("ball")["position"][-1], [1.5 * 0.7, 0, 0], 1e-12)


def test_a_body_with_locked_rotation_slides_where_it_would_roll():
    ball = body("ball", (0, 0.1, 0), sphere(), velocity=(2, 0, 0), lockRotation=True)
    final = scene(floor(), ball).run(1).body("ball")
    close(final["position"][-1, 0], 4 / (2 * 0.5 * G), SKIN)
    close(final["rotation"], [0, 0, 0, 1])


def test_a_ball_squeezed_between_walls_upsets_nothing_else():
    walls = [entity(f"wall{x}", (x, 5, 0), box(0.1, 1, 1)) for x in (-0.19, 0.19)]
    others = (body("stuck", (0, 5, 0), sphere()), body("free", (3, 1.1, 0), sphere(restitution=1)))
    with pytest.warns(RuntimeWarning, match="unconverged"):
        run = scene(floor(), *walls, *others).run(5)
    close(run.body("stuck")["position"], [0, 5, 0], 0.011)
    free = run.body("free")
    close(free["position"][:, 1] + free["velocity"][:, 1] ** 2 / (2 * G), 1.1, 1e-9)


def test_a_box_slides_over_the_seam_between_flush_tiles():
    tiles = [entity(f"tile{x}", (x, -0.5, 0), box(5, 0.5, 1, friction=0)) for x in (-5, 5)]
    tiled = scene(*tiles, body("box", (-0.5, 0.1, 0), box(friction=0), turn((0, 1, 0), 0)))
    speeds = np.linspace(0.5, 3, 16)
    for yaw in (0, 25):
        turned = tiled.replace({"box.rotation": turn((0, 1, 0), yaw)})
        table = jaxsim.sweep(turned, {"box.velocity.x": speeds}, 1.5, ["box.velocity"])
        close(table["box.velocity"], np.outer(speeds, [1, 0, 0]), 1e-4)
