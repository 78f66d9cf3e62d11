"""Real scenes and whole jobs on a stand-in for a GPU."""

import json
import os
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray
from numpy.testing import assert_array_equal as same
from rigs import ROOT, shipped
from stand_in_gpu import NAME, StandIn, on_the_cpu, standing_in

import jaxsim
from jaxsim._compiler.gpu import devices, driver, toolkit
from jaxsim._jobs import clients, placement
from jaxsim._runtime import kernels

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("error::jaxsim.SceneWarning")]

MANY = devices.SCENES_PER_CORE
RUNS = 2 * MANY


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setenv("JAXSIM_THREADS", "2")
    with standing_in() as gpu:
        yield gpu


@pytest.fixture
def any_job_is_long(monkeypatch):
    monkeypatch.setattr(placement, "_LEAST_SECONDS", 0.0)


def swings(runs=RUNS, **options):
    lengths = {"length": np.linspace(0.5, 2, runs)}
    return jaxsim.sweep(jaxsim.scenario("simple-pendulum"), lengths, 0.02, **options)


def as_on_the_cpu(table, **options):
    with on_the_cpu():
        xarray.testing.assert_equal(table, swings(table["status"].size, **options))
    return table.attrs["device"]


def test_a_sweep_goes_to_the_gpu_only_if_it_is_both_wide_and_long(gpu, monkeypatch, capsys):
    assert swings().attrs["device"] == "cpu"
    monkeypatch.setattr(placement, "_LEAST_SECONDS", 0.0)
    assert swings(RUNS - 1, progress=True).attrs["device"] == "cpu"
    assert not gpu.assemblies and "runs on cpu (100%)" in capsys.readouterr().err
    assert as_on_the_cpu(swings(progress=True)) == NAME
    assert gpu.launches[-1].scenes == RUNS and f"runs on {NAME} (100%)" in capsys.readouterr().err
    assert as_on_the_cpu(swings(3, backend="fused")) == NAME


@pytest.mark.parametrize(
    ("steps", "runs", "is_launched"), [(99, MANY, True), (100, RUNS - 1, False), (100, RUNS, True)]
)
def test_a_long_rollout_needs_runs_for_every_core_to_go_there(gpu, steps, runs, is_launched):
    with on_the_cpu():
        start = jaxsim.scenario("simple-pendulum").compile()
    starts = jax.tree.map(lambda x: np.broadcast_to(x, (runs, *x.shape)), start)
    jax.block_until_ready(jax.vmap(lambda x: jaxsim.rollout(*x, steps, steps).state)(starts))
    assert bool(gpu.launches) == is_launched


def test_a_pile_stays_on_a_cpu_of_four_cores(gpu, any_job_is_long, monkeypatch):
    assert devices.gains(4 * MANY, is_long=True, diverges=True)
    monkeypatch.setenv("JAXSIM_THREADS", "4")
    assert devices.gains(4 * MANY, is_long=True, diverges=False)
    pile, masses = shipped("balls27"), np.linspace(1, 2, 4 * MANY)
    name = f"{pile.bodies[1]}.mass"
    assert jaxsim.sweep(pile, {name: masses}, 2 * pile.dt).attrs["device"] == "cpu"
    steps = jax.vmap(lambda mass: jaxsim.step(*pile.compile({name: mass})).position)
    assert np.isfinite(steps(masses)).all() and not gpu.assemblies


def test_a_sweeps_batches_fit_the_free_memory_and_its_files_name_the_gpu(
    gpu, any_job_is_long, tmp_path
):
    start = jaxsim.scenario("simple-pendulum").compile()
    run_bytes = 2 * sum(x.nbytes for x in jax.tree.leaves(start))  # At least, in float64.
    gpu.free_bytes = 8 * 1000 * run_bytes
    swings(3000, out=tmp_path / "a.nc"), swings(3000, out=tmp_path / "a.csv")
    assert MANY <= gpu.launches[-1].scenes < 1500
    assert xarray.load_dataset(tmp_path / "a.nc").attrs["device"] == NAME
    assert json.loads((tmp_path / "a.csv.json").read_text())["device"] == NAME


def test_a_sweep_whose_kernel_falls_back_names_the_cpu(gpu, any_job_is_long):
    gpu.failures["cuModuleLoadData"] = 222
    with pytest.warns(jaxsim.SceneWarning, match="on the CPU instead"):
        assert as_on_the_cpu(swings()) == "cpu"


def test_a_sweep_outlives_its_gpu(gpu, any_job_is_long):
    gpu.after_kernel = lambda _: gpu.failures.update(cuStreamSynchronize=700)
    with pytest.warns(jaxsim.SceneWarning, match=f"{NAME} failed: .*ILLEGAL_ADDRESS") as caught:
        table = swings(5000)
    assert as_on_the_cpu(table) == "cpu" and len(caught) == len(gpu.launches) == 1


def test_an_error_that_the_cpu_has_too_is_not_blamed_on_the_gpu(gpu):
    def compute():
        raise ValueError("the caller's own")

    with pytest.raises(ValueError, match="the caller's own"):
        placement.Placement(10**9, 1e9, "auto", False).run(compute)


def test_a_trial_takes_a_few_steps_of_any_schedule():
    counts = np.array([[0, 500, 2, 500, 500], [-1] * 5], np.int32)
    same(kernels._few_steps(counts), [[0, 4, 2, -1, -1], [-1] * 5])


def landing():
    scene = shipped("cube").replace({"cube.position.y": 0.13})

    def height(friction):
        path = jaxsim.rollout(*scene.compile({"cube.friction": friction}), 80, 20)
        return path.body("cube")["position"], path.state

    return height


def gradient():
    scene = shipped("chain2")

    def height(mass):
        path = jaxsim.rollout(*scene.compile({"link1.mass": mass}), 60, 60)
        return path.body("link1")["position"][-1, 1]

    return jax.value_and_grad(height)


def controller():
    start = jaxsim.load(ROOT / "scenes/urdf/cartpole.urdf").compile({"pivot.position": 0.1})
    inner, outer = np.random.default_rng(0).normal(size=(2, 4, 80)).astype(np.float32)

    def steer(gain):
        def policy(seen):
            return {"slide": gain * jnp.tanh(jnp.r_[seen.qpos, seen.qvel] @ inner) @ outer[0]}

        path = jaxsim.rollout(*start, 60, 20, policy, control_every=10)
        return path.qpos, path.controls

    return steer


def environment():
    env = jaxsim.envs.make("InvertedPendulum-v5")
    with on_the_cpu():
        now = env.reset(jax.random.key(0))
    return lambda push: env.step(now, push[None]).observation


@pytest.mark.skipif(not (toolkit.ptxas() or os.getenv("CI")), reason="NVIDIA's ptxas is absent")
@pytest.mark.parametrize("case", [landing, gradient, controller, environment])
def test_real_kernels_assemble_pass_their_trial_and_give_the_cpus_bits(case):
    values = np.linspace(0.2, 0.9, MANY, dtype=np.float32)
    with standing_in(assembles=True) as gpu:
        function = jax.jit(jax.vmap(case()))
        found = jax.block_until_ready(function(values))
        with on_the_cpu():
            jax.tree.map(same, found, function(values))
    assert len(np.unique(jax.tree.leaves(found)[0], axis=0)) > MANY // 2
    kernels = 2 if case is gradient else 1
    assert gpu.images == ["cubin"] * kernels
    assert [x.scenes for x in gpu.launches].count(MANY) == kernels
    for text in gpu.sources.values():  # Any would let ptxas round otherwise than the CPU does.
        assert not {"add.f32", "mul.f32"} & set(text.split())
        # An approximation may only be the fallback of a corrected estimate, as in `rounding`.
        for function in text.split(".func"):  # Each numbers its own registers.
            rough = re.findall(r"\s(?:div\.full|sqrt\.approx)\.f32\s+(%\w+),", function)
            assert set(rough) <= set(re.findall(r"selp\.\w+\s+%\w+, %\w+, (%\w+),", function))


def test_runs_of_one_warp_that_land_at_different_times_have_the_cpus_gradients(gpu):
    def landed(height):
        path = jaxsim.rollout(*shipped("cube").compile({"cube.position.y": height}), 80, 80)
        return path.body("cube")["position"][-1, 1]

    heights = np.random.default_rng(0).uniform(0.12, 0.3, MANY).astype(np.float32)
    function = jax.jit(jax.vmap(jax.value_and_grad(landed)))
    ends, slopes = jax.device_get(function(heights))
    with on_the_cpu():
        jax.tree.map(same, (ends, slopes), function(heights))
    assert gpu.launches[-1].scenes == MANY
    still_falls = np.isclose(slopes, 1).reshape(-1, 32)
    assert (still_falls.any(1) & ~still_falls.all(1)).all()


@pytest.mark.parametrize(
    ("gpus", "visible", "expected"),
    [(0, None, [None] * 3), (4, None, ["0", "1", "2"]), (2, "5, GPU-a1,-1", ["5", "GPU-a1", None])],
)
def test_each_worker_has_a_gpu_of_its_own_or_none(monkeypatch, gpus, visible, expected):
    (library := StandIn()).gpus = gpus
    monkeypatch.setattr(driver, "_library", lambda: library)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    found = clients._worker_environments(3)
    assert [own.get("CUDA_VISIBLE_DEVICES") for own in found] == expected
    assert ["JAX_PLATFORMS" in own for own in found] == [gpus > 0 and not x for x in expected]


def test_workers_start_with_their_own_gpus_and_name_their_device(monkeypatch):
    (library := StandIn()).gpus = 2
    monkeypatch.setattr(driver, "_library", lambda: library)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "98,99")  # No real machine has these.
    with clients.connected(None, 2) as client:
        assert sorted(client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values()) == ["98", "99"]
        assert swings(4, client=client).attrs["device"] == "cpu"
