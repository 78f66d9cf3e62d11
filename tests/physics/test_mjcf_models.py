"""Published models in motion. `bench.mjcf_accuracy` does the same for all of them."""

import mujoco
import numpy as np
import pytest
from mjcf_models import load_quietly, path_of

from bench.mjcf_accuracy import errors_of, statuses_of
from bench.mjcf_models import mujoco_twin

pytestmark = [
    pytest.mark.long,
    pytest.mark.usefixtures("x64"),
    pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning"),
]


@pytest.mark.parametrize(
    "name", ["gymnasium/swimmer", "gymnasium/humanoid", "menagerie/universal_robots_ur5e"]
)
def test_free_motion_is_nearer_to_the_truth_than_mujoco_s_own_step(name):
    errors = errors_of(path_of(name))
    assert errors.terms < 1e-6
    assert errors.ours < errors.eulers


@pytest.mark.parametrize("name", ["gymnasium/half_cheetah", "gymnasium/ant"])
def test_it_runs_under_random_commands(name):
    assert statuses_of(path_of(name)) == {"ok"}


def test_go1_stands_as_in_mujoco():
    twin = mujoco_twin(file := path_of("menagerie/unitree_go1"))
    data = mujoco.MjData(twin)
    mujoco.mj_resetDataKeyframe(twin, data, 0)
    mujoco.mj_step(twin, data, 1000)
    run = load_quietly(file, keyframe="home").run(2.0, record_every=1000)
    assert run.status == "ok"
    assert np.abs(run.qpos[-1] - data.qpos).max() < 0.01  # Its feet sink by 13 mm.
