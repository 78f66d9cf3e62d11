"""In float32, XLA rounds the factors of `@` to ten bits on a GPU, which no test on a CPU sees."""

import warnings

import jax
import pytest
from rigs import ROOT

import jaxsim
from bench.gpu_offline import equations_in
from jaxsim._compiler.nesting import inlined

pytestmark = pytest.mark.long


def has_product(function, *arguments):
    traced = inlined(jax.make_jaxpr(function)(*arguments))
    return any(own.primitive.name == "dot_general" for own in equations_in(traced.jaxpr))


def test_a_controllers_own_product_is_found():
    start = jaxsim.load(ROOT / "scenes/urdf/cartpole.urdf").compile(backend="xla")

    def controller(seen):
        return {"slide": seen.qpos @ seen.qvel}

    assert has_product(lambda: jaxsim.rollout(*start, 2, 1, controller).qpos)


@pytest.mark.parametrize(
    "file",
    [
        *("rig/gripper.rig", "rig/dice.rig", "world/bouncing-solids.json", "mjcf/quadruped.xml"),
        *("urdf/cartpole.urdf", "planar/block-and-tackle.json", "planar/ball-on-stairs.json"),
    ],
)
def test_no_parameter_of_a_scene_reaches_a_product(file):
    with warnings.catch_warnings(action="ignore", category=jaxsim.SceneWarning):
        scene = jaxsim.load(ROOT / "scenes" / file)

    def run(values):
        model, state = scene.compile(values, backend="xla")
        path = jaxsim.rollout(model, state, 2, 1)
        return path if model.topology.is_planar else (path.qvel, path.mass_matrix(), path.bias())

    assert not has_product(run, scene.parameters())
