"""Checkpoints of jobs and of states."""

import json
import resource
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxsim
from jaxsim import _checkpoints, _chunks
from jaxsim._batches import Part
from jaxsim._checkpoints import open_checkpoint
from jaxsim._digests import digest
from jaxsim._errors import SceneWarning

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "checkpoints"
CUBE = ROOT / "scenes" / "rig" / "cube.rig"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def same_bits(a, b):
    assert jax.tree.structure(a) == jax.tree.structure(b)
    for x, y in zip(jax.tree.leaves(a), jax.tree.leaves(b), strict=True):
        assert (x.dtype, x.shape, x.tobytes()) == (y.dtype, y.shape, y.tobytes())


def noise(runs):
    return np.sin(np.outer(runs, np.arange(1, 41)))


def job(folder, counts=(50,), size=10, before=lambda first: None, request=None):
    """Runs a job without physics, checks what it gives, and returns the runs that it computed."""
    computed, kept = [], []

    def compute(runs, real):
        before(runs[0])
        computed.extend(runs[:real])
        return {"run": runs, "a/é.x": noise(runs), "empty": np.zeros((len(runs), 0), bool)}

    def keep(part, start, arrays):
        runs = 1000 * part + start + np.arange(len(arrays["run"]))
        same_bits(arrays, {"run": runs, "a/é.x": noise(runs), "empty": noise(runs)[:, :0] > 0})
        kept.extend(runs)

    parts = [
        Part(count, lambda a, b, i=i: 1000 * i + np.arange(a, b), compute, lambda: size)
        for i, count in enumerate(counts)
    ]
    _chunks.run_job(parts, keep, request=request or {"until": 1}, checkpoint=folder)
    assert sorted(kept) == [1000 * i + run for i, n in enumerate(counts) for run in range(n)]
    return computed


def stop_at(run, error=KeyboardInterrupt):
    def before(first):
        if first == run:
            raise error

    return before


@pytest.fixture
def a_save_a_batch(monkeypatch):
    monkeypatch.setattr(_chunks, "CHUNK_SECONDS", 0)


def test_an_interrupted_job_says_how_to_resume_and_does_so_in_batches_of_another_size(tmp_path):
    with pytest.raises(KeyboardInterrupt, match=f"To resume from {tmp_path}, repeat"):
        job(tmp_path, (25, 50), before=stop_at(1020))
    assert job(tmp_path, (25, 50), size=7) == list(range(1020, 1050))
    assert job(tmp_path, (25, 50)) == []


def test_an_error_keeps_what_was_finished(tmp_path):
    with pytest.raises(ZeroDivisionError):
        job(tmp_path, before=stop_at(30, ZeroDivisionError))
    assert job(tmp_path) == list(range(30, 50))


def test_ctrl_c_does_not_wait_for_a_batch(tmp_path):
    release, returned = threading.Event(), []

    def before(first):
        if first == 20:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            returned.append(release.wait(60))

    with pytest.raises(KeyboardInterrupt, match="resume"):
        job(tmp_path, before=before)
    assert not returned
    release.set()
    assert job(tmp_path) == list(range(20, 50))


def test_a_killed_job_frees_its_lock_and_keeps_its_chunks(tmp_path):
    script = """
import sys, test_checkpoints as t
t._chunks.CHUNK_SECONDS = 0
t.job(sys.argv[1], before=lambda first: first == 30 and (print(flush=True), input()))
"""
    paths = f"import sys; sys.path[:0] = {[str(ROOT), str(ROOT / 'tests')]}"
    command = [sys.executable, "-c", paths + script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        with pytest.raises(jaxsim.SceneError, match="in use by another process"):
            job(tmp_path)
        process.kill()
    # The third chunk was being saved.
    assert job(tmp_path) in (list(range(20, 50)), list(range(30, 50)))


def test_a_save_that_was_not_committed_is_removed(tmp_path, a_save_a_batch):
    job(tmp_path)
    (tmp_path / "000005").rename(tmp_path / "000005.orbax-checkpoint-tmp")
    assert job(tmp_path) == list(range(40, 50))
    assert not list(tmp_path.glob("*tmp*"))


@pytest.mark.parametrize("damage", ["halved", "emptied", "flipped", "no metadata"])
def test_a_damaged_save_loses_only_its_own_runs(tmp_path, a_save_a_batch, damage):
    job(tmp_path)
    files = contents(tmp_path / "000003")
    largest = max(files, key=lambda path: len(files[path]))
    if damage == "flipped":
        data = bytearray(files[largest])
        data[len(data) // 2] ^= 1
        largest.write_bytes(data)
    elif damage == "no metadata":
        (tmp_path / "000003" / "_CHECKPOINT_METADATA").unlink()
    else:
        for path, data in files.items():
            path.write_bytes(data[: len(data) // 2 * (damage == "halved")])
    with pytest.warns(SceneWarning, match="000003 is damaged"):
        assert job(tmp_path) == list(range(20, 30))
    assert job(tmp_path) == []


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # Orbax's threads.
def test_a_write_that_fails_loses_no_save(tmp_path, a_save_a_batch):
    with pytest.raises(KeyboardInterrupt):
        job(tmp_path, (500,), before=stop_at(20))
    saved, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))  # A run takes 320 bytes.
    try:
        with pytest.raises(OSError, match=r"saved before is kept\. Make room"):
            job(tmp_path, (500,), size=100)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert saved.items() <= contents(tmp_path).items()
    assert job(tmp_path, (500,), size=500) == list(range(20, 500))


def test_a_folder_of_anything_else_is_refused_and_left_alone(tmp_path):
    def refused(folder, words, **options):
        before = contents(tmp_path)
        with pytest.raises(jaxsim.SceneError, match=words):
            job(folder, **options)
        assert contents(tmp_path) == before

    job(tmp_path / "sweep")
    refused(tmp_path / "sweep", "differs in until, dt", request={"until": 2, "dt": 1})
    assert job(tmp_path / "sweep", request={"until": 1.0, "dt": None}) == []
    refused(tmp_path, "holds files")
    refused(3, "Give the path of a folder")
    refused("", "Give the path of a folder")
    refused(manifest := tmp_path / "sweep" / "jaxsim.json", "is a file")
    with open_checkpoint(tmp_path / "fit", "fit", {}):
        refused(tmp_path / "fit", "holds a fit, not a sweep")
    with open_checkpoint(tmp_path / "sweep", "sweep", {"until": 1}):
        refused(tmp_path / "sweep", "in use")
    manifest.write_text(json.dumps({"version": _checkpoints.VERSION + 1}))
    refused(tmp_path / "sweep", "Upgrade")
    manifest.write_text("[")
    refused(tmp_path / "sweep", "damaged")


@pytest.mark.filterwarnings("ignore:.*they are stale")
def test_digests_tell_requests_apart():
    def scaled(factor):
        return lambda path: jnp.sum(path) * factor

    cube, world = jaxsim.load(CUBE), next((ROOT / "scenes" / "world").glob("*.json"))
    atwood = jaxsim.scenario("atwood")
    values = [cube, cube.replace({"cube.mass": 7}), jaxsim.load(world)]
    values += [jaxsim.load(world, rigid=True), atwood, jaxsim.scenario("atwood", m1=7)]
    values += [atwood.replace({"m1.mass": 7}), 2**60, 2**60 + 1, np.zeros((2, 3)), np.zeros((3, 2))]
    values += [scaled(1), scaled(2), lambda x: x + 1, lambda x: x + 2, lambda x: x - 2, jnp.sin]
    values += [jnp.cos, {"a": 1, "b": 2}, {"b": 2, "a": 1}, np.zeros((0, 2))]
    values += [scaled(jax.random.key(1)), scaled(jax.random.key(2))]
    values += [pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})]
    assert len(set(map(digest, values))) == len(values)
    assert digest(jaxsim.from_json(cube.to_json())) == digest(cube)
    assert digest(scaled(2)) == digest(scaled(2.0))


@pytest.fixture(scope="module")
def sliding():
    """A batch of cubes a few steps into a slide, and the function that takes those steps."""
    model, state = jaxsim.load(CUBE).compile()
    states = jax.tree.map(lambda x: jnp.broadcast_to(x, (2, 3, *x.shape)), state)
    speeds = jnp.zeros_like(states.velocity).at[..., -1, 0].set(jnp.arange(6.0).reshape(2, 3))
    states = jaxsim.State(**vars(states) | {"velocity": speeds})
    onward = jax.jit(jax.vmap(jax.vmap(lambda s: jaxsim.rollout(model, s, 300, 300).state)))
    return onward(states), onward


def test_a_saved_batch_resumes_bit_for_bit_with_its_warm_starts(tmp_path, sliding):
    states, onward = sliding
    jaxsim.save_state(tmp_path, onward(states))
    jaxsim.save_state(tmp_path, states)
    assert [path.name for path in tmp_path.glob("0*")] == ["000002"]
    same_bits(jaxsim.load_state(tmp_path), states)
    same_bits(jaxsim.load_state(tmp_path, jaxsim.load(CUBE).initial_state()), states)
    same_bits(onward(jaxsim.load_state(tmp_path)), onward(states))
    memory = states.memory._replace(loads=jax.tree.map(jnp.zeros_like, states.memory.loads))
    cold = onward(jaxsim.State(**vars(states) | {"memory": memory}))
    assert not np.array_equal(cold.position, onward(states).position)


@pytest.mark.parametrize("path", sorted(ROOT.glob("scenes/rig/*.rig")), ids=lambda path: path.stem)
def test_any_scenes_state_keeps_its_structure(tmp_path, x64, path):
    jaxsim.save_state(tmp_path, state := jaxsim.load(path).initial_state())
    same_bits(jaxsim.load_state(tmp_path), state)


def test_a_state_from_before_the_engine_remembered_a_field_takes_it_from_the_scene(tmp_path):
    first = jaxsim.load(CUBE).initial_state()
    jaxsim.save_state(tmp_path, states := jax.tree.map(lambda x: jnp.stack([x, x]), first))
    with open_checkpoint(tmp_path, "saved state", {}) as store:
        arrays = store.latest()
        arrays["memory.retired"] = arrays.pop("memory.reported")
        store.replace(arrays)
    with pytest.raises(jaxsim.SceneError, match="initial_state"):
        jaxsim.load_state(tmp_path)
    with pytest.warns(SceneWarning, match="reported will start afresh"):
        same_bits(jaxsim.load_state(tmp_path, first), states)


def test_mistakes_with_states_are_named(tmp_path):
    cube = jaxsim.load(CUBE)
    with pytest.raises(jaxsim.SceneError, match="no state is saved"):
        jaxsim.load_state(tmp_path / "absent")
    with pytest.raises(jaxsim.SceneError, match="Give a State"):
        jaxsim.save_state(tmp_path, cube)
    with pytest.raises(jaxsim.SceneError, match="outside jit"):
        jax.jit(lambda state: jaxsim.save_state(tmp_path, state))(cube.initial_state())
    assert not list(tmp_path.iterdir())
    with jax.enable_x64(True):
        jaxsim.save_state(tmp_path, cube.initial_state())
        with pytest.raises(jaxsim.SceneError, match="of another scene"):
            jaxsim.load_state(tmp_path, jaxsim.scenario("projectile").initial_state())
    with pytest.warns(SceneWarning, match="rounded to float32"):
        jaxsim.load_state(tmp_path)


def stored(kind):
    versions = [f"v{number + 1}" for number in range(_checkpoints.VERSION)]
    return pytest.mark.parametrize("folder", [STORED / v / kind for v in versions], ids=versions)


@stored("sweep")
def test_a_sweep_that_an_earlier_release_left_half_done_resumes(tmp_path, monkeypatch, folder):
    speeds, computed, run_batch = np.arange(12.0), [], _chunks.run_batch

    def counted(*arguments):
        computed.extend((results := run_batch(*arguments))["status"])
        return results

    monkeypatch.setattr(_chunks, "run_batch", counted)
    shutil.copytree(folder, copy := tmp_path / "copy")
    ball, values = jaxsim.load(STORED / "ball.json"), {"ball.velocity.x": speeds}
    table = jaxsim.sweep(ball, values, until=1.0, outputs=["ball.position"], checkpoint=copy)
    assert len(computed) == 4
    # Leapfrog is exact under constant gravity.
    np.testing.assert_allclose(table["ball.position"], [(x, 15) for x in speeds], rtol=1e-12)
    with pytest.raises(jaxsim.SceneError, match="differs in scenes"):
        heavier = ball.replace({"ball.mass": 3})
        jaxsim.sweep(heavier, values, until=1.0, outputs=["ball.position"], checkpoint=copy)


@stored("state")
def test_states_from_an_earlier_release_open(x64, folder):
    """If `Memory` changes, keep this true: fill in or rename what version 1 lacks."""
    for like in (None, jaxsim.load(STORED / "ball.json").initial_state()):
        states = jaxsim.load_state(folder, like)
        np.testing.assert_allclose(states.position[:, -1], [(0, 15), (3, 15)], rtol=1e-12)
        np.testing.assert_allclose(states.velocity[:, -1], [(0, -10), (3, -10)], rtol=1e-12)
        assert states.memory.steps.tolist() == [100, 100]
