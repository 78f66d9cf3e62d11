"""`make`: one of Gymnasium's tasks by name, with its options checked and its model found."""

from __future__ import annotations

import dataclasses
import os
import pathlib
import re
import typing
import warnings
from numbers import Real
from typing import Any

import numpy as np

from jaxsim._base.arguments import whole_number
from jaxsim._base.errors import SceneError, SceneWarning, import_extra, suggest
from jaxsim._scene.scene import Scene, from_dict, load, loaded_of
from jaxsim.envs._env import Env
from jaxsim.envs._mujoco_arrays import as_placed
from jaxsim.envs._rules import TASKS, Range, Rules

_OF_ENV = ("parameters", "backend", "dt", "integrator", "iterations")
_OF_PICTURES = ("render_mode", "default_camera_config", "camera_id", "camera_name")
# MuJoCo's own defaults. Left unstated they would be rigid, and a step of Walker2d would differ from
# Gymnasium's by four tenths of its motion instead of a hundredth.
_SOFT = """<default><geom solref="0.02 1"/><pair solref="0.02 1"/>
<joint solreflimit="0.02 1"/><tendon solreflimit="0.02 1"/></default>"""


def make(name: str, *, rigid: bool = False, **options: Any) -> Env:
    """Make one of Gymnasium's MuJoCo tasks as a pure `Env`, on the model that Gymnasium installs.

    The starts have Gymnasium's distribution, but a seed draws other numbers, and the first
    quaternion is normalised. Gymnasium's `xpos`, centre of mass, `cinert`, `cvel`, `cfrc_ext` and
    tendons are left over from within its last substep. Here they belong to the observed `qpos` and
    `qvel`. `cfrc_ext` holds contact forces alone, as means over one substep.

    Args:
        name: `InvertedPendulum-v5`, `Hopper-v5`, `Walker2d-v5`, `HalfCheetah-v5`, `Ant-v5` or
            `Humanoid-v5`.
        rigid: Make contacts and limits rigid unless the file states their softness, as `load` does.
            By default they are soft, as in MuJoCo.
        **options: The task's own keyword arguments, `max_episode_steps`, and these of `Env`:
            `parameters`, `backend`, `dt`, `integrator` and `iterations`.
    """
    if not (isinstance(name, str) and name in TASKS):
        raise SceneError(f"no task named {name!r:.40}. {suggest(name, TASKS)}")
    passed_on = {key: options.pop(key) for key in _OF_ENV if key in options}
    rules = _read_rules(name, options)
    scene = _read_scene(name, rules, _read_option("rigid", rigid, bool))
    built = loaded_of(scene).built
    first = as_placed(built.model, built.state).qpos
    env: Env = Env(
        scene,
        observation=rules.observation,
        reward=lambda move: sum(rules.terms(move, env.dt).values()),
        terminated=rules.terminated,
        info=lambda move: rules.progress(move, env.dt, first) | rules.terms(move, env.dt),
        start=rules.start,
        control_every=rules.frame_skip,
        episode_steps=rules.max_episode_steps,
        **passed_on,
    )
    return env


def _read_rules(name: str, options: dict[str, Any]) -> Rules:
    for key in _OF_PICTURES:
        if options.pop(key, None) is not None:
            raise SceneError(f"{name}: {key}: an environment draws no pictures. Leave it out.")
    own, kinds = TASKS[name], typing.get_type_hints(TASKS[name])
    known = [field.name for field in dataclasses.fields(own)]
    if unknown := [key for key in options if key not in known]:
        choices = [*known, "rigid", *_OF_ENV]
        raise SceneError(f"{name} has no option {unknown[0]!r}. {suggest(unknown[0], choices)}")
    return own(**{key: _read_option(key, x, kinds[key]) for key, x in options.items()})


def _read_option(key: str, value: Any, kind: Any) -> Any:
    def require(is_valid: Any, remedy: str) -> None:
        if not is_valid:
            raise SceneError(f"{key}: found {value!r:.40}. Give {remedy}.")

    if kind is bool:
        require(isinstance(value, bool | np.bool_), "True or False")
        return bool(value)
    if kind is float:
        require(isinstance(value, Real) and np.isfinite(float(value)), "a finite number")
        return float(value)
    if kind == Range:
        ends = list(value) if isinstance(value, tuple | list) or np.ndim(value) == 1 else []
        is_pair = len(ends) == 2 and all(isinstance(end, Real) for end in ends)
        require(is_pair and ends[0] <= ends[1], "(low, high), with low at most high")
        return tuple(map(float, ends))
    if key == "xml_file":
        require(isinstance(value, str | os.PathLike), "the path of an MJCF file")
        return value
    if key == "main_body" and isinstance(value, str):
        return value
    if key == "max_episode_steps" and isinstance(value, int | None) and value in (None, -1):
        return None if value else Rules.max_episode_steps  # Gymnasium's words: -1 is no limit.
    return whole_number(key, value, 1)


def _read_scene(name: str, rules: Rules, rigid: bool) -> Scene:
    # Importing the package that holds the models would need MuJoCo.
    package = pathlib.Path(import_extra("gymnasium", "gymnasium", name).__file__).parent
    models = {file.name: file for file in (package / "envs/mujoco/assets").glob("*.xml")}
    # What is amiss in a rigid model, such as a start beyond a limit, may not be once it is soft.
    with warnings.catch_warnings(action=None if rigid else "ignore", category=SceneWarning):
        scene = load(models.get(str(rules.xml_file), rules.xml_file))
    if not loaded_of(scene).description.is_inelastic:
        raise SceneError(f"xml_file: {rules.xml_file} is not an MJCF model. Give one.")
    count = max((span.qpos.stop for span in scene.coordinates.values()), default=0)
    if count < rules.fewest_positions:
        raise SceneError(
            f"xml_file: {name} reads {rules.fewest_positions} numbers of qpos, and "
            f"{rules.xml_file} has {count}. Give a model whose first joints are like the task's."
        )
    return scene if rigid else _softened(scene)


def _softened(scene: Scene) -> Scene:
    """The file's own defaults follow these, and so override them."""
    document = scene.to_dict()
    text = re.sub(r"<mujoco\b[^>]*>", lambda tag: tag[0] + _SOFT, document["mujoco"], count=1)
    return from_dict(document | {"mujoco": text})
