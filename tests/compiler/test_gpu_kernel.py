"""The GPU's kernel, as far as it can be tested without a GPU.

With one, `test_fused.py` compares this kernel with XLA there.
"""

import ctypes
import re
import shutil
import subprocess

import jax
import llvmlite.binding as llvm
import numpy as np
import pytest
from controllers import REAL, WHOLE
from programs import EIGHTHS, EXACT, SMOOTH, swing

import jaxsim
from jaxsim._compiler import fuse, ptx
from jaxsim._compiler.lowering import lower

pytestmark = pytest.mark.long

SCENES, BLOCKS = 75, 2  # So some threads take a second scene, and others do not.
FUNCTIONS = EXACT | SMOOTH | WHOLE | REAL


def traced(function, *arguments):
    (call,) = jax.make_jaxpr(fuse(function))(*arguments).eqns
    return call.params["program"].pruned()


def on_the_cpu(code):
    """The GPU's own LLVM assembly, as a function that runs one of its threads."""
    text = re.sub(r"target triple.*|declare .*@llvm\.nvvm.*|ptx_kernel|byval\(.*?\)", "", code.text)
    text = re.sub(r"call i32 @llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x\(\)", r"add i32 %\1, 0", text)
    text = text.replace("i64 %scenes)", "i64 %scenes, i32 %tid, i32 %ctaid, i32 %nctaid)")
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text.replace("@__nv_", "@")), machine)
    kind = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, ctypes.c_int64, *[ctypes.c_int32] * 3)
    return lambda *arguments: kind(engine.get_function_address("kernel"))(*arguments)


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
    program = lower(traced(function, x[0], y, i[0]), {1})
    code = ptx.ThreadWriter(program, {1}, len(arrays))
    thread = on_the_cpu(code)

    pointers = np.array([array.ctypes.data for array in arrays])
    strides = np.array([0 if array is y else array[0].size for array in arrays])
    scratch = np.full((BLOCKS, code.scratch_bytes // 8 // ptx.WARP, ptx.WARP), -1, np.int64)
    for block, lane in np.ndindex(BLOCKS, ptx.WARP):
        memory = (array.ctypes.data for array in (pointers, strides, scratch))
        thread(*memory, SCENES, lane, block, BLOCKS)
        scratch[block, :, lane] = -1
        assert (scratch == -1).all()
    for got, wanted in zip(results, expected, strict=True):
        scale = np.abs(np.nan_to_num(wanted.astype(float), posinf=0, neginf=0)).max()
        np.testing.assert_allclose(got, wanted, rtol=1e-14, atol=1e-14 * scale)  # As test_fused.


@pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas, of the CUDA toolkit, is absent")
def test_a_rollout_and_a_gradient_assemble(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXSIM_CACHE", "off")
    compile_ptx, texts = ptx.compile_ptx, []

    def noting(*arguments):
        compiled = compile_ptx(*arguments)
        texts.append(compiled.text)
        return compiled

    monkeypatch.setattr(ptx, "compile_ptx", noting)
    scene = jaxsim.load("scenes/rig/cube.rig")

    def height(mass):
        path = jaxsim.rollout(*scene.compile({"cube.mass": mass}, backend="fused"), 20, 20)
        return path.body("cube")["position"][-1, 1]

    slope = jax.grad(fuse(swing, strict=True), 1)
    for function in (height, lambda rate: slope(np.ones(2, np.float32), rate)):
        jax.jit(jax.vmap(function)).trace(np.ones(4, np.float32)).lower(
            lowering_platforms=("cuda",)
        )
    assert len(texts) == 2
    for text in texts:
        (tmp_path / "kernel.ptx").write_text(text)
        for chip in ("sm_75", "sm_90"):
            subprocess.run(["ptxas", "-arch", chip, "kernel.ptx"], cwd=tmp_path, check=True)
