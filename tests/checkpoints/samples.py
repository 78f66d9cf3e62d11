"""The calls that made the stored checkpoints and results. They and their scenes must not change.

`python -m tests.checkpoints.samples` writes the folder of a new version of the format.
"""

import contextlib
import itertools
from pathlib import Path
from unittest import mock

import jax
import numpy as np

import jaxsim
from jaxsim._jobs import checkpoints, chunks

FOLDER = Path(__file__).parent
SPEEDS = np.arange(6.0)
SAVED_RUNS = 10
ENDINGS = (".csv", ".parquet", ".nc")
WHEEL_SPEEDS = np.array([30.0, -40.0, 35.0, 45.0])  # rad/s
ROBOT_STEPS, SAVED_ROBOT_RUNS = 500, 2


def solid():
    return jaxsim.load(FOLDER / "solid.rig")


def flat():
    return jaxsim.load(FOLDER / "flat.json")


def hopper():
    """It tumbles high above its floor, and no joint reaches a limit within a second."""
    drives = {"pitch": {"stiffness": 0.5, "damping": 0.01, "target": 0.2, "maxSpeed": None}}
    robot = jaxsim.load(FOLDER / "hopper.urdf", floating=True, drives=drives)
    start = {"base.position.z": 10, "base.velocity.x": 1, "base.angularVelocityDegrees.z": 40}
    start |= {"roll.velocity": 0.5, "pitch.position": -0.2, "knee.velocity": 0.05}
    return robot.replace(start | {"axle.velocity": WHEEL_SPEEDS[0]})


def hopper_sweep(folder):
    robot = hopper()
    values = {"axle.velocity": WHEEL_SPEEDS}
    return jaxsim.sweep(robot, values, ROBOT_STEPS * robot.dt, checkpoint=folder)


def reach(path):
    return path.body("ball")["position"][-1, 0]


def sweep(folder):
    outputs = ["ball.position", "ball.angle", "axle.position", "thread.broken"]
    values, measure = {"ball.velocity.x": SPEEDS}, {"reach": reach}
    return jaxsim.sweep([solid(), flat()], values, 1.0, outputs, measure=measure, checkpoint=folder)


def draws(folder, out=None):
    """A scenario and a file, with the default outputs, drawn values and trajectories."""
    scenes = {"=throw": jaxsim.scenario("projectile", angle=30)}
    scenes["solid"] = jaxsim.from_json((FOLDER / "solid.rig").read_text())  # Without its path.
    drawn = {"samples": 2, "ranges": {"ball.velocity.x": (1, 2)}, "sampler": "latin", "seed": 5}
    options = {"record_every": 50, "dt": 0.01, "checkpoint": folder, "out": out}
    return jaxsim.sweep(scenes, {"ball.mass": [1, -1]}, 0.5, **drawn, **options)


def _write_results(folder):
    for ending in ENDINGS:
        draws(folder / "checkpoint", folder / f"draws{ending}")


def _write_unfinished(sweep, folder, saved_runs):
    here = chunks._here
    with (
        mock.patch("jaxsim._sweep.batching._batch_size", lambda *_: 2),
        mock.patch.object(chunks, "_here", lambda *job: _first(here(*job), saved_runs // 2)),
        contextlib.suppress(KeyboardInterrupt),
    ):
        sweep(folder)


def _first(batches, count):
    yield from itertools.islice(batches, count)
    raise KeyboardInterrupt


def _write_states(folder, scene):
    def after_a_second(speed):
        return jaxsim.rollout(*scene.compile({"ball.velocity.x": speed}), 100, 100).state

    with jax.enable_x64(True):
        jaxsim.save_state(folder, jax.vmap(after_a_second)(np.array([0.0, 3.0])))


def _write_robot(folder):
    robot = hopper()

    def in_flight(speed):
        start = robot.compile({"axle.velocity": speed})
        return jaxsim.rollout(*start, ROBOT_STEPS, ROBOT_STEPS).state

    with jax.enable_x64(True):
        jaxsim.save_state(folder / "state", jax.vmap(in_flight)(WHEEL_SPEEDS[:2]))
    robot.run(ROBOT_STEPS * robot.dt).final.save(folder / "later.rig")
    _write_unfinished(hopper_sweep, folder / "sweep", SAVED_ROBOT_RUNS)


if __name__ == "__main__":
    version = FOLDER / f"v{checkpoints.VERSION}"
    (version / "state").mkdir(parents=True)
    _write_unfinished(sweep, version / "sweep", SAVED_RUNS)
    _write_robot(version / "robot")
    _write_results(version / "results")
    _write_states(version / "state" / "solid", solid())
    _write_states(version / "state" / "flat", flat())
    # Orbax's note holds only the path that was written to.
    for path in [*version.rglob("commit_success.txt"), *version.rglob(".lock")]:
        path.unlink()
