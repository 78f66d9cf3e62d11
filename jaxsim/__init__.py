"""A batched, differentiable rigid-body simulator. The names below are the whole interface."""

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
from jaxsim._scene.run import Run, overlay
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
