"""The work that `bench.gpu` gives a device: each case is a function of one run's two factors."""

import functools
import importlib.util
import warnings
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxsim
from bench.scenes import PLAN, ROOT, STEPS, benchmark_scene, shipped, varied

EARLY = 100  # Steps, after which two devices are compared. Later, chaos amplifies any rounding.
ROBOTS = ("go1", "humanoid")  # In float32, these have targets.
SCENES = (*PLAN, *ROBOTS)  # Those that have a twin in MuJoCo.
GRADIENTS = ("chain8", "cube", "walker", *ROBOTS)


def humanoid_file() -> Path:
    if not (spec := importlib.util.find_spec("gymnasium")):
        raise ModuleNotFoundError("No module named 'gymnasium'")
    return Path(spec.submodule_search_locations[0], "envs/mujoco/assets/humanoid.xml")


def _scene(name: str) -> tuple[jaxsim.Scene, Callable]:
    """It, and a function from the factors on a mass and on gravity to its values."""
    if name == "humanoid":  # MJCF has no parameter for gravity.
        with warnings.catch_warnings(action="ignore", category=jaxsim.SceneWarning):
            scene = jaxsim.load(humanoid_file())
        return scene, lambda mass, _: {"torso.mass": mass * scene.parameters()["torso.mass"]}
    if name == "planar":
        scene = jaxsim.load(ROOT / "scenes/planar/ball-on-stairs.json")
        return scene, lambda _, gravity: {"world.gravity.y": -9.8 * gravity}
    scene = benchmark_scene(name)
    return scene, functools.partial(varied, scene)


def _positions(path: jaxsim.Path, scene: jaxsim.Scene) -> jax.Array:
    return jnp.stack([path.body(name)["position"] for name in scene.bodies], axis=1)


def _motion(name: str, backend: str, steps: int) -> Callable:
    scene, values = _scene(name)

    def run(mass, gravity):
        start = scene.compile(values(mass, gravity), backend=backend)
        return _positions(jaxsim.rollout(*start, steps, min(steps, EARLY)), scene)[1:]

    return run


def _controller(backend: str) -> Callable:
    """The walker, under a 64-64 network that is asked every 10 steps."""
    scene, rng = shipped("walker"), np.random.default_rng(0)
    sizes = jax.eval_shape(lambda: jaxsim.observe(*scene.compile()).qvel).size, 64, 64
    shapes = zip(sizes, [*sizes[1:], len(scene.actuators)], strict=True)
    layers = [jnp.asarray(rng.normal(size=shape) / shape[0]) for shape in shapes]

    def policy(seen):
        return functools.reduce(lambda x, layer: jnp.tanh(x @ layer), layers, seen.qvel)

    def run(mass, gravity):
        start = scene.compile(varied(scene, mass, gravity), backend=backend)
        path = jaxsim.rollout(*start, STEPS, EARLY, policy, control_every=10)
        return _positions(path, scene)[1:]

    return run


def case(name: str, backend: str, steps: int = STEPS) -> Callable:
    """It gives every body's position after each `EARLY` steps."""
    return _controller(backend) if name == "controller" else _motion(name, backend, steps)


def gradient_case(name: str, backend: str) -> Callable:
    """It gives one row: the slopes of the sum of the positions after `EARLY` steps."""
    run = case(name, backend, EARLY)
    slopes = jax.grad(lambda *factors: run(*factors).sum(), (0, 1))
    return lambda mass, gravity: jnp.stack(slopes(mass, gravity))[None]
