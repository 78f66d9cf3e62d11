"""Clips: tracks as commands to actuators, and as paths of kinematic bodies."""

import jax
import numpy as np
import pytest
from rigs import (
    DT,
    SAMPLES,
    G,
    body,
    box,
    clip,
    close,
    drive,
    entity,
    hinge,
    joint,
    needs_samples,
    scene,
    sphere,
    track,
    turn,
    weightless,
)

import jaxsim

pytestmark = pytest.mark.long

X, Y, Z = np.eye(3)


def puppet(id, at=None, shape=None, **fields):
    return body(id, at, shape, bodyType="kinematic", **fields)


@needs_samples
def test_robot_lesson_plays_its_clip_only_on_request():
    lesson = jaxsim.load(SAMPLES / "robot-lesson.json")
    run = lesson.run(2, clip="reach")
    for name in ("shoulder", "shadow-hinge"):  # It lags by damping / stiffness, 0.05 s.
        close(np.degrees(run.joint(name)["position"][[1000, 2000]]), [38, 40], 40 * lesson.dt)
    close(run.sensor("imu")["acceleration"], G * Y, 1e-12)
    assert any(line.startswith("reach-sense: not played") for line in lesson.warnings)
    close(lesson.compile()[0].actuators.target, 0)
    assert lesson.compile()[0].playback is None


def carts(wrap="once"):
    """Two carts of 2 kg, each pushed by a force that rises to 4 N in 0.5 s."""
    parts = [clip(0.5, wrap=wrap)]
    for name in "ab":
        parts += [
            body(name, shape=box(1, mask=0), mass=2),
            joint(f"rail-{name}", "slider", name, axis=X),
            drive(f"push-{name}", f"rail-{name}", mode="effort"),
            track(f"push-{name}", "target", [0, 0.5], [0, 400]),
        ]
    return weightless(*parts, unit="cm")


@pytest.mark.parametrize(("wrap", "speed"), [("once", 1), ("loop", 0.625), ("ping-pong", 0.875)])
def test_a_track_commands_an_actuator_unless_controls_do(wrap, speed):
    run = carts(wrap).run(0.75, clip="take", controls={"push-b": -2})
    close(run.body("a")["velocity"][[250, 500, 750], 0], [0.125, 0.5, speed], 1e-12)
    close(run.body("b")["velocity"][:, 0], -run.t, 1e-12)


def test_step_rollout_and_sweep_play_the_clip_from_the_time_of_the_state(x64):
    model, state = carts().compile(clip="take")
    state = jaxsim.step(model, jaxsim.rollout(model, state, 249, 249).state)
    close(jaxsim.observe(model, state).body("a")["velocity"][0], 0.125, 1e-12)
    close(jaxsim.rollout(model, state, 249, 249).body("a")["velocity"][-1, 0], 2 * 0.499**2, 1e-12)
    table = jaxsim.sweep(carts(), {"a.mass": [1, 2]}, 0.5, ["a.velocity.x"], clip="take")
    close(table["a.velocity.x"], [1, 0.5], 1e-12)


def crane(wrap="once", unit="m", scale=1.0):
    """A hook that rises, on a jib that is no body, is scaled by 2, and makes half a turn."""
    return weightless(
        entity("mast", scale * X, rotation=turn(Y, 30)),
        entity("jib", scale * Y, scale=(2, 2, 2), parent="mast"),
        puppet("hook", 0.25 * scale * X, parent="jib", centerOfMass=0.25 * scale * X),
        puppet("lamp", scale * Y, parent="hook"),
        clip(wrap=wrap),
        # The middle key is written with the other sign, which is the same rotation.
        track("jib", "rotation", [0, 0.5, 1], [turn(Y, 0), turn(Y, 450), turn(Y, 180)]),
        track("hook", "position.y", [0, 1], [0.5 * scale, scale]),
        unit=unit,
    )


@pytest.mark.parametrize(
    ("wrap", "unit", "scale"), [("once", "m", 1), ("loop", "mm", 1000), ("ping-pong", "cm", 100)]
)
def test_a_kinematic_body_follows_its_own_track_and_its_parents(wrap, unit, scale):
    subject = crane(wrap, unit, scale)
    run, t = subject.run(2.5, clip="take"), np.arange(2501) * DT
    time = {"once": np.minimum(t, 1), "loop": t % 1, "ping-pong": 1 - abs(t % 2 - 1)}[wrap]
    pace = {"once": t < 1, "loop": t >= 0, "ping-pong": np.sign(1 - t % 2)}[wrap][:, None]
    angle = np.pi * (time[:, None] + 1 / 6)
    out, along = np.cos(angle) * X - np.sin(angle) * Z, -np.sin(angle) * X - np.cos(angle) * Z
    hook, smooth = run.body("hook"), (abs(t - np.round(t)) > 1.5 * DT) | (t < 0.5)
    close(hook["position"], X + out + (2 + time[:, None]) * Y, 1e-12)
    close(run.body("lamp")["position"], hook["position"] - out / 2 + 2 * Y, 1e-12)
    close(abs(hook["rotation"][:, 1]), abs(np.sin(angle[:, 0] / 2)), 1e-12)
    # The mean of two chords of a circle is short of the tangent by (ω dt)² / 6.
    close(hook["velocity"][smooth], (pace * (np.pi * along + Y))[smooth], np.pi**3 * DT**2 / 5)
    close(hook["angular_velocity"][smooth], (pace * np.pi * Y)[smooth], 1e-10)
    assert np.linalg.norm(hook["velocity"], axis=1).max() < 1.01 * np.hypot(np.pi, 1)
    assert subject.warnings == []


def test_a_track_is_differentiable_in_the_transforms_that_place_it(x64):
    def depth(reach):
        path = jaxsim.rollout(*crane().compile({"hook.position.x": reach}, clip="take"), 500, 500)
        return path.body("hook")["position"][-1, 2]

    close(jax.grad(depth)(0.25), -2 * np.sin(np.radians(120)), 1e-12)


def test_a_repeated_time_is_a_jump_without_speed():
    keys = track("lift", "position", [0.1, 0.2005, 0.2005, 0.3], [0 * Y, 0 * Y, Y, Y])
    run = weightless(puppet("lift"), clip(), keys).run(0.4, clip="take")
    close(run.body("lift")["position"][:, 1], run.t > 0.2005)
    close(run.body("lift")["velocity"], 0)


def test_single_precision_adds_no_jitter_to_a_steady_track():
    lift = weightless(puppet("lift"), clip(20), track("lift", "position", [0, 20], [0 * Y, 30 * Y]))
    run = lift.run(19, 100, clip="take", dtype="float32")
    close(run.body("lift")["velocity"], 1.5 * Y, 1e-6)
    close(run.body("lift")["position"][:, 1], 1.5 * run.t, 1e-5)


ON_CRATE = {"rig.spatial.relationship": {"parent": "crate"}, "rig.sensor.imu": {}}


def tray(times, xs, friction=0.5):
    return scene(
        puppet("tray", (0, -0.5, 0), box(9, 0.5, 9, friction=friction)),
        body("crate", (0, 0.05, 0), box(0.2, 0.05, 0.2, friction=friction), mass=2),
        {"id": "imu", "components": ON_CRATE},
        clip(),
        track("tray", "position.x", times, xs),
    )


def test_a_tray_carries_a_crate_by_friction_or_slips_from_under_it():
    times = np.linspace(0, 1, 1001)
    gentle = tray(times, times**2).run(0.9, clip="take")
    close(gentle.body("crate")["position"][:, 0], gentle.t**2, 1e-6)
    close(gentle.force("crate", "friction")[1:, 0], 2 * 2, 1e-4)
    close(gentle.sensor("imu")["acceleration"][1:], [2, G, 0], 1e-4)

    sudden = tray(times, np.maximum(times - 0.2, 0)).run(0.9, clip="take")
    # The tray starts within the kick that straddles 0.2 s, so half a step early.
    speed = np.clip(0.5 * G * (sudden.t - 0.2), 0, 1)
    close(sudden.body("crate")["velocity"][:, 0], speed, 0.51 * 0.5 * G * DT)
    lost, put_in = (sudden.energy()[key][-1] for key in ("dissipated", "external_work"))
    # In that kick it has half its speed on average, so friction misses half a step's slip.
    close([lost, put_in], np.array([1, 2]) - 0.5 * 2 * G * DT / 2, 1e-6)


def test_a_bat_that_starts_later_hits_a_ball_at_the_right_instant():
    run = weightless(
        puppet("bat", shape=sphere()),
        body("ball", shape=sphere(restitution=0.5), mass=50),
        clip(),
        track("bat", "position", [0.2, 1], [-0.5003 * X, 0.2997 * X]),
    ).run(1, clip="take")
    close(run.body("ball")["position"][-1], 1.5 * (1 - 0.5003) * X, 1e-9)


def gantry():
    """A pendulum on a trolley, whose track starts elsewhere, moves at 0.1 m/s and stops dead."""
    return scene(
        puppet("trolley"),
        body("bob", -Y, inertia=[1e-9] * 3 + [0] * 3),
        hinge("pivot", "bob", "trolley", anchorB=(0, 0, 0)),
        clip(),
        track("trolley", "position", [0, 0.5], [5 * X, 5.05 * X]),
    )


def test_a_trolley_drags_a_pendulum_which_swings_on_when_it_stops():
    run = gantry().run(1.5, clip="take")
    close(run.body("bob")["position"][:501], (5 + 0.1 * run.t[:501, None]) * X - Y, 1e-9)
    angle, amplitude = run.joint("pivot")["position"], 0.1 / np.sqrt(G)
    # The small-angle solution is right to the cube of the amplitude.
    close(angle[500:], amplitude * np.sin(np.sqrt(G) * (run.t[500:] - 0.5)), amplitude**3)
    assert run.status == "ok"


@pytest.mark.parametrize(
    ("subject", "name", "split"),
    [
        (gantry, "bob", 0.3),
        (gantry, "bob", 0.5),
        (carts, "a", 0.3),
        (lambda: crane("ping-pong"), "lamp", 1.3),
    ],
)
def test_a_saved_run_plays_on_from_where_it_stopped(subject, name, split):
    whole = subject().run(split + 0.5, clip="take").body(name)
    saved = jaxsim.from_json(subject().run(split, clip="take").final.to_json())
    for key, values in saved.run(0.5, clip="take").body(name).items():
        sign = np.sign(values[0] @ whole[key][-501]) if key == "rotation" else 1  # q is also -q.
        # At a key the unbroken run reports a mean of two chords, which is not quite on the joint.
        close(sign * values[1:], whole[key][-500:], 1e-9)


def test_what_is_not_played_is_named():
    subject = scene(
        puppet("lift"),
        body("ball", shape=sphere()),
        puppet("tag", parent="ball"),
        body("rail", parent="lift", bodyType="static"),
        clip(),
        track("lift", "position.y", [0, 2], [0, 1], id="long"),
        track("lift", "position.y", [0], [0], id="twice"),
        track("lift", "scale", [0], [X], id="grow"),
        track("lift", "target", [0], [0], id="aim"),
        track("ball", "position", [0], [X], id="throw"),
        track("lift", "position", [0], [X], id="stray", clip="ball"),
        track("tag", "position", [0], [X]),
    )
    assert subject.warnings == [
        "long: not played: its part after the clip's end",
        "twice: not played: an earlier track of 'take' sets the position.y of 'lift'",
        "grow: not played: tracks set a target, a position or a rotation, not 'scale'",
        "aim: not played: 'lift' is not a simulated actuator",
        "throw: not played: 'ball' is neither a kinematic body nor above one",
        "stray: not played: 'ball' is not a clip",
        "tag: the clip 'take' moves it relative to where 'ball' starts",
        "rail: it is static, so the clip 'take' leaves it behind",
    ]
    with pytest.raises(jaxsim.SceneError, match=r"no clip named 'tale'\. Did you mean 'take'"):
        subject.run(1, clip="tale")


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (track("lift", "position", [0, 1], [0, 1]), "stride: found 1. Write 3 for position"),
        (track("lift", "position.x", [1, 0.5], [0, 1]), "times: 0.5 follows 1"),
        (track("lift", "position.x", [], [0]), "times: it is empty"),
        (track("lift", "position", [0, 1], [X]), "values: found 3 numbers. Write 6"),
        (track("lift", "rotation", [0.5], [[0, 0, 0, 2]]), "values: the rotation at 0.5 s"),
    ],
)
def test_a_malformed_track_is_refused(wrong, message):
    with pytest.raises(jaxsim.SceneError, match=f"'lift-.*rig.anim.track.{message}"):
        scene(puppet("lift"), clip(), wrong)
