"""Cube tosses: fit contact on every second one, then replay the rest from their first state.

Both engines are fitted in the same way. The cube has the published edge, mass and inertia, under
9.81 m/s², and the step is a seventh of a sample, 0.97 ms. Windows of 15 samples start from their
first row's recorded pose and velocity. The residuals are the displacement in half edges and the
rotation vector in radians, under `soft_l1` with the scale 0.05. SciPy's bounded least squares
searches from a guess and 7 drawn starts. No setting was adjusted to the results.

The data are used as published, with their flaws. Lengths read about 2 % short, so the cube rests
1.2 mm inside the table. Velocities are filtered backward differences, and lag by half a sample.
"""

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
DT = 1 / RATE / STEPS
WINDOW = 15  # Samples.
STARTS = 8
POSITION, ROTATION = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
VELOCITY, SPIN = ("vx", "vy", "vz"), ("wx", "wy", "wz")  # The spin is in the body's frame.
WEIGHTS = {POSITION: 2 / EDGE, ROTATION: 1.0}  # A turn counts as the motion of a face's centre.
LOSS, LOSS_SCALE = "soft_l1", 0.05
RANGES = {"cube.friction": (0.05, 0.6), "cube.restitution": (0, 0.6)}
PUBLISHED = {"cube.friction": 0.18, "cube.restitution": 0.125}  # With the data.


def _world_spin(toss: jaxsim.Recording) -> np.ndarray:
    rotation, spin = (np.column_stack([toss[name] for name in own]) for own in (ROTATION, SPIN))
    return np.degrees(Rotation.from_quat(rotation).apply(spin))


def _fit(scene: jaxsim.Scene, files: list[Path], parameters: dict, **options) -> jaxsim.Fit:
    initial = {"cube.position": POSITION, "cube.rotation": ROTATION, "cube.velocity": VELOCITY}
    initial["cube.angularVelocityDegrees"] = _world_spin
    recordings = [jaxsim.Recording(file, initial) for file in files]
    columns = {POSITION: "cube.position", ROTATION: "cube.rotation"}
    return jaxsim.fit(scene, recordings, parameters, columns, dt=DT, **options)


def replay(scene: jaxsim.Scene, files: list[Path]) -> list[np.ndarray]:
    """(rows, 6) for each whole toss: the error as a displacement, then as a rotation vector."""
    return [own.to_numpy() for _, own in _fit(scene, files, {}).residuals.groupby("recording")]


def errors(residuals: list[np.ndarray]) -> np.ndarray:
    """(tosses, 2): the mean distance in % of the edge and the mean angle in degrees."""
    means = [np.linalg.norm(own.reshape(-1, 2, 3), axis=2).mean(axis=0) for own in residuals]
    return np.array(means) * [100 / EDGE, 180 / np.pi]


def _spread(label: str, scores: np.ndarray, is_of_mean: bool = False) -> Figure:
    """The mean, and the standard deviation over tosses or else the mean's standard error."""
    spread = scores.std(axis=0, ddof=1) / (np.sqrt(len(scores)) if is_of_mean else 1)
    position, angle = map("{:.1f} ± {:.1f}".format, scores.mean(axis=0), spread)
    return Figure(label, f"{position} %, {angle}°")


def tosses(folder: Path) -> Iterator[Figure]:
    from bench.measured import cube_mujoco  # The other cases run without MuJoCo.

    files = sorted(folder.glob("toss-*.csv"))
    fitted, unseen = files[::2], files[1::2]
    scene = jaxsim.load(SCENES / "tossed-cube.rig")
    options = {"window": WINDOW / RATE, "starts": STARTS, "weights": WEIGHTS}
    fit = _fit(scene, fitted, RANGES, loss=LOSS, loss_scale=LOSS_SCALE, **options)
    for name, value in fit.values.items():
        yield Figure(name, f"{value:.3f}")
    yield _spread(f"the {len(fitted)} fitted tosses", errors(replay(fit.scene, fitted)))
    ours = errors(replay(fit.scene, unseen))
    yield _spread(f"the {len(unseen)} others", ours)
    yield at_most("their position error", ours[:, 0].mean(), 15, "% of the edge")
    yield at_most("their rotation error", ours[:, 1].mean(), 20, "degrees")
    yield _spread("the others, before the fit", errors(replay(scene, unseen)))
    published = scene.replace(PUBLISHED)
    yield _spread("the others, with the published values", errors(replay(published, unseen)))

    tables = [pandas.read_csv(file) for file in files]
    windows = [  # The very rows that jaxsim's had.
        tables[::2][toss].set_index("t").reindex(own.index.get_level_values("t"), method="nearest")
        for (toss, _), own in fit.residuals.groupby(["recording", "window"])
    ]
    weights = np.repeat(list(WEIGHTS.values()), 3)
    values = cube_mujoco.Cube(windows, DT, STEPS).fit(weights, STARTS, LOSS, LOSS_SCALE)
    for name, value in zip(cube_mujoco.RANGES, values, strict=True):
        yield Figure(f"MuJoCo: {name}", f"{value:.3g}")
    theirs = errors(cube_mujoco.Cube(tables, DT, STEPS).residuals(values))
    yield _spread("MuJoCo: the fitted tosses", theirs[::2])
    yield _spread("MuJoCo: the others", theirs[1::2])
    yield _spread("MuJoCo's less jaxsim's, ± standard error", theirs[1::2] - ours, is_of_mean=True)
