"""Published MJCF models, where they are installed, and small ones from text."""

import warnings

import pytest

import jaxsim
from bench.mjcf_models import MODELS

GYMNASIUM = """ant half_cheetah hopper humanoid humanoidstandup inverted_double_pendulum
    inverted_pendulum point pusher pusher_v5 reacher swimmer walker2d walker2d_v5"""
SUITE = """acrobot ball_in_cup cartpole cheetah dog finger fish hopper humanoid humanoid_CMU lqr
    manipulator pendulum point_mass quadruped reacher stacker swimmer walker"""
MJLAB = "go1 g1 yam"
MENAGERIE = "unitree_go1 unitree_h1 universal_robots_ur5e i2rt_yam"
_NAMES = {"gymnasium": GYMNASIUM, "dm_control": SUITE, "mjlab": MJLAB, "menagerie": MENAGERIE}
FILES = [f"{source}/{name}" for source, names in _NAMES.items() for name in names.split()]


def path_of(name):
    """Of one of `FILES`. The test is skipped without it."""
    if name not in MODELS:
        assert name in FILES
        pytest.skip(f"{name} is not installed: see bench/mjcf_models.py")
    return MODELS[name]


def load_quietly(path, **options):
    with warnings.catch_warnings(action="ignore", category=jaxsim.SceneWarning):
        return jaxsim.load(path, **options)


def compiled(spec):
    with warnings.catch_warnings(action="ignore"):  # Of attributes that it means to drop.
        return spec.compile()


def model(world="", *sections):
    """The text of a small model. The world is on line 2, and each section on a line of its own."""
    return "\n".join(["<mujoco>", f"<worldbody>{world}</worldbody>", *sections, "</mujoco>"])


def load_text(folder, text, name="model.xml", **options):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return load_quietly(path, **options)
