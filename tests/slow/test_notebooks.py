"""Runs each notebook in a Jupyter kernel, and then checks there what its text claims."""

import os
import re
import textwrap

import nbformat
import pytest
from nbclient import NotebookClient
from rigs import ROOT

from bench.mjcf_models import SAMPLES

pytestmark = pytest.mark.long

FOLDER = ROOT / "notebooks"

# The count of figures, what the warnings say, and the checks.
EXPECTED = {
    "first_scene": (
        2,
        [],
        """
        close([acceleration, tension], [9.8 / 5, 2 * 9.8 * 6 / 5], rtol=1e-9)
        close(run.finished["time"] / heavier.finished["time"], ((4 / 8) / (1 / 5)) ** 0.5, 1e-3)
        """,
    ),
    "first_sweep": (
        3,
        [],
        """
        assert table["status"].size == 2048 and (table["status"] == "ok").all()
        assert (slide.diff("pivot.position") < 0).all() and (slide.diff("block.friction") < 0).all()
        """,
    ),
    "fit_pendulum": (
        2,
        ["are correlated", "known only in combination: their ratio"],
        """
        assert fit.warnings == []
        for name, truth in zip(list(unknowns)[::2], (0.8, 0.012), strict=True):
            assert abs(fit.values[name] - truth) < 3 * fit.errors[name] < truth / 50
        """,
    ),
    "ur5e_fit": (
        1,
        ["only for show"],  # The samples come without their meshes.
        """
        assert fit.converged and fit.warnings == [] and len(found) == 19
        assert (found["z"].abs() < 4).all() and 0.5 < np.sqrt((found["z"] ** 2).mean()) < 2, found
        assert (found["error"] < 0.015 * found["truth"]).all(), found
        close(fit.rms, noise, rtol=0.05)
        """,
    ),
    "optimise": (
        2,
        [],
        """
        close(flight(throw.x)[-1], target, atol=1e-6)
        assert flight(throw.x)[:, 1].min() < 0.15  # It bounces, and samples are 6 cm apart.
        # From π rad. The cost of the force trades away the last few degrees.
        close([run.joint(id)["position"][-1] for id in ("slide", "pivot")], 0, atol=0.1)
        """,
    ),
    "controller": (
        3,
        [],
        """
        assert tuning[-1] < table["cost"].min() < tuning[0]
        assert run.status == "ok" and np.cos(run.qpos[-50:, 1]).min() > 0.98  # Up, for a second.
        """,
    ),
    "walking": (
        2,
        [],
        """
        # Too few steps to learn from. It begins by standing, which earns about a third.
        assert len(curve) == 11 and max(curve) == steps and 35 < curve[0] < 70, curve
        assert 0.01 < abs(policy(env.reset(1).observation)).max() < 1
        assert run.status == "ok" and len(run.t) > 20
        """,
    ),
    "gripper": (
        2,
        [],
        """
        close([run.force(id, "normal")[-1, 0] for id in ("left", "right")], [-5, 5], atol=0.01)
        assert (table["status"] == "ok").all()
        load = mass * 9.81 / (friction * 10)
        assert lifted[load < 0.9].all() and not lifted[load > 1].any()
        """,
    ),
    "gpu": (
        0,
        [],
        """
        assert list(results["dtype"][:2]) == ["float32", "float64"]
        heights = results["last run's height (m)"]
        close(heights, heights[1], atol=1e-4)  # Float32, over 1,000 steps.
        close(slopes[64:-64:64], np.gradient(reaches[::64], lengths[::64])[1:-1], rtol=0.01)
        assert f'"jax>={OLDEST_JAX},' in open("../pyproject.toml").read()
        """,
    ),
}


def test_every_notebook_is_listed_and_stored_without_outputs():
    listed = re.findall(r"\((\w+)\.ipynb\)", (FOLDER / "README.md").read_text("utf-8"))
    assert {path.stem for path in FOLDER.glob("*.ipynb")} == set(listed) == set(EXPECTED)
    for name in listed:
        nbformat.validate(notebook := nbformat.read(FOLDER / f"{name}.ipynb", 4))
        for cell in notebook.cells:
            assert not cell.get("outputs") and cell.get("execution_count") is None
            for link in re.findall(r"\]\((\.\./[^)#]+)", cell.source):
                assert (FOLDER / link).exists()


@pytest.mark.early
@pytest.mark.parametrize("name", EXPECTED)
def test_a_notebook_runs(name, monkeypatch, tmp_path):
    figures, warnings, checks = EXPECTED[name]
    if name == "ur5e_fit" and not (SAMPLES / "universal_robots_ur5e").is_dir():
        pytest.skip("the UR5e sample is not beside the clone")
    monkeypatch.setenv("MENAGERIE", str(SAMPLES))
    monkeypatch.setenv("WALKING_STEPS", "25600")
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", 4)
    checks = "from numpy.testing import assert_allclose as close" + textwrap.dedent(checks)
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    NotebookClient(notebook, resources={"metadata": {"path": FOLDER}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == figures
    errors = "".join(output.text for output in outputs if output.get("name") == "stderr")
    found = re.findall(r"Warning: (.*)", errors)
    assert len(found) == len(warnings) and all(map(str.__contains__, found, warnings)), errors
