"""A run that is not ok says so in every entry point."""

import dataclasses
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from experiments import STONE, thrown
from kicks import kick_from, memory_after
from rigs import ROOT

import jaxsim
from jaxsim._cli import main
from jaxsim._physics.edits import take_edits

# In float32, a step's motion is lost so far from the origin.
FAR = STONE.replace({"stone.position.y": 1e9})
SAID = "cannot be trusted: lost precision"


def test_a_run_a_sweep_and_a_fit_warn():
    with pytest.warns(RuntimeWarning, match=SAID):
        assert FAR.run(2, dtype="float32").status == "lost precision"
    values = {"stone.position.y": [0, 1e9, 1], "stone.mass": [1, -1]}
    with pytest.warns(RuntimeWarning, match="^1 of 6 runs cannot be trusted: 1 lost") as caught:
        table = jaxsim.sweep(STONE, values, until=2, dtype="float32")
    assert caught[0].filename == __file__
    assert table["status"].values[:, 0].tolist() == ["ok", "lost precision", "ok"]
    with pytest.warns(jaxsim.SceneWarning):
        fit = jaxsim.fit(FAR, thrown(), {}, {"y": "stone.position.y"}, dtype="float32")
    assert f"warning: the fitted run {SAID}." in str(fit)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("run far.json --until 2 --out out.csv", f"warning: the run {SAID}"),
        ("sweep far.json --until 2 --vary stone.mass=1,2", "2 of 2 runs cannot be trusted"),
        ("fit far.json a.csv --column y=stone.position.y", SAID),
    ],
)
def test_the_commands_say_it(tmp_path, monkeypatch, capsys, line, said):
    monkeypatch.chdir(tmp_path)
    FAR.save("far.json")
    pd.DataFrame(thrown()).to_csv("a.csv", index=False)
    monkeypatch.setattr(sys, "argv", ["jaxsim", *line.split(), "--dtype=float32"])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert said in "".join(capsys.readouterr())


def test_a_loose_tolerance_excuses_no_residual_where_impacts_are_solved_apart():
    model, state = jaxsim.load(ROOT / "scenes/rig/cube.rig").compile()

    def steps_far_from_solved(residual):
        kick = kick_from(model, take_edits(model, state))
        residual *= kick.small.push_out
        kick = dataclasses.replace(kick, residual=residual, tolerance=kick.small.push_out)
        return memory_after(kick).unconverged

    assert jax.jit(jax.vmap(steps_far_from_solved))(np.array([0, 1.5])).tolist() == [0, 1]
