"""Most GPUs are slow in float64, so robots must move in float32 as they do in that."""

import importlib.metadata
import warnings

import pytest
from rigs import ROOT, close

import jaxsim
from bench.mjcf_models import MODELS
from bench.standing import STANCES, standing

pytestmark = pytest.mark.long

# In m and rad: a fiftieth of the 5 mm that the benchmark allows a standing robot off MuJoCo's.
TOLERANCE = 1e-4


def assert_alike_in_both(scene, seconds):
    single, double = (scene.run(seconds, 50, dtype=dtype) for dtype in ("float32", "float64"))
    assert single.status == double.status == "ok" and single.qpos.dtype == "float32"
    assert abs(double.qpos[-1] - double.qpos[0]).max() > 5 * TOLERANCE
    close(single.qpos, double.qpos, TOLERANCE)


@pytest.mark.parametrize(
    ("name", "keyframe", "seconds"),
    [
        ("quadruped", None, 2),
        ("gymnasium/ant", None, 2),
        ("gymnasium/humanoid", None, 1),  # Then it crumples, which amplifies any difference.
        ("menagerie/unitree_go1", "home", 2),
    ],
)
def test_an_mjcf_robot_lands(name, keyframe, seconds):
    files = MODELS | {"quadruped": ROOT / "scenes/mjcf/quadruped.xml"}
    if name not in files:
        pytest.skip("the sample is not beside the clone")
    with warnings.catch_warnings(action="ignore", category=jaxsim.SceneWarning):
        scene = jaxsim.load(files[name], keyframe=keyframe)
    assert_alike_in_both(scene, seconds)


@pytest.mark.parametrize("name", STANCES)
def test_a_stock_robot_stands(name):
    if not any(importlib.metadata.distributions(name="example-robot-data")):
        pytest.skip("the extra `bench` has the stock robots")
    assert_alike_in_both(standing(name), 2)
