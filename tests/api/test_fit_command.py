import sys

import numpy as np
import pandas as pd
import pytest
from experiments import STONE, T, spun, thrown, wheel
from rigs import close

import jaxsim
from jaxsim._cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `jaxsim fit` beside `stone.json` and `a.csv`; gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    STONE.save("stone.json")
    pd.DataFrame(thrown()).to_csv("a.csv", index=False)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["jaxsim", "fit", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return call


def test_it_prints_a_summary_and_writes_the_scene_the_residuals_and_a_plot(command, tmp_path):
    table = pd.DataFrame({"Zeit": T, "=Höhe": 100 * thrown(speed=5)["y"]})
    table.to_csv("b.csv", sep=";", decimal=",", index=False)
    status, out, _ = command(
        "stone.json b.csv --time zeit --unit =höhe=cm --column =höhe=stone.position.y "
        "--fit world.gravity.y=-20:0 --initial stone.velocity.y=-9:9 --weight =höhe=2 "
        "--out fitted.json --residuals r.csv --plot fit.svg"
    )
    assert status == 0 and "-9.6000" in out and "initial stone.velocity.y" in out
    saved = jaxsim.load("fitted.json").parameters()
    close([saved["world.gravity.y"], saved["stone.velocity.y"]], [-9.6, 5], atol=1e-7)
    residuals = pd.read_csv("r.csv")
    assert list(residuals) == ["recording", "window", "t", "'=höhe"]
    close(residuals.iloc[:, 2:], np.c_[T, 0 * T], atol=1e-7)
    assert "<svg" in (tmp_path / "fit.svg").read_text()


def test_columns_that_are_named_as_outputs_need_no_option(command):
    table = pd.DataFrame(thrown()).rename(columns={"y": "Stone.position.y"})
    table.to_csv("b.csv", index=False)
    status, out, _ = command(
        "stone.json b.csv --fit world.gravity.y=-20:0 --initial stone.velocity=0,3"
    )
    assert status == 0 and "-9.6000" in out


def test_it_says_that_a_save_was_damaged(command, tmp_path):
    line = "stone.json a.csv --column y=stone.position.y --fit world.gravity.y=-20:0"
    line += " --initial stone.velocity=0,3 --checkpoint saves"
    assert "damaged" not in command(line)[2]
    for file in (tmp_path / "saves").glob("0*/_*"):
        file.write_text("")
    status, out, errors = command(line)
    assert status == 0 and "-9.6000" in out and errors.count("is damaged") == 1


def test_several_tables_start_from_their_columns_and_give_commands(command):
    wheel().save("wheel.rig")
    pd.DataFrame(spun(2)).to_csv("b.csv", index=False)
    pd.DataFrame(spun(2, T[:20] + 1)).to_csv("c.csv", index=False)
    status, out, errors = command(
        "wheel.rig b.csv c.csv --fit wheel.mass=0.5:4 --fit axle.breakForce=50:200 --window 0.5 "
        "--column angle=axle.position --control motor=u --initial axle.position=angle "
        "--initial axle.velocity=speed --out fitted.rig"
    )
    assert status == 0 and "2 recordings, 6 windows" in out
    assert "warning: 'axle.breakForce' has no effect" in out and "breakForce" not in errors
    close(jaxsim.load("fitted.rig").parameters()["wheel.mass"], 2, rtol=1e-5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.csv --fit stone.mass", "write NAME=LOW:HIGH"),
        ("a.csv --fit stone.mass=0,1:5", "with decimal points"),
        ("a.csv --fit stone.mass=1:2 --fit stone.mass=1:3", "twice"),
        ("a.csv --initial stone.position.y=0,5", "with a decimal point"),
        ("a.csv --initial stone.position.y=:5", "or LOW:HIGH"),
        ("a.csv --initial stone.velocity=-9:9", "stone.velocity.x=LOW:HIGH"),
        ("a.csv --weight y=0,5", "write NAME=0.5"),
        ("a.csv --column y", "write COLUMN=OUTPUT"),
        ("a.csv --residuals a.csv", "Give another name"),
        ("a.csv --out fitted.csv", "ends in .json"),
        ("a.csv --out fitted.rigz", "cannot be saved as .rigz"),
        ("missing.csv", "missing.csv"),
    ],
)
def test_bad_input_is_one_line(command, line, message):
    status, out, errors = command(f"stone.json {line}")
    assert (status, out, errors.count("\n")) == (2, "", 1) and message in errors
