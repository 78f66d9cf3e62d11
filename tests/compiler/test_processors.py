"""The kernel on other processors than this one."""

import jax
import numpy as np
import pytest
from programs import EIGHTHS, EXACT, SMOOTH
from rigs import balls, close, shipped

import jaxsim
from jaxsim._compiler import fuse, machine, shares
from jaxsim._compiler.lowering import lower
from jaxsim._runtime import kernels

pytestmark = pytest.mark.long

HERE = machine.this_processor()
AVX2 = machine.Processor(HERE.triple, "haswell", "+avx,+avx2,+fma")
ARM = [
    machine.Processor("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon"),
    machine.Processor("arm64-apple-darwin", "apple-m1", "+neon"),
]
needs_avx2 = pytest.mark.skipif("+avx2" not in HERE.features, reason="this processor lacks AVX2")


def everything(x, y, i):
    return [function(x, y, i) for function in (EXACT | SMOOTH).values()]


@needs_avx2
@pytest.mark.parametrize("x64", [False, True])
def test_every_rule_gives_the_same_bits_with_only_avx2(x64, monkeypatch):
    rng = np.random.default_rng(0)
    arguments = *rng.choice(EIGHTHS, (2, 19, 4, 3)), rng.integers(-2, 7, 19, np.int32)
    results = []
    for processor in (HERE, AVX2):
        monkeypatch.setattr(machine, "this_processor", lambda: processor)
        with jax.enable_x64(x64):
            results.append(jax.device_get(jax.vmap(fuse(everything, strict=True))(*arguments)))
    jax.tree.map(np.testing.assert_array_equal, *results)


@needs_avx2
def test_a_sweep_gives_the_same_bits_with_only_avx2(monkeypatch):
    def landings():
        kernels._compiled.cache_clear()
        frictions = {"cube.friction": np.linspace(0.1, 0.9, 19)}
        return jaxsim.sweep(shipped("cube"), frictions, 1, "cube.position")["cube.position"].values

    here, made, compile = landings(), [], machine.machine_code
    monkeypatch.setenv("JAXSIM_CACHE", "off")
    monkeypatch.setattr(machine, "this_processor", lambda: AVX2)
    monkeypatch.setattr(machine, "machine_code", lambda *x: made.append(x[1:]) or compile(*x))
    close(landings(), here)
    assert made == [(AVX2, 4, 8)]
    kernels._compiled.cache_clear()


@pytest.mark.parametrize("x64", [False, True])
def test_a_single_scene_gives_the_same_bits_whether_llvm_optimises_it_or_not(x64, monkeypatch):
    """Users get the one kernel, and the other tests the other."""
    rng = np.random.default_rng(0)
    arguments = *rng.choice(EIGHTHS, (2, 4, 3)), np.int32(2)
    world = balls().with_neighbours(2) if x64 else shipped("cube")  # With a pool, and without.

    def results():
        kernels._compiled.cache_clear()
        with jax.enable_x64(x64):
            path = jaxsim.rollout(*world.compile(), 500, 100)
            return jax.device_get((path.state, fuse(everything, strict=True)(*arguments)))

    plain = results()
    monkeypatch.setenv("JAXSIM_CACHE", "off")
    monkeypatch.setattr(machine, "machine_code", machine.machine_code.__wrapped__)
    jax.tree.map(np.testing.assert_array_equal, results(), plain)


def test_a_kernel_gives_the_same_bits_however_many_cores_compile_it(monkeypatch):
    rng = np.random.default_rng(0)
    arguments = *rng.choice(EIGHTHS, (2, 19, 4, 3)), rng.integers(-2, 7, 19, np.int32)
    made, compile, results = [], machine.machine_code, []
    monkeypatch.setattr(machine, "machine_code", lambda *x: made.append(compile(*x)) or made[-1])
    monkeypatch.setattr(machine.LaneWriter, "_longest_branch", 10)
    monkeypatch.setattr(shares, "_LEAST", 1)
    for cores in (1, 7):
        monkeypatch.setattr(machine, "core_count", lambda: cores)
        results.append(jax.device_get(jax.vmap(fuse(everything, strict=True))(*arguments)))
    assert [len(code.object_files) for code in made] == [1, 7]
    jax.tree.map(np.testing.assert_array_equal, *results)


@pytest.mark.parametrize("processor", ARM, ids=lambda processor: processor.name)
def test_every_rule_compiles_for_arm(processor, x64):
    jaxpr = jax.make_jaxpr(everything)(np.zeros((4, 3)), np.zeros((4, 3)), np.int32(0))
    code = machine.machine_code(lower(jaxpr), processor, processor.lanes(8), 8)
    header = code.object_files[0][:20]
    assert code.lanes == 2
    assert header[18] == 183 if header.startswith(b"\x7fELF") else header[4:8] == b"\x0c\0\0\x01"
