"""What an earlier release stored of a URDF robot opens whole, and carries on."""

import json
import shutil

import jax
import numpy as np
import pytest
from checkpoints import samples
from rigs import DT, close

import jaxsim
from jaxsim._jobs import chunks
from jaxsim._jobs.checkpoints import open_checkpoint

STEPS, SPEEDS = samples.ROBOT_STEPS, samples.WHEEL_SPEEDS
MOVING = ("axle", "roll", "pitch", "knee")
# Two second-order runs differ by about the square of the fastest turn in a step: 2e-3. That also
# covers version 1's robot, whose massless link was given 1e-4 of the thigh's mass.
SECOND_ORDER = (abs(SPEEDS).max() * DT) ** 2

pytestmark = [
    pytest.mark.long,
    pytest.mark.parametrize(
        "folder", sorted(samples.FOLDER.glob("v*/robot")), ids=lambda folder: folder.parent.name
    ),
]


@pytest.fixture(scope="module")
def robot():
    return samples.hopper()


@pytest.fixture(scope="module")
def unbroken(robot):
    """For each of `SPEEDS`, samples at the start, when it was stored, and as long after that."""
    return [robot.replace({"axle.velocity": speed}).run(2 * STEPS * DT, STEPS) for speed in SPEEDS]


def assert_carries_on(robot, later, unbroken):
    for key in ("position", "velocity"):
        for name in MOVING:
            close(later.joint(name)[key], unbroken.joint(name)[key][1:], SECOND_ORDER)
        for name in robot.bodies:
            close(later.body(name)[key], unbroken.body(name)[key][1:], SECOND_ORDER)
    assert abs(later.joint("axle")["position"][0]) > 4 * np.pi  # Whole turns are remembered.


@pytest.mark.parametrize("is_like_given", [False, True])
@pytest.mark.filterwarnings("error::jaxsim.SceneWarning")
def test_a_batch_of_states_in_flight_carries_on(x64, folder, robot, unbroken, is_like_given):
    model, first = robot.compile()
    states = jaxsim.load_state(folder / "state", first if is_like_given else None)
    close(states.time, [STEPS * DT] * 2, 1e-12)
    for row, whole in enumerate(unbroken[:2]):
        state = jax.tree.map(lambda leaf: leaf[row], states)
        assert_carries_on(robot, jaxsim.rollout(model, state, STEPS, STEPS), whole)


def test_a_robot_saved_in_flight_carries_on(folder, robot, unbroken):
    saved = jaxsim.load(folder / "later.rig")
    assert saved.warnings == []
    assert (saved.bodies, saved.joints) == (robot.bodies, robot.joints)
    assert_carries_on(robot, saved.run(STEPS * DT, STEPS), unbroken[0])


@pytest.fixture
def computed(monkeypatch):
    """The number of runs in each batch."""
    counts, run_batch = [], chunks.run_batch

    def counted(*arguments):
        results = run_batch(*arguments)
        counts.append(len(results["status"]))
        return results

    monkeypatch.setattr(chunks, "run_batch", counted)
    return counts


def test_a_half_finished_sweep_resumes(tmp_path, folder, unbroken, computed):
    table = samples.hopper_sweep(shutil.copytree(folder / "sweep", tmp_path / "copy"))
    assert sum(computed) == len(SPEEDS) - samples.SAVED_ROBOT_RUNS
    assert (table["status"] == "ok").all()
    for name in MOVING:
        expected = [run.joint(name)["position"][1] for run in unbroken]
        close(table[f"{name}.position"], expected, SECOND_ORDER)


def test_a_robot_that_cannot_be_compared_is_warned_of(tmp_path, folder, robot):
    request = {"scenes": [(0, robot)]}
    other = {"scenes": [(0, robot.replace({"base.mass": 5}))]}
    with open_checkpoint(tmp_path, "sweep", request):
        pass
    with (
        pytest.raises(jaxsim.SceneError, match="scenes"),
        open_checkpoint(tmp_path, "sweep", other),
    ):
        pass
    manifest = json.loads((folder / "sweep" / "jaxsim.json").read_text())
    manifest["request"] = {"scenes": manifest["request"]["scenes"]}
    (tmp_path / "jaxsim.json").write_text(json.dumps(manifest))
    with (
        pytest.warns(jaxsim.SceneWarning, match="cannot be compared"),
        open_checkpoint(tmp_path, "sweep", request),
    ):
        pass


def test_a_half_finished_sweep_refuses_another_request(tmp_path, folder, robot):
    saves, until = shutil.copytree(folder / "sweep", tmp_path / "copy"), STEPS * DT
    with pytest.raises(jaxsim.SceneError, match=r"differs in .*values"):
        jaxsim.sweep(robot, {"axle.velocity": SPEEDS + 1}, until, checkpoint=saves)
    as_rig = jaxsim.from_dict(robot.to_dict())
    with pytest.raises(jaxsim.SceneError, match="differs in scenes"):
        jaxsim.sweep(as_rig, {"axle.velocity": SPEEDS}, until, checkpoint=saves)
