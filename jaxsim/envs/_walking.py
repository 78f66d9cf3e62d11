"""`walking`: an environment for any quadruped."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np

from jaxsim._base.arguments import checked_step, numbers, one_of, positive_or_none, whole_number
from jaxsim._base.errors import SceneError
from jaxsim._base.files import user_path
from jaxsim._description import Actuator
from jaxsim._formats import limits
from jaxsim._math.spatial import Array
from jaxsim._model.types import Backend, Integrator, Options
from jaxsim._scene.scene import Scene, load, loaded_of
from jaxsim.envs._env import Env
from jaxsim.envs._ground import Ground, floor_level, rough_ground
from jaxsim.envs._legs import Leg, Skeleton
from jaxsim.envs._outfit import Outfit, is_mjcf, is_urdf, keyframe_poses, outfitted, with_floor
from jaxsim.envs._stance import Stance, find_stance
from jaxsim.envs._trot import Servos, Trot

Draw = Callable[[Array], Mapping[str, Any]]
_PACKAGE = Path(__file__).parent.parent
_SPEEDS = ("forward", "sideways", "turning")


def walking(
    scene: Scene | str | os.PathLike[str] | None = None,
    *,
    ground: Literal["flat", "rough"] = "flat",
    roughness: float = 0.15,
    forward: float | tuple[float, float] | None = None,
    sideways: float | tuple[float, float] | None = None,
    turning: float | tuple[float, float] | None = None,
    trunk: str | None = None,
    feet: Sequence[str] | None = None,
    pose: Mapping[str, float] | str | None = None,
    contacts: Literal["feet", "all"] = "feet",
    parameters: Mapping[str, tuple[Any, Any]] | Draw | None = None,
    control_every: int | None = None,
    episode_steps: int | None = 500,
    dt: float | None = None,
    backend: Backend = "auto",
    integrator: Integrator | None = None,
    iterations: int = Options.iterations,
) -> Env:
    """Make an `Env` that rewards a quadruped for trotting at a speed drawn for each episode.

    - **Action:** from -1 to 1 for each leg actuator, which moves its target by up to 0.5 rad about
      the standing pose, about 50 times a second.
    - **Observation:** the vertical, the velocity and the angular velocity in the trunk's axes;
      joint angles and rates; the last action; the command; and the gait's clock. All are scaled by
      the robot's size.
    - **Reward:** up to 0.5 for speed, 0.2 for turning and 0.3 for lifting diagonal feet in turn.
      Swaying, slipping, jerking and effort reduce it.
    - **End:** leaning by 45°, sinking half way, or kneeling; or after `episode_steps`.

    `env.scene` is the edited robot. A missing floor is added. Torque motors become position servos
    with the same torque limits, and gains that suit the robot's weight. Those of an arm hold it
    still. The arguments that are not listed here are those of `Env`.

    Args:
        scene: An MJCF or URDF robot that faces +X, or its path. The default is the example
            `scenes/mjcf/quadruped.xml`.
        ground: `"rough"` lays a height field around the origin, for MJCF robots only.
        roughness: The height of its bumps, as a share of the height of the hips.
        forward: The commanded speed in m/s, or a range of it. The default suits the robot's size.
        sideways: Likewise, to the left.
        turning: Likewise, to the left and in rad/s.
        trunk: The robot's free body, if the scene has several.
        feet: The four bodies that it walks on, if they are not found.
        pose: How it stands: angles in radians by joint, or a keyframe's name. The default is the
            start or a keyframe if that stands on bent legs, and otherwise a computed crouch.
        contacts: With `"feet"` nothing else of the robot collides, which is much faster but lets
            the legs pass through each other. `"all"` keeps the file's contacts.
        parameters: `{name: (low, high)}` to draw for each episode, or a function of a key.
    """
    one_of("ground", ground, ("flat", "rough"))
    one_of("contacts", contacts, ("feet", "all"))
    robot = Skeleton(scene := _read_scene(scene), trunk)
    if ground == "rough" and not is_mjcf(scene):
        raise robot.error('rough ground is a height field, which only MJCF has. Use ground="flat".')
    if (level := floor_level(robot.description)) is None:
        raise robot.error("it has no floor. Load it with floating=True.")
    body = robot.description.bodies[robot.trunk]
    if not (gravity := -float(body.gravity[2])) > 10 * np.abs(body.gravity[:2]).max():
        raise robot.error("walking needs gravity along -Z. Set it so.")

    legs = robot.legs(feet)
    if isinstance(pose, str) and is_mjcf(scene):
        (pose,) = keyframe_poses(robot, pose)
    stance = find_stance(robot, legs, pose, keyframe_poses(robot) if is_mjcf(scene) else [])
    tick = (stance.hips / gravity) ** 0.5
    weight = gravity * sum(float(robot.description.bodies[x].mass or 0) for x in robot.bodies)
    terrain = Ground(level)
    if ground == "rough" and (share := positive_or_none("roughness", roughness)):
        terrain = rough_ground(terrain.level, stance.hips, share)
    # On two legs, such a knee gives by about 0.2 rad.
    stiffness, soles = 1.5 * weight * stance.hips, stance.soles if contacts == "feet" else None
    scene = outfitted(robot, Outfit(terrain, soles, stiffness, 0.15 * tick * stiffness))

    step = float(scene.dt if dt is None else checked_step(dt))
    every = max(round(0.12 * tick / step), 1) if control_every is None else control_every
    pace = stance.hips / tick
    usual = (-0.3 * pace, 0.6 * pace), (-0.2 * pace, 0.2 * pace), (-0.17 / tick, 0.17 / tick)
    speeds = zip(_SPEEDS, (forward, sideways, turning), usual, strict=True)
    servos, holding, lagging = _find_servos(scene, robot, legs, stance)
    coordinates = scene.coordinates
    task = Trot(
        stance,
        terrain,
        servos,
        holding,
        {coordinates[id].qpos.start: x for id, x in stance.angles.items() if id in coordinates},
        lagging,
        coordinates[body.id],
        body.pose.rotation,
        tick,
        weight,
        np.array([_read_speed(*own) for own in speeds]).T,
        step * whole_number("control_every", every, 1),
    )
    return Env(
        scene,
        observation=task.observation,
        reward=task.reward,
        terminated=task.terminated,
        info=task.info,
        command=task.command,
        remember=task.remember,
        parameters=_read_ranges(scene, parameters),
        start=task.start,
        memory=task.memory,
        control_every=every,
        episode_steps=episode_steps,
        action_bounds=(-np.ones(len(servos.ids)), np.ones(len(servos.ids))),
        dt=dt,
        backend=backend,
        integrator=integrator,
        iterations=iterations,
    )


def _read_scene(given: Any) -> Scene:
    if given is None:  # A wheel has the scenes within the package, and a clone beside it.
        built = _PACKAGE / "_scenes"
        given = (built if built.is_dir() else _PACKAGE.parent / "scenes") / "mjcf" / "quadruped.xml"
    if isinstance(given, str | os.PathLike):
        with user_path(given).open("rb") as file:
            outer = re.search(rb"<(robot|mujoco)[\s>]", file.read(limits.XML_BYTES))
        given = load(given, floating=outer is not None and outer[1] == b"robot")
    if not isinstance(given, Scene):
        raise SceneError(f"walking takes a Scene or a path, not {given!r:.40}.")
    if not (is_mjcf(given) or is_urdf(given)):
        raise SceneError(f"{loaded_of(given).source}: walking takes an MJCF or a URDF robot.")
    lacks_floor = floor_level(loaded_of(given).description) is None
    return with_floor(given) if lacks_floor and is_mjcf(given) else given


def _read_speed(name: str, given: Any, usual: tuple[float, float]) -> np.ndarray:
    ends = numbers(usual if given is None else given, name)
    if ends.shape not in ((), (2,)) or not -np.inf < ends.flat[0] <= ends.flat[-1] < np.inf:
        raise SceneError(f"{name}: found {given!r:.40}. Give a speed, or (low, high).")
    return np.broadcast_to(ends, 2)


def _read_ranges(scene: Scene, given: Any) -> Draw | None:
    if not isinstance(given, Mapping):
        return given  # `Env` checks it.
    ranges = {}
    for name, own in given.items():
        loaded_of(scene).parameter(name)
        ranges[name] = ends = numbers(own, f"parameters: {name!r}")
        if ends.shape[:1] != (2,) or not (np.isfinite(ends).all() and (ends[0] <= ends[1]).all()):
            raise SceneError(f"parameters: {name!r} is {own!r:.40}. Give (low, high).")

    def draw(key: Array) -> dict[str, Array]:
        return {
            name: jax.random.uniform(jax.random.fold_in(key, place), low.shape, float, low, high)
            for place, (name, (low, high)) in enumerate(ranges.items())
        }

    return draw


def _law(actuator: Actuator) -> tuple[float, float, float] | None:
    """A servo's command for the angle 0, that for each further radian, and its stiffness."""
    if (motor := actuator.motor) is None:
        return (0.0, 1.0, float(actuator.stiffness or 0)) if actuator.mode == "position" else None
    gain, (bias, pull, _) = motor.gain[0], motor.bias
    if not (gain and pull < 0 and motor.dynamics != "integrator"):
        return None
    return -bias / gain, -pull * motor.gear / gain, -pull * motor.gear**2


def _find_servos(
    scene: Scene, robot: Skeleton, legs: Sequence[Leg], stance: Stance
) -> tuple[Servos, dict[str, float], np.ndarray | None]:
    """Those of the legs, the commands that hold the robot's others, and all the activations."""
    rows, holding, lagging = [], {}, []
    walks, coordinates = {joint for leg in legs for joint in leg.chain}, scene.coordinates
    for own in loaded_of(scene).description.actuators:
        joint = "" if own.joint is None else robot.joints[own.joint].id
        activation = own.motor and own.motor.activation
        if joint in stance.angles and (law := _law(own)):
            (zero, slope, stiffness), angle = law, stance.angles[joint]
            activation = command = float(zero + slope * angle)
            if own.joint in walks:
                qpos, qvel = (span.start for span in coordinates[joint])
                rows.append((own.id, qpos, qvel, angle, slope, command, stiffness))
            else:
                holding[own.id] = command
        elif own.joint in walks:
            remedy = "Make it a position servo or a torque motor."
            raise robot.error(f"the actuator {own.id!r} of a leg cannot hold an angle. {remedy}")
        if own.motor and own.motor.dynamics != "none":
            lagging.append(activation)
    ids, *columns = zip(*rows, strict=True)
    servos = Servos(list(ids), *map(np.array, columns))
    return servos, holding, np.array(lagging) if lagging else None
