"""Joints and actuators against closed forms. The step is second order: errors go as (ω dt)²."""

import numpy as np
import pytest
from rigs import (
    DT,
    G,
    body,
    box,
    close,
    drive,
    entity,
    floor,
    hinge,
    joint,
    rotate,
    scene,
    sphere,
    total_energy,
    turn,
    weightless,
)

import jaxsim

UNIT_INERTIA = [1, 1, 1, 0, 0, 0]
X, Y = (1, 0, 0), (0, 1, 0)


def wheel(name="wheel", at=None, **fields):
    return body(name, at, inertia=UNIT_INERTIA, **fields)


def degrees(run, name):
    return np.degrees(run.joint(name)["position"])


def pendulum(**fields):
    bob = body("bob", (0, -1, 0), sphere(0.05))
    return scene(bob, hinge("pivot", "bob", anchorA=(0, 1, 0), anchorB=(0, 0, 0), **fields))


def test_a_pendulum_is_second_order_and_has_the_elliptic_period():
    mean = np.array([1, np.cos(1.0)])  # The arithmetic-geometric mean, for a swing of 2 rad.
    for _ in range(8):
        mean = np.array([mean.mean(), np.sqrt(mean.prod())])
    period = 2 * np.pi * np.sqrt((1 + 0.4 * 0.05**2) / G) / mean[0]
    swinging = pendulum(position=np.degrees(2))
    errors = [
        abs(swinging.run(1.25 * period, dt=period / steps).joint("pivot")["position"][-1])
        for steps in (1000, 2000)
    ]
    assert errors[1] < 10 * (2 * np.pi / 2000) ** 2
    close(errors[0] / errors[1], 4, 0.1)


def test_a_joint_reports_the_load_it_carries():
    beam = body("beam", (0.5, 0, 0), box(), mass=2)
    run = scene(beam, joint("weld", "fixed", "beam", anchorB=(0, 0, 0))).run(0.5)
    close(run.body("beam")["position"], [0.5, 0, 0], 1e-12)
    close(run.joint("weld")["force"], [0, 2 * G, 0], 1e-6)
    close(run.joint("weld")["torque"], [0, 0, G], 1e-6)


def test_a_slider_falls_along_its_axis_to_its_limit():
    rail = joint("rail", "slider", "cart", axis=(3, -4, 0), min=-1, max=2)
    run = scene(body("cart", shape=box()), rail).run(1)
    travel = np.minimum(0.8 * G * run.t**2 / 2, 2)
    close(run.joint("rail")["position"], travel, G * DT**2)
    close(run.body("cart")["position"], np.outer(travel, [0.6, -0.8, 0]), G * DT**2)
    close(run.joint("rail")["force"][-1], [0, G, 0], 1e-6)


def test_a_hinge_stops_at_a_limit_past_half_a_turn():
    run = weightless(wheel(), hinge("axle", "wheel", min=-200, max=45, velocity=-90)).run(3)
    close(degrees(run, "axle")[2100], -189, 1e-9)
    close(degrees(run, "axle")[2223:], -200, 1e-9)


def test_a_hinge_counts_many_turns_between_samples():
    axle = hinge("axle", "wheel", min=-100, max=3700, position=720, velocity=1000)
    turning = weightless(wheel(), axle)
    assert turning.warnings == []
    close(degrees(turning.run(4, record_every=1000), "axle"), [720, 1720, 2720, 3700, 3700], 1e-8)


def test_a_rope_is_slack_until_it_snaps_taut():
    run = scene(body("bob", (0, -0.5, 0), sphere()), joint("rope", "distance", "bob", max=1)).run(1)
    close(run.joint("rope")["position"], np.minimum(0.5 + G * run.t**2 / 2, 1), G * DT**2)
    close(run.joint("rope")["force"][:319], 0)
    close(run.joint("rope")["force"][-1], [0, G, 0], 1e-9)


@pytest.mark.parametrize("bounds", [{"min": 1, "max": 1}, {"max": 1}], ids=["rod", "rope"])
def test_a_whirling_mass_keeps_its_speed(bounds):
    stone = body("stone", X, sphere(), velocity=(0, 10, 0))
    run = weightless(stone, joint("tie", "distance", "stone", **bounds)).run(5)
    close(run.joint("tie")["position"], 1, 1e-6)
    close(total_energy(run), 50, rtol=(10 * DT) ** 2)
    close(np.linalg.norm(run.joint("tie")["force"], axis=1), 100, rtol=(10 * DT) ** 2)


def test_a_spring_is_slack_within_its_range_and_damped():
    spring = joint("spring", "spring", "bob", stiffness=200, damping=20, min=0.2, max=1)
    run = scene(body("bob", (0, -0.5, 0), sphere()), spring).run(5)
    close(run.joint("spring")["velocity"][500], G / 20 * (1 - np.exp(-10)), rtol=1e-6)
    close(run.joint("spring")["position"][-1], 1 + G / 200, 1e-9)


def test_a_ball_joint_makes_a_conical_pendulum():
    angle = np.radians(40)
    at, rate = np.array([np.sin(angle), -np.cos(angle), 0]), np.sqrt(G / np.cos(angle))
    bob = body(
        "bob",
        at,
        sphere(),
        velocity=np.cross([0, rate, 0], at),
        inertia=[1e-7] * 3 + [0] * 3,
        spin=(0, rate, 0),
    )
    run = scene(bob, joint("socket", "ball", "bob", anchorB=(0, 0, 0))).run(3)
    close(run.body("bob")["position"][:, 1], at[1], (rate * DT) ** 2)


def test_a_swing_cone_limits_the_swing_and_leaves_the_twist():
    socket = joint("socket", "ball", "wheel", swingDegrees=30)
    run = weightless(wheel(spin=(1, 0, 0)), socket).run(1)
    close(degrees(run, "socket"), np.minimum(np.degrees(run.t), 30), 1e-6)
    run = weightless(wheel(spin=(1, 3, 0)), socket).run(5)
    tilt = np.degrees(np.arccos(np.minimum(rotate(run.body("wheel")["rotation"], Y)[:, 1], 1)))
    close(tilt.max(), 30, 0.01)
    assert np.linalg.norm(run.body("wheel")["angular_velocity"][-1]) > 2


def carts(multiplier, offset=0.0, **leader):
    return (
        body("a", shape=sphere(mask=0), mass=2),
        body("b", shape=sphere(mask=0), mass=3),
        joint("leader", "slider", "a", axis=X, **leader),
        joint(
            "follower",
            "slider",
            "b",
            axis=X,
            mimic="leader",
            mimicMultiplier=multiplier,
            mimicOffset=offset,
        ),
    )


def test_a_mimic_starts_and_stays_at_its_offset():
    run = weightless(*carts(1, 0.05, position=0.15)).run(0.1)
    close(run.joint("follower")["position"], 0.2, 1e-14)


@pytest.mark.parametrize(("pushed", "leverage"), [("leader", 1), ("follower", -2)])
def test_a_mimic_passes_force_both_ways(pushed, leverage):
    run = weightless(*carts(-2), drive("push", pushed, mode="effort", target=7)).run(1)
    acceleration = 7 * leverage / (2 + 3 * 2**2)
    close(run.joint("leader")["position"], acceleration * run.t**2 / 2, 1e-10)
    close(run.joint("follower")["velocity"], -2 * acceleration * run.t, 1e-10)


def test_mimics_chain_across_units_and_many_turns():
    gears = weightless(
        *(wheel(name) for name in "abc"),
        joint("rack", "slider", "c", mimic="second", mimicMultiplier=0.001, mimicOffset=1),
        hinge("second", "b", mimic="first", mimicMultiplier=-3, mimicOffset=10),
        hinge("first", "a", velocity=360),
    )
    run = gears.run(2)
    close(degrees(run, "second"), 10 - 1080 * run.t, 1e-7)
    close(run.joint("rack")["position"], 1.01 - 1.08 * run.t, 1e-9)


def test_a_mimic_cycle_is_dropped_and_its_joints_kept():
    looped = weightless(
        *(wheel(name) for name in "abc"),
        hinge("first", "a", mimic="second", velocity=90),
        hinge("second", "b", mimic="first"),
        hinge("third", "c", mimic="first"),
    )
    assert [w.split(":")[0] for w in looped.warnings if "cycle" in w] == ["first", "second"]
    run = looped.run(1)
    close([degrees(run, name)[-1] for name in ("first", "second", "third")], [90, 0, 90], 1e-9)


def test_a_joint_breaks_in_only_the_scenes_that_overload_it():
    hook = joint("hook", "fixed", "load", "floor", breakForce=5 * G * DT)
    hanging = scene(floor(), body("load", (0, 1, 0), sphere()), hook)
    masses = np.array([1, 4.99, 5.01, 9, 2, 7, 3])
    table = jaxsim.sweep(
        hanging, {"load.mass": masses}, 2, ["hook.broken", "load.position.y", "hook.force"]
    )
    assert table["hook.broken"].values.tolist() == (masses > 5).tolist()
    # Once it has broken, the two bodies that it joined collide again.
    close(table["load.position.y"], np.where(masses > 5, 0.1, 1), G * DT**2)
    close(table["hook.force"][:, 1], np.where(masses > 5, 0, masses * G), 1e-6)


def test_the_jerk_of_a_rope_counts_towards_breaking_it():
    falling = scene(body("bob", (0, -0.5, 0), sphere()), joint("rope", "distance", "bob", max=1))
    jerk = np.sqrt(G)
    table = jaxsim.sweep(
        falling, {"rope.breakForce": [0.99 * jerk, 1.01 * jerk]}, 0.5, ["rope.broken"]
    )
    assert table["rope.broken"].values.tolist() == [True, False]


@pytest.mark.parametrize(("collide", "height"), [(True, 0.1), (False, 1 - G / 2)])
def test_joined_bodies_collide_only_if_asked(collide, height):
    rail = joint("rail", "slider", "ball", "floor", collideConnected=collide)
    run = scene(floor(), body("ball", (0, 1, 0), sphere()), rail).run(1)
    close(run.body("ball")["position"][-1, 1], height, G * DT**2)


def driven(**fields):
    return weightless(wheel(), hinge("axle", "wheel"), drive("motor", "axle", **fields))


def test_a_position_drive_is_a_damped_spring():
    run = driven(stiffness=100, damping=20, target=135).run(3)
    exact = 135 * (1 - (1 + 10 * run.t) * np.exp(-10 * run.t))
    close(exact[500], 129.5423, 1e-4)
    close(degrees(run, "axle"), exact, 135 * (10 * DT) ** 2)
    close(degrees(run, "axle")[-1], 135, 1e-8)


def test_a_drive_without_gains_is_critically_damped_at_ten_hertz():
    run, rate = driven(target=10).run(0.3), 20 * np.pi
    close(
        degrees(run, "axle"),
        10 * (1 - (1 + rate * run.t) * np.exp(-rate * run.t)),
        10 * (rate * DT) ** 2,
    )


def test_a_drive_saturates_at_its_effort():
    run = driven(stiffness=1e4, damping=200, target=135, effort=2).run(8)
    close(run.joint("axle")["position"][:1000], run.t[:1000] ** 2, 1e-9)
    close(run.joint("axle")["torque"][:1000, 2], 2, 1e-9)
    assert np.abs(run.joint("axle")["torque"]).max() <= 2 + 1e-9


def test_a_speed_limit_ramps_the_set_point():
    run = driven(stiffness=1e4, damping=200, target=135, maxSpeed=90).run(2)
    close(degrees(run, "axle")[1000], 90 * (1 - 200 / 1e4), 1e-6)
    close(degrees(run, "axle")[-1], 135, 1e-6)


def test_a_velocity_drive_approaches_its_limited_target():
    run = driven(mode="velocity", damping=5, target=500, maxSpeed=90).run(1)
    close(run.joint("axle")["velocity"], np.pi / 2 * (1 - np.exp(-5 * run.t)), (5 * DT) ** 2)


def test_a_very_strong_velocity_drive_does_not_ring():
    run = driven(mode="velocity", damping=1e7, target=500, maxSpeed=90).run(0.1)
    close(np.diff(run.joint("axle")["position"]) / DT, np.pi / 2, rtol=1e-3)


def test_an_effort_is_clamped_and_fights_the_joints_damping():
    motor = drive("motor", "axle", mode="effort", target=9, effort=3)
    run = weightless(wheel(), hinge("axle", "wheel", damping=2), motor).run(1)
    close(run.joint("axle")["velocity"], 1.5 * (1 - np.exp(-2 * run.t)), (2 * DT) ** 2)


def test_a_drive_holds_a_joint_against_its_limit():
    motor = drive("motor", "axle", stiffness=1000, damping=20, target=90)
    run = weightless(wheel(), hinge("axle", "wheel", max=45), motor).run(1)
    assert degrees(run, "axle").max() < 45 + np.degrees(1000 * DT**2)
    close(degrees(run, "axle")[-1], 45, 1e-4)


def four_bar(plane):
    """IFToMM's double four-bar, in the XY plane turned by the quaternion `plane`."""

    def world(x, y):
        return rotate(np.array(plane), np.array([x, y, 0.0]))

    upright, level = [1 / 12, 1e-6, 1 / 12, 0, 0, 0], [1e-6, 1 / 12, 1 / 12, 0, 0, 0]
    parts, spin = [], rotate(np.array(plane), np.array([0, 0, -1.0]))
    for i in range(3):
        parts += [
            body(
                f"crank{i}",
                world(i, 0.5),
                rotation=plane,
                inertia=upright,
                velocity=world(0.5, 0),
                spin=spin,
            ),
            hinge(f"pin{i}", f"crank{i}", anchorA=(0, -0.5, 0)),
        ]
    for i in range(2):
        parts.append(
            body(
                f"top{i}",
                world(i + 0.5, 1),
                rotation=plane,
                inertia=level,
                velocity=world(1, 0),
                spin=(0, 0, 0),
            )
        )
        parts += [
            hinge(f"end{i}{j}", f"top{i}", f"crank{i + j}", anchorA=(j - 0.5, 0, 0)) for j in (0, 1)
        ]
    return scene(*parts, gravity=world(0, -G))


@pytest.mark.parametrize("plane", [[0, 0, 0, 1], turn((1, 2, 3), 50)], ids=["upright", "oblique"])
def test_a_double_four_bar_passes_through_its_singularities(plane):
    run = four_bar(plane).run(10)
    crank = run.body("crank0")
    tip = crank["position"] + rotate(crank["rotation"], [0, 0.5, 0])
    tip = rotate(np.array(plane) * [-1, -1, -1, 1], tip)
    # It turns at up to 5 rad/s, so the phase is off by about (5 dt)² for each second.
    close(tip[1000], [-0.195020, -0.980799, 0], (5 * DT) ** 2)
    close(tip[10000], [0.328458, 0.944519, 0], 10 * (5 * DT) ** 2)
    close(total_energy(run), 35.835, 1.1e-3)  # Exudyn's published error at this step.


def test_a_door_on_two_hinges_swings_like_one_on_a_single_hinge():
    door = body("door", (0.5, 0, 0), box(0.5, 0.02, 1))
    hinges = [hinge(f"h{z}", "door", anchorA=(-0.5, 0, z)) for z in (-0.8, 0.8)]
    one, two = (scene(door, *hinges[:count]).run(2) for count in (1, 2))
    close(two.body("door")["position"], one.body("door")["position"], 1e-8)


def test_a_loop_that_cannot_close_upsets_nothing_else():
    links = [body(f"link{i}", (i + 0.5, 0, 0), box(0.5, 0.05, 0.05, mask=0)) for i in range(2)]
    pins = [
        hinge("left", "link0", anchorA=(-0.5, 0, 0)),
        hinge("middle", "link1", "link0", anchorA=(-0.5, 0, 0)),
        hinge("right", "link1", anchorA=(0.5, 0, 0), anchorB=(2.5, 0, 0)),
    ]
    with pytest.warns(RuntimeWarning, match="joint parted"):
        run = scene(*links, *pins, wheel(), hinge("axle", "wheel", velocity=90)).run(5)
    assert run.energy()["kinetic"].max() < 2 * G * 2  # Less than a fall of their own length.
    close(degrees(run, "axle"), 90 * run.t, 1e-8)


def test_a_loop_with_a_small_gap_closes():
    bar = body("bar", (0.5, 0, 0), box(0.5, 0.05, 0.05))
    pins = [
        hinge("pin", "bar", anchorA=(-0.5, 0, 0)),
        joint(
            "tie", "distance", "bar", anchorA=(0.5, 0, 0), anchorB=(1, 1, 0), min=0.995, max=0.995
        ),
    ]
    close(scene(bar, *pins).run(0.5).joint("tie")["position"][-1], 0.995, 1e-9)


def test_a_floating_mechanism_keeps_its_momentum():
    parts = [
        body("a", (0, 0, 0), box(0.2, 0.1, 0.05), spin=(1, 2, 3), velocity=(1, 0, 0), mass=2),
        body("b", (0.5, 0, 0), box(0.2, 0.05, 0.1)),
        body("c", (0.5, 0.6, 0), sphere(), mass=0.5),
        hinge("elbow", "b", "a", anchorA=(-0.25, 0, 0), velocity=200, min=-60, max=60),
        joint("strut", "slider", "c", "b", min=0.4, max=0.8),
    ]
    run = weightless(*parts).run(2)
    inertias = {
        "a": np.array([0.0125, 0.0425, 0.05]) * 2 / 3,
        "b": np.array([0.0125, 0.05, 0.0425]) / 3,
        "c": 0.002,
    }
    linear = angular = 0
    for name, mass in (("a", 2), ("b", 1), ("c", 0.5)):
        own = run.body(name)
        spin = rotate(own["rotation"] * [-1, -1, -1, 1], own["angular_velocity"])
        linear += mass * own["velocity"]
        angular += mass * np.cross(own["position"], own["velocity"]) + rotate(
            own["rotation"], inertias[name] * spin
        )
    close(linear, linear[0], 1e-10)
    close(angular, angular[0], (5 * DT) ** 2)
    assert total_energy(run).max() < total_energy(run)[0] * (1 + (10 * DT) ** 2)


def test_a_pendulum_bounces_off_a_wall_through_its_joint():
    wall = entity("wall", (-0.15, -1, 0), box(restitution=1, friction=0))
    bob = body("bob", (0, -1, 0), sphere(0.05, friction=0))
    run = scene(wall, bob, hinge("pivot", "bob", anchorA=(0, 1, 0), position=40)).run(2)
    assert degrees(run, "pivot").min() > -1e-4
    close(degrees(run, "pivot")[700:].max(), 40, 1e-3)
