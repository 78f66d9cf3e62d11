import gc

import jax
import pytest

# Compiled programs pile up as millions of small objects, which full collections crawl through.
gc.set_threshold(100_000, 50, 100)


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
