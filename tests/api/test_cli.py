import errno
import json
import shutil
import sys

import jax
import matplotlib.image
import pandas as pd
import pytest
from rigs import ROOT, G, body, close, document, entity, sphere

from jaxsim import SceneError, load
from jaxsim._cli import main, tabulate

NAVMESH = "warning: gauge: not simulated: rig.sim.navmesh\n"


@pytest.fixture
def jaxsim(tmp_path, monkeypatch, capsys):
    """Runs a command beside `stone.rig`; gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    stone = document(
        body("stone", shape=sphere()),
        body("=sum$x$", (1, 0, 0), sphere()),
        entity("gauge", navmesh={}),
        entity("dice", domain={"target": "stone", "propertyKey": "velocity.z", "min": 1, "max": 2}),
    )
    (tmp_path / "stone.rig").write_text(json.dumps(stone))

    def call(line):
        monkeypatch.setattr(sys, "argv", ["jaxsim", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return call


def test_run_writes_a_row_for_each_sample(jaxsim):
    status, _, _ = jaxsim(
        "run stone.rig --until 1 --record-every 100 --set stone.velocity.z=2 "
        "--out a.csv --plot a.svg"
    )
    table = pd.read_csv("a.csv")
    assert (status, len(table), table.columns[0]) == (0, 11, "t")
    close(table["stone.position.y"], -G * table["t"] ** 2 / 2, 1e-11)
    close(table["stone.position.z"], 2 * table["t"], 1e-11)
    assert "'=sum$x$.position.x" in table.columns


@pytest.mark.parametrize(
    "varied",
    [
        "",
        "--vary stone.mass=1,2",
        "--vary stone.mass=1:2:8 --vary stone.radius=0.1,0.2",
        "--vary stone.mass=1:2:9 --paired",
    ],
)
def test_sweep_writes_a_table_and_a_picture(jaxsim, varied):
    line = (
        f"sweep stone.rig --vary stone.position.y=0:8:9 {varied} --until 1 --output stone.position"
    )
    status, _, errors = jaxsim(f"{line} --out out/s.csv --plot out/s.png")
    table = pd.read_csv("out/s.csv")
    assert (status, set(table["status"])) == (0, {"ok"})
    close(table["stone.position.y"], table["initial.stone.position.y"] - G / 2, 1e-11)
    assert f"{len(table)}/{len(table)} runs" in errors
    assert matplotlib.image.imread("out/s.png").std() > 0.05


def test_check_lists_what_is_not_simulated(jaxsim):
    status, output, _ = jaxsim("check stone.rig --parameters")
    assert status == 0
    assert "warning: gauge: not simulated: rig.sim.navmesh" in output
    assert "stone.friction = 0.5" in output


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run missing.rig", "missing.rig: No such file"),
        ("run old.csv", "old.csv: line 1, column 1"),
        ("sweep stone.rig --vary stone.mas=1,2", "Did you mean 'stone.mass'"),
        ("sweep stone.rig --vary stone.mass=1:2", "START:STOP:COUNT"),
        ("sweep stone.rig --vary stone.mass=1 --vary stone.mass=2", "twice"),
        ("run stone.rig --set stone.mass=0", "above 0"),
        ("run stone.rig --set stone.mass=0,5", "with a decimal point"),
        ("run stone.rig --control motor=0,5", "with a decimal point"),
        ("run atwood", "atwood is a scenario"),
        ("run stone.rig --plot stone.rig", "ends in .png"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_output_alone(jaxsim, tmp_path, line, words):
    (tmp_path / "old.csv").write_text("precious")
    out = "new.csv" if "old.csv" in line else "old.csv"
    status, output, errors = jaxsim(f"{line} --until 1 --out {out}")
    (error,) = errors.removeprefix(NAVMESH).splitlines()
    assert (status, output) == (2, "") and words in error
    assert (tmp_path / "old.csv").read_text() == "precious"


@pytest.mark.parametrize("line", ["run stone.rig", "sweep stone.rig --vary stone.mass=1,2"])
def test_a_scenes_warnings_are_said_once_and_before_the_work(jaxsim, monkeypatch, line):
    def give_up(*_, **__):
        raise SceneError("at work")

    monkeypatch.setattr(tabulate, "sweep", give_up)
    assert jaxsim(f"{line} --until 1") == (2, "", f"{NAVMESH}error: at work\n")


def test_a_failed_write_leaves_the_old_file_whole(jaxsim, tmp_path, monkeypatch):
    def fill_the_disk(self, path, **_):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_the_disk)
    (tmp_path / "old.csv").write_text("precious")
    status, _, errors = jaxsim("run stone.rig --until 0.1 --out old.csv")
    assert status == 2
    assert "old.csv: No space left" in errors
    assert (tmp_path / "old.csv").read_text() == "precious"
    assert {path.name for path in tmp_path.iterdir()} == {"old.csv", "stone.rig"}


def test_sweep_draws_the_same_samples_for_the_same_seed(jaxsim):
    line = "sweep stone.rig --until 1 --output stone.position --samples 9"
    for name, seed in zip("abc", (1, 1, 2), strict=True):
        assert jaxsim(f"{line} --seed {seed} --out {name}.csv --plot {name}.svg")[0] == 0
    a, b, c = (pd.read_csv(f"{name}.csv") for name in "abc")
    assert (len(a), a.equals(b), a.equals(c)) == (9, True, False)
    close(a["stone.position.z"], a["stone.velocity.z"], 1e-11)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("check stone.rig --rigid", "is for World scenes"),
        ("run stone.rig --until 1 --floating", "is for URDF robots"),
        ("run stone.rig --until 1 --clip walk", "'walk'"),
        ("sweep stone.rig --until 1", "nothing to sweep"),
        ("sweep stone.rig --until 1 --samples 2 --range stone.mass=1", "NAME=LOW:HIGH"),
        ("sweep stone.rig --until 1 --samples 2 --measure top", "FILE.py:FUNCTION"),
        ("sweep stone.rig --until 1 --samples 2 --decimal ,", "is for the table of --params"),
        ("sweep stone.rig --until 1 --params a.csv --out a.csv", "reads that file"),
    ],
)
def test_a_flag_that_cannot_apply_is_refused(jaxsim, line, words):
    status, _, errors = jaxsim(line)
    assert status == 2
    assert words in errors


def test_sweep_takes_a_table_ranges_and_a_measure_with_its_gradient(jaxsim, tmp_path):
    (tmp_path / "runs.csv").write_text("stone.velocity.y\n1,250\n2,500\n")
    (tmp_path / "mine.py").write_text(
        "UP = 1\ndef rise(path):\n    return path.body('stone')['position'][-1, UP]\n"
    )
    line = (
        "sweep stone.rig --until 1 --params runs.csv --decimal , --separator ; --samples 8 "
        "--range stone.position.y=0:1 --sampler latin --measure mine.py:rise --record-every 1000 "
        "--gradient-by stone.velocity.y --out a.parquet --plot a.png"
    )
    assert jaxsim(line)[0] == 0
    table = pd.read_parquet("a.parquet")
    assert table["stone.velocity.y"].tolist() == [1.25] * 8 + [2.5] * 8
    close(table["rise"], table["stone.position.y"] + table["stone.velocity.y"] - G / 2, 1e-11)
    close(table["rise.gradient.stone.velocity.y"], 1, 1e-11)


def test_sweep_runs_a_folder_and_reports_its_bad_file(jaxsim, tmp_path):
    (tmp_path / "=copy.rig").write_text((tmp_path / "stone.rig").read_text())
    (tmp_path / "bad.json").write_text("{")
    line = "sweep . --until 1 --output stone.position --set stone.velocity.z=2"
    status, _, errors = jaxsim(f"{line} --out all.csv --plot all.svg")
    assert (status, errors.count("bad.json is not run: bad.json: line 1")) == (1, 1)
    table = pd.read_csv("all.csv")
    assert table["scene"].tolist() == ["'=copy.rig", "bad.json", "stone.rig"]
    assert table["status"].tolist() == ["ok", "invalid scene", "ok"]
    close(table["stone.position.z"][::2], 2, 1e-11)
    errors = jaxsim(line)[2]
    assert "2 ok, 1 invalid scene" in errors  # The table's notes are no scene.
    assert "are read, not all.csv, all.svg" in errors


def test_a_missing_mesh_stops_a_robot_that_could_touch_the_floor(jaxsim, tmp_path):
    mesh = '<collision><geometry><mesh filename="lost.stl"/></geometry></collision>'
    mass = '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1"/></inertial>'
    (tmp_path / "r.urdf").write_text(f'<robot><link name="base">{mass}{mesh}</link></robot>')
    status, _, errors = jaxsim("check r.urdf --floating")
    assert status == 2 and "--skip-missing" in errors
    status, output, _ = jaxsim("check r.urdf --floating --skip-missing --hollows fill")
    assert status == 0 and "lost.stl" in output
    assert "Did you mean 'fill'" in jaxsim("check r.urdf --hollows fil")[2]


def test_run_holds_a_constant_command(jaxsim):
    cart = ROOT / "scenes" / "urdf" / "cartpole.urdf"
    shutil.copy(cart, "cart.urdf")
    assert jaxsim("run cart.urdf --until 1 --control slide=2 --out a.csv")[0] == 0
    expected = load(cart).run(1.0, controls={"slide": 2.0}).joint("slide")["position"]
    assert expected[-1] > 0.5
    close(pd.read_csv("a.csv")["slide.position"], expected, 1e-9)


def test_examples_are_written_and_never_over_a_changed_file(jaxsim, tmp_path):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    assert "`jaxsim examples` writes it" in jaxsim("check scenes/rig/cube.rig")[2]
    assert jaxsim("examples")[0] == jaxsim("examples")[0] == 0
    assert contents(tmp_path / "scenes") == contents(ROOT / "scenes")
    (tmp_path / "scenes/world/dice.json").write_text("precious")
    status, _, errors = jaxsim("examples")
    assert status == 2 and "dice.json exists" in errors
    assert (tmp_path / "scenes/world/dice.json").read_text() == "precious"


def test_the_bare_command_lists_the_others_and_knows_its_version(jaxsim):
    assert "examples" in "".join(jaxsim("")[1:]) and "--until" in jaxsim("run -h")[1]
    status, output, _ = jaxsim("--version")
    assert status == 0 and f"JAX {jax.__version__}" in output
