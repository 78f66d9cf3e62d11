"""A batched, differentiable rigid-body simulator.

Start with `load` or `scenario`, which give a `Scene`. Then `Scene.run` simulates it once, `sweep`
simulates many variants of it, and `fit` estimates its parameters from measurements. For use under
`jax.jit`, `vmap` and `grad`, `Scene.compile` gives a `Model` and a `State` for the pure functions
`step`, `observe`, `rollout` and `place`.

Parameters and saved files use the file's own units. Results and controls are in SI units and
radians. The names in `__all__` are public, and anything with a leading underscore may change.
"""

from jaxsim import envs, mechanics, world
from jaxsim._base.errors import SceneError, SceneWarning
from jaxsim._data import Recording
from jaxsim._fit import Fit, fit
from jaxsim._jobs.saved_states import load_state, save_state
from jaxsim._model.types import Model, State, Status
from jaxsim._runtime.controllers import Controller
from jaxsim._runtime.engine import observe, rollout, step
from jaxsim._runtime.placing import place
from jaxsim._runtime.results import Observation, Path
from jaxsim._scenarios import catalogue
from jaxsim._scene.run import Run, grid, overlay
from jaxsim._scene.scene import Scene, from_dict, from_json, load, scenario
from jaxsim._scene.stack import stack
from jaxsim._sweep import sweep

__all__ = [
    "Controller",
    "Fit",
    "Model",
    "Observation",
    "Path",
    "Recording",
    "Run",
    "Scene",
    "SceneError",
    "SceneWarning",
    "State",
    "Status",
    "catalogue",
    "envs",
    "fit",
    "from_dict",
    "from_json",
    "grid",
    "load",
    "load_state",
    "mechanics",
    "observe",
    "overlay",
    "place",
    "rollout",
    "save_state",
    "scenario",
    "stack",
    "step",
    "sweep",
    "world",
]
