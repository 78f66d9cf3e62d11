"""Checkpoints of jobs and of states."""

import json
import logging
import re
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
import xarray
from checkpoints import samples
from rigs import close

import jaxsim
from jaxsim._base import releases
from jaxsim._base.errors import SceneWarning
from jaxsim._jobs import checkpoints, chunks
from jaxsim._jobs.batches import Part
from jaxsim._jobs.checkpoints import open_checkpoint
from jaxsim._jobs.digests import digest

ROOT = Path(__file__).parents[2]
STORED = samples.FOLDER
CUBE = ROOT / "scenes" / "rig" / "cube.rig"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def same_bits(a, b):
    assert jax.tree.structure(a) == jax.tree.structure(b)
    for x, y in zip(jax.tree.leaves(a), jax.tree.leaves(b), strict=True):
        assert (x.dtype, x.shape, x.tobytes()) == (y.dtype, y.shape, y.tobytes())


def noise(runs):
    return np.sin(np.outer(runs, np.arange(1, 41)))


def job(folder, groups=((0,),), runs=50, size=10, before=lambda first: None, request=None):
    """Runs a job without physics, checks what it gives, and returns the runs that it computed."""
    computed, kept = [], []

    def results(numbers):
        wave = noise(numbers)
        return {"run": numbers, "a/é.x": wave, "twice": 2 * wave, "empty": wave[:, :0] > 0}

    def compute(numbers, real):
        before(numbers[0])
        computed.extend(numbers[:real])
        return results(numbers)

    def keep(piece):
        numbers = 1000 * piece.scene + piece.start + np.arange(len(piece.arrays["run"]))
        same_bits(piece.arrays, results(numbers))
        kept.extend(numbers)

    def part(scenes):
        numbers = np.add.outer(1000 * np.array(scenes), np.arange(runs)).ravel()
        return Part(
            scenes, runs, lambda a, b: numbers[a:b], compute, lambda: size, lambda _, x: x, str
        )

    with open_checkpoint(folder, "sweep", request or {"until": 1}) as store:
        chunks.run_parts(list(map(part, groups)), keep, store, None)
    assert sorted(kept) == [1000 * i + run for i in sorted(sum(groups, ())) for run in range(runs)]
    return computed


def stop_at(run, error=KeyboardInterrupt):
    def before(first):
        if first == run:
            raise error

    return before


@pytest.fixture
def a_save_a_batch(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 0)


def test_an_interrupted_job_says_how_to_resume_and_does_so_in_other_batches_and_groups(tmp_path):
    with pytest.raises(KeyboardInterrupt, match=f"To resume from {tmp_path}, repeat"):
        job(tmp_path, ((0, 2), (1,)), 25, before=stop_at(2015))
    assert job(tmp_path, ((0, 1, 2),), 25, size=7) == [*range(1000, 1025), *range(2015, 2025)]
    assert job(tmp_path, ((2,), (0,), (1,)), 25) == []


def test_resuming_under_another_release_warns(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(releases, "release", lambda *_: "0.1")
    job("~/saves")
    monkeypatch.setattr(releases, "release", lambda *_: "0.2")
    with pytest.warns(SceneWarning, match=r"begun by jaxsim 0\.1, and this is 0\.2"):
        assert job(tmp_path / "saves") == []


def test_a_checkpoint_leaves_logging_unconfigured(tmp_path, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    job(tmp_path), job(tmp_path)
    assert not logging.root.handlers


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
t.chunks.CHUNK_BYTES = 0
t.job(sys.argv[1], before=lambda first: first == 30 and (print(flush=True), input()))
"""
    paths = f"import sys; sys.path[:0] = {[str(Path(__file__).parent), *sys.path]}"
    command = [sys.executable, "-c", paths + script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        with pytest.raises(jaxsim.SceneError, match="in use by another process"):
            job(tmp_path)
        process.kill()
    assert job(tmp_path) == list(range(30, 50))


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
        job(tmp_path, runs=500, before=stop_at(20))
    saved, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))  # A run takes 320 bytes.
    try:
        with pytest.raises(OSError, match=r"saved before is kept\. Make room"):
            job(tmp_path, runs=500, size=100)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert saved.items() <= contents(tmp_path).items()
    assert job(tmp_path, runs=500, size=500) == list(range(20, 500))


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
    manifest.write_text(json.dumps({"version": checkpoints.VERSION + 1}))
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
    robot = jaxsim.load(ROOT / "scenes" / "urdf" / "cartpole.urdf")
    values += [robot, jaxsim.from_dict(robot.to_dict())]
    assert len(set(map(digest, values))) == len(values)
    assert digest(jaxsim.from_json(cube.to_json())) == digest(cube)
    masses = [
        jaxsim.from_json(re.sub(r'"mass": [\d.]+', f'"mass": {x}', cube.to_json()))
        for x in (7, 7.0)
    ]
    assert digest(masses[0]) == digest(masses[1]) != digest(cube)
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
        arrays["memory.retired"] = arrays.pop("memory.unconverged")
        store.replace(arrays)
    with pytest.raises(jaxsim.SceneError, match="initial_state"):
        jaxsim.load_state(tmp_path)
    with pytest.warns(SceneWarning, match="unconverged will start afresh"):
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


TURNING = 0.09**2  # A step turns the wheel by 0.09 rad, to second order.


def stored(kind):
    versions = [f"v{number + 1}" for number in range(checkpoints.VERSION)]
    return pytest.mark.parametrize("folder", [STORED / v / kind for v in versions], ids=versions)


@stored("sweep")
def test_a_sweep_that_an_earlier_release_left_half_done_resumes(tmp_path, monkeypatch, folder):
    computed, run_batch = [], chunks.run_batch

    def counted(*arguments):
        computed.extend((results := run_batch(*arguments))["status"])
        return results

    monkeypatch.setattr(chunks, "run_batch", counted)
    table = samples.sweep(shutil.copytree(folder, tmp_path / "copy"))
    assert len(computed) == 2 * len(samples.SPEEDS) - samples.SAVED_RUNS
    solid, flat = table.isel(scene=0), table.isel(scene=1)
    assert not solid.drop_vars("ball.angle").isnull().any().to_dataarray().any()
    close(solid["axle.position"], 9, rtol=TURNING)
    assert solid["thread.broken"].all()
    # The floor is smooth, and leapfrog is exact under constant gravity.
    close(table["reach"], samples.SPEEDS, 1e-9)
    close(flat["ball.position"][:, 1], 15, 1e-12)


@stored("results")
def test_an_earlier_releases_results_keep_their_layout_and_their_provenance_repeats_them(
    tmp_path, monkeypatch, folder
):
    """If the default outputs grow, resuming must redo the saved runs that lack the new ones."""
    monkeypatch.delattr(chunks, "run_batch")  # So the numbers are the stored ones.
    saves = shutil.copytree(folder / "checkpoint", tmp_path / "saves")
    for ending in samples.ENDINGS:
        table = samples.draws(saves, tmp_path / f"draws{ending}")
    assert table.attrs["outcome"] == "4 ok, 4 invalid parameter"
    close(table["ball.position"][:, 0, :, 1, 0], [table["ball.velocity.x"] / 2] * 2, 1e-9)

    def read(folder):
        parquet = pd.read_parquet(folder / "draws.parquet")
        netcdf = xarray.load_dataset(folder / "draws.nc")
        notes = json.loads((folder / "draws.csv.json").read_text())
        assert notes == parquet.attrs
        assert notes["provenance"] == json.loads(netcdf.attrs.pop("provenance"))
        return (folder / "draws.csv").read_text(), parquet, netcdf, notes

    old, new = read(folder), read(tmp_path)
    assert (old[0], old[3]["units"]) == (new[0], new[3]["units"])
    pd.testing.assert_frame_equal(old[1], new[1], check_dtype=False)  # Text varies with pandas.
    xarray.testing.assert_identical(old[2], new[2])

    record = old[3]["provenance"]
    assert record["format"] == 1 and record.keys() <= new[3]["provenance"].keys()
    throw, solid = record["scenes"].values()
    scenes = {"=throw": jaxsim.scenario(throw["scenario"]).replace(throw["values"])}
    scenes["solid"] = jaxsim.from_dict(solid["document"], rigid=solid["rigid"])
    assert jaxsim.sweep(scenes, **record["arguments"], checkpoint=saves).equals(table)


@stored("state")
@pytest.mark.filterwarnings("error::jaxsim.SceneWarning")
def test_states_from_an_earlier_release_open_whole_and_carry_on(x64, folder):
    """If `State` changes, have `load_state` translate the stored arrays, so that this holds."""
    model, first = samples.solid().compile()
    carry_on = jax.vmap(lambda state: jaxsim.rollout(model, state, 100, 100))
    path = carry_on(jaxsim.load_state(folder / "solid"))
    same_bits(path.state, carry_on(jaxsim.load_state(folder / "solid", first)).state)
    times, speeds = np.array([1, 2]), np.array([[0], [3]])
    close(path.t, times, 1e-12)
    close(path.body("ball")["position"][..., 0], speeds * times, 1e-9)
    close(path.body("ball")["position"][..., 1], 0.1, 1e-3)  # It rests on the floor.
    close(path.joint("axle")["position"], 9 * times, rtol=TURNING)  # Whole turns are remembered.
    assert path.joint("thread")["broken"].all()
    close(np.diff(path.body("bob")["velocity"][..., 1]), -10, 1e-9)
    close(path.sensor("ball")["acceleration"][..., 1], 10, 1e-3)

    model, first = samples.flat().compile()
    carry_on = jax.vmap(lambda state: jaxsim.rollout(model, state, 50, 50).state)
    later = carry_on(jaxsim.load_state(folder / "flat"))
    same_bits(later, carry_on(jaxsim.load_state(folder / "flat", first)))
    close(later.position[:, -1], [(0, 8.75), (4.5, 8.75)], 1e-12)
    close(later.velocity[:, -1], [(0, -15), (3, -15)], 1e-12)


def test_the_stored_checkpoints_hold_no_path_of_the_machine_that_wrote_them():
    texts = [path for name in ("*.json", "*.txt", "_*") for path in STORED.glob(f"v*/**/{name}")]
    assert len(texts) > 5
    assert not [path for path in texts if re.search(r"""(^|["'\s])(/|\w:\\)\w""", path.read_text())]
