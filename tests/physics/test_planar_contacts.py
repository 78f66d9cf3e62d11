"""Bounces, friction and shapes in the plane, against closed forms.

Under constant forces the step is exact, so most tolerances are rounding's. SINK is how far a body
falls in one step: it bounds what sampling misses of an apex, and what an undated touch sinks in.
"""

import numpy as np
import pytest
from planes import (
    box,
    disc,
    ground,
    imbalance,
    kinds,
    outline,
    point,
    push,
    scene,
    slab,
    tilted,
    times,
)
from rigs import DT, G, close

pytestmark = pytest.mark.long

SINK = G * DT**2 / 2
FALL = np.sqrt(2 / G)  # s, from 1 m.
ROUGH = {"friction": [0.6, 0.4]}


def dropped(restitution, height=1.0, **settings):
    return scene(ground(), disc("ball", (0, height + 0.1), restitution=restitution), **settings)


def test_an_elastic_ball_keeps_its_height_and_dissipates_nothing():
    run = dropped(1).run(200 * FALL, 1)
    close(times(run, "contact_begin"), FALL * np.arange(1, 200, 2), atol=1e-9)
    close(run.body("ball")["position"][-1, 1], 1.1, atol=SINK)
    close(run.energy()["dissipated"], 0, atol=1e-11)
    assert imbalance(run) < 1e-9
    assert kinds(run) == ["contact_begin", "contact_end"] * 100


def test_each_bounce_dissipates_the_textbook_share_and_then_the_ball_rests():
    run = dropped(0.5).run(3, 1)
    height, lost = run.body("ball")["position"][:, 1] - 0.1, run.energy()["dissipated"]
    for count, start in enumerate(times(run, "contact_begin")[:3], 1):
        flight = (run.t > start) & (run.t < start + 2 * FALL / 2**count)
        close(height[flight].max(), 0.25**count, atol=SINK)
        close(lost[flight], G * (1 - 0.25**count), rtol=1e-12)
    close(run.body("ball")["velocity"][-500:], 0, atol=1e-14)
    assert imbalance(run) < 1e-11


def test_a_restitution_above_one_creates_energy():
    run = dropped(1.5).replace({"ground.restitution": 2}).run(1.2, 1)
    close(run.body("ball")["position"][:, 1].max() - 0.1, 2.25, atol=SINK)
    close(run.energy()["dissipated"][-1], -1.25 * G, rtol=1e-12)


def test_an_impact_shows_as_a_spike_of_its_impulse():
    run = dropped(0.5).run(0.6, 1)
    impulse = 1.5 * G * FALL
    close(run.force("ball", "normal").sum(axis=0) * DT, [0, impulse], atol=1e-12)
    close(run.body("ball")["acceleration"][:, 1].max(), impulse / DT - G, rtol=1e-12)
    close(run.force("ground", "normal"), 0)


def test_events_beyond_one_journal_are_all_kept_however_the_run_is_sampled():
    period = 2 * np.sqrt(0.02 / G)
    runs = [dropped(1, height=0.01).run(1500 * period, every) for every in (100, 10**6)]
    assert runs[0].events == runs[1].events
    close(times(runs[1], "contact_begin"), period * (np.arange(1500) + 0.5), atol=1e-6)


def test_overlap_at_the_start_is_removed_without_adding_speed():
    run = dropped(1, height=-0.03, gravity=(0, 0)).run(0.1)
    close(run.body("ball")["position"], [0, 0.1], atol=1e-12)
    close(run.body("ball")["velocity"], 0, atol=1e-12)


def test_a_ball_rolls_once_friction_has_spun_it_up():
    run = scene(ground(**ROUGH), disc("ball", (0, 0.1), velocity=(3, 0))).run(0.5)
    close(run.body("ball")["velocity"][-1], [2, 0], atol=1e-12)
    close(run.body("ball")["angular_velocity"][-1], -20, rtol=1e-12)
    close(run.energy()["dissipated"][-1], 4.5 / 3, rtol=1e-12)
    assert kinds(run) == ["friction_slip", "friction_stick"]
    close(times(run, "friction_stick"), 1 / (0.4 * G), atol=DT)


def on_slope(degrees, friction, speed=0.0, **settings):
    block = box("block", (0, 0.1), velocity=(speed, 0))
    return scene(ground(friction=friction), block, gravity=tilted(degrees), **settings)


def test_a_held_block_does_not_creep():
    run = on_slope(20, [0.5, 0.5]).run(60, 100)
    close(run.body("block")["position"], [0, 0.1], atol=1e-12)
    close(run.force("block", "friction"), [-3.355218, 0], atol=5e-7)
    close(run.force("block", "normal"), [0, 9.218385], atol=5e-7)
    assert run.events == []


def test_static_friction_holds_what_kinetic_friction_cannot():
    close(on_slope(25, [0.6, 0.4]).run(1).body("block")["velocity"], 0, atol=1e-14)
    nudged = on_slope(25, [0.6, 0.4], speed=0.1).run(1)
    close(nudged.body("block")["velocity"][-1], [0.689533, 0], atol=5e-7)
    assert nudged.events == [{"time": 0, "kind": "friction_slip", "bodies": ["ground", "block"]}]


def test_a_block_sent_uphill_stays_where_it_stops_wherever_in_the_step_that_is():
    slowing = G * (np.sin(np.radians(25)) + 0.4 * np.cos(np.radians(25)))
    for speed in 1 + slowing * DT * np.linspace(0, 1, 25):
        block = on_slope(25, [0.47, 0.4], speed=-speed).run(0.3).body("block")
        close(block["velocity"][-1], 0, atol=1e-14)
        close(block["position"][-1, 0], -(speed**2) / (2 * slowing), atol=slowing * DT**2)


def test_kinetic_friction_above_the_static_one_holds_too():
    close(on_slope(25, [0.1, 0.48]).run(1).body("block")["position"], [0, 0.1], atol=1e-12)


@pytest.mark.parametrize(("share", "moves"), [(1, False), (1 - 1e-6, True)])
def test_a_block_gives_way_exactly_at_its_static_limit(share, moves):
    run = on_slope(25, [share * np.tan(np.radians(25)), 0.2]).run(0.5)
    assert (run.body("block")["position"][-1, 0] > 1e-9) == moves


def test_a_sliding_block_stops_after_the_textbook_distance():
    run = on_slope(0, [0.3, 0.3], speed=2).run(1)
    close(run.body("block")["position"][-1, 0], 0.679579, atol=1e-6)
    close(run.energy()["dissipated"][-1], 2, rtol=1e-10)


@pytest.mark.parametrize(("start", "end"), [(0.25, 0.5), (0.2504, 0.5003)])
def test_a_timed_push_starts_and_stops_against_friction_on_time(start, end):
    timed = push("block", (8, 0), **{"from": start, "until": end})
    run = scene(ground(**ROUGH), box("block", (0, 0.1)), forces=[timed]).run(0.6, 1)
    exact = 8 * (end - start) - 0.4 * G * (0.6 - start)
    # A push that begins within a step is spread over it, so friction may see it start a step off.
    close(run.body("block")["velocity"][-1, 0], exact, atol=1e-11 if start == 0.25 else 8 * DT / 2)
    acting = (run.t > start - 1e-9) & (run.t < end - 1e-9)
    close(run.force("block", "applied")[:, 0], 8 * acting)
    assert imbalance(run) < 8**2 * DT**2


def test_a_box_tips_when_friction_holds_its_foot():
    tall = box("block", (0, 0.5), (0.2, 1), restitution=0)
    run = scene(ground(friction=[2, 2]), tall, gravity=tilted(20)).run(0.3, 1)
    torque = np.cross([-0.1, 0.5, 0], [*tilted(20), 0])[2]
    close(run.body("block")["angular_acceleration"][0], torque / (1.04 / 3), rtol=1e-6)
    angle, centre = run.body("block")["angle"][-1], run.body("block")["position"][-1]
    foot = centre + np.array([[0.1, 0.5], [-0.5, 0.1]]) @ [np.cos(angle), np.sin(angle)]
    close(foot, [0.1, 0], atol=SINK)


def test_a_box_bounces_flat_off_a_narrower_post():
    run = scene(slab("post", (0, -0.5), (0.75, 1)), box("cube", (0, 1.5), (1, 1))).run(10 * FALL, 1)
    close(run.body("cube")["position"][-1, 1], 1.5, atol=SINK)
    close(run.body("cube")["angular_velocity"], 0, atol=1e-8)


@pytest.mark.parametrize("mass", [100, 1000])
def test_a_heavy_box_rests_on_a_light_one(mass):
    light, heavy = box("light", (0, 0.1), **ROUGH), box("heavy", (0, 0.3), mass=mass)
    run = scene(ground(**ROUGH), light, heavy).run(2)
    close(run.body("heavy")["position"], [0, 0.3], atol=1e-6)
    close(run.force("heavy", "normal")[-1], [0, mass * G], atol=1e-6 * mass)
    close(run.force("light", "normal")[-1], [0, G], atol=1e-6 * mass)


def test_a_pinched_box_is_held():
    rails = [{"slot": {"body": id, "origin": (0, 0), "direction": (1, 0)}} for id in "lr"]
    rails += [{"fixed_angle": {"body": id, "angle": 0}} for id in "lr"]
    held = box("cube", (0, 0), (0.1, 0.1), mass=0.1, friction=[0.5, 0.5])
    fingers = [box(id, (x, 0), (0.1, 0.2)) for id, x in (("l", -0.1), ("r", 0.1))]
    squeeze = [push("l", (5, 0)), push("r", (-5, 0))]
    run = scene(held, *fingers, forces=squeeze, constraints=rails).run(2)
    close(run.body("cube")["position"], 0, atol=1e-8)
    close((run.force("cube", "friction") + run.force("cube", "normal"))[-1], [0, 0.981], atol=1e-8)


def test_momentum_passes_down_a_row_of_balls():
    balls = [disc(str(i), (0.21 * i, 0), velocity=(float(i == 0), 0)) for i in range(5)]
    run = scene(*balls, gravity=(0, 0)).run(0.1)
    close([run.body(str(i))["velocity"][-1, 0] for i in range(5)], [0, 0, 0, 0, 1], atol=1e-12)
    close(times(run, "contact_begin"), [0.01, 0.02, 0.03, 0.04], atol=1e-12)


def test_points_collide_head_on_but_not_where_they_start_together():
    def last_speeds(x):
        points = point("a", (0, 0), velocity=(1, 0.0)), point("b", (x, 0), mass=3)
        run = scene(*points, gravity=(0, 0)).run(0.5)
        return [run.body(id)["velocity"][-1, 0] for id in "ab"]

    close(last_speeds(0.2503), [-0.5, 0.5], atol=1e-12)
    close(last_speeds(0), [1, 0], atol=1e-12)


def test_a_disc_whose_centre_is_inside_a_box_leaves_by_the_nearest_side():
    run = scene(slab("wall", (0, -0.5), (2, 1)), disc("ball", (0.3, -0.008), 0.005)).run(0.1)
    close(run.body("ball")["position"], [0.3, 0.005], atol=1e-12)


@pytest.mark.parametrize("radius", [0.01, 0])
def test_a_bullet_does_not_tunnel(radius):
    bullet = point("ball", (0.035, 0), radius, velocity=(50, 0), restitution=0.5)
    run = scene(slab("wall", (1.01, 0), (0.02, 1)), bullet, gravity=(0, 0)).run(0.1)
    close(run.body("ball")["position"][-1], [-1.0175 - 1.5 * radius, 0], atol=1e-12)


def test_a_pushed_slab_rolls_the_balls_that_it_carries():
    # A pair takes the greater friction, so the slab's own is the ground's.
    balls = [
        disc(str(i), (0.4 * i - 4.8, 0.3), 0.1, inertia=0.004, friction=[0.8, 0.8])
        for i in range(25)
    ]
    carrier = box("slab", (0, 0.1), (12, 0.2), mass=10, friction=[0.4, 0.4])
    run = scene(ground(), carrier, *balls, gravity=(0, -9.8), forces=[push("slab", (150, 0))]).run(
        1
    )
    close(run.body("slab")["velocity"][-1], [0.746667, 0], atol=1e-6)
    close(run.body("7")["velocity"][-1], [0.213333, 0], atol=1e-6)


@pytest.mark.parametrize(
    "slider", [box("it", (-0.5, 0.1), velocity=(1, 0)), point("it", (-0.5, 0), velocity=(1, 0))]
)
def test_nothing_trips_on_the_seam_between_tiles(slider):
    tiles = [slab(id, (x, -0.5), (2, 1)) for id, x in (("first", -1), ("second", 1))]
    run = scene(*tiles, slider).run(1)
    close(run.body("it")["velocity"], [1, 0], atol=4e-4 * G * DT)  # What a force solve may leave.


def test_a_point_turns_the_inner_corner_of_a_concave_polygon_and_climbs():
    ramp = outline("ramp", (-2, -1), (3, -1), (3, 1), (0, 0), (-2, 0), restitution=0)
    run = scene(ramp, point("it", (-0.5002, 0), velocity=(2, 0))).run(1, 1)
    # It keeps the part of its velocity along the ramp.
    close(run.body("it")["position"][:, 1].max(), 0.9 * 4 / (2 * G), atol=4 * SINK)
    close(run.energy()["dissipated"][400], 0.1 * 2, atol=4 * G * SINK)


def test_a_ball_rests_in_the_hollow_of_a_concave_polygon():
    groove = outline("groove", (-1, -1), (1, -1), (1, 1), (0, 0), (-1, 1), restitution=0)
    run = scene(groove, disc("ball", (0.3, 1), 0.2)).run(2)
    close(run.body("ball")["position"][-1], [0, 0.2 * 2**0.5], atol=4 * SINK)
    close(run.force("ball", "normal")[-1], [0, G], atol=1e-9)
    close(run.energy()["dissipated"][-1], G * (1 - 0.2 * 2**0.5), atol=4 * G * SINK)


def test_an_impact_passes_down_a_row_of_touching_balls():
    balls = [
        disc(str(i), (0.2 * i - 0.0103 * (i == 0), 0), velocity=(float(i == 0), 0))
        for i in range(5)
    ]
    run = scene(*balls, gravity=(0, 0)).run(0.1)
    close([run.body(str(i))["velocity"][-1, 0] for i in range(5)], [0, 0, 0, 0, 1], atol=1e-12)


@pytest.mark.parametrize(("speed", "dt"), [(0.05, 1e-3), (0.05, 1e-2), (0.5, 1e-2)])
def test_a_slow_disc_keeps_its_speed_over_a_seam(speed, dt):
    tiles = [slab(id, (x, -0.5), (2, 1)) for id, x in (("first", -1), ("second", 1))]
    run = scene(*tiles, disc("it", (-0.1003, 0.1), velocity=(speed, 0)), dt=dt).run(0.3 / speed)
    # Two nearly equal normals share the load for some steps, each leaving a solve's tolerance.
    close(run.body("it")["velocity"][-1], [speed, 0], atol=10 * 4e-4 * G * dt)


def test_strong_friction_does_not_let_a_corner_through_the_floor():
    thrown = box(
        "block", (0, 0.1), (0.2, 0.2), velocity=(2.3, 0), angular_velocity=4, restitution=0
    )
    block = scene(ground(friction=[2, 1.5]), thrown, gravity=tilted(6)).run(2, 1).body("block")
    reach = 0.1 * (np.abs(np.cos(block["angle"])) + np.abs(np.sin(block["angle"])))
    assert (block["position"][:, 1] - reach).min() > -10 * SINK


def test_a_point_leaves_a_smooth_dome_at_two_thirds_of_its_height():
    dome = {"id": "dome", "kind": "static", "shape": {"circle": 1}}
    run = scene(dome, point("it", (np.sin(0.1), np.cos(0.1)))).run(1.2, 1)
    (left,) = np.searchsorted(run.t, times(run, "contact_end"))
    close(run.body("it")["position"][left, 1], 2 / 3 * np.cos(0.1), atol=3 * 2 * DT)  # At 2 m/s.


def test_a_light_block_rattles_between_a_wall_and_a_heavy_one_until_the_step_is_too_long():
    def rattled(mass):
        blocks = point("light", (1, 0), 0.1), point("heavy", (2, 0), 0.1, mass, velocity=(-1, 0))
        return scene(ground("wall", (1, 0)), *blocks, gravity=(0, 0)).run(4, 1)

    assert len(times(rattled(100), "contact_begin")) == 31  # The digits of π.
    # Each of the heavy block's 157 impacts turns the scaled velocities by the same angle.
    turned = 157 * 2 * np.arctan(0.01)
    close(rattled(1e4).body("heavy")["velocity"][-1, 0], -np.cos(turned), rtol=1e-9)
    with pytest.warns(RuntimeWarning, match="too many impacts"):
        rattled(1e6)
