"""Forked processes. Whether JAX has started is for good, hence a subprocess."""

import concurrent.futures
import functools
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from rigs import ROOT, G, close

import jaxsim

pytestmark = pytest.mark.long

FILE = ROOT / "scenes" / "rig" / "mallet.rig"
PATIENCE = 300  # Seconds after which a hang is taken for one, so that the suite goes on.


def fall(scene):
    signal.alarm(PATIENCE)
    return scene.run(0.1).body("ball")["velocity"][-1, 1]


def attempt(call):
    signal.alarm(PATIENCE)
    call()


def forks():
    fork, falling = multiprocessing.get_context("fork"), jaxsim.scenario("free-fall")
    scene = jaxsim.load(FILE).replace({"pivot.position": -20})
    with fork.Pool(1) as pool:  # Loading has not started JAX.
        close(pool.apply_async(fall, [falling]).get(PATIENCE), -0.1 * G, 1e-3)

    run, (model, state) = falling.run(0.1), scene.compile()
    path, folder = jaxsim.rollout(*falling.compile(), 1), tempfile.TemporaryDirectory()
    calls = [
        (scene.run, 0.1),
        (scene.compile,),
        (jaxsim.stack, [scene]),
        (jaxsim.sweep, scene, {"mallet.mass": [1, 2]}, 0.1),
        (jaxsim.fit, falling, {"t": [0, 1], "ball.position.y": [0, 1]}, {}),
        (jaxsim.step, model, state),
        (jaxsim.observe, model, state),
        (jaxsim.place, model, state),
        (jaxsim.rollout, model, state, 10),
        (jaxsim.save_state, folder.name, state),
        (jaxsim.load_state, folder.name),
        (path.body, "ball"),
    ]
    with fork.Pool(1) as pool:
        for call in calls:
            with pytest.raises(RuntimeError, match="'spawn'"):
                pool.apply_async(attempt, [functools.partial(*call)]).get(PATIENCE)
        # What needs no JAX goes on working.
        assert pool.apply_async(jaxsim.load, [FILE]).get(PATIENCE).bodies == scene.bodies
        seen = pool.apply_async(run.body, ["ball"]).get(PATIENCE)
        np.testing.assert_equal(seen, run.body("ball"))
    with concurrent.futures.ProcessPoolExecutor(1, fork) as executor:
        assert "'spawn'" in str(executor.submit(fall, falling).exception(PATIENCE))
    if not (child := os.fork()):
        try:
            fall(falling)
        finally:
            os._exit(7 if "'spawn'" in str(sys.exception()) else 1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7

    with multiprocessing.get_context("spawn").Pool(1) as pool:  # The remedy, and the parent.
        assert pool.apply_async(fall, [falling]).get(PATIENCE) == fall(falling)
    folder.cleanup()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")
def test_a_fork_works_before_jax_has_started_and_afterwards_names_spawn():
    paths = os.pathsep.join(map(str, [ROOT, ROOT / "tests" / "support"]))
    done = subprocess.run(
        [sys.executable, __file__], env=os.environ | {"PYTHONPATH": paths}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


if __name__ == "__main__":
    forks()
