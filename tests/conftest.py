import gc
import os
import tempfile

import jax
import pytest

# Compiled programs pile up as millions of small objects, which full collections crawl through.
gc.set_threshold(100_000, 50, 100)

# Workers and subprocesses share one cache of kernels, which is not the user's.
if "JAXSIM_CACHE" not in os.environ:
    _kernels = tempfile.TemporaryDirectory(prefix="jaxsim-kernels-")
    os.environ["JAXSIM_CACHE"] = _kernels.name


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
