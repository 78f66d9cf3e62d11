"""The way from a call to a GPU and back, against a stand-in for one."""

import gc
import logging
import re
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal as same
from programs import swing
from stand_in_gpu import StandIn, on_the_cpu, standing_in

from jaxsim import SceneWarning
from jaxsim._compiler import fuse
from jaxsim._compiler.gpu import devices, driver, launch, toolkit
from jaxsim._compiler.gpu.driver import DeviceError

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("error::jaxsim.SceneWarning")]
needs_toolkit = pytest.mark.skipif(not toolkit.ptxas(), reason="NVIDIA's ptxas is absent")

MANY, TRIAL = devices.SCENES_PER_CORE + 5, 40


@pytest.fixture
def gpu():
    with standing_in() as gpu:
        yield gpu


def starts(count=MANY):
    return np.random.default_rng(0).normal(size=(count, 2)).astype(np.float32)


def swings(**choices):
    return jax.jit(jax.vmap(fuse(swing, **choices), (0, None)))


def agrees(function, *arguments):
    """To the bit."""
    found = jax.block_until_ready(function(*arguments))
    with on_the_cpu():
        jax.tree.map(same, found, function(*arguments))


def test_a_large_batch_is_tried_once_on_each_gpu_and_then_only_launched(gpu):
    function = swings()
    for rate in (1.0, 2.0):
        agrees(function, starts(), rate)
    agrees(function, starts(MANY + 1), 1.0)
    assert [x.scenes for x in gpu.launches] == [TRIAL, MANY, MANY, MANY + 1]
    gpu.context += 8
    agrees(function, starts(), 1.0)
    assert [x.scenes for x in gpu.launches[4:]] == [TRIAL, MANY]


def test_code_that_nothing_can_call_any_more_is_unloaded(gpu):
    agrees(kept := swings(), starts(), 1.0)
    agrees(swings(), starts(), 1.0)
    jax.clear_caches(), gc.collect()
    agrees(swings(), starts(), 1.0)
    assert gpu.unloaded == 1
    agrees(kept, starts(), 1.0)


def test_a_small_batch_goes_to_the_cpu_unless_the_kernel_is_asked_for(gpu):
    agrees(swings(), starts(devices.SCENES_PER_CORE - 1), 1.0)
    agrees(fuse(swing), starts()[0], 1.0)
    assert not gpu.launches and not gpu.assemblies
    agrees(fuse(swing, strict=True), starts()[0], 1.0)
    assert [x.scenes for x in gpu.launches] == [1, 1]


def test_xla_is_left_alone_when_it_is_asked_for(gpu):
    assert "custom_call" not in swings(native=False).lower(starts(), 1.0).as_text()


def test_cuda_gets_a_callback_with_its_scratch_unless_it_is_exported(gpu):
    text = swings().trace(starts(), 1.0).lower(lowering_platforms=("cuda",)).as_text()
    assert re.search(r"@xla_buffer_python_gpu_callback.*tensor<9x\d+xui8>", text)
    exported = jax.export.export(swings(), platforms=["cuda"])(starts(), 1.0)
    assert "python_gpu_callback" not in exported.mlir_module()


@pytest.mark.parametrize("derive", [jax.grad, jax.jacfwd])
def test_derivatives_run_there_too(gpu, derive):
    agrees(jax.jit(jax.vmap(derive(fuse(swing), (0, 1)), (0, None))), starts(), 1.0)
    assert gpu.launches[-1].scenes >= MANY


@pytest.mark.parametrize("count", [3, MANY])
def test_arrays_may_be_empty_or_unread_or_of_any_type(gpu, count):
    def function(x, nothing, unread, flag):
        return nothing, jnp.where(flag, x, -x).astype(jnp.int8), ~flag

    x = 9 * starts(count)
    agrees(jax.vmap(fuse(function)), x, np.zeros((count, 0)), x, x[:, 0] > 0)
    assert len(gpu.launches) == 2 * (count == MANY)


def shuffled(table, first):
    return jax.lax.fori_loop(0, 9, lambda i, x: x.at[i].add(x[first]), table).sum()


def test_scratch_takes_what_fills_the_gpu_or_what_the_fewest_rounds_need(gpu):
    def launched(count):
        agrees(jax.vmap(fuse(shuffled), (None, 0)), np.arange(500.0), np.arange(count) % 500)
        return gpu.launches[-1]

    block_bytes = (first := launched(MANY)).scratch_bytes // first.blocks
    assert first.blocks == 9 and block_bytes >= 32 * 500 * 4
    assert launched(2000).blocks == 16 * gpu.core_count
    for free, blocks in [(13, 9), (12, 5), (7, 3)]:  # Of these, 9, 8 and 4 may be taken.
        gpu.free_bytes = free * block_bytes
        assert launched(MANY).blocks == blocks
    gpu.free_bytes, gpu.launches = block_bytes, [None]
    with pytest.warns(SceneWarning, match="on the CPU instead .* much of the GPU's free memory"):
        assert launched(MANY) is None


def test_a_gpu_that_keeps_no_count_of_its_memory_is_used(gpu):
    gpu.memory_stats = lambda: None
    agrees(swings(), starts(), 1.0)
    assert gpu.launches[-1].blocks == 9


def test_what_the_scenes_share_is_not_copied_for_each(gpu):
    def scratch_bytes(axis, table):
        agrees(jax.vmap(fuse(lambda x, i: x[i] * x[i + 1]), (axis, 0)), table, np.arange(MANY))
        return gpu.launches[-1].scratch_bytes // gpu.launches[-1].blocks

    assert scratch_bytes(None, np.arange(500.0)) < 500 < scratch_bytes(0, np.ones((MANY, 500)))


@pytest.mark.parametrize(
    ("function", "status", "words"),
    [
        ("cuModuleLoadData", 222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"),
        ("cuModuleGetFunction", 500, "500"),
        ("cuLaunchKernel", 2, "CUDA_ERROR_OUT_OF_MEMORY"),
    ],
)
def test_after_a_drivers_error_the_cpu_takes_over_and_says_why_once(gpu, function, status, words):
    gpu.failures[function], run = status, swings()
    with pytest.warns(SceneWarning, match=f"on the CPU instead .* {function} failed with {words}"):
        agrees(run, starts(), 1.0)
    agrees(run, starts(), 2.0)
    with pytest.raises(Exception, match=f"{function} failed with {words}"):
        swings(strict=True)(starts(), 1.0).block_until_ready()


def test_a_launch_that_fails_later_falls_back_too(gpu):
    agrees(run := swings(), starts(), 1.0)
    gpu.failures["cuLaunchKernel"] = 2
    with pytest.warns(SceneWarning, match="OUT_OF_MEMORY"):
        agrees(run, starts(), 2.0)


@pytest.mark.parametrize("wrong", [np.nan, np.inf, 12.5])
def test_a_kernel_that_is_wrong_in_one_number_is_never_used(gpu, wrong):
    def spoil(pointers):
        gpu.bytes_at(pointers[-1]).view(np.float32)[TRIAL - 1] = wrong

    gpu.after_kernel, run = spoil, swings()
    with pytest.warns(SceneWarning, match="trial on the GPU differed from the CPU's result by"):
        agrees(run, starts(), 1.0)
    agrees(run, starts(), 2.0)
    assert len(gpu.launches) == 1


def test_what_counts_as_a_difference():
    def gap(found, expected):
        return launch.disagreement(np.array(found), np.array(expected))

    assert gap([np.nan, np.inf, 1.0], [np.nan, np.inf, 1.0]) == gap([], []) == 0
    assert gap([1.0], [np.nan]) == gap([-np.inf], [np.inf]) == np.inf
    assert gap([200.0, 1.0], [200.0, 3.0]) == 0.01 and gap([0.5], [0.25]) == 0.25
    assert gap([True], [False]) == 1


def test_a_trial_is_brief_and_leaves_the_arguments_alone(gpu):
    def count(start, turns):
        return jax.lax.fori_loop(0, turns, lambda _, x: x + 1, start)

    seen = []
    gpu.after_kernel = lambda pointers: seen.append(gpu.bytes_at(pointers[-1]).view(np.int32)[0])
    fused = fuse(count, shorten={"[1]": lambda turns: np.minimum(turns, np.int32(3))})
    same(jax.vmap(fused)(np.arange(MANY), np.full(MANY, 100)), np.arange(MANY) + 100)
    assert seen == [3, 100]


def test_a_gpu_that_a_kernel_has_crashed_says_how_to_go_on(gpu):
    gpu.after_kernel = lambda _: gpu.failures.update(cuStreamSynchronize=700)
    with pytest.raises(
        Exception, match=r"lost to this process.*ILLEGAL_ADDRESS.*JAX_PLATFORMS=cpu"
    ):
        swings()(starts(), 1.0).block_until_ready()


def test_without_libdevice_only_kernels_that_need_it_fall_back(gpu, monkeypatch):
    monkeypatch.setattr(toolkit, "_find", lambda _: None)
    with pytest.warns(SceneWarning, match="libdevice is not found"):
        agrees(jax.vmap(fuse(jnp.tan)), starts())
    agrees(jax.vmap(fuse(jnp.sin)), starts())
    assert gpu.images == ["ptx"]


@needs_toolkit
def test_assembled_code_is_kept_and_ptx_serves_a_gpu_that_refuses_it(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXSIM_CACHE", str(tmp_path))
    runs, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda x, **rest: runs.append(x) or run(x, **rest))
    with standing_in(assembles=True) as gpu:
        for gpu.compute_capability in ("7.5", "7.5", "9.0", "99.0"):
            agrees(swings(), starts(), 1.0)
        gpu.compute_capability, gpu.refuses_cubins = "7.5", True
        agrees(swings(), starts(), 1.0)
    assert [x[3] for x in runs if "--gpu-name" in x] == ["sm_75", "sm_90", "sm_990"]
    assert gpu.images == ["cubin", "cubin", "cubin", "ptx", "ptx"]


def test_a_machine_without_a_driver_has_no_gpu(monkeypatch):
    monkeypatch.setattr(driver, "_library", lambda: None)
    assert driver.gpu_count() == 0
    with pytest.raises(DeviceError, match="not installed"):
        driver.newest_cuda()


@pytest.mark.parametrize(
    ("gpus", "cuda", "advice"),
    [(1, 13000, "'.[cuda13]'"), (1, 12040, "'.[cuda12]'"), (1, 11080, "driver 530"), (0, 0, "")],
)
def test_a_gpu_that_jax_cannot_use_gets_one_line(monkeypatch, caplog, gpus, cuda, advice):
    if jax.config.jax_platforms or jax.default_backend() != "cpu":
        pytest.skip("JAX has been given its platforms, or has a GPU")
    (library := StandIn()).gpus, library.cuda = gpus, cuda
    monkeypatch.setattr(driver, "_library", lambda: library)
    devices.mention_unusable_gpu.cache_clear()
    with caplog.at_level(logging.WARNING, "jaxsim"):
        swings()(starts(9), 1.0)
        assert not caplog.messages
        swings()(starts(), 1.0), swings()(starts(), 1.0)
    assert [advice in line and "\n" not in line for line in caplog.messages] == [True] * gpus
