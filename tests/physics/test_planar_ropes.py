"""Ropes and joints in the plane, against closed forms.

On a curved path a rope may stretch by about STRETCH, the skin, before it is drawn back.
"""

import numpy as np
import pytest
from planes import (
    box,
    disc,
    imbalance,
    kinds,
    knot,
    on,
    pin,
    point,
    pulley,
    rope,
    scene,
    slab,
    times,
    wheel,
)
from rigs import DT, G, close

import jaxsim

STRETCH = G * DT**2


def atwood(left, right, radius=0.3, speed=0.0, depths=(3, 3), **fields):
    masses = point("a", (-radius, -depths[0]), mass=left, velocity=(0, speed))
    masses = masses, point("b", (radius, -depths[1]), mass=right)
    tied = rope(knot("a"), pulley((0, 0), radius), knot("b"), **fields)
    return scene(*masses, constraints=[tied], ignore_collisions=[("a", "b")])


def test_a_slack_rope_snaps_taut_and_dissipates_the_textbook_loss():
    run = atwood(1, 1, speed=2).run(0.5, 1)
    assert run.events == [
        {"time": pytest.approx(0.203874, abs=5e-7), "kind": "rope_taut", "bodies": []}
    ]
    close(run.force("a", "tension")[run.t < 0.2035], 0)
    close([run.body(id)["velocity"][-1] for id in "ab"], [[0, 1], [0, -1]], atol=1e-11)
    close(run.force("a", "tension")[-1], [0, G], atol=1e-9)
    close(run.energy()["dissipated"][-1], 1, rtol=1e-11)
    assert imbalance(run) < 1e-11


@pytest.mark.parametrize("radius", [0, 0.3])
def test_tension_holds_as_a_mass_nears_its_peg(radius):
    run = atwood(1, 3, radius, depths=(1, 2)).run(0.63)
    close(run.body("a")["position"][-1, 1], 0.973397 - 1, atol=5e-7)
    close(run.force("a", "tension"), [0, 14.715], atol=1e-9)


def test_a_mass_that_reaches_its_peg_comes_to_rest_there():
    run = atwood(1, 3, 0, depths=(1, 2)).run(4, 1)
    energy = run.energy()["kinetic"] + run.energy()["potential"]
    assert energy.max() < energy[0] + 1e-9
    close([run.body(id)["position"][-1] for id in "ab"], [[0, 0], [0, -3]], atol=20 * STRETCH)
    assert all(event["time"] < 2 for event in run.events)
    # It passes the peg within a step, at 3.1 m/s, and that step's motion is not dated.
    assert imbalance(run) < 10 * 3 * G * 3.2 * DT


def test_a_wrong_answer_in_a_file_is_carried_along_and_not_obeyed():
    table = slab("table", (0, -0.2), (6, 0.4), friction=[0.2, 0.15])
    bodies = table, box("block", (0, 0.1), mass=2), point("weight", (3.1, -1), 0.05)
    subject = scene(
        *bodies,
        gravity=(0, -9.8),
        constraints=[rope(knot("block", (0.2, 0)), pulley((3, 0), 0.1), knot("weight"))],
        answers=[{"name": "acceleration", "value": 2.0}],
    )
    run = subject.run(1)
    close(run.body("block")["acceleration"], [2.28667, 0], atol=5e-6)
    close(run.force("weight", "tension"), [0, 7.51333], atol=5e-6)
    assert subject.answers() == {"acceleration": 2.0}


def test_an_overstretched_rope_draws_in_the_lighter_mass_further():
    run = atwood(1, 3, length=6 + 0.3 * np.pi - 0.4).run(0)
    close([run.body(id)["position"][0] for id in "ab"], [[-0.3, -2.7], [0.3, -2.9]], atol=1e-12)
    close(run.body("a")["velocity"], 0)


def test_a_rope_runs_along_the_common_tangent_of_two_pulleys():
    # Over one of radius 0.3 and under one of 0.1, their centres 0.5 apart: the strand is 0.3 long.
    nodes = pulley((0, 0), 0.3), pulley((0.5, 0), 0.1, "counter_clockwise")
    path = 1 + 0.3 + 2 + 0.3 * (np.pi / 2 + np.arcsin(0.8)) + 0.1 * (np.pi / 2 + np.arcsin(0.8))
    tied = rope(knot("a"), *nodes, {"peg": (0.6, 2)}, length=path + 0.2)
    run = scene(point("a", (-0.3, -1)), constraints=[tied]).run(0.5)
    close(times(run, "rope_taut"), np.sqrt(0.4 / G), atol=1e-12)
    close(run.body("a")["position"][-1], [-0.3, -1.2], atol=1e-12)


def test_a_ring_feels_both_strands():
    tied = rope({"peg": (0, 0)}, knot("ring"), {"peg": (0, 0)}, pulley((1, 0), 0), knot("b"))
    run = scene(point("ring", (0, -2), mass=3), point("b", (1, -2)), constraints=[tied]).run(0.5)
    close(run.body("ring")["acceleration"], [0, -G / 7], atol=1e-9)
    close(run.force("ring", "tension"), 2 * run.force("b", "tension"), atol=1e-9)


def test_a_nearly_massless_wheel_passes_the_tension_on_from_the_first_step():
    run = jaxsim.scenario("atwood-massive", pulley_mass=0).run(0.1, 1)
    close(run.body("m2")["acceleration"][:, 1], -9.8 / (5 + 0.5e-6), rtol=1e-6)


@pytest.mark.parametrize("mass", [1e-3, 1e-6])
def test_a_nearly_massless_movable_wheel_is_not_shaken_loose(mass):
    bodies = disc("w", (0, -3), 0.2, mass), point("load", (0, -4), mass=3), point("b", (0.6, -3))
    nodes = wheel("w", 0.2, "counter_clockwise"), pulley((0.4, 0), 0.2), knot("b")
    ropes = rope({"peg": (-0.2, 0)}, *nodes), rope(knot("w"), knot("load"))
    run = scene(*bodies, constraints=ropes).run(1)
    # To stay steady, the wheel may take on the mass T dt² / L of each strand.
    fall = G * (1 + mass) / (7 + 1.5 * mass) / 2
    close(run.body("load")["position"][-1], [0, -4 - fall], atol=2 * 40 * DT**2)


def test_each_side_of_a_wheel_has_its_own_events():
    run = jaxsim.scenario("atwood-massive").run(3)
    assert kinds(run)[:4] == ["contact_begin", "rope_slack", "rope_taut", "contact_end"]


def swinging_wheel(speed):
    tied = rope({"peg": (-0.1, 0)}, wheel("yo-yo", 0.1, "counter_clockwise"))
    return scene(disc("yo-yo", (0, -1), 0.2, velocity=(speed, 0)), constraints=[tied])


def test_a_yo_yo_falls_at_the_textbook_rate():
    wheel = swinging_wheel(0).run(1).body("yo-yo")
    close(wheel["acceleration"], [0, -G / 3], atol=1e-9)
    close(wheel["angle"][-1], -G / 6 / 0.1, rtol=1e-11)


def test_a_swinging_yo_yo_unwinds_what_its_turning_tangent_takes():
    run = swinging_wheel(1).run(2, 1)
    x, y = (run.body("yo-yo")["position"] - [-0.1, 0]).T
    free = np.sqrt(x**2 + y**2 - 0.1**2)
    tilt = np.arctan2(x, -y) - np.arctan2(0.1, free)
    assert np.ptp(tilt) > 0.2
    close(free - 1, 0.1 * (tilt - run.body("yo-yo")["angle"]), atol=STRETCH)
    assert imbalance(run) < G * STRETCH


def whirled(speed, **fields):
    tied = rope({"peg": (0, 0)}, knot("bob"), **fields)
    return scene(point("bob", (0, -1), velocity=(speed, 0)), constraints=[tied])


def test_a_whirled_rope_goes_slack_where_the_textbook_says():
    run = whirled(np.sqrt(3.5 * G)).run(1.6, 1)
    assert kinds(run)[:2] == ["rope_slack", "rope_taut"]
    slack = np.searchsorted(run.t, times(run, "rope_slack")[0])
    close(run.body("bob")["position"][slack, 1], 0.5, atol=3 * DT)
    close(run.force("bob", "tension")[0], [0, 4.5 * G], rtol=1e-5)
    close(run.energy()["dissipated"][:slack], 0)
    # From 30° above the horizontal it flies to the lowest point, and keeps only its level speed.
    close(run.energy()["dissipated"][-1], 3.5 * G / 2 - G / 16, rtol=1e-3)
    assert imbalance(run) < 1e-4 * 3.5 * G / 2


def test_a_rope_that_whirls_for_long_keeps_its_length_and_energy():
    run = whirled(8).run(100)
    close(np.linalg.norm(run.body("bob")["position"], axis=1), 1, atol=3 * STRETCH)
    assert imbalance(run) < 1e-4 * 32
    assert run.events == []


def test_a_start_that_breaks_a_pin_is_mended_by_mass_and_its_velocity_in_the_first_step():
    bodies = point("a", (0, 0), velocity=(4, 0)), point("b", (2, 0), mass=3)
    run = scene(*bodies, constraints=[pin(on("a"), on("b"))], gravity=(0, 0)).run(0.01, 1)
    close([run.body(id)["position"][0] for id in "ab"], [1.5, 0], atol=1e-14)
    close(run.body("a")["velocity"][:, 0], [4] + [1] * 10, atol=1e-11)
    close(run.energy()["dissipated"], [0] + [6] * 10, atol=1e-12)
    close(run.force("a", "reaction"), 0, atol=1e-8)


def test_a_double_four_bar_passes_its_singular_poses():
    def rod(id, at, angle, **motion):
        return box(id, at, (1, 0), angle=angle, **motion)

    moving = {"velocity": (0.5, 0), "angular_velocity": -1}
    cranks = [rod(f"crank {x}", (x, 0.5), np.pi / 2, **moving) for x in range(3)]
    couplers = [rod(f"coupler {x}", (x + 0.5, 1), 0, velocity=(1, 0)) for x in range(2)]
    pins = [pin(on(f"crank {x}", (-0.5, 0)), {"fixed": (x, 0)}) for x in range(3)]
    pins += [
        pin(on(f"coupler {x}", (end - 0.5, 0)), on(f"crank {x + end}", (0.5, 0)))
        for x in range(2)
        for end in range(2)
    ]
    ids = [body["id"] for body in cranks + couplers]
    apart = [(a, b) for a in ids for b in ids if a < b]
    run = scene(*cranks, *couplers, constraints=pins, ignore_collisions=apart).run(10)
    tip = 2 * run.body("crank 0")["position"]
    close(tip[100], [-0.195020, -0.980799], atol=2e-5)
    close(tip[1000], [0.328458, 0.944519], atol=1e-3)
    assert imbalance(run) < 1.1e-3  # What Exudyn publishes for this step.
