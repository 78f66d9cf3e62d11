"""What a stand-in cannot show: how JAX and NVIDIA's driver behave. It needs a real GPU.

Processes share that GPU, so run it with XLA_PYTHON_CLIENT_PREALLOCATE=false.
"""

import subprocess
import sys
from unittest import mock

import jax
import numpy as np
import pytest
import xarray
from stand_in_gpu import on_the_cpu

import jaxsim
from jaxsim._compiler.gpu import devices, driver, ptx, toolkit
from jaxsim._jobs import clients, placement
from jaxsim._runtime import kernels

pytestmark = [
    pytest.mark.skipif(jax.default_backend() != "gpu", reason="JAX has no GPU"),
    pytest.mark.filterwarnings("error::jaxsim.SceneWarning"),
]

RUNS = 2**17  # Enough for `auto` beside 512 cores.


@pytest.fixture(autouse=True)
def afresh(monkeypatch):
    monkeypatch.setenv("JAXSIM_CACHE", "off")
    monkeypatch.setattr(placement, "_LEAST_SECONDS", 0.0)
    kernels._compiled.cache_clear()
    jax.clear_caches()


def swings(**options):
    lengths = {"length": np.linspace(0.5, 2, RUNS)}
    return jaxsim.sweep(jaxsim.scenario("simple-pendulum"), lengths, 0.2, **options)


def as_on_the_cpu(table):
    with on_the_cpu():  # XLA compiles the scene, and rounds in its own way on each.
        xarray.testing.assert_allclose(table, swings(), rtol=1e-9, atol=1e-12)
    return table.attrs["device"]


def edited_ptx(old, new):
    compile_ptx = ptx.compile_ptx

    def edited(*arguments):
        code = compile_ptx(*arguments)
        assert old in code.text
        return code._replace(text=code.text.replace(old, new))

    return mock.patch.object(ptx, "compile_ptx", edited)


def test_a_sweep_runs_there():
    assert as_on_the_cpu(swings()) == jax.devices()[0].device_kind


def test_without_ptxas_the_driver_assembles(monkeypatch):
    monkeypatch.setattr(toolkit, "ptxas", lambda: None)
    assert as_on_the_cpu(swings()) == jax.devices()[0].device_kind


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [("mul.rn.f64", "add.rn.f64", "differed from the CPU"), ("ret;", "wet;", "INVALID_PTX")],
)
def test_a_faulty_kernel_gives_way_to_the_cpu(old, new, reason):
    with edited_ptx(old, new), pytest.warns(jaxsim.SceneWarning, match=reason):
        table = swings()
    assert as_on_the_cpu(table) == "cpu"


def test_a_kernel_that_does_not_fit_gives_way_to_the_cpu(monkeypatch):
    monkeypatch.setattr(devices, "_free_bytes", lambda _: 1000)
    with pytest.warns(jaxsim.SceneWarning, match="free memory"):
        found = jax.vmap(jaxsim.step, (None, 0))(*many_states())
    with on_the_cpu():
        np.testing.assert_allclose(
            found.position, jax.vmap(jaxsim.step, (None, 0))(*many_states()).position, atol=1e-6
        )


def many_states():
    model, state = jaxsim.scenario("simple-pendulum").compile()
    return model, jax.tree.map(lambda x: np.broadcast_to(x, (1024, *x.shape)), state)


def outlive_a_crash():
    placement._LEAST_SECONDS = 0.0
    with edited_ptx("ret;", "trap;"), pytest.warns(jaxsim.SceneWarning, match="takes the runs"):
        table = swings()
    print(as_on_the_cpu(table))


def test_a_sweep_outlives_a_crash(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    program = f"import {__name__} as tests; tests.outlive_a_crash()"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "cpu\n"), done.stderr[-3000:]


def test_a_worker_beyond_the_gpus_has_the_cpu():
    count = driver.gpu_count()
    with clients.connected(None, count + 1) as client:
        found = client.run(lambda: [x.platform for x in jax.devices()]).values()
        assert sorted(found) == [["cpu"], *[["gpu"]] * count]
        assert jax.devices()[0].device_kind in as_on_the_cpu(swings(client=client, backend="fused"))
