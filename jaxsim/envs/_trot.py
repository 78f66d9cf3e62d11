"""The task of trotting at a commanded speed, as the functions of an `Env`.

They read only `qpos`, `qvel` and frames, which any simulator has. Lengths count in the height of
the hips, times in that of a fall from there, and forces in the weight, so any robot scores alike.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array
from jaxsim._model.coordinates import Span
from jaxsim._model.types import Model, State
from jaxsim._runtime.engine import observe
from jaxsim._runtime.placing import place
from jaxsim._runtime.results import Observation
from jaxsim.envs._ground import Ground
from jaxsim.envs._records import Transition
from jaxsim.envs._stance import Point, Stance

_SWING = 0.5  # rad that an action of 1 moves a joint's target by.
_STRIDE = 2.8  # The period of the gait, over √(hips / gravity).
_LIFT = 0.25  # Of a foot in mid-swing, over the height of the hips.
_JITTER = 0.1  # rad, of each joint at the start.


class Servos(NamedTuple):
    """One entry for each actuator that an action moves."""

    ids: list[str]
    qpos: np.ndarray
    qvel: np.ndarray
    rest: np.ndarray  # rad, as it stands.
    slope: np.ndarray  # Of the command that holds an angle.
    command: np.ndarray  # That holds `rest`.
    stiffness: np.ndarray  # N m/rad


class _Trunk(NamedTuple):
    """Vectors are in its axes: forward, left and up as it stands."""

    up: Array  # (3,) unit
    velocity: Array  # (3,) m/s
    spin: Array  # (3,) rad/s
    height: Array  # Above the ground, less that as it stands, over the height of the hips.


def _motion(seen: Observation, points: Sequence[Point]) -> tuple[Array, Array]:
    """Their positions (n, 3) and velocities (n, 3)."""
    positions, velocities = [], []
    for point in points:
        frame = seen.frame(point.body)
        arm = spatial.rotate(frame["rotation"], jnp.asarray(point.place, float))
        positions.append(frame["position"] + arm)
        velocities.append(frame["velocity"] + spatial.cross(frame["angular_velocity"], arm))
    return jnp.stack(positions), jnp.stack(velocities)


def _squared(x: Array) -> Array:
    return jnp.sum(x * x)


@dataclasses.dataclass(frozen=True, eq=False)
class Trot:
    stance: Stance
    ground: Ground
    servos: Servos
    holding: dict[str, float]  # The commands of the robot's other servos, such as an arm's.
    posed: dict[int, float]  # The stance, by row of `qpos`.
    lagging: np.ndarray | None  # The activations as it stands, if any actuator has one.
    trunk: Span
    upright: np.ndarray  # (4,) the trunk's rotation as it stands and faces +X.
    tick: float  # s, √(hips / gravity).
    weight: float  # N
    speeds: np.ndarray  # (2, 3) the least and the greatest command.
    dt: float  # s between actions.

    def start(self, model: Model, state: State, key: Array) -> State:
        """Standing, but for some jitter, and facing any way."""
        of_joints, of_place = jax.random.split(key)
        jitter = jax.random.uniform(of_joints, self.servos.rest.shape, float, -_JITTER, _JITTER)
        x, y, heading = jax.random.uniform(of_place, (3,), float, -1, 1)
        turn = spatial.about(spatial.z_axis(), np.pi * heading)
        spot = jnp.stack([x, y, 0]) * self.ground.half / 4
        feet = jnp.stack([spot + spatial.rotate(turn, foot) for foot in self.stance.places])
        # The jitter lowers a foot by up to this.
        lift = self.ground.height(feet).max() + self.stance.height + _JITTER * self.stance.hips
        rotation = jnp.roll(spatial.compose(turn, self.upright), 1)
        seen = observe(model, state)
        qpos = seen.qpos.at[np.array(list(self.posed))].set(np.array(list(self.posed.values())))
        qpos = qpos.at[self.servos.qpos].set(self.servos.rest + jitter)
        qpos = qpos.at[self.trunk.qpos].set(jnp.concatenate([spot.at[2].set(lift), rotation]))
        return place(model, state, qpos, np.zeros(seen.qvel.shape), self.lagging)

    def memory(self, key: Array) -> dict[str, Array]:
        command = jax.random.uniform(key, (3,), float, *self.speeds)
        return {"command": command, "action": jnp.zeros(len(self.servos.ids))}

    def remember(self, move: Transition) -> dict[str, Array]:
        return {"command": move.memory["command"], "action": jnp.clip(move.action, -1, 1)}

    def command(self, move: Transition) -> dict[str, Array]:
        servos = self.servos
        commands = servos.command + servos.slope * _SWING * jnp.clip(move.action, -1, 1)
        return self.holding | dict(zip(servos.ids, commands, strict=True))

    def _trunk(self, seen: Observation) -> _Trunk:
        pose, rates = seen.qpos[self.trunk.qpos], seen.qvel[self.trunk.qvel]
        back = spatial.compose(self.upright, spatial.inverse(jnp.roll(pose[3:], -1)))
        up, velocity = (spatial.rotate(back, x) for x in (spatial.z_axis(), rates[:3]))
        height = pose[2] - self.ground.height(pose[None, :3])[0] - self.stance.height
        spin = spatial.rotate(self.upright, rates[3:])
        return _Trunk(up, velocity, spin, height / self.stance.hips)

    def _phase(self, move: Transition) -> Array:
        return move.steps * (2 * np.pi * self.dt / (_STRIDE * self.tick))

    def observation(self, move: Transition) -> Array:
        trunk, servos, phase = self._trunk(move.seen), self.servos, self._phase(move)
        pace = self.stance.hips / self.tick
        parts = [
            trunk.up,
            trunk.velocity / pace,
            trunk.spin * self.tick,
            move.seen.qpos[servos.qpos] - servos.rest,
            move.seen.qvel[servos.qvel] * self.tick,
            move.memory["action"],
            move.memory["command"] / np.array([pace, pace, 1 / self.tick]),
            jnp.stack([jnp.sin(phase), jnp.cos(phase)]),
        ]
        return jnp.concatenate(parts)

    def _misses(self, move: Transition) -> tuple[Array, Array]:
        """Of the command: (2,) m/s along the ground, and rad/s of turning."""
        trunk, command = self._trunk(move.seen), move.memory["command"]
        return trunk.velocity[:2] - command[:2], trunk.spin[2] - command[2]

    def info(self, move: Transition) -> dict[str, Array]:
        speed, turning = self._misses(move)
        return {"speed_error": spatial.norm(speed), "turning_error": jnp.abs(turning)}

    def reward(self, move: Transition) -> Array:
        """From 0 to 1. It is never negative, or falling would pay."""
        hips, servos, trunk = self.stance.hips, self.servos, self._trunk(move.seen)
        pace, (speed, turning) = hips / self.tick, self._misses(move)
        feet, velocities = _motion(move.seen, self.stance.feet)
        lifts = (feet[:, 2] - self.ground.height(feet) - self.stance.places[:, 2]) / hips
        # The feet of one diagonal swing while those of the other stand.
        corners = self.stance.places[:, :2] - self.stance.places[:, :2].mean(axis=0)
        swings = np.sign(corners.prod(axis=1)) * jnp.sin(self._phase(move))
        stumble = _squared(jnp.maximum(lifts, 0) / _LIFT - jnp.maximum(swings, 0))
        action, angles = jnp.clip(move.action, -1, 1), move.seen.qpos[servos.qpos] - servos.rest
        torques = servos.stiffness * (_SWING * action - angles) / (self.weight * hips)
        gains = (
            0.5 * jnp.exp(-_squared(speed / (0.2 * pace)))
            + 0.2 * jnp.exp(-((turning * self.tick / 0.1) ** 2))
            + 0.3 * jnp.exp(-stumble / 0.5)
        )
        costs = (
            2.0 * _squared(trunk.up[:2])
            + 2.0 * trunk.height**2
            + 0.5 * (trunk.velocity[2] / pace) ** 2
            + 0.3 * _squared(trunk.spin[:2] * self.tick)
            + 0.1 * _squared(jnp.where(swings[:, None] < 0, velocities[:, :2] / pace, 0))
            + 0.1 * jnp.mean((action - move.memory["action"]) ** 2)
            + 0.3 * jnp.mean(angles**2)
            + 0.1 * jnp.mean(torques**2)
        )
        return gains * jnp.exp(-costs)

    def terminated(self, move: Transition) -> Array:
        """It leans by 45°, has sunk half way, or kneels."""
        trunk, (knees, _) = self._trunk(move.seen), _motion(move.seen, self.stance.knees)
        kneels = (knees[:, 2] < self.ground.height(knees)).any()
        return (trunk.up[2] < 0.5**0.5) | (trunk.height < -0.5) | kneels
