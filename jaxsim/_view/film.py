"""The frames of a run that are shown, or the one frame of a scene that has not run."""

from __future__ import annotations

from typing import NamedTuple

import jax
import numpy as np
from scipy.spatial.transform import Rotation

from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.run_record import RunRecord
from jaxsim._physics.reports.readings import Readings


class Film(NamedTuple):
    scene: LoadedScene
    position: np.ndarray  # (F, N, D) of the centres of mass. NaN once a run has broken down.
    rotation: np.ndarray  # (F, N, D, D)
    t: np.ndarray  # (F,)
    rope_slack: np.ndarray  # (F, segments)
    joint_broken: np.ndarray  # (F, J)
    contact_force: np.ndarray | None = None  # (F, N, D) N of all contacts on each body, in a run.
    contacts: tuple[np.ndarray, ...] | None = None  # As `contacts_of` gives them, if known.

    def points(self, body: int, local: np.ndarray) -> np.ndarray:
        """(F, P, D) in the world, of the points (P, D) of a body."""
        turned = local @ self.rotation[:, body].swapaxes(-1, -2)
        return self.position[:, body, None] + turned

    def first_points(self, body: int, local: np.ndarray) -> np.ndarray:
        """(P, D) in the first frame alone. A mesh's points in every frame would take gigabytes."""
        return np.asarray(self.position[0, body] + local @ self.rotation[0, body].T)

    def point(self, body: int, local: np.ndarray) -> np.ndarray:
        return self.points(body, np.asarray(local)[None])[:, 0]


def matrices(rotation: np.ndarray) -> np.ndarray:
    """Of any number of rotations, in the plane or in space."""
    if rotation.shape[-1] == 3:
        cos, sin = rotation[..., 0], rotation[..., 1]
        return np.stack([np.stack([cos, -sin], -1), np.stack([sin, cos], -1)], -2)
    size = abs(rotation).sum(axis=-1, keepdims=True)
    usable = np.where((size > 0.5) & (size < 4), rotation, [0, 0, 0, 1])
    flat = Rotation.from_quat(usable.reshape(-1, 4)).as_matrix()
    return flat.reshape(*rotation.shape[:-1], 3, 3)


def times_of(run: RunRecord) -> np.ndarray:
    """Those of the samples, and of the last step if that is not one."""
    return np.append(run.t, [run.time_end] * bool(run.time_end > run.t[-1])).astype(float)


def spread(t: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced times among `t`, with its first and last."""
    stride = -(-(len(t) - 1) // (most - 1)) or 1
    return np.append(t[:-1:stride], t[-1])


def readings_at(run: RunRecord, t: np.ndarray) -> Readings:
    """Those of the samples nearest to these times."""
    own = times_of(run)
    rows = np.searchsorted((own[1:] + own[:-1]) / 2, t)
    beyond = rows >= len(run.t)

    def pick(samples: np.ndarray, last: np.ndarray) -> np.ndarray:
        picked = samples[np.where(beyond, 0, rows)].astype(float)
        picked[beyond] = last
        # What is left fits in the single precision that a page stores.
        return np.where(abs(picked) < 1e36, picked, np.nan)

    return jax.tree.map(pick, run.samples, run.last)


def film_of(run: RunRecord, t: np.ndarray) -> Film:
    seen = readings_at(run, t)
    rotation, broken = matrices(seen.rotation), seen.joint_broken > 0
    touch = seen.force[:, :, np.isin(run.topology.force_kinds, ("normal", "friction"))].sum(axis=2)
    return Film(run.scene, seen.position, rotation, seen.time, seen.rope_slack, broken, touch)


def still_of(scene: LoadedScene) -> Film:
    """The scene as it starts, which takes no compilation."""
    state, description = scene.built.state, scene.description
    slack = []
    for rope in description.ropes:
        slack += [0.0] * (rope.segments - 1) + [rope.slack]
    rotation, broken = matrices(state.rotation[None]), state.memory.broken[None]
    return Film(scene, state.position[None], rotation, np.zeros(1), np.array([slack]), broken)
