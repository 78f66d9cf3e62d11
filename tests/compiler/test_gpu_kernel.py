"""The GPU's code for each of the kernel's rules, warp by warp on the CPU.

With a GPU, `test_fused.py` compares this kernel with XLA there.
"""

import jax
import numpy as np
import pytest
from controllers import REAL, WHOLE
from programs import EIGHTHS, EXACT, SMOOTH
from stand_in_gpu import standing_in
from stand_in_warp import warp_of

from jaxsim._compiler import fuse, program
from jaxsim._compiler.builder import Builder
from jaxsim._compiler.gpu import ptx
from jaxsim._compiler.gpu.hoisting import hoist_loads
from jaxsim._compiler.ir import Address
from jaxsim._compiler.lowering import lower

pytestmark = pytest.mark.long

SCENES, BLOCKS = 75, 2  # So some threads take a second scene, and others do not.
FUNCTIONS = EXACT | SMOOTH | WHOLE | REAL


def traced(function, *arguments):
    (call,) = jax.make_jaxpr(fuse(function))(*arguments).eqns
    return call.params["program"].pruned()


VOTERS = """
define ptx_kernel void @kernel(ptr %pointers, ptr addrspace(1) %scratch, i64 %scenes) {
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %chosen = trunc i64 %scenes to i32
  %own = icmp eq i32 %lane, %chosen
  %any = call i1 @llvm.nvvm.vote.any.sync(i32 4294967295, i1 %own)
  br i1 TAKEN, label %branch, label %end
branch:
  %again = call i1 @llvm.nvvm.vote.any.sync(i32 4294967295, i1 %own)
  %at = getelementptr i8, ptr addrspace(1) %scratch, i32 %lane
  store i1 %again, ptr addrspace(1) %at
  br label %end
end:
  ret void
}
"""


@pytest.mark.parametrize("chosen", [0, 7, ptx.WARP - 1, ptx.WARP])
def test_the_stand_ins_threads_hear_each_vote_and_may_not_part(chosen):
    together, apart = (warp_of(VOTERS.replace("TAKEN", flag)) for flag in ("%any", "%own"))
    heard = np.zeros(ptx.WARP, bool)
    together(0, heard.ctypes.data, chosen, 0, 1)
    np.testing.assert_array_equal(heard, chosen < ptx.WARP)
    if chosen < ptx.WARP:
        with pytest.raises(AssertionError, match="different votes"):
            apart(0, heard.ctypes.data, chosen, 0, 1)


def test_quotients_and_roots_in_float32_are_the_cpus():
    """The stand-in's estimates are good ones, so this holds the corrections and special cases."""
    special = np.array([0, -0.0, 1, -3, np.inf, -np.inf, np.nan, 3e38, 2e-38], np.float32)
    drawn = np.random.default_rng(0).lognormal(0, 8, (2, 2000)).astype(np.float32)
    x, y = np.concatenate([drawn, np.reshape(np.meshgrid(special, special), (2, -1))], axis=1)
    with standing_in():
        found = jax.vmap(fuse(lambda x, y: (x / y, jax.numpy.sqrt(x)), strict=True))(x, y)
        found = jax.device_get(found)
    with np.errstate(all="ignore"):
        for got, exact in zip(found, (x / y, np.sqrt(x)), strict=True):
            is_usual = np.arange(len(x)) < 2000
            np.testing.assert_array_equal(got[is_usual], exact[is_usual])
            tiny = np.finfo(np.float32).tiny  # XLA's threads flush what is smaller.
            np.testing.assert_allclose(got, exact, rtol=2.0**-22, atol=tiny)
            assert (np.signbit(got) == np.signbit(exact))[~np.isnan(exact)].all()


def test_loads_pass_stores_to_other_buffers_but_none_that_they_may_read():
    b = Builder()
    one, other = (b.allocate(np.dtype(np.float32), 9) for _ in range(2))
    with b.loop(9) as row:
        b.store(Address(one, row, 0), first := b.load(Address(one, row, 1)))
        stored, apart = b.load(Address(one, None, 0)), b.load(Address(other, row, 0))
        store = b.block.body[1]
    hoist_loads(b.root, 8)
    assert b.root.body[-1].body == [first, apart, store, stored]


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
    lowered = program._ordered(lower(traced(function, x[0], y, i[0]), {1}, sharing=False))
    hoist_loads(lowered, 8)
    code = ptx.ThreadWriter(lowered, [0 if array is y else array[0].size for array in arrays])
    warp = warp_of(code.text)

    pointers = np.array([arrays[position].ctypes.data for position in code.passed])
    scratch = np.full((BLOCKS, code.scratch_bytes // 8 // ptx.WARP, ptx.WARP), -1, np.int64)
    for block, lane in np.ndindex(BLOCKS, ptx.WARP):
        warp(pointers.ctypes.data, scratch.ctypes.data, SCENES, block, BLOCKS, lane, lane)
        scratch[block, :, lane] = -1
        assert (scratch == -1).all()
    for result in results:
        result.fill(99)
    for block in range(BLOCKS):
        warp(pointers.ctypes.data, scratch.ctypes.data, SCENES, block, BLOCKS)
    for got, wanted in zip(results, expected, strict=True):
        scale = np.abs(np.nan_to_num(wanted.astype(float), posinf=0, neginf=0)).max()
        np.testing.assert_allclose(got, wanted, rtol=1e-14, atol=1e-14 * scale)  # As test_fused.
