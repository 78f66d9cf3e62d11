"""Several devices in one process. JAX fixes their count at its start, hence a subprocess."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxsim
from jaxsim._compiler import fuse, handler
from jaxsim._compiler.kernel import Kernel
from jaxsim._jobs.batches import over_devices


def on_four_devices():
    handler._UNWATCHED = 1e4  # Even so, no device's first call goes unwatched.
    calls, call = [], Kernel.__call__
    Kernel.__call__ = lambda *arguments: calls.append(arguments[-1]) or call(*arguments)

    def polynomial(x, shared):
        total = jax.lax.fori_loop(0, 3, lambda _, y: y * x + shared, 0.0)
        return {"total": total, "empty": jnp.zeros(0)}

    for function in (polynomial, fuse(polynomial, strict=True)):
        for count in (1, 3, 4, 9):
            x = np.arange(count, dtype=np.float32)
            total = over_devices(function, (0, None))(x, 2.0)["total"]
            np.testing.assert_array_equal(total, 2 * (x * x + x + 1))
            assert len(total.devices()) == min(count, 4)

    def sweep():
        values = {"ball.velocity.y": np.linspace(-3, 3, 37)}
        return jaxsim.sweep(jaxsim.scenario("projectile"), values, until=1.0, backend="fused")

    sweep()
    calls.clear()
    shared = sweep()
    assert calls[-4:] == [10] * 4, calls
    with jax.default_device(jax.devices()[2]):
        assert shared.equals(sweep())
    assert calls[-1] == 37


def test_four_devices_share_a_batch_of_any_size_and_give_what_one_gives():
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    subprocess.run([sys.executable, __file__], env=environment, check=True)


if __name__ == "__main__":
    on_four_devices()
