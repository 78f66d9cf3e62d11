"""A logger's export: runs side by side, each with its own times, and the shorter padded."""

import itertools
import sys

import numpy as np
import pandas
import pytest
from experiments import STONE, thrown
from rigs import close

import jaxsim
from jaxsim import Recording, SceneError
from jaxsim._cli import main

RUNS = [thrown(np.arange(1, 21) * 0.05), thrown(np.arange(1, 8) * 0.02)]
# The headings, and what each run's times are called. Heights are in cm.
EXPORTS = {
    "Logger Pro": (
        '"Run 1: Time (s)","Run 1: Height (cm)","Latest: Time (s)","Latest: Height (cm)"',
        ["Run 1: Time", "Latest: Time (s)"],
    ),
    "Graphical Analysis": (
        "Data Set 1:Time(s),Data Set 1:Height(cm),Data Set 11:Time(s),Data Set 11:Height(cm)",
        ["Data Set 1:Time(s)", "data set 11:time"],
    ),
    "Capstone": (
        "Time (s) Run #1,Height (cm) Run #1,Time (s) Run #2,Height (cm) Run #2",
        ["Time (s) Run #1", "Time Run #2"],
    ),
    "titles": ("Run #1,Run #1,Run #2,Run #2\n" + "Time (s),Height (cm)," * 2, ["#1", "#3"]),
    "Tracker": ("mass A,,mass B,\nt,height (cm),t,height (cm)", ["#1", "#3"]),
    "a row of units": ("t,Height,t,Height\ns,cm,s,cm", ["#1", "#3"]),
    "numbered": ("t1,height1 (cm),t2,height2 (cm)", ["t1", "t2"]),
    "German": ("A: Zeit (s),A: Height (cm),B: Zeit (s),B: Height (cm)", ["A: Zeit", "B: Zeit"]),
}


def export(folder, headings, runs=RUNS):
    columns = [values for run in runs for values in (run["t"], 100 * run["y"])]
    rows = [",".join(map(str, row)) for row in itertools.zip_longest(*columns, fillvalue="")]
    (path := folder / "runs.csv").write_text("\n".join([headings, *rows]))
    return path


@pytest.mark.parametrize("runs", [RUNS, RUNS[::-1]])
@pytest.mark.parametrize("form", EXPORTS)
def test_each_run_is_read_on_its_own_times(tmp_path, form, runs):
    headings, clocks = EXPORTS[form]
    path = export(tmp_path, headings, runs)
    for run, clock, own, other in zip(runs, clocks, ("#2", "#4"), ("#4", "#2"), strict=True):
        recording = Recording(path, time=clock)
        close(recording.t, run["t"], 1e-15)
        close([recording["height"], recording[own]], [run["y"]] * 2, 1e-14)
        close(Recording(path, time=clock, units={"Height": "mm"})["height"], run["y"] / 10, 1e-14)
        with pytest.raises(SceneError, match=r"goes by the times of .*time="):
            recording[other]


def test_names_that_pandas_has_numbered_are_still_repeats(tmp_path):
    table = pandas.read_csv(export(tmp_path, "Time (s),y (cm),Time (s),y (cm)"))
    close(Recording(table)["y"], RUNS[0]["y"], 1e-14)
    for name in ("y", "y (cm).1"):
        close(Recording(table, time="Time (s).1")[name], RUNS[1]["y"], 1e-14)
    with pytest.raises(SceneError, match="goes by the times of"):
        Recording(table)["y (cm).1"]


def test_a_run_is_not_guessed_unless_it_is_alone(tmp_path):
    with pytest.raises(SceneError, match=r"'Run 1: Time' or 'Latest: Time'.*time="):
        Recording(export(tmp_path, EXPORTS["Logger Pro"][0]))
    alone = export(tmp_path, "Latest: Time (s),Latest: y (cm)", RUNS[:1])
    close(Recording(alone)["y"], RUNS[0]["y"], 1e-14)


def test_runs_that_share_their_times_can_be_mixed(tmp_path):
    runs = [RUNS[0], thrown(RUNS[0]["t"][:5], speed=1)]
    recording = Recording(export(tmp_path, "t1,y1 (cm),t2,y2 (cm)", runs), time="t1")
    close(recording["y2"][:5], runs[1]["y"], 1e-14)


@pytest.mark.parametrize(
    ("headings", "time", "name"),
    [("t,t2,x,y", "t", "y"), ("t,x,t2,y", "t2", "y"), ("T1,t,T2,x1", "t", "x1"),
     ("x,t,y,t", "#4", "y"), ("t,x,t,y", "#3", "y"), ("t (s),t (ms),x,y", "t (s)", "x")],
)  # fmt: skip
def test_a_column_is_not_taken_for_another_runs_without_cause(tmp_path, headings, time, name):
    (path := tmp_path / "a.csv").write_text(f"{headings}\n1,2,3,4\n5,6,7,8")
    assert Recording(path, time=time)[name][0] == headings.split(",").index(name) + 1


def test_a_value_without_its_time_and_an_unknown_unit_are_refused(tmp_path):
    runs = [RUNS[0], RUNS[1] | {"t": RUNS[1]["t"][:-1]}]
    path = export(tmp_path, "Time (s) Run #1,y (px) Run #1,Time (s) Run #2,y (cm) Run #2", runs)
    with pytest.raises(SceneError, match="line 8, column 'Time Run #2': the time is missing"):
        Recording(path, time="Time Run #2")["y"]
    with pytest.raises(SceneError, match="'px' is not a known unit"):
        Recording(path, time="Time Run #1")["y (px) Run #1"]


@pytest.mark.parametrize(("chosen", "rows"), [(slice(1, 2), 7), (slice(2), 27)])
def test_runs_are_fitted_alone_and_together(tmp_path, monkeypatch, capsys, chosen, rows):
    headings, clocks = EXPORTS["Capstone"]
    path, scene = export(tmp_path, headings), STONE.replace({"stone.velocity.y": 3})
    gravity, columns = {"world.gravity.y": (-20, 0)}, {"Height": "stone.position.y"}
    fit = jaxsim.fit(scene, path, gravity, columns, time=clocks[chosen])
    close(fit.values["world.gravity.y"], -9.6, 1e-6)
    assert len(fit.residuals) == rows

    scene.save(file := tmp_path / "stone.json")
    flags = ["--fit=world.gravity.y=-20:0", "--column=Height=stone.position.y"]
    flags += [f"--time={clock}" for clock in clocks[chosen]]
    monkeypatch.setattr(sys, "argv", ["jaxsim", "fit", str(file), str(path), *flags])
    with pytest.raises(SystemExit, match="0"):
        main()
    summary = capsys.readouterr().out
    assert f"{rows} rows" in summary and "-9.6000" in summary
