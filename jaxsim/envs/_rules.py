"""The rules of six of Gymnasium's MuJoCo tasks. Each field is an option, under Gymnasium's name."""

from __future__ import annotations

import dataclasses
import os
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._math.spatial import Array, norm
from jaxsim._model.types import Model, State
from jaxsim._runtime.placing import place
from jaxsim._runtime.results import Observation, parts_of
from jaxsim.envs import _mujoco_arrays as arrays
from jaxsim.envs._records import Transition

Range = tuple[float, float]
Terms = dict[str, Array]


def _inside(values: Array, limits: Range) -> Array:
    return ((limits[0] < values) & (values < limits[1])).all()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rules:
    """The methods are the arguments of `Env` that have their names."""

    xml_file: str | os.PathLike[str]
    frame_skip: int = 5
    max_episode_steps: int | None = 1000
    reset_noise_scale: float = 0.01

    has_normal_speeds: ClassVar[bool] = False  # At the start. All other noise is uniform.
    fewest_positions: ClassVar[int] = 2  # Of `qpos`, which the rules read by their places.

    def start(self, model: Model, state: State, key: Array) -> State:
        seen, scale = arrays.as_placed(model, state), self.reset_noise_scale
        (qpos, qvel), keys = (seen.qpos, seen.qvel), jax.random.split(key)
        offsets = jax.random.uniform(keys[0], qpos.shape, minval=-1)
        if self.has_normal_speeds:
            speeds = jax.random.normal(keys[1], qvel.shape)
        else:
            speeds = jax.random.uniform(keys[1], qvel.shape, minval=-1)
        return place(model, state, qpos + scale * offsets, qvel + scale * speeds)

    def observation(self, move: Transition) -> Array:
        raise NotImplementedError

    def terminated(self, move: Transition) -> Array | bool:
        return False

    def terms(self, move: Transition, dt: float) -> Terms:
        """The parts of the reward, by their keys in the info. An action lasts `dt` seconds."""
        raise NotImplementedError

    def progress(self, move: Transition, dt: float, first: np.ndarray) -> Terms:
        """The rest of the info. `first` is the file's own `qpos`."""
        return {}


@dataclasses.dataclass(frozen=True, kw_only=True)
class InvertedPendulum(Rules):
    xml_file: str | os.PathLike[str] = "inverted_pendulum.xml"
    frame_skip: int = 2

    def observation(self, move: Transition) -> Array:
        return jnp.concatenate([move.seen.qpos, move.seen.qvel])

    def terminated(self, move: Transition) -> Array:
        return abs(move.seen.qpos[1]) > 0.2  # rad

    def terms(self, move: Transition, dt: float) -> Terms:
        return {"reward_survive": jnp.where(self.terminated(move), 0, 1)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Runner(Rules):
    """It earns its speed along X, less a cost of its actions."""

    forward_reward_weight: float = 1.0
    ctrl_cost_weight: float = 0.1
    exclude_current_positions_from_observation: bool = True

    axes: ClassVar[str] = "x"  # Of the ground, with which `qpos` begins.
    fastest_shown: ClassVar[float] = np.inf  # m/s or rad/s

    def where(self, seen: Observation) -> Array:
        """The point whose speed counts."""
        return seen.qpos

    def speeds(self, move: Transition, dt: float) -> Terms:
        moved = self.where(move.seen) - self.where(move.before)
        return {f"{axis}_velocity": moved[i] / dt for i, axis in enumerate(self.axes)}

    def further(self, move: Transition) -> list[Array]:
        """What is observed after `qpos` and `qvel`."""
        return []

    def observation(self, move: Transition) -> Array:
        hidden = len(self.axes) * self.exclude_current_positions_from_observation
        qvel = jnp.clip(move.seen.qvel, -self.fastest_shown, self.fastest_shown)
        return jnp.concatenate([move.seen.qpos[hidden:], qvel, *map(jnp.ravel, self.further(move))])

    def terms(self, move: Transition, dt: float) -> Terms:
        return {
            "reward_forward": self.forward_reward_weight * self.speeds(move, dt)["x_velocity"],
            "reward_ctrl": -self.ctrl_cost_weight * jnp.square(move.action).sum(),
        }

    def progress(self, move: Transition, dt: float, first: np.ndarray) -> Terms:
        qpos = move.seen.qpos
        places = {f"{axis}_position": qpos[i] for i, axis in enumerate(self.axes)}
        return places | self.speeds(move, dt)


@dataclasses.dataclass(frozen=True, kw_only=True)
class HalfCheetah(_Runner):
    xml_file: str | os.PathLike[str] = "half_cheetah.xml"
    reset_noise_scale: float = 0.1

    has_normal_speeds = True


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Faller(_Runner):
    """It also earns for each step that it stays up."""

    healthy_reward: float = 1.0
    healthy_z_range: Range
    terminate_when_unhealthy: bool = True

    fewest_positions = 3

    def is_healthy(self, seen: Observation) -> Array:
        return _inside(seen.qpos[len(self.axes)], self.healthy_z_range)

    def terminated(self, move: Transition) -> Array:
        return ~self.is_healthy(move.seen) & self.terminate_when_unhealthy

    def terms(self, move: Transition, dt: float) -> Terms:
        earned = jnp.where(self.is_healthy(move.seen), self.healthy_reward, 0.0)
        return super().terms(move, dt) | {"reward_survive": earned}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Walker2d(_Faller):
    xml_file: str | os.PathLike[str] = "walker2d_v5.xml"
    frame_skip: int = 4
    reset_noise_scale: float = 0.005
    ctrl_cost_weight: float = 0.001
    healthy_z_range: Range = (0.8, 2.0)
    healthy_angle_range: Range = (-1.0, 1.0)

    fastest_shown = 10.0

    def is_healthy(self, seen: Observation) -> Array:
        return super().is_healthy(seen) & _inside(seen.qpos[2], self.healthy_angle_range)

    def progress(self, move: Transition, dt: float, first: np.ndarray) -> Terms:
        risen = move.seen.qpos[1] - float(first[1])
        return super().progress(move, dt, first) | {"z_distance_from_origin": risen}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hopper(Walker2d):
    xml_file: str | os.PathLike[str] = "hopper.xml"
    healthy_z_range: Range = (0.7, np.inf)
    healthy_angle_range: Range = (-0.2, 0.2)
    healthy_state_range: Range = (-100.0, 100.0)

    def is_healthy(self, seen: Observation) -> Array:
        state = jnp.concatenate([seen.qpos[2:], seen.qvel])
        return super().is_healthy(seen) & _inside(state, self.healthy_state_range)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Roamer(_Faller):
    """It has a free body, and pays for its contacts."""

    contact_cost_weight: float
    include_cfrc_ext_in_observation: bool = True

    axes = "xy"

    def contacts(self, move: Transition) -> Array:
        """Gymnasium finds them only after a step, so an episode starts with zeros."""
        return jnp.where(move.steps > 0, arrays.cfrc_ext(move.seen), 0)

    def contact_cost(self, move: Transition) -> Array:
        return self.contact_cost_weight * jnp.square(self.contacts(move)).sum()

    def further(self, move: Transition) -> list[Array]:
        return [self.contacts(move)] if self.include_cfrc_ext_in_observation else []

    def terms(self, move: Transition, dt: float) -> Terms:
        return super().terms(move, dt) | {"reward_contact": -self.contact_cost(move)}

    def progress(self, move: Transition, dt: float, first: np.ndarray) -> Terms:
        distance = norm(move.seen.qpos[:2])
        return super().progress(move, dt, first) | {"distance_from_origin": distance}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Ant(_Roamer):
    xml_file: str | os.PathLike[str] = "ant.xml"
    reset_noise_scale: float = 0.1
    ctrl_cost_weight: float = 0.5
    contact_cost_weight: float = 5e-4
    contact_force_range: Range = (-1.0, 1.0)
    healthy_z_range: Range = (0.2, 1.0)
    main_body: int | str = 1

    has_normal_speeds = True

    def where(self, seen: Observation) -> Array:
        body, bodies = self.main_body, list(filter(None, parts_of(seen)[0].bodies))
        if not isinstance(body, str):
            if body > len(bodies):
                raise SceneError(f"main_body: found {body}. Give a name, or 1 to {len(bodies)}.")
            body = bodies[body - 1]  # MuJoCo's body 0 is the world.
        return seen.frame(body)["position"]

    def is_healthy(self, seen: Observation) -> Array:
        (low, high), height = self.healthy_z_range, seen.qpos[2]
        return (low <= height) & (height <= high)  # Only this task's range includes its ends.

    def contacts(self, move: Transition) -> Array:
        return jnp.clip(super().contacts(move), *self.contact_force_range)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Humanoid(_Roamer):
    xml_file: str | os.PathLike[str] = "humanoid.xml"
    forward_reward_weight: float = 1.25
    contact_cost_weight: float = 5e-7
    contact_cost_range: Range = (-np.inf, 10.0)
    healthy_reward: float = 5.0
    healthy_z_range: Range = (1.0, 2.0)
    include_cinert_in_observation: bool = True
    include_cvel_in_observation: bool = True
    include_qfrc_actuator_in_observation: bool = True

    def where(self, seen: Observation) -> Array:
        return arrays.centre_of_mass(seen)

    def contact_cost(self, move: Transition) -> Array:
        return jnp.clip(super().contact_cost(move), *self.contact_cost_range)

    def further(self, move: Transition) -> list[Array]:
        found = [arrays.cinert(move.seen)] if self.include_cinert_in_observation else []
        found += [arrays.cvel(move.seen)] if self.include_cvel_in_observation else []
        if self.include_qfrc_actuator_in_observation:
            found.append(arrays.qfrc_actuator(move.seen)[6:])  # Not the free body's.
        return found + super().further(move)

    def progress(self, move: Transition, dt: float, first: np.ndarray) -> Terms:
        tendons = [move.seen.tendon(name) for name in parts_of(move.seen)[0].tendons]
        return super().progress(move, dt, first) | {
            f"tendon_{key}": jnp.array([own[key] for own in tendons], float)
            for key in ("length", "velocity")
        }


TASKS: dict[str, type[Rules]] = {
    f"{own.__name__}-v5": own
    for own in (InvertedPendulum, Hopper, Walker2d, HalfCheetah, Ant, Humanoid)
}
