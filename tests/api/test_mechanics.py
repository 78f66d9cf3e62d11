"""Runs of planar scenes, as notebooks and the command line see them."""

import json
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from rigs import close

import jaxsim
from jaxsim import mechanics
from jaxsim._cli import main
from jaxsim._formats.planar import finish, schema

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

G = 9.8
RESTED = "everything came to rest"
TIMED_OUT = "the problem's time window ended"


def planar(*bodies, **lists):
    world = {"gravity": [0, -G], "dt": 0.001}
    return jaxsim.from_dict({"schema": 1, "world": world, "bodies": bodies, **lists})


def particle(id, position, mass=1, **fields):
    shape = {"circle": 0}
    return dict(id=id, kind="particle", shape=shape, mass=mass, position=position, **fields)


def test_a_run_samples_every_tenth_step_and_not_the_last():
    scene = mechanics.scenario("free-fall")
    run = scene.run(0.025)
    assert isinstance(run, mechanics.Run)
    assert run.labels == scene.labels == ["ground", "ball"]
    close(run.t, [0, 0.01, 0.02], 1e-15)
    close(run.time_end, 0.025, 1e-15)
    close(run.body("ball")["velocity"][:, 1], -G * run.t, 1e-13)
    close(run.final.parameters()["ball.velocity.y"], -G * 0.025, 1e-13)
    assert [len(scene.run(0.025, every).t) for every in (0, 1, 5, 30)] == [26, 26, 6, 1]


def test_a_fall_finishes_on_landing_and_then_at_rest():
    scene, landing = mechanics.scenario("free-fall", height=5), np.sqrt(2 * 5 / G)
    assert scene.run(landing).finished is None
    landed, rested = scene.run(landing + 0.1).finished, scene.run(landing + 0.6).finished
    assert set(landed["reason"].split(" touched ")) == {"ball", "ground"}
    close(landed["time"], landing, 1e-6)
    assert rested["reason"] == RESTED
    close(rested["time"], landing, 2 * scene.dt)


EVENTS = [
    {"time": 1.0004, "kind": "contact_begin", "bodies": ["a", "b"]},
    {"time": 1.5, "kind": "contact_end", "bodies": ["a", "b"]},
    {"time": 2.0, "kind": "contact_begin", "bodies": ["a", "b"]},
]
TOUCH = {"when": {"contact": ["b", "a"]}}


@pytest.mark.parametrize(
    ("rules", "stills", "appears", "time", "reason"),
    [
        ([TOUCH], [], 1003, 1.0004, "b touched a"),
        ([{**TOUCH, "hold": 1}], [], 2001, 2.0004, "b touched a"),
        ([{"when": {"separation": ["a", "b"]}}], [], 1502, 1.5, "a left b"),
        ([{"when": {"contact": ["a", "c"]}}, {"when": {"time": 3}}], [], 3002, 3, TIMED_OUT),
        # The first to fire wins, though the other's result would come sooner.
        ([{"when": {"time": 1.2}}, {**TOUCH, "hold": 1}], [], 2001, 2.0004, "b touched a"),
        ([{"when": {"time": 1.001}}, TOUCH], [], 1003, 1.001, TIMED_OUT),
        ([{**TOUCH, "hold": 1}], [(1.2, 9)], 2001, 1.2, RESTED),
        ([TOUCH], [(0, 0.9), (1.2, 1.6)], 1003, 1.0004, "b touched a"),
        ([{"when": {"rest": 0.3}}], [(0, 0.1), (2, 9)], 2302, 2, RESTED),
        (
            [{"when": {"rest": 0.5}}],
            [(0, 9)],
            502,
            0,
            "nothing moves, it is in equilibrium from the start",
        ),
    ],
)
def test_a_finish_appears_at_its_step(rules, stills, appears, time, reason):
    def after(steps):
        now = steps * 0.001
        events = [event for event in EVENTS if event["time"] <= now]
        spans = [(start, min(end, now)) for start, end in stills if start <= now]
        history = finish.History(0.001, steps, events, spans)
        return finish.finished(list(map(schema.FinishRule.model_validate, rules)), history)

    assert after(appears - 1) is None
    assert after(appears) == after(4000) == {"time": pytest.approx(time), "reason": reason}


def test_the_final_scene_continues_the_run():
    wedge = {"polygon": [[1, 1], [2, 1], [1, 1.5]]}
    pulley = {"pulley": {"center": [0, 4], "radius": 0.2, "wrap": "clockwise"}}
    knots = [{"attach": {"body": "wedge", "local": [0.1, 0]}}, {"attach": {"body": "weight"}}]
    bob = {"body": {"id": "bob"}}
    scene = planar(
        {
            "id": "wedge",
            "kind": "rigid",
            "mass": 1,
            "shape": wedge,
            "position": [-3, 0],
            "angle": 0.2,
        },
        particle("weight", [0.2, 2], 1.5),
        particle("bob", [6, 0]),
        forces=[
            {"spring": {"a": {"fixed": [8, 0]}, "b": bob, "stiffness": 9}},
            {"applied": {"body": "bob", "force": [0, 5], "from": 0.1, "until": 0.4}},
            {"driving": {"body": "weight", "amplitude": [1, 0], "angular_frequency": 30}},
        ],
        constraints=[
            {"rope": {"nodes": [knots[0], pulley, knots[1]]}},
            {"rod": {"a": {"fixed": [5, 0]}, "b": bob}},
        ],
        ignore_collisions=[["wedge", "weight"], ["wedge", "bob"], ["weight", "bob"]],
        finish=[{"when": {"time": 0.5}}],
    )
    whole, later = scene.run(0.6), mechanics.from_json(scene.run(0.25).final.to_json())
    rest = later.run(0.35)
    for label in scene.labels:
        for field in ("position", "velocity", "angle", "angular_velocity"):
            # A restart differs by no more than the step's own error, of order dt².
            close(rest.body(label)[field], whole.body(label)[field][25:], 1e-5)
    close(rest.finished["time"], 0.25, 1e-15)
    written = later.parameters()
    assert (written["constraints.1.rod.length"], written["forces.0.spring.rest_length"]) == (1, 2)


def hanging_pair(over, *others):
    """Two equal masses on one rope. The first is thrown upward, so the rope goes slack."""
    nodes = [{"attach": {"body": "left"}}, over, {"attach": {"body": "right"}}]
    masses = particle("left", [-0.5, -2], velocity=[0, 2]), particle("right", [0.5, -2])
    return planar(*masses, *others, constraints=[{"rope": {"nodes": nodes}}])


def test_the_final_scene_keeps_a_ropes_slack():
    scene = hanging_pair({"pulley": {"center": [0, 0], "radius": 0.5, "wrap": "clockwise"}})
    later = scene.run(0.1).final
    assert later.parameters()["constraints.0.rope.length"] == 4 + np.pi / 2
    (snap,) = [event for event in later.run(0.2).events if event["kind"] == "rope_taut"]
    close(snap["time"], 2 / G - 0.1, 2 * scene.dt)


def test_slack_before_a_wheel_cannot_be_written():
    post = {"id": "post", "kind": "static", "shape": {"circle": 0.5}}
    run = hanging_pair({"wheel": {"body": "post", "radius": 0.5, "wrap": "clockwise"}}, post).run(
        0.1
    )
    risen = 2 * 0.1 - G * 0.1**2 / 2
    with pytest.warns(UserWarning, match=rf"{risen:.3g} m of slack before a wheel"):
        close(run.final.parameters()["constraints.0.rope.length"], 4 - risen, 1e-12)


def test_a_sweep_of_a_scenario_equals_its_single_runs():
    grid = {"angle": [20, 60], "speed": [15, 25], "ball.position.x": [3]}
    table = jaxsim.sweep(mechanics.scenario("projectile"), grid, 0.5, ["ball.position"])
    assert table["axis"].values.tolist() == ["x", "y"]
    for angle, speed in [(20, 25), (60, 15)]:
        run = mechanics.scenario("projectile", angle=angle, speed=speed).run(0.5)
        expected = run.body("ball")["position"][-1] + [3, 0]
        close(table["ball.position"].sel(angle=angle, speed=speed), expected, 1e-11)


def test_a_scenarios_parameter_has_a_derivative(x64):
    scene = mechanics.scenario("projectile")
    slope = jax.grad(lambda angle: scene.initial_state({"angle": angle}).velocity[2, 1])(60.0)
    close(slope, 20 * np.cos(np.pi / 3) * np.pi / 180, 1e-14)


@pytest.mark.filterwarnings("ignore:.*usual range")
def test_each_run_of_a_sweep_takes_the_step_that_its_scenario_chooses():
    scene, altitudes = mechanics.scenario("circular-orbit"), [400, 20000]
    table = jaxsim.sweep(scene, {"altitude": [*altitudes, np.nan]}, 600, ["satellite.position"])
    singles = [scene.replace({"altitude": altitude}) for altitude in altitudes]
    assert singles[0].dt != singles[1].dt
    for row, single in enumerate(singles):
        position = single.run(600, 1).body("satellite")["position"][-1]
        close(table["satellite.position"][row], position, rtol=1e-12)
    assert table["status"].values.tolist() == ["ok", "ok", "invalid parameter"]
    with pytest.raises(jaxsim.SceneError, match="Give dt"):
        jaxsim.sweep(scene, {"altitude": altitudes}, 600, record_every=10)


def test_the_command_line_runs_a_planar_file(tmp_path, monkeypatch, capsys):
    document = mechanics.scenario("free-fall").to_dict()
    document["world"]["iterations"] = 4
    (tmp_path / "fall.json").write_text(json.dumps(document))
    monkeypatch.chdir(tmp_path)
    line = "jaxsim run fall.json --until 1 --set ball.velocity.x=2 --out a.csv --plot a.png"
    monkeypatch.setattr(sys, "argv", line.split())
    with pytest.raises(SystemExit) as stopped:
        main()
    table = pd.read_csv("a.csv")
    assert (stopped.value.code, len(table)) == (0, 101)
    assert capsys.readouterr().err.count("unknown field `iterations`") == 1
    assert "ball.position.z" not in table
    close(table["ball.position.x"], 2 * table["t"], 1e-12)
    close(table["ball.velocity.y"], -G * table["t"], 1e-11)
