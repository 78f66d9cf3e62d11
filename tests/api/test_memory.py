"""What was compiled for a structure is let go: by itself, and by `jax.clear_caches`."""

import dataclasses
import gc
import itertools
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from experiments import STONE

import jaxsim
from jaxsim._compiler import fuse, machine, program
from jaxsim._compiler.ir import Block
from jaxsim._physics.dynamics import drift
from jaxsim._runtime import kernels


@pytest.fixture
def alive(monkeypatch):
    """Counts those of the programs and kernels that the test has made."""
    made = {program.Program: weakref.WeakSet(), program.Kernel: weakref.WeakSet()}
    for kind in made:

        def noted(self, *arguments, make=kind.__init__):
            made[type(self)].add(self)
            make(self, *arguments)

        monkeypatch.setattr(kind, "__init__", noted)

    def count():
        gc.collect()
        return tuple(map(len, made.values()))

    return count


def doubled(x):
    return 2 * x


def call(size):
    return kernels.call_compiled(doubled, "fused", np.ones(size, np.float32))


def test_programs_level_off_and_a_loop_over_fewer_compiles_each_once(alive, monkeypatch):
    most = kernels._MOST_PROGRAMS
    for size in range(1, most + 9):
        call(size)
    assert alive() == (most, most)
    with monkeypatch.context() as patch:
        patch.setattr(kernels, "fuse", lambda *_, **__: pytest.fail("compiled again"))
        for size in range(9, most + 9):
            call(size)
    np.testing.assert_array_equal(call(3), [2, 2, 2])


def test_the_traces_of_the_engines_own_jits_do_not_pile_up(monkeypatch):
    @dataclasses.dataclass(frozen=True)
    class Structure:
        pass

    monkeypatch.setattr(drift, "inner", jax.jit(lambda _, x: x, static_argnums=0), raising=False)
    traces = weakref.ref(drift.inner.trace(Structure(), 1.0).jaxpr)
    monkeypatch.setattr(kernels, "_programs_made", itertools.count(kernels._MOST_PROGRAMS - 1))
    call((2, 1))
    gc.collect()
    assert traces() is not None
    call((2, 2))
    gc.collect()
    assert traces() is None


def test_a_live_kernel_outlasts_its_trace_and_can_still_be_batched_and_derived(monkeypatch):
    def made(index):
        return fuse(lambda x: jnp.sin(x) * index, name=f"{__name__} {index}")

    forms, compile = [], machine.machine_code
    monkeypatch.setenv("JAXSIM_CACHE", "off")
    monkeypatch.setattr(machine, "machine_code", lambda *x: forms.append(x[0]) or compile(*x))
    first = made(3)
    (equation,) = (x for x in jax.make_jaxpr(first)(1.0).eqns if "program" in x.params)
    trace = weakref.ref(equation.params["program"].jaxpr.jaxpr)
    first(1.0)
    for index in range(4, 4 + program._MOST_TRACES // 2):
        made(index)(1.0)
    gc.collect()
    assert trace() is None
    assert isinstance(forms[0], Block) and gc.get_referrers(forms[0]) == [forms]
    np.testing.assert_allclose(jax.vmap(jax.grad(first))(np.zeros(2)), 3)


def test_clearing_jaxs_caches_frees_runs_sweeps_and_gradients(alive):
    def fall(speed):
        model, state = STONE.compile({"stone.velocity.y": speed})
        return jaxsim.rollout(model, state, 2).state.position.sum()

    kernels._compiled.cache_clear()
    STONE.run(0.1)
    jaxsim.sweep(STONE, {"stone.velocity.y": [1, 2]}, 0.1)
    jax.grad(fall)(1.0)
    assert min(alive()) >= 3
    jax.clear_caches()
    assert alive() == (0, 0)
