"""Published MJCF models are read as MuJoCo compiles them."""

import mujoco
import numpy as np
import pytest
from mjcf_checks import check_against, check_start, posed
from mjcf_models import FILES, load_quietly, path_of

from bench.mjcf_models import mujoco_twin
from jaxsim._scene.scene import loaded_of


@pytest.mark.filterwarnings("ignore:.*it overlaps")
@pytest.mark.parametrize("name", FILES)
def test_a_published_model_is_read_as_mujoco_compiles_it(name):
    twin, key = mujoco_twin(path := path_of(name)), "home" if name.startswith("menagerie") else None
    check_against(scene := load_quietly(path, keyframe=key), twin, key)
    assert all([*scene.bodies, *scene.joints, *scene.actuators])
    assert len(scene.bodies) == twin.nbody - 1
    said = [warning for warning in scene.warnings if "a run first moves" not in warning]
    assert len(said) == name.startswith("menagerie")
    assert all("only for show, and not found" in warning for warning in said)

    random, data, values = np.random.default_rng(0), posed(twin), {}
    data.qvel = random.normal(size=twin.nv)
    mujoco.mj_integratePos(twin, data.qpos, random.normal(size=twin.nv), 0.2)
    for part, span in scene.coordinates.items():
        for array in ("qpos", "qvel"):
            values[f"{part}.{array}"] = getattr(data, array)[getattr(span, array)].squeeze()
    if not any(part.endswith(".turn") for part in scene.coordinates):
        mujoco.mj_fwdKinematics(twin, data)
        mujoco.mj_comVel(twin, data)
        check_start(loaded_of(load_quietly(path)).edited(values), twin, data)
