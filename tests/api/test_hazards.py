"""Warnings of a step that is too long for a spring or for a fast body."""

import math
import re
import sys
import warnings

import numpy as np
import pytest
import rigs
from planes import box, disc, imbalance, on, pin, point, scene, slab
from rigs import ROOT, G

import jaxsim
from jaxsim._cli import main

pytestmark = pytest.mark.filterwarnings("error::jaxsim.SceneWarning")


def spring(a, b, stiffness):
    return {"spring": {"a": a, "b": b, "stiffness": stiffness, "rest_length": 1}}


def oscillator(stiffness):
    forces = [spring({"fixed": (0, 0)}, on("bob"), stiffness)]
    return scene(point("bob", (1.01, 0), mass=2), gravity=(0, 0), forces=forces)


def billiards(speed):
    """The target is struck in the middle of a step, with the wall beyond its reach until then."""
    cue = disc("cue", (-0.2, 0), 0.01, velocity=(speed, 0))
    wall = slab("wall", (0.03, 0), (0.002, 1))
    return scene(cue, disc("target", (0, 0), 0.01), wall, gravity=(0, 0))


def suggested(issued):
    (warning,) = issued
    return float(re.search(r"--dt ([^)]+)", str(warning.message))[1])


def foreseen(world, until=math.inf):
    return [hazard.warning for hazard in world._loaded.hazards({}, None, until) if hazard.warning]


def test_the_step_suggested_for_a_stiff_spring_holds_it():
    stiff, rate = oscillator(1e7), math.sqrt(1e7 / 2)
    words = "spring of 1e.07 N/m between a fixed point and 'bob' .* 356 Hz"
    with pytest.warns(UserWarning, match=words) as issued:
        assert imbalance(stiff.run(0.02, 1)) > 1e6  # It starts with 500 J.
    assert issued[0].filename == __file__
    run = stiff.run(0.02, 1, dt=(dt := suggested(issued)))
    # Leapfrog runs fast by the share (rate dt)² / 24, which is this much phase by the end.
    lead = rate * 0.02 * (rate * dt) ** 2 / 24
    rigs.close(run.body("bob")["position"][:, 0] - 1, 0.01 * np.cos(rate * run.t), 0.0101 * lead)


def test_the_step_suggested_for_a_fast_body_keeps_it_on_its_side():
    with pytest.warns(UserWarning, match="'(cue|target)' may pass through 'wall'") as issued:
        assert billiards(170).run(0.003, 1).body("target")["position"][-1, 0] > 0.03
    run = billiards(170).run(0.003, 1, dt=suggested(issued))
    assert run.body("target")["position"][:, 0].max() < 0.03
    # The target comes back off the wall, and hands all the speed back.
    rigs.close(run.body("cue")["velocity"][-1], [-170, 0], 1e-6)


def test_a_run_sees_speed_that_is_gained_on_the_way_and_only_where_it_matters():
    away = {"cue.position.x": 3, "cue.velocity.x": 170}
    billiards(0).replace(away).run(0.01, 1)
    with pytest.warns(UserWarning, match="may pass through 'wall'"):
        billiards(0).replace({"world.gravity.x": 1e3, "target.position.x": -2}).run(0.03, 1)


def test_a_sweep_names_its_worst_run_and_a_step_that_suits_them_all():
    values = {"forces.0.spring.stiffness": [10, 1e5, 100], "bob.mass": [1, 0, 0.01, 2]}
    words = r"with forces.0.spring.stiffness=100000, bob.mass=0.01, the spring"
    with pytest.warns(UserWarning, match=words) as issued:
        jaxsim.sweep(oscillator(10), values, until=0.05)
    table = jaxsim.sweep(oscillator(10), values, until=0.05, dt=suggested(issued))
    assert abs(table["bob.position"].sel(axis="x") - 1).max() <= 0.01 + 1e-9


@pytest.mark.parametrize("line", ["check", "run --until 0.01", "run --until 0.01 --dt 1e-4"])
def test_the_commands_say_it_once_for_the_step_in_use(tmp_path, monkeypatch, capsys, line):
    oscillator(1e7).save(path := tmp_path / "stiff.json")
    monkeypatch.setattr(sys, "argv", ["jaxsim", *line.split(), str(path)])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert "".join(capsys.readouterr()).count("(--dt 0.0001)") == ("--dt" not in line)


def test_a_springs_frequency_counts_its_lever_its_neighbours_and_the_joints():
    def hertz(*bodies, **lists):
        found = foreseen(scene(*bodies, **lists))
        return float(re.search(r"(\S+) Hz", found[0])[1]) * math.tau if found else None

    def about(rate):
        return pytest.approx(rate, rel=5e-3)  # Three digits are shown.

    fixed, hook = {"fixed": (0, 0)}, point("hook", (1, 0), mass=1e-3)
    pull = [spring(fixed, on("hook"), 1e4)]
    assert hertz(hook, forces=pull * 4) == about(math.sqrt(4e4 / 1e-3))
    pinned = [pin(on("hook"), on("block"))]
    assert hertz(hook, box("block", (1, 0)), forces=pull, constraints=pinned) is None
    lever = [spring(fixed, on("bar", (0, -0.5)), 1e5)]
    bar = box("bar", (1, 0.5), inertia=0.01)
    assert hertz(bar, forces=lever) == about(math.sqrt(1e5 * (1 + 0.5**2 / 0.01)))


def test_a_fall_is_foreseen_unless_the_body_is_continuous_or_the_run_too_short():
    def drop(**fields):
        plate = rigs.entity("plate", (0, 0, 0), rigs.box(1, 0.001, 1))
        return rigs.scene(plate, rigs.body("pellet", (0, 20, 0), rigs.sphere(0.005), **fields))

    (warning,) = foreseen(drop())
    assert (
        f"'pellet' may pass through 'plate': it can move {math.sqrt(40 * G) / 1e3:.3g} m" in warning
    )
    assert foreseen(drop(), until=0.5) == foreseen(drop(continuous=True)) == []


def test_nothing_that_is_shipped_starts_as_a_hazard():
    files = [path for path in (ROOT / "scenes").glob("*/*") if path.is_file()]
    with warnings.catch_warnings(action="ignore"):
        scenes = [*map(jaxsim.load, files), *(jaxsim.scenario(x["id"]) for x in jaxsim.catalogue())]
    scenes.append(jaxsim.load(ROOT / "scenes" / "world" / "dice.json", rigid=True))
    assert len(scenes) > 50
    assert [warning for own in scenes for warning in foreseen(own)] == []
