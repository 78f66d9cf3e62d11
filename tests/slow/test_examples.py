"""The examples that users copy: the Python of each page, run from top to bottom."""

import inspect
import re
import shlex
import shutil
import sys
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import pytest
from rigs import ROOT, close

import jaxsim
from jaxsim._cli import main

pytestmark = pytest.mark.long


def blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    return [code for own, code in re.findall(r"```(\w*)\n(.*?)```", text, re.S) if own == language]


def run(page, swap=("", ""), **names):
    code = "\n".join(blocks(page, "python"))
    assert swap[0] in code
    exec(code.replace(*swap), names)
    return names


def save_first(page, language, name):
    Path(name).write_text(blocks(page, language)[0], "utf-8")


@pytest.fixture(autouse=True)
def beside_the_scenes(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "scenes", tmp_path / "scenes")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_commands(monkeypatch):
    def run_commands(page):
        for line in blocks(page, "sh"):
            if line.startswith("jaxsim "):
                monkeypatch.setattr(sys, "argv", shlex.split(line.replace("\\\n", "")))
                with pytest.raises(SystemExit) as stopped:
                    main()
                assert stopped.value.code == 0

    return run_commands


def test_no_page_is_left_out():
    pages = [f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")]
    tested = re.findall(r'\brun\("(docs/.*?)"', inspect.getsource(sys.modules[__name__]))
    assert sorted(tested) == sorted(page for page in pages if blocks(page, "python"))


def test_readme():
    names = run("README.md")
    assert names["run"].status == "ok" and (names["table"]["status"] == "ok").all()


def test_start(run_commands):
    names = run("docs/start.md")
    assert names["distance"][0] > names["distance"][-1]
    fit = names["fit"]
    close([fit.values["length"], fit.errors["length"]], [0.7997, 0.0004], 5e-5)
    close(fit.values["length"], 9.8 / 3.5**2, 3 * fit.errors["length"])
    speed = names["hop"].joint("forward")["velocity"]
    assert names["hop"].status == "ok" and abs(speed[-1]) < 0.7 * speed[0]
    close(names["hop"].controls[::10, 0], -0.2 * speed[::10], 1e-9)
    assert Path("hop.html").exists()
    run_commands("docs/start.md")
    assert len(pd.read_csv("sweep.csv")) == 64 * 3


def test_concepts():
    ran = run("docs/concepts.md")["run"]
    assert ran.body("cube")["velocity"].shape == ran.force("cube", "friction").shape == (501, 3)
    assert ran.events[0]["kind"] == "contact_begin"
    assert jaxsim.load("icy.rig").parameters()["cube.friction"] == 0.05


def test_mujoco():
    heights = run("docs/mujoco.md")["heights"]
    assert heights.shape == (16,) and (np.diff(heights) < 0).all()  # More mass sinks further.


def test_gradients():
    names = run("docs/gradients.md")
    nudged = [names["height"](start) for start in (0.399, 0.401)]
    # Differences in float32 are rough.
    close(names["slope"], (nudged[1] - nudged[0]) / 0.002, rtol=0.05)


def test_control():
    names = run("docs/control.md")
    close(names["run"].qpos[-1], 0, 0.01)
    assert (abs(names["table"]["qpos"].sel(coordinate="pivot")) < 0.01).all()


def test_learning():
    names = run("docs/learning.md")
    assert names["observations"].shape == (64, 4)
    assert (names["now"].reward == 1).all() and not names["now"].done.any()
    first = names["first"]
    assert 0.2 <= first.memory["command"][0] <= 0.8 and first.reward > 0 and not first.done


def test_data():
    save_first("docs/data.md", "", "throw.csv")
    throw = run("docs/data.md")["throw"]
    assert throw.columns == ["Time", "x", "y"]
    close(throw.t, [0, 0.04, 0.08], 1e-15)
    np.testing.assert_allclose(throw["y"], [-0.346, np.nan, -0.0839])


def test_fitting(run_commands):
    names = run("docs/fitting.md")
    assert f"{names['fit']}\n" in blocks("docs/fitting.md", "")
    # The noise leaves errors of about 0.002 and 0.03 m/s².
    close(names["throws"].values["world.gravity.y"], -9.7, atol=0.01)
    close(names["pieces"].values["world.gravity.y"], -9.7, atol=0.1)
    run_commands("docs/fitting.md")
    close(jaxsim.load("fitted.json").parameters()["constraints.0.rod.length"], 0.8, atol=0.002)


def test_robots():
    names = run("docs/robots.md")
    assert names["pushed"].joint("slide")["position"][-1] > 0.5
    close(names["moved"].joint("slide")["position"][-1], 0.5, 0.02)
    assert names["knee"] == (slice(8, 9), slice(7, 8))
    close(names["position"], [-0.13, 0.31, -0.2], 1e-6)
    close(names["holding_torque"], 0.4 * 9.81 * 0.12, rtol=1e-5)  # The shin is level.


def test_mjcf():
    run("docs/mjcf.md")
    saved = jaxsim.load("heavy.xml").parameters()
    close([saved[name] for name in ("trunk.mass", "hip.kp", "height.qpos")], [8, 120, 0.9], 1e-12)


def test_planar():
    finished = run("docs/planar.md")["run"].finished
    assert finished == {"time": pytest.approx(1.53197, abs=1e-5), "reason": "m2 touched floor"}
    assert jaxsim.load("later.json").parameters()["m2.mass"] == 3


def test_rig():
    save_first("docs/rig.md", "json", "pendulum.rig")
    names = run("docs/rig.md")
    # The hoist has all but stopped, and holds the block.
    close(names["lift"].sensor("imu")["acceleration"][-1], [0, 9.81, 0], 0.01)
    drawn = names["table"]["bob.mass"]
    close([drawn.min(), drawn.max()], [1, 3], 0.02)
    unbroken = names["scene"].run(2.0)
    close(*(own.body("bob")["position"][-1] for own in (names["later"], unbroken)), 1e-6)


def test_scaling():
    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.Client(n_workers=1, threads_per_worker=1, protocol="tcp", **here) as client:
        # The page's address is made up.
        names = run("docs/scaling.md", ('Client("tcp://head:8786")', "local"), local=client)
    close(names["state"].time, 1.0, 1e-6)
    assert names["table"].equals(jaxsim.sweep(names["scene"], names["values"], until=1.0))


def test_scenarios():
    names = run("docs/scenarios.md")
    assert names["scene"].answers() == pytest.approx(
        {"Acceleration (m/s²)": 5.88, "Tension (N)": 15.68}
    )
    close(names["run"].force("m1", "tension")[-1], [0, 15.68], 1e-9)
    assert names["throws"]["ball.position"].sel(axis="x").idxmax() == 45


def test_sweeps(run_commands):
    names = run("docs/sweeps.md")
    speed = names["throw"].parameters()["speed"]
    # The top is at v² sin² / 2g, and the highest sample within half a step of it.
    slopes = names["table"]["top.gradient"].sel(parameter="speed")
    close(slopes, speed * np.sin(np.radians([30, 60])) ** 2 / 9.8, 1e-3)
    assert (names["folder"]["status"] == "ok").all()
    run_commands("docs/sweeps.md")
    assert len(pd.read_csv("planar.csv")) == len(list(Path("scenes/planar").iterdir()))


def test_viewing(tmp_path):
    names = run("docs/viewing.md")
    assert repr(names["throws"]) == "<Overlay of angle = 20, angle = 45, angle = 70>"
    assert len(list(tmp_path.glob("*.*"))) == 6


def test_world():
    save_first("docs/world.md", "json", "ball.json")
    names = run("docs/world.md")
    close(names["run"].body("b1")["position"][0], [0, 2, 0])
    assert jaxsim.load("later.json").parameters()["b1.restitution"] == 0.2
