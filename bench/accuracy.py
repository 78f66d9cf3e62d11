"""One accuracy figure for each benchmark scene, from the motion of either engine."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# Where MuJoCo puts the walker's torso after 1 s with stiff contacts and a small step.
WALKER_TORSO = np.array([0.0198, 0.4505, 0.0])


class Motion(NamedTuple):
    """The moving bodies of one run at every step, in the order of the file."""

    position: np.ndarray  # (steps, bodies, 3)
    axes: np.ndarray  # (steps, bodies, 3, 3), columns.
    energy: np.ndarray  # (steps,)


class Figure(NamedTuple):
    label: str
    seconds: float
    limit: float
    measure: Callable[[Motion], float]


def energy_error(motion: Motion) -> float:
    drop_energy = 9.81 * (0.25 + 0.75)  # Two 1 kg links, from level to hanging.
    return 100 * np.abs(motion.energy - motion.energy[0]).max() / drop_energy


def joint_gap(motion: Motion) -> float:
    half_link = 0.25 * motion.axes[..., 0]
    inner, outer = motion.position - half_link, motion.position + half_link
    held_by = np.concatenate([np.zeros_like(outer[:, :1]), outer[:, :-1]], axis=1)
    return 1e3 * np.linalg.norm(inner - held_by, axis=-1).max()


def sinking(motion: Motion) -> float:
    """How far the lowest body, 0.1 m from centre to face, has ended up below the floor."""
    return 1e3 * max(0.0, 0.1 - motion.position[-1, :, 1].min())


def drift(motion: Motion) -> float:
    return 1e3 * np.linalg.norm(motion.position - motion.position[0], axis=-1).max()


def torso_error(motion: Motion) -> float:
    return 1e3 * np.linalg.norm(motion.position[-1, 0] - WALKER_TORSO)


FIGURES = {
    "chain2": Figure("energy error in 20 s, % of drop", 20, 0.1, energy_error),
    "chain8": Figure("widest joint gap in 10 s, mm", 10, 1, joint_gap),
    "cube": Figure("sinking at rest, mm", 3, 0.5, sinking),
    "stack5": Figure("drift in 10 s, mm", 10, 1, drift),
    "balls27": Figure("sinking after 3 s, mm", 3, 0.5, sinking),
    "walker": Figure("torso off reference at 1 s, mm", 1, 3, torso_error),
}


def motion_of(scene, seconds: float, **options) -> Motion:
    """Run a jaxsim scene whose only fixed body is its first."""
    run = scene.run(seconds, **options)
    assert run.status == "ok", run.status
    bodies = [run.body(name) for name in scene.bodies[1:]]
    position, rotation = (np.stack([b[key] for b in bodies], 1) for key in ("position", "rotation"))
    vector, scalar = rotation[..., None, :3], rotation[..., None, 3:]
    twice = 2 * np.cross(vector, np.eye(3))
    axes = np.eye(3) + scalar * twice + np.cross(vector, twice)
    energy = run.energy()
    return Motion(position, axes.swapaxes(-1, -2), energy["kinetic"] + energy["potential"])
