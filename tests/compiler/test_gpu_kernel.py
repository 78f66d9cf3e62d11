"""The GPU's code for each of the kernel's rules, thread by thread on the CPU.

With a GPU, `test_fused.py` compares this kernel with XLA there.
"""

import jax
import numpy as np
import pytest
from controllers import REAL, WHOLE
from programs import EIGHTHS, EXACT, SMOOTH
from stand_in_gpu import thread_of

from jaxsim._compiler import fuse, program
from jaxsim._compiler.gpu import ptx
from jaxsim._compiler.lowering import lower

pytestmark = pytest.mark.long

SCENES, BLOCKS = 75, 2  # So some threads take a second scene, and others do not.
FUNCTIONS = EXACT | SMOOTH | WHOLE | REAL


def traced(function, *arguments):
    (call,) = jax.make_jaxpr(fuse(function))(*arguments).eqns
    return call.params["program"].pruned()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_threads_give_xlas_results_and_keep_to_their_own_memory(name, x64):
    function, rng = FUNCTIONS[name], np.random.default_rng(0)
    x, y = rng.choice(EIGHTHS, (SCENES, 4, 3)), rng.choice(EIGHTHS, (4, 3))  # All share y.
    i = rng.integers(-2, 7, SCENES, np.int32)
    expected = [
        *map(np.asarray, jax.tree.leaves(jax.jit(jax.vmap(function, (0, None, 0)))(x, y, i)))
    ]
    results = [np.full_like(result, 99, order="C") for result in expected]
    arrays = [x, y, i, *results]
    lowered = program._ordered(lower(traced(function, x[0], y, i[0]), {1}))
    code = ptx.ThreadWriter(lowered, [0 if array is y else array[0].size for array in arrays])
    thread = thread_of(code.text)

    pointers = np.array([arrays[position].ctypes.data for position in code.passed])
    scratch = np.full((BLOCKS, code.scratch_bytes // 8 // ptx.WARP, ptx.WARP), -1, np.int64)
    for block, lane in np.ndindex(BLOCKS, ptx.WARP):
        thread(pointers.ctypes.data, scratch.ctypes.data, SCENES, lane, block, BLOCKS)
        scratch[block, :, lane] = -1
        assert (scratch == -1).all()
    for got, wanted in zip(results, expected, strict=True):
        scale = np.abs(np.nan_to_num(wanted.astype(float), posinf=0, neginf=0)).max()
        np.testing.assert_allclose(got, wanted, rtol=1e-14, atol=1e-14 * scale)  # As test_fused.
