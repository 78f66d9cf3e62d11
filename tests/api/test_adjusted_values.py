"""A value that the scene does not take as given is named, wherever it is among however many."""

import re
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import rigs
import robots
from robots import LIMIT, inertial, joint, link

import jaxsim
from jaxsim import _sweep
from jaxsim._cli import main
from jaxsim._loaded import adjustments

pytestmark = pytest.mark.filterwarnings("error::jaxsim.SceneWarning")
JOINTS = [f"j{index}" for index in range(14)]  # Each goes from -1 to 2 rad.


@pytest.fixture(scope="module")
def star(tmp_path_factory):
    parts = [
        link(f"{name}-link", inertial()) + joint(name, "revolute", "base", f"{name}-link", LIMIT)
        for name in JOINTS
    ]
    (path := tmp_path_factory.mktemp("star") / "star.urdf").write_text(
        robots.robot(link("base"), *parts)
    )
    return path, jaxsim.load(path)


@pytest.fixture
def said(monkeypatch):
    """The warnings of a sweep, which all come before it runs."""
    monkeypatch.setattr(_sweep, "run_parts", lambda *_: None)

    def sweep(scene, *arguments, **options):
        with warnings.catch_warnings(record=True, action="always") as caught:
            jaxsim.sweep(scene, *arguments, until=0, outputs=[], **options)
        return [str(own.message).partition(": ")[2] for own in caught]

    return sweep


def clamped(values, name, runs, total):
    outside = "it starts outside its limits, so at the nearer one"
    return f"with {values}, {name}: {outside} (in {runs:,} of {total:,} runs)"


def test_the_last_parameter_of_a_grid_is_checked(star, said):
    grid = {f"{name}.position": [0, 1] for name in JOINTS}
    assert said(star[1], grid) == []
    found = said(star[1], grid | {"j13.position": [0, 3]})
    assert found == [clamped("j13.position=3", "j13", 2**13, 2**14)]


@pytest.mark.parametrize("count", [5, 50])
def test_one_row_of_a_table_is_found_though_no_value_in_it_is_an_end(
    star, said, count, monkeypatch
):
    monkeypatch.setattr(adjustments, "_SLAB_CELLS", 40)
    starts = np.linspace(0, 1, count)
    upper = starts + 0.1
    upper[-2] = starts[-2] - 0.1
    rows = {"j12.position": starts, "j12.upper": upper}
    values = f"j12.position={starts[-2]:g}, j12.upper={upper[-2]:g}"
    assert said(star[1], rows=rows) == [clamped(values, "j12", 1, count)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_draw_of_a_randomised_robot_is_checked(star, monkeypatch, dtype):
    monkeypatch.setattr(_sweep, "run_parts", lambda *_: None)
    ranges = {f"{name}-link.mass": (1, 2) for name in JOINTS}
    ranges |= {f"{name}.position": (-1.1, 2) for name in JOINTS}
    with pytest.warns(jaxsim.SceneWarning) as caught:
        table = jaxsim.sweep(star[1], None, 0, [], samples=40, ranges=ranges, dtype=dtype)
    found = dict(re.search(r", (j\d+): .*\(in (\d+) ", str(x.message)).groups() for x in caught)
    counts = {name: int((table[f"{name}.position"] < -1).sum()) for name in JOINTS}
    assert found == {name: str(count) for name, count in counts.items() if count}


@pytest.mark.parametrize("count", [2, 20])
def test_a_run_that_is_invalid_is_left_to_its_status(star, said, count):
    rows = {"j0.position": [0] * (count - 1) + [3], "j0-link.mass": [1] * (count - 1) + [-1]}
    assert said(star[1], rows=rows) == []


@pytest.mark.parametrize("count", [3, 20])
def test_what_the_scene_has_said_is_said_again_only_if_runs_differ_in_it(star, said, count):
    with pytest.warns(jaxsim.SceneWarning, match="j0: it starts outside"):
        outside = star[1].replace({"j0.position": 3})
    starts = [-3] + [3] * (count - 1)
    assert said(outside, rows={"j0.position": starts, "j0-link.mass": range(count)}) == []
    found = said(outside, {"j0.position": [0, *starts[1:]]})
    assert found == [clamped("j0.position=3", "j0", count - 1, count)]


def test_the_command_says_it(star, said, monkeypatch, capsys):
    flags = [f"--vary={name}.position=0,{3 if name == 'j13' else 1}" for name in JOINTS]
    line = ["jaxsim", "sweep", str(star[0]), "--until=0", "--paired", *flags]
    monkeypatch.setattr(sys, "argv", line)
    with pytest.raises(SystemExit, match="0"):
        main()
    assert clamped("j13.position=3", "j13", 1, 2) in capsys.readouterr().err


def test_compile_says_it_of_a_plain_value(star):
    star[1].compile({"j13.position": 1})
    with pytest.warns(jaxsim.SceneWarning, match="j13: it starts outside its limits") as caught:
        star[1].initial_state({"j13.position": 3})
    assert [own.filename for own in caught] == [__file__]


def test_a_fit_says_it_of_any_recording():
    wheel = rigs.body("wheel", shape=rigs.sphere(), mass=1)
    scene = rigs.scene(wheel, rigs.hinge("axle", "wheel", min=-30, max=30))
    table = pd.DataFrame({"t": [0, 0.01], "angle": [0.0, 0.0]})
    runs = [jaxsim.Recording(table, {"axle.position": start}) for start in (0, 50)]
    with pytest.warns(jaxsim.SceneWarning):
        fit = jaxsim.fit(scene, runs, {}, {"angle": "axle.position"})
    assert fit.warnings[0].startswith("with axle.position=50, axle: it starts outside its limits")
    assert "in 1 of 2 runs" in fit.warnings[0]
