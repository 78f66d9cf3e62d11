"""Nearly all of the suite's time is compilation, which these settings shorten."""

import ctypes
import functools
import gc
import os
import platform
import signal
import tempfile
import time

import jax
import pytest

from jaxsim._compiler import machine
from jaxsim._runtime import kernels

# A compilation makes millions of small objects, which full collections crawl through.
# Yet only those free a program that has been let go, so they must still come now and then.
gc.set_threshold(100_000, 10, 4)

# Workers and subprocesses share one cache of kernels, which is not the user's.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _kernels = tempfile.TemporaryDirectory(prefix="jaxsim-kernels-")
    os.environ["JAXSIM_CACHE"] = _kernels.name

# Compilers allocate without pause, so workers on Linux grow their heaps by 64 MiB of huge pages and
# keep more freed blocks at hand.
os.environ.setdefault(
    "GLIBC_TUNABLES",
    "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864:glibc.malloc.tcache_count=4096",
)

# What XLA compiles here runs for a moment, so its machine code need not be fast. It still rewrites
# each program as it does for users. An unknown flag is fatal.
_flags = ["--xla_backend_optimization_level=0"]
if jax.__version_info__ < (0, 11):
    _flags.append("--xla_cpu_use_fusion_emitters=false")
os.environ.setdefault("XLA_FLAGS", " ".join(_flags))


# The same goes for a kernel of one lane, for a single scene: LLVM then takes
# a fifth of the time. test_processors.py holds it to the same bits. SIMD kernels are as for users.
@functools.wraps(machine.machine_code)
def _machine_code(program, processor, lanes, word_bytes):
    return _machine_code.__wrapped__(program, processor, lanes, word_bytes, optimised=lanes > 1)


machine.machine_code = _machine_code


def pytest_configure(config):
    config.addinivalue_line("markers", "early: so slow that it must not be left until last")
    config.addinivalue_line("markers", "long: left out unless some tests are asked for")
    is_whole = config.args_source == pytest.Config.ArgsSource.TESTPATHS
    if is_whole and not (config.option.markexpr or config.option.keyword):
        config.option.markexpr = "not long"


def pytest_terminal_summary(terminalreporter, config):
    if config.option.markexpr == "not long":
        terminalreporter.write_line("The long checks were left out. `pytest -m long` runs them.")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("early") is None)


def pytest_sessionfinish():
    gc.freeze()  # Or pytest and then Python make several full collections on the way out.


_tidied = time.monotonic()


@pytest.fixture(autouse=True, scope="module")
def tidying_once_a_minute():
    """Files share few programs, and a kernel that is needed again comes back from the disk."""
    global _tidied
    yield
    if time.monotonic() - _tidied > 60:
        kernels._compiled.cache_clear()
        jax.clear_caches()
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
        _tidied = time.monotonic()


@pytest.fixture(autouse=True)
def as_in_a_new_cell():
    """A shell has a job in the background ignore Ctrl-C, and so would the processes of a test."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
