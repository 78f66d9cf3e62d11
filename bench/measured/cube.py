"""Cube tosses: fit contact on every second one, then replay the rest from their first state."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas
from scipy.spatial.transform import Rotation

import jaxsim
from bench.measured import SCENES, Figure, at_most

EDGE = 0.1048  # m
RATE = 148  # Samples a second.
STEPS = 7  # For each sample.
WINDOW = 15  # Samples.
STARTS = 8
POSITION, ROTATION = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
VELOCITY, SPIN = ("vx", "vy", "vz"), ("wx", "wy", "wz")  # The spin is in the body's frame.
WEIGHTS = {POSITION: 2 / EDGE, ROTATION: 1.0}  # A turn counts as the motion of a face's centre.
LOSS = {"loss": "soft_l1", "loss_scale": 0.05}


def _world_spin(toss: jaxsim.Recording) -> np.ndarray:
    rotation, spin = (np.column_stack([toss[name] for name in own]) for own in (ROTATION, SPIN))
    return np.degrees(Rotation.from_quat(rotation).apply(spin))


def _fit(scene: jaxsim.Scene, files: list[Path], parameters: dict, **options) -> jaxsim.Fit:
    initial = {"cube.position": POSITION, "cube.rotation": ROTATION, "cube.velocity": VELOCITY}
    initial["cube.angularVelocityDegrees"] = _world_spin
    recordings = [jaxsim.Recording(file, initial) for file in files]
    columns = {POSITION: "cube.position", ROTATION: "cube.rotation"}
    return jaxsim.fit(scene, recordings, parameters, columns, dt=1 / RATE / STEPS, **options)


def errors(residuals: list[np.ndarray]) -> np.ndarray:
    """(tosses, 2): the mean distance in % of the edge and the mean angle in degrees.

    Each toss's residuals are (rows, 6): a displacement, then a rotation vector.
    """
    means = [np.linalg.norm(own.reshape(-1, 2, 3), axis=2).mean(axis=0) for own in residuals]
    return np.array(means) * [100 / EDGE, 180 / np.pi]


def replay(scene: jaxsim.Scene, files: list[Path]) -> np.ndarray:
    residuals = _fit(scene, files, {}).residuals
    return errors([own.to_numpy() for _, own in residuals.groupby("recording")])


def _spread(label: str, scores: np.ndarray) -> Figure:
    (position, angle), (position_spread, angle_spread) = scores.mean(axis=0), scores.std(axis=0)
    text = f"{position:.1f} ± {position_spread:.1f} %, {angle:.1f} ± {angle_spread:.1f}°"
    return Figure(label, text)


def tosses(folder: Path) -> Iterator[Figure]:
    files = sorted(folder.glob("toss-*.csv"))
    fitted, unseen = files[::2], files[1::2]
    fit = _fit(
        jaxsim.load(SCENES / "tossed-cube.rig"),
        fitted,
        {"cube.friction": (0.05, 0.6), "cube.restitution": (0, 0.6)},
        window=WINDOW / RATE,
        starts=STARTS,
        weights=WEIGHTS,
        **LOSS,
    )
    for name, value in fit.values.items():
        yield Figure(name, f"{value:.3f}")
    yield _spread(f"replay of the {len(fitted)} fitted tosses", replay(fit.scene, fitted))
