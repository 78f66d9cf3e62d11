"""Kernels that are kept on disk."""

import ast
import concurrent.futures
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from rigs import ROOT

from jaxsim._base import cache
from jaxsim._compiler import fuse, machine
from jaxsim._runtime import kernels


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXSIM_CACHE", str(tmp_path / "kernels"))
    return tmp_path / "kernels"


def never():
    pytest.fail("made again")


@pytest.mark.long
def test_a_later_process_neither_traces_nor_compiles():
    script = """
import sys, jax, jaxsim
from jaxsim._compiler import program
from jaxsim._physics import integrator
if sys.argv[1] == "warm":
    program.lower = integrator.solve_forces = None
scene = jaxsim.scenario("simple-pendulum")
def height(length):
    return jaxsim.rollout(*scene.compile({"length": length}), 9).body("bob")["position"][-1, 1]
print(scene.run(0.1).body("bob")["position"][-1].tolist(), jax.jit(jax.grad(height))(2.0))
"""
    cold, warm = (
        subprocess.check_output(
            [sys.executable, "-c", script, when],
            cwd=ROOT,
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for when, seed in (("cold", "1"), ("warm", "2"))
    )
    assert cold == warm


def test_each_name_type_and_derivative_has_its_own_kernel():
    for _ in ("cold", "warm"):
        for power in (2, 3):
            function = fuse(lambda x, y: (x**power * y, y), strict=True, name=f"power {power}")
            for x64 in (False, True):
                with jax.enable_x64(x64):
                    assert function(2.0, 5.0)[0] == 2**power * 5
                    assert function(np.full(2, 2.0), 5.0)[0].shape == (2,)
                    for mode in (jax.jacfwd, jax.grad):
                        assert mode(lambda x: function(x, 5.0)[0])(2.0) == power * 2**power * 2.5
                        assert mode(lambda y: function(2.0, y)[0])(5.0) == 2**power
                        assert mode(lambda y: function(2.0, y)[1])(5.0) == 1


def test_another_processor_or_library_compiles_its_own(folder, monkeypatch):
    def entries():
        assert fuse(lambda x: 2 * x, strict=True, name="double")(3.0) == 6
        return len(list(folder.iterdir()))

    first = entries()
    assert entries() == first
    plainest = machine.this_processor()._replace(name="", features="")
    monkeypatch.setattr(machine, "this_processor", lambda: plainest)
    assert entries() == first + 1
    monkeypatch.setattr(cache, "_versions", lambda: "later")
    assert entries() == 2 * first + 1


def test_the_digest_of_the_code_covers_all_that_a_kernel_is_made_from():
    plumbing = {"_base"}
    for module in set(kernels.KERNEL_MODULES) - {"_runtime/kernels"}:
        path = ROOT / "jaxsim" / module
        for file in path.rglob("*.py") if path.is_dir() else [path.with_suffix(".py")]:
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("jaxsim"):
                    imported = f"{node.module}.{node.names[0].name}".split(".")[1]
                    assert imported in {*kernels.KERNEL_MODULES, *plumbing}, file


@pytest.mark.parametrize(
    "damage",
    [lambda x: b"", lambda x: x[:-3], lambda x: x.replace(b"whole", b"wrong"), lambda x: x[::-1]],
)
def test_a_damaged_entry_is_made_again(folder, damage):
    cache.cached("key", lambda: "whole")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.cached("key", lambda: "anew") == "anew"
    assert cache.cached("key", never) == "anew"


def test_the_entries_used_longest_ago_make_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3500)
    for key in "abc":
        cache.cached(key, lambda: bytes(1000))
    (folder / "notes.txt").write_bytes(bytes(5000))
    for entry in folder.iterdir():
        os.utime(entry, (0, 0))
    cache.cached("a", never), cache.cached("c", never), cache.cached("d", lambda: bytes(1000))
    for key in "acd":
        cache.cached(key, never)
    assert cache.cached("b", lambda: "gone") == "gone"
    assert (folder / "notes.txt").exists()


def test_writers_that_race_and_trim_each_other_all_get_whole_entries(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 250_000)

    def is_whole(turn):
        content = bytes([turn % 5]) * 100_000
        return cache.cached(str(turn % 5), lambda: content) == content

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert all(threads.map(is_whole, np.random.default_rng(0).integers(0, 5, 400).tolist()))


def test_it_can_be_turned_off_and_says_if_it_cannot_be_written(folder, monkeypatch):
    folder.write_text("a file")
    with pytest.warns(RuntimeWarning, match="JAXSIM_CACHE"):
        assert cache.cached("key", lambda: 1) == 1
    monkeypatch.setenv("JAXSIM_CACHE", "off")
    assert [cache.cached("key", lambda: count) for count in (1, 2)] == [1, 2]
