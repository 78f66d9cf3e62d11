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


def solid():
    return jaxsim.load(FOLDER / "solid.rig")


def flat():
    return jaxsim.load(FOLDER / "flat.json")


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


def _write_sweep(folder):
    here = chunks._here
    with (
        mock.patch("jaxsim._sweep.batching._batch_size", lambda *_: 2),
        mock.patch.object(chunks, "_here", lambda *job: _first(here(*job), SAVED_RUNS // 2)),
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


if __name__ == "__main__":
    version = FOLDER / f"v{checkpoints.VERSION}"
    (version / "state").mkdir(parents=True)
    _write_sweep(version / "sweep")
    _write_results(version / "results")
    _write_states(version / "state" / "solid", solid())
    _write_states(version / "state" / "flat", flat())
    # Orbax's note holds only the path that was written to.
    for path in [*version.rglob("commit_success.txt"), *version.rglob(".lock")]:
        path.unlink()
